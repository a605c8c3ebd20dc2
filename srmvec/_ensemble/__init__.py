"""W -> scored partitions -> the distance d -> Pos, Sep, the centres and the levels."""

from .centers import best_for_chart, centers_of, check_count, labels_around, stand_ins
from .chart import Peaks, chart_of
from .counts import Chart, Counts, counts_of, distinct_counts
from .decide import (
    best_partitions,
    centers_for,
    choose_centers,
    find_chart,
    labels_for,
    linkage_of,
    p_value_of,
    partitions_at,
    partitions_near,
    stability_of,
)
from .diffusion import Spectrum, diffusion_rows, spectrum_of
from .distance import TEMPERATURE, Distance
from .ensemble import Ensemble
from .graphs import bootstrapped, compact, coordinates_of, smoothed, walk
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
    "Ensemble",
    "Hierarchy",
    "Peaks",
    "Search",
    "Sources",
    "Spectrum",
    "best_for_chart",
    "best_partitions",
    "bootstrapped",
    "by_score",
    "centers_for",
    "centers_of",
    "chart_of",
    "check_count",
    "choose_centers",
    "compact",
    "coordinates_of",
    "counts_of",
    "diffusion_rows",
    "distinct_counts",
    "draws_at",
    "find_chart",
    "gather_sources",
    "graph_hierarchy",
    "labels_around",
    "labels_for",
    "linkage_of",
    "nesting",
    "p_value_of",
    "partitions_at",
    "partitions_near",
    "rows_for",
    "search_counts",
    "smoothed",
    "spectrum_of",
    "stability_of",
    "stand_ins",
    "walk",
]
