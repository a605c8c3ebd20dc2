"""Say what the clusters are: their markers, what goes with them, and what their pictures hold."""

from .cohort import validate
from .markers import Scores, Table, markers, score, sum_known, tables_of
from .metadata import abundance, abundance_in, compare
from .objects import (
    Labelled,
    cluster_frame,
    labelled,
    matched_column,
    matched_frame,
    named_columns,
)
from .pictures import (
    BLANK,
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
from .significance import adjusting_names, samples_in
from .survival import (
    check_survival,
    cox_table,
    curves,
    hazard_ratios,
    survival_in,
    survival_of,
    survival_test,
)
