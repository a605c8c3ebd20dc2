"""What a view's own values say of how it should be scaled. Storage and row order say nothing."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._input import Matrix
from .._linalg import VALLEY, own_valley, unit_rows
from .blocks import row_blocks
from .depth import FEWEST_WITH_DEPTH, log_base_of_counts

SAMPLE = 400  # objects
_PROBES = 2048  # columns that every other is correlated with
FEWEST_COUNTED = 10  # in fewer columns, a row's direction says too little
_WIDE = 100  # columns, from which counts are weighed as words are
_SKEWED = 1.0
_SHARED = 0.6  # of the mean correlation, which the widest columns must reach to keep their width
_MANY_DIMENSIONS = 10  # effective ones, in which the radius is mostly noise


class Choice(NamedTuple):
    """A scaling, and the reason for it."""

    kind: str
    reason: str


class Sample:
    """A few objects of a view, with the columns' medians in their gaps."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, self.n = values, len(values)

    @classmethod
    def of(cls, matrix: Matrix, present: np.ndarray) -> "Sample":
        """Draw the sample."""
        rows = even_sample(matrix, present, SAMPLE)
        values = np.vstack([block for _, block in row_blocks(matrix[rows])])
        if (gaps := np.isnan(values)).any():
            values = np.where(
                gaps, np.ma.median(np.ma.array(values, mask=gaps), axis=0).filled(0), values
            )
        return cls(values)

    def among(self, columns: np.ndarray) -> "Sample":
        """Keep the marked columns. A wide sample is large, so it is only copied if some go."""
        return self if columns.all() else Sample(self.values[:, columns])

    @cached_property
    def centred(self) -> np.ndarray:
        """The values less their means, in units of the largest."""
        values = self.values / max(np.abs(self.values).max(), 1e-300)
        values -= values[0].copy()  # or rounding would make a constant column vary
        values -= values.mean(axis=0)
        return values

    @cached_property
    def variances(self) -> np.ndarray:
        """Each column's variance, in those units."""
        return np.einsum("ij,ij->j", self.centred, self.centred) / self.n

    @cached_property
    def skewness(self) -> np.ndarray:
        """Each column's skewness."""
        z = unit_rows(self.centred.T)
        return np.einsum("ij,ij,ij->i", z, z, z) * np.sqrt(self.n)

    @cached_property
    def scores(self) -> np.ndarray:
        """The columns as centred unit rows, with their tails clipped so that no object leads."""
        scores, tail = np.empty(self.values.shape[::-1], np.float32), self.n // 20
        for part, columns in row_blocks(self.centred.T):
            low, high = np.sort(columns, axis=1)[:, [tail, -1 - tail]].T[..., None]
            clipped = np.where(low < high, columns.clip(low, high), columns)
            clipped -= clipped.mean(axis=1, keepdims=True)
            scores[part] = unit_rows(clipped / np.maximum(np.ptp(clipped, axis=1), 1e-300)[:, None])
        return scores

    @cached_property
    def correlations(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's mean and greatest squared correlation with other columns."""
        scores, d = self.scores, len(self.scores)
        probes = np.argsort(-self.variances, kind="stable")[:_PROBES]
        mean, greatest = np.empty((2, d))
        for first in range(0, d, _PROBES):
            part = np.arange(first, min(first + _PROBES, d))
            squares = (scores[part] @ scores[probes].T) ** 2 * (part[:, None] != probes)
            mean[part], greatest[part] = squares.sum(axis=1), squares.max(axis=1)
        return mean / max(len(probes) - 1, 1), greatest

    def telling(self) -> np.ndarray | None:
        """Mark the few columns that go together, if all the many others pass for noise."""
        d = int(np.count_nonzero(self.variances))
        # Among so many pairs, chance reaches this level once in 10,000 views.
        level = 2 * np.log(1e4 * max(d, 1) * min(max(d, 1), _PROBES)) / self.n
        if d < 50 or level > 1.5:
            return None
        marked = self.correlations[1] > -np.expm1(-level)
        if not 3 <= marked.sum() <= d / 4:
            return None
        rest = self.scores[~marked]
        top = np.linalg.eigvalsh(rest.T @ rest if len(rest) > self.n else rest @ rest.T)[-1]
        # Marchenko and Pastur's edge is as far as the spectrum of noise goes.
        return marked if top < 1.2 * (1 + np.sqrt((d - marked.sum()) / self.n)) ** 2 else None

    def offsets(self) -> np.ndarray:
        """Return what to add to each column before its logarithm, or 0 if it is better without."""
        values, offsets = self.values, np.zeros(self.values.shape[1])
        own = np.flatnonzero((self.skewness > _SKEWED) & (values.min(axis=0) >= 0))
        if own.size:
            ranked = np.sort(values[:, own], axis=0)
            zeros = (ranked == 0).sum(axis=0)
            low = ranked[zeros + (self.n - zeros) // 20, np.arange(len(own))]
            after = Sample(np.log(ranked + low)).skewness
            offsets[own] = low * (np.abs(after) < self.skewness[own] / 2)
        return offsets

    def rises_together(self) -> bool:
        """Say whether one factor for each object, such as depth, multiplies all of its columns."""
        logs = Sample(np.log(self.values + np.quantile(self.values[self.values > 0], 0.05))).centred
        level = logs.mean(axis=1)
        slopes = level @ logs / max(level @ level, 1e-300)
        return bool(level.var() > 0.1 * logs.var() and slopes.std() < 0.4)

    def is_flat(self) -> np.ndarray:
        """Mark the columns that take only a few values, within the rounding of single precision."""
        peak = np.abs(self.values).max(axis=0)
        close = np.flatnonzero(np.ptp(self.values, axis=0) < 4e-6 * peak)
        steps = np.count_nonzero(np.diff(np.sort(self.values[:, close], axis=0), axis=0), axis=0)
        return np.isin(np.arange(len(peak)), close[(steps > 0) & (steps < min(8, self.n // 4))])


def even_sample(matrix: Matrix, present: np.ndarray, size: int) -> np.ndarray:
    """Return rows that lie evenly along a random direction, so that their order does not matter."""
    rows, direction = np.flatnonzero(present), np.random.default_rng(0).random(matrix.shape[1])
    if len(rows) <= size:
        return rows
    if not isinstance(matrix, np.ndarray):
        known = np.nan_to_num(matrix.data), matrix.indices, matrix.indptr
        keys = sp.csr_array(known, matrix.shape) @ direction
    else:
        blocks = (np.where(np.isnan(block), 0, block) for _, block in row_blocks(matrix))
        keys = np.concatenate([np.einsum("ij,j->i", block, direction) for block in blocks])
    ranked = rows[np.argsort(keys[rows], kind="stable")]
    return ranked[(2 * np.arange(size) + 1) * len(rows) // (2 * size)]


def choose_for_dense(sample: Sample, is_orthogonal: Callable[[], bool]) -> Choice:
    """Choose the scaling of any other view. `is_orthogonal` tests the columns on all objects."""
    sample = sample.among(sample.variances > 0)
    values, d = sample.values, sample.values.shape[1]
    if d < 2 or sample.n < 10:
        return Choice("standard", "too few columns or objects to tell more")
    if d > 2 and values.min() >= 0 and (choice := _choose_for_amounts(sample)):
        return choice
    lengths, variances = np.linalg.norm(values / np.abs(values).max(), axis=1), sample.variances
    if lengths.std() < 0.01 * lengths.mean() and values.min() < 0 and d > 2:
        return _own_spread(sample, "rows of one length, as in an embedding")
    shared = sample.correlations[0] - 1 / sample.n
    is_centred = np.mean(values.mean(axis=0) ** 2 / values.var(axis=0)) < 0.02 + 2 / sample.n
    falling = d >= 8 and np.corrcoef(np.argsort(-variances), np.arange(d))[0, 1] > 0.9
    if is_centred and shared.mean() < 0.02 and (falling or is_orthogonal()):
        return _own_spread(sample, "uncorrelated and centred, as principal components are")
    if (marked := sample.telling()) is not None:
        return Choice(
            "selected", f"{marked.sum()} columns go together, and the rest pass for noise"
        )
    # Were the units unlike, a few columns would hold all the variance, whatever they said.
    effective = variances.sum() ** 2 / (variances @ variances)
    if (
        effective >= max(_MANY_DIMENSIONS, d / 20)
        and shared @ variances / variances.sum() >= _SHARED * shared.mean() > 0
    ):
        return _own_spread(sample, "like units, where the widest columns say most")
    if d < _MANY_DIMENSIONS and _is_wide_by_its_gaps(sample):
        return Choice("spread", "the widest column is wide only by the gaps in it")
    return Choice("standard", "columns that may be in unlike units")


def _choose_for_amounts(sample: Sample) -> Choice | None:
    values, d = sample.values, sample.values.shape[1]
    totals, is_whole = values.sum(axis=1), (values == values.round()).all()
    is_skewed = np.median(sample.skewness) > _SKEWED
    # Ratings and other short scales also rise together, but their level is what they measure.
    has_depth = d >= FEWEST_COUNTED and len(np.unique(values)) > 20 and sample.rises_together()
    if d >= FEWEST_COUNTED and (
        is_skewed or has_depth
        if is_whole
        else log_base_of_counts(sp.csr_array(values)) is not None and (values == 0).any()
    ):
        if not is_whole:
            return Choice("depth", "counts that were already normalised")
        # A zero has no logarithm, so log-ratios would part the shallow objects from the deep.
        if d >= _WIDE or (d >= FEWEST_WITH_DEPTH and (values == 0).mean() > 0.1):
            return Choice("depth", "counts")
        return Choice("logratio", "a panel of counts")
    if totals.std() < 0.01 * totals.mean() and np.median(sample.skewness) > _SKEWED / 4:
        return Choice("logratio", "rows of one total, as in a composition")
    if is_skewed and has_depth:
        return Choice("logratio", "skewed amounts that rise together")
    if (logged := np.count_nonzero(sample.offsets())) >= d / 4:
        return Choice("log", f"{logged} skewed columns")
    return None


def _is_wide_by_its_gaps(sample: Sample) -> bool:
    """Say whether z-scores would squeeze clusters that are round in the columns' own units."""
    deviations = np.sqrt(sample.variances)
    if not 2 < deviations.max() / deviations.min() < 20:
        return False
    widest = sample.centred[:, deviations.argmax()] / deviations.max()
    depth, labels = own_valley(widest[:, None])
    within = widest - (np.bincount(labels, widest) / np.bincount(labels))[labels]
    return bool(depth > 0.75 * VALLEY and within.std() * deviations.max() < 2 * deviations.min())


def _own_spread(sample: Sample, reason: str) -> Choice:
    x = sample.centred.astype(np.float32)
    products = (x.T @ x if len(x) > x.shape[1] else x @ x.T).astype(float)
    dimensions = products.trace() ** 2 / (products**2).sum()
    return Choice("cosine" if dimensions >= _MANY_DIMENSIONS else "spread", reason)
