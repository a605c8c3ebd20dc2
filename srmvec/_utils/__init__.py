"""Threads, memory, progress and messages; one k-means, neighbour search and eigensolver."""

from .blocks import gram, tall_product
from .checks import check_choice, check_real, check_type, check_whole
from .communities import (
    inside_weights,
    leaves_of,
    louvain,
    modularities,
    modularity,
    quotient,
    refine,
)
from .components import Components, principal_components, random_start
from .config import show_config
from .contingency import adjusted_rand, agreement, contingency
from .eigenpairs import lowest_eigenpairs
from .extras import require
from .kmeans import cluster_means, cluster_sums, kmeans, lloyd, mean_directions, nearest_prototypes
from .memory import require_memory
from .messages import Message, Option, Row, spelled
from .neighbors import add_local_grams, most_similar, nearest_similarity, similarities
from .packing import densified, densified_places, filled_columns, one_below_another
from .progress import progress_bar
from .rows import (
    Rows,
    greatest_entries,
    kernel_parts,
    padded_columns,
    row_shares,
    side_by_side,
    unit_rows,
    weighted_links,
)
from .threads import (
    even_slices,
    in_threads,
    inner_threads,
    resolve_threads,
    shared_slices,
    short_slices,
    single_blas,
    two_at_a_time,
)
from .trees import Tree, agglomerate
from .valley import (
    VALLEY_LEVEL,
    Valley,
    find_valley,
    parted_groups,
    valley_p_value,
    valley_p_values,
)
from .warnings import ConvergenceWarning, warn

__all__ = [
    "VALLEY_LEVEL",
    "Components",
    "ConvergenceWarning",
    "Message",
    "Option",
    "Row",
    "Rows",
    "Tree",
    "Valley",
    "add_local_grams",
    "adjusted_rand",
    "agglomerate",
    "agreement",
    "check_choice",
    "check_real",
    "check_type",
    "check_whole",
    "cluster_means",
    "cluster_sums",
    "contingency",
    "densified",
    "densified_places",
    "even_slices",
    "filled_columns",
    "find_valley",
    "gram",
    "greatest_entries",
    "in_threads",
    "inner_threads",
    "inside_weights",
    "kernel_parts",
    "kmeans",
    "leaves_of",
    "lloyd",
    "louvain",
    "lowest_eigenpairs",
    "mean_directions",
    "modularities",
    "modularity",
    "most_similar",
    "nearest_prototypes",
    "nearest_similarity",
    "one_below_another",
    "padded_columns",
    "parted_groups",
    "principal_components",
    "progress_bar",
    "quotient",
    "random_start",
    "refine",
    "require",
    "require_memory",
    "resolve_threads",
    "row_shares",
    "shared_slices",
    "short_slices",
    "show_config",
    "side_by_side",
    "similarities",
    "single_blas",
    "spelled",
    "tall_product",
    "two_at_a_time",
    "unit_rows",
    "valley_p_value",
    "valley_p_values",
    "warn",
    "weighted_links",
]
