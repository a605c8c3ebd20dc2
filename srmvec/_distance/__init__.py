"""W -> weighted partitions, called draws -> d, how often two objects are parted.

`gather_sources` prepares what the partitioners share, and `search_counts` scores their draws.
`Distance` weighs the draws. `shares_in` asks them where each object belongs, given the clusters.
The paper's preset has no draws: its distances are those of `diffusion_rows`.
"""

from .diffusion import Spectrum, diffusion_rows, spectrum_of
from .distance import TEMPERATURE, Distance
from .graphs import bootstrapped, compact, coordinates_of, smoothed, walk
from .partitioners import PARTITIONERS, rows_for
from .scores import TERMS
from .search import HOPELESS, Draw, Search, by_score, draws_at, search_counts
from .shares import shares_in, strongest
from .sources import Sources, gather_sources
from .trees import Hierarchy, graph_hierarchy

__all__ = [
    "HOPELESS",
    "PARTITIONERS",
    "TEMPERATURE",
    "TERMS",
    "Distance",
    "Draw",
    "Hierarchy",
    "Search",
    "Sources",
    "Spectrum",
    "bootstrapped",
    "by_score",
    "compact",
    "coordinates_of",
    "diffusion_rows",
    "draws_at",
    "gather_sources",
    "graph_hierarchy",
    "rows_for",
    "search_counts",
    "shares_in",
    "smoothed",
    "spectrum_of",
    "strongest",
    "walk",
]
