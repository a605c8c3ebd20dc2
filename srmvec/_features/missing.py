"""Find the values that stand for no measurement.

A code such as 99 is unknown, and so is a zero that lies far from all other values.
"""

import re
from typing import Any

import numpy as np

from .._utils import (
    VALLEY_LEVEL,
    find_valley,
)
from .fitting import has_undetected_intensities, low_value, multiples_of_a_read
from .sample import (
    FEWEST,
    PANEL,
    PROBES,
    RARE,
    SHORT_SCALE,
    RawView,
    Sample,
    passes_for_noise,
)
from .scaler import FEW, as_csr

# Small negative numbers, runs of one digit (77, 98, -999.25), -1000, the limits of integers, and
# fill values such as 1e20. A value is matched in seven digits, in which 99999999 is 1e+08.
_CODE = re.compile(
    r"-\d|-?(9*[7-9]|9+6|66+|7+|8+)|-?99+\.\d+|-10+|255|32767|-32768|65535"
    r"|-?(1e\+(08|09|10)|2\.147484e\+09|[\d.]+e\+[23]\d)"
)


def read_gaps(
    view: RawView, missing: list[float] | None
) -> tuple[RawView, np.ndarray, np.ndarray, list[str]]:
    """Return the view `recoded`, the codes and the fill that did so, and notes on them.

    The codes are found unless `missing` gives them. If it is empty, nothing is changed.
    """
    values, is_code = _find_codes(view) if missing is None else (np.array(missing), True)
    codes = np.where(is_code & (view.variables < 0), values[:, None], np.nan)
    fill = np.empty(0)
    notes = []
    if values.size:
        view = view.recoded(codes, fill)
        remedy = ", unless missing=() is given" if missing is None else ""
        notes.append(f"{', '.join(f'{code:g}' for code in values)} is read as no value{remedy}")
    if missing != [] and view.present.any() and _only_gaps_differ(view.probes):
        is_shared = Sample(1.0 * view.sample.gaps).correlations[1] > 1 / 2
        fill = np.where(is_shared & (view.variables < 0), view.probes.ranked[:, 0].min(), np.nan)
        view = view.recoded(codes[:0], fill)
        notes.append(f"gaps that whole groups share in {is_shared.sum()} columns are read as low")
    return view, codes, fill, notes


def _find_codes(view: RawView) -> tuple[np.ndarray, Any]:
    """Return the codes, and mark for each the columns where it cannot be a real value."""
    sample = view.probes
    values, counts = np.unique(sample.values[np.abs(sample.values) >= 1], return_counts=True)
    codes = np.array([x for x in values[counts >= FEWEST] if _CODE.fullmatch(f"{x:.7g}")])
    # One that proves real may show that the next is too, as 7 does of 8 on a scale up to 9.
    while codes.size:
        found = np.count_nonzero(sample.values[:, None] == codes[:, None], axis=0)
        is_far, is_apart = _lie_apart(sample, codes)
        n_columns = np.count_nonzero(found * is_apart, axis=1)
        is_code = (found * is_apart).sum(axis=1) >= np.maximum(found.sum(axis=1) / 2, 2 * n_columns)
        is_code &= (found * is_far).any(axis=1) | (n_columns >= FEWEST)
        is_code &= n_columns >= RARE * FEW * sample.d
        if is_code.all():
            return codes, _lie_apart(view.sample, codes)[1]
        codes = codes[is_code]
    if sample.d >= PANEL and sample.is_amounts and _zeros_are_undetected(sample):
        return np.zeros(1), True
    is_padded = PANEL <= len(view.variables) <= PROBES and _padded_columns(view.sample)
    return np.zeros(int(np.any(is_padded))), is_padded


