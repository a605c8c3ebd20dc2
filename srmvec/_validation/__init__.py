"""Features and labels -> tests of whether the clusters are real.

The tests work on the `Points` that `points_of` makes. `valleys_between` tests the clusters against
each other, and `gaussian_p_value` tests all the objects against one Gaussian.
"""

from .gaussian import gaussian_p_value
from .points import Points, points_of
from .verdict import evidence_of, unparted_groups, valleys_between

__all__ = [
    "Points",
    "evidence_of",
    "gaussian_p_value",
    "points_of",
    "unparted_groups",
    "valleys_between",
]
