"""The clusters -> each object's memberships -> its masses, by the stress.

`fit_masses` returns a `Solution`, and the `Model` that `predict_masses` extends to new objects. A
`Table` reads masses, and the operations make new ones from old.
"""

from .fit import ROWS_OF_IDS, Clusters, check_centers, extend_to_rows, fit_masses
from .focal import (
    FocalKind,
    choose_focal,
    focal_sets,
    meeting_mass,
    meets_of,
    require_room_for_masses,
)
from .memberships import indicators, memberships_in, memberships_of, strongest, with_pinned
from .model import Model, model_of, predict_masses
from .operations import (
    BYTES_PER_ENTRY,
    check_masses,
    coarsen,
    conjunction,
    matching_clusters,
    moved,
    refine,
    renumbered,
)
from .outliers import Extent, landmark_likeness
from .stress import Solution
from .table import Answers, Table, margins, probabilities

__all__ = [
    "BYTES_PER_ENTRY",
    "ROWS_OF_IDS",
    "Answers",
    "Clusters",
    "Extent",
    "FocalKind",
    "Model",
    "Solution",
    "Table",
    "check_centers",
    "check_masses",
    "choose_focal",
    "coarsen",
    "conjunction",
    "extend_to_rows",
    "fit_masses",
    "focal_sets",
    "indicators",
    "landmark_likeness",
    "margins",
    "matching_clusters",
    "meeting_mass",
    "meets_of",
    "memberships_in",
    "memberships_of",
    "model_of",
    "moved",
    "predict_masses",
    "probabilities",
    "refine",
    "renumbered",
    "require_room_for_masses",
    "strongest",
    "with_pinned",
]
