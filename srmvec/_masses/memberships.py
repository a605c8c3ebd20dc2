"""Given the clusters, how often each object is drawn with each of them.

These shares p give the distance that the masses are fitted to: d_ij = 1 - p_i . p_j, the chance
that two objects are parted. They say nothing of whether the count is right.
"""

import numpy as np
from scipy import sparse as sp

from .._ensemble import Ensemble, partitions_near
from .._params import Params
from .._utils import (
    Rows,
    cluster_means,
    greatest_entries,
    row_shares,
    similarities,
    weighted_links,
)

# These were chosen together, for calibration on the corpus and on Gaussian mixtures.
_MOST_CLUSTERS = 6  # that one object is shared among
_LEAST_SHARE = 0.01
_OWN_SAY = 0.45  # of an object's own coordinates, beside its neighbours' votes
_SHARPEST = 1.35  # the power of the shares, where the draws reproduce the clusters
_WITNESSES = 5  # the draws that reproduce them best. Each must: the power is their product


def memberships_in(
    ensemble: Ensemble, labels: np.ndarray, params: Params, n_threads: int
) -> sp.csr_array:
    """Return each landmark's memberships in its clusters, by the partitions of about that count."""
    if not labels.any():
        return sp.csr_array(np.ones((len(labels), 1)))
    sources = ensemble.sources(n_threads)
    draws = partitions_near(ensemble, int(labels.max()) + 1, params, n_threads)
    votes = [draw_votes(labels, draw.labels) for draw in draws]
    nearby = neighbors_votes(sources.step, strongest(sum(votes[1:], votes[0])))
    shares = (1 - _OWN_SAY) * nearby + _OWN_SAY * closeness(sources.coordinates, labels, nearby)
    # Where no other draw finds these clusters again, even an object far from a border is in doubt.
    reproduced = np.sort([loyalty(own, labels) for own in votes])[-_WITNESSES:].prod()
    return strongest(row_shares(shares.power(_SHARPEST * max(reproduced, _LEAST_SHARE))))


def strongest(shares: sp.csr_array) -> sp.csr_array:
    """Keep each row's few greatest shares, and scale them to sum to 1."""
    clusters, values = greatest_entries(shares, min(_MOST_CLUSTERS, shares.shape[1]))
    values[values < _LEAST_SHARE * values[:, :1]] = 0
    return row_shares(weighted_links(clusters, values, shares.shape[1]))


def draw_votes(labels: np.ndarray, parts: np.ndarray) -> sp.csr_array:
    """Give each object the make-up of its part in another partition.

    A part stands for a cluster that is most of it, or most of which it holds. Where it stands for
    several it has only merged them, and their members vote for their own.
    """
    sizes = np.bincount(labels)
    codes, cells, counts = np.unique(
        parts * len(sizes) + labels, return_inverse=True, return_counts=True
    )
    part, cluster = np.divmod(codes, len(sizes))
    make_up = counts / np.bincount(parts)[part]
    stands_for = (2 * make_up > 1) | (2 * counts > sizes[cluster])
    strays = make_up * ~stands_for
    # Each part has two rows: one of its strays alone, and further down one of all its members.
    below = part.max() + 1
    places = np.append(part, part + below), np.tile(cluster, 2)
    make_ups = sp.csr_array((np.append(strays, make_up), places))
    own = stands_for * (1 - np.bincount(part, strays)[part])
    by_cell = make_ups[part + below * ~stands_for]
    by_cell += weighted_links(cluster[:, None], own[:, None], len(sizes))
    return by_cell[cells]


def neighbors_votes(step: sp.csr_array, votes: sp.csr_array) -> sp.csr_array:
    """Average the votes one and two steps away. An object with no links gets none."""
    once = strongest(step @ votes)
    return strongest(once + step @ once)


def closeness(coordinates: np.ndarray, labels: np.ndarray, among: sp.csr_array) -> sp.csr_array:
    """Share each object among the clusters that `among` has for it, by its distance to their means.

    The scale is the usual lead of the nearest mean over the next. Only clusters that the graph
    offers are asked, since a mean says nothing of a curve.
    """
    means = cluster_means(coordinates, labels)
    squared_norms = np.einsum("ij,ij->i", means, means)
    clusters, offered = greatest_entries(among, min(_MOST_CLUSTERS, len(means)))
    products = similarities(Rows.of(coordinates), Rows.of(means), clusters, 1)
    excess = squared_norms[clusters] - 2 * products
    excess -= excess.min(axis=1, keepdims=True, where=offered > 0, initial=np.inf)
    weights = np.exp(-2 * np.abs(excess) / _usual_lead(coordinates, means)) * (offered > 0)
    return row_shares(weighted_links(clusters, weights, len(means)))


def loyalty(votes: sp.csr_array, labels: np.ndarray) -> float:
    """Return the share of the votes that go to an object's own cluster, from chance (0) to 1."""
    sizes = np.bincount(labels)
    chance = sizes / len(labels)
    kept = np.bincount(labels, votes[np.arange(len(labels)), labels]) / sizes
    return float(chance @ np.maximum((kept - chance) / (1 - chance), 0))


def _usual_lead(coordinates: np.ndarray, means: np.ndarray) -> float:
    """Return the median gap between the squared distances to the nearest mean and the next."""
    squares = np.einsum("ij,ij->i", means, means) - 2 * coordinates[:2000] @ means.T
    nearest_two = np.partition(squares, 1, axis=1)[:, :2]
    return max(float(np.median(np.diff(nearest_two))), 1e-9)
