"""Scaled views -> the sparse graph W.

`learn_graph` takes a `Features`, and `given_graph` a user's own matrix.
Both return `Learned`: the `Graph`, with the features, order and settings that it goes with.
"""

from .graph import (
    GRAPH_KINDS,
    Graph,
    Learned,
    check_square,
    given_graph,
    learn_graph,
    learn_grid,
    reconstruct_others,
    require_room_for_graph,
)
from .landmarks import BATCH, LEAST_POOL, POOL, Cover, batches, cover
