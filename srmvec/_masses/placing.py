"""Give masses to objects that were not fitted, and judge how well any object fits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._graph import Learned, batches
from .._utils import Rows, greatest_entries
from .likeness import least_for_others, likeness_of, shortfall
from .model import Model
from .outliers import far_views, is_peripheral, outlier_scores
from .sparse_stress import References


class Strangeness(NamedTuple):
    """How far out some objects are, from 0 to 1: in each view, and in all.

    `misfits` ranks them: outliers last, and the others by their likeness to a landmark.
    """

    far: np.ndarray
    outlying: np.ndarray
    misfits: np.ndarray


class Placed(NamedTuple):
    """Some objects' masses, and how far out they are."""

    masses: sp.csr_array
    strangeness: Strangeness


class Placer:
    """Places a batch of objects on one thread. Several threads may call it at once.

    Unless they are given, the model fits its `references` when they are first needed.
    """

    def __init__(
        self, learned: Learned, model: Model, references: References | None = None
    ) -> None:
        self._references = references
        self._space = learned.features
        self._fitted = model
        self._least = np.maximum(model.least_likeness, least_for_others(model.likeness))

    def __call__(self, views: Sequence[Rows], present: np.ndarray, links: sp.csr_array) -> Placed:
        """Place the objects that have these scaled views and these rows of W."""
        masses, likeliest = self._fitted.extend(links, self._references)
        strangeness = self.judge(views, present, links, likeliest)
        masses = self._fitted.discount(masses, self._space, strangeness.outlying, present)
        return Placed(masses, strangeness)

    def judge(
        self, views: Sequence[Rows], present: np.ndarray, links: sp.csr_array, likeliest: np.ndarray
    ) -> Strangeness:
        """Judge objects that are not landmarks."""
        likeness = likeness_of(self._space, views, links)
        return self._judge(views, present, likeliest, likeness, self._least)

    def judge_landmarks(self, batch: slice) -> Strangeness:
        """Judge some of the landmarks."""
        model = self._fitted
        views = self._space.rows(batch)
        present = self._space.present(batch)
        likeness = model.likeness[batch]
        return self._judge(views, present, model.labels[batch], likeness, model.least_likeness)

    def _judge(
        self,
        views: Sequence[Rows],
        present: np.ndarray,
        likeliest: np.ndarray,
        likeness: np.ndarray,
        least: np.ndarray,
    ) -> Strangeness:
        has_data = present.any(axis=1)
        far = far_views(self._space, self._fitted.extents, views, likeliest)
        outlying = outlier_scores(self._space, far, present)
        unlike = shortfall(likeness, least[likeliest]) * has_data
        if self._fitted.extents and (some := np.flatnonzero(unlike)).size:
            own = [rows[some] for rows in views]
            unlike[some] *= is_peripheral(self._space, self._fitted.extents, own)
            outlying = np.maximum(outlying, unlike)
        return Strangeness(far, outlying, (1 - likeness + 2 * outlying) * has_data)


def fitted_misfits(learned: Learned, model: Model) -> np.ndarray:
    """Judge every distinct object of a fit again, for a saved result that lacks its misfits."""
    features = learned.features
    n_distinct, m = learned.graph.links.shape
    placer = Placer(learned, model)
    judged = [placer.judge_landmarks(batch) for batch in batches(0, m)]
    for batch in batches(m, n_distinct):
        links = learned.graph.links[batch]
        likeliest = greatest_entries(links @ model.shares, 1)[0][:, 0]
        judged.append(placer.judge(features.rows(batch), features.present(batch), links, likeliest))
    return np.concatenate([each.misfits for each in judged])
