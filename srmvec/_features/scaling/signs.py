"""The tests in the table of scalings. Each rests on the bulk of a sample's rows and columns."""

import numpy as np
from scipy import sparse as sp

from ..._utils import VALLEY_LEVEL, find_valley
from .blocks import row_blocks
from .columns import SKEWED, like_units, log_offsets, noise_below_zero
from .counts import FEWEST_WITH_DEPTH, fit_sparse_counts, log_base_of_counts
from .modes import PANEL, deviations_within
from .sample import OUTLYING, RARE, WIDE, RawView, Sample, drawn_in
from .scaler import STRAY, is_never_negative, level_of
from .telling import noise_columns

_FEWEST_OBJECTS = 10  # in fewer, a column's shape and its correlations are chance
_SHORT_SCALE = 20  # distinct values. Ratings rise together too, but their level is what they say
_ALIKE = 0.01  # the relative spread of rows' totals or lengths that were made equal
_EVEN_SLOPES = 0.4  # the deviation of the columns' slopes on a level that multiplies them all
_SKEWED_COLUMNS = 0.25  # the share of the columns that calls for logarithms
_SKEWED_SHARES = 0.2  # the skewness from which shares, which are bounded, are better as log-ratios
_SKEWED_ROWS = 3.0  # the skewness of a row whose amounts span orders of magnitude
_UNCOMPRESSED = 50  # a value that the logarithm or arcsinh of an intensity does not reach
_PROFILE = 8  # the mean row's squared interquartile range over a row's noise: a correlation of 0.9
_UNEVEN = 0.03  # the share of a profile's variance in its level, from which that makes clusters
_SLIGHT = 0.02  # a squared correlation, or a squared mean in variances, that is as good as none
_FALLING = 0.9  # the rank correlation of variance with position, as in principal components
_ROUND = 3  # the greatest ratio of two columns' deviations within groups that count as round
_SHARED = 0.6  # of the z-scores' shared variance, which the columns' own units must keep
_MANY_DIMENSIONS = 10  # effective ones, in which no column leads and the radius is mostly noise


def is_table_of_categories(view: RawView) -> bool:
    """Say whether a table has too many categories or booleans for the numbers to decide alone."""
    numbers = np.count_nonzero(view.variables < 0)
    if numbers >= WIDE:
        return False
    levels = np.bincount(view.variables[view.variables >= 0])
    if levels[levels > 1].sum() > STRAY * numbers:
        return True
    values = view.measured.values
    # A column that is seldom 1 is as likely a small count.
    is_boolean = ((values == 0) | (values == 1)).all(axis=0) & (values.mean(axis=0) > RARE)
    return bool(is_boolean.any() and not is_boolean.all() and not _is_dense_counts(view.measured))


def is_sparse_counts(view: RawView) -> bool:
    """Say whether a view is mostly zeros, not narrow, and not negative."""
    is_wide = view.matrix.shape[1] >= PANEL
    return view.is_sparse and is_wide and is_never_negative(np.asarray(view.matrix.data))


def is_counts_with_depth(view: RawView) -> bool:
    """Say whether a view holds counts whose totals should not count.

    In sparse ones, such as words, "depth" is tried on a sample. It must find a logarithm or a
    direction to take out.
    """
    if not is_sparse_counts(view):
        return _is_dense_counts(view.probes.measured)
    tried = fit_sparse_counts("depth", view.sparse_sample, view.sparse_sample)
    return bool(tried.nuisance.size or tried.log_base)


def is_relative_amounts(view: RawView) -> bool:
    """Say whether a view is a composition, a panel of counts, or intensities of uneven loading."""
    sample = view.measured
    if sample.d <= 2 or not sample.is_amounts:
        return False
    if _are_alike(sample.values.sum(axis=1)) and np.median(sample.skewness) > _SKEWED_SHARES:
        return True
    if sample.d < PANEL:
        return False
    if _is_whole(sample):
        return _is_skewed(sample) or _rises_together(sample)
    return _is_skewed(sample) and (sample.n < _FEWEST_OBJECTS or _rises_together(sample))


