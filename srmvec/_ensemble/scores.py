"""How good a partition is: a weighted sum of a few terms.

A term takes the `Sources` and all the partitioners' answers for one count, and rates each.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import combinations

import numpy as np

from .._utils import agreement, modularities
from .sources import Sources

CHANCE_GAP = 1.2  # of the log density in the tree, which featureless data also reach


class Rivals:
    """The partitions for one count, and the measures of them that several terms need."""

    def __init__(self, sources: Sources, count: int, partitions: list[np.ndarray]) -> None:
        self.sources = sources
        self.count = count
        self.partitions = partitions

    @cached_property
    def agreements(self) -> np.ndarray:
        """Each partition's mean adjusted Rand index with the others."""
        sums = np.zeros(len(self.partitions))
        for i, j in combinations(range(len(sums)), 2):
            sums[[i, j]] += agreement(self.partitions[i], self.partitions[j])
        return sums / max(len(sums) - 1, 1)

    @cached_property
    def modularities(self) -> np.ndarray:
        """Each partition's modularity in W, and in the second graph, as two rows."""
        graphs = self.sources.edges, self.sources.second
        return np.array([modularities(graph, self.partitions) for graph in graphs])


def agreement_with_others(rivals: Rivals) -> np.ndarray:
    """Unlike partitioners agree where the data hold clusters."""
    return rivals.agreements


def modularity_in_w(rivals: Rivals) -> np.ndarray:
    """Agreement is easy on a coarse cut. Modularity asks for clusters that hold W's links."""
    return rivals.modularities[0]


def lag_in_both_graphs(rivals: Rivals) -> np.ndarray:
    """Trees agree on cliques of near-duplicates, but trail the best partition of that count."""
    both = rivals.modularities.sum(axis=0)
    return both - both.max()


def density_gap(rivals: Rivals) -> float:
    """At a true count, the next cut of the tree goes through far denser links than the last."""
    gap = rivals.sources.density_gaps[rivals.count : rivals.count + 1].sum()
    return float(np.clip(gap - CHANCE_GAP, 0, 2))


def eigengap(rivals: Rivals) -> float:
    """Small eigenvalues count the loosely joined parts of a graph, and the next is far larger."""
    values = rivals.sources.spectrum.values
    return float(np.diff(values[rivals.count - 1 : rivals.count + 1]).sum())


def dissent_near_the_leaves(rivals: Rivals) -> np.ndarray:
    """Near the trees' leaves the partitioners have few choices left, so dissent says more."""
    return (rivals.agreements - 1) * rivals.count / rivals.sources.most_clusters


# The weights were fitted on four samples of each set of the corpus, and rounded.
TERMS: list[tuple[Callable[[Rivals], np.ndarray | float], float]] = [
    (agreement_with_others, 1),
    (modularity_in_w, 0.8),
    (lag_in_both_graphs, 1),
    (density_gap, 0.3),
    (eigengap, 1.1),
    (dissent_near_the_leaves, 0.6),
]


def scores_of(rivals: Rivals) -> np.ndarray:
    """Return each partition's score."""
    scores = np.zeros(len(rivals.partitions))
    for term, weight in TERMS:
        scores += weight * term(rivals)
    return scores
