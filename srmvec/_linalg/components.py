"""The leading principal components of scaled rows, dense or sparse."""

from typing import NamedTuple

import numpy as np

from .blocks import gram, tall_product, whitener
from .rows import Rows


class Components(NamedTuple):
    """Falling sums of squares, and orthonormal scores equal to ``rows.along(axes) - offset``."""

    variances: np.ndarray
    scores: np.ndarray
    axes: np.ndarray
    offset: np.ndarray


def principal_components(rows: Rows, start: np.ndarray) -> Components:
    """Approximate the centred rows' Gram matrix on the span that it makes of `start`."""
    noise = np.random.default_rng(0).standard_normal((len(rows), 8), np.float32)
    images = np.hstack([start, noise / np.float32(np.sqrt(len(rows)))])
    for _ in range(2):
        images -= images.mean(axis=0)
        probes = tall_product(images, whitener(gram(images, images, precise=True), 1e-10)[1])
        probes -= probes.mean(axis=0)
        axes = rows.combine(probes)
        images = rows.along(axes)
        offset = images.mean(axis=0)
        images -= offset
    to_features = whitener(gram(probes, images), 1e-5)[1]
    features = tall_product(images, to_features)
    variances, to_components = whitener(gram(features, features), 1e-5)
    turn = to_features @ to_components
    scores = tall_product(features, to_components)
    return Components(variances, scores, tall_product(axes, turn), offset @ turn)
