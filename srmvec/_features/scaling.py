"""Choose a view's scaling from its own values, fit it and apply it.

`_choose` asks its questions in order. Each rests on the bulk of a sample's rows and columns.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse as sp

from .._input import Matrix
from .._utils import VALLEY_LEVEL, Rows, find_valley, squared_lengths
from .fitting import (
    COUNTED_SAMPLE,
    FEWEST_WITH_DEPTH,
    QUARTER,
    SKEWED,
    column_groups,
    deviations_within,
    fit_columns,
    fit_counts,
    has_skewed_rows,
    has_undetected_intensities,
    is_whole,
    like_units,
    log_offsets,
    multiples_of_a_read,
    widened,
)
from .missing import read_gaps
from .sample import (
    FEWEST,
    OUTLYING,
    PANEL,
    RARE,
    SAMPLE,
    SHORT_SCALE,
    WIDE,
    RawView,
    Sample,
    drawn_in,
)
from .scaler import (
    COUNTED,
    FEW,
    PROJECTED,
    WITHOUT_RADIUS,
    Scaler,
    as_csr,
    entries,
    is_never_negative,
    level_of,
    unprojected,
)

_REASONS = {
    "mixed": "categories, or answers of yes and no, beside the numbers",
    "depth": "counts, raw or normalised, in which some objects were read more deeply",
    "counts": "mostly zeros and never negative, as counts of words or peaks are",
    "logratio": "amounts of which only the proportions matter",
    "levelled": "profiles that differ in loading or background",
    "arcsinh": "intensities with long tails, and noise around zero",
    "log": "amounts with long tails",
    "cosine": "columns in one unit, which vary in many directions",
    "spread": "columns in one unit, which vary in a few directions",
    "selected": "some columns show groups far more plainly than the rest",
    "standard": "columns that may be in unlike units",
}
_FEWEST_OBJECTS = 10  # in fewer, a column's shape and its correlations are chance
_EVEN_SLOPES = 0.4  # the deviation of the columns' slopes on a level that multiplies them all
_SKEWED_SHARES = 0.2  # the skewness from which shares, which are bounded, are better as log-ratios
_UNCOMPRESSED = 50  # a value that the logarithm or arcsinh of an intensity does not reach
_BRIGHTEST = 255  # the ceiling of pixels that are whole numbers
_PROFILE = 8  # the mean row's squared interquartile range over a row's noise: a correlation of 0.9
_SLIGHT = 0.02  # a squared correlation, or a relative difference, that is as good as none
_ROUND = 3  # the greatest ratio of two columns' deviations that counts as round
_SHARED = 0.6  # of the z-scores' shared variance, which the columns' own units must keep
_BYTES = 64  # at the peak, for each column and each entry that is sparse or in a sample


def scale_view(
    matrix: Matrix,
    present: np.ndarray,
    kind: str,
    variables: np.ndarray | None = None,
    missing: list[float] | None = None,
    columns: np.ndarray | None = None,
    n_threads: int = 1,
) -> tuple[Scaler, Rows, np.ndarray]:
    """Return a view's fitted scaling, its scaled rows, and which objects have it.

    `variables` numbers the categorical variable that each column indicates, or has -1 for it.
    `missing` has the values that stand for none, or is None if they are to be found.
    `columns` has the names by which the scaler's reason speaks of them.
    """
    d = matrix.shape[1]
    if not isinstance(matrix, np.ndarray) and 0 < matrix.nnz < d and variables is None:
        # Most columns of a hashed vocabulary are empty, and should cost little.
        seen = np.unique(matrix.indices)
        names = seen if columns is None else columns[seen]
        scaler, rows, present = scale_view(
            matrix[:, seen], present, kind, None, missing, names, n_threads
        )
        return widened(scaler, seen, d), rows, present
    if not present.any():
        return unused(matrix, "")
    view = RawView.of(
        matrix, present, np.full(d, -1) if variables is None else variables, n_threads
    )
    view, codes, fill, notes = read_gaps(view, missing)
    if not view.moments.deviations.any():
        return unused(matrix, "constant")
    if kind == "auto":
        kind, view, is_odd = _choose_beside_odd_columns(view)
        notes.insert(0, _REASONS[kind])
        if is_odd.any():
            named = (np.arange(d) if columns is None else columns)[is_odd][:FEWEST].tolist()
            fate = "are left out" if kind == "depth" else "count as far as they go with the rest"
            notes.append(f"{is_odd.sum()} column(s) of another kind, such as {named}, {fate}")
    else:
        notes.insert(0, "as given")
        if kind != "mixed" and variables is not None:
            view = replace(view, variables=np.full(d, -1))

    scaler = _fit(kind, view)
    if kind in (*COUNTED, "logratio") and len(notes) == 1 and (entries(view.matrix) < 0).any():
        notes.append(f"negative amounts are read as {'no value' if kind in COUNTED else 'zero'}")
    rows, has_view = scaler.apply(view.matrix, view.present, n_threads)
    if not (scaler.factor.any() and has_view.any()):
        return unused(matrix, "constant")
    if kind in PROJECTED and (far := _far_out(scaler, rows, has_view)).any():
        robust = _fit(kind, replace(view, present=has_view & ~far))
        scaler = replace(robust, factor=np.where(robust.factor > 0, robust.factor, scaler.factor))
        rows, has_view = scaler.apply(view.matrix, has_view, n_threads)
    return replace(scaler, codes=codes, fill=fill, reason="; ".join(notes)), rows, has_view


def unused(matrix: Matrix, reason: str) -> tuple[Scaler, Rows, np.ndarray]:
    """Return what `scale_view` does, for a view that is left out."""
    n, d = matrix.shape
    scaler = replace(Scaler.blank("unused", d), reason=reason)
    return scaler, Rows.of(np.empty((n, 0))), np.zeros(n, bool)


def bytes_for_scaling(matrices: Sequence[Matrix]) -> int:
    """Estimate the most memory that it takes to scale the views and to put their rows in order."""
    kept = passing = 0
    for matrix in matrices:
        n, d = matrix.shape
        each = _BYTES // 2 if sp.issparse(matrix) else np.dtype(float).itemsize
        kept += _BYTES * d + each * matrix.size
        passing = max(
            passing, each * matrix.size if sp.issparse(matrix) else _BYTES * min(n, SAMPLE) * d
        )
    return kept + passing


def _fit(kind: str, view: RawView) -> Scaler:
    return (fit_counts if kind in COUNTED else fit_columns)(kind, view)


def _far_out(scaler: Scaler, rows: Rows, present: np.ndarray) -> np.ndarray:
    """Mark the few objects so far out that they would squeeze all the others into a point."""
    shrink = unprojected(scaler, rows)[1]
    squares = shrink**-2 if scaler.kind in WITHOUT_RADIUS else 2 / shrink - 1
    far = present & (squares > max(np.median(squares[present]) / OUTLYING, 1))
    return far & (far.sum() <= max(1, OUTLYING * present.sum()))


def _choose_beside_odd_columns(view: RawView) -> tuple[str, RawView, np.ndarray]:
    """Choose a scaling, with any columns that are of another kind than the rest set apart.

    Those are a flag beside many numbers, and an age or a score beside counts or shares. Each
    becomes a variable of its own, as a category is. In any other table, unlike columns are usual.
    """
    is_odd, is_flag = _odd_columns(view)
    for own in (is_odd, is_flag):
        if own.any():
            numbers = view.variables.max() + own.cumsum()
            apart = replace(view, variables=np.where(own, numbers, view.variables))
            kind = _choose(apart)
            if own is is_flag or kind in ("depth", "logratio"):
                return kind, apart, own
    return _choose(view), view, is_flag


def _odd_columns(view: RawView) -> tuple[np.ndarray, np.ndarray]:
    """Mark the few columns that are signed, whole or fractional unlike the rest; and any flags."""
    is_number = (view.variables < 0) & (view.moments.deviations > 0)
    rows = as_csr(view.rows(WIDE // 2))
    rows.data = np.nan_to_num(rows.data) * is_number[rows.indices]

    def share(is_so: np.ndarray) -> np.ndarray:
        return np.bincount(rows.indices, is_so, len(is_number)) / rows.shape[0]

    is_signed = share((rows.data < 0) & (rows.data != -1)) > FEW
    fractions = share(rows.data != rows.data.round())
    is_fractional = fractions > FEW
    is_integer = (fractions == 0) & (share(rows.data != 0) > FEW)
    is_flag = is_integer & (share(~np.isin(rows.data, (0, 1, 2))) == 0)  # or coded 1 and 2
    is_odd = is_signed | is_fractional
    if is_fractional.sum() > is_integer.sum():
        is_odd = is_signed | is_integer | multiples_of_a_read(rows)[1]
    else:
        is_flag[:] = False
    is_odd &= is_odd.sum() <= FEW * is_number.sum()
    is_flag &= is_number.sum() >= WIDE > is_flag.sum() / FEW
    return is_odd, is_flag


def _choose(view: RawView) -> str:
    if _is_table_of_categories(view):
        return "mixed"
    if view.is_sparse:
        if not _could_be_counts(view):
            return "standard"
        some = view.rows(COUNTED_SAMPLE)
        few = replace(view, matrix=some, present=np.ones(some.shape[0], bool))
        tried = fit_counts("depth", few)  # words have no depth to take out
        return "depth" if tried.nuisance.size or tried.log_base else "counts"
    is_image = _is_image(view.probes)
    if has_undetected_intensities(view.probes):
        return "levelled"
    if not is_image and _is_dense_counts(view.probes):
        return "depth"
    sample = view.measured
    if not is_image and _is_relative_amounts(sample):
        return "logratio"
    if _follows_one_profile(view.probes):
        return "levelled"
    if sample.d <= 1 or sample.n < _FEWEST_OBJECTS:
        return "standard"
    if sample.d > 2 and not is_image:
        if _is_compensated(sample):
            return "arcsinh"
        if sample.is_amounts and np.mean(log_offsets(sample) > 0) >= QUARTER:
            return "log"
    if not (is_image or _is_embedding(view)):
        groups, _, is_noise = column_groups(sample)
        if not _are_round(sample, groups) and (is_noise.any() or not _shares_by_its_units(sample)):
            return "selected" if groups.any() or is_noise.any() else "standard"
    return "cosine" if _has_many_directions(sample) else "spread"


def _is_table_of_categories(view: RawView) -> bool:
    """Say whether a table has too many categories or booleans for the numbers to decide alone."""
    numbers = np.count_nonzero(view.variables < 0)
    if numbers >= WIDE:
        return False
    levels = np.bincount(view.variables[view.variables >= 0])
    if levels[levels > 1].sum() > FEW * numbers:
        return True
    values = view.measured.values
    # A column that is seldom 1 is as likely a small count.
    is_boolean = ((values == 0) | (values == 1)).all(axis=0) & (values.mean(axis=0) > RARE)
    return bool(is_boolean.any() and not is_boolean.all() and not _is_dense_counts(view.measured))


def _could_be_counts(view: RawView) -> bool:
    """Say whether sparse values are amounts, and not a panel of stains that are on or off."""
    d = len(view.variables)
    values = as_csr(view.rows(SAMPLE)).data
    is_stained = d < WIDE and not is_whole(values) and Sample(values[:, None]).skewness[0] < SKEWED
    return d >= PANEL and is_never_negative(values) and not is_stained


def _is_image(sample: Sample) -> bool:
    """Say whether many columns reach towards one ceiling, of 1 or 255, as no counts of reads do."""
    if sample.d < WIDE or not sample.is_amounts or np.median(sample.steps) < SHORT_SCALE:
        return False
    brightest = sample.ends()[1]
    ceiling = _BRIGHTEST if is_whole(sample.values) else 1
    return bool(np.quantile(brightest, 1 - OUTLYING) <= ceiling < 2 * np.median(brightest))


def _is_dense_counts(sample: Sample) -> bool:
    """Say whether these are normalised counts, or too many counts or zeros for log-ratios."""
    if sample.d < PANEL or not sample.is_amounts:
        return False
    zeros = np.mean(sample.values == 0)
    if not is_whole(sample.values):
        return bool(zeros) and multiples_of_a_read(as_csr(sample.with_gaps))[0] is not None
    # A zero has no logarithm, so log-ratios would part the shallow objects from the deep.
    is_profile = sample.d >= WIDE or (sample.d >= FEWEST_WITH_DEPTH and zeros > FEW)
    return is_profile and (_is_skewed(sample) or _rises_together(sample))


def _is_relative_amounts(sample: Sample) -> bool:
    """Say whether a view is a composition, a panel of counts, or intensities of uneven loading."""
    if sample.d <= 2 or not sample.is_amounts:
        return False
    if _are_alike(sample.values.sum(axis=1)) and np.median(sample.skewness) > _SKEWED_SHARES:
        return True
    if sample.d < PANEL:
        return False
    if is_whole(sample.values):
        return _is_skewed(sample) or _rises_together(sample)
    return _is_skewed(sample) and (sample.n < _FEWEST_OBJECTS or _rises_together(sample))


def _is_skewed(sample: Sample) -> bool:
    """Say whether most columns have a long tail. A profile may show it along its rows instead."""
    if sample.n < _FEWEST_OBJECTS:
        return has_skewed_rows(sample, SKEWED)
    if np.median(sample.skewness) > SKEWED:
        return True
    # A tail along the rows says less, unless the columns are too low to have one.
    are_low = np.mean(sample.values == 0) > FEW and sample.ranked[:, -1].max() > SHORT_SCALE
    return has_skewed_rows(sample, SKEWED) if are_low else has_skewed_rows(sample)


def _are_alike(sizes: np.ndarray) -> bool:
    usual = np.median(sizes)
    return bool(np.mean(np.abs(sizes - usual) > _SLIGHT * usual) <= FEW)


def _rises_together(sample: Sample) -> bool:
    """Say whether one factor for each object, such as depth, multiplies all of its columns.

    Ratings rise together too, but their level is what they say.
    """
    positive = sample.values[sample.values > 0]
    if len(np.unique(positive[:: sample.n // WIDE + 1])) < SHORT_SCALE:
        return False
    logs = np.log(sample.values.clip(*sample.ends()).clip(0) + np.quantile(positive, RARE))
    logs -= logs.mean(axis=0)
    level = logs.mean(axis=1)
    slopes = level @ logs / max(level @ level, 1e-300)
    return bool(level.var() > FEW * logs.var() and slopes.std() < _EVEN_SLOPES)


def _follows_one_profile(sample: Sample) -> bool:
    """Say whether all rows follow one profile, each shifted or tilted by an amount of its own.

    If a valley parts those amounts, they are kinds of object, and are kept.
    """
    if sample.d < WIDE or np.median(sample.steps) < min(SHORT_SCALE, sample.n / 2):
        return False
    factor = like_units(sample)
    values = sample.values / sample.deviations.max()
    mean = np.median(values, axis=0)
    level = level_of(values, mean, factor) * factor
    left = np.mean(((values - mean) * factor - level) ** 2, axis=1)
    quartiles = np.argsort(mean)[(sample.d * np.array([QUARTER, 1 - QUARTER])).astype(int)]
    if np.ptp(mean[quartiles]) ** 2 < _PROFILE * np.median(left):
        return False
    # Two columns of the level show both its shift and its tilt.
    shuffled = np.random.default_rng(0).permutation(level[:, quartiles])
    return find_valley(shuffled).p_value >= VALLEY_LEVEL


def _is_compensated(sample: Sample) -> bool:
    """Say whether many columns are noise around zero, with a long tail of signal far above it."""
    noise = -sample.ends()[0]
    is_bright = sample.ends(RARE)[1] > _UNCOMPRESSED
    # In skewed z-scores, the mean is no further from zero than the lowest values are.
    is_stained = is_bright & (sample.skewness > SKEWED) & (sample.values.mean(axis=0) > noise)
    return bool(np.sum(is_stained & (noise > 0)) > max(QUARTER * sample.d, 2))


def _is_embedding(view: RawView) -> bool:
    """Say whether the rows have one length, or the columns are principal components.

    Those are uncorrelated, exactly centred, and differ in spread, though most differ little. If
    only some objects were kept, they are still nearly so.
    """
    sample = view.measured
    if sample.d <= 2 or sample.is_amounts:
        return False
    values = sample.values / np.abs(sample.ranked[:, [0, -1]]).max()
    if _are_alike(np.sqrt(squared_lengths(values))):
        return True
    means = sample.values.clip(*sample.ends()).mean(axis=0)
    off_centre = np.mean((means / sample.deviations) ** 2) - 2 / sample.n
    shared, closest = sample.correlations
    if max(off_centre, shared.mean()) > _SLIGHT or closest.max() > 1 / 2:
        return False
    narrow, wide = np.quantile(sample.deviations, (QUARTER, 1 - QUARTER))
    means, deviations, *_ = view.moments
    is_exact = (np.abs(means) <= _SLIGHT**2 * deviations).all() and np.ptp(deviations) > FEW * wide
    is_near = sample.d >= PANEL and wide > narrow * (1 + 2 / np.sqrt(sample.n))
    return bool((is_exact or is_near) and wide < _ROUND * narrow)


def _are_round(sample: Sample, groups: np.ndarray) -> bool:
    """Say whether the groups that valleys in a few columns part are round in the given units."""
    if sample.d > PANEL or not groups.any():
        return False
    within = deviations_within(sample.values, groups)
    return bool(within.max() < _ROUND * within.min())


def _shares_by_its_units(sample: Sample) -> bool:
    """Say whether the columns share as much of their variance in their own units as in z-scores."""
    variances = (sample.deviations / sample.deviations.max()) ** 2
    # Were the units unlike, a few columns would hold all the variance, whatever they said.
    if variances.sum() ** 2 / (variances @ variances) < max(PANEL, RARE * sample.d):
        return False
    shared = sample.correlations[0]
    return bool(np.average(shared, weights=variances) >= _SHARED * shared.mean() > 0)


def _has_many_directions(sample: Sample) -> bool:
    """Say whether a view has so many effective dimensions that its radius is noise."""
    if sample.d < 2 * PANEL:
        return False
    centred = sample.values - sample.values.clip(*sample.ends()).mean(axis=0)
    x = drawn_in(centred / sample.deviations.max()).astype(np.float32)
    products = (x.T @ x if sample.n > sample.d else x @ x.T).astype(float)
    return bool(products.trace() ** 2 / (products**2).sum() >= PANEL)
