"""Fit the scalings that transform, centre and weigh each column.

Each ends by giving every column a radius: its deviation once scaled, up to a common factor.
"""

from dataclasses import replace

import numpy as np

from .blocks import row_blocks
from .moments import Moments, column_moments
from .sample import OUTLYING, RARE, RawView, Sample
from .scaler import UNSCALED_RANGE, Scaler, require_amounts
from .telling import category_radii, telling_radii

SKEWED = 1.0  # the skewness from which a column has a long tail; an exponential one has 2
_LOW_SHARE = 0.25  # the quantile of the shares that is added before their logarithm
_FEW_VALUES = 4  # in a column of numbers, which then parts objects as the levels of a category do
_ODD = 10  # times the median deviation, beyond which a column is taken to be in other units


def fit_standard(kind: str, view: RawView) -> Scaler:
    """Give all columns one radius."""
    scaler, moments = _centre(_blank(kind, view), view)
    return _weigh(scaler, view, moments, np.ones(len(scaler.mean)))


def fit_own_spread(kind: str, view: RawView) -> Scaler:
    """Keep the columns' own deviations."""
    return _own_spread(_blank(kind, view), view)


def fit_selected(kind: str, view: RawView) -> Scaler:
    """Give more radius to the columns that tell groups apart."""
    return _select(_blank(kind, view), view)


def fit_log(kind: str, view: RawView) -> Scaler:
    """Take the logarithms of the skewed columns, and go on as `fit_selected` does."""
    return _select(replace(_blank(kind, view), offsets=log_offsets(view.sample)), view)


def fit_mixed(kind: str, view: RawView) -> Scaler:
    """Go on as `fit_log` does, with columns of a few values, such as years, as categories too."""
    has_few_values = (view.variables < 0) & (view.sample.steps < _FEW_VALUES)
    unused_numbers = view.variables.max() + 1 + np.arange(view.sample.d)
    variables = np.where(has_few_values, unused_numbers, view.variables)
    return fit_log(kind, replace(view, variables=variables))


def fit_logratio(kind: str, view: RawView) -> Scaler:
    """Take centred logarithms of each row's shares. Categories and constants are no shares."""
    sample = view.sample
    require_amounts("amounts", sample.values)
    is_share = (view.variables < 0) & ((sample.steps > 0) | (sample.ranked[:, 0] == 0))
    amounts = np.maximum(sample.values[:, is_share], 0)
    shares = amounts / np.maximum(amounts.sum(axis=1, keepdims=True), 1e-300)
    offset = np.quantile(shares[shares > 0], _LOW_SHARE) if shares.any() else 1.0
    scaler = replace(_blank(kind, view), offsets=offset * is_share)
    mean = scaler.transform(sample.values.copy()).mean(axis=0)
    return _own_spread(replace(scaler, mean=mean), view)


def fit_arcsinh(kind: str, view: RawView) -> Scaler:
    """Compress each column beyond its noise, whose reach the values below zero show."""
    noise = noise_below_zero(view.sample)
    # With nothing below zero, the smallest values stand for the noise.
    sizes = noise[noise > 0] if noise.any() else np.abs(view.sample.values)
    usual = (
        np.quantile(sizes[sizes > 0], 1 / 2 if noise.any() else _LOW_SHARE) if sizes.any() else 1
    )
    cofactors = np.maximum(noise, usual) * (view.variables < 0)
    return _own_spread(replace(_blank(kind, view), offsets=cofactors), view)


def fit_levelled(kind: str, view: RawView) -> Scaler:
    """Take each row's shift and tilt against the mean row out of it."""
    factor = like_units(view.sample)
    scaler = replace(_blank(kind, view), mean=view.sample.values.mean(axis=0), factor=factor)
    scaler, moments = _centre(scaler, view)
    return _weigh(scaler, view, moments, moments.deviations * factor)


