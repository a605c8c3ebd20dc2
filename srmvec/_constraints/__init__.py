"""What the user knows -> view weights, draws and shares that respect it.

`check_knowledge` turns labels and constraints into `Knowledge`, or names those that contradict.
`reweigh` favours the views that agree with it, `informed` favours the draws that do, and `guide`
corrects a partition.
`best_questions` finds the objects whose labels would help most.
"""

from .given import NO_KNOWLEDGE, Knowledge, check_knowledge
from .guide import best_questions, guide, informed
from .weights import reweigh

__all__ = [
    "NO_KNOWLEDGE",
    "Knowledge",
    "best_questions",
    "check_knowledge",
    "guide",
    "informed",
    "reweigh",
]
