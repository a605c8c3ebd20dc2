"""d and the centres -> masses.

`fit_partition` minimises the stress for a `Plan`, and returns a `Solution` and the `Model` that
`predict_masses` extends to new objects. `fit_distances` starts from given distances instead.
"""

from .answers import Answers, answer_sets, answers_of
from .centers import ROWS_OF_IDS, check_centers
from .distances import fit_distances
from .families import is_dense, require_room_for_masses
from .fit import Plan, fit_partition
from .focal import FocalKind, focal_sets, meeting_mass, meets_of
from .model import Model, shares_of
from .new_objects import predict_masses
from .outliers import Extent
from .solvers import Solution
from .table import (
    DenseOnRequest,
    Masses,
    best_masses,
    margins,
    mass_columns,
    per_cluster,
    probabilities,
)

__all__ = [
    "ROWS_OF_IDS",
    "Answers",
    "DenseOnRequest",
    "Extent",
    "FocalKind",
    "Masses",
    "Model",
    "Plan",
    "Solution",
    "answer_sets",
    "answers_of",
    "best_masses",
    "check_centers",
    "fit_distances",
    "fit_partition",
    "focal_sets",
    "is_dense",
    "margins",
    "mass_columns",
    "meeting_mass",
    "meets_of",
    "per_cluster",
    "predict_masses",
    "probabilities",
    "require_room_for_masses",
    "shares_of",
]
