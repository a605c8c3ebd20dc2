"""Give masses to objects that were not fitted, from their links to the landmarks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._affinity import Learned
from .._linalg import Rows
from .model import Model
from .outliers import far_views, least_likeness, novelty, outlier_scores


class Placed(NamedTuple):
    """Some objects' masses, and how far out each is, from 0 to 1: in each view, and in all."""

    masses: sp.csr_array
    far: np.ndarray
    outlying: np.ndarray


class Placer:
    """Places a batch of objects on one thread. Several threads may call it at once."""

    def __init__(self, learned: Learned, model: Model) -> None:
        self._space, self._fitted = learned.features, model
        self._least = least_likeness(learned) if model.extents else 0.0

    def __call__(self, views: Sequence[Rows], present: np.ndarray, links: sp.csr_array) -> Placed:
        """Place the objects that have these scaled views and these rows of W."""
        features, model = self._space, self._fitted
        masses, likeliest = model.extend(links)
        far = far_views(features, model.extents, views, likeliest)
        outlying = outlier_scores(features, far, present)
        if self._least > 0:
            novel = novelty(features, views, links, self._least) * present.any(axis=1)
            outlying = np.maximum(outlying, novel)
        return Placed(model.discount(masses, features, outlying, present), far, outlying)
