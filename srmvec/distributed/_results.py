"""Results whose tables are Dask arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._result import Clustering


@dataclass(frozen=True, eq=False, repr=False)
class LazyPartition:
    """A credal partition as lazy Dask arrays. Compute those you need together, in one pass.

    Attributes
    ----------
    labels : dask array of shape (n,)
        The most plausible cluster.
    margin : dask array of shape (n,)
        The gap between the two highest plausibility-probabilities.
    masses : dask array of shape (n, f)
        The masses on ``result.partition.focal_sets``.
    sparse_masses : dask array of shape (n, f)
        The same, in chunks that are SciPy CSR arrays.
    novelty : dask array of shape (n,)
        The share of the objects of `result` that fit better.
    result : Clustering
        The fit that the objects are placed in.
    """

    labels: Any
    margin: Any
    masses: Any
    sparse_masses: Any
    novelty: Any
    result: Clustering

    def __repr__(self) -> str:
        counts = f"{len(self.labels)} objects, {self.result.n_clusters} clusters"
        return f"{type(self).__name__}({counts})"


@dataclass(frozen=True, eq=False, repr=False)
class LazyClustering(LazyPartition):
    """A `LazyPartition` of the objects whose landmarks `result` clusters.

    The `ids` of `result` are the landmarks' own IDs, or else their rows.

    Attributes
    ----------
    rows : ndarray
        The row, among all the objects, of each object of `result`.
    """

    rows: np.ndarray

    @property
    def centers(self) -> np.ndarray:
        """The row of each cluster's centre among all the objects, shape (u,)."""
        return self.rows[self.result.centers]
