"""Give masses to new objects, and say if they are of a kind that the fit has not seen."""

from collections.abc import Sequence

import numpy as np

from .._affinity import BATCH, Learned, reconstruct_others
from .._linalg import Rows
from .._runtime import progress_bar, require_memory, warn
from .._views import Space, Views, match_views, scale_new
from .model import Model
from .outliers import far_views, novelty, outlier_scores

_FEWEST_IN_COHORT = 10


def predict_masses(
    learned: Learned, model: Model, given: Views, n_threads: int, progress: bool | None
) -> np.ndarray:
    """Return the masses of new objects, with a warning if they do not fit as a whole."""
    space, n, f = learned.space, len(given.present), len(model.focal)
    matched, need = match_views(space, given), 8 * f * (n + 7 * min(n, BATCH))
    require_memory(need, f"Predicting {n} objects", "predict fewer at a time")
    masses = np.empty((n, f))
    for first in progress_bar(range(0, n, BATCH), "Predicting", progress):
        batch = slice(first, min(first + BATCH, n))
        views, present = scale_new(space, matched, batch, n_threads)
        links = reconstruct_others(views, space, learned.settings, n_threads)
        masses[batch] = model.extend(space, links, views, n_threads)
        far, radii = far_views(space, model.extents, views)
        outlying = outlier_scores(space, far, present)
        if model.extents:
            outlying = np.maximum(
                outlying, novelty(learned, views, links, n_threads) * present.any(axis=1)
            )
        model.discount(masses[batch], space, outlying, present)
        if model.extents and not first:
            _check_cohort(space, views, present, far, radii, outlying)
    return masses


def _check_cohort(
    space: Space,
    views: Sequence[Rows],
    present: np.ndarray,
    far: np.ndarray,
    radii: np.ndarray,
    outlying: np.ndarray,
) -> None:
    odd = []
    for s, (view, rows) in enumerate(zip(space.views, views, strict=True)):
        if (has := present[:, s]).sum() >= _FEWEST_IN_COHORT and view.present.any():
            fitted = view.rows[np.flatnonzero(view.present)[:2000]]
            # In smaller units, distinct objects all fall on one point.
            has_shrunk = 0 < _variance(rows[has]) < 1e-3 * _variance(fitted) and rows.width > 10
            if far[has, s].mean() > 0.5 or np.median(radii[has, s]) > 2 or has_shrunk:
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
