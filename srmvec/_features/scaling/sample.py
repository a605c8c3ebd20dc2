"""A view before it is scaled, and the sample of it on which every choice is made.

Only the values count: their storage and the order of the rows say nothing.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse as sp

from ..._input import Matrix
from ..._utils import unit_rows
from .blocks import row_blocks
from .modes import find_groups
from .scaler import is_never_negative

SAMPLE = 400  # objects: enough for a correlation to within 0.05
PROBES = 2048  # columns that stand for all of a wider view
WIDE = 100  # columns, from which a view is a profile rather than a panel of chosen measurements
_SPARSE_SAMPLE = 1000  # objects, since each says little
OUTLYING = 0.01  # the share at each end of a column that is drawn in before taking its moments
RARE = 0.05  # a share of the objects that is too small to speak for a column
_ROUNDING = 4e-6  # of a value: a few steps of single precision
_FEW_STEPS = 8  # between the values of a column that only rounding moves


class Sample:
    """A few objects of a view, with no gaps. No one object can move its statistics far."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.n, self.d = values.shape

    def among(self, columns: np.ndarray) -> "Sample":
        """Keep the marked columns. A wide sample is large, so it is only copied if some go."""
        return self if columns.all() else Sample(self.values[:, columns])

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
        return is_close & (self.steps > 0) & (self.steps < min(_FEW_STEPS, self.n / 2 - 1))

    @cached_property
    def is_amounts(self) -> bool:
        """Whether the bulk of the values could be amounts, which are never negative.

        Noise around zero reaches below it in most columns, each by its own amount. A code does not.
        """
        least = self.ranked[:, 0]
        return is_never_negative(self.values) and 2 * len(np.unique(least[least < 0])) < self.d

    def ends(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each column's range without a share of the objects, at least one, at each end."""
        tail = min(math.ceil(share * self.n), (self.n - 1) // 2)
        low, high = self.ranked[:, [tail, -1 - tail]].T
        varies = low < high
        return np.where(varies, low, self.ranked[:, 0]), np.where(varies, high, self.ranked[:, -1])

    def clipped(self, share: float = OUTLYING) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns cut to their `ends` and centred, in units of that range; and it."""
        low, high = self.ends(share)
        ranges = np.maximum(high - low, 1e-300)
        values = self.values.clip(low, high)
        values -= low
        values /= ranges
        values -= values.mean(axis=0)
        return values, ranges

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        values, ranges = self.clipped()
        deviations = np.sqrt(np.einsum("ij,ij->j", values, values) / self.n)
        values /= np.maximum(deviations, 1e-300)
        return deviations * ranges, np.einsum("ij,ij,ij->j", values, values, values) / self.n

    @cached_property
    def means(self) -> np.ndarray:
        """Each column's mean."""
        return self.values.clip(*self.ends(OUTLYING)).mean(axis=0)

    @property
    def deviations(self) -> np.ndarray:
        """Each column's standard deviation."""
        return self._moments[0]

    @property
    def variances(self) -> np.ndarray:
        """Each column's variance, in units of the greatest."""
        return (self.deviations / max(self.deviations.max(), 1e-300)) ** 2

    @property
    def skewness(self) -> np.ndarray:
        """Each column's skewness."""
        return self._moments[1]

    @cached_property
    def scores(self) -> np.ndarray:
        """The columns as centred unit rows, whose products are robust correlations."""
        return unit_rows(drawn_in(self.clipped(RARE)[0]).T.astype(np.float32))

    @cached_property
    def correlations(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's mean and greatest squared correlation with other columns."""
        probes = np.argsort(-self.deviations, kind="stable")[:PROBES]
        mean, greatest = np.empty((2, self.d))
        for first in range(0, self.d, PROBES):
            part = slice(first, first + PROBES)
            squares = self.scores[part] @ self.scores[probes].T
            squares *= squares
            own = np.flatnonzero((probes >= first) & (probes < part.stop))
            squares[probes[own] - first, own] = 0
            mean[part] = squares.sum(axis=1)
            greatest[part] = squares.max(axis=1)
        return mean / max(len(probes) - 1, 1), greatest

    @cached_property
    def groups(self) -> np.ndarray:
        """The groups that valleys in single columns part: all 0 if there are none."""
        return find_groups(self.values, self.ranked)


@dataclass(frozen=True, eq=False)
class RawView:
    """A view before scaling. Its matrix is CSR if `is_sparse`, which means mostly zeros.

    `variables` numbers the categorical variable that each column indicates, or has -1 for it.
    """

    matrix: Matrix
    present: np.ndarray
    variables: np.ndarray
    is_sparse: bool

    @cached_property
    def _rows(self) -> np.ndarray:
        return even_sample(self.matrix, self.present, SAMPLE)

    @cached_property
    def _drawn(self) -> tuple[Sample, np.ndarray]:
        values = np.vstack([block for _, block in row_blocks(self.matrix[self._rows])])
        gaps = np.isnan(values)
        if gaps.any():
            middle = np.maximum((~gaps).sum(axis=0) - 1, 0) // 2
            medians = np.take_along_axis(np.sort(values, axis=0), middle[None], axis=0)
            np.copyto(values, np.nan_to_num(medians), where=gaps)
        return Sample(values), gaps

    @property
    def sample(self) -> Sample:
        """A few objects, with the columns' medians in their gaps."""
        return self._drawn[0]

    @property
    def gaps(self) -> np.ndarray:
        """Where the sample was NaN."""
        return self._drawn[1]

    @cached_property
    def is_measured(self) -> np.ndarray:
        """Which columns are numbers that vary in the sample."""
        return (self.variables < 0) & (self.sample.steps > 0) & ~self.sample.is_flat

    @cached_property
    def measured(self) -> Sample:
        """The sample of those columns. A sparse view has none: it is judged by `sparse_sample`."""
        if self.is_sparse:
            return Sample(np.empty((1, 0)))
        return self.sample.among(self.is_measured)

    @cached_property
    def _narrowed(self) -> "RawView":
        columns = slice(None, None, math.ceil(self.matrix.shape[1] / PROBES))
        matrix = self.matrix[:, columns][self._rows]
        return RawView(matrix, self.present[self._rows], self.variables[columns], False)

    @property
    def probes(self) -> "RawView":
        """The sample in at most `PROBES` columns, for the tests that need no more."""
        return self if self.is_sparse or self.matrix.shape[1] <= PROBES else self._narrowed

    @cached_property
    def sparse_sample(self) -> sp.csr_array:
        """More objects than `sample` has, as CSR, in the columns that they use."""
        some = sp.csr_array(self.matrix[even_sample(self.matrix, self.present, _SPARSE_SAMPLE)])
        return some[:, np.flatnonzero(np.bincount(some.indices))]


def drawn_in(centred: np.ndarray) -> np.ndarray:
    """Shorten the few longest rows, in place, so that no object makes all columns go together."""
    lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))
    longest = np.quantile(lengths, 1 - OUTLYING, method="lower")
    centred *= np.divide(longest, lengths, np.ones(len(lengths)), where=lengths > longest)[:, None]
    return centred


def even_sample(matrix: Matrix, present: np.ndarray, size: int) -> np.ndarray:
    """Return rows that lie evenly along a random direction, so that their order does not matter."""
    rows = np.flatnonzero(present)
    direction = np.random.default_rng(0).random((matrix.shape[1],))
    if isinstance(matrix, np.ndarray):
        keys = np.concatenate([_projected(block, direction) for _, block in row_blocks(matrix)])
    else:
        known = np.where(np.isnan(matrix.data), 0, matrix.data), matrix.indices, matrix.indptr
        keys = sp.csr_array(known, matrix.shape) @ direction
    ranked = rows[np.argsort(keys[rows], kind="stable")]
    size = min(size, len(rows))
    return ranked[(2 * np.arange(size) + 1) * len(rows) // (2 * size)]


def _projected(block: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Multiply without BLAS, whose sums vary with a row's position."""
    block[np.isnan(block)] = 0
    return np.einsum("ij,j->i", block, direction)