def fit_none(kind: str, view: RawView) -> Scaler:
    """Find only the means, which stand in for gaps."""
    scaler, moments = _centre(_blank(kind, view), view, keep_flat=True)
    if not moments.deviations.any():
        return replace(scaler, factor=moments.deviations)
    values = view.matrix if isinstance(view.matrix, np.ndarray) else view.matrix.data[:, None]
    peak = max(np.fmax.reduce(np.abs(part), axis=None, initial=0) for _, part in row_blocks(values))
    if not 1 / UNSCALED_RANGE <= peak <= UNSCALED_RANGE:
        raise ValueError(
            f'its largest magnitude is {peak:.3g}, too far from 1 for scaling="none" to work in '
            "single precision: rescale it"
        )
    return scaler


def log_offsets(sample: Sample) -> np.ndarray:
    """Return what to add to each column before its logarithm, or 0 if it is better without.

    The offset is a low positive value of the column. Its logarithm must halve its skewness.
    """
    offsets = np.zeros(sample.d)
    own = np.flatnonzero((sample.skewness > SKEWED) & (sample.ends(OUTLYING)[0] >= 0))
    if own.size:
        ranked = np.maximum(sample.ranked[own], 0)
        zeros = np.count_nonzero(ranked == 0, axis=1)
        low = ranked[np.arange(len(own)), zeros + (RARE * (sample.n - zeros)).astype(int)]
        after = Sample(np.log(ranked.T + low)).skewness
        offsets[own] = low * (np.abs(after) < sample.skewness[own] / 2)
    return offsets


def noise_below_zero(sample: Sample) -> np.ndarray:
    """Return how far below zero each column reaches, or 0."""
    return np.maximum(-sample.ends(OUTLYING)[0], 0)


def like_units(sample: Sample) -> np.ndarray:
    """Return 1 for each column, less for one that is far wider than the rest, and 0 if constant."""
    deviations = sample.deviations
    if not deviations.any():
        return np.ones(sample.d)
    widest = _ODD * np.median(deviations[deviations > 0])
    return (deviations > 0) * widest / np.maximum(deviations, widest)


def _blank(kind: str, view: RawView) -> Scaler:
    d = view.matrix.shape[1]
    return Scaler(kind, np.zeros(d), np.ones(d), np.ones(d, dtype=bool))


def _centre(scaler: Scaler, view: RawView, keep_flat: bool = False) -> tuple[Scaler, Moments]:
    moments = column_moments(view, scaler)
    if not (view.is_sparse or keep_flat):
        moments.deviations[view.sample.is_flat] = 0
    return replace(scaler, mean=moments.means, is_dense=moments.is_dense), moments


def _own_spread(scaler: Scaler, view: RawView) -> Scaler:
    scaler, moments = _centre(scaler, view)
    return _weigh(scaler, view, moments, moments.deviations)


def _select(scaler: Scaler, view: RawView) -> Scaler:
    scaler, moments = _centre(scaler, view)
    sample = view.sample
    if scaler.offsets.any():
        sample = Sample(scaler.transform(sample.values.copy()))
    is_number = view.variables < 0
    radii = np.ones(sample.d)
    radii[is_number] = telling_radii(sample.among(is_number), moments.deviations[is_number])
    return _weigh(scaler, view, moments, radii)


def _weigh(scaler: Scaler, view: RawView, moments: Moments, radii: np.ndarray) -> Scaler:
    """Set the factors that give the numbers these radii, and the rows a mean square of 1.

    A category has no unit of its own, so it takes that of the usual column of numbers.
    """
    radii = np.where(moments.deviations > 0, radii, 0)
    if (is_level := view.variables >= 0).any():
        numbers = radii[~is_level & (radii > 0)]
        usual = np.median(numbers) if numbers.size else 1
        radii[is_level] = usual * category_radii(view.sample, view.variables, moments.deviations)
    radii /= max(radii.max(), 1e-305)
    lengths = moments.deviations * np.linalg.norm(radii)
    return replace(scaler, factor=np.divide(radii, lengths, np.zeros(len(radii)), where=radii > 0))
