"""The frozen public results."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse as sp

from ._affinity import Learned
from ._chart import (
    Chart,
    Verdict,
    check_count,
    distinct_counts,
    nearest_landmarks,
    nesting,
    stability,
)
from ._features import View, view_support
from ._input import ids_to_index
from ._knowledge import Knowledge, best_questions
from ._linalg import unit_rows
from ._partition import (
    ROWS_OF_IDS,
    DenseOnRequest,
    Masses,
    Model,
    Solution,
    best_masses,
    decision_sizes,
    margins,
    mass_columns,
    per_cluster,
    probabilities,
)
from ._pipeline import Workspace, learn_among
from ._runtime import (
    Message,
    Option,
    check_real,
    check_type,
    check_whole,
    require,
    resolve_threads,
    single_blas,
)
from ._wording import cluster_table, object_words, set_words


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
        """Each view's scaling: a value of the option `scaling`, or "unused"."""
        return tuple(view.scaler.kind for view in self._given_views)

    @property
    def approximations(self) -> tuple[str, ...]:
        """Which of "landmarks" (see `max_landmarks`) and "sample" (`max_sample`) are in use."""
        n, m = self._learned.graph.links.shape
        in_use = {"landmarks": m < n, "sample": (self._learned.settings.max_sample or n) < n}
        return tuple(name for name, used in in_use.items() if used)

    @property
    def _given_views(self) -> list[View]:
        return sorted(self._learned.features.views, key=lambda view: view.position)

    @cached_property
    def _work(self) -> Workspace:
        return Workspace(self._learned)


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
        The suggested centres, as rows: the highest typical member of each cluster.
    ranking : ndarray
        The rows on the chart, by falling Pos x Sep. Repeats of an object, objects with no data
        and objects that are not landmarks are left off, and have Pos and Sep of 0.
    count_scores : dict of int to float
        The score of each count that was tried, best first. Empty if the count was given.
        One cluster has no score: it is chosen if the data pass for Gaussian, or no routes agree.
    clear_gap : bool or None
        Whether the routes agree on the count with confidence; None if it was given.
    ids : ndarray of shape (n,), or None
        The objects' names, if they have any.
    levels : tuple of int
        The counts that the data support, best first, whatever count was given.
    all_scores : dict of int to float
        As `count_scores`, whether or not the count was given.
    imposed : bool
        Whether the count was given, and the data do not support it.
    """

    pos: np.ndarray
    sep: np.ndarray
    centers: np.ndarray
    ranking: np.ndarray
    count_scores: dict[int, float]
    clear_gap: bool | None
    ids: np.ndarray | None
    levels: tuple[int, ...] = ()
    all_scores: dict[int, float] = field(default_factory=dict)
    imposed: bool = False

    @classmethod
    def _of(
        cls, affinity: Affinity, chart: Chart, verdict: Verdict, centers: np.ndarray, *, given: bool
    ) -> "DecisionChart":
        order, u, levels = affinity._learned.order, len(centers), verdict.levels
        rows, (pos, sep) = order.rows[: len(chart.pos)], np.zeros((2, len(order.positions)))
        pos[rows], sep[rows] = chart.pos, chart.sep
        return cls(
            pos=pos,
            sep=sep,
            centers=centers.copy(),
            ranking=rows[chart.ranking],
            count_scores={} if given else dict(verdict.scores),
            clear_gap=None if given else verdict.clear and u == levels[0],
            ids=affinity.ids,
            levels=levels if given else tuple(dict.fromkeys((u, *levels))),
            all_scores=dict(verdict.scores),
            imposed=given and not verdict.supports(u),
        )

    @property
    def _caveat(self) -> str:
        return ", imposed" if self.imposed else ", no clear gap" if self.clear_gap is False else ""

    def __repr__(self) -> str:
        return f"DecisionChart({len(self.pos)} objects, {len(self.centers)} centres{self._caveat})"

    @property
    def runners_up(self) -> dict[int, float]:
        """The three best other counts and their scores, skipping near misses of a better one."""
        others = distinct_counts([len(self.centers), *self.count_scores], 1.1)[1:4]
        return {count: self.count_scores[count] for count in others}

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
        Each row is non-negative and sums to 1. The table is made when it is first asked for; with
        many objects and many clusters, use `sparse_masses`.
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
    cluster_names : ndarray of shape (u,), or None
        Each cluster's known name, or None for one without; None if no labels were known.
    """

    masses: np.ndarray
    focal_sets: np.ndarray
    stress: float
    rho: tuple[float, float]
    trace: np.ndarray
    converged: bool
    ids: np.ndarray | None = None
    cluster_names: np.ndarray | None = None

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
        return best_masses(self._masses)[0] == 0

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

    def to_frame(self) -> Any:
        """Tabulate the objects, by ID if they have any. Needs pandas.

        Returns
        -------
        DataFrame
            With columns `label`; `decision`, the set of greatest mass as a tuple of clusters,
            empty for an outlier; its `mass`; `ignorance`; `margin`; `answer`, the decision in a few
            words; and, if labels were known, the `name` of the object's cluster.
        """
        pandas = require("pandas", "io")
        sets = pandas.Series([tuple(np.flatnonzero(row).tolist()) for row in self.focal_sets])
        best, mass = best_masses(self._masses)
        columns = {
            "label": self.labels,
            "decision": sets.to_numpy()[best],
            "mass": mass,
            "ignorance": self.ignorance,
            "margin": self.margin,
            "answer": np.array(set_words(self.focal_sets, self.cluster_names), object)[best],
        }
        if self.cluster_names is not None:
            columns["name"] = self.cluster_names[columns["label"]]
        return pandas.DataFrame(columns, index=ids_to_index(self.ids, len(best)))

    @property
    def _masses(self) -> Masses:
        return vars(self)["masses"]

    def _from_plausibility(self, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return per_cluster(self._masses, self.focal_sets, np.ones(len(self.focal_sets)), reduce)


# In the class's body, it would be taken for the field's default.
setattr(CredalPartition, "masses", DenseOnRequest())  # noqa: B010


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
        The chart that the centres were read from. Pos and Sep are the same for any centres.
    partition : CredalPartition
        Each object's masses.
    """

    centers: np.ndarray
    affinity: Affinity
    chart: DecisionChart
    partition: CredalPartition
    _model: Model
    _knowledge: Knowledge
    _contradicted: np.ndarray
    # These two are computed on demand if they were neither made by the fit nor loaded.
    _linkage: np.ndarray | None
    _stability: np.ndarray | None = None

    def __repr__(self) -> str:
        n, caveat = len(self.labels), self.chart._caveat
        return f"Clustering({n} objects, {self.n_clusters} clusters{caveat})"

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

    @property
    def cluster_names(self) -> np.ndarray:
        """Each cluster's known name, or None for one without, shape (u,)."""
        names = self.partition.cluster_names
        return np.full(self.n_clusters, None) if names is None else names

    @property
    def levels(self) -> tuple[int, ...]:
        """The counts that the data support, best first. Untold, `n_clusters` leads."""
        if self.chart.levels:
            return self.chart.levels
        with single_blas():  # a file in the first format has none
            found = self.affinity._work.search(resolve_threads(None)).verdict.levels
        return (
            found
            if self.chart.clear_gap is None
            else tuple(dict.fromkeys((self.n_clusters, *found)))
        )

    @cached_property
    def linkage(self) -> np.ndarray:
        """How the clusters nest, in SciPy's format, shape (u - 1, 4)."""
        if self._linkage is not None:
            return self._linkage
        with single_blas():
            return nesting(
                self.affinity._work.search(resolve_threads(None)).routes, self._landmark_labels()
            )

    @cached_property
    def stability(self) -> np.ndarray:
        """How well each cluster survives resampling, as a mean Jaccard index, shape (u,)."""
        if self._stability is not None:
            return self._stability
        with single_blas():
            search, seed = (
                self.affinity._work.search(resolve_threads(None)),
                self.affinity._learned.settings.random_state,
            )
            return stability(search, self._landmark_labels(), self.n_clusters, seed)

    @cached_property
    def embedding(self) -> np.ndarray:
        """The unit rows z whose distances are charted, shape (n, r); 0 without data."""
        learned = self.affinity._learned
        with single_blas():
            z = self.affinity._work.z(resolve_threads(None))
        others = unit_rows(learned.graph.links[len(z) :] @ z)
        return np.vstack([z, others, 0 * z[:1]], dtype=np.float32)[learned.order.positions]

    def at(self, n_clusters: int, **options: Any) -> "Clustering":
        """Cluster the same objects at another count, without learning the affinity again.

        Parameters
        ----------
        n_clusters : int
            Usually one of `levels`.
        **options
            Any that `cluster` takes with an Affinity. What was known is kept.

        Returns
        -------
        Clustering
        """
        from ._api import cluster

        return cluster(self.affinity, n_clusters=n_clusters, **self._known(options))

    def split(self, cluster: Any, **options: Any) -> "Clustering":
        """Cluster the members of one cluster alone, with the same scalings and weights.

        Parameters
        ----------
        cluster : int or name
            Its number, or its known name.
        **options
            Any that `srmvec.cluster` takes with an Affinity, such as `n_clusters`.

        Returns
        -------
        Clustering
            Of those members, in their order. If they had no IDs, its `ids` are their rows here.
        """
        from ._api import cluster as cluster_again

        names = self.cluster_names.tolist()
        k = names.index(cluster) if isinstance(cluster, str) and cluster in names else cluster
        if isinstance(k, str) or check_whole("cluster", k, 0) >= self.n_clusters:
            known = "".join(f", {name!r}" for name in names if isinstance(name, str))
            raise ValueError(f"there is no cluster {k!r}: choose from 0 to {len(names) - 1}{known}")
        kept = self.labels == k
        with single_blas():
            learned = learn_among(
                self.affinity._learned, kept, resolve_threads(options.get("n_threads"))
            )
        ids = np.flatnonzero(kept) if self.ids is None else self.ids[kept]
        return cluster_again(Affinity._of(learned, ids), **options)

    def questions(self, n: int) -> np.ndarray:
        """Find the objects whose labels would help most. None of them is labelled yet.

        Parameters
        ----------
        n : int
            How many to find. Fewer are returned if there are no more.

        Returns
        -------
        ndarray
            Rows, the most helpful first.
        """
        n, learned = check_whole("n", n, 0), self.affinity._learned
        with single_blas():
            search = self.affinity._work.search(resolve_threads(None))
            return best_questions(learned, search, self._knowledge, self.partition.margin, n)

    def _known(self, options: dict[str, Any]) -> dict[str, Any]:
        is_replaced = {"known", "must_link", "cannot_link"} & options.keys()
        return options if is_replaced else {"known": self._knowledge, **options}

    def _landmark_labels(self) -> np.ndarray:
        learned = self.affinity._learned
        labels = self.labels[learned.order.rows[: learned.features.n_landmarks]]
        labels[nearest_landmarks(learned, learned.order.positions[self.centers])] = range(
            self.n_clusters
        )
        return labels

    def to_frame(self) -> Any:
        """Tabulate the objects as `CredalPartition.to_frame` does, with a column `is_center`."""
        frame = self.partition.to_frame()
        frame.insert(5, "is_center", np.isin(np.arange(len(frame)), self.centers))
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
        if not learned.features.views:
            raise ValueError("a result from a precomputed matrix has no views")
        order, k = learned.order, learned.settings.n_neighbors
        chosen = order.positions if rows is None else order.positions[self._check_rows(rows)]
        with single_blas():
            objects, labels = np.atleast_1d(chosen), self.labels[order.rows]
            support = view_support(learned.features, objects, labels, k, threads)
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
        how += ", and imposed: the data do not support it" * chart.imposed
        lines = [f"{len(self.labels)} objects in {self.n_clusters} cluster(s) ({how})"]
        if chart.levels and chart.levels != (self.n_clusters,):
            lines.append(f"Levels: {', '.join(map(str, chart.levels))}")
        if chart.runners_up:
            own = chart.count_scores.get(self.n_clusters)
            others = ", ".join(f"{u} ({score:.2f})" for u, score in chart.runners_up.items())
            lines.append(f"Runners-up: {others}" + (f", against {own:.2f}" if own else ""))
        views = zip(affinity.view_names, self.view_weights, affinity.scalings, strict=True)
        reasons = [
            f"  {view.name}: '{view.scaler.kind}' ({view.scaler.reason})"
            for view in affinity._given_views
            if view.scaler.reason
        ]
        if weights := ", ".join(f"{name} {w:.2f} ({scaling})" for name, w, scaling in views):
            lines += [f"View weights: {weights}", *reasons]
        sizes = decision_sizes(partition._masses, partition.focal_sets)
        lines.append(
            f"Sure: {(sizes == 1).sum()}, ambiguous: {(sizes > 1).sum()}, "
            f"outliers: {(sizes == 0).sum()}"
        )
        if self.approximations:
            lines.append(f"Approximations: {', '.join(self.approximations)}")
        if not (affinity.converged and partition.converged):
            lines.append("Did not converge")
        if self._contradicted.size:
            named = ", ".join(object_words(self._contradicted[:10], self.ids))
            lines.append(
                f"Known labels that the data contradict ({len(self._contradicted)}): {named}"
            )
        centers = object_words(self.centers, self.ids)
        return "\n".join(
            lines + cluster_table(self.labels, sizes == 1, partition.cluster_names, centers)
        )


class FittedState(NamedTuple):
    """What a result holds beyond its public attributes."""

    learned: Learned
    model: Model
    knowledge: Knowledge
    contradicted: np.ndarray


def fitted_state(result: Clustering) -> FittedState:
    """Return the one record that an edge may ask for."""
    check_type("result", result, Clustering)
    return FittedState(
        result.affinity._learned, result._model, result._knowledge, result._contradicted
    )


def restore(
    state: FittedState,
    centers: np.ndarray,
    chart: DecisionChart,
    partition: CredalPartition,
    linkage: np.ndarray | None,
    stability: np.ndarray | None,
) -> Clustering:
    """Undo `fitted_state`."""
    affinity = Affinity._of(state.learned, chart.ids)
    return Clustering(centers, affinity, chart, partition, *state[1:], linkage, stability)
