"""A fit as a function that places new objects, here or in another process."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._features import Batches, Features, correct_new, match_views, scale_new, with_new_batches
from .._graph import Learned, batches, reconstruct_others
from .._input import Views
from .._utils import Rows, in_threads, progress_bar, require_memory, single_blas, warn
from .focal import BYTES_PER_OBJECT
from .model import Model
from .outliers import Misfit

_FEWEST_IN_COHORT = 10
_SHRUNK = 1e-3  # of the fitted variance. In smaller units, distinct objects fall on one point


class Predictor(NamedTuple):
    """Gives new objects their masses and their novelty."""

    learned: Learned
    model: Model

    def __call__(
        self,
        given: Views,
        codes: np.ndarray | None,
        n_threads: int,
        progress: bool | None,
        *,
        check_cohort: bool = True,
    ) -> tuple[sp.csr_array, np.ndarray]:
        """Place objects whose batches have these `codes`; warn if they do not fit as a whole."""
        learned, model = self
        features = learned.features
        n = len(given.present)
        matched = match_views(features.measured, given)
        require_memory(n * BYTES_PER_OBJECT, f"Predicting {n} objects", "predict fewer at a time")

        def place(batch: slice) -> tuple[sp.csr_array, np.ndarray, str]:
            views, present = scale_new(features.measured, matched, batch, 1)
            if codes is not None:
                views = correct_new(features, views, codes[batch])
            links = reconstruct_others(learned, views)
            masses, misfit = model.place(features, views, present, links)
            is_checked = check_cohort and model.extents and not batch.start
            complaint = _complaint(features, model, views, present, misfit) if is_checked else ""
            return masses, misfit.scores, complaint

        parts = batches(0, n)
        found = progress_bar(
            in_threads(place, parts, n_threads), "Predicting", progress, len(parts)
        )
        with single_blas():
            masses, misfits, complaints = zip(*found, strict=True)
        if complaints[0]:
            warn(complaints[0])
        return sp.csr_array(sp.vstack(masses)), model.novelty(np.concatenate(misfits))

    @property
    def fitted(self) -> Batches | None:
        """The batches and covariates that the fit removed."""
        removal = self.learned.features.removal
        return removal.batches if removal else None

    def codes_of(self, new: Batches | None) -> np.ndarray | None:
        """Return the fitted numbers of new objects' batches, or -1, and then their covariates."""
        return new.renamed(self.fitted.names).design if new and self.fitted else None

    def lacks(self, new: Batches) -> bool:
        """Say whether some of these batches were not fitted."""
        pairs = zip(new.names, self.fitted.names, strict=True) if self.fitted else ()
        return any(set(names) - set(old) for names, old in pairs)

    def with_batches(self, views: Views, new: Batches, n_threads: int) -> "Predictor":
        """Learn, from these objects, the effects of the batches that it `lacks`."""
        features = self.learned.features
        if features.removal is None or not self.lacks(new):
            return self
        matched = match_views(features.measured, views)
        with single_blas():
            removal = with_new_batches(features.removal, matched, new, n_threads)
        learned = replace(self.learned, features=replace(features, removal=removal))
        return Predictor(learned, self.model)


def _complaint(
    features: Features, model: Model, views: Sequence[Rows], present: np.ndarray, misfit: Misfit
) -> str:
    """Say what is wrong with some new objects as a whole, if anything."""
    if features.removal:
        present = present.max(axis=1, keepdims=True)
    odd = []
    for s, (view, rows) in enumerate(zip(features.views, views, strict=True)):
        if (has := present[:, s]).sum() >= _FEWEST_IN_COHORT and view.present.any():
            fitted = view.rows[np.flatnonzero(view.present)[: len(rows)]]
            has_shrunk = 0 < _variance(rows[has]) < _SHRUNK * _variance(fitted)
            is_far = 2 * misfit.far[has, s].mean() > 1
            radius = np.median(model.extents[s].radii(view.scaler, rows[has]))
            # In a few columns, one tight cluster may well be that small.
            if is_far or radius > 2 or (has_shrunk and rows.width > _FEWEST_IN_COHORT):
                odd.append(view.name)
    if odd:
        return (
            f"the new objects as a whole do not fit view(s) {sorted(odd)}: check that they are in "
            "the fitted units, and were processed alike"
        )
    share = np.mean(2 * misfit.outlying > 1)
    if len(present) >= _FEWEST_IN_COHORT and 2 * share > 1:
        return (
            f"{share:.0%} of the new objects fit no cluster: they are of other kinds, or were not "
            "processed as the fitted ones were"
        )
    return ""


def _variance(rows: Rows) -> float:
    mean = rows.combine(np.full((len(rows), 1), 1 / len(rows)))
    return float(rows.squared_norms().mean() - rows.along(mean).mean())
