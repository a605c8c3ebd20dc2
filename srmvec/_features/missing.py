"""Find what stands for no measurement, and stand in for a view that an object lacks.

A code such as 99, a zero that lies far from all other values, and a default row are all unknown.
"""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse as sp

from .._utils import (
    VALLEY_LEVEL,
    Rows,
    find_valley,
    most_similar,
    side_by_side,
    weighted_links,
)
from .columns import has_undetected_intensities
from .counts import multiples_of_a_read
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
from .scaler import FEW, as_csr, fingerprints, recoded

# Small negative numbers, runs of one digit (77, 98, -999.25), -1000, and the limits of integers.
_CODE = re.compile(r"-\d|-?(9*[7-9]|9+6|7+|8+)|-?99+\.\d+|-10+|255|32767|-32768|65535")
_MOST_CODES = 3  # at one end of a column, as 97, 98 and 99 are
_FEWEST_COPIES = 16  # of a row, which would fill each other's neighbourhoods
_DONORS = 20  # objects whose mean stands in for a missing view
_SHRINK = 0.6  # a stand-in counts for less than what was seen


def read_gaps(
    view: RawView, missing: Sequence[float] | None
) -> tuple[RawView, np.ndarray, np.ndarray, list[str]]:
    """Return the view `recoded`, the codes and the fill that did so, and notes on them.

    The codes are found unless `missing` gives them. If it is empty, nothing is changed.
    """
    is_number = view.variables < 0
    codes = np.empty((0, len(is_number)))
    fill = np.empty(0)
    notes = []
    if missing is None:
        found = _find_codes(view)
    else:
        found = np.where(is_number, np.reshape(missing, (-1, 1)), np.nan)
    while found.size:  # 999 may hide 99
        view = RawView.of(*recoded(view.matrix, view.present, found, fill), view.variables)
        codes = np.vstack([codes, found])
        found = _find_codes(view) if missing is None and view.present.any() else codes[:0]
    if codes.size:
        listed = ", ".join(f"{code:g}" for code in np.unique(codes[~np.isnan(codes)]))
        remedy = ", unless missing=() is given" if missing is None else ""
        notes.append(f"{listed} is read as no value{remedy}")
    if (missing is None or codes.size) and view.present.any() and _only_gaps_differ(view.probes):
        is_shared = Sample(1.0 * view.sample.gaps).correlations[1] > 1 / 2
        fill = np.where(is_shared & is_number, view.probes.ranked[:, 0].min(), np.nan)
        view = RawView.of(*recoded(view.matrix, view.present, codes[:0], fill), view.variables)
        notes.append(f"gaps that whole groups share in {is_shared.sum()} columns are read as low")
    return view, codes, fill, notes


def _find_codes(view: RawView) -> np.ndarray:
    """Return a row for each code, which has it in the columns where it cannot be a real value."""
    is_number = view.variables < 0
    sample = view.probes
    if sample.n > _MOST_CODES and (codes := _codes_apart(sample)):
        values = np.where(np.isin(view.sample.values, codes), np.nan, view.sample.values)
        others = Sample(values)
        low, high = others.ranked[:, [0, -1]].T
        step = (high - low) / np.maximum(others.steps, 1)
        column = np.array(codes)[:, None]
        is_code = (column > high + step) | (column < low - step) | ((column < 0) & (low >= 0))
        is_code &= is_number & (others.steps > 0)
        occurs = (is_code & (view.sample.values[:, None] == column).any(axis=0)).any(axis=1)
        return np.where(is_code, column, np.nan)[occurs]
    is_code = np.zeros(len(is_number), bool)
    if sample.d >= PANEL and sample.is_amounts and _zeros_are_undetected(sample):
        is_code = is_number
    elif PANEL <= len(is_number) <= PROBES:
        is_code = _padded_columns(view.sample) & is_number
    return np.where(is_code, 0, np.nan)[None][: int(is_code.any())]


def _codes_apart(sample: Sample) -> list[float]:
    """List the values that look like codes, recur, and mostly lie apart from the others.

    A column is parted at its widest gap, or at zero if a few values lie below it.
    """
    ranked = sample.ranked
    gaps = np.diff(ranked, axis=1)
    n_negative = np.count_nonzero(ranked < 0, axis=1)
    is_signed = (n_negative > 0) & (((gaps > 0) & (ranked[:, :-1] < 0)).sum(axis=1) <= _MOST_CODES)
    is_signed &= (n_negative < sample.n) & (2 * gaps.max(axis=1) < gaps.sum(axis=1))
    cut = np.where(is_signed, n_negative - 1, gaps.argmax(axis=1))[:, None]
    is_low = np.arange(sample.n) <= cut
    n_low = np.count_nonzero((gaps > 0) & is_low[:, :-1], axis=1)
    n_high = sample.steps + 1 - n_low
    below, above = np.take_along_axis(ranked, np.hstack([cut, cut + 1]), axis=1).T
    are_low = n_low < n_high
    others = np.where(are_low, ranked[:, -1] - above, below - ranked[:, 0])
    gap = above - below
    is_parted = (np.minimum(n_low, n_high) <= _MOST_CODES) & (n_low != n_high)
    # The gap is two of the others' steps wide. Beside a long scale, a pile of one negative will do.
    is_pile = (n_low == 1) & (n_high > SHORT_SCALE) & (n_negative > (ranked == 0).sum(axis=1))
    is_parted &= is_pile | (gap >= 2 * others / np.maximum(np.maximum(n_low, n_high) - 1, 1))
    is_plain = (gap >= others) | ((below < 0) & (above >= 0))
    is_apart = is_parted[:, None] & (is_low == are_low[:, None])

    values, counts = np.unique(ranked[is_apart], return_counts=True)
    codes = []
    for value in values[counts >= _MOST_CODES]:
        if _CODE.fullmatch(f"{value:.7g}"):
            is_value = ranked == value
            apart = np.count_nonzero(is_value & is_apart, axis=1)
            n_columns = np.count_nonzero(apart)
            is_usual = 2 * apart.sum() > is_value.sum() and apart.sum() >= 2 * n_columns
            is_sure = is_plain[apart > 0].any() or n_columns >= _MOST_CODES
            if is_usual and is_sure and n_columns >= RARE * FEW * sample.d:
                codes.append(float(value))
    return codes


