"""Fit each scaling: those of counts, and those that transform, centre and weigh the columns.

The latter give every column a radius: its deviation once scaled, up to a common factor.
"""

from dataclasses import replace
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse as sp
from scipy.cluster.hierarchy import fcluster, ward
from scipy.linalg import orth
from scipy.special import entr

from .._utils import VALLEY_LEVEL, per_entry, row_shares, unit_rows, valley_p_values, with_entries
from .sample import (
    OUTLYING,
    PANEL,
    PROBES,
    RARE,
    SHORT_SCALE,
    WIDE,
    RawView,
    Sample,
    passes_for_noise,
)
from .scaler import (
    FEW,
    UNSCALED_RANGE,
    Scaler,
    as_csr,
    in_blocks,
    require_amounts,
    without_logarithm,
)

FEWEST_WITH_DEPTH = 30  # columns; in fewer, the clusters could well differ along any one direction
COUNTED_SAMPLE = 1000  # objects, since each says little
_EXPLAINED = 0.85  # of the variance along a direction, by depth, for it to be left out
_NEARLY_WHOLE = 2 * OUTLYING  # which allows for values that were saved with a few decimals
_LOG_BASES = (0.0, 1.0, np.log(2), np.log(10))  # natural logs of the bases in use; 0 for none
SKEWED = 1.0  # the skewness from which a column has a long tail; an exponential one has 2
QUARTER = 0.25
_SKEWED_ROWS = 3.0  # the skewness of a row whose amounts span orders of magnitude
_FEW_VALUES = 4  # in a column of numbers, which then parts objects as the levels of a category do
_FALSE_TIES = 1e-4  # the chance that a view of noise has two columns that count as tied
_MOST_STRETCH = 300  # of a column; with more, single precision would blur each group
_RUN = 8  # neighbouring values, whose span measures the density where they lie
_DIP = 5  # how many times thinner than on both sides they must lie, for a column to be tested
_MOST_TESTED = 4  # columns. Groups that show in more survive z-scores anyway
_MOST_GROUPS = 24  # that are sought in a sample


def fit_counts(kind: str, view: RawView) -> Scaler:
    """Fit "counts" or "depth", which leaves out categories and constants, as they are no reads."""
    _, deviations, known, filled = view.moments
    is_used = (deviations > 0) & (view.variables < 0) if kind == "depth" else filled > 0
    idf = np.log((1 + known) / (1 + filled)) + 1
    scaler = Scaler(kind, np.zeros(len(idf)), idf * is_used, view.is_filled, view.ranking[1])
    sample = as_csr(view.rows(COUNTED_SAMPLE))
    if kind == "depth" and not is_whole(sample[:, is_used].data):
        scaler = replace(scaler, log_base=multiples_of_a_read(sample[:, is_used])[0] or 0.0)
    sample, gaps = scaler.plain_counts(sample)
    if not (sample := _filled(sample)).nnz:
        return Scaler.blank(kind, len(idf))
    # In units of the median entry, which is mostly 1, the logarithm is blind to the user's units.
    unit = np.median((row_shares(sample) if kind == "depth" else sample).data)
    scaler = replace(scaler, unit=float(unit))
    reads = _one_read(sample)
    has_depth = kind == "depth" and is_used.sum() >= FEWEST_WITH_DEPTH
    # Rows with gaps are too long in their other columns, so they are left out if enough remain.
    needs_all = np.sum(np.diff(gaps.indptr) == 0) < 2 * PANEL

    def add_up(block: sp.csr_array) -> np.ndarray:
        counts, unknown = scaler.plain_counts(block)
        says = 1.0 * (np.diff(counts.indptr) > 0) * ((np.diff(unknown.indptr) == 0) | needs_all)
        drifts = _drifts(scaler, _filled(counts), np.median(reads)) if has_depth else ()
        return np.array(
            [says @ scaler.weighted_counts(counts), says.sum() - says @ unknown, *drifts]
        )

    total, count, *drifts = reduce(np.add, view.in_blocks(add_up, True))
    scaler.mean[scaler.used] = total / count.clip(1)
    if has_depth:
        return replace(scaler, nuisance=_depth_direction(scaler, drifts, sample, reads))
    return scaler


