"""A credal partition as plain data, which is read a few rows at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._kernels.sharing import add_shares
from .._utils import greatest_entries, kernel_parts
from .memberships import indicators, with_rows

_LEADING = 3  # clusters that are listed for each object
BLOCK_ENTRIES = 1 << 17  # which stay in the cache


class Answers(NamedTuple):
    """How many clusters each answer holds; and the first few clusters, with their probabilities.

    An object's own label comes first, and the others by falling probability. An outlier's answer
    is empty.
    """

    sizes: np.ndarray
    clusters: np.ndarray
    probabilities: np.ndarray


class Table(NamedTuple):
    """Sparse masses, and the focal sets that they are on.

    A label is the most probable cluster; or `by_plausibility`, as in the paper, the most plausible.
    """

    masses: sp.csr_array
    focal: np.ndarray
    by_plausibility: bool = False

    @property
    def labels(self) -> np.ndarray:
        """Each object's cluster, the first on a tie; or -1 if it `is_blank`."""
        labels = self.per_cluster(lambda own: own.argmax(axis=1), divided=not self.by_plausibility)
        return np.where(self.is_blank, -1, labels)

    @property
    def best(self) -> tuple[np.ndarray, np.ndarray]:
        """Each object's focal set of greatest mass, the first on a tie, and that mass."""
        sets, values = greatest_entries(self.masses, 1)
        return sets[:, 0], values[:, 0]

    @property
    def is_blank(self) -> np.ndarray:
        """Whether all of an object's mass is on the empty set, or on the set of all clusters."""
        sets, values = self.best
        return (values > 1 - 1e-9) & np.isin(sets, (0, doubt_set(len(self.focal))))

    def certain_of(self, rows: np.ndarray, clusters: np.ndarray) -> "Table":
        """Give each of some rows all its mass on one cluster."""
        certain = indicators(1 + clusters, len(self.focal))
        return self._replace(masses=with_rows(self.masses, rows, certain))

    def blocks(self, *, divided: bool) -> Iterator[np.ndarray]:
        """Yield, for a few objects at a time, the mass of the sets that hold each cluster.

        That is its plausibility; or, if each mass is `divided` among its set, its pignistic weight.
        The sums go in one order, so ties stay ties whatever BLAS and its threads do.
        """
        f, u = self.focal.shape
        if self.masses.shape[1] != f:
            raise ValueError("there must be one mass for each focal set")
        members = kernel_parts(sp.csr_array(self.focal))[:2]
        fractions = 1 / np.maximum(self.focal.sum(axis=1) * divided, 1)
        starts, sets, values = kernel_parts(self.masses, float)
        step = max(BLOCK_ENTRIES // u, 1)
        for first in range(0, max(len(starts) - 1, 1), step):
            own = starts[first : first + step + 1]
            block = np.zeros((len(own) - 1, u))
            add_shares(own, sets, values, *members, fractions, block)
            yield block

    def per_cluster(
        self, reduce: Callable[[np.ndarray], np.ndarray], *, divided: bool = False
    ) -> np.ndarray:
        """Apply a function of rows to the `blocks`, and gather what it returns."""
        return np.concatenate([reduce(block) for block in self.blocks(divided=divided)])

    def answers(self, probability: float) -> Answers:
        """Summarise the fewest clusters that hold so much of each object's probability."""
        found = []
        for sizes, block, keys in self._ranked(probability):
            clusters = np.empty((len(block), min(_LEADING, block.shape[1])), np.intp)
            for column in clusters.T:  # which is faster than to sort them all
                column[:] = keys.argmax(axis=1)
                keys[np.arange(len(block)), column] = -1
            found.append((sizes, clusters, np.take_along_axis(block, clusters, 1)))
        return Answers(*map(np.concatenate, zip(*found, strict=True)))

    def answer_sets(self, probability: float) -> np.ndarray:
        """Return the answers as booleans, with a column for each cluster."""
        return np.vstack(
            [
                np.argsort(-keys, kind="stable").argsort() < sizes[:, None]
                for sizes, _, keys in self._ranked(probability)
            ]
        )

    def _ranked(self, probability: float) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield the sizes of a few objects' answers, their probabilities, and keys to rank these.

        A key is the probability, plus 1 for the object's own label.
        """
        labels = np.maximum(self.labels, 0)
        sizes = np.sign(self.best[0])  # an outlier's is 0
        enough = 1 + probability - 1e-12
        rows = slice(0, 0)
        for block in map(probabilities, self.blocks(divided=True)):
            rows = slice(rows.stop, rows.stop + len(block))
            keys = block.copy()
            keys[np.arange(len(block)), labels[rows]] += 1
            is_torn = keys.max(axis=1) < enough
            held = np.sort(keys[is_torn])[:, :0:-1].cumsum(axis=1)
            sizes[rows][is_torn] *= 1 + (held < enough).sum(axis=1)
            yield sizes[rows], block, keys


def doubt_set(n_sets: int) -> int:
    """Return the focal set whose mass favours no cluster.

    That is the set of all clusters. But if there is only one, it can only be the empty set.
    """
    return n_sets - 1 if n_sets > 2 else 0


def probabilities(weights: np.ndarray) -> np.ndarray:
    """Scale each row to sum to 1, or make it uniform if it is all 0."""
    totals = weights.sum(axis=1, keepdims=True)
    uniform = np.full(weights.shape, 1 / weights.shape[1])
    return np.divide(weights, totals, out=uniform, where=totals > 0)


def margins(weights: np.ndarray) -> np.ndarray:
    """Return the lead of each row's greatest `probabilities` over the next, or else over 0."""
    rising = np.sort(np.pad(probabilities(weights), ((0, 0), (1, 0))))
    return rising[:, -1] - rising[:, -2]
