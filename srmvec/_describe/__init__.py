"""Say what the clusters are: their markers, the metadata that go with them, and their map."""

from .clusters import LINK_HEIGHTS, cluster_frame, unparted
from .colors import BLANK, category_colors, cluster_colors
from .columns import Shown, shown_column, without_own_columns
from .heatmap import LIMIT, Block, marker_blocks, ordered_rows
from .mapping import quick_map, sample_rows, tsne
from .markers import Scores, describing_views, markers, score_views, texts_of
from .matching import cluster_titles, has_data, matched_column, matched_frame, rows_in
from .metadata import as_numbers, compare
from .significance import p_words
from .survival import (
    Survival,
    at_risk,
    check_survival,
    curves,
    log_rank,
    round_times,
    survival_in,
    survival_of,
)

__all__ = [
    "BLANK",
    "LIMIT",
    "LINK_HEIGHTS",
    "Block",
    "Scores",
    "Shown",
    "Survival",
    "as_numbers",
    "at_risk",
    "category_colors",
    "check_survival",
    "cluster_colors",
    "cluster_frame",
    "cluster_titles",
    "compare",
    "curves",
    "describing_views",
    "has_data",
    "log_rank",
    "marker_blocks",
    "markers",
    "matched_column",
    "matched_frame",
    "ordered_rows",
    "p_words",
    "quick_map",
    "round_times",
    "rows_in",
    "sample_rows",
    "score_views",
    "shown_column",
    "survival_in",
    "survival_of",
    "texts_of",
    "tsne",
    "unparted",
    "without_own_columns",
]
