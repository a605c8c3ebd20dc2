"""Given the clusters, how often each object is put with each of them.

These memberships p give the distance that the masses are fitted to: d_ij = 1 - p_i . p_j, the
chance that two objects are parted. They say nothing of whether the count is right.
"""

import numpy as np
from scipy import sparse as sp

from .._ensemble import Ensemble, best_partitions, partitions_near
from .._params import Params
from .._utils import (
    Rows,
    agreement,
    cluster_means,
    greatest_entries,
    in_threads,
    row_shares,
    similarities,
    squared_lengths,
    weighted_links,
)

# These were chosen together, for calibration on the corpus and on Gaussian mixtures.
_MOST_CLUSTERS = 6  # that one object is shared among
_LEAST_MEMBERSHIP = 0.01
_OWN_SAY = 0.45  # of an object's own coordinates, beside its neighbours' votes
_SHARPEST = 1.35  # the power of the memberships, if all the partitions find these clusters
# The partitions that must all keep an object for that power to hold: from clusters that are unlike
# the best partition, as when they are imposed on noise, to the best partition itself.
_WITNESSES = (6, 2)


def memberships_in(
    ensemble: Ensemble, labels: np.ndarray, params: Params, n_threads: int
) -> sp.csr_array:
    """Return each landmark's memberships in its clusters, by the partitions of about that count."""
    if not labels.any():
        return sp.csr_array(np.ones((len(labels), 1)))
    partitions = partitions_near(ensemble, int(labels.max()) + 1, params, n_threads)
    votes = list(in_threads(lambda own: partition_votes(labels, own.labels), partitions, n_threads))
    nearby = neighbors_votes(ensemble.step(), strongest(sum(votes[1:], votes[0])))
    memberships = beside_fellows(nearby, labels)
    if ensemble.learned.graph.kind != "subspaces":  # a subspace's mean says nothing of it
        close = closeness(ensemble.coordinates(n_threads), labels, nearby)
        memberships = (1 - _OWN_SAY) * memberships + _OWN_SAY * close
    # Where few partitions find these clusters again, even a central object is in doubt.
    best = best_partitions(ensemble, params, n_threads)[0]
    witnesses = np.interp(agreement(best.labels, labels), (0, 1), _WITNESSES)
    reproduced = np.mean([loyalty(own, labels) for own in votes]) ** witnesses
    return strongest(row_shares(memberships.power(_SHARPEST * max(reproduced, _LEAST_MEMBERSHIP))))


def strongest(memberships: sp.csr_array) -> sp.csr_array:
    """Keep each row's few greatest memberships, and scale them to sum to 1."""
    clusters, values = greatest_entries(memberships, min(_MOST_CLUSTERS, memberships.shape[1]))
    values[values < _LEAST_MEMBERSHIP * values[:, :1]] = 0
    return row_shares(weighted_links(clusters, values, memberships.shape[1]))


def likeliest(memberships: sp.csr_array) -> np.ndarray:
    """Return the cluster of each row's greatest membership, the first on a tie."""
    return greatest_entries(memberships, 1)[0][:, 0]


def memberships_of(masses: sp.csr_array, focal: np.ndarray) -> sp.csr_array:
    """Take the greatest pignistic probabilities of some masses for memberships."""
    sizes = np.maximum(focal.sum(axis=1, keepdims=True), 1)
    return strongest(masses @ sp.csr_array(focal / sizes))


def indicators(numbers: np.ndarray, width: int) -> sp.csr_array:
    """Return the matrix with a 1 in row i and column numbers[i], unless that is -1."""
    rows = np.flatnonzero(numbers >= 0)
    return sp.csr_array((np.ones(len(rows)), (rows, numbers[rows])), (len(numbers), width))


