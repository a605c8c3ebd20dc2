"""Say what the clusters are: their markers, what goes with them, and what their pictures hold."""

from .cohort import validate
from .markers import Scores, describing_views, markers, score_views, texts_of
from .metadata import abundance, abundance_in, compare
from .objects import (
    Labelled,
    cluster_frame,
    cluster_titles,
    labelled,
    matched_column,
    matched_frame,
    unparted,
)
from .pictures import (
    BLANK,
    LIMIT,
    LINK_HEIGHTS,
    STABLE,
    Shown,
    category_colors,
    cluster_colors,
    heatmap_of,
    object_map,
    sections_of,
    shorten,
    shown_column,
    tree_of,
)
from .significance import p_words
from .survival import (
    check_survival,
    cox_table,
    curves,
    hazard_ratios,
    log_rank,
    survival_in,
    survival_of,
)

__all__ = [
    "BLANK",
    "LIMIT",
    "LINK_HEIGHTS",
    "STABLE",
    "Labelled",
    "Scores",
    "Shown",
    "abundance",
    "abundance_in",
    "category_colors",
    "check_survival",
    "cluster_colors",
    "cluster_frame",
    "cluster_titles",
    "compare",
    "cox_table",
    "curves",
    "describing_views",
    "hazard_ratios",
    "heatmap_of",
    "labelled",
    "log_rank",
    "markers",
    "matched_column",
    "matched_frame",
    "object_map",
    "p_words",
    "score_views",
    "sections_of",
    "shorten",
    "shown_column",
    "survival_in",
    "survival_of",
    "texts_of",
    "tree_of",
    "unparted",
    "validate",
]
