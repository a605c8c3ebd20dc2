"""Learn how batches differ in a sample of components, and remove that from any object."""

from typing import NamedTuple

import numpy as np

from . import tuning
from .distances import nearest
from .offsets import Round, fit_rounds, new_offsets, without_offsets
from .sample import members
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


def fit_effects(x: np.ndarray, codes: np.ndarray, seed: int) -> tuple[Effects, ...]:
    """Learn the effects of each column that has several batches, in the order of their removal."""
    columns = [column for column, batch in enumerate(codes.T) if batch.max() > 0]
    effects = []
    for column in sorted(columns, key=lambda column: _coarsest_first(codes[:, column])):
        effects.append(_fit_column(x, codes, column, seed))
        x = _without_column(x, codes, effects[-1])
    return tuple(effects)


def without_effects(x: np.ndarray, codes: np.ndarray, effects: tuple[Effects, ...]) -> np.ndarray:
    """Return the components without their batches. No object affects another.

    An object whose batch is missing is moved as the batch of its nearest reference object is.
    """
    for own in effects:
        x = _without_column(x, codes, own)
    return x


def add_batches(
    x: np.ndarray, codes: np.ndarray, effects: tuple[Effects, ...]
) -> tuple[Effects, ...]:
    """Extend the effects to the batches whose numbers go beyond their own.

    Each new batch is laid as a whole on the fitted objects, which do not move.
    """
    extended = []
    for own in effects:
        extended.append(_extended(own, x, codes[:, own.column]))
        x = _without_column(x, codes, extended[-1])
    return tuple(extended)


def _coarsest_first(batch: np.ndarray) -> tuple[int, list[list[int]]]:
    """Rank a column, so that sites come before their donors. Its members break a tie."""
    groups = members(batch)
    return len(groups), [own.tolist() for own in groups.values()]


def _fit_column(x: np.ndarray, codes: np.ndarray, column: int, seed: int) -> Effects:
    known = codes[:, column] >= 0
    x = x[known]
    batch = codes[known, column]
    shifts = fit_shifts(x, batch)
    rounds = fit_rounds(x + shifts[batch], batch, seed)
    kept = slice(tuning.REFERENCE)
    return Effects(column, shifts, rounds, x[kept].copy(), batch[kept].copy())


def _without_column(x: np.ndarray, codes: np.ndarray, effects: Effects) -> np.ndarray:
    batch = codes[:, effects.column].copy()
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
