"""The landmarks as the tests need them: off the sphere, and with discrete values dithered."""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._features import PROJECTED, Features, View, unprojected
from .._utils import Rows, in_threads, shared_slices, side_by_side

_MANY_GAPS = 0.2  # of a view's columns
_STEP_SAMPLE = 200  # objects, among which a column's step is measured


class Points(NamedTuple):
    """The landmarks' coordinates, in random order, and which landmarks lack little or no data."""

    x: np.ndarray
    is_complete: np.ndarray

    def testable(self, members: np.ndarray) -> np.ndarray:
        """Leave out the objects that lack a view, unless most do: what stands in is a mean."""
        complete = members[self.is_complete[members]]
        return complete if 2 * len(complete) > len(members) else members


def points_of(features: Features, seed: int, n_threads: int) -> Points:
    """Place the landmarks along the features' components, as they were before the projection.

    The projection onto the sphere bends a Gaussian, and can give a heavy tail a second mode.
    """
    landmarks = slice(features.n_landmarks)
    components = features.components(n_threads)
    axes = components.axes * np.sqrt(components.variances)

    def flat(objects: slice) -> Rows:
        return side_by_side([_flat(view, objects) for view in features.views], features.weights)

    parts = shared_slices(features.n_landmarks)
    x = np.vstack(list(in_threads(lambda part: flat(part).along(axes), parts, n_threads)))
    sample = flat(slice(min(_STEP_SAMPLE, len(x)))).dense
    x += _dither(sample, axes[: sample.shape[1]], len(x), np.random.default_rng(seed))
    counted = features.measured.weights > 0.01 * features.measured.weights.max()
    lacks_view = ~features.present(landmarks)[:, counted].all(axis=1)
    has_gaps = np.any([_has_gaps(view, landmarks) for view in features.measured.views], axis=0)
    return Points(x, ~(lacks_view | has_gaps))


def _has_gaps(view: View, objects: slice) -> np.ndarray:
    """Mark the objects with many unknown entries, which the scaling put exactly at the mean."""
    dense = view.rows.dense[objects]
    if view.scaler.kind not in PROJECTED or view.rows.sparse.nnz:
        return np.zeros(len(dense), bool)
    at_mean = np.count_nonzero(dense == 0, axis=1)
    return at_mean - at_mean.min() > _MANY_GAPS * dense.shape[1]


def _flat(view: View, objects: slice) -> Rows:
    if view.scaler.kind not in PROJECTED:
        return view.rows[objects]
    rows, shrink = unprojected(view.scaler, view.rows[objects])
    stretch = (1 / shrink).astype(np.float32)[:, None]
    sparse = sp.csr_array(rows.sparse.multiply(stretch))
    return Rows(rows.dense * stretch * np.abs(rows.signs), sparse, rows.signs)


def _dither(sample: np.ndarray, axes: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return n rows of Gaussian noise along `axes`, of half a step in each of the sample's columns.

    That is the least which closes the valleys between a column's values. A continuous column has
    next to no step.
    """
    values = np.sort(sample, axis=0)
    gaps = np.diff(values, axis=0)
    is_step = gaps > 1e-5 * np.abs(values).max(axis=0, initial=0)
    steps = np.ma.median(np.ma.array(gaps, mask=~is_step), axis=0).filled(0) if gaps.size else 0
    spread = (axes.T * (steps / 2)).astype(float)
    variances, directions = np.linalg.eigh(spread @ spread.T)
    root = directions * np.sqrt(np.maximum(variances, 0)) @ directions.T
    return rng.standard_normal((n, len(root)), np.float32) @ root.astype(np.float32)
