"""z -> Pos, Sep, the count and the centres.

`count_clusters` scores the counts, and `draw_chart` ranks the objects as centres.
"""

from .chart import check_count, draw_chart
from .count import count_clusters, rivals

__all__ = ["check_count", "count_clusters", "draw_chart", "rivals"]