def has_uneven_level(view: RawView) -> bool:
    """Say whether all rows follow one profile, each shifted or tilted by an amount of its own.

    If a valley parts those amounts, they are kinds of object, and are kept.
    """
    sample = view.probes.measured
    if sample.d < WIDE or np.median(sample.steps) < min(_SHORT_SCALE, sample.n / 2):
        return False
    factor = like_units(sample)
    values = sample.values / sample.deviations.max()
    mean = np.median(values, axis=0)
    level = level_of(values, mean, factor) * factor
    explained = np.mean(level**2, axis=1)
    left = np.mean(((values - mean) * factor - level) ** 2, axis=1)
    low, high = np.quantile(mean, (1 / 4, 3 / 4))
    if (high - low) ** 2 < _PROFILE * np.median(left):
        return False
    if np.mean(explained / (explained + left + 1e-300)) < _UNEVEN:
        return False
    # Two columns of the level show both its shift and its tilt.
    two = np.argsort(mean)[[len(mean) // 4, -len(mean) // 4]]
    return find_valley(np.random.default_rng(0).permutation(level[:, two])).p_value >= VALLEY_LEVEL


def is_compensated(view: RawView) -> bool:
    """Say whether many columns are noise around zero, with a long tail of signal far above it."""
    sample = view.measured
    if sample.d <= 2 or sample.n < _FEWEST_OBJECTS:
        return False
    noise = noise_below_zero(sample)
    is_bright = sample.ends(RARE)[1] > _UNCOMPRESSED
    # In skewed z-scores, the mean is no further from zero than the lowest values are.
    is_stained = is_bright & (sample.skewness > SKEWED) & (sample.values.mean(axis=0) > noise)
    return bool(np.sum(is_stained & (noise > 0)) > max(_SKEWED_COLUMNS * sample.d, 2))


def has_skewed_columns(view: RawView) -> bool:
    """Say whether logarithms make a good share of the columns more symmetric."""
    sample = view.measured
    if sample.d <= 2 or sample.n < _FEWEST_OBJECTS or not sample.is_amounts:
        return False
    return bool(np.mean(log_offsets(sample) > 0) >= _SKEWED_COLUMNS)


def has_one_unit(view: RawView) -> bool:
    """Say whether the columns' own deviations mean something, so that z-scores would lose it.

    Both are tried: the columns keep their units if as much of their variance is then shared.
    """
    sample = view.measured
    if not _can_compare(sample):
        return False
    if _is_embedding(view) or _has_round_groups(sample):
        return True
    if noise_columns(sample).any():
        return False
    variances = sample.variances
    # Were the units unlike, a few columns would hold all the variance, whatever they said.
    if variances.sum() ** 2 / (variances @ variances) < max(_MANY_DIMENSIONS, RARE * sample.d):
        return False
    shared = sample.correlations[0] - 1 / sample.n
    return bool(np.average(shared, weights=variances) >= _SHARED * shared.mean() > 0)


def has_one_unit_and_many_directions(view: RawView) -> bool:
    """Say whether a view in one unit has so many effective dimensions that its radius is noise."""
    sample = view.measured
    if sample.d < 2 * _MANY_DIMENSIONS or not has_one_unit(view):
        return False
    x = drawn_in((sample.values - sample.means) / sample.deviations.max()).astype(np.float32)
    products = (x.T @ x if len(x) > x.shape[1] else x @ x.T).astype(float)
    return bool(products.trace() ** 2 / (products**2).sum() >= _MANY_DIMENSIONS)


def has_telling_columns(view: RawView) -> bool:
    """Say whether a valley in some column parts the objects, or all but a few pass for noise."""
    sample = view.measured
    return _can_compare(sample) and bool(sample.groups.any() or noise_columns(sample).any())


def _is_dense_counts(sample: Sample) -> bool:
    """Say whether these are normalised counts, or too many counts or zeros for log-ratios."""
    if sample.d < PANEL or not sample.is_amounts:
        return False
    zeros = np.mean(sample.values == 0)
    if not _is_whole(sample):
        return zeros > 0 and log_base_of_counts(sp.csr_array(_some_rows(sample))) is not None
    # A zero has no logarithm, so log-ratios would part the shallow objects from the deep.
    is_profile = sample.d >= WIDE or (sample.d >= FEWEST_WITH_DEPTH and zeros > STRAY)
    return is_profile and (_is_skewed(sample) or _rises_together(sample))


def _can_compare(sample: Sample) -> bool:
    return sample.d > 1 and sample.n >= _FEWEST_OBJECTS


def _some_rows(sample: Sample) -> np.ndarray:
    return sample.values[:: -(-sample.n // WIDE)]


def _is_whole(sample: Sample) -> bool:
    values = _some_rows(sample)
    return bool(np.count_nonzero(values != values.round()) <= STRAY * np.count_nonzero(values))


def _is_skewed(sample: Sample) -> bool:
    """Say whether most columns have a long tail. A profile may show it along its rows instead."""
    are_few = sample.n < _FEWEST_OBJECTS
    if not are_few and np.median(sample.skewness) > SKEWED:
        return True
    along_rows = np.median(Sample(_some_rows(sample).T).skewness)
    # A tail along the rows says less, unless the columns cannot speak, or are too low to have one.
    are_low = np.mean(sample.values == 0) > STRAY and sample.ranked[:, -1].max() > _SHORT_SCALE
    least = SKEWED if are_few or are_low else _SKEWED_ROWS
    return sample.d >= WIDE and bool(along_rows > least)


def _are_alike(sizes: np.ndarray) -> bool:
    usual = np.median(sizes)
    return bool(np.mean(np.abs(sizes - usual) > 2 * _ALIKE * usual) <= STRAY)


def _rises_together(sample: Sample) -> bool:
    """Say whether one factor for each object, such as depth, multiplies all of its columns."""
    values = np.maximum(_some_rows(sample), 0)
    if len(np.unique(values)) <= _SHORT_SCALE:
        return False
    floor = np.quantile(values[values > 0], RARE)
    logs = np.log(sample.values.clip(*sample.ends(OUTLYING)).clip(0) + floor)
    logs -= logs.mean(axis=0)
    level = logs.mean(axis=1)
    slopes = level @ logs / max(level @ level, 1e-300)
    return bool(level.var() > STRAY * logs.var() and slopes.std() < _EVEN_SLOPES)


def _has_round_groups(sample: Sample) -> bool:
    """Say whether valleys in single columns part groups that are round in the given units."""
    if sample.d > PANEL or not sample.groups.any():
        return False
    within = deviations_within(sample.values, sample.groups)
    return bool(within.max() < _ROUND * within.min())


def _is_embedding(view: RawView) -> bool:
    """Say whether the rows have one length, or the columns are principal components."""
    sample = view.measured
    if sample.d <= 2 or sample.is_amounts:
        return False
    values = sample.values / np.abs(sample.ranked[:, [0, -1]]).max()
    if _are_alike(np.sqrt(np.einsum("ij,ij->i", values, values))):
        return True
    off_centre = np.mean((sample.means / sample.deviations) ** 2) - 2 / sample.n
    if off_centre > _SLIGHT or sample.correlations[0].mean() - 1 / sample.n > _SLIGHT:
        return False
    order = np.argsort(-sample.deviations, kind="stable")
    is_falling = sample.d >= PANEL and np.corrcoef(order, np.arange(sample.d))[0, 1] > _FALLING
    return is_falling or _is_orthogonal(view)


def _is_orthogonal(view: RawView) -> bool:
    """Say whether the first columns are far less correlated than chance, over all the objects."""
    first = view.matrix[:, np.flatnonzero(view.is_measured)[:PANEL]]
    values = np.nan_to_num(np.vstack([block for _, block in row_blocks(first)]))
    values /= np.abs(values).max(axis=0)
    products = values.T @ values
    lengths = np.sqrt(products.diagonal())
    cosines = np.triu(products / np.outer(lengths, lengths), 1)
    return bool(np.abs(cosines).max() ** 2 < _SLIGHT / len(values))
