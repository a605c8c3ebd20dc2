"""The leading principal components of scaled rows, dense or sparse."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from .blocks import gram, tall_product, whitener
from .rows import Rows
from .threads import even_slices, in_threads

_OVERSAMPLING = 8
_HALVED = 4000  # rows, from which two threads share the products


class Components(NamedTuple):
    """Falling sums of squares, and orthonormal scores equal to ``rows.along(axes) - offset``."""

    variances: np.ndarray
    scores: np.ndarray
    axes: np.ndarray
    offset: np.ndarray

    @property
    def coordinates(self) -> np.ndarray:
        """The scores at their own spread, so that distances are those of the rows."""
        return self.scores * np.sqrt(self.variances)

    @property
    def projections(self) -> np.ndarray:
        """The coordinates with their mean left in, so that inner products are those of the rows."""
        return (self.scores + self.offset.astype(np.float32)) * np.sqrt(self.variances)

    def coordinates_of(self, rows: Rows) -> np.ndarray:
        """Return the coordinates of other rows."""
        scores = rows.along(self.axes) - self.offset.astype(np.float32)
        return scores * np.sqrt(self.variances)


def random_start(n: int, count: int, seed: int = 1) -> np.ndarray:
    """Return columns of about unit length, for when nothing is known of the components."""
    return np.random.default_rng(seed).standard_normal((n, count), np.float32) / np.float32(
        np.sqrt(n)
    )


def principal_components(rows: Rows, start: np.ndarray, n_threads: int = 1) -> Components:
    """Approximate the centred rows' Gram matrix on the span that it makes of `start`."""
    # Each piece has axes of its own until they are added up, so there are only two.
    pieces = [(rows[part], part) for part in even_slices(len(rows), 1 + (len(rows) >= _HALVED))]
    images = np.hstack([start, random_start(len(rows), _OVERSAMPLING, 0)])
    for _ in range(2):
        images -= images.mean(axis=0)
        probes = tall_product(images, whitener(gram(images, images, precise=True), 1e-10)[1])
        probes -= probes.mean(axis=0)
        axes, images = _there_and_back(pieces, probes, n_threads)
        offset = images.mean(axis=0)
        images -= offset
    to_features = whitener(gram(probes, images), 1e-5)[1]
    features = tall_product(images, to_features)
    variances, to_components = whitener(gram(features, features), 1e-5)
    turn = to_features @ to_components
    scores = tall_product(features, to_components)
    return Components(variances, scores, tall_product(axes, turn), offset @ turn)


def _there_and_back(
    pieces: list[tuple[Rows, slice]], probes: np.ndarray, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the axes that `probes` combine the rows into, and the rows along those axes."""
    sums = in_threads(lambda piece: piece[0].combine(probes[piece[1]]), pieces, n_threads)
    axes = reduce(np.add, sums)
    images = in_threads(lambda piece: piece[0].along(axes), pieces, n_threads)
    return axes, np.vstack(list(images))