def widened(scaler: Scaler, seen: np.ndarray, d: int) -> Scaler:
    """Turn the scaler of some columns into one of all d, which drops the others."""
    fields: dict[str, Any] = {}
    for name in ("mean", "factor", "is_dense", "offsets", "codes", "fill"):
        own = getattr(scaler, name)
        fields[name] = np.zeros((*own.shape[:-1], d if own.size else 0), own.dtype)
        if own.size:
            fields[name][..., seen] = own
    order = np.append(seen[scaler.order], np.delete(np.arange(d), seen))
    return replace(scaler, order=order, **fields)


def multiples_of_a_read(values: sp.csr_array) -> tuple[float | None, np.ndarray]:
    """Tell whether each row holds whole multiples of its own unit, perhaps as log(1 + x).

    Returns the natural log of that base, 0 if there is no logarithm, or None if they are not. Also
    marks the columns that are no such multiples. A row's unit is its least value or, since
    such a column may have a lesser, the least that recurs.
    """
    d = values.shape[1]
    values = values[np.argsort(-np.diff(values.indptr), kind="stable")[: WIDE // 2]]
    values.data[~(values.data > 0)] = 0
    values.eliminate_zeros()
    tried = np.ones((2, values.shape[0]))
    for row, own in enumerate(np.split(values.data, values.indptr[1:-1])):
        distinct, repeats = np.unique(own, return_counts=True)
        tried[:, row] = distinct[[0, int(np.argmax(repeats > 1))]] if own.size else 1
    for units, base in product(tried[::-1], _LOG_BASES):
        multiples = without_logarithm(values.data, base)
        multiples = multiples / per_entry(without_logarithm(units, base), values)
        # Beyond a small multiple, rounding hides whether it is whole.
        is_judged = (np.abs(multiples - 1) > _NEARLY_WHOLE) & (multiples < SHORT_SCALE)
        is_off = is_judged & (np.abs(multiples - multiples.round().clip(1)) > _NEARLY_WHOLE)
        if is_judged.sum() >= PANEL and is_off.sum() < FEW * is_judged.sum():
            is_vast = multiples > 1e8
            return base, np.bincount(values.indices, is_off | is_vast, d) > FEW * len(units)
    return None, np.zeros(d, bool)


def is_whole(values: np.ndarray) -> bool:
    """Say whether all but a few of the values that are not zero are whole numbers."""
    some = values[:: values.size // PROBES // WIDE + 1]
    return bool(np.count_nonzero(some % 1 > 0) <= FEW * np.count_nonzero(some))


def _filled(counts: sp.csr_array) -> sp.csr_array:
    is_filled = np.diff(counts.indptr) > 0
    return counts if is_filled.all() else counts[is_filled]


def _one_read(counts: sp.csr_array) -> np.ndarray:
    """Return each row's least entry over its total. No row may be empty."""
    return np.minimum.reduceat(counts.data, counts.indptr[:-1]) / counts.sum(axis=1)


def _drifts(scaler: Scaler, counts: sp.csr_array, usual_read: float) -> np.ndarray:
    """Sum what losing each read with a small probability does to shallow rows, and to deep ones.

    Fewer reads mean more zeros, and so a lower mean of the logarithms, by an amount that differs
    among columns. Dividing by the total does not undo that.
    """
    value = row_shares(counts).data / scaler.unit
    reads = _one_read(counts)
    step = per_entry(reads / scaler.unit, counts)
    drift = value / step * np.log1p(-step / (1 + value)) + value / (1 + value)
    halves = np.array([reads >= usual_read, reads < usual_read])
    return halves @ with_entries(counts, drift) * scaler.factor[scaler.used]


def _depth_direction(
    scaler: Scaler, drifts: list[np.ndarray], sample: sp.csr_array, reads: np.ndarray
) -> np.ndarray:
    """Return, as a column, the direction in which rows move with depth alone; or an empty array.

    It lies in the span of the drifts and of the mean, along which a change of length moves a row.
    """
    axes = orth(unit_rows(np.vstack([scaler.mean[scaler.used], *drifts])).T, rcond=FEW * OUTLYING)
    along = np.vstack(
        list(in_blocks(lambda own: scaler.weighted_counts(own) @ axes, sample, True, 1))
    )
    along -= along.mean(axis=0)
    depth = -np.log(reads.clip(*np.quantile(reads, (OUTLYING, 1 - OUTLYING))))
    depth -= depth.mean()
    direction = unit_rows((depth @ along)[None]).T
    moved = along @ direction[:, 0]
    # Where kinds of object differ in this direction too, it says more than depth, and is kept.
    is_depth = (moved @ depth) ** 2 > _EXPLAINED * (moved @ moved) * (depth @ depth) > 1e-12
    return axes @ direction if is_depth else np.empty((0, 0))


def fit_columns(kind: str, view: RawView) -> Scaler:
    """Fit "none", or one of the `PROJECTED` scalings, so that the rows have a mean square of 1."""
    variables = view.variables
    if kind == "mixed":  # columns of a few values, such as years, count as categories too
        has_few = (variables < 0) & (view.sample.steps < _FEW_VALUES)
        variables = np.where(has_few, variables.max() + has_few.cumsum(), variables)
    is_number = variables < 0
    scaler = _transform(kind, view)
    transforms = kind == "levelled" or scaler.offsets.size
    means, deviations, *_ = view.moments_after(scaler) if transforms else view.moments
    if view.is_sparse and not transforms:
        scaler = replace(scaler, is_dense=view.is_filled)
    if kind == "none":  # which needs only the means, to stand in for gaps
        if not 1 / UNSCALED_RANGE <= (size := np.hypot(means, deviations).max()) <= UNSCALED_RANGE:
            raise ValueError(
                f'its largest magnitude is about {size:.1g}, too far from 1 for scaling="none" to '
                "work in single precision: rescale it"
            )
        return replace(scaler, mean=means)
    if not view.is_sparse:
        deviations = deviations * ~view.sample.is_flat

    radii = np.ones(len(means)) if kind == "standard" else deviations * scaler.factor
    if kind in ("selected", "log", "mixed"):
        sample = view.sample
        if scaler.offsets.any():
            sample = Sample(scaler.transform(sample.values.copy()))
        radii[is_number] = _informative_radii(sample.among(is_number), deviations[is_number])
    radii *= deviations > 0
    if not is_number.all():  # a category has no unit, so it takes that of the usual number
        numbers = radii[is_number & (radii > 0)]
        usual = np.median(numbers) if numbers.size else 1
        radii[~is_number] = usual * _category_radii(view.sample, variables, deviations)
    radii /= max(radii.max(), 1e-305)
    lengths = deviations * np.linalg.norm(radii)
    factor = np.divide(radii, lengths, np.zeros(len(radii)), where=radii > 0)
    return replace(scaler, mean=means, factor=factor)


def _transform(kind: str, view: RawView) -> Scaler:
    """Return a scaler whose `transform` is fitted."""
    d = len(view.variables)
    scaler = Scaler(kind, np.zeros(d), np.ones(d), np.ones(d, bool), view.ranking[1])
    if kind in ("standard", "spread", "cosine", "selected", "none"):
        return scaler
    sample = view.sample
    is_number = view.variables < 0
    if kind in ("log", "mixed"):
        return replace(scaler, offsets=log_offsets(sample))
    if kind == "arcsinh":  # which compresses a column beyond its noise, as seen below 0
        noise = np.maximum(-sample.ends()[0], 0)
        usual = np.median(noise[noise > 0]) if noise.any() else low_value(sample.values)
        return replace(scaler, offsets=np.maximum(noise, usual) * is_number)
    if kind == "logratio":
        require_amounts("amounts", sample.values)
        is_share = is_number & ((sample.steps > 0) | (sample.ranked[:, 0] == 0))
        amounts = sample.values[:, is_share].clip(0)
        shares = amounts / np.maximum(amounts.sum(axis=1, keepdims=True), 1e-300)
        scaler = replace(scaler, offsets=low_value(shares) * is_share)
        return replace(scaler, mean=scaler.transform(sample.values.copy()).mean(axis=0))
    if has_undetected_intensities(view.probes):
        scaler = replace(scaler, offsets=OUTLYING * view.probes.ranked[:, 0].min() * is_number)
        sample = Sample(replace(scaler, kind="log").transform(sample.with_gaps))
    return replace(scaler, mean=sample.values.mean(axis=0), factor=like_units(sample) * is_number)


def low_value(values: np.ndarray) -> float:
    """Return the lower quartile of the positive values, or 1 if there are none."""
    positive = values[values > 0]
    return float(np.quantile(positive, QUARTER)) if positive.size else 1.0


def log_offsets(sample: Sample) -> np.ndarray:
    """Return what to add to each column before its logarithm, or 0 if it is better without.

    The offset is a low positive value of the column. Its logarithm must halve its skewness.
    """
    offsets = np.zeros(sample.d)
    own = np.flatnonzero((sample.skewness > SKEWED) & (sample.ends()[0] >= 0))
    ranked = sample.ranked[own].clip(0)
    zeros = np.count_nonzero(ranked == 0, axis=1)
    low = ranked[np.arange(len(own)), zeros + (RARE * (sample.n - zeros)).astype(int)]
    after = Sample(np.log(ranked.T + low)).skewness
    offsets[own] = low * (np.abs(after) < sample.skewness[own] / 2)
    return offsets


def like_units(sample: Sample) -> np.ndarray:
    """Return 1 for each column, less for one that is far wider than the rest, and 0 if constant."""
    deviations = sample.deviations
    widest = np.median(deviations[deviations > 0]) / FEW if deviations.any() else 1
    return (deviations > 0) * widest / np.maximum(deviations, widest)


def has_skewed_rows(sample: Sample, least: float = _SKEWED_ROWS) -> bool:
    """Say whether a view is a profile whose rows have long tails."""
    return sample.d >= WIDE and bool(
        np.median(Sample(sample.values[:: sample.n // WIDE + 1].T).skewness) > least
    )


def has_undetected_intensities(sample: Sample) -> bool:
    """Say whether amounts span orders of magnitude, and have gaps in place of any zeros."""
    has_gaps = sample.d > 0 and sample.gaps.mean() > OUTLYING
    return bool(has_gaps and sample.ranked[:, 0].min() > 0 and has_skewed_rows(sample))


def _informative_radii(sample: Sample, deviations: np.ndarray) -> np.ndarray:
    """Return each column's radius, which is 1 for a plain z-score.

    A column in which groups lie apart is wide because of them. Dividing by its whole deviation
    would squeeze the groups together, so it is divided by its deviation within them.
    """
    groups, is_parted, is_noise = column_groups(sample)
    radii = np.ones(sample.d)
    whole = np.maximum(deviations[is_parted], 1e-300)
    within = deviations_within(sample.values[:, is_parted], groups)
    radii[is_parted] = whole / within.clip(whole / _MOST_STRETCH, whole)
    if is_noise.any():  # any two columns may be one thing measured twice, so the rest keep some say
        radii[is_noise] = min(np.sqrt(PANEL / is_noise.sum()), 1) * (np.sum(~is_noise) <= 2)
    return radii


def _category_radii(sample: Sample, variables: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Return the levels' radii, by which each categorical variable is one column times its tie.

    Its tie is its greatest correlation with another variable. At full weight, its levels would be
    split apart whether or not they meant anything.
    """
    is_level = variables >= 0
    numbered = np.where(is_level, variables, -1 - np.arange(sample.d))
    owner = np.unique(numbered, return_inverse=True)[1]
    cosines = np.abs(sample.scores[is_level] @ sample.scores.T) * (owner[is_level, None] != owner)
    tie = np.zeros(owner.max() + 1)
    np.maximum.at(tie, owner[is_level], cosines.max(axis=1, initial=0))
    is_tied = tie > np.sqrt(2 * np.log(sample.d**2 / RARE) / sample.n)
    trust = np.where(is_tied, tie, 2 * OUTLYING)
    whole = np.sqrt(np.bincount(owner, np.where(is_level, deviations, 1) ** 2) + 1e-300)
    return (deviations * (trust / whole)[owner])[is_level]


def column_groups(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the groups that valleys in single columns part, and mark two sets of columns.

    The first have most of their variance between the groups. The second are all but a few
    informative ones, if they pass for independent noise.
    """
    groups = _find_groups(sample)
    is_parted = np.zeros(sample.d, bool)
    if groups.any():
        whole = deviations_within(sample.values, 0 * groups)
        is_parted = np.sqrt(2) * deviations_within(sample.values, groups) < whole
    is_noise = np.zeros(sample.d, bool)
    if (d := int(np.count_nonzero(sample.steps))) > PANEL:
        chance = 2 * np.log(d * min(d, PROBES) / _FALSE_TIES) / sample.n
        is_informative = is_parted | (sample.correlations[1] > -np.expm1(-chance))
        count = is_informative.sum()
        has_evidence = is_parted.any() or (d >= WIDE / 2 and count > 2)
        if (
            has_evidence
            and count <= QUARTER * d
            and passes_for_noise(sample.scores[~is_informative])
        ):
            is_noise = ~is_informative
    return groups, is_parted, is_noise


def deviations_within(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each column's pooled standard deviation within the groups."""
    members = np.eye(groups.max() + 1)[groups]
    peaks = np.maximum(np.abs(values).max(axis=0), 1e-300)
    residuals = values / peaks
    residuals -= (members.T @ residuals / members.sum(axis=0)[:, None])[groups]
    squares = np.einsum("ij,ij->j", residuals, residuals)
    return peaks * np.sqrt(squares / max(len(groups) - members.shape[1], 1))


def _find_groups(sample: Sample) -> np.ndarray:
    """Part the objects at the valleys in single columns. All get 0 if there is none."""
    groups = np.zeros(sample.n, np.intp)
    if sample.n <= 2 * _RUN or not sample.d:
        return groups
    gaps = np.sort(np.diff(sample.ranked, axis=1), axis=1)
    steps = gaps[np.arange(sample.d), -1 - sample.steps // 2]  # the median between distinct values
    # A dip is how many times wider a run of values is than runs on both sides of it.
    spans = sample.ranked[:, _RUN:] - sample.ranked[:, :-_RUN]
    spans += steps[:, None] + 1e-300  # so that ties are not infinitely dense
    tightest = np.minimum.accumulate(spans, axis=1)
    np.maximum(tightest, np.minimum.accumulate(spans[:, ::-1], axis=1)[:, ::-1], out=tightest)
    dips = (spans / tightest).max(axis=1)

    for column in np.argsort(-dips, kind="stable")[:_MOST_TESTED]:
        if dips[column] > _DIP:
            modes = _modes(sample.values[:, column], steps[column], VALLEY_LEVEL / sample.d)
            groups = np.unique(groups * sample.n + modes, return_inverse=True)[1]
    if groups.any() and 1 < sample.d <= PANEL:
        # Clusters scattered over a plane may line up in rows by chance. Those are not the groups.
        varied = sample.values[:, sample.steps > 0]
        return _best_groups((varied - varied[0]) / np.ptp(varied, axis=0), groups)
    return groups


def _modes(column: np.ndarray, step: float, level: float) -> np.ndarray:
    """Cut a column into its modes, if a valley parts any two of them.

    Not every cut must be a valley, since a small group has too few members in a sample to show one.
    """
    rng = np.random.default_rng(0)
    # The gaps between the values of a rating are no valleys, so each value is spread over its step.
    dithered = (column - column.min() + step * rng.random(len(column)))[:, None] / np.ptp(column)
    labels = _best_groups(dithered, np.zeros(len(column), np.intp))
    # One repeated value, such as 0 for none, makes a mode that has no width.
    modes = (column[labels == label] for label in range(labels.max() + 1))
    if any(len(own) > _RUN and np.mean(own != np.median(own)) < 2 * FEW for own in modes):
        return 0 * labels
    shuffled = rng.permutation(len(column))
    return labels * (valley_p_values(dithered[shuffled], labels[shuffled]).min() < level)


def _best_groups(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the groups, or a cut of Ward's tree if Gaussians of one shape fit that better.

    The cost is the negative log-likelihood of an object and its group, with Schwarz's penalty.
    """
    n, d = x.shape

    def cost(labels: np.ndarray) -> float:
        penalty = (labels.max() + 1) * (d + 1) * np.log(n) / (2 * n)
        spread = np.log(np.maximum(deviations_within(x, labels), 1e-300)).sum()
        return float(spread + entr(np.bincount(labels) / n).sum() + penalty)

    tree = ward(x / x.std(axis=0))
    counts = np.unique(np.geomspace(2, min(_MOST_GROUPS, n // _RUN), _MOST_GROUPS // 2).round())
    return min([groups, *(fcluster(tree, count, "maxclust") - 1 for count in counts)], key=cost)
