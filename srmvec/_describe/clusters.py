"""A row of plain facts for each cluster."""

from math import log
from typing import Any

import numpy as np

from .._result import Clustering, answer_sizes
from .._utils import VALLEY_LEVEL, require

# The heights in `linkage` at which two branches have so many links, against what chance gives.
LINK_HEIGHTS = {"as by chance": log(2), "a tenth": log(11), "a hundredth": log(101), "none": 7.3}


def unparted(result: Clustering) -> list[list[int]]:
    """List, for each cluster, the others to which it was tested for a valley and showed none."""
    is_joined = (result.valleys >= VALLEY_LEVEL) & ~np.eye(result.n_clusters, dtype=bool)
    return [np.flatnonzero(row).tolist() for row in is_joined]


def cluster_frame(result: Clustering) -> Any:
    """Tabulate each cluster's name, size, sure members, stability, centre and unparted clusters."""
    u = result.n_clusters
    is_sure = answer_sizes(result.partition) == 1
    columns = {
        "cluster": np.arange(u),
        "name": result.cluster_names,
        "size": np.bincount(result.labels, minlength=u),
        "sure": np.bincount(result.labels[is_sure], minlength=u),
        "stability": result.stability,
        "center": result.centers if result.ids is None else result.ids[result.centers],
        "no_valley_to": unparted(result),
    }
    return require("pandas", "io").DataFrame(columns)
