"""How far each view, taken alone, supports each object's cluster."""

import numpy as np

from .._utils import most_similar
from .features import Features


def view_support(
    features: Features, objects: np.ndarray, labels: np.ndarray, n_neighbors: int, n_threads: int
) -> np.ndarray:
    """Return the share of each object's neighbours in each view that have its label, or NaN."""
    support = np.full((len(objects), len(features.views)), np.nan)
    # In a small cluster, no view could find the usual number of neighbours among its members.
    sizes = np.bincount(labels[: features.n_landmarks], minlength=labels.max() + 1)
    wanted = np.clip(sizes - 1, 1, n_neighbors)
    for s, view in enumerate(features.views):
        asked = np.flatnonzero(view.present[objects] & (objects >= 0))
        pool, own = np.flatnonzero(view.present[: features.n_landmarks]), objects[asked, None]
        queries, k = view.rows[objects[asked]], wanted.max() + 1
        near = pool[most_similar(queries, view.rows[pool], k, n_threads)[0]]
        counted = (near != own) & (np.cumsum(near != own, axis=1) <= wanted[labels[own]])
        agree = (counted & (labels[near] == labels[own])).sum(axis=1)
        support[asked, s] = agree / np.maximum(counted.sum(axis=1), 1)
    return features.in_given_order(support)


def view_informativeness(
    features: Features, labels: np.ndarray, max_sample: int | None, n_threads: int
) -> np.ndarray:
    """Say how well each view alone tells the clusters apart: from 0, by chance, to nearly 1."""
    telling = np.zeros(len(features.views))
    if np.count_nonzero(features.weights) < 2:
        return telling
    for s, view in enumerate(features.views):
        some = np.flatnonzero(view.present[: len(labels)])[: (max_sample or 2 * len(labels)) // 2]
        if len(some) > 1:
            rows, own = view.rows[some], labels[some]
            near = most_similar(rows, rows, 3, n_threads, in_pool=True)[0]
            chance = np.sum((np.bincount(own) / len(own)) ** 2)
            telling[s] = (np.mean(own[near] == own[:, None]) - chance) / max(1 - chance, 1e-9)
    return telling.clip(0, 0.99)
