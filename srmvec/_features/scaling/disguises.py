"""Notice values that are not what they seem. Only the user can tell, so each gets a warning."""

from collections.abc import Iterator

import numpy as np

from ..._utils import unit_rows
from .sample import RARE, RawView, Sample
from .scaler import COUNTED, STRAY
from .telling import passes_for_noise

_MOST_CODES = 3  # in one column, as 97, 98 and 99 are
_FEWEST_CODED = 3  # entries in the sample; fewer may be outliers that happen to be equal
_FEWEST_BYTES = 8  # columns: a vector of 64 bits
_BYTE = 256  # values
_REMEDY = "replace {0} with NaN, or read the file with read_views(missing=...) or --missing"


def disguises(view: RawView, kind: str) -> Iterator[str]:
    """Yield a sentence, which lacks only its subject, for each suspicion about a view."""
    if kind in (*COUNTED, "logratio") and (negative := _count_negative(view)):
        taken_for = "unknown" if kind in COUNTED else "zero"
        yield (
            f"holds amounts, but {negative} are negative and are read as {taken_for}. If a column "
            "is something else, give it as a view of its own"
        )
    sample = view.probes.measured
    if not sample.d:
        return
    codes = _codes(sample)
    if 0 in codes and kind not in COUNTED:
        yield (
            "has zeros far from all its other values, and they may decide the clusters. If they "
            f"stand for undetected or unknown values, {_REMEDY.format('them')}"
        )
    if listed := ", ".join(f"{code:.0f}" for code in codes if code):
        yield (
            f"often has {listed}, far from all its other values, which may decide the clusters. "
            f"If that is a code for no answer, {_REMEDY.format('it')}"
        )
    if sample.is_amounts and kind not in COUNTED and _has_shared_gaps(view.probes.gaps):
        yield (
            "has groups of objects that lack the same columns, and NaN is read as not measured. If "
            "it means undetected, the gaps are evidence: fill them with a value below the lowest "
            "measured, or add a view that is True where this one is NaN"
        )
    if _is_packed(sample):
        yield (
            "looks like bits packed eight to a byte, which mean nothing as numbers: unpack them "
            "with numpy.unpackbits(view.astype('uint8'), axis=1)"
        )


def _count_negative(view: RawView) -> int:
    values = view.matrix if isinstance(view.matrix, np.ndarray) else view.matrix.data
    return int(np.count_nonzero(values < 0))


def _codes(sample: Sample) -> list[float]:
    """List the whole numbers that recur, and lie apart in most of the columns that have them."""
    if sample.n <= _FEWEST_CODED:
        return []
    ranked = sample.ranked
    is_apart = _lies_apart(sample)
    values, counts = np.unique(ranked[is_apart], return_counts=True)
    codes = []
    for value in values[(counts >= _FEWEST_CODED) & (values == values.round())]:
        is_value = ranked == value
        apart = np.count_nonzero(is_value & is_apart, axis=1)
        columns = np.count_nonzero(apart)
        is_usual = 2 * apart.sum() > is_value.sum() and columns >= RARE * STRAY * sample.d
        if is_usual and apart.sum() >= 2 * columns:
            codes.append(float(value))
    return codes


def _lies_apart(sample: Sample) -> np.ndarray:
    """Mark, in `ranked`, the few values that a column's widest gap parts from its many others.

    The gap must be two of their steps wide. It must also be as wide as their range, unless it
    parts negative values from the rest.
    """
    ranked = sample.ranked
    gaps = np.diff(ranked, axis=1)
    widest = gaps.argmax(axis=1)[:, None]
    is_low = np.arange(sample.n) <= widest
    n_low = np.count_nonzero((gaps > 0) & is_low[:, :-1], axis=1)
    n_high = sample.steps + 1 - n_low
    below, above = np.take_along_axis(ranked, np.hstack([widest, widest + 1]), axis=1).T
    are_low = n_low < n_high
    others = np.where(are_low, ranked[:, -1] - above, below - ranked[:, 0])
    is_wide = (above - below >= others) | (are_low & (below < 0) & (above >= 0))
    is_wide &= above - below >= 2 * others / np.maximum(np.maximum(n_low, n_high) - 1, 1)
    is_wide &= (np.minimum(n_low, n_high) <= _MOST_CODES) & (n_low != n_high)
    return is_wide[:, None] & (is_low == are_low[:, None])


def _has_shared_gaps(gaps: np.ndarray) -> bool:
    """Say whether objects lack the same columns more often than their numbers of gaps explain."""
    gaps = gaps[:, np.minimum(gaps.mean(axis=0), 1 - gaps.mean(axis=0)) > RARE]
    if gaps.shape[1] < _FEWEST_BYTES:
        return False
    marks = gaps - gaps.mean(axis=0)
    marks -= marks.mean(axis=1, keepdims=True)
    return not passes_for_noise(unit_rows(marks.T))


def _is_packed(sample: Sample) -> bool:
    """Say whether bytes go together in their lowest bit, which in a measurement is noise."""
    values = sample.values
    span = np.ptp(sample.ranked[:, [0, -1]])
    if sample.d < _FEWEST_BYTES or not _BYTE / 2 < span < _BYTE or (values % 1).any():
        return False
    if np.mean((values == values.min()) | (values == values.max())) > STRAY:
        return False  # such as the background of an image
    if np.median(sample.deviations) < STRAY * _BYTE:
        return False
    lowest = Sample(values % 2)
    is_biased = np.mean((2 * lowest.values.mean(axis=0) - 1) ** 2) > STRAY + 2 / sample.n
    shared = [own.correlations[0].mean() - 1 / sample.n for own in (lowest, sample)]
    return bool(is_biased or (2 * shared[0] > shared[1] and not passes_for_noise(lowest.scores)))
