"""The frozen public results."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.sparse import csr_array

from ._affinity import Learned
from ._chart import check_count, rivals
from ._distance import Bases
from ._partition import ROWS_OF_IDS, Model, Solution
from ._runtime import Message, Option, check_real, check_type, require, resolve_threads, single_blas
from ._views import View, view_support

_BLOCK = 1024  # rows of masses that are transposed at a time
_MOST_LISTED = 20  # clusters in a summary


@dataclass(frozen=True, eq=False, repr=False)
class Affinity:
    """How much each object draws on each other to reconstruct itself. Made by `learn_affinity`.

    Attributes
    ----------
    view_weights : ndarray of shape (p,)
        Each view's weight; they sum to 1. Empty for a precomputed matrix.
    trace : ndarray
        The objective per object after each round of the solver.
    converged : bool
        Whether the solver met its tolerance.
    ids : ndarray of shape (n,), or None
        The objects' names, if the views had any.
    """

    view_weights: np.ndarray
    trace: np.ndarray
    converged: bool
    ids: np.ndarray | None
    _learned: Learned

    @classmethod
    def _of(cls, learned: Learned, ids: np.ndarray | None) -> "Affinity":
        return cls(learned.view_weights, learned.trace, learned.converged, ids, learned)

    def __repr__(self) -> str:
        pairs = zip(self.view_names, self.view_weights, strict=True)
        views = ", ".join(f"{name}={weight:.2f}" for name, weight in pairs) or "precomputed"
        return f"Affinity({len(self._learned.order.positions)} objects, {views})"

    @property
    def graph(self) -> sp.csr_array:
        """W, sparse and of shape (n, n): row i holds the weights that reconstruct object i.

        Identical objects share a row, and only the first of them has a column.
        """
        order = self._learned.order
        n, kept = len(order.positions), order.positions >= 0
        links = self._learned.graph.links[order.positions[kept]].tocoo()
        where = np.flatnonzero(kept)[links.row], order.rows[links.col]
        return sp.csr_array((links.data, where), (n, n))

    @property
    def view_names(self) -> tuple[str, ...]:
        """The views' names: the user's, or "view0", "view1" and so on."""
        return tuple(view.name for view in self._given_views)

    @property
    def scalings(self) -> tuple[str, ...]:
        """Each view's scaling: "counts", "standard", "none", or "unused" if it says nothing."""
        return tuple(view.scaler.kind for view in self._given_views)

    @property
    def approximations(self) -> tuple[str, ...]:
        """Which of "landmarks" (see `max_landmarks`) and "sample" (`max_sample`) are in use."""
        n, m = self._learned.graph.links.shape
        in_use = {"landmarks": m < n, "sample": (self._learned.settings.max_sample or n) < n}
        return tuple(name for name, used in in_use.items() if used)

    @property
    def _given_views(self) -> list[View]:
        return sorted(self._learned.space.views, key=lambda view: view.position)

    @cached_property
    def _bases(self) -> Bases:
        return Bases(self._learned)