def _zeros_are_undetected(sample: Sample) -> bool:
    """Say whether zeros lie far below intensities or their logarithms, which are no counts."""
    is_zero = sample.values == 0
    has_zeros = is_zero.any(axis=0) & (sample.steps > _MOST_CODES)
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
    is_common = counts >= max(RARE * sample.n / 2, _MOST_CODES)
    if 2 * counts[is_common].sum() < sample.n or is_common.sum() < 2:
        return np.zeros(sample.d, bool)
    common = np.unpackbits(patterns[is_common], axis=1)[:, : sample.d]
    _, block, sizes = np.unique(common, axis=1, return_inverse=True, return_counts=True)
    is_padded = sizes[block.ravel()] >= max(PANEL / 2, RARE * sample.d)
    return is_padded & (np.ptp(common, axis=0) > 0) & (sample.steps > PANEL / 2)


def _only_gaps_differ(sample: Sample) -> bool:
    """Say whether groups of objects lack the same amounts, and the amounts show nothing else.

    Otherwise the gaps may be those of panels or runs, and the measured values decide.
    """
    is_partial = np.abs(sample.gaps.mean(axis=0) - 1 / 2) < 1 / 2 - RARE
    if is_partial.sum() < PANEL or not sample.is_amounts:
        return False
    marks = sample.gaps[:, is_partial] - sample.gaps.mean(axis=1, keepdims=True)
    left, spreads, _ = np.linalg.svd(marks - marks.mean(axis=0), full_matrices=False)
    leading = np.random.default_rng(0).permutation((left * spreads)[:, :PANEL])
    if find_valley(leading).p_value >= VALLEY_LEVEL:
        return False
    values = sample.with_gaps
    values = np.log(values) if sample.ranked[:, 0].min() > 0 else values
    values -= np.nanmean(values, axis=0)
    level = np.nansum(values, axis=1) / np.maximum(np.sum(~sample.gaps, axis=1), 1)
    return passes_for_noise(Sample(values - level[:, None]).scores[~is_partial | (sample.d < WIDE)])


def find_placeholders(
    views: Sequence[tuple[Rows, np.ndarray]], s: int, sample: np.ndarray
) -> np.ndarray:
    """Return the fingerprints of view s's much repeated rows that no other view sets apart.

    Each view is its rows, and who has it. A `sample` of the objects is searched for neighbours.
    """
    rows, present = views[s]
    found = np.empty(0, complex)
    if len(np.unique(fingerprints(rows[sample]))) == len(sample):
        return found
    prints = fingerprints(rows)
    values, counts = np.unique(prints[present], return_counts=True)
    repeated = counts >= max(_FEWEST_COPIES, 2 * OUTLYING * len(prints))
    if (counts == 1).sum() < max(counts[~repeated].sum() / 2, _FEWEST_COPIES):
        return found  # the view is discrete, and its repeats are its values
    others = [*views[:s], *views[s + 1 :]]
    for value in values[repeated]:
        copies = prints == value
        is_real = not np.any([has[copies] for _, has in others], axis=0).all()
        for theirs, has in others:
            both = sample[present[sample] & has[sample]]
            own = copies[both]
            if not is_real and 0 < own.sum() < len(own):
                near = most_similar(theirs[both], theirs[both], PANEL // 2, 1, in_pool=True)[0]
                is_real = 2 * own[near[own]].mean() >= 1 + own.mean()
        found = found if is_real else np.append(found, value)
    return found


def without_placeholders(
    view: Rows, present: np.ndarray, placeholders: np.ndarray
) -> tuple[Rows, np.ndarray]:
    """Return the view with those rows missing, and who still has it."""
    if not placeholders.size:
        return view, present
    kept = (np.abs(fingerprints(view)[:, None] - placeholders) >= 1e-6).all(axis=1, keepdims=True)
    rows = Rows(view.dense * kept, sp.csr_array(view.sparse.multiply(kept)), view.signs)
    return rows, present & kept[:, 0]


def impute(
    views: Sequence[Rows],
    present: np.ndarray,
    weights: np.ndarray,
    pool_views: Sequence[Rows],
    pool_present: np.ndarray,
    n_threads: int,
) -> list[Rows]:
    """Fill each zero row with the mean of the most similar objects of a pool that have the view."""
    filled = list(views)
    lacking = ~present & pool_present.any(axis=0)
    queries = side_by_side(views, weights)
    pool = side_by_side(pool_views, weights)
    for s in np.flatnonzero(lacking.any(axis=0)):
        rows = np.flatnonzero(lacking[:, s])
        having = np.flatnonzero(pool_present[:, s])
        near = most_similar(queries[rows], pool[having], _DONORS, n_threads)[0]
        sources = np.zeros((len(present), near.shape[1]), np.intp)
        sources[rows] = having[near]
        shares = np.outer(
            lacking[:, s], np.full(near.shape[1], _SHRINK / near.shape[1], np.float32)
        )
        mix = weighted_links(sources, shares, len(pool))
        sparse = sp.csr_array(views[s].sparse + mix @ pool_views[s].sparse)
        filled[s] = Rows(views[s].dense + mix @ pool_views[s].dense, sparse, views[s].signs)
    return filled
