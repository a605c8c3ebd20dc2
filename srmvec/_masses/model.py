"""A fitted partition, held still so that further objects can be given masses against it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse as sp

from .._features import Features, view_informativeness
from .._graph import Learned
from .._params import Params
from .._utils import greatest_entries, weighted_links
from .likeness import landmark_likeness, least_for_landmarks
from .memberships import strongest
from .outliers import Extent, measure_extents
from .sparse_stress import OwnStress, References, fit_references

# By the weight of the views that an object lacks. With half of it, the object can still be sure.
_LEAST_IGNORANCE = (0, 0.5, 1), (0, 0.1, 1)
_MOST_OUTLYING = 0.99  # an outlier keeps a trace of its masses, and so a label


@dataclass(frozen=True, eq=False)
class Model:
    """The landmarks' shares in the clusters, the focal sets, and the clusters in each view.

    `telling` says how well each view alone tells the clusters apart. `likeness` is each landmark's
    to its nearest other, and `misfits` says how badly each distinct object fits.
    """

    shares: sp.csr_array
    focal: np.ndarray
    extents: tuple[Extent, ...]
    telling: np.ndarray
    likeness: np.ndarray
    misfits: np.ndarray = field(default_factory=lambda: np.empty(0))

    @cached_property
    def labels(self) -> np.ndarray:
        """Each landmark's likeliest cluster."""
        return greatest_entries(self.shares, 1)[0][:, 0]

    @cached_property
    def least_likeness(self) -> np.ndarray:
        """For each cluster, the likeness below which a member is a one-off."""
        return least_for_landmarks(self.likeness, self.labels, self.focal.shape[1])

    def novelty(self, misfits: np.ndarray) -> np.ndarray:
        """Return the share of the distinct fitted objects that have less than each misfit."""
        return np.searchsorted(self._rising_misfits, misfits) / len(self.misfits)

    def fitted_novelty(self, learned: Learned) -> np.ndarray | None:
        """Return the novelty of each fitted row. A precomputed matrix has none."""
        if not learned.features.views:
            return None
        return np.append(self.novelty(self.misfits), 0)[learned.order.positions]

    @cached_property
    def _rising_misfits(self) -> np.ndarray:
        return np.sort(self.misfits)

    @cached_property
    def references(self) -> References:
        """The landmarks that other objects are compared with. They are fitted to each other."""
        return fit_references(self.shares, self.focal, Params(), 1, False)[0]

    def extend(
        self, links: sp.csr_array, references: References | None = None
    ) -> tuple[sp.csr_array, np.ndarray]:
        """Return the masses of objects with these rows of W, and the likeliest cluster of each."""
        problem = OwnStress(strongest(links @ self.shares), self.focal)
        start = problem.start
        likeliest = np.minimum(start.indices, self.focal.shape[1]) - 1
        return problem.minimise(references or self.references, start, 1)[1], likeliest

    def discount(
        self, masses: sp.csr_array, features: Features, outlying: np.ndarray, present: np.ndarray
    ) -> sp.csr_array:
        """Move mass to the empty set for outlying objects, and to ignorance for missing views."""
        lacking = self._ignorance(features.measured, present)
        n, f = masses.shape
        empty = _MOST_OUTLYING * outlying * (1 - lacking)
        moved = weighted_links(np.tile((0, f - 1), (n, 1)), np.column_stack([empty, lacking]), f)
        kept = np.repeat(1 - lacking - empty, np.diff(masses.indptr))
        return moved + sp.csr_array((masses.data * kept, masses.indices, masses.indptr), (n, f))

    def _ignorance(self, features: Features, present: np.ndarray) -> np.ndarray:
        """Return the share of what all the views tell that each object's own views do not."""
        least = np.interp(~present @ features.weights, *_LEAST_IGNORANCE)
        if not self.telling.any():
            return least
        # Views fail independently, so those of an object all fail with the product's chance.
        failing = np.log1p(-self.telling)
        told = np.minimum(np.expm1(present @ failing) / np.expm1(failing.sum()), 1)
        return np.maximum(least, (1 - told) * ~present.all(axis=1))


def model_of(
    learned: Learned, shares: sp.csr_array, pinned: np.ndarray, focal: np.ndarray, n_threads: int
) -> Model:
    """Measure the clusters that the landmarks have these shares in. The misfits come later."""
    features = learned.features
    params = learned.params
    shares = with_pinned(shares, pinned)
    labels = greatest_entries(shares, 1)[0][:, 0]
    extents = measure_extents(features, labels, n_threads) if params.preset == "default" else ()
    telling = view_informativeness(features.measured, labels, params.max_sample, n_threads)
    return Model(shares, focal, extents, telling, landmark_likeness(learned, n_threads))


def with_pinned(shares: sp.csr_array, pinned: np.ndarray) -> sp.csr_array:
    """Give the landmark pinned[k] to cluster k alone."""
    m, u = shares.shape
    source = np.arange(m)
    source[pinned] = m + np.arange(u)
    return sp.csr_array(sp.vstack([shares, sp.eye_array(u, format="csr")]))[source]


def memberships_of(masses: sp.csr_array, focal: np.ndarray) -> sp.csr_array:
    """Return shares for masses that were fitted to none: their greatest pignistic probabilities."""
    sizes = np.maximum(focal.sum(axis=1, keepdims=True), 1)
    return strongest(masses @ sp.csr_array(focal / sizes))
