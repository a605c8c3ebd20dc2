"""Lay the objects out in two dimensions, whichever library draws them."""

import numpy as np

from .._result import Clustering, facts_of
from .._runtime import require


def sample_rows(result: Clustering, most: int, rng: np.random.Generator) -> np.ndarray:
    """Choose distinct landmarks: the centres that are among them, and then others at random."""
    facts = facts_of(result)
    centers = facts.first_copy[result.centers]
    others = rng.permutation(facts.landmarks[~np.isin(facts.landmarks, centers)])
    return np.concatenate([centers[np.isin(centers, facts.landmarks)], others])[:most]


def tsne(z: np.ndarray, u: int, rng: np.random.Generator) -> np.ndarray:
    """Map unit rows. Half their squared distance, which t-SNE works on, is the learned one."""
    if len(z) < 4:  # too few for t-SNE, and a map can hold three distances exactly
        left, spread, _ = np.linalg.svd(z - z.mean(axis=0), full_matrices=False)
        return np.pad(left * spread, ((0, 0), (0, 2)))[:, :2]
    z = np.pad(z, ((0, 0), (0, max(2 - z.shape[1], 0))))
    # Were it above the clusters' size, each would shrink to a dot.
    perplexity = min(np.clip(len(z) / u / 3, 5, 30), (len(z) - 1) / 3)
    model = require("sklearn.manifold", "plot").TSNE(
        perplexity=perplexity, random_state=int(rng.integers(2**31))
    )
    return model.fit_transform(z + rng.normal(0, 1e-6, z.shape))  # its start needs some spread


def cluster_colors(points: np.ndarray, labels: np.ndarray, u: int, n_colors: int) -> np.ndarray:
    """Choose each cluster's colour. Where they must repeat, take the one last used furthest off."""
    if u <= n_colors:
        return np.arange(u)
    present, firsts = np.unique(labels, return_index=True)
    chosen, room = np.zeros(u, dtype=int), np.full((n_colors, u), np.inf)
    for cluster, point in zip(present, points[firsts], strict=True):
        color = chosen[cluster] = room[:, cluster].argmax()
        distances = np.linalg.norm(points[firsts] - point, axis=1)
        room[color, present] = np.minimum(room[color, present], distances)
    return chosen
