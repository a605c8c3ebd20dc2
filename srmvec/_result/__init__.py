"""The frozen public results, and the few doors by which the edges learn more of them."""

from .affinity import Affinity
from .chart import DecisionChart
from .clustering import Clustering
from .partition import CredalPartition, answer_sizes
from .provenance import Provenance, provenance_of
from .state import FittedState, Predictor, fitted_state, predictor, restore
from .updating import known_in, options_of, rows_of_old, updated

__all__ = [
    "Affinity",
    "Clustering",
    "CredalPartition",
    "DecisionChart",
    "FittedState",
    "Predictor",
    "Provenance",
    "answer_sizes",
    "fitted_state",
    "known_in",
    "options_of",
    "predictor",
    "provenance_of",
    "restore",
    "rows_of_old",
    "updated",
]
