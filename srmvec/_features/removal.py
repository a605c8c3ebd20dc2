"""Replace the views by one: their leading components, with the batches removed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse as sp

from .._utils import Rows, in_threads, side_by_side
from .batches import (
    Batches,
    add_batches,
    axes_within,
    balanced_sample,
    fit_effects,
    mixing,
    tuning,
    without_effects,
)
from .features import Features, Removal, View
from .new_objects import Matched, scale_new
from .scaling import PROJECTED, scale_view, unprojected

_NAME = "corrected components"
_BLOCK = 8192  # objects whose views are held side by side at once


def remove_batches(measured: Features, batches: Batches, seed: int, n_threads: int) -> Features:
    """Fit the batches' effects, and remove them. The objects must be in random order."""
    codes = batches.codes
    varied = codes[:, codes.max(axis=0) > 0]
    if not varied.size:  # the objects of all batches but one have no data
        return measured
    sample = balanced_sample(varied)
    rows = _joined(measured, measured.rows(sample))
    axes = axes_within(rows, varied[sample])
    if not axes.size:
        raise ValueError(
            "no batch holds two different objects, so removing the batches would leave nothing"
        )
    effects = fit_effects(rows.along(axes), codes[sample], seed)
    removal = Removal(measured, batches, axes, effects)

    def correct(block: slice) -> np.ndarray:
        return _corrected(removal, measured.rows(block), codes[block])

    x = np.vstack(list(in_threads(correct, _blocks(len(codes)), n_threads)))
    scaled = scale_view(x, np.ones(len(x), dtype=bool), "spread", None)
    view = View(_NAME, 0, None, *scaled, None, np.empty(0, complex))
    return Features((view,), np.ones(1), measured.n_landmarks, False, removal)


def correct_new(features: Features, views: list[Rows], codes: np.ndarray) -> list[Rows]:
    """Turn new objects' scaled views into the one view of features that have batches removed."""
    assert features.removal is not None
    x = _corrected(features.removal, views, codes)
    return [features.views[0].scaler.apply(x, np.ones(len(x), dtype=bool))[0]]


def with_new_batches(
    removal: Removal, matched: Matched, batches: Batches, seed: int, n_threads: int
) -> Removal:
    """Extend a removal to those batches of new objects that it has not seen."""
    fitted = removal.batches

    def project(block: slice) -> tuple[np.ndarray, np.ndarray]:
        views, present = scale_new(removal.measured, matched, block, 1)
        return _joined(removal.measured, views).along(removal.axes), present

    parts = in_threads(project, _blocks(len(batches.codes)), n_threads)
    x, present = map(np.vstack, zip(*parts, strict=True))
    # Sorted first, so that the sample does not depend on the order of the rows.
    rising = np.argsort(x[:, 0])
    objects = np.random.default_rng(seed).permutation(rising[present[rising].any(axis=1)])
    batches = batches.among(objects)
    names = tuple(
        tuple(dict.fromkeys(old + new))
        for old, new in zip(fitted.names, batches.names, strict=True)
    )
    codes = batches.numbered_as(names)
    sample = balanced_sample(codes)
    effects = add_batches(x[objects[sample]], codes[sample], removal.effects)
    return replace(removal, batches=fitted._replace(names=names), effects=effects)


def mixing_of(features: Features, column: int) -> tuple[float, float]:
    """Return how mixed the batches of one column are, before and after their removal."""
    assert features.removal is not None
    batch = features.removal.batches.codes[:, column]
    sample = np.flatnonzero(batch >= 0)[: tuning.MIXING_SAMPLE]
    measured = features.measured
    before = side_by_side(measured.rows(sample), measured.weights)
    (after,) = features.rows(sample)
    return mixing(before, batch[sample]), mixing(after, batch[sample])


def _blocks(n: int) -> list[slice]:
    return [slice(first, min(first + _BLOCK, n)) for first in range(0, n, _BLOCK)]


def _corrected(removal: Removal, views: Sequence[Rows], codes: np.ndarray) -> np.ndarray:
    x = _joined(removal.measured, views).along(removal.axes)
    return without_effects(x, codes, removal.effects)


def _joined(measured: Features, views: Sequence[Rows]) -> Rows:
    flat = [_flat(view, rows) for view, rows in zip(measured.views, views, strict=True)]
    return side_by_side(flat, measured.weights)


def _flat(view: View, rows: Rows) -> Rows:
    """Take rows off the sphere, on which one shift of a batch would be bent into many."""
    if view.scaler.kind not in PROJECTED or view.scaler.kind == "cosine":
        return rows
    rows, shrink = unprojected(view.scaler, rows)
    lengths = np.sqrt(np.maximum(rows.squared_norms(), 0))
    stretch = (1 / np.maximum(shrink, lengths / tuning.FARTHEST)).astype(np.float32)[:, None]
    return Rows(rows.dense * stretch, sp.csr_array(rows.sparse.multiply(stretch)), rows.signs)
