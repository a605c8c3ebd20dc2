"""Spread labels by Gaussian-process regression, on a kernel that the draws make."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._ensemble import BasePartition
from .._utils import short_slices

_VOTERS = 40  # draws
_TEMPERATURE = 0.44  # of their weights: far above the chart's, so that many counts have a say
_NOISE = 0.1  # of a label, as a share of the kernel's diagonal
_POOL = 1500  # objects among which questions are chosen


class Kernel:
    """Two objects are alike as far as the draws put them together and their features agree."""

    def __init__(self, z: np.ndarray, scored: Sequence[BasePartition]) -> None:
        self._z = z
        best = sorted(scored, key=lambda each: -each.score)[:_VOTERS]
        self._partitions = [each.labels.astype(np.int32) for each in best]
        weights = np.exp([(each.score - best[0].score) / _TEMPERATURE for each in best])
        self._weights = (weights / weights.sum()).astype(np.float32)

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the likeness of each of the first landmarks to each of the second, up to 1."""
        alike = np.exp(2 * (self._z[first] @ self._z[second].T - 1))
        for labels, weight in zip(self._partitions, self._weights, strict=True):
            alike += weight * (labels[first, None] == labels[second])
        return alike / 2


class Spread(NamedTuple):
    """Each landmark's score for each class, and the share of its variance that labels explain.

    `contradicted` marks the labels that all the others together speak against.
    """

    scores: np.ndarray
    explained: np.ndarray
    contradicted: np.ndarray


def spread(kernel: Kernel, n: int, labelled: np.ndarray, classes: np.ndarray) -> Spread:
    """Regress the classes' indicators. A label that the others contradict is given little say."""
    targets, gram = np.eye(classes.max() + 1)[classes], kernel(labelled, labelled).astype(float)
    inverse = _inverse(gram, np.full(len(gram), _NOISE))
    left_out = targets - inverse @ targets / inverse.diagonal()[:, None]
    own = left_out[np.arange(len(classes)), classes]
    contradicted = left_out.max(axis=1) - own > np.where(
        np.bincount(classes)[classes] > 1, 0.7, 0.85
    )
    inverse = _inverse(gram, np.where(contradicted, 10 * _NOISE, _NOISE))
    scores, explained = np.empty((n, targets.shape[1]), np.float32), np.empty(n)
    for part in short_slices(n, 2 * len(gram) * (len(gram) + 50 * _VOTERS)):
        alike = kernel(np.arange(n)[part], labelled)
        weights = alike @ inverse
        scores[part], explained[part] = weights @ targets, (weights * alike).sum(axis=1)
    return Spread(scores, explained, contradicted)


def most_telling(
    kernel: Kernel, labelled: np.ndarray, asked: np.ndarray, doubt: np.ndarray, count: int
) -> np.ndarray:
    """Choose landmarks, one by one, to take most variance off the objects that are in `doubt`."""
    pool = np.flatnonzero(~asked)[: max(_POOL, 2 * count)]
    covariance = kernel(pool, pool)
    if labelled.size:
        alike = kernel(pool, labelled)
        covariance -= (
            alike @ _inverse(kernel(labelled, labelled), np.full(len(labelled), _NOISE)) @ alike.T
        )
    chosen: list[int] = []
    weights = doubt[pool].astype(np.float32)
    for _ in range(min(count, len(pool))):
        variances = covariance.diagonal() + np.float32(_NOISE)
        gains = np.square(covariance) @ weights / variances
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        covariance -= np.outer(covariance[best], covariance[best] / variances[best])
    return pool[chosen]


def _inverse(gram: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return cho_solve(cho_factor(gram + np.diag(noise)), np.eye(len(gram)))
