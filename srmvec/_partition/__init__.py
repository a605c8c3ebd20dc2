"""z and the centres -> masses.

`fit_partition` minimises the stress, and returns a `Solution` and the `Model` that
`predict_masses` extends to new objects. `fit_distances` starts from given distances instead.
"""

from .centers import ROWS_OF_IDS, check_centers
from .distances import fit_distances
from .families import require_room_for_masses
from .fit import fit_partition, predict_masses
from .focal import FocalKind, focal_sets, meeting_mass, meets_of
from .model import Model
from .outliers import Extent
from .solvers import Solution

__all__ = [
    "ROWS_OF_IDS",
    "Extent",
    "FocalKind",
    "Model",
    "Solution",
    "check_centers",
    "fit_distances",
    "fit_partition",
    "focal_sets",
    "meeting_mass",
    "meets_of",
    "predict_masses",
    "require_room_for_masses",
]
