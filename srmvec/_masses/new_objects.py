"""Give masses to new objects, and say if they are of a kind that the fit has not seen."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse as sp

from .._features import Features, correct_new, match_views, scale_new
from .._graph import Learned, batches, reconstruct_others
from .._input import Views
from .._utils import Rows, in_threads, progress_bar, require_memory, warn
from .families import bytes_per_object
from .model import Model
from .outliers import usual_distances
from .placing import Placed, Placer

_FEWEST_IN_COHORT = 10


def predict_masses(
    learned: Learned,
    model: Model,
    given: Views,
    codes: np.ndarray | None,
    n_threads: int,
    progress: bool | None,
    *,
    check_cohort: bool = True,
) -> tuple[sp.csr_array, np.ndarray]:
    """Return new objects' masses and novelty, with a warning if they do not fit as a whole.

    `codes` are the objects' batches, if the fit had any.
    """
    features = learned.features
    n = len(given.present)
    matched = match_views(features.measured, given)
    need = n * bytes_per_object(len(model.focal))
    require_memory(need, f"Predicting {n} objects", "predict fewer at a time")
    placer, cohort = Placer(learned, model), []

    def place(batch: slice) -> Placed:
        views, present = scale_new(features.measured, matched, batch, 1)
        if codes is not None:
            views = correct_new(features, views, codes[batch])
        placed = placer(views, present, reconstruct_others(learned, views))
        if check_cohort and model.extents and not batch.start:
            cohort.append((views, present, placed))
        return placed

    parts = batches(0, n)
    found = list(
        progress_bar(in_threads(place, parts, n_threads), "Predicting", progress, len(parts))
    )
    if cohort:
        _check_cohort(features, model, *cohort[0])
    misfits = np.concatenate([each.strangeness.misfits for each in found])
    return sp.csr_array(sp.vstack([each.masses for each in found])), model.novelty(misfits)


def _check_cohort(
    features: Features, model: Model, views: Sequence[Rows], present: np.ndarray, placed: Placed
) -> None:
    far, outlying, _ = placed.strangeness
    if features.removal:
        present = present.max(axis=1, keepdims=True)
    odd = []
    for s, (view, rows) in enumerate(zip(features.views, views, strict=True)):
        if (has := present[:, s]).sum() >= _FEWEST_IN_COHORT and view.present.any():
            fitted = view.rows[np.flatnonzero(view.present)[:2000]]
            # In smaller units, distinct objects all fall on one point.
            has_shrunk = 0 < _variance(rows[has]) < 1e-3 * _variance(fitted) and rows.width > 10
            radii = usual_distances(view.scaler, model.extents[s], rows[has])
            if far[has, s].mean() > 0.5 or np.median(radii) > 2 or has_shrunk:
                odd.append(view.name)
    if odd:
        warn(
            f"the new objects as a whole do not fit view(s) {sorted(odd)}: check that they are in "
            "the fitted units, and were processed alike"
        )
    elif len(outlying) >= _FEWEST_IN_COHORT and (share := np.mean(outlying > 0.5)) > 0.5:
        warn(
            f"{share:.0%} of the new objects fit no cluster: they are of other kinds, or were not "
            "processed as the fitted ones were"
        )


def _variance(rows: Rows) -> float:
    mean = rows.combine(np.full((len(rows), 1), 1 / len(rows)))
    return float(rows.squared_norms().mean() - rows.along(mean).mean())
