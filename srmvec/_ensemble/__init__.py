"""W -> scored partitions -> the distance d -> Pos, Sep, the centres and the levels."""

from .centers import best_for_chart, centers_of, check_count, labels_around, stand_ins
from .chart import Chart, chart_of
from .counts import Counts, counts_of, distinct_counts
from .diffusion import Spectrum, diffusion_rows, spectrum_of
from .diffusion_chart import diffusion_chart, diffusion_for, rows_for_centers
from .distance import TEMPERATURE, Distance
from .graphs import bootstrapped, compact, coordinates_of, smoothed, walk
from .memberships import memberships_in, strongest
from .partitioners import PARTITIONERS, rows_for
from .scores import TERMS
from .search import HOPELESS, BasePartition, Search, by_score, draws_at, search_counts
from .sources import Sources, gather_sources
from .tree import nesting
from .trees import Hierarchy, graph_hierarchy

__all__ = [
    "HOPELESS",
    "PARTITIONERS",
    "TEMPERATURE",
    "TERMS",
    "BasePartition",
    "Chart",
    "Counts",
    "Distance",
    "Hierarchy",
    "Search",
    "Sources",
    "Spectrum",
    "best_for_chart",
    "bootstrapped",
    "by_score",
    "centers_of",
    "chart_of",
    "check_count",
    "compact",
    "coordinates_of",
    "counts_of",
    "diffusion_chart",
    "diffusion_for",
    "diffusion_rows",
    "distinct_counts",
    "draws_at",
    "gather_sources",
    "graph_hierarchy",
    "labels_around",
    "memberships_in",
    "nesting",
    "rows_for",
    "rows_for_centers",
    "search_counts",
    "smoothed",
    "spectrum_of",
    "stand_ins",
    "strongest",
    "walk",
]
