"""W -> scored partitions -> the distance d -> Pos, Sep, the centres and the levels.

`partitioners` divides the graph at one count, and `search` scores those partitions at many counts.
`chart` finds the peaks of their distance, and `corrections` mends what is plainly wrong. `decide`
calls them in that order. An `Ensemble` only stores what they find.
"""

from .chart import Peaks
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
from .partitioners import MOST_SPECTRAL, spectral_rows, walk
from .search import BasePartition
