"""Cluster data that do not fit in memory, on Dask. Needs the `dask` extra.

The landmarks are clustered in the calling process. Workers read the rows, and place each block of
them among the landmarks. Work runs on the current Dask `Client`, or on threads if there is none.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._annotations import CONSTRAINTS
from .._api import cluster_landmarks
from .._features import check_batches, check_new_batches
from .._input import naming, refuse_raw_values
from .._params import Params
from .._result import Clustering, predictor
from ._blocks import draw_pool, place
from ._sources import open_views

__all__ = ["LazyClustering", "LazyPartition", "cluster", "predict"]

_IN_MEMORY_ONLY = ("centers", "precomputed", "links", "spatial", *CONSTRAINTS)
_NEW_BATCH_LANDMARKS = 20_000  # new batches are learned from a pool as for so many landmarks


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


def cluster(
    views: Any,
    *,
    batch: Any = None,
    covariates: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> LazyClustering:
    """Cluster landmarks that are drawn from the views, and place all the objects lazily.

    The views are read once now, and once more whenever the lazy arrays are computed. The result
    does not depend on their chunks, or on the workers.

    Parameters
    ----------
    views : list or dict of views, or one view
        Dask arrays with dense or sparse chunks, Zarr arrays or their paths, or lazily read
        AnnData; or a Zarr group of arrays, or its path. All have the same objects in the same
        order. A row of NaN means that the object lacks that view.
    batch, covariates : Series, DataFrame, dict, list or array, optional
        As for `srmvec.cluster`. They are held in this process, and their effects are learned from
        the rows that are drawn. A batch with no row among those counts as missing.
    n_threads, progress
        As for `srmvec.cluster`, while the landmarks are clustered.
    **options
        As for `srmvec.cluster`, but not `centers`, `known`, pairs, `links`, `spatial` or
        `precomputed`. This process holds up to ten times `max_landmarks` rows.

    Returns
    -------
    LazyClustering
    """
    for name in _IN_MEMORY_ONLY:
        if options.pop(name, None) is not None:
            raise ValueError(
                f"{name} needs objects that are in memory: pass them, or some, to srmvec.cluster"
            )
    params = Params.of(**options)
    if params.max_landmarks is None:
        raise ValueError("max_landmarks=None would bring every row into this process: give a limit")
    lazy = open_views(views)
    batches = check_batches(batch, lazy.ids, lazy.n, covariates)
    pool, drawn = draw_pool(lazy, params.max_landmarks, params.random_state)
    names = drawn if lazy.ids is None else lazy.ids[drawn]
    for name, matrix in zip(pool.names, pool.matrices, strict=True):
        with naming(f"a sample of view {name!r}"):
            refuse_raw_values(matrix, names)
    among = batches and batches.among(drawn)
    result, chosen = cluster_landmarks(pool, among, names, params, n_threads, progress)
    placed = place(result, predictor(result), lazy, batches, drawn[chosen])
    return LazyClustering(**placed, result=result, rows=drawn[chosen])


def predict(
    result: Clustering, new_views: Any, *, batch: Any = None, covariates: Any = None
) -> LazyPartition:
    """Find the masses of new objects lazily, as `srmvec.predict` would in memory.

    Parameters
    ----------
    result : Clustering
        From `srmvec.cluster`, or the `result` of `cluster`.
    new_views : list or dict of views, or one view
        As for `cluster`. A dict may leave views out, and a list may hold None.
    batch, covariates : Series, DataFrame, dict, list or array, optional
        As for `srmvec.predict`. If some batch is new, the views are read once now, to learn its
        effect from a sample.

    Returns
    -------
    LazyPartition
    """
    if isinstance(result, LazyPartition):
        result = result.result
    lazy = open_views(new_views)
    placing = predictor(result)
    batches = check_new_batches(batch, lazy.ids, lazy.n, placing.fitted, covariates)
    if batches and placing.lacks(batches):
        pool, drawn = draw_pool(lazy, _NEW_BATCH_LANDMARKS, result.options["random_state"])
        placing = placing.with_batches(pool, batches.among(drawn), 1)
    placed = place(result, placing, lazy, batches, np.empty(0, np.intp))
    return LazyPartition(**placed, result=result)
