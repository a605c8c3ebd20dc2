"""Each object's answer: the fewest clusters that hold a given share of its probability."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .table import Masses, best_masses, per_cluster, probabilities, shared_blocks

_LEADING = 3  # clusters that are listed for each object


class Answers(NamedTuple):
    """How many clusters each answer holds; and the first few clusters, with their probabilities.

    An object's own label comes first, and the others by falling probability. Lists are padded with
    cluster -1. An outlier's answer is empty.
    """

    sizes: np.ndarray
    clusters: np.ndarray
    probabilities: np.ndarray


def answers_of(masses: Masses, focal: np.ndarray, probability: float) -> Answers:
    """Summarise the answers, in memory that does not grow with the number of clusters."""
    n = masses.shape[0]
    found = Answers(np.empty(n, np.intp), np.full((n, _LEADING), -1), np.zeros((n, _LEADING)))
    for rows, labels, block in _blocks(masses, focal):
        found.sizes[rows] = _sizes(block, labels, probability)
        each = np.arange(len(block))
        for place in range(min(_LEADING, focal.shape[1])):
            following = block.argmax(axis=1) if place else labels
            found.clusters[rows, place] = following
            found.probabilities[rows, place] = block[each, following]
            block[each, following] = -1
    found.sizes[best_masses(masses)[0] == 0] = 0
    return found


def answer_sets(masses: Masses, focal: np.ndarray, probability: float) -> np.ndarray:
    """Return the answers as booleans, with a row for each object and a column for each cluster."""
    sets = np.empty((masses.shape[0], focal.shape[1]), bool)
    for rows, labels, block in _blocks(masses, focal):
        sizes = _sizes(block, labels, probability)
        block[np.arange(len(block)), labels] = np.inf
        order = np.argsort(-block, axis=1, kind="stable")
        np.put_along_axis(sets[rows], order, np.arange(focal.shape[1]) < sizes[:, None], axis=1)
    sets[best_masses(masses)[0] == 0] = False
    return sets


def _blocks(masses: Masses, focal: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield a few rows at a time, with their labels and their pignistic probabilities."""
    labels = per_cluster(masses, focal, np.ones(len(focal)), lambda block: block.argmax(axis=1))
    rows = slice(0, 0)
    for block in shared_blocks(masses, focal, 1 / np.maximum(focal.sum(axis=1), 1)):
        rows = slice(rows.stop, rows.stop + len(block))
        yield rows, labels[rows], probabilities(block)


def _sizes(block: np.ndarray, labels: np.ndarray, probability: float) -> np.ndarray:
    """Count the own cluster, and as many of the likeliest others as reach `probability`."""
    lacking = probability - 1e-12 - block[np.arange(len(block)), labels]
    torn = np.flatnonzero(lacking > 0)
    others = block[torn]
    others[np.arange(len(torn)), labels[torn]] = 0
    gained = np.sort(others, axis=1)[:, :0:-1].cumsum(axis=1)
    sizes = np.ones(len(block), np.intp)
    sizes[torn] = 2 + (gained[:, :-1] < lacking[torn, None]).sum(axis=1)
    return sizes
