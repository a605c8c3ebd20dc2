"""What the user knows -> view weights, a count and memberships that respect it.

`check_knowledge` turns labels and constraints into `Knowledge`, or names those that contradict.
`reweigh` favours the views that agree with it, and `guide` chooses and corrects a partition.
`best_questions` finds the objects whose labels would help most.
"""

from .given import NO_KNOWLEDGE, Knowledge, check_knowledge
from .guide import best_questions, guide
from .weights import reweigh

__all__ = ["NO_KNOWLEDGE", "Knowledge", "best_questions", "check_knowledge", "guide", "reweigh"]
