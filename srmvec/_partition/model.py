"""A fitted partition, held still so that further objects can be given masses against it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse as sp

from .._distance import Embedding
from .._kernels.simplex import projected_step
from .._linalg import Rows, side_by_side
from .._views import Space
from .focal import meeting_mass, meets_of
from .initial_masses import contrast, nested_masses, possibilities
from .outliers import Extent
from .stress import SLOPES, Rho

_NEGLIGIBLE = 0.1  # possibility
_MOST_OUTLYING = 0.99  # an outlier keeps a trace of its masses, and so a label


def anchor_weight(n_clusters: int, is_consensus: bool) -> float:
    """Return how firmly masses are held to their start. The stress's own hold falls as 1/u.

    Memberships from the consensus already rank errors better than the stress would leave them.
    """
    return max(10 / n_clusters, 2.0 * is_consensus)


def cluster_axes(z: np.ndarray, prototypes: np.ndarray | None) -> np.ndarray | None:
    """Return the matrix that takes z to its distances from the prototypes, less a constant.

    They are in units of the contrast among the landmarks `z`, so that diffuse data are not all
    put down to ignorance.
    """
    if prototypes is None:
        return None
    return -prototypes.T / float(np.clip(contrast(-z @ prototypes.T), *SLOPES))


def cluster_possibilities(z: np.ndarray, axes: np.ndarray | None) -> np.ndarray:
    """Rate each cluster from 1 down to 0: by distance, or else by the root of its membership."""
    if axes is not None:
        return possibilities(z @ axes)
    roots = np.maximum(z, 1e-12, dtype=float)
    return np.maximum(roots / roots.max(axis=1, keepdims=True) - _NEGLIGIBLE, 0) / (1 - _NEGLIGIBLE)


@dataclass(frozen=True, eq=False)
class Model:
    """The embedding, the clusters in it, and the landmarks' masses before any discount.

    `telling` says how well each view alone tells the clusters apart.
    """

    embedding: Embedding
    prototypes: np.ndarray | None
    focal: np.ndarray
    masses: np.ndarray
    rho: Rho
    extents: tuple[Extent, ...]
    telling: np.ndarray

    def __getstate__(self) -> dict[str, object]:
        """Leave out the cached closure, which pickle cannot store."""
        return {name: value for name, value in vars(self).items() if name != "_quadratic"}

    def extend(
        self, space: Space, links: sp.csr_array, views: Sequence[Rows], n_threads: int
    ) -> np.ndarray:
        """Minimise each object's own share of the anchored stress, apart from all the others."""
        z = self.embedding.extend(links, side_by_side(views, space.weights))
        start = nested_masses(cluster_possibilities(z, self._towards), self.focal)
        if self.focal.shape[1] == 1:
            return start
        curvature, on_z, constant, steepest = self._quadratic
        offset, pull = (
            z @ on_z + constant,
            2 * anchor_weight(self.focal.shape[1], self.prototypes is None),
        )
        root = math.sqrt(steepest / pull + 1)
        rates = (root - 1) / (root + 1), 1 / (steepest + pull), pull
        masses, old = start.copy(), start.copy()
        gradient = curvature(masses) - offset
        free, scratch = np.zeros(len(z), dtype=np.uint8), np.empty((2, len(z)))
        old_gradient = gradient
        for _ in range(math.ceil(7 * root)):  # enough to shrink the error a thousandfold
            state = masses, gradient, old, old_gradient, start, free
            projected_step(*state, *rates, old, scratch[0], scratch[1], n_threads)
            masses, old, old_gradient = old, masses, gradient
            gradient = curvature(masses)
            gradient -= offset
        return masses

    def discount(
        self, masses: np.ndarray, space: Space, outlying: np.ndarray, present: np.ndarray
    ) -> None:
        """Move mass to the empty set for outlying objects, and to ignorance for missing views."""
        masses *= 1 - _MOST_OUTLYING * outlying[:, None]
        masses[:, 0] += _MOST_OUTLYING * outlying
        lacking = np.minimum(~present @ space.weights, 1) ** 2
        if self.telling.any():
            # Views fail independently, so those of an object all fail with the product's chance.
            failing = np.log1p(-self.telling)
            lacking = np.maximum(
                lacking, 1 - np.minimum(np.expm1(present @ failing) / np.expm1(failing.sum()), 1)
            )
        masses *= 1 - lacking[:, None]
        masses[:, -1] += lacking

    @cached_property
    def _towards(self) -> np.ndarray | None:
        return cluster_axes(self.embedding.z, self.prototypes)

    @cached_property
    def _quadratic(
        self,
    ) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray, np.ndarray, float]:
        """The gradient is curvature(m) - z @ on_z - constant; last comes its Lipschitz bound."""
        (m, f), (slope, intercept) = self.masses.shape, self.rho
        meeting = meeting_mass(self.masses, meets_of(self.focal), 1)
        scale = 4 * slope / m
        on_z = scale * (self.embedding.z.T @ meeting)
        constant = scale * (slope + intercept - 1) * meeting.sum(axis=0)
        # Masses sum to 1, so only the curvature across focal sets limits the step.
        level = meeting - meeting.mean(axis=1, keepdims=True)
        small = level.T @ level if f <= m else level @ level.T
        steepest = scale * slope * float(np.linalg.eigvalsh(small)[-1])
        if f <= m:
            table = scale * slope * (meeting.T @ meeting)
            return lambda masses: masses @ table, on_z, constant, steepest
        return (
            lambda masses: scale * slope * (masses @ meeting.T) @ meeting,
            on_z,
            constant,
            steepest,
        )