def with_rows(matrix: sp.csr_array, rows: np.ndarray, new: sp.csr_array) -> sp.csr_array:
    """Return a copy of `matrix` in which these rows are replaced by those of `new`."""
    source = np.arange(matrix.shape[0])
    source[rows] = len(source) + np.arange(len(rows))
    return sp.csr_array(sp.vstack([matrix, new]))[source]


def with_pinned(memberships: sp.csr_array, pinned: np.ndarray) -> sp.csr_array:
    """Give the landmark pinned[k] to cluster k alone."""
    return with_rows(memberships, pinned, sp.eye_array(len(pinned), format="csr"))


def partition_votes(labels: np.ndarray, parts: np.ndarray) -> sp.csr_array:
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
    others = make_up * ~stands_for
    # Each part has two rows: one of its others alone, and further down one of all its members.
    below = part.max() + 1
    places = np.append(part, part + below), np.tile(cluster, 2)
    make_ups = sp.csr_array((np.append(others, make_up), places))
    own = stands_for * (1 - np.bincount(part, others)[part])
    by_cell = make_ups[part + below * ~stands_for]
    by_cell += weighted_links(cluster[:, None], own[:, None], len(sizes))
    return by_cell[cells]


def neighbors_votes(step: sp.csr_array, votes: sp.csr_array) -> sp.csr_array:
    """Average the votes one and two steps away. An object with no links gets none."""
    once = strongest(step @ votes)
    return strongest(once + step @ once)


def beside_fellows(votes: sp.csr_array, labels: np.ndarray) -> sp.csr_array:
    """Judge each object's vote for its own cluster against the mean vote of its fellow members.

    In a small cluster every member has neighbours outside, which is no reason to doubt any of them.
    """
    kept = _own_votes(votes, labels)
    usual = np.maximum(np.bincount(labels, kept) / np.bincount(labels), 1e-9)[labels]
    doubt = np.maximum(1 - kept / usual, _LEAST_MEMBERSHIP)
    scale = np.minimum(doubt / np.maximum(1 - kept, 1e-9), 1)
    own = indicators(labels, votes.shape[1])
    return sp.csr_array(sp.diags_array(scale) @ votes + sp.diags_array(1 - scale) @ own)


def closeness(coordinates: np.ndarray, labels: np.ndarray, among: sp.csr_array) -> sp.csr_array:
    """Share each object among the clusters that `among` has for it, by its distance to their means.

    The scale is the usual lead of the nearest mean over the next. Only clusters that the graph
    offers are asked, since a mean says nothing of a curve.
    """
    means = cluster_means(coordinates, labels)
    clusters, offered = greatest_entries(among, min(_MOST_CLUSTERS, len(means)))
    products = similarities(Rows.of(coordinates), Rows.of(means), clusters, 1)
    excess = squared_lengths(means)[clusters] - 2 * products
    excess -= excess.min(axis=1, keepdims=True, where=offered > 0, initial=np.inf)
    weights = np.exp(-2 * np.abs(excess) / _usual_lead(coordinates, means)) * (offered > 0)
    return row_shares(weighted_links(clusters, weights, len(means)))


def loyalty(votes: sp.csr_array, labels: np.ndarray) -> float:
    """Return the share of the votes that go to an object's own cluster, from chance (0) to 1."""
    sizes = np.bincount(labels)
    chance = sizes / len(labels)
    kept = np.bincount(labels, _own_votes(votes, labels)) / sizes
    return float(chance @ np.maximum((kept - chance) / (1 - chance), 0))


def _own_votes(votes: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    return votes[np.arange(len(labels)), labels.copy()]  # SciPy refuses a read-only index


def _usual_lead(coordinates: np.ndarray, means: np.ndarray) -> float:
    """Return the median gap between the squared distances to the nearest mean and the next."""
    squares = squared_lengths(means) - 2 * coordinates[: Params.max_sample] @ means.T
    nearest_two = np.partition(squares, 1, axis=1)[:, :2]
    return max(float(np.median(np.diff(nearest_two))), 1e-9)
