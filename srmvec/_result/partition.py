"""The result of `credal_partition` and of `predict`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._edits import numbers_of
from .._input import ids_to_index, keys_of, match_columns, rows_of_objects
from .._masses import (
    Solution,
    Table,
    check_masses,
    coarsen,
    conjunction,
    indicators,
    margins,
    matching_clusters,
    moved,
    probabilities,
)
from .._utils import check_choice, check_real, check_type, require_memory, row_shares
from .._wording import answer_words, some_objects
from .affinity import Frozen, read_only

SURE = 0.9  # the probability that an answer holds, wherever the user gives none


class _SparseMasses(Frozen):
    """Holds sparse masses, and makes them dense when they are first read."""

    _masses: sp.csr_array

    @cached_property
    def masses(self) -> np.ndarray:
        n, f = self._masses.shape
        need = n * f * self._masses.dtype.itemsize
        require_memory(need, f"A table of {n} x {f} masses", "use sparse_masses")
        return read_only(self._masses.toarray())


@dataclass(frozen=True, eq=False, repr=False)
class CredalPartition(_SparseMasses):
    """One mass function per object, over sets of clusters.

    Mass on a single cluster is evidence for it, mass on several is doubt between them, and mass
    on the empty set is evidence that the object is in none. Properties are computed on each
    access, and their ties go to the first cluster or focal set. Attributes cannot be changed.

    Attributes
    ----------
    masses : ndarray of shape (n, f)
        Each row is non-negative and sums to 1. The table is made when it is first asked for; with
        many objects and many clusters, use `sparse_masses`.
    focal_sets : ndarray of bool, shape (f, u)
        The clusters in each focal set, in the order of `srmvec.focal_sets`.
    stress : float
        The mean squared gap between two objects' conflict and what their distance calls for;
        NaN for masses that were given or combined.
    rho : tuple of float
        The slope and intercept by which the conflict is rescaled; (1, 0) where it is not.
    trace : ndarray
        The stress at the start and after each iteration.
    converged : bool
        Whether the solver ran, and met its tolerance.
    ids : ndarray of shape (n,), or None
        The objects' names, if they have any.
    cluster_names : ndarray of shape (u,), or None
        Each cluster's name, or None for one without; None if no cluster has a name.
    """

    masses: np.ndarray = field()  # or the inherited property would be taken for a default
    focal_sets: np.ndarray
    stress: float = np.nan
    rho: tuple[float, float] = (1.0, 0.0)
    trace: np.ndarray = field(default_factory=lambda: np.empty(0))
    converged: bool = False
    ids: np.ndarray | None = None
    cluster_names: np.ndarray | None = None
    _novelty: np.ndarray | None = None
    _by_plausibility: bool = False
    _names: np.ndarray = field(init=False)  # as `cluster_names`, but never None

    def __post_init__(self) -> None:
        vars(self)["_masses"] = sp.csr_array(vars(self).pop("masses"), dtype=float)
        # The clusters beyond the given names have none.
        names = np.full(self.n_clusters, None)
        if self.cluster_names is not None:
            names[: len(self.cluster_names)] = self.cluster_names
        has_names = any(name is not None for name in names)
        vars(self).update(_names=names, cluster_names=names if has_names else None)
        super().__post_init__()

    @classmethod
    def from_masses(
        cls, masses: Any, focal_sets: Any, *, ids: Any = None, cluster_names: Any = None
    ) -> "CredalPartition":
        """Make a partition of your own masses.

        Parameters
        ----------
        masses : array, sparse matrix or DataFrame of shape (n, f)
            Each row is non-negative and sums to 1. A DataFrame's index gives the IDs.
        focal_sets : array of shape (f, u), or list of sets
            The set that each column is on, in any order: a row of booleans or of 0 and 1, or a
            set of cluster numbers such as ``(0, 2)``.
        ids : sequence, optional
            A name for each object.
        cluster_names : sequence of str, optional
            A name, or None, for each cluster.

        Returns
        -------
        CredalPartition
            Its columns are in the order of `srmvec.focal_sets`, which adds the empty set, the
            single clusters and the set of all clusters where they are absent.

        Examples
        --------
        >>> partition = CredalPartition.from_masses([[0.5, 0.2, 0.3]], [(0,), (1,), (0, 1)])
        >>> partition.plausibility_of([0]).tolist()
        [0.8]
        """
        names = [] if cluster_names is None else list(cluster_names)
        table = check_masses(masses, focal_sets, len(names))
        n = table.masses.shape[0]
        if ids is not None:
            ids = np.fromiter(ids, object)
        elif hasattr(masses, "iloc"):
            keys = keys_of(masses.index)
            ids = keys if isinstance(keys, np.ndarray) else None
        if ids is not None and not len(set(ids.tolist())) == len(ids) == n:
            raise ValueError(f"ids must give each of the {n} objects a name of its own")
        named = [name for name in names if name is not None]
        if len(set(named)) < len(named):
            raise ValueError(f"cluster_names must all differ, unlike {names}")
        return cls(table.masses, table.focal, ids=ids, cluster_names=np.fromiter(names, object))

    @classmethod
    def _of(cls, solution: Solution, focal: np.ndarray, **fields: Any) -> "CredalPartition":
        masses, rho, trace, converged, _ = solution
        return cls(masses, focal, float(trace[-1]), rho, trace, bool(converged), **fields)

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
        return self._masses[:, 1 : self.n_clusters + 1].toarray()

    @property
    def plausibility(self) -> np.ndarray:
        """The mass on the sets that hold each cluster, shape (n, u)."""
        return self._table.per_cluster(lambda block: block)

    @property
    def plausibility_probability(self) -> np.ndarray:
        """Plausibilities scaled to sum to 1, shape (n, u); uniform if they are all 0."""
        return self._table.per_cluster(probabilities)

    @property
    def pignistic(self) -> np.ndarray:
        """Each set's mass shared equally among its clusters and scaled to sum to 1, shape (n, u).

        It is uniform for an object whose mass is all on the empty set.
        """
        return self._table.per_cluster(probabilities, divided=True)

    @property
    def labels(self) -> np.ndarray:
        """The most probable cluster, shape (n,); in the paper's preset, the most plausible.

        It is -1 where the masses favour no cluster at all, as for an object without data.
        """
        return self._table.labels

    @property
    def best_sets(self) -> np.ndarray:
        """The focal set of greatest mass, as booleans of shape (n, u)."""
        return self.focal_sets[self._table.best[0]]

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
        return self._table.best[0] == 0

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
        return self._masses[:, -1:].toarray()[:, 0] * (self.n_clusters > 1)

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
        return self._table.per_cluster(margins)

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
        need = 2 * n * self.n_clusters  # the blocks, and the table that they are stacked in
        require_memory(need, f"The answers of {n} objects", "use to_frame()")
        return self._table.answer_sets(probability)

    def belief_of(self, clusters: Iterable[Any]) -> np.ndarray:
        """Sum the masses that say the object is in one of these clusters.

        Those are the masses on their subsets, the empty set apart.

        Parameters
        ----------
        clusters : list of int or name
            The set of clusters.

        Returns
        -------
        ndarray of shape (n,)
        """
        sets = self.focal_sets
        return self._masses @ (sets.any(axis=1) & ~(sets @ ~self._set_of(clusters)))

    def plausibility_of(self, clusters: Iterable[Any]) -> np.ndarray:
        """Sum the masses that allow the object to be in one of these clusters.

        Those are the masses on the sets that hold at least one of them.

        Parameters
        ----------
        clusters : list of int or name
            The set of clusters.

        Returns
        -------
        ndarray of shape (n,)
        """
        return self._masses @ (self.focal_sets @ self._set_of(clusters))

    def discount(self, rate: Any) -> "CredalPartition":
        """Move a fraction of every mass to the set of all clusters, as for a doubtful source.

        Parameters
        ----------
        rate : float in [0, 1], or one for each object
            0 changes nothing, and 1 leaves only ignorance. A Series or a dict is matched by ID.

        Returns
        -------
        CredalPartition
        """
        n = self._masses.shape[0]
        if np.ndim(rate) or isinstance(rate, dict):
            rates = np.column_stack([*match_columns(rate, self.ids, n, "rate").values()])
            rates = rates.astype(float).ravel()
            if len(rates) != n or not ((rates >= 0) & (rates <= 1)).all():
                raise ValueError(f"rate must give each of the {n} objects a number from 0 to 1")
        else:
            rates = np.full(n, check_real("rate", rate, 0, True, 1))
        return replace(self, masses=moved(self._masses, np.zeros(n), rates))

    def combine(self, other: "CredalPartition", *, rule: str = "dempster") -> "CredalPartition":
        """Pool these masses with those of an independent source, such as another assay.

        The product of an object's masses on two sets goes to their intersection. What goes to the
        empty set is the *conflict*.

        Objects are matched by ID, or by row if either side has no IDs. Clusters are matched by
        name, or else by the best overlap of their members. But masses that were given keep their
        cluster numbers, unless their members plainly call for others.

        Parameters
        ----------
        other : CredalPartition
            Over as many clusters. An object that it lacks keeps the masses that it has here.
        rule : {"dempster", "conjunctive"}
            Dempster's rule drops the conflict and scales the rest to sum to 1. The conjunctive
            rule leaves it on the empty set.

        Returns
        -------
        CredalPartition
            Of this partition's objects and clusters, in their order.

        Raises
        ------
        ValueError
            Under Dempster's rule, if some object's masses are in total conflict.
        MemoryError
            At once, if the intersections cannot fit.
        """
        check_type("other", other, CredalPartition)
        check_choice("rule", rule, ("dempster", "conjunctive"))
        if other.n_clusters != self.n_clusters:
            raise ValueError(
                f"the partitions have {self.n_clusters} and {other.n_clusters} clusters: give both "
                "the same number, with result.at or result.merge"
            )
        length, f = other._masses.shape
        rows = rows_of_objects(other.ids, length, self.ids, self._masses.shape[0], "other")
        if (rows < 0).all():
            raise ValueError("the partitions have no ID in common")
        vacuous = indicators(np.array([f - 1]), f)  # for row -1
        theirs = Table(sp.vstack([other._masses, vacuous], format="csr")[rows], other.focal_sets)
        is_given = bool(np.isnan(self.stress + other.stress))
        numbers = matching_clusters(self._table, theirs, self._names, other._names, is_given)
        masses, focal, _ = conjunction(self._table, coarsen(theirs, numbers))
        if rule == "dempster":
            masses.data[masses.indices == 0] = 0
            masses.eliminate_zeros()
            if (conflicting := np.flatnonzero(np.diff(masses.indptr) == 0)).size:
                raise ValueError(
                    f"the masses of {len(conflicting)} object(s) are in total conflict "
                    f"({some_objects(conflicting, self.ids)}): discount one partition first, or "
                    'use rule="conjunctive"'
                )
        is_unnamed = [name is None for name in self._names]
        names = np.where(is_unnamed, other._names[numbers.argsort()], self._names)
        return CredalPartition(row_shares(masses), focal, ids=self.ids, cluster_names=names)

    def to_frame(self) -> Any:
        """Tabulate the objects, by ID if they have any.

        Returns
        -------
        DataFrame
            With columns `label`; `decision`, the set of greatest mass as a tuple of clusters,
            empty for an outlier; its `mass`; `ignorance`; `margin`; `answer`, which is `answers` in
            a few words; if clusters have names, the `name` of the object's cluster; the
            `probability` of that cluster; the `second` likeliest cluster, or -1 if there is
            only one, with its `second_probability`; and the `novelty`.
        """
        import pandas  # which a fit of arrays never loads

        sets = pandas.Series([tuple(np.flatnonzero(row).tolist()) for row in self.focal_sets])
        best, mass = self._table.best
        answers = self._table.answers(SURE)
        columns: dict[str, Any] = {
            "label": self.labels,
            "decision": sets.to_numpy()[best],
            "mass": mass,
            "ignorance": self.ignorance,
            "margin": self.margin,
            "answer": answer_words(answers, self._names),
        }
        if self.cluster_names is not None:
            columns["name"] = np.append(self.cluster_names, [None])[columns["label"]]
        columns["probability"] = answers.probabilities[:, 0]
        has_second = self.n_clusters > 1
        columns["second"] = answers.clusters[:, 1] if has_second else -1
        columns["second_probability"] = answers.probabilities[:, 1] if has_second else 0.0
        columns["novelty"] = self.novelty
        return pandas.DataFrame(columns, index=ids_to_index(self.ids, len(best)))

    @property
    def _table(self) -> Table:
        return Table(self._masses, self.focal_sets, self._by_plausibility)

    def _set_of(self, clusters: Iterable[Any]) -> np.ndarray:
        return np.isin(range(self.n_clusters), numbers_of(clusters, self._names))

    def _has_masses(self, masses: sp.csr_array) -> bool:
        return self._masses.shape == masses.shape and not (self._masses != masses).nnz


def answer_sizes(partition: CredalPartition) -> np.ndarray:
    """Return ``partition.answers().sum(axis=1)``, without that table: 1 if sure, 0 if outlying."""
    return partition._table.answers(SURE).sizes
