"""Neighbours, principal components, eigenpairs, k-means, communities and trees.

They work on `Rows`, which are dense, sparse or both.
"""

from .blocks import gram, tall_product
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
from .contingency import adjusted_rand, agreement, contingency
from .eigenpairs import lowest_eigenpairs
from .kmeans import cluster_means, cluster_sums, kmeans, lloyd, mean_directions, nearest_prototypes
from .neighbors import (
    add_local_grams,
    most_similar,
    nearest_similarity,
    similarities,
)
from .packing import densified, densified_places, filled_columns, one_below_another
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
from .trees import Tree, agglomerate
from .valley import (
    VALLEY_LEVEL,
    Valley,
    find_valley,
    parted_groups,
    valley_p_value,
    valley_p_values,
)

__all__ = [
    "VALLEY_LEVEL",
    "Components",
    "Rows",
    "Tree",
    "Valley",
    "add_local_grams",
    "adjusted_rand",
    "agglomerate",
    "agreement",
    "cluster_means",
    "cluster_sums",
    "contingency",
    "densified",
    "densified_places",
    "filled_columns",
    "find_valley",
    "gram",
    "greatest_entries",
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
    "quotient",
    "random_start",
    "refine",
    "row_shares",
    "side_by_side",
    "similarities",
    "tall_product",
    "unit_rows",
    "valley_p_value",
    "valley_p_values",
    "weighted_links",
]
