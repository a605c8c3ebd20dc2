"""W and z -> the levels, Pos, Sep, the centres and the memberships.

`Search` scores the partitions of unlike routes, and gives its `Verdict` on the counts.
`draw_chart` ranks the landmarks, and `typical_centers` takes one from each cluster.
`memberships`, `nesting` and `stability` describe one partition.
"""

from .chart import (
    Chart,
    chart_embedding,
    check_count,
    draw_chart,
    labels_around,
    nearest_landmarks,
    typical_centers,
)
from .consensus import memberships, nesting, stability
from .count import CLEAR_SCORE, TEMPERATURE, Candidate, Search, Verdict, distinct_counts

__all__ = [
    "CLEAR_SCORE",
    "TEMPERATURE",
    "Candidate",
    "Chart",
    "Search",
    "Verdict",
    "chart_embedding",
    "check_count",
    "distinct_counts",
    "draw_chart",
    "labels_around",
    "memberships",
    "nearest_landmarks",
    "nesting",
    "stability",
    "typical_centers",
]
