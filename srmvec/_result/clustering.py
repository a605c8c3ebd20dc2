"""The result of `cluster`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._constraints import Constraints, best_questions
from .._ensemble import nesting, stand_ins
from .._features import lone_batches, view_support, warn_if_confounded
from .._masses import ROWS_OF_IDS, Model
from .._pipeline import read_chart, run
from .._utils import check_whole, resolve_threads, single_blas, unit_rows, warn
from .._validation import evidence_of, gaussian_p_value, stability
from .._wording import (
    cluster_table,
    evidence_sentence,
    lone_sentence,
    mixing_sentence,
    object_words,
)
from . import editing
from .affinity import Affinity
from .chart import DecisionChart
from .partition import CredalPartition, answer_sizes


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
    edits : tuple of str
        A sentence for each `rename`, `merge`, `subdivide` and `update` that led to this result.
    """

    centers: np.ndarray
    affinity: Affinity
    chart: DecisionChart
    partition: CredalPartition
    _model: Model
    _constraints: Constraints
    _contradicted: np.ndarray
    # These are computed on demand if they were neither made by the fit nor loaded.
    _linkage: np.ndarray | None
    _stability: np.ndarray | None = None
    _valleys: np.ndarray | None = None
    edits: tuple[str, ...] = ()

    @classmethod
    def _of(cls, affinity: Affinity, options: dict[str, Any]) -> "Clustering":
        """Run the steps that follow the affinity, with these options of `cluster`."""
        request = affinity._request(**options)
        constraints = request.constraints
        if constraints.names and (batches := affinity._batches):
            warn_if_confounded(batches.titles, batches.codes[constraints.rows], constraints.classes)
        with single_blas():
            fit = run(affinity._work, request)
            valleys = None if request.is_told else affinity._work.valleys(fit.labels)
        if fit.contradicted.size:
            named = ", ".join(object_words(fit.contradicted[:10], affinity.ids))
            count = len(fit.contradicted)
            warn(f"the data contradict {count} known label(s), which are kept: {named}")
        counts = fit.reading.counts.at_least(len(constraints.names))
        if valleys is not None and evidence_of(valleys) == "weak":
            counts = counts._replace(has_gap=False)
        centers = fit.clusters.centers
        chart = DecisionChart._of(affinity, fit.reading.chart, counts, centers, request.is_told)
        names = constraints.cluster_names(len(centers))
        partition = CredalPartition._fitted(fit, affinity, names)
        hidden = fit.model, constraints, fit.contradicted, fit.clusters.linkage, None, valleys
        return cls(centers, affinity, chart, partition, *hidden)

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
        """Each cluster's name, or None for one without, shape (u,)."""
        names = self.partition.cluster_names
        return np.full(self.n_clusters, None) if names is None else names

    @property
    def levels(self) -> tuple[int, ...]:
        """The counts that the data support, best first. Untold, `n_clusters` leads."""
        if self.chart.levels:
            return self.chart.levels
        with single_blas():  # a file in the first format has none
            found = read_chart(self.affinity._work, self.affinity._request()).counts.levels
        is_told = self.chart.clear_gap is None
        return found if is_told else tuple(dict.fromkeys((self.n_clusters, *found)))

    @cached_property
    def valleys(self) -> np.ndarray:
        """Adjusted p-values against "no valley parts these two clusters", shape (u, u).

        They allow for the number of pairs, and for the clusters' having been drawn from the same
        data. They are NaN for a precomputed matrix, which leaves nothing to test.
        """
        if self._valleys is not None:
            return self._valleys
        with single_blas():
            return self.affinity._work.valleys(self._landmark_labels())

    @property
    def evidence(self) -> str:
        """Whether the clusters are real, by their `valleys` at the level 0.05.

        It is "distinct" if a valley parts every two clusters, "partial" if some, "weak" if none
        can be shown, and "none" if there is one cluster.
        """
        return evidence_of(self.valleys)

    @cached_property
    def p_value(self) -> float:
        """The p-value against one Gaussian of the same covariance; NaN for a precomputed matrix."""
        with single_blas():
            if (points := self.affinity._work.points()) is None:
                return np.nan
            x = points.x[points.testable(np.arange(len(points.x)))]
            return gaussian_p_value(x, self.affinity._learned.params.random_state)

    @cached_property
    def linkage(self) -> np.ndarray:
        """How the clusters nest, in SciPy's format, shape (u - 1, 4)."""
        if self._linkage is not None:
            return self._linkage
        edges = self.affinity._learned.graph.edges
        with single_blas():
            return nesting(edges, self.affinity._work.coordinates(), self._landmark_labels())

    @cached_property
    def stability(self) -> np.ndarray:
        """How well each cluster survives resampling, as a mean Jaccard index, shape (u,)."""
        if self._stability is not None:
            return self._stability
        learned = self.affinity._learned
        with single_blas():
            return stability(
                learned.graph.edges,
                self.affinity._work.coordinates(),
                self._landmark_labels(),
                next(iter(self.chart.all_scores), self.n_clusters),
                learned.params.random_state,
                resolve_threads(None),
            )

    @cached_property
    def embedding(self) -> np.ndarray:
        """Unit rows in which alike objects lie near each other, shape (n, r); 0 without data."""
        learned = self.affinity._learned
        with single_blas():
            z = self.affinity._work.embedding(resolve_threads(None))
        others = unit_rows(learned.graph.links[len(z) :] @ z)
        return np.vstack([z, others, 0 * z[:1]], dtype=np.float32)[learned.order.positions]

    def at(self, n_clusters: int | None, **options: Any) -> "Clustering":
        """Cluster the same objects at another count, without learning the affinity again.

        Parameters
        ----------
        n_clusters : int or None
            Usually one of `levels`. None finds the count again, as with `min_cluster_size`.
        **options
            Any that `cluster` takes with an Affinity. What was known is kept, but edits are not.

        Returns
        -------
        Clustering
        """
        return self._of(self.affinity, {"n_clusters": n_clusters, **self._known(options)})

    def split(self, cluster: Any, **options: Any) -> "Clustering":
        """Cluster the members of one cluster alone, with the same scalings and weights.

        Parameters
        ----------
        cluster : int or name
            Its number, or its name.
        **options
            Any that `srmvec.cluster` takes with an Affinity, such as `n_clusters`. What was
            known of the members is kept, unless knowledge or `centers` are given here.

        Returns
        -------
        Clustering
            Of those members, in their order. If they had no IDs, its `ids` are their rows here.
        """
        return editing.split(self, cluster, options)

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
        return editing.rename(self, names)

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
        return editing.merge(self, clusters)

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
        return editing.subdivide(self, cluster, options)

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
        work = self.affinity._work
        threads = resolve_threads(None)
        with single_blas():
            drawn = work.sources(threads), work.draws(threads)
            return best_questions(work.learned, *drawn, self._constraints, self.partition.margin, n)

    def _known(self, options: dict[str, Any]) -> dict[str, Any]:
        is_replaced = {"known", "must_link", "cannot_link"} & options.keys()
        return options if is_replaced else {"known": self._constraints, **options}

    def _landmark_labels(self) -> np.ndarray:
        learned = self.affinity._learned
        labels = self.labels[learned.order.rows[: learned.features.n_landmarks]]
        labels[stand_ins(learned, learned.order.positions[self.centers])] = range(self.n_clusters)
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

    def _batch_sentences(self) -> list[str]:
        """Say how mixed the batches were and are, and which clusters are of one batch."""
        if (batches := self.affinity._batches) is None:
            return []
        sentences = []
        for column, (before, after) in sorted(self.affinity._mixing.items()):
            title = batches.titles[column]
            batch = batches.codes[:, column]
            sentences.append(mixing_sentence(title, batch, before, after))
            if lone := lone_batches(self.labels, batch):
                named = {k: batches.names[column][own] for k, own in lone.items()}
                sentences.append(lone_sentence(title, named, self.partition.cluster_names))
        return sentences

    def summary(self) -> str:
        """Describe the evidence, the views, the clusters and the doubt in a few lines of text."""
        chart = self.chart
        affinity = self.affinity
        partition = self.partition
        how = {None: " (as given)", True: "", False: " (no clear gap)"}[chart.clear_gap]
        if self.edits and chart.clear_gap is None:
            how = " (as edited)"
        elif chart.imposed:
            how = " (imposed: the data do not support that number)"
        finding = evidence_sentence(self.valleys, self.p_value, partition.cluster_names)
        lines = [f"{len(self.labels)} objects in {self.n_clusters} cluster(s){how}. {finding}"]
        lines += [f"Edit {number}: {edit}" for number, edit in enumerate(self.edits, 1)]
        if chart.levels and chart.levels != (self.n_clusters,):
            lines.append(f"Levels: {', '.join(map(str, chart.levels))}")
        views = zip(affinity.view_names, self.view_weights, affinity.scalings, strict=True)
        reasons = [
            f"  {view.name}: '{view.scaler.kind}' ({view.scaler.reason})"
            for view in affinity._given_views
            if view.scaler.reason
        ]
        if weights := ", ".join(f"{name} {w:.2f} ({scaling})" for name, w, scaling in views):
            lines += [f"View weights: {weights}", *reasons]
        lines += self._batch_sentences()
        sizes = answer_sizes(partition)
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
        table = cluster_table(
            self.labels, sizes == 1, self.stability, partition.cluster_names, centers
        )
        return "\n".join(lines + table)
