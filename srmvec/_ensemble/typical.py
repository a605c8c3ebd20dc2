"""Which members stand best for their cluster, where the chart cannot tell them apart."""

import numpy as np
from scipy import sparse as sp

from .._graph import Learned
from .._utils import cluster_sums, inside_weights


def typical_first(learned: Learned, coordinates: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Order the landmarks by their distance to their cluster's mean.

    Those with most of their links in other clusters come last. So do those that lack a view: what
    stands in for it is a mean, and looks more central than it has earned.
    """
    m = len(labels)
    means = cluster_sums(coordinates, labels) / np.maximum(np.bincount(labels), 1)[:, None]
    distances = np.linalg.norm(coordinates - means.astype(np.float32)[labels], axis=1)
    links = sp.csr_array(learned.graph.links[:m] > 0)
    is_on_border = 2 * inside_weights(links, labels) <= np.diff(links.indptr)
    lacking = ~learned.features.present(slice(m)) @ learned.features.measured.weights
    return np.lexsort((distances, lacking, is_on_border))
