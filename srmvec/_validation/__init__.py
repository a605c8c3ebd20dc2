"""Features and labels -> tests of whether the clusters are real.

The tests work on the `Points` that `points_of` makes. `valleys_between` tests the clusters against
each other, and `gaussian_p_value` tests all the objects against one Gaussian. `plain_clusters` uses
both to correct a partition, and `stability` clusters resamples of the objects.
"""

from .copies import few_values, with_repeated_strays
from .gaussian import gaussian_p_value
from .plain import plain_clusters
from .points import Points, points_of
from .stability import stability
from .verdict import evidence_of, unparted_groups, valleys_between

__all__ = [
    "Points",
    "evidence_of",
    "few_values",
    "gaussian_p_value",
    "plain_clusters",
    "points_of",
    "stability",
    "unparted_groups",
    "valleys_between",
    "with_repeated_strays",
]
