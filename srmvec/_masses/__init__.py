"""d and the centres -> masses.

`fit_masses` minimises the stress for a `Clusters`, and returns a `Solution` and the `Model` that
`predict_masses` extends to new objects. `fit_distances` starts from given distances instead.
`coarsen` and `refine` carry masses over to merged and to divided clusters.
"""

from .answers import Answers, answer_sets, answers_of
from .centers import ROWS_OF_IDS, check_centers
from .distances import fit_distances
from .families import is_dense, require_room_for_masses
from .fit import Clusters, fit_masses
from .focal import FocalKind, focal_sets, meeting_mass, meets_of
from .likeness import landmark_likeness
from .memberships import memberships_in, strongest
from .model import Model, memberships_of, model_of
from .new_objects import predict_masses
from .outliers import Extent
from .placing import fitted_misfits
from .regrouping import Table, coarsen, indicators, refine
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
    "Clusters",
    "DenseOnRequest",
    "Extent",
    "FocalKind",
    "Masses",
    "Model",
    "Solution",
    "Table",
    "answer_sets",
    "answers_of",
    "best_masses",
    "check_centers",
    "coarsen",
    "fit_distances",
    "fit_masses",
    "fitted_misfits",
    "focal_sets",
    "indicators",
    "is_dense",
    "landmark_likeness",
    "margins",
    "mass_columns",
    "meeting_mass",
    "meets_of",
    "memberships_in",
    "memberships_of",
    "model_of",
    "per_cluster",
    "predict_masses",
    "probabilities",
    "refine",
    "require_room_for_masses",
    "strongest",
]
