"""Features and labels -> tests of whether the clusters are real.

The tests work on the `Points` that `points_of` makes. `valleys_between` tests the clusters against
each other, and `gaussian_p_value` tests all the objects against one Gaussian. `cluster_stability`
clusters resamples of the objects.
"""

from .evidence import TOO_FEW, Points, evidence_of, gaussian_p_value, points_of, valleys_between
from .stability import cluster_stability
