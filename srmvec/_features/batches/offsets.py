"""Remove what is left of each batch inside soft k-means cells, since classes may move unequally.

This is the correction step of Harmony (Korsunsky et al. 2019). But no cell is made to hold every
batch, so a class that occurs in one batch has cells of its own, and stays where it is.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ..._utils import cluster_means
from . import tuning
from .distances import squared_distances
from .sample import members


class Round(NamedTuple):
    """One division into cells, and each batch's offset in each cell.

    An object's share in a cell falls as exp(-squared distance to the centre / softness).
    `means` are the cells' means by those shares. `offsets` has shape (batches, cells, components).
    """

    centers: np.ndarray
    softness: float
    means: np.ndarray
    offsets: np.ndarray


def fit_rounds(x: np.ndarray, batch: np.ndarray, seed: int) -> tuple[Round, ...]:
    """Find and remove the offsets several times over, each time in other cells."""
    rng = np.random.default_rng(seed)
    groups = members(batch)
    # More cells than a batch has objects would tell nothing, and swell the record.
    most = min(tuning.MOST_CELLS, len(x) // len(groups))
    count = max(min(len(x) // tuning.OBJECTS_PER_CELL, most), 2)
    x = x.copy()
    rounds = []
    for _ in range(tuning.ROUNDS):
        centers = _kmeans(x, x[rng.permutation(len(x))[:count]])
        radius = np.median(squared_distances(x, centers).min(axis=1))
        softness = float(tuning.SOFTNESS * radius + 1e-12)
        shares = _shares(x, centers, softness)
        sizes = shares.sum(axis=0)
        means = shares.T @ x / sizes[:, None]
        offsets = np.zeros((batch.max() + 1, *centers.shape), np.float32)
        for number, own in groups.items():
            of_others = 1 - shares[own].sum(axis=0) / sizes
            offsets[number] = _offsets(x[own], shares[own], means, of_others)
            x[own] -= shares[own] @ offsets[number]
        rounds.append(Round(centers, softness, means, offsets))
    return tuple(rounds)


def new_offsets(x: np.ndarray, fitted: Round) -> np.ndarray:
    """Return the offsets of a batch that had no part in the cells."""
    shares = _shares(x, fitted.centers, fitted.softness)
    return _offsets(x, shares, fitted.means, np.ones(len(fitted.means), np.float32))


def without_offsets(x: np.ndarray, fitted: Round, offsets: np.ndarray) -> np.ndarray:
    """Subtract one batch's offsets from its objects, each by its own shares in the cells."""
    return x - _shares(x, fitted.centers, fitted.softness) @ offsets


def _kmeans(x: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Improve the centres, and drop those that are left without objects."""
    for _ in range(tuning.KMEANS_STEPS):
        labels = np.unique(squared_distances(x, centers).argmin(axis=1), return_inverse=True)[1]
        centers = cluster_means(x, labels)
    return centers


def _shares(x: np.ndarray, centers: np.ndarray, softness: float) -> np.ndarray:
    return softmax(squared_distances(x, centers) / -softness, axis=1)


def _offsets(
    x: np.ndarray, shares: np.ndarray, means: np.ndarray, of_others: np.ndarray
) -> np.ndarray:
    """Return one batch's shrunken offset from each cell's mean.

    `of_others` is the share of each cell that other batches hold.
    """
    sizes = shares.sum(axis=0)
    sums = shares.T @ x - sizes[:, None] * means
    offsets = sums / (sizes[:, None] + 1e-9)
    gaps = np.square(offsets).sum(axis=1) / (of_others**2 + 1e-9)
    trust = _trust(gaps, sizes * of_others) * sizes / (sizes + tuning.OFFSET_PRIOR)
    return offsets * trust[:, None]


def _trust(gaps: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """Say how far to close each squared gap between a batch and the others in a cell.

    A gap far wider than the batch shows in its other cells is more likely one between two classes.
    So a batch that is mixed in most cells is left alone in the rest.
    """
    rising = np.argsort(gaps)
    below = np.cumsum(overlaps[rising])
    median = gaps[rising[np.argmax(below >= below[-1] / 2)]]
    limit = tuning.UNUSUAL_GAP * median + 1e-12
    return (limit / np.hypot(limit, gaps)) ** 2
