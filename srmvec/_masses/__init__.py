"""The clusters -> each object's memberships -> its masses, by the stress.

`fit_masses` returns a `Solution`, and the `Model` that a `Predictor` extends to new objects. A
`Table` reads masses, and the operations make new ones from old.
"""

from .fit import ROWS_OF_IDS, Clusters, check_centers, extend_to_rows, fit_masses, place_objects
from .focal import (
    FocalKind,
    choose_focal,
    focal_sets,
    meeting_mass,
    meets_of,
    require_room_for_masses,
)
from .memberships import (
    indicators,
    likeliest,
    memberships_in,
    memberships_of,
    strongest,
    with_pinned,
    with_rows,
)
from .model import Model, model_of
from .operations import (
    check_masses,
    coarsen,
    conjunction,
    matching_clusters,
    moved,
    refine,
)
from .outliers import Extent, landmark_likeness
from .predictor import Predictor
from .stress import Solution
from .table import BLOCK_ENTRIES, Answers, Table, margins, probabilities
