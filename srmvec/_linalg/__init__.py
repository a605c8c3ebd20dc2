"""Neighbours, principal components, eigenpairs and k-means, each written once.

They work on `Rows`, which are dense, sparse or both.
"""

from .blocks import gram, tall_product
from .components import Components, principal_components, random_start
from .eigenpairs import lowest_eigenpairs
from .kmeans import cluster_sums, kmeans, mean_directions
from .neighbors import add_local_grams, most_similar, similarities
from .rows import Rows, row_shares, side_by_side, unit_rows, weighted_links

__all__ = [
    "Components",
    "Rows",
    "add_local_grams",
    "cluster_sums",
    "gram",
    "kmeans",
    "lowest_eigenpairs",
    "mean_directions",
    "most_similar",
    "principal_components",
    "random_start",
    "row_shares",
    "side_by_side",
    "similarities",
    "tall_product",
    "unit_rows",
    "weighted_links",
]
