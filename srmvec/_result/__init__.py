"""The frozen public results, and the few doors by which the edges learn more of them."""

from .affinity import Affinity
from .chart import DecisionChart
from .clustering import Clustering, is_fitted, predictor
from .partition import CredalPartition, answer_sizes
from .summary import batch_sentences, link_sentences, troubles
