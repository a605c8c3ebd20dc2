"""Known labels and pairs -> view weights and clusters that respect them.

`check_constraints` matches them to the objects, and names any that contradict each other.
`reweigh` favours the views that agree with them, and `constrained_clusters` meets them.
`best_questions` finds the objects whose labels would help most.
"""

from .clusters import best_questions, constrained_clusters, reweigh
from .given import NO_CONSTRAINTS, Constraints, check_constraints
