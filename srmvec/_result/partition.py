"""The result of `credal_partition` and of `predict`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy import sparse as sp

from .._input import ids_to_index
from .._masses import (
    Answers,
    DenseOnRequest,
    Masses,
    Solution,
    answer_sets,
    answers_of,
    best_masses,
    margins,
    mass_columns,
    per_cluster,
    probabilities,
)
from .._pipeline import Fit
from .._utils import check_real, require, require_memory
from .._wording import answer_words
from .affinity import Affinity

SURE = 0.9  # the probability that an answer holds, wherever the user gives none


@dataclass(frozen=True, eq=False, repr=False)
class CredalPartition:
    """One mass function per object, over sets of clusters.

    Mass on a single cluster is evidence for it, mass on several is doubt between them, and mass
    on the empty set is evidence that the object is in none. Properties are computed on each
    access, and their ties go to the first cluster or focal set.

    Attributes
    ----------
    masses : ndarray of shape (n, f)
        Each row is non-negative and sums to 1. The table is made when it is first asked for; with
        many objects and many clusters, use `sparse_masses`.
    focal_sets : ndarray of bool, shape (f, u)
        The clusters in each focal set, in the order of `srmvec.focal_sets`.
    stress : float
        The mean squared gap between two objects' conflict and what their distance calls for.
    rho : tuple of float
        The slope and intercept by which the conflict is rescaled; (1, 0) where it is not.
    trace : ndarray
        The solver's objective at the start and after each iteration.
    converged : bool
        Whether the solver ran, and met its tolerance.
    ids : ndarray of shape (n,), or None
        The objects' names, if they have any.
    cluster_names : ndarray of shape (u,), or None
        Each cluster's name, or None for one without; None if no cluster has a name.
    """

    masses: np.ndarray
    focal_sets: np.ndarray
    stress: float
    rho: tuple[float, float]
    trace: np.ndarray
    converged: bool
    ids: np.ndarray | None = None
    cluster_names: np.ndarray | None = None
    _novelty: np.ndarray | None = None

    @classmethod
    def _of(
        cls,
        solution: Solution,
        focal: np.ndarray,
        ids: np.ndarray | None,
        names: np.ndarray | None = None,
    ) -> "CredalPartition":
        fit = solution.stress, solution.rho, solution.trace, bool(solution.converged)
        return cls(cast(np.ndarray, solution.masses), focal, *fit, ids, names)

    @classmethod
    def _fitted(
        cls, fit: Fit, affinity: Affinity, names: np.ndarray | None = None
    ) -> "CredalPartition":
        partition = cls._of(fit.solution, fit.model.focal, affinity.ids, names)
        return partition._changed(_novelty=fit.model.fitted_novelty(affinity._learned))

    def _changed(self, **changes: Any) -> "CredalPartition":
        """Do as `replace` does, which would read `masses` and so make them dense."""
        return replace(self, masses=cast(np.ndarray, self._masses), **changes)

    def __repr__(self) -> str:
        return (
            f"CredalPartition({self._masses.shape[0]} objects, {self.n_clusters} clusters, "
            f"{len(self.focal_sets)} focal sets, stress={self.stress:.3g}, "
            f"converged={self.converged})"
        )

    @property
    def n_clusters(self) -> int:
        """The number of clusters, u."""
        return self.focal_sets.shape[1]

    @property
    def sparse_masses(self) -> sp.csr_array:
        """`masses` as a sparse array, shape (n, f). An object has mass on only a few sets."""
        return sp.csr_array(self._masses, copy=True)

    @property
    def belief(self) -> np.ndarray:
        """The mass on each cluster alone, shape (n, u)."""
        return mass_columns(self._masses, slice(1, self.n_clusters + 1))

    @property
    def plausibility(self) -> np.ndarray:
        """The mass on the sets that hold each cluster, shape (n, u)."""
        return self._from_plausibility(lambda block: block)

    @property
    def plausibility_probability(self) -> np.ndarray:
        """Plausibilities scaled to sum to 1, shape (n, u); uniform if they are all 0."""
        return self._from_plausibility(probabilities)

    @property
    def pignistic(self) -> np.ndarray:
        """Each set's mass shared equally among its clusters and scaled to sum to 1, shape (n, u).

        It is uniform for an object whose mass is all on the empty set.
        """
        shares = 1 / np.maximum(self.focal_sets.sum(axis=1), 1)
        return per_cluster(self._masses, self.focal_sets, shares, probabilities)

    @property
    def labels(self) -> np.ndarray:
        """The most plausible cluster, shape (n,)."""
        return self._from_plausibility(lambda block: block.argmax(axis=1))

    @property
    def best_sets(self) -> np.ndarray:
        """The focal set of greatest mass, as booleans of shape (n, u)."""
        return self.focal_sets[best_masses(self._masses)[0]]

    @property
    def nondominated(self) -> np.ndarray:
        """The clusters that survive interval dominance, as booleans of shape (n, u).

        A cluster is ruled out when the belief in another exceeds its plausibility.
        """
        return self.plausibility >= self.belief.max(axis=1, keepdims=True)

    @property
    def lower_approximation(self) -> np.ndarray:
        """Whether each object's best set is that cluster alone, shape (n, u)."""
        best = self.best_sets
        return best & (best.sum(axis=1, keepdims=True) == 1)

    @property
    def upper_approximation(self) -> np.ndarray:
        """Whether each object's best set holds that cluster, shape (n, u)."""
        return self.best_sets

    @property
    def outliers(self) -> np.ndarray:
        """Whether the greatest mass is on the empty set, shape (n,)."""
        return best_masses(self._masses)[0] == 0

    @property
    def novelty(self) -> np.ndarray:
        """The share of the fitted objects that fit better, from 0 to 1; shape (n,).

        An object fits badly if it is unlike its nearest fitted one, or far from every cluster. The
        `outliers` are those that do so by a wide margin. It is 0 for an object without data, and
        NaN where there are no views to compare objects in, as with a precomputed matrix.
        """
        if self._novelty is None:
            return np.full(self._masses.shape[0], np.nan)
        return self._novelty.copy()

    @property
    def ignorance(self) -> np.ndarray:
        """The mass on the set of all clusters, shape (n,); 0 if there is only one cluster."""
        return mass_columns(self._masses, slice(-1, None))[:, 0] * (self.n_clusters > 1)

    @property
    def nonspecificity(self) -> np.ndarray:
        """The mean log size of the focal sets, weighted by mass, over log u; shape (n,).

        It runs from 0, for mass on single clusters, to 1. The empty set points to no cluster in
        particular, so it counts as the set of all clusters.
        """
        sizes = self.focal_sets.sum(axis=1)
        sizes[0] = self.n_clusters
        return np.minimum(self._masses @ np.log2(sizes) / np.log2(max(self.n_clusters, 2)), 1)

    @property
    def margin(self) -> np.ndarray:
        """The gap between the two highest plausibility-probabilities, shape (n,); 1 if u is 1."""
        return self._from_plausibility(margins)

    def answers(self, probability: float = SURE) -> np.ndarray:
        """Find, for each object, the fewest clusters that hold so much of its probability.

        An object is *sure* if its answer is one cluster. An answer always holds the object's own
        label, unless the object is an outlier: then it is empty.

        Parameters
        ----------
        probability : float in (0, 1]
            How much of the `pignistic` probability the answer must hold.

        Returns
        -------
        ndarray of bool, shape (n, u)
        """
        probability = check_real("probability", probability, 0, False, 1)
        n = self._masses.shape[0]
        require_memory(n * self.n_clusters, f"The answers of {n} objects", "use to_frame()")
        return answer_sets(self._masses, self.focal_sets, probability)

    def to_frame(self) -> Any:
        """Tabulate the objects, by ID if they have any. Needs pandas.

        Returns
        -------
        DataFrame
            With columns `label`; `decision`, the set of greatest mass as a tuple of clusters,
            empty for an outlier; its `mass`; `ignorance`; `margin`; `answer`, which is `answers` in
            a few words; if clusters have names, the `name` of the object's cluster; the
            `probability` of that cluster; the `second` likeliest cluster, or -1 if there is
            only one, with its `second_probability`; and the `novelty`.
        """
        pandas = require("pandas", "io")
        sets = pandas.Series([tuple(np.flatnonzero(row).tolist()) for row in self.focal_sets])
        best, mass = best_masses(self._masses)
        answers = self._answers
        columns = {
            "label": answers.clusters[:, 0],
            "decision": sets.to_numpy()[best],
            "mass": mass,
            "ignorance": self.ignorance,
            "margin": self.margin,
            "answer": answer_words(answers, self.cluster_names, self.n_clusters),
        }
        if self.cluster_names is not None:
            columns["name"] = self.cluster_names[columns["label"]]
        columns["probability"] = answers.probabilities[:, 0]
        columns["second"] = answers.clusters[:, 1]
        columns["second_probability"] = answers.probabilities[:, 1]
        columns["novelty"] = self.novelty
        return pandas.DataFrame(columns, index=ids_to_index(self.ids, len(best)))

    @property
    def _answers(self) -> Answers:
        return answers_of(self._masses, self.focal_sets, SURE)

    @property
    def _masses(self) -> Masses:
        return vars(self)["masses"]

    def _from_plausibility(self, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return per_cluster(self._masses, self.focal_sets, np.ones(len(self.focal_sets)), reduce)


# In the class's body, it would be taken for the field's default.
setattr(CredalPartition, "masses", DenseOnRequest())  # noqa: B010


def answer_sizes(partition: CredalPartition) -> np.ndarray:
    """Return ``partition.answers().sum(axis=1)``, without that table: 1 if sure, 0 if outlying."""
    return partition._answers.sizes
