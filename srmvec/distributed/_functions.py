"""The public functions."""

from typing import Any

import numpy as np

from .._api import cluster_landmarks
from .._features import check_batches
from .._params import Params
from .._result import Clustering, predictor, provenance_of
from ._placing import place
from ._pool import draw_pool
from ._results import LazyClustering, LazyPartition
from ._sources import open_views

_IN_MEMORY_ONLY = ("centers", "known", "must_link", "cannot_link", "precomputed")
_NEW_BATCH_LANDMARKS = 20_000  # new batches are learned from a pool as for so many landmarks


def cluster(views: Any, *, batch: Any = None, **options: Any) -> LazyClustering:
    """Cluster landmarks that are drawn from the views, and place all the objects lazily.

    The views are read once now, and once more whenever the lazy arrays are computed. The result
    does not depend on their chunks, or on the workers.

    Parameters
    ----------
    views : list or dict of views, or one view
        Dask arrays with dense or sparse chunks, Zarr arrays or their paths, or lazily read
        AnnData; or a Zarr group of arrays, or its path. All have the same objects in the same
        order. A row of NaN means that the object lacks that view.
    batch : Series, DataFrame, dict, list or array, optional
        As for `srmvec.cluster`. It is held in this process, and its effects are learned from the
        rows that are drawn. A batch with no row among those counts as missing.
    **options
        As for `srmvec.cluster`, but not `centers`, `known`, links or `precomputed`. This process
        holds up to ten times `max_landmarks` rows.

    Returns
    -------
    LazyClustering
    """
    for name in _IN_MEMORY_ONLY:
        if options.pop(name, None) is not None:
            raise ValueError(
                f"{name} needs objects that are in memory: pass some to srmvec.cluster, and its "
                "result to srmvec.distributed.predict"
            )
    running = options.pop("n_threads", None), options.pop("progress", None)
    params = Params.of(**options)
    if params.max_landmarks is None:
        raise ValueError("max_landmarks=None would bring every row into this process: give a limit")
    lazy = open_views(views)
    batches = None if batch is None else check_batches(batch, lazy.id_array, lazy.n)
    pool, drawn = draw_pool(lazy, params.max_landmarks, params.random_state)
    names = drawn if lazy.ids is None else lazy.ids[drawn].to_numpy()
    result, chosen = cluster_landmarks(
        pool, batches and batches.among(drawn), names, params, *running
    )
    placed = place(result, predictor(result), lazy, batches, drawn[chosen])
    return LazyClustering(*placed, result, drawn[chosen])


def predict(result: Clustering, new_views: Any, *, batch: Any = None) -> LazyPartition:
    """Find the masses of new objects lazily, as `srmvec.predict` would in memory.

    Parameters
    ----------
    result : Clustering
        From `srmvec.cluster`, or the `result` of `cluster`.
    new_views : list or dict of views, or one view
        As for `cluster`. A dict may leave views out, and a list may hold None.
    batch : Series, DataFrame, dict, list or array, optional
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
    batches = placing.check_batches(batch, None if batch is None else lazy.id_array, lazy.n)
    if batches and placing.lacks(batches):
        pool, drawn = draw_pool(lazy, _NEW_BATCH_LANDMARKS, provenance_of(result).random_state)
        placing = placing.with_batches(pool, batches.among(drawn), 1)
    return LazyPartition(*place(result, placing, lazy, batches, np.empty(0, np.intp)), result)
