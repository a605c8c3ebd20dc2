"""The result of `cluster`."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import _edits, _paper
from .._annotations import CONSTRAINTS, Annotations, for_graph
from .._constraints import NO_CONSTRAINTS, Constraints, best_questions
from .._edits import Grouping
from .._ensemble import Counts, Ensemble, linkage_of, p_value_of, stability_of, stand_ins
from .._features import view_support, warn_if_confounded
from .._input import Views
from .._masses import ROWS_OF_IDS, Model, Predictor, check_centers, memberships_of, model_of
from .._params import COUNTING, Params
from .._pipeline import chart_and_centers, fit, learn_among
from .._update import SAME_ROW, fingerprints
from .._utils import check_type, check_whole, resolve_threads, single_blas, unit_rows, warn
from .._validation import evidence_of
from .._wording import some_objects
from .affinity import Affinity, Frozen, read_only
from .chart import DecisionChart
from .partition import CredalPartition
from .summary import summary_of


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(Frozen):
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
    edits : tuple of str
        A sentence for each `rename`, `merge`, `subdivide` and `update` that led to this result.
    """

    centers: np.ndarray
    affinity: Affinity
    chart: DecisionChart
    partition: CredalPartition
    _params: Params
    _model: Model
    _constraints: Constraints
    _contradicted: np.ndarray
    _measured: dict[str, Any]  # any of "valleys", "linkage" and "stability" that is known
    edits: tuple[str, ...] = ()

    @classmethod
    def _fit(
        cls,
        source: Views | Affinity,
        params: Params,
        given: Annotations,
        n_threads: int | None,
        progress: bool | None,
    ) -> "Clustering":
        """Run the pipeline, and put what it finds in the user's rows."""
        is_told = bool(params.n_clusters or given.centers is not None or given.earlier)
        data = source if isinstance(source, Views) else source._ensemble
        with single_blas():
            found = fit(data, given, params, resolve_threads(n_threads), progress)
            clusters = found.clusters
            valleys = None if is_told else found.ensemble.valleys(clusters.labels)
        affinity = (
            source
            if isinstance(source, Affinity)
            else Affinity(found.ensemble, source.ids, source.notes, given.coordinates)
        )
        constraints = given.constraints
        if constraints.names:
            batches = affinity._batches
            warn_if_confounded(batches.titles, batches.codes[constraints.rows], constraints.classes)
        if count := len(clusters.contradicted):
            named = some_objects(clusters.contradicted, source.ids)
            warn(f"the data contradict {count} known label(s), which are kept: {named}")
        counts = found.chart.counts.at_least(len(constraints.names))
        # The paper's chart is read by eye, so its title says only what can be seen.
        if valleys is not None and evidence_of(valleys) == "weak" and params.preset != "paper":
            counts = counts._replace(has_gap=False)
        centers = clusters.centers
        learned = found.ensemble.learned
        return cls(
            centers=centers,
            affinity=affinity,
            chart=DecisionChart._of(
                affinity, found.chart._replace(counts=counts), centers, is_told
            ),
            partition=CredalPartition._of(
                found.solution,
                found.model.focal,
                ids=source.ids,
                cluster_names=np.fromiter(constraints.names, object),
                _novelty=found.model.fitted_novelty(learned),
                _by_plausibility=params.preset == "paper",
            ),
            _params=replace(params, alpha=learned.params.alpha, beta=learned.params.beta),
            _model=found.model,
            _constraints=constraints,
            _contradicted=clusters.contradicted,
            _measured={"linkage": clusters.linkage, "valleys": valleys},
        )

    @classmethod
    def _of(
        cls,
        affinity: Affinity,
        params: Params,
        constraints: Constraints = NO_CONSTRAINTS,
        /,
        n_threads: int | None = None,
        progress: bool | None = None,
        **arguments: Any,
    ) -> "Clustering":
        """Run the steps after the graph, with arguments of `cluster` beside an earlier fit's."""
        checked = for_graph(affinity._learned, affinity.ids, arguments, params, constraints)
        return cls._fit(affinity, *checked, n_threads, progress)

    def __repr__(self) -> str:
        n, caveat = len(self.labels), self.chart._caveat
        return f"Clustering({n} objects, {self.n_clusters} clusters{caveat})"

    @cached_property
    def labels(self) -> np.ndarray:
        """Each object's likeliest cluster, or -1 if it has no data; shape (n,).

        Cluster k is that of ``centers[k]``.
        """
        return read_only(self.partition.labels)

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
    def options(self) -> dict[str, Any]:
        """The options of the fit, as `cluster` takes them: the seed, and any that were changed."""
        params = self._params
        idle = COUNTING if params.n_clusters else ()
        changed = {name: value for name, value in params.changed().items() if name not in idle}
        return deepcopy({"preset": params.preset, "random_state": params.random_state, **changed})

    @property
    def approximations(self) -> tuple[str, ...]:
        """The approximations in use; see `Affinity.approximations`."""
        return self.affinity.approximations

    @property
    def cluster_names(self) -> np.ndarray:
        """Each cluster's name, or None for one without, shape (u,)."""
        return self.partition._names

    @property
    def levels(self) -> tuple[int, ...]:
        """The counts that the data support, best first. Untold, `n_clusters` leads."""
        if self.chart.levels:
            return self.chart.levels
        with single_blas():  # a file in the first format has none
            chart = chart_and_centers(self._ensemble, self._params, resolve_threads(None), False)[0]
        is_told = self.chart.clear_gap is None
        return DecisionChart._of(self.affinity, chart, self.centers, is_told).levels

    @property
    def valleys(self) -> np.ndarray:
        """Adjusted p-values against "no valley parts these two clusters", shape (u, u).

        They allow for the number of pairs, and for the clusters' having been drawn from the same
        data. They are NaN for a precomputed matrix and for a graph of subspaces.
        """
        return self._measure("valleys", Ensemble.valleys)

    @property
    def evidence(self) -> str:
        """Whether the clusters are real, by their `valleys` at the level 0.05.

        It is "distinct" if a valley parts every two clusters, "partial" if some, "weak" if none
        can be shown, "none" if there is one cluster, and "untested" where the `valleys` are NaN.
        """
        return evidence_of(self.valleys)

    @cached_property
    def p_value(self) -> float:
        """The p-value against one Gaussian of the same covariance; NaN for a precomputed matrix."""
        with single_blas():
            return p_value_of(self._ensemble)

    @property
    def linkage(self) -> np.ndarray:
        """How the clusters nest, in SciPy's format, shape (u - 1, 4)."""
        return self._measure("linkage", linkage_of)

    @property
    def stability(self) -> np.ndarray:
        """How well each cluster survives resampling, as a mean Jaccard index, shape (u,)."""
        own_count = next(iter(self.chart.all_scores), self.n_clusters)
        return self._measure("stability", stability_of, own_count, resolve_threads(None))

    @cached_property
    def embedding(self) -> np.ndarray:
        """Unit rows in which alike objects lie near each other, shape (n, r); 0 without data."""
        learned = self.affinity._learned
        embed = _paper.embedding if self._params.preset == "paper" else Ensemble.embedding
        with single_blas():
            z = embed(self._ensemble, resolve_threads(None))
        others = unit_rows(learned.graph.links[len(z) :] @ z)
        return read_only(
            np.vstack([z, others, 0 * z[:1]], dtype=np.float32)[learned.order.positions]
        )

    def at(self, n_clusters: int | None, **options: Any) -> "Clustering":
        """Cluster the same objects at another count, without learning the affinity again.

        Parameters
        ----------
        n_clusters : int or None
            Usually one of `levels`. None finds the count again, as for another `resolution`.
        **options
            Any that `cluster` takes with an Affinity. This result's options are kept unless they
            are given here. New labels and pairs are added to its own, and None drops those of one
            kind. Its edits are not kept.

        Returns
        -------
        Clustering
        """
        params = self._params
        if n_clusters != self.n_clusters:
            params = params.for_other_clusters()
        return self._of(self.affinity, params, self._constraints, n_clusters=n_clusters, **options)

    def split(self, cluster: Any, **options: Any) -> "Clustering":
        """Cluster the members of one cluster alone, with the same scalings and weights.

        Parameters
        ----------
        cluster : int or name
            Its number, or its name.
        **options
            Any that `srmvec.cluster` takes with an Affinity, such as `n_clusters`. This result's
            options are kept unless they are given here, and so is what was known of the members,
            unless labels, pairs or `centers` are given here.

        Returns
        -------
        Clustering
            Of those members, in their order. If they had no IDs, its `ids` are their rows here.
        """
        is_member = self.labels == _edits.number_of(cluster, self.cluster_names)
        threads = resolve_threads(options.get("n_threads"))
        with single_blas():
            ensemble = learn_among(self.affinity._learned, is_member, threads)
        ids = np.flatnonzero(is_member) if self.ids is None else self.ids[is_member]
        is_replaced = options.keys() & CONSTRAINTS or options.get("centers") is not None
        inner_rows = np.where(is_member, np.cumsum(is_member) - 1, -1)
        known = NO_CONSTRAINTS if is_replaced else self._constraints.moved(inner_rows)
        pairs = replace(NO_CONSTRAINTS, must=known.must, cannot=known.cannot)
        places = None if self.affinity.spatial is None else self.affinity.spatial[is_member]
        affinity = Affinity(ensemble, ids, spatial=places)
        inner = self._of(affinity, self._params.for_other_clusters(), pairs, **options)
        if not known.rows.size:
            return inner
        gathered = inner._regrouped(_edits.gathered(inner._grouping, known), threads)
        return replace(gathered, chart=replace(inner.chart, centers=gathered.centers))

    def rename(self, names: Any) -> "Clustering":
        """Name clusters. Their numbers and members stay as they are.

        Parameters
        ----------
        names : dict
            From a cluster's number or name to its new name, or to None for no name.

        Returns
        -------
        Clustering
        """
        return self._regrouped(_edits.renamed(self._grouping, names))

    def merge(self, clusters: Any) -> "Clustering":
        """Make one cluster of several, by adding up their masses.

        It takes the lowest of their numbers, and later numbers close the gap. It has their names,
        joined by " + ".

        Parameters
        ----------
        clusters : list of int or name
            Two or more clusters.

        Returns
        -------
        Clustering
        """
        heights = self.chart.pos * self.chart.sep
        return self._regrouped(_edits.merged(self._grouping, clusters, heights))

    def subdivide(self, cluster: Any, **options: Any) -> "Clustering":
        """Divide one cluster as `split` does, and leave all the others as they are.

        The largest part, or the one with the labelled members, keeps the cluster's number and name.
        The others are appended.

        Parameters
        ----------
        cluster : int or name
            Its number, or its name.
        **options
            As for `split`, such as `n_clusters`. `centers` are rows of this result.

        Returns
        -------
        Clustering
            Of all the objects.
        """
        learned = self.affinity._learned
        k = _edits.number_of(cluster, self.cluster_names)
        if (centers := options.get("centers")) is not None:
            rows = check_centers(centers, learned.order.positions, self.ids)
            if (outside := rows[self.labels[rows] != k]).size:
                raise ValueError(f"centre {outside[0]} is not in the cluster that is to be divided")
            options["centers"] = np.cumsum(self.labels == k)[rows] - 1
        inner = self.split(cluster, **options)
        if inner.n_clusters == 1:
            warn(f"cluster {k} is left whole, as no parts were found in it: give n_clusters")
            return self
        grouping = _edits.subdivided(
            learned, self.embedding, self._grouping, k, inner._grouping, keep_center=centers is None
        )
        return self._regrouped(grouping, options.get("n_threads"))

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
        n = check_whole("n", n, 0)
        margin = self.partition.margin
        with single_blas():
            return best_questions(
                self._ensemble, self._constraints, margin, n, self._params, resolve_threads(None)
            )

    @property
    def _ensemble(self) -> Ensemble:
        return self.affinity._ensemble

    @property
    def _grouping(self) -> Grouping:
        table = self.partition._table
        known = self._constraints, self._contradicted
        return Grouping(table, self.centers, self.cluster_names, *known, self.edits)

    def _regrouped(self, grouping: Grouping, n_threads: int | None = None) -> "Clustering":
        """Return a result with these clusters. If their masses differ, they are measured anew."""
        table, centers, names, constraints, contradicted, edits = _edits.consistent(grouping)
        edited = replace(
            self,
            partition=replace(
                self.partition, masses=table.masses, focal_sets=table.focal, cluster_names=names
            ),
            _constraints=constraints,
            _contradicted=contradicted,
            edits=edits,
        )
        if self.partition._has_masses(table.masses):
            return edited
        learned = self.affinity._learned
        memberships = memberships_of(table.masses[self.affinity._landmarks], table.focal)
        pinned = stand_ins(learned, centers)
        with single_blas():
            model = model_of(learned, memberships, pinned, table.focal, resolve_threads(n_threads))
        chart = replace(
            self.chart,
            centers=centers,
            clear_gap=None,
            levels=self.levels,
            imposed=not Counts(self.levels, {}, False).supports(len(centers)),
        )
        return replace(
            edited,
            centers=centers,
            chart=chart,
            _params=self._params.for_other_clusters(),
            _model=replace(model, misfits=self._model.misfits),
            _measured={},
        )

    def _measure(self, name: str, function: Callable[..., np.ndarray], *more: Any) -> np.ndarray:
        """Apply a function to the landmarks' clusters, unless the fit or a saved file gave that."""
        if self._measured.get(name) is None:
            with single_blas():
                self._measured[name] = function(self._ensemble, self._landmark_labels(), *more)
        return read_only(self._measured[name])

    def _landmark_labels(self) -> np.ndarray:
        labels = self.labels[self.affinity._landmarks]
        labels[stand_ins(self.affinity._learned, self.centers)] = range(self.n_clusters)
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
        order, k = learned.order, learned.params.n_neighbors
        chosen = order.positions if rows is None else order.positions[self._check_rows(rows)]
        with single_blas():
            objects, labels = np.atleast_1d(chosen), self.labels[order.rows]
            support = view_support(learned.features.measured, objects, labels, k, threads)
        return learned.features.measured.in_given_order(support if np.ndim(chosen) else support[0])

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
        """Describe the evidence, the views, the clusters and the doubt in a few lines of text."""
        return "\n".join(summary_of(self))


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


def is_fitted(result: Clustering, views: Views, rows: np.ndarray) -> bool:
    """Say whether some of the fitted views, given by name, hold the result's objects `rows`."""
    with single_blas():
        old, new = fingerprints(result.affinity._learned, views)
    return bool(new.any() and np.allclose(old[rows], new, rtol=0, atol=SAME_ROW))
