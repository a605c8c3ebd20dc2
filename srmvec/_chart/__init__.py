"""d -> Pos, Sep, the centres and the levels.

`chart_of` charts the landmarks by the draws' distance, and gives each its nearest peak.
`centers_of` gives any other partition its centres.
`diffusion_chart` is the paper's chart, whose count is at a gap.
"""

from .centers import best_for_chart, centers_of, check_count, labels_around, stand_ins
from .chart import Chart, chart_of
from .counts import Counts, counts_of, distinct_counts
from .diffusion_chart import diffusion_chart, diffusion_for, rows_for_centers
from .tree import nesting

__all__ = [
    "Chart",
    "Counts",
    "best_for_chart",
    "centers_of",
    "chart_of",
    "check_count",
    "counts_of",
    "diffusion_chart",
    "diffusion_for",
    "distinct_counts",
    "labels_around",
    "nesting",
    "rows_for_centers",
    "stand_ins",
]
