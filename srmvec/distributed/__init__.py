"""Cluster data that do not fit in memory, on Dask. Needs the `dask` extra.

The landmarks are clustered in the calling process. Workers read the rows, and place each block of
them among the landmarks. Work runs on the current Dask `Client`, or on threads if there is none.
"""

from ._functions import cluster, predict
from ._results import LazyClustering, LazyPartition

__all__ = ["LazyClustering", "LazyPartition", "cluster", "predict"]
