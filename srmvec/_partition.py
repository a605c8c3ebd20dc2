"""The credal partition, and the simpler partitions that follow from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ._extras import require

_BLOCK = 1024  # rows of masses that are transposed at a time


@dataclass(frozen=True, eq=False, repr=False)
class CredalPartition:
    """One mass function per object, over sets of clusters.

    Mass on a single cluster is evidence for it, mass on several is doubt between them, and mass
    on the empty set is evidence that the object is in none. Properties are computed on each
    access, and their ties go to the first cluster or focal set.

    Attributes
    ----------
    masses : ndarray of shape (n, f)
        Each row is non-negative and sums to 1.
    focal_sets : ndarray of bool, shape (f, u)
        The clusters in each focal set, in the order of `srmvec.focal_sets`.
    stress : float
        The mean squared gap between two objects' distance and their rescaled conflict.
    rho : tuple of float
        The slope and intercept of that rescaling.
    trace : ndarray
        The solver's objective at the start and after each iteration.
    converged : bool
        Whether the solver met its tolerance.
    ids : ndarray of shape (n,), or None
        The objects' names, if they have any.
    """

    masses: np.ndarray
    focal_sets: np.ndarray
    stress: float
    rho: tuple[float, float]
    trace: np.ndarray
    converged: bool
    ids: np.ndarray | None = None

    def __repr__(self) -> str:
        return (
            f"CredalPartition({len(self.masses)} objects, {self.n_clusters} clusters, "
            f"{len(self.focal_sets)} focal sets, stress={self.stress:.3g}, "
            f"converged={self.converged})"
        )

    @property
    def n_clusters(self) -> int:
        """The number of clusters, u."""
        return self.focal_sets.shape[1]

    @property
    def belief(self) -> np.ndarray:
        """The mass on each cluster alone, shape (n, u)."""
        return self.masses[:, 1 : self.n_clusters + 1].copy()

    @property
    def plausibility(self) -> np.ndarray:
        """The mass on the sets that hold each cluster, shape (n, u)."""
        return self._per_cluster(np.ones(len(self.focal_sets)))

    @property
    def plausibility_probability(self) -> np.ndarray:
        """Plausibilities scaled to sum to 1, shape (n, u); uniform if they are all 0."""
        return _probabilities(self.plausibility)

    @property
    def pignistic(self) -> np.ndarray:
        """Each set's mass shared equally among its clusters and scaled to sum to 1, shape (n, u).

        It is uniform for an object whose mass is all on the empty set.
        """
        return _probabilities(self._per_cluster(1 / np.maximum(self.focal_sets.sum(axis=1), 1)))

    @property
    def labels(self) -> np.ndarray:
        """The most plausible cluster, shape (n,)."""
        return self.plausibility.argmax(axis=1)

    @property
    def best_sets(self) -> np.ndarray:
        """The focal set of greatest mass, as booleans of shape (n, u)."""
        return self.focal_sets[self.masses.argmax(axis=1)]

    @property
    def nondominated(self) -> np.ndarray:
        """The clusters that survive interval dominance, as booleans of shape (n, u).

        A cluster is ruled out when the belief in another exceeds its plausibility.
        """
        return self.plausibility >= self.belief.max(axis=1, keepdims=True)

    @property
    def lower_approximation(self) -> np.ndarray:
        """Each cluster's sure members, whose best set is that cluster alone, shape (n, u)."""
        best = self.best_sets
        return best & (best.sum(axis=1, keepdims=True) == 1)

    @property
    def upper_approximation(self) -> np.ndarray:
        """Each cluster's possible members, whose best set holds that cluster, shape (n, u)."""
        return self.best_sets

    @property
    def outliers(self) -> np.ndarray:
        """Whether the greatest mass is on the empty set, shape (n,)."""
        return self.masses.argmax(axis=1) == 0

    @property
    def ignorance(self) -> np.ndarray:
        """The mass on the set of all clusters, shape (n,); 0 if there is only one cluster."""
        return self.masses[:, -1] * (self.n_clusters > 1)

    @property
    def nonspecificity(self) -> np.ndarray:
        """The mean log size of the focal sets, weighted by mass, over log u; shape (n,).

        It runs from 0, for mass on single clusters, to 1. The empty set points to no cluster in
        particular, so it counts as the set of all clusters.
        """
        sizes = self.focal_sets.sum(axis=1)
        sizes[0] = self.n_clusters
        return np.minimum(self.masses @ np.log2(sizes) / np.log2(max(self.n_clusters, 2)), 1)

    @property
    def margin(self) -> np.ndarray:
        """The gap between the two highest plausibility-probabilities, shape (n,); 1 if u is 1."""
        ranked = np.sort(self.plausibility_probability, axis=1)
        return ranked[:, -1] - (ranked[:, -2] if self.n_clusters > 1 else 0)

    def to_frame(self) -> Any:
        """Tabulate the objects, by ID if they have any. Needs pandas.

        Returns
        -------
        DataFrame
            With columns `label`; `decision`, the set of greatest mass as a tuple of clusters,
            empty for an outlier; its `mass`; `ignorance`; and `margin`.
        """
        pandas = require("pandas", "io")
        sets = pandas.Series([tuple(np.flatnonzero(row).tolist()) for row in self.focal_sets])
        columns = {
            "label": self.labels,
            "decision": sets.to_numpy()[self.masses.argmax(axis=1)],
            "mass": self.masses.max(axis=1),
            "ignorance": self.ignorance,
            "margin": self.margin,
        }
        return pandas.DataFrame(columns, index=self.ids).rename_axis("id")

    def _per_cluster(self, shares: np.ndarray) -> np.ndarray:
        """Give each cluster a share of the mass of each set that holds it.

        A sparse product adds in one order, so ties stay ties whatever BLAS and its threads do.
        """
        table = csr_array(self.focal_sets.T).multiply(shares).tocsr()
        out = np.empty((len(self.masses), self.n_clusters))
        for first in range(0, len(out), _BLOCK):
            out[first : first + _BLOCK] = (table @ self.masses[first : first + _BLOCK].T).T
        return out


def _probabilities(weights: np.ndarray) -> np.ndarray:
    totals = weights.sum(axis=1, keepdims=True)
    uniform = np.full(weights.shape, 1 / weights.shape[1])
    return np.divide(weights, totals, out=uniform, where=totals > 0)
