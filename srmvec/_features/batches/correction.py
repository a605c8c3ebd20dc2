"""Fit the removal of batches on a sample, and apply it to any object."""

from typing import NamedTuple

import numpy as np

from ..._linalg import Rows
from ..._runtime import single_blas
from . import tuning
from .components import axes_within
from .distances import nearest
from .offsets import Round, fit_rounds, new_offsets, without_offsets
from .sample import balanced_sample, members
from .shifts import fit_shifts, shift_onto


class Effects(NamedTuple):
    """How the batches of one column are removed: by a shift of each, and then by rounds of offsets.

    `reference` is a sample of objects before their shifts, and `reference_batch` has their batches.
    """

    column: int
    shifts: np.ndarray
    rounds: tuple[Round, ...]
    reference: np.ndarray
    reference_batch: np.ndarray


class Correction(NamedTuple):
    """The components, ``rows.along(axes) - center``, and the effects to remove from them in turn."""

    axes: np.ndarray
    center: np.ndarray
    effects: tuple[Effects, ...]


@single_blas()
def fit_correction(rows: Rows, batches: np.ndarray, seed: int = 0) -> Correction:
    """Learn how the batches differ. A column with fewer than two batches is ignored.

    Raises
    ------
    ValueError
        If no column has two batches, or no batch has two different objects.
    """
    columns = [column for column, batch in enumerate(batches.T) if len(members(batch)) > 1]
    if not columns:
        raise ValueError("there are fewer than two batches, so there is nothing to remove")
    sample = balanced_sample(rows, batches[:, columns], seed)
    rows = rows[sample]
    batches = batches[sample]
    columns.sort(key=lambda column: _coarsest_first(batches[:, column]))

    axes = axes_within(rows, batches[:, columns])
    if not axes.size:
        raise ValueError(
            "no batch holds two different objects, so removing the batches would leave nothing"
        )
    x = rows.along(axes)
    center = x.mean(axis=0)
    x -= center
    effects = []
    for column in columns:
        effects.append(_fit_effects(x, batches, column, seed))
        x = _without_effects(x, batches, effects[-1])
    return Correction(axes, center, tuple(effects))


@single_blas()
def correct(correction: Correction, rows: Rows, batches: np.ndarray) -> np.ndarray:
    """Return the objects' components without their batches. No object affects another.

    An object whose batch is missing is moved as the batch of its nearest reference object is.
    Every other batch must have been fitted or added.
    """
    x = rows.along(correction.axes) - correction.center
    for effects in correction.effects:
        x = _without_effects(x, batches, effects)
    return x


@single_blas()
def add_batches(
    correction: Correction, rows: Rows, batches: np.ndarray, seed: int = 0
) -> Correction:
    """Extend a correction to the batches whose numbers go beyond its own.

    Each new batch is laid as a whole on the fitted objects, which do not move.
    """
    sample = balanced_sample(rows, batches, seed)
    batches = batches[sample]
    x = rows[sample].along(correction.axes) - correction.center
    extended = []
    for effects in correction.effects:
        extended.append(_extended(effects, x, batches[:, effects.column]))
        x = _without_effects(x, batches, extended[-1])
    return correction._replace(effects=tuple(extended))


def _coarsest_first(batch: np.ndarray) -> tuple[int, list[list[int]]]:
    """Rank a column, so that sites come before their donors. Its members break a tie."""
    groups = members(batch)
    return len(groups), [own.tolist() for own in groups.values()]


def _fit_effects(x: np.ndarray, batches: np.ndarray, column: int, seed: int) -> Effects:
    known = batches[:, column] >= 0
    x = x[known]
    batch = batches[known, column]
    shifts = fit_shifts(x, batch)
    rounds = fit_rounds(x + shifts[batch], batch, seed)
    kept = slice(tuning.REFERENCE)
    return Effects(column, shifts, rounds, x[kept].copy(), batch[kept].copy())


def _without_effects(x: np.ndarray, batches: np.ndarray, effects: Effects) -> np.ndarray:
    batch = batches[:, effects.column].copy()
    missing = batch < 0
    batch[missing] = effects.reference_batch[nearest(x[missing], effects.reference)]
    x = x + effects.shifts[batch]
    for number, own in members(batch).items():
        for fitted in effects.rounds:
            x[own] = without_offsets(x[own], fitted, fitted.offsets[number])
    return x


def _extended(effects: Effects, x: np.ndarray, batch: np.ndarray) -> Effects:
    """Append a shift, and offsets in every round, for each new batch."""
    n_fitted = len(effects.shifts)
    n_batches = batch.max(initial=n_fitted - 1) + 1
    shifts = _padded(effects.shifts, n_batches)
    rounds = [each._replace(offsets=_padded(each.offsets, n_batches)) for each in effects.rounds]
    reference = effects.reference + effects.shifts[effects.reference_batch]
    for number, own in members(np.where(batch >= n_fitted, batch, -1)).items():
        shifts[number] = shift_onto(x[own], reference)
        moved = x[own] + shifts[number]
        for fitted in rounds:
            fitted.offsets[number] = new_offsets(moved, fitted)
            moved = without_offsets(moved, fitted, fitted.offsets[number])
    return effects._replace(shifts=shifts, rounds=tuple(rounds))


def _padded(per_batch: np.ndarray, n_batches: int) -> np.ndarray:
    padded = np.zeros((n_batches, *per_batch.shape[1:]), per_batch.dtype)
    padded[: len(per_batch)] = per_batch
    return padded
