"""Say what the clusters are: their markers, the metadata that go with them, and their map."""

from .mapping import cluster_colors, sample_rows, tsne
from .markers import Scores, marker_table, markers, score_views
from .matching import cluster_titles, has_data, matched_column, matched_frame, rows_in
from .metadata import as_numbers, compare

__all__ = [
    "Scores",
    "as_numbers",
    "cluster_colors",
    "cluster_titles",
    "compare",
    "has_data",
    "marker_table",
    "markers",
    "matched_column",
    "matched_frame",
    "rows_in",
    "sample_rows",
    "score_views",
    "tsne",
]
