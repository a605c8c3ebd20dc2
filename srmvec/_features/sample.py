"""A view before it is scaled: its columns' moments, and the sample on which each choice is made.

Only the values count. Their storage, the order of the rows and columns, and the seed say nothing.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from .._input import Matrix
from .._utils import squared_lengths, unit_rows, with_entries
from .scaler import (
    Scaler,
    as_csr,
    as_dense,
    entries,
    in_blocks,
    is_never_negative,
    per_column,
    recoded,
)

SAMPLE = 400  # objects: enough for a correlation to within 0.05
PROBES = 2048  # columns that stand for all of a wider view
PANEL = 10  # columns. In fewer, proportions say little, and clusters can be sought in all at once
WIDE = 100  # columns, from which a view is a profile rather than a panel of chosen measurements
SHORT_SCALE = 20  # distinct values, up to which numbers may be ratings or small counts
NEIGHBORS = 15  # of an object, wherever views are weighed, completed or laid on each other
OBJECTS_PER_NEIGHBOR = 4  # a small set has fewer neighbours, or they would reach into other kinds
FEWEST = 3  # equal entries, columns or labels; fewer may be chance
OUTLYING = 0.01  # the share at each end of a column that is drawn in before taking its moments
RARE = 0.05  # a share of the objects that is too small to speak for a column
_SPARSE_BELOW = 0.2  # the share of entries that are not zero
_DENSE_ABOVE = 0.12  # BLAS is faster for a column that is filled beyond this share
_ROUNDING = 4e-6  # of a value: a few steps of single precision
_DECIMALS = 8  # of a sum of z-scores, beyond which the order of its terms could show
_NOISE_EDGE = 1.2  # times Marchenko and Pastur's edge, to allow for a finite sample


class Moments(NamedTuple):
    """Each column's mean and deviation, and its numbers of values that are known, and not zero."""

    means: np.ndarray
    deviations: np.ndarray
    known: np.ndarray
    filled: np.ndarray

    @classmethod
    def of(cls, block: Matrix) -> "Moments":
        """Measure some rows, which are overwritten."""
        values = entries(block)

        def total(terms: np.ndarray) -> np.ndarray:
            return np.ones(block.shape[0]) @ with_entries(block, terms)

        known = np.full(block.shape[1], block.shape[0])
        if (gaps := np.isnan(values)).any():
            values[gaps] = 0
            known = known - total(gaps)
        filled = total(values != 0)
        unit = total(np.abs(values)) + 1e-300  # in which no square overflows
        values *= per_column(1 / unit, block)
        means = total(values) / known.clip(1)
        values -= per_column(means, block)
        values[gaps] = 0
        squares = total(np.square(values, out=values))
        if sp.issparse(block):  # whose zeros are not stored
            squares += (known - filled) * means**2
        return cls(means * unit, np.sqrt(squares / known.clip(1)) * unit, known, filled)

    def merged(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of rows, by the formula of Chan, Golub and LeVeque."""
        known = self.known + other.known
        share = other.known / known.clip(1)
        gap = other.means - self.means
        own = np.hypot(self.deviations, gap * np.sqrt(share)) * np.sqrt(1 - share)
        deviations = np.hypot(own, other.deviations * np.sqrt(share))
        return Moments(self.means + share * gap, deviations, known, self.filled + other.filled)


class Sample:
    """A few objects of a view, with medians in its `gaps`. No object moves its statistics far."""

    def __init__(self, values: np.ndarray) -> None:
        self.gaps = np.isnan(values)
        if self.gaps.any():
            middle = np.maximum((~self.gaps).sum(axis=0) - 1, 0) // 2
            medians = np.take_along_axis(np.sort(values, axis=0), middle[None], axis=0)
            values = np.where(self.gaps, np.nan_to_num(medians), values)
        self.values = values
        self.n, self.d = values.shape

    @property
    def with_gaps(self) -> np.ndarray:
        """The values as they were given."""
        return np.where(self.gaps, np.nan, self.values)

    def among(self, columns: np.ndarray) -> "Sample":
        """Keep the marked columns. A wide sample is large, so it is only copied if some go."""
        return self if columns.all() else Sample(self.with_gaps[:, columns])

    @cached_property
    def ranked(self) -> np.ndarray:
        """Each column's values, rising, as a row."""
        ranked = self.values.T.copy()
        ranked.sort(axis=1)
        return ranked

    @cached_property
    def steps(self) -> np.ndarray:
        """Each column's number of distinct values, less one."""
        return np.count_nonzero(self.ranked[:, 1:] != self.ranked[:, :-1], axis=1)

    @cached_property
    def is_flat(self) -> np.ndarray:
        """Which columns vary by rounding alone."""
        least, greatest = self.ranked[:, [0, -1]].T
        is_close = greatest - least < _ROUNDING * np.abs(greatest)
        return is_close & (self.steps > 0) & (self.steps < min(PANEL, self.n / 2 - 1))

    @cached_property
    def is_amounts(self) -> bool:
        """Whether the bulk of the values could be amounts, which are never negative.

        Noise around zero reaches below it in most columns, each by its own amount. A code does not.
        """
        least = self.ranked[:, 0]
        return is_never_negative(self.values) and 2 * len(np.unique(least[least < 0])) < self.d

    def ends(self, share: float = OUTLYING) -> tuple[np.ndarray, np.ndarray]:
        """Return each column's range without a share of the objects, at least one, at each end."""
        tail = min(math.ceil(share * self.n), (self.n - 1) // 2)
        low, high = self.ranked[:, [tail, -1 - tail]].T
        varies = low < high
        return np.where(varies, low, self.ranked[:, 0]), np.where(varies, high, self.ranked[:, -1])

    def _clipped(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns cut to their `ends` and centred, in units of that range; and it."""
        low, high = self.ends(share)
        ranges = np.maximum(high - low, 1e-300)
        values = self.values.clip(low, high)
        values -= low
        values /= ranges
        values -= values.mean(axis=0)
        return values, ranges

    @cached_property
    def shape(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's standard deviation and skewness."""
        values, ranges = self._clipped(OUTLYING)
        deviations = np.sqrt(np.einsum("ij,ij->j", values, values) / self.n)
        values /= np.maximum(deviations, 1e-300)
        return deviations * ranges, np.einsum("ij,ij,ij->j", values, values, values) / self.n

    @property
    def deviations(self) -> np.ndarray:
        """Each column's standard deviation."""
        return self.shape[0]

    @property
    def skewness(self) -> np.ndarray:
        """Each column's skewness."""
        return self.shape[1]

    @cached_property
    def scores(self) -> np.ndarray:
        """The columns as centred unit rows, whose products are robust correlations."""
        return unit_rows(drawn_in(self._clipped(RARE)[0]).T.astype(np.float32))

    @cached_property
    def correlations(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's squared correlations with others: the mean beyond chance, and the most."""
        probes = np.argsort(-self.deviations, kind="stable")[:PROBES]
        mean, greatest = np.empty((2, self.d))
        for first in range(0, self.d, PROBES):
            part = slice(first, first + PROBES)
            squares = np.square(self.scores[part] @ self.scores[probes].T)
            squares[np.arange(self.d)[part, None] == probes] = 0
            mean[part] = squares.sum(axis=1)
            greatest[part] = squares.max(axis=1)
        return mean / max(len(probes) - 1, 1) - 1 / self.n, greatest


@dataclass(frozen=True, eq=False)
class RawView:
    """A view before scaling. Its matrix is CSR if `is_sparse`, which means mostly zeros.

    `variables` numbers the categorical variable that each column indicates, or has -1 for it.
    """

    matrix: Matrix
    present: np.ndarray
    variables: np.ndarray
    is_sparse: bool
    n_threads: int

    @classmethod
    def of(
        cls, matrix: Matrix, present: np.ndarray, variables: np.ndarray, n_threads: int
    ) -> "RawView":
        """Store a matrix as its values call for."""
        if matrix.dtype == np.float16:  # on which NumPy is slow
            matrix = matrix.astype(np.float32)
        filled = np.count_nonzero(entries(matrix)) - np.count_nonzero(entries(matrix[~present]))
        is_sparse = bool(filled < _SPARSE_BELOW * present.sum() * len(variables))
        if is_sparse and isinstance(matrix, np.ndarray):
            matrix = sp.vstack(list(in_blocks(as_csr, matrix, True, n_threads)), format="csr")
        return cls(matrix, present, variables, is_sparse, n_threads)

    def recoded(self, codes: np.ndarray, fill: np.ndarray) -> "RawView":
        """Return the view with NaN for its codes, and with any `fill` in its gaps."""
        matrix, present = recoded(self.matrix, self.present, codes, fill)
        return self.of(matrix, present, self.variables, self.n_threads)

    def in_blocks(self, work: Callable[[Any], Any], is_sparse: bool) -> Iterator[Any]:
        """Yield the work's result for each few of the objects that have the view."""
        own = self.matrix if self.present.all() else self.matrix[self.present]
        return in_blocks(work, own, is_sparse, self.n_threads)

    @cached_property
    def moments(self) -> Moments:
        """The moments of all the objects. A constant column has a deviation of exactly 0."""
        return _merged(self.in_blocks(Moments.of, self.is_sparse))

    def moments_after(self, scaler: Scaler) -> Moments:
        """Return those moments after a scaler's transform."""
        return _merged(self.in_blocks(lambda block: Moments.of(scaler.transform(block)), False))

    @property
    def is_filled(self) -> np.ndarray:
        """Which columns are best stored densely, once stand-ins for empty rows have filled them."""
        n, d = self.matrix.shape
        sizes = np.diff(as_csr(self.matrix).indptr) if self.is_sparse else self.present
        having = np.count_nonzero(sizes)
        filled = self.moments.filled * (1 + NEIGHBORS * (n - having) / max(having, 1))
        return (d < WIDE) | (filled > _DENSE_ABOVE * n)

    @cached_property
    def ranking(self) -> tuple[np.ndarray, np.ndarray]:
        """The objects that have the view, and the columns, each in an order of their values alone.

        Rows go by a sum over their z-scores, in which outlying groups come last and so get their
        share of a sample. Columns go by how they vary with that sum. Positions only break ties.
        """
        means, deviations, *_ = self.moments
        scale = np.divide(1, deviations, np.zeros_like(means), where=deviations > 0)
        direction = np.random.default_rng(0).random(len(means))

        def rank(z: Matrix) -> tuple[np.ndarray, np.ndarray]:
            values = entries(z)
            if not self.is_sparse:
                values -= means
            values *= per_column(scale, z)
            values[np.isnan(values)] = 0
            sums = (squared_lengths(z) + z @ np.ones(len(means))) / len(means)
            return np.array([z @ direction, sums]), np.sin(sums) @ z / len(self.present)

        keys = []
        columns = np.zeros(len(means))
        for own, terms in self.in_blocks(rank, self.is_sparse):
            keys.append(own)
            columns += terms
        ranked = np.lexsort(np.hstack(keys).round(_DECIMALS))
        return np.flatnonzero(self.present)[ranked], np.lexsort((means, columns.round(_DECIMALS)))

    def rows(self, size: int) -> Matrix:
        """Return so many objects, evenly along their ranking."""
        ranked = self.ranking[0]
        size = min(size, len(ranked))
        return self.matrix[ranked[(2 * np.arange(size) + 1) * len(ranked) // (2 * size)]]

    def sample_of(self, columns: np.ndarray | slice) -> Sample:
        """Return a few objects in some columns."""
        return Sample(as_dense(self.rows(SAMPLE)[:, columns]))

    @cached_property
    def sample(self) -> Sample:
        """A few objects in all the columns."""
        return self.sample_of(slice(None))

    @cached_property
    def measured(self) -> Sample:
        """The sample of the numbers that vary. A sparse view has none."""
        if self.is_sparse:
            return Sample(np.empty((1, 0)))
        sample = self.sample
        return sample.among((self.variables < 0) & (sample.steps > 0) & ~sample.is_flat)

    @cached_property
    def probes(self) -> Sample:
        """At most `PROBES` of those numbers, for the tests that need no more."""
        if self.is_sparse or len(self.variables) <= PROBES:
            return self.measured
        order = self.ranking[1]
        order = order[self.variables[order] < 0]
        sample = self.sample_of(order[:: len(order) // PROBES + 1])
        return sample.among(sample.steps > 0)


def drawn_in(centred: np.ndarray) -> np.ndarray:
    """Shorten the few longest rows, in place, so that no object makes all columns go together."""
    lengths = np.sqrt(squared_lengths(centred))
    longest = np.quantile(lengths, 1 - OUTLYING, method="lower")
    centred *= np.divide(longest, lengths, np.ones(len(lengths)), where=lengths > longest)[:, None]
    return centred


def passes_for_noise(scores: np.ndarray) -> bool:
    """Say whether centred unit rows share no more than independent ones would."""
    d = np.count_nonzero(scores.any(axis=1))
    n = scores.shape[1]
    top = np.linalg.eigvalsh(scores.T @ scores if len(scores) > n else scores @ scores.T)[-1]
    return bool(top < _NOISE_EDGE * (1 + np.sqrt(d / n)) ** 2)


def _merged(parts: Iterator[Moments]) -> Moments:
    whole = reduce(Moments.merged, parts)
    # A constant leaves only rounding, and a deviation's reciprocal must be finite.
    varies = whole.deviations > 1e-12 * np.abs(whole.means) + 1e-305
    return whole._replace(deviations=whole.deviations * varies)
