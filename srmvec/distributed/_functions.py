"""The public functions."""

from typing import Any

import numpy as np

from .._api import check_options, cluster_landmarks
from .._result import Clustering
from ._placing import place
from ._pool import draw_pool
from ._results import LazyClustering, LazyPartition
from ._sources import open_views

_IN_MEMORY_ONLY = ("centers", "known", "must_link", "cannot_link", "precomputed")


def cluster(views: Any, **options: Any) -> LazyClustering:
    """Cluster landmarks that are drawn from the views, and place all the objects lazily.

    The views are read once now, and once more whenever the lazy arrays are computed. The result
    does not depend on their chunks, or on the workers.

    Parameters
    ----------
    views : list or dict of views, or one view
        Dask arrays with dense or sparse chunks, Zarr arrays or their paths, or lazily read
        AnnData; or a Zarr group of arrays, or its path. All have the same objects in the same
        order. A row of NaN means that the object lacks that view.
    **options
        As for `srmvec.cluster`, but not `centers`, `known`, links or `precomputed`. This process
        holds up to ten times `max_landmarks` rows.

    Returns
    -------
    LazyClustering
    """
    for name in _IN_MEMORY_ONLY:
        if options.get(name) is not None:
            raise ValueError(
                f"{name} needs objects that are in memory: pass some to srmvec.cluster, and its "
                "result to srmvec.distributed.predict"
            )
    settings = check_options(options)
    if settings.max_landmarks is None:
        raise ValueError("max_landmarks=None would bring every row into this process: give a limit")
    lazy = open_views(views)
    pool, drawn = draw_pool(lazy, settings.max_landmarks, settings.random_state)
    names = drawn if lazy.ids is None else lazy.ids[drawn].to_numpy()
    result, chosen = cluster_landmarks(pool, names, **options)
    return LazyClustering(*place(result, lazy, drawn[chosen]), result, drawn[chosen])


def predict(result: Clustering, new_views: Any) -> LazyPartition:
    """Find the masses of new objects lazily, as `srmvec.predict` would in memory.

    Parameters
    ----------
    result : Clustering
        From `srmvec.cluster`, or the `result` of `cluster`.
    new_views : list or dict of views, or one view
        As for `cluster`. A dict may leave views out, and a list may hold None.

    Returns
    -------
    LazyPartition
    """
    if isinstance(result, LazyPartition):
        result = result.result
    return LazyPartition(*place(result, open_views(new_views), np.empty(0, np.intp)), result)
