"""What the scoreboard measures on one set. Each part yields figures by name."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse as sp
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import confusion_matrix, roc_auc_score

import srmvec
from srmvec._input.views import Views, check_views
from srmvec.metrics import ari, nmi

from . import ablations, baselines

Figures = Iterator[tuple[str, Any]]

_MISSING = 0.3
_NOISE_WIDTHS = {"narrow": 3, "wide": 200}


@dataclass
class Task:
    """A shuffled set, and the fits that several parts share."""

    views: list[Any]
    truth: np.ndarray
    options: dict[str, Any]
    without: Sequence[str] = ()

    @property
    def u(self) -> int:
        """The number of classes."""
        return int(self.truth.max()) + 1

    @cached_property
    def affinity(self) -> srmvec.Affinity:
        """The affinity of all the views."""
        return ablations.without(srmvec.learn_affinity(self.views, **self.options), self.without)

    @cached_property
    def told(self) -> srmvec.Clustering:
        """The result, given the number of classes."""
        return srmvec.cluster(self.affinity, n_clusters=self.u)

    @cached_property
    def untold(self) -> srmvec.Clustering:
        """The result, given nothing."""
        return srmvec.cluster(self.affinity)

    def knowing(self, source: Any, rows: np.ndarray, **options: Any) -> srmvec.Clustering:
        """Cluster the views or their affinity, given the classes of some rows."""
        options |= {} if isinstance(source, srmvec.Affinity) else self.options
        return srmvec.cluster(
            source, known=dict(zip(rows, self.truth[rows], strict=True)), **options
        )

    def told_on(self, views: Any) -> srmvec.Clustering:
        """Cluster other views of the same objects, given the number of classes."""
        return srmvec.cluster(views, n_clusters=self.u, **self.options)


def told(task: Task) -> Figures:
    """Score the partition and its doubt, given the number of classes."""
    partition = task.told.partition
    if "stress" in task.without:
        partition = ablations.without_stress(partition)
    labels, sets = partition.labels, partition.answers()
    yield "ARI, told", ari(task.truth, labels)
    yield "NMI, told", nmi(task.truth, labels)
    own = _matched_clusters(task.truth, labels)
    right, sure = labels == own, sets.sum(axis=1) == 1
    yield "sure", sure.mean()
    yield "right among the sure", right[sure].mean() if sure.any() else np.nan
    yield "sure and right", (sure & right).mean()
    probability = partition.pignistic.max(axis=1)
    yield "calibration error", calibration_error(probability, right)
    yield "AUROC of probability", np.nan if right.all() else roc_auc_score(right, probability)
    yield "mass on several clusters", (partition.best_sets.sum(axis=1) > 1).mean()
    yield "coverage", sets[np.arange(len(own)), own].mean()
    yield "bits, told", _digest(task.told)


def untold(task: Task) -> Figures:
    """Score the partition and its count, given nothing."""
    result = task.untold
    yield "ARI, untold", ari(task.truth, result.labels)
    others = (ari(task.truth, result.at(level).labels) for level in result.levels[1:3])
    yield "ARI, best of three levels", max([ari(task.truth, result.labels), *others])
    yield "count", result.n_clusters
    yield "count off", _is_off(result.n_clusters, task.u)
    for evidence in ("distinct", "partial", "weak"):
        is_so = result.evidence == evidence
        yield evidence, is_so
        yield f"ARI where {evidence}", ari(task.truth, result.labels) if is_so else np.nan
    yield "bits, untold", _digest(result)


def views(task: Task) -> Figures:
    """Measure what the views gain together, and what a view of noise costs."""
    together, rng = nmi(task.truth, task.told.labels), np.random.default_rng(1)
    if len(task.views) > 1:
        alone = max(nmi(task.truth, task.told_on([view]).labels) for view in task.views)
        yield "NMI over the best view", together - alone
    for name, width in _NOISE_WIDTHS.items():
        noisy = task.told_on([*task.views, rng.normal(size=(len(task.truth), width))])
        yield f"NMI lost to {name} noise", together - nmi(task.truth, noisy.labels)


def missing(task: Task) -> Figures:
    """Drop (object, view) pairs, and score the complete and the incomplete objects."""
    if len(task.views) == 1:
        return
    gapped = _with_gaps(task.views, np.random.default_rng(1))
    partition, complete = task.told_on(gapped).partition, gapped.present.all(axis=1)
    labels, sure = partition.labels, partition.answers().sum(axis=1) == 1
    yield "NMI lost to missing views", nmi(task.truth, task.told.labels) - nmi(task.truth, labels)
    right = labels == _matched_clusters(task.truth, labels)
    for name, chosen in (("complete", sure & complete), ("incomplete", sure & ~complete)):
        yield f"right among the sure, {name}", right[chosen].mean() if chosen.any() else np.nan


def repeats(task: Task) -> Figures:
    """Measure how far an untold run agrees with one on 95% of the rows."""
    rows = np.arange(len(task.truth) * 19 // 20)
    fewer = srmvec.cluster([view[rows] for view in task.views], **task.options)
    yield "ARI with 95% of the rows", ari(task.untold.labels[rows], fewer.labels)
    yield "count varies with 95% of the rows", _varies([task.untold.labels, fewer.labels])


def resolution(task: Task) -> Figures:
    """Turn the resolution from 0.25 to 8."""
    counts = [srmvec.cluster(task.affinity, resolution=2.0**k).n_clusters for k in range(-2, 4)]
    yield "count falls as the resolution rises", counts != sorted(counts)
    yield "count doubles from 0.25 to 8", counts[-1] >= 2 * counts[0]


def known(task: Task) -> Figures:
    """Give three labels of every class, and then of half the classes. The count is not given."""
    rows = [np.flatnonzero(task.truth == k)[:3] for k in range(task.u)]
    every = np.concatenate(rows)
    result = task.knowing(task.views, every)
    yield "accuracy, three labels per class", _accuracy(task, result, every)
    told = task.knowing(result.affinity, every, n_clusters=task.u)
    yield "accuracy, three labels per class, told", _accuracy(task, told, every)
    if task.u >= 4:
        classes = np.random.default_rng(1).permutation(task.u)[: task.u // 2]
        result = task.knowing(task.views, np.concatenate([rows[k] for k in classes]))
        others = ~np.isin(task.truth, classes)
        after, before = (
            ari(task.truth[others], each.labels[others]) for each in (result, task.untold)
        )
        yield "ARI gained on unlabelled classes", after - before


def questions(task: Task) -> Figures:
    """Compare 3u labels that are asked for in three rounds with as many random ones."""
    result, asked = task.untold, np.empty(0, dtype=int)
    for _ in range(3):
        asked = np.append(asked, result.questions(task.u))
        result = task.knowing(task.affinity, asked)
    random = np.arange(len(asked))  # the rows are shuffled
    by_chance = _accuracy(task, task.knowing(task.affinity, random), random)
    yield "accuracy gained by questions", _accuracy(task, result, asked) - by_chance


def constraints(task: Task) -> Figures:
    """Give n/10 random pairs, as must-link or cannot-link. The count is not given."""
    n = len(task.truth)
    pairs = np.random.default_rng(1).integers(n, size=(n // 10, 2))
    same = task.truth[pairs[:, 0]] == task.truth[pairs[:, 1]]
    result = srmvec.cluster(
        task.views, must_link=pairs[same], cannot_link=pairs[~same], **task.options
    )
    gain = ari(task.truth, result.labels) - ari(task.truth, task.untold.labels)
    yield "ARI gained by constraints", gain
    yield "harmed by constraints", gain < -0.02


PARTS = {
    part.__name__: part
    for part in (told, untold, views, missing, repeats, resolution, known, questions, constraints)
}


def between_seeds(untold: list[np.ndarray]) -> Figures:
    """Compare the labels that different seeds give."""
    if len(untold) > 1:
        yield "ARI between seeds", np.mean([ari(*pair) for pair in combinations(untold, 2)])
        yield "count varies by half", _varies(untold)


def peers(task: Task) -> Figures:
    """Score k-means, given the number of classes, and Leiden at two resolutions."""
    joined = baselines.features(task.views)
    labels = baselines.kmeans(joined, task.u)
    yield "ARI, told: k-means", ari(task.truth, labels)
    yield "NMI, told: k-means", nmi(task.truth, labels)
    for resolution in (0.5, 1):
        labels = baselines.leiden(joined, resolution)
        yield f"ARI, untold: Leiden {resolution}", ari(task.truth, labels)
        yield f"count off: Leiden {resolution}", _is_off(labels.max() + 1, task.u)


def calibration_error(probability: np.ndarray, right: np.ndarray) -> float:
    """Return the mean gap between the stated probability and the accuracy, in five equal bins."""
    bins = np.array_split(np.argsort(probability, kind="stable"), 5)
    return float(np.mean([abs(probability[own].mean() - right[own].mean()) for own in bins]))


def _accuracy(task: Task, result: srmvec.Clustering, labelled: np.ndarray) -> float:
    """Return the share of the other objects whose cluster bears the name of their class."""
    return float(np.delete(result.cluster_names[result.labels] == task.truth, labelled).mean())


def _varies(runs: list[np.ndarray]) -> bool:
    counts = [labels.max() + 1 for labels in runs]
    return bool(max(counts) >= 1.5 * min(counts))


def _is_off(found: int, true: int) -> bool:
    return bool(max(found, true) >= 2 * min(found, true))


def _matched_clusters(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the cluster of each object's class, under the best one-to-one matching."""
    return linear_sum_assignment(confusion_matrix(truth, labels), maximize=True)[1][truth]


def _digest(result: srmvec.Clustering) -> str:
    return hashlib.sha256(result.labels.tobytes() + result.partition.masses.tobytes()).hexdigest()


def _with_gaps(views: list[Any], rng: np.random.Generator) -> Views:
    """Drop (object, view) pairs at random. An object that would lose every view keeps one.

    The gaps are made after validation, where a sparse view needs no rows of NaN to mark them.
    """
    given = check_views(views)
    kept = rng.random(given.present.shape) >= _MISSING
    emptied = np.flatnonzero(~kept.any(axis=1))
    kept[emptied, rng.integers(len(views), size=len(emptied))] = True
    matrices = [
        sp.diags_array(rows * 1.0) @ view
        if sp.issparse(view)
        else np.where(rows[:, None], view, np.nan)
        for view, rows in zip(given.matrices, kept.T, strict=True)
    ]
    for matrix in filter(sp.issparse, matrices):
        matrix.eliminate_zeros()
        matrix.sort_indices()
    return replace(given, matrices=tuple(matrices), present=given.present & kept)