@dataclass(frozen=True, eq=False, repr=False)
class DecisionChart:
    """Each object's claim to be a centre. Centres lie in the top right corner.

    Attributes
    ----------
    pos : ndarray of shape (n,)
        The combined evidence that the object is a centre, from 0 to 1.
    sep : ndarray of shape (n,)
        Its distance to the nearest object of higher Pos; for the highest, its largest distance.
    centers : ndarray of shape (u,)
        The suggested centres, as rows.
    ranking : ndarray
        The rows on the chart, by falling Pos x Sep. Repeats of an object, objects with no data
        and objects that are not landmarks are left off, and have Pos and Sep of 0.
    count_scores : dict of int to float
        The score of each count that was tried, best first. Empty if the count was given.
        One cluster has no score: it is chosen if the data pass for Gaussian, or all scores are low.
    clear_gap : bool or None
        Whether the count leads the runners-up by a tenth of their score; None if it was given.
    ids : ndarray of shape (n,), or None
        The objects' names, if they have any.
    """

    pos: np.ndarray
    sep: np.ndarray
    centers: np.ndarray
    ranking: np.ndarray
    count_scores: dict[int, float]
    clear_gap: bool | None
    ids: np.ndarray | None

    def __repr__(self) -> str:
        warning = ", no clear gap" if self.clear_gap is False else ""
        return f"DecisionChart({len(self.pos)} objects, {len(self.centers)} centres{warning})"

    @property
    def runners_up(self) -> dict[int, float]:
        """The three best other counts and their scores, skipping near misses of a better one."""
        return dict(list(rivals(self.count_scores, len(self.centers)).items())[:3])

    def select(
        self,
        *,
        n_clusters: int | None = None,
        min_pos: float | None = None,
        min_sep: float | None = None,
    ) -> np.ndarray:
        """Choose centres by their number or by thresholds; with neither, as suggested.

        Parameters
        ----------
        n_clusters : int, optional
            Take this many objects of greatest Pos x Sep.
        min_pos, min_sep : float, optional
            Take every object that reaches both.

        Returns
        -------
        ndarray
            Rows, by falling Pos x Sep.
        """
        if min_pos is None and min_sep is None:
            if n_clusters is None:
                return self.centers.copy()
            return self.ranking[: check_count(n_clusters, len(self.ranking))].copy()
        if n_clusters is not None:
            raise ValueError("give n_clusters or the thresholds min_pos and min_sep, not both")
        pos, sep = self.pos[self.ranking], self.sep[self.ranking]
        chosen = pos >= (0 if min_pos is None else check_real("min_pos", min_pos))
        chosen &= sep >= (0 if min_sep is None else check_real("min_sep", min_sep))
        if not chosen.any():
            raise ValueError(
                Message(
                    "no object reaches {} and {}: on this chart Pos "
                    "runs from {:.3g} to {:.3g}, and Sep from {:.3g} to {:.3g}",
                    Option("min_pos", min_pos or 0),
                    Option("min_sep", min_sep or 0),
                    *(f(x) for x in (pos, sep) for f in (min, max)),
                )
            )
        return self.ranking[chosen]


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

    @classmethod
    def _of(
        cls, solution: Solution, focal: np.ndarray, ids: np.ndarray | None
    ) -> "CredalPartition":
        fit = solution.stress, solution.rho, solution.trace, bool(solution.converged)
        return cls(solution.masses, focal, *fit, ids)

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


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """Clusters, their centres, and the doubt about each object. Made by `cluster`.

    Attributes
    ----------
    centers : ndarray of shape (u,)
        The row of each cluster's centre.
    affinity : Affinity
        Pass it to `cluster` to choose other centres without learning it again.
    chart : DecisionChart
        The chart that the centres were read from; for given centres, the chart for their number.
    partition : CredalPartition
        Each object's masses.
    """

    centers: np.ndarray
    affinity: Affinity
    chart: DecisionChart
    partition: CredalPartition
    _model: Model

    def __repr__(self) -> str:
        warning = ", no clear gap" if self.chart.clear_gap is False else ""
        return f"Clustering({len(self.labels)} objects, {self.n_clusters} clusters{warning})"

    @cached_property
    def labels(self) -> np.ndarray:
        """Each object's most plausible cluster, shape (n,). Cluster k is that of ``centers[k]``."""
        return self.partition.labels

    @property
    def n_clusters(self) -> int:
        """The number of clusters, u."""
        return len(self.centers)

    @property
    def view_weights(self) -> np.ndarray:
        """Each view's weight, shape (p,); they sum to 1."""
        return self.affinity.view_weights

    @property
    def ids(self) -> np.ndarray | None:
        """The objects' names, if the views had any."""
        return self.affinity.ids

    @property
    def approximations(self) -> tuple[str, ...]:
        """The approximations in use; see `Affinity.approximations`."""
        return self.affinity.approximations

    def to_frame(self) -> Any:
        """Tabulate the objects as `CredalPartition.to_frame` does, with a column `is_center`."""
        frame = self.partition.to_frame()
        frame["is_center"] = np.isin(np.arange(len(frame)), self.centers)
        return frame

    def view_support(self, rows: Any = None, *, n_threads: int | None = None) -> np.ndarray:
        """Say how far each view, taken alone, supports each object's cluster.

        Parameters
        ----------
        rows : int, sequence of int, or array of bool, optional
            The objects' rows, or a mask over all of them; by default all.
        n_threads : int, optional
            As for `learn_affinity`.

        Returns
        -------
        ndarray of shape (len(rows), p), or (p,) for one row
            The share of the object's nearest neighbours in that view which are in its cluster.
            NaN where the object lacks the view.
        """
        learned, threads = self.affinity._learned, resolve_threads(n_threads)
        if not learned.space.views:
            raise ValueError("a result from a precomputed matrix has no views")
        order, k = learned.order, learned.settings.n_neighbors
        chosen = order.positions if rows is None else order.positions[self._check_rows(rows)]
        with single_blas():
            objects, labels = np.atleast_1d(chosen), self.labels[order.rows]
            support = view_support(learned.space, objects, labels, k, threads)
        return support if np.ndim(chosen) else support[0]

    def _check_rows(self, rows: Any) -> np.ndarray:
        chosen, n = np.asarray(rows), len(self.labels)
        if chosen.dtype == bool and chosen.shape == (n,):
            own = np.arange(n) if self.ids is None else self.ids
            if hasattr(rows, "reindex") and not np.array_equal(rows.index, own):
                raise ValueError("the mask is in another order: pass mask.loc[to_frame().index]")
            return np.flatnonzero(chosen)
        if chosen.ndim > 1 or (chosen.size and chosen.dtype.kind not in "iu"):
            raise TypeError(
                f"rows must be row numbers, or one boolean for each object: {ROWS_OF_IDS}"
            )
        if (outside := chosen[(chosen < -n) | (chosen >= n)]).size:
            raise ValueError(f"row {outside[0]} is out of range: rows run from 0 to {n - 1}")
        return chosen.astype(np.intp)

    def summary(self) -> str:
        """Describe the count, the views, the clusters and the doubt in a few lines of text."""
        chart, affinity, partition = self.chart, self.affinity, self.partition
        how = {None: "as given", True: "a clear choice", False: "no clear gap"}[chart.clear_gap]
        lines = [f"{len(self.labels)} objects in {self.n_clusters} cluster(s) ({how})"]
        if chart.runners_up:
            own = chart.count_scores.get(self.n_clusters)
            others = ", ".join(f"{u} ({score:.2f})" for u, score in chart.runners_up.items())
            lines.append(f"Runners-up: {others}" + (f", against {own:.2f}" if own else ""))
        views = zip(affinity.view_names, self.view_weights, affinity.scalings, strict=True)
        if weights := ", ".join(f"{name} {w:.2f} ({scaling})" for name, w, scaling in views):
            lines.append(f"View weights: {weights}")
        sizes = partition.focal_sets.sum(axis=1)[partition.masses.argmax(axis=1)]
        lines.append(
            f"Sure: {(sizes == 1).sum()}, ambiguous: {(sizes > 1).sum()}, "
            f"outliers: {(sizes == 0).sum()}"
        )
        if self.approximations:
            lines.append(f"Approximations: {', '.join(self.approximations)}")
        if not (affinity.converged and partition.converged):
            lines.append("Did not converge")
        lines.append("cluster  objects     sure  centre")
        for k, row in enumerate(self.centers[:_MOST_LISTED]):
            members, name = self.labels == k, f"row {row}" if self.ids is None else self.ids[row]
            lines.append(f"{k:7}  {members.sum():7}  {(sizes[members] == 1).sum():7}  {name}")
        if self.n_clusters > _MOST_LISTED:
            lines.append(f"and {self.n_clusters - _MOST_LISTED} more")
        return "\n".join(lines)


class FittedState(NamedTuple):
    """What a result holds beyond its public attributes."""

    learned: Learned
    model: Model


def fitted_state(result: Clustering) -> FittedState:
    """Return the one record that an edge may ask for."""
    check_type("result", result, Clustering)
    return FittedState(result.affinity._learned, result._model)


def restore(
    state: FittedState, centers: np.ndarray, chart: DecisionChart, partition: CredalPartition
) -> Clustering:
    """Undo `fitted_state`."""
    return Clustering(
        centers, Affinity._of(state.learned, chart.ids), chart, partition, state.model
    )


def _probabilities(weights: np.ndarray) -> np.ndarray:
    totals = weights.sum(axis=1, keepdims=True)
    uniform = np.full(weights.shape, 1 / weights.shape[1])
    return np.divide(weights, totals, out=uniform, where=totals > 0)
