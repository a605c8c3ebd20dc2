"""A fitted partition, held still so that further objects can be given masses against it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse as sp

from .._distance import Embedding
from .._features import Features
from .._kernels.simplex import projected_step
from .._linalg import Rows, side_by_side, weighted_links
from .focal import meeting_mass, meets_of
from .initial_masses import NestedSets, Ranked, contrast, possibilities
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


def strong_roots(z: np.ndarray) -> sp.csr_array:
    """Keep those roots of memberships that leave a cluster any possibility."""
    rows, columns = np.nonzero(z > _NEGLIGIBLE * z.max(axis=1, keepdims=True))
    return sp.csr_array((z[rows, columns].astype(float), (rows, columns)), z.shape)


def rank_roots(roots: sp.csr_array) -> Ranked:
    """Rank the `cluster_possibilities` of sparse roots of memberships."""
    order, levels = Ranked.of(roots)
    levels /= np.maximum(levels[:, :1], 1e-300)
    return Ranked(order, np.maximum(levels - _NEGLIGIBLE, 0) / (1 - _NEGLIGIBLE))


@dataclass(frozen=True, eq=False)
class Model:
    """The embedding, the clusters in it, and the landmarks' masses before any discount.

    There are no `masses` if the initial ones were kept, as those of other objects then are.
    `telling` says how well each view alone tells the clusters apart.
    """

    embedding: Embedding
    prototypes: np.ndarray | None
    focal: np.ndarray
    masses: np.ndarray | None
    rho: Rho
    extents: tuple[Extent, ...]
    telling: np.ndarray

    def __getstate__(self) -> dict[str, object]:
        """Leave out what is cached, since pickle cannot store a closure."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def extend(
        self, features: Features, links: sp.csr_array, views: Sequence[Rows]
    ) -> tuple[sp.csr_array, np.ndarray]:
        """Return the masses of objects with these rows of W, and the likeliest cluster of each."""
        if self.masses is None:
            ranked = rank_roots(links @ self._roots)
            return self._nested.masses(ranked), ranked.order[:, 0]
        z = self.embedding.extend(links, side_by_side(views, features.weights))
        ranked = Ranked.of(cluster_possibilities(z, self._towards))
        masses = self._nested.masses(ranked)
        if self.focal.shape[1] > 1:
            masses = sp.csr_array(self._minimise(z, masses.toarray()))
        return masses, ranked.order[:, 0]

    def _minimise(self, z: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Minimise each object's own share of the anchored stress, apart from all the others."""
        curvature, on_z, constant, steepest = self._quadratic
        offset, pull = (
            z @ on_z + constant,
            2 * anchor_weight(self.focal.shape[1], self.prototypes is None),
        )
        root = math.sqrt(steepest / pull + 1)
        rates = (root - 1) / (root + 1), 1 / (steepest + pull), pull
        masses, old = start.copy(), start.copy()
        free, old_gradient = np.zeros(len(z), dtype=np.uint8), None
        # Each step shrinks the error by 1 - 1/root, and all of them a thousandfold.
        for _ in range(math.ceil(7 / -math.log(max(1 - 1 / root, 1e-3)))):
            gradient = curvature(masses)
            gradient -= offset
            state = masses, gradient, old, gradient if old_gradient is None else old_gradient
            projected_step(*state, start, free, *rates, old, None, None, 1)
            masses, old, old_gradient = old, masses, gradient
        return masses

    def discount(
        self, masses: sp.csr_array, features: Features, outlying: np.ndarray, present: np.ndarray
    ) -> sp.csr_array:
        """Move mass to the empty set for outlying objects, and to ignorance for missing views."""
        lacking = np.minimum(~present @ features.weights, 1) ** 2
        if self.telling.any():
            # Views fail independently, so those of an object all fail with the product's chance.
            failing = np.log1p(-self.telling)
            told = np.minimum(np.expm1(present @ failing) / np.expm1(failing.sum()), 1)
            lacking = np.maximum(lacking, (1 - told) * ~present.all(axis=1))
        n, f = masses.shape
        empty = _MOST_OUTLYING * outlying * (1 - lacking)
        moved = weighted_links(np.tile((0, f - 1), (n, 1)), np.column_stack([empty, lacking]), f)
        kept = np.repeat(1 - lacking - empty, np.diff(masses.indptr))
        return moved + sp.csr_array((masses.data * kept, masses.indices, masses.indptr), (n, f))

    @cached_property
    def _nested(self) -> NestedSets:
        return NestedSets(self.focal)

    @cached_property
    def _roots(self) -> sp.csr_array:
        return strong_roots(self.embedding.z)

    @cached_property
    def _towards(self) -> np.ndarray | None:
        return cluster_axes(self.embedding.z, self.prototypes)

    @cached_property
    def _quadratic(
        self,
    ) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray, np.ndarray, float]:
        """The gradient is curvature(m) - z @ on_z - constant; last comes its Lipschitz bound."""
        assert self.masses is not None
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
