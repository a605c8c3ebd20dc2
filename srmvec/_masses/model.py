"""A fitted partition, held still so that further objects can be given masses against it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse as sp

from .._features import Features, view_informativeness
from .._graph import Learned
from .._params import Params
from .._utils import Rows, in_threads, side_by_side
from .memberships import likeliest, strongest, with_pinned
from .operations import moved
from .outliers import (
    RARE,
    Extent,
    Misfit,
    judge,
    landmark_likeness,
    least_for_landmarks,
    least_for_others,
    likeness_of,
)
from .stress import OwnStress, References, fit_references
from .table import doubt_set

# By the weight of the views that an object lacks. With half of it, the object can still be sure.
_LEAST_IGNORANCE = (0, 0.5, 1), (0, 0.1, 1)
_MOST_OUTLYING = 0.99  # an outlier keeps a trace of its masses, and so a label
# The discount of an object that fits worse than all landmarks. Half of it, for one that fits worse
# than nearly all, is enough to leave it sure of no cluster.
_NOVEL_DOUBT = 0.5


@dataclass(frozen=True, eq=False)
class Model:
    """What gives masses to an object that is no landmark.

    Attributes
    ----------
    memberships, focal
        The landmarks' memberships in the clusters, and the focal sets.
    extents, informativeness
        The clusters in each view, and how well that view alone tells them apart.
    likeness
        Each landmark's likeness to its nearest other.
    misfits
        How badly each distinct object fits, the landmarks first.
    doubts_novelty
        Whether an object that fits worse than nearly all landmarks is discounted.
    """

    memberships: sp.csr_array
    focal: np.ndarray
    extents: tuple[Extent, ...]
    informativeness: np.ndarray
    likeness: np.ndarray
    misfits: np.ndarray = field(default_factory=lambda: np.empty(0))
    doubts_novelty: bool = True

    @cached_property
    def references(self) -> References:
        """The landmarks that other objects are compared with. They are fitted to each other."""
        return fit_references(self.memberships, self.focal, Params(), 1, False)[0]

    def place(
        self,
        features: Features,
        views: Sequence[Rows],
        present: np.ndarray,
        links: sp.csr_array,
        references: References | None = None,
    ) -> tuple[sp.csr_array, Misfit]:
        """Give masses to objects with these scaled views and these rows of W, on one thread."""
        problem = OwnStress(strongest(links @ self.memberships), self.focal)
        masses = problem.minimise(references or self.references, problem.start, 1)[1]
        clusters = likeliest(links @ self.memberships)
        likeness = likeness_of(side_by_side(views, features.weights), features.joint, links, 1)
        least = np.maximum(self._least_likeness, least_for_others(self.likeness))
        misfit = judge(features, self.extents, views, present, clusters, likeness, least)
        # Rounding alone must not make an object novel, where many fit equally well.
        better = np.sort(self.misfits[: len(self.likeness)]).searchsorted(misfit.scores - 1e-6)
        doubt = np.interp(better / len(self.likeness), (1 - RARE, 1), (1 / 2, 1), left=0)
        doubt *= _NOVEL_DOUBT * self.doubts_novelty
        return self._discount(masses, features, present, misfit.outlying, doubt), misfit

    def judge_landmarks(
        self, features: Features, batch: slice, masses: sp.csr_array
    ) -> tuple[sp.csr_array, Misfit]:
        """Discount the fitted masses of some landmarks, and say how badly they fit."""
        present = features.present(batch)
        own = features.rows(batch), present, likeliest(self.memberships[batch])
        misfit = judge(features, self.extents, *own, self.likeness[batch], self._least_likeness)
        return self._discount(masses, features, present, misfit.outlying), misfit

    def _discount(
        self,
        masses: sp.csr_array,
        features: Features,
        present: np.ndarray,
        outlying: np.ndarray,
        doubt: np.ndarray | float = 0,
    ) -> sp.csr_array:
        """Move mass to the empty set for outliers; and to ignorance for missing views and doubt."""
        lacking = self._lacking(features.measured, present)
        empty = _MOST_OUTLYING * outlying * (1 - lacking)
        doubted = doubt * (1 - lacking - empty)
        if doubt_set(len(self.focal)):
            return moved(masses, empty, lacking + doubted)
        return moved(masses, empty + doubted + np.isclose(lacking, 1), np.zeros(len(empty)))

    def novelty(self, misfits: np.ndarray) -> np.ndarray:
        """Return the share of the distinct fitted objects that have less than each misfit."""
        return np.searchsorted(self._rising, misfits) / len(self.misfits)

    def fitted_novelty(self, learned: Learned) -> np.ndarray | None:
        """Return the novelty of each fitted row. A precomputed matrix has none."""
        if not learned.features.views:
            return None
        return np.append(self.novelty(self.misfits), 0)[learned.order.positions]

    def _lacking(self, features: Features, present: np.ndarray) -> np.ndarray:
        """Return the share of what all the views tell that each object's own views do not."""
        least = np.interp(~present @ features.weights, *_LEAST_IGNORANCE)
        if not self.informativeness.any():
            return least
        # Views fail independently, so those of an object all fail with the product's chance.
        failing = np.log1p(-self.informativeness)
        told = np.minimum(np.expm1(present @ failing) / np.expm1(failing.sum()), 1)
        return np.maximum(least, (1 - told) * ~present.all(axis=1))

    @cached_property
    def _least_likeness(self) -> np.ndarray:
        return least_for_landmarks(self.likeness, likeliest(self.memberships), self.focal.shape[1])

    @cached_property
    def _rising(self) -> np.ndarray:
        return np.sort(self.misfits)


def model_of(
    learned: Learned,
    memberships: sp.csr_array,
    pinned: np.ndarray,
    focal: np.ndarray,
    n_threads: int,
) -> Model:
    """Measure the clusters that the landmarks have these memberships in. The misfits come later."""
    features = learned.features
    memberships = with_pinned(memberships, pinned)
    labels = likeliest(memberships)
    views = features.views if learned.has_geometry else ()
    extents = tuple(in_threads(lambda view: Extent.of(view, labels), views, n_threads))
    sample = learned.params.max_sample
    informativeness = view_informativeness(features.measured, labels, sample, n_threads)
    likeness = landmark_likeness(learned, n_threads)
    return Model(memberships, focal, extents, informativeness, likeness)