def _lie_apart(sample: Sample, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark, for each code, the columns whose other values it lies far from, and apart from.

    Far is by their whole range, or as a pile below zero where none is negative. Apart may also be
    by a skipped step of a short scale.
    """
    others = Sample(np.where(np.isin(sample.values, codes), np.nan, sample.values))
    low, high = others.ranked[:, [0, -1]].T
    gaps = np.maximum(codes[:, None] - high, low - codes[:, None])
    is_short = others.steps < SHORT_SCALE
    is_apart = gaps * others.steps >= 2 * (high - low)
    is_pile = (sample.values < 0).sum(axis=0) > FEWEST * (sample.values == 0).sum(axis=0)
    is_negative = (
        (codes[:, None] < 0) & (low >= 0) & np.where(is_short, is_apart, is_pile | (low > 0))
    )
    is_far = ((gaps > high - low) | is_negative) & (others.steps > 0)
    return is_far, is_far | (is_short & is_apart & (others.steps > 0))


def _zeros_are_undetected(sample: Sample) -> bool:
    """Say whether zeros lie far below intensities or their logarithms, which are no counts."""
    is_zero = sample.values == 0
    has_zeros = is_zero.any(axis=0) & (sample.steps > FEWEST)
    if has_zeros.sum() < max(PANEL / 2, RARE * FEW * sample.d):
        return False
    others = Sample(np.where(is_zero, np.nan, sample.values))
    low, high = others.ranked[has_zeros][:, [0, -1]].T
    is_raw = has_undetected_intensities(others) and others.ranked[:, 0].min() > SHORT_SCALE
    is_far = is_raw or np.median(low - 2 * (high - low)) > 0
    return bool(is_far) and multiples_of_a_read(as_csr(sample.values))[0] is None


def _padded_columns(sample: Sample) -> np.ndarray:
    """Mark the blocks of columns that are zero for whole sets of objects, and seldom for others.

    That is what is left when tables with different columns are joined, and padded with zeros.
    """
    is_zero = sample.values == 0
    patterns, counts = np.unique(np.packbits(is_zero, axis=1), axis=0, return_counts=True)
    is_common = counts >= max(RARE * sample.n, FEWEST)
    if 2 * counts[is_common].sum() < sample.n or is_common.sum() < 2:
        return np.zeros(sample.d, bool)
    common = np.unpackbits(patterns[is_common], axis=1)[:, : sample.d]
    _, block, sizes = np.unique(common, axis=1, return_inverse=True, return_counts=True)
    is_padded = sizes[block.ravel()] >= max(PANEL / 2, RARE * sample.d)
    return is_padded & (np.ptp(common, axis=0) > 0) & (sample.steps > PANEL / 2)


def _only_gaps_differ(sample: Sample) -> bool:
    """Say whether groups of objects lack the same amounts, and no group has kinds within it.

    Otherwise the gaps may be those of panels or runs, and the measured values decide.
    """
    is_partial = np.abs(sample.gaps.mean(axis=0) - 1 / 2) < 1 / 2 - RARE
    if is_partial.sum() < PANEL or not sample.is_amounts:
        return False
    marks = sample.gaps[:, is_partial] - sample.gaps.mean(axis=1, keepdims=True)
    left, spreads, _ = np.linalg.svd(marks - marks.mean(axis=0), full_matrices=False)
    shuffled = np.random.default_rng(0).permutation(sample.n)
    valley = find_valley((left * spreads)[shuffled, :PANEL])
    if valley.p_value >= VALLEY_LEVEL:
        return False
    for group in np.flatnonzero(np.bincount(valley.groups) >= PANEL):
        own = Sample(sample.with_gaps[shuffled[valley.groups == group]])
        amounts = own.values[:, own.gaps.mean(axis=0) < FEW].clip(0)
        if not amounts.size:
            return False
        logs = np.log(amounts + RARE * low_value(amounts))
        levelled = Sample(logs - logs.mean(axis=1, keepdims=True))
        if not passes_for_noise(levelled.scores) or np.median(levelled.skewness) > 1 / 2:
            return False
    return True
