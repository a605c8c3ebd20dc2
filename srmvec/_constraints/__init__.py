"""What the user knows -> view weights, draws and shares that respect it.

`check_constraints` turns labels and constraints into `Constraints`, or names those that contradict.
`reweigh` favours the views that agree with them, and `constrained_clusters` meets them.
`best_questions` finds the objects whose labels would help most.
"""

from .given import NO_CONSTRAINTS, Constraints, check_constraints
from .guide import best_questions, constrained_clusters
from .weights import reweigh

__all__ = [
    "NO_CONSTRAINTS",
    "Constraints",
    "best_questions",
    "check_constraints",
    "constrained_clusters",
    "reweigh",
]
