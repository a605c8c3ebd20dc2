"""Neighbours, principal components, eigenpairs, k-means, communities and trees.

They work on `Rows`, which are dense, sparse or both.
"""

from .blocks import gram, tall_product
from .communities import inside_weights, louvain, modularity, normalised_cut, quotient, refine
from .components import Components, principal_components, random_start
from .contingency import adjusted_rand, agreement, contingency
from .eigenpairs import lowest_eigenpairs
from .kmeans import cluster_sums, kmeans, lloyd, mean_directions, nearest_two
from .neighbors import add_local_grams, most_similar, nearest_similarity, similarities
from .rows import Rows, row_shares, side_by_side, unit_rows, weighted_links
from .trees import Tree, agglomerate
from .valleys import VALLEY, leading_coordinates, own_valley

__all__ = [
    "VALLEY",
    "Components",
    "Rows",
    "Tree",
    "add_local_grams",
    "adjusted_rand",
    "agglomerate",
    "agreement",
    "cluster_sums",
    "contingency",
    "gram",
    "inside_weights",
    "kmeans",
    "leading_coordinates",
    "lloyd",
    "louvain",
    "lowest_eigenpairs",
    "mean_directions",
    "modularity",
    "most_similar",
    "nearest_similarity",
    "nearest_two",
    "normalised_cut",
    "own_valley",
    "principal_components",
    "quotient",
    "random_start",
    "refine",
    "row_shares",
    "side_by_side",
    "similarities",
    "tall_product",
    "unit_rows",
    "weighted_links",
]
