"""The principal axes of the variation within batches. None is spent on an offset between them."""

from dataclasses import dataclass

import numpy as np

from ..._utils import Rows, cluster_sums, principal_components, random_start
from . import tuning


@dataclass(frozen=True, eq=False)
class _WithinBatches(Rows):
    """Rows that multiply as if less their batches' means, which would fill in sparse rows."""

    batches: np.ndarray

    def combine(self, shares: np.ndarray) -> np.ndarray:
        return super().combine(_less_batch_means(shares, self.batches[:, ::-1]))

    def along(self, axes: np.ndarray) -> np.ndarray:
        return _less_batch_means(super().along(axes), self.batches)


def axes_within(rows: Rows, batches: np.ndarray) -> np.ndarray:
    """Return unit axes for `Rows.along`; none if no batch holds two different rows."""
    within = _WithinBatches(rows.dense, rows.sparse, rows.signs, batches)
    count = min(tuning.COMPONENTS, len(rows) // 2)
    rough = principal_components(within, random_start(len(rows), count))
    refined = principal_components(within, rough.scores[:, :count])
    return (refined.axes * np.sqrt(refined.variances))[:, :count]


def _less_batch_means(values: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Centre each batch of each column in turn. An object without a batch becomes zero."""
    for batch in batches.T:
        groups = batch + 1
        sizes = np.maximum(np.bincount(groups), 1).astype(np.float32)
        means = cluster_sums(values, groups) / sizes[:, None]
        values = values - means[groups]
        values[batch < 0] = 0
    return values
