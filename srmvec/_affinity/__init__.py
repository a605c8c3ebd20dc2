"""Scaled views -> the sparse graph W.

`learn_graph` takes a `Space`, and `given_graph` a user's own matrix.
Both return `Learned`: the `Graph`, with the space, order and settings that it goes with.
"""

from .graph import (
    BATCH,
    Graph,
    Learned,
    given_graph,
    learn_graph,
    learn_grid,
    require_room_for_graph,
)
from .precomputed import check_square
from .reconstruction import reconstruct_others

__all__ = [
    "BATCH",
    "Graph",
    "Learned",
    "check_square",
    "given_graph",
    "learn_graph",
    "learn_grid",
    "reconstruct_others",
    "require_room_for_graph",
]
