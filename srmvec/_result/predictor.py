"""A fitted result as a function that places new objects, here or in another process."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from .._features import Batches, check_new_batches, match_views, with_new_batches
from .._graph import Learned
from .._input import Views
from .._masses import Model, predict_masses
from .._utils import check_type, single_blas
from .clustering import Clustering


class Predictor(NamedTuple):
    """Gives new objects their masses and their novelty."""

    learned: Learned
    model: Model

    def __call__(
        self,
        views: Views,
        codes: np.ndarray | None,
        n_threads: int,
        progress: bool | None,
        *,
        check_cohort: bool = True,
    ) -> tuple[sp.csr_array, np.ndarray]:
        with single_blas():
            return predict_masses(
                *self, views, codes, n_threads, progress, check_cohort=check_cohort
            )

    def check(self, views: Views) -> None:
        """Refuse views that are not the fitted ones."""
        match_views(self.learned.features.measured, views)

    def check_batches(
        self,
        batch: Any,
        ids: np.ndarray | None,
        n: int,
        covariates: Any = None,
        indexed: bool = True,
    ) -> Batches | None:
        """Match `batch` and `covariates` to new objects, and to the fitted columns."""
        removal = self.learned.features.removal
        return check_new_batches(
            batch, ids, n, removal.batches if removal else None, covariates, indexed
        )

    def codes_of(self, batches: Batches | None) -> np.ndarray | None:
        """Return the fitted numbers of new objects' batches, or -1, and then their covariates."""
        removal = self.learned.features.removal
        return batches.renamed(removal.batches.names).design if batches and removal else None

    def lacks(self, batches: Batches) -> bool:
        """Say whether some of these batches were not fitted."""
        removal = self.learned.features.removal
        pairs = zip(batches.names, removal.batches.names, strict=True) if removal else ()
        return any(set(names) - set(fitted) for names, fitted in pairs)

    def with_batches(self, views: Views, batches: Batches | None, n_threads: int) -> "Predictor":
        """Learn, from these objects, the effects of the batches that were not fitted."""
        features = self.learned.features
        if batches is None or features.removal is None or not self.lacks(batches):
            return self
        matched = match_views(features.measured, views)
        with single_blas():
            removal = with_new_batches(features.removal, matched, batches, n_threads)
        learned = replace(self.learned, features=replace(features, removal=removal))
        return Predictor(learned, self.model)

    def portable(self) -> "Predictor":
        """Keep only what new objects need, to be sent to another process."""
        return Predictor(self.learned.of_landmarks(), self.model)


def predictor(result: Clustering) -> Predictor:
    """Return what `predict` and `srmvec.distributed` need."""
    check_type("result", result, Clustering)
    if not result.affinity.view_names:
        raise ValueError("a result from a precomputed matrix has no views to compare objects in")
    if result.affinity.spatial is not None and result.affinity.link_say:
        raise ValueError(
            "a cell's region depends on the cells around it, so it cannot be predicted alone: "
            "give the old and the new sections, with their coordinates, to srmvec.update"
        )
    return Predictor(result.affinity._learned, result._model)
