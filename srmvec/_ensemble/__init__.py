"""W -> scored partitions -> the distance d -> Pos, Sep, the centres and the levels.

`partitioners` divides the graph at one count, and `search` scores those partitions at many counts.
`chart` finds the peaks of their distance, and `corrections` mends what is plainly wrong. `decide`
calls them in that order. An `Ensemble` only stores what they find.
"""

from .chart import TEMPERATURE, Peaks, consensus_labels
from .decide import (
    Chart,
    Counts,
    best_partitions,
    centers_for,
    check_count,
    choose_centers,
    distinct_counts,
    find_chart,
    labels_for,
    linkage_of,
    p_value_of,
    partitions_at,
    partitions_near,
    stability_of,
    stand_ins,
)
from .ensemble import Ensemble
from .partitioners import Spectrum, diffusion_rows, smoothed, spectrum_of, walk
from .search import BasePartition

__all__ = [
    "TEMPERATURE",
    "BasePartition",
    "Chart",
    "Counts",
    "Ensemble",
    "Peaks",
    "Spectrum",
    "best_partitions",
    "centers_for",
    "check_count",
    "choose_centers",
    "consensus_labels",
    "diffusion_rows",
    "distinct_counts",
    "find_chart",
    "labels_for",
    "linkage_of",
    "p_value_of",
    "partitions_at",
    "partitions_near",
    "smoothed",
    "spectrum_of",
    "stability_of",
    "stand_ins",
    "walk",
]
