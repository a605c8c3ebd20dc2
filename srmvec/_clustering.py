"""The result of the whole method, and the ways to read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ._affinity import Affinity
from ._chart import DecisionChart
from ._credal import ROWS_OF_IDS
from ._model import Model
from ._neighbors import most_similar
from ._partition import CredalPartition
from ._threads import resolve_threads, single_blas

_MOST_LISTED = 20  # clusters in a summary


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
        doubt = ", no clear gap" if self.chart.clear_gap is False else ""
        return f"Clustering({len(self.labels)} objects, {self.n_clusters} clusters{doubt})"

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
        affinity, threads = self.affinity, resolve_threads(n_threads)
        if (space := affinity._space) is None:
            raise ValueError("a result from a precomputed matrix has no views")
        chosen = affinity._slots if rows is None else affinity._slots[self._check_rows(rows)]
        slots, labels = np.atleast_1d(chosen), self.labels[affinity._firsts]
        support = np.full((len(slots), len(space.views)), np.nan)
        # In a small cluster, no view could fill all the usual places with its members.
        wanted = np.clip(
            np.bincount(labels[: space.n_landmarks], minlength=self.n_clusters) - 1,
            1,
            affinity._settings.n_neighbors,
        )
        with single_blas():
            for s, view in enumerate(space.views):
                asked = np.flatnonzero(view.present[slots] & (slots >= 0))
                pool, own = np.flatnonzero(view.present[: space.n_landmarks]), slots[asked, None]
                queries, k = view.rows[slots[asked]], wanted.max() + 1
                near = pool[most_similar(queries, view.rows[pool], k, threads)[0]]
                counted = (near != own) & (np.cumsum(near != own, axis=1) <= wanted[labels[own]])
                agree = (counted & (labels[near] == labels[own])).sum(axis=1)
                support[asked, s] = agree / np.maximum(counted.sum(axis=1), 1)
        return space.in_given_order(support if np.ndim(chosen) else support[0])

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
