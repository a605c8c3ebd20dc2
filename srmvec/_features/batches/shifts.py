"""Shift each batch as a whole onto the others, by pairs of mutual nearest neighbours.

Centring would do if every batch held the same classes in the same shares. Pairs need only some
class in common. The idea is that of Haghverdi, Lun, Morgan and Marioni (2018).
"""

import numpy as np

from . import tuning
from .distances import squared_distances
from .sample import members


def fit_shifts(x: np.ndarray, batch: np.ndarray) -> np.ndarray:
    """Return each batch's shift onto those before it. The objects must be shuffled.

    The most varied batch comes first, as it is the likeliest to share a class with every other.
    """
    shifts = np.zeros((batch.max() + 1, x.shape[1]), np.float32)
    first, *others = sorted(members(batch).values(), key=lambda own: -_spread(x[own]))
    placed = first[: tuning.REFERENCE]
    for own in others:
        shifts[batch[own[0]]] = shift_onto(x[own], x[placed] + shifts[batch[placed]])
        placed = np.union1d(placed, own)[: tuning.REFERENCE]
    return shifts


def shift_onto(x: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the shift that lays the shuffled objects of one batch on their like in `reference`.

    Pairs only find a shift near the one they start from, so they start twice: from no shift,
    which suits a batch of other classes, and from equal means, which suits a distant batch.
    """
    to_equal_means = reference.mean(axis=0) - x.mean(axis=0)
    x = x[: tuning.MATCHED]
    starts = (np.zeros_like(to_equal_means), to_equal_means)
    shifts = [_settled(x, reference, start) for start in starts]
    return min(shifts, key=lambda shift: _cost(x, reference, shift))


def _spread(x: np.ndarray) -> float:
    return float(np.square(x - x.mean(axis=0)).sum() / (len(x) + tuning.SPREAD_PRIOR))


def _settled(x: np.ndarray, reference: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Improve a shift by the mean difference within pairs."""
    fewest = min(len(x), len(reference))
    k = int(np.clip(fewest // tuning.OBJECTS_PER_PARTNER, 1, tuning.PARTNERS))
    for _ in range(tuning.MATCHINGS):
        distances = squared_distances(x + shift, reference)
        own, partners = _mutual_neighbors(distances, k)
        weights = _pair_weights(distances[own, partners])
        shift = np.average(reference[partners] - x[own], axis=0, weights=weights)
    return shift


def _mutual_neighbors(distances: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
    """Return the rows and columns that are each among the other's k nearest."""
    row_reach = np.partition(distances, k - 1, axis=1)[:, k - 1]
    column_reach = np.partition(distances, k - 1, axis=0)[k - 1]
    return np.nonzero((distances <= row_reach[:, None]) & (distances <= column_reach))


def _pair_weights(distances: np.ndarray) -> np.ndarray:
    """Discount the pairs beyond the median distance, which often join two different classes."""
    usual = np.median(distances) + 1e-12
    return (usual / np.maximum(distances, usual)) ** 2


def _cost(x: np.ndarray, reference: np.ndarray, shift: np.ndarray) -> float:
    """Add a share of the shift's length to the mean distance that it leaves to the reference.

    A batch of one class fits on any class about as well, and then the shorter shift wins.
    """
    nearest = np.sqrt(squared_distances(x + shift, reference).min(axis=1))
    return float(nearest.mean() + tuning.SHIFT_COST * np.linalg.norm(shift))
