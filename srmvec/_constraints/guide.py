"""Weigh the draws by what is known, and correct the clusters that they give."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import breadth_first_order

from .._ensemble import (
    BasePartition,
    Chart,
    Ensemble,
    Sources,
    best_partitions,
    centers_for,
    chart_of,
    partitions_at,
)
from .._graph import Learned
from .._masses import Clusters, memberships_in, strongest
from .._params import Params
from .._utils import Message, Option, contingency, warn
from .given import Constraints
from .spreading import Kernel, Spread, most_telling, spread

DrawsAt = Callable[[int], list[BasePartition]]

_FIT = 1.0  # the weight in a score of the ARI with what is known
_PURITY = 0.2  # and that of keeping the known classes apart
_MOST_SPREAD = 1500  # labels; any more are kept, but have no say on other objects
_NEW_CLASS = np.array([-2.0, -6.4, 5.0, 4.9])  # see `_with_classes`


def informed(
    learned: Learned, draws: Sequence[BasePartition], constraints: Constraints
) -> list[BasePartition]:
    """Favour the draws that suit the constraints, and that mix the known classes least.

    To split a class costs nothing here, as its labels join the parts again. Were it penalised,
    classes that nobody labelled would be merged along with them.
    """
    constraints, landmark = _on_graph(learned, constraints)
    pairs_alone = replace(constraints, rows=constraints.rows[:0], classes=constraints.classes[:0])

    def with_purity(draw: BasePartition) -> BasePartition:
        if not constraints.rows.size:
            return draw
        table = contingency(constraints.classes, draw.labels[landmark[constraints.rows]])
        return draw._replace(score=draw.score + _PURITY * table.max(axis=0).sum() / table.sum())

    rescored = map(with_purity, _rescored(draws, pairs_alone, landmark))
    return sorted(rescored, key=lambda draw: -draw.score)


def constrained_clusters(
    ensemble: Ensemble, chart: Chart, constraints: Constraints, params: Params, n_threads: int
) -> Clusters:
    """Find clusters that meet the constraints, with the known classes first."""
    learned = ensemble.learned
    count = params.n_clusters
    sources = ensemble.sources(n_threads)
    draws = best_partitions(ensemble, params, n_threads)
    draws_at = partial(partitions_at, ensemble, params=params, n_threads=n_threads)
    memberships = partial(memberships_in, ensemble, params=params, n_threads=n_threads)
    if count is None:
        weighed = informed(learned, draws, constraints)
        base = chart_of(learned, sources, weighed, "all", params.min_cluster_size, n_threads)[1]
        if constraints.cannot.size and not base.any() and len(base) > 1:
            base = informed(learned, draws_at(2), constraints)[0].labels
    else:
        base = informed(learned, draws_at(count), constraints)[0].labels
    n_classes = len(constraints.names)
    if count is not None and count < n_classes:
        template = "{}, but {} classes are known"
        raise ValueError(Message(template, Option("n_clusters", count), n_classes))
    on_graph, landmark = _on_graph(learned, constraints)
    if len(on_graph.names) < n_classes:
        lost = next(name for name in constraints.names if name not in on_graph.names)
        raise ValueError(f"no object with the label {lost!r} has any data")
    positions = learned.order.positions
    contradicted = np.empty(0, np.intp)
    if n_classes:
        some = _evenly(on_graph, landmark)
        labelled = landmark[on_graph.rows[some]]
        classes = on_graph.classes[some]
        kernel = Kernel(sources.smoothed, _rescored(draws, on_graph, landmark))
        found = spread(kernel, len(base), labelled, classes)
        contradicted = constraints.rows[positions[constraints.rows] >= 0][some][found.contradicted]
        shares = _with_classes(
            sources, draws_at, memberships, base, labelled, classes, found, count
        )
    else:
        shares = memberships(base).toarray()
    fixed = _obey(constraints, learned.landmark_of_row, shares)
    labels = _labels_of(shares, fixed, positions)
    centers = centers_for(ensemble, chart, labels)
    clusters = Clusters.of(ensemble, centers, labels, strongest(sp.csr_array(shares)))
    return clusters._replace(fixed=fixed, contradicted=np.sort(contradicted))


def best_questions(
    ensemble: Ensemble,
    constraints: Constraints,
    margin: np.ndarray,
    count: int,
    params: Params,
    n_threads: int,
) -> np.ndarray:
    """Return the rows whose labels would help most, given each row's margin."""
    learned = ensemble.learned
    sources = ensemble.sources(n_threads)
    draws = best_partitions(ensemble, params, n_threads)
    rows = learned.order.rows[: learned.features.n_landmarks]
    constraints, landmark = _on_graph(learned, constraints)
    kernel = Kernel(sources.smoothed, _rescored(draws, constraints, landmark))
    asked = np.isin(np.arange(len(rows)), landmark[constraints.rows])
    labelled = landmark[constraints.rows[_evenly(constraints, landmark)]]
    return rows[most_telling(kernel, labelled, asked, 1.2 - margin[rows], count)]


def _on_graph(learned: Learned, constraints: Constraints) -> tuple[Constraints, np.ndarray]:
    """Return what is known of the rows that have data, and the landmark of each such row."""
    landmark = learned.landmark_of_row
    return constraints.among(landmark >= 0), landmark[landmark >= 0]


def _labels_of(shares: np.ndarray, fixed: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Give each landmark its known or its likeliest cluster, and leave no cluster empty."""
    labels = shares.argmax(axis=1)
    is_own = (fixed >= 0) & (positions >= 0) & (positions < len(labels))
    labels[positions[is_own]] = fixed[is_own]
    for k in np.flatnonzero(np.bincount(labels, minlength=shares.shape[1]) == 0):
        spare = np.bincount(labels, minlength=shares.shape[1])[labels] > 1
        spare[positions[is_own]] &= not np.delete(spare, positions[is_own]).any()
        labels[np.where(spare, shares[:, k], -1).argmax()] = k
    return labels


def _evenly(constraints: Constraints, landmark: np.ndarray) -> np.ndarray:
    """Choose the labels to spread, from each class in turn and in the landmarks' order."""
    by_class = np.lexsort((landmark[constraints.rows], constraints.classes))
    sorted_classes = constraints.classes[by_class]
    turn = np.arange(len(by_class)) - np.searchsorted(sorted_classes, sorted_classes)
    return by_class[np.argsort(turn, kind="stable")[: max(_MOST_SPREAD, len(constraints.names))]]


def _rescored(
    draws: Sequence[BasePartition], constraints: Constraints, landmark: np.ndarray
) -> list[BasePartition]:
    """Add to each score the partition's ARI on the known pairs, the more so the more there are."""
    pairs, together = constraints.pairs()
    first, second = landmark[pairs].T
    weight = _FIT * min(np.sqrt(len(np.unique(pairs)) / 20), 2)
    # Where pairs of one kind alone are given, only their breaches can tell.
    is_mixed, rescored = 0 < together.sum() < len(together), []
    for each in draws:
        same = each.labels[first] == each.labels[second]
        sizes = np.bincount(each.labels) / len(each.labels)
        if is_mixed:
            chance = same.mean() * together.mean()
            fit = ((same & together).mean() - chance) / (
                (same.mean() + together.mean()) / 2 - chance
            )
        else:
            fit = (same == together).sum() / max(len(same), 1) - (
                sizes @ sizes if together.any() else 1 - sizes @ sizes
            ) / 2
        rescored.append(each._replace(score=each.score + weight * fit))
    return sorted(rescored, key=lambda each: -each.score)


def _with_classes(
    sources: Sources,
    draws_at: DrawsAt,
    memberships: Callable[[np.ndarray], sp.csr_array],
    base: np.ndarray,
    labelled: np.ndarray,
    classes: np.ndarray,
    found: Spread,
    count: int | None,
) -> np.ndarray:
    """Return shares in the known classes, and then in the clusters that nobody labelled."""
    c, trusted = found.scores.shape[1], ~found.contradicted | found.contradicted.all()
    labelled, classes = labelled[trusted], classes[trusted]
    wanted = None if count is None else count - c
    while (
        wanted
        and base.max() + 1 - len(np.unique(base[labelled])) < wanted
        and base.max() + 1 < min(2 * (c + wanted), len(base))
    ):
        base = draws_at(min(int(base.max() * 1.1) + 2, len(base)))[0].labels
    sizes = np.bincount(base)
    is_free = np.bincount(base[labelled], minlength=len(sizes)) == 0
    if wanted is None:
        # A logistic model. An unlabelled cluster is a class of its own if labels do not reach it,
        # if much of the data is unlabelled, and if no known class is spread over several clusters.
        reached = np.bincount(base, found.scores.max(axis=1)) / sizes
        table = contingency(classes, base[labelled])
        pairs = (table.sum(axis=1) * (table.sum(axis=1) - 1)).sum()
        whole = (table * (table - 1)).sum() / pairs if pairs else 1
        odds = _NEW_CLASS @ np.broadcast_arrays(1, reached, sizes[is_free].sum() / len(base), whole)
        new = np.flatnonzero(is_free & (odds > 0))
    else:
        explained = np.bincount(base, found.explained) / sizes
        new = np.lexsort((-((1 - explained) ** 2) * sizes, ~is_free))[:wanted]
    unnamed = memberships(base)[:, new].toarray()
    scores = (found.scores + sources.step @ found.scores) / 2
    named = np.exp(8 * (scores - scores.max(axis=1, keepdims=True)))
    left = np.maximum(1 - unnamed.sum(axis=1, keepdims=True), 1e-6)
    return np.hstack([named / named.sum(axis=1, keepdims=True) * left, unnamed])


def _obey(constraints: Constraints, landmark: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Give each group of rows its likeliest cluster that breaks no constraint, the surest first."""
    n, u = len(landmark), shares.shape[1]
    rows = np.unique(
        np.concatenate([constraints.rows, constraints.must.ravel(), constraints.cannot.ravel()])
    )
    group = np.full(n, -1)
    group[rows] = np.unique(constraints.groups(n)[rows], return_inverse=True)[1]
    evidence = np.zeros((group.max() + 1, u))
    np.add.at(
        evidence, group[rows], np.log(shares[landmark[rows]] + 1e-4) * (landmark[rows, None] >= 0)
    )
    chosen = np.full(len(evidence), -1)
    chosen[group[constraints.rows]] = constraints.classes
    apart = sp.csr_array(
        (np.ones(len(constraints.cannot)), tuple(group[constraints.cannot].T)), (len(chosen),) * 2
    )
    apart = sp.csr_array(apart + apart.T)
    lead = np.diff(np.sort(evidence, axis=1)[:, -2:], axis=1).sum(axis=1)
    # Going outward from a group, two clusters are always enough for a chain or a tree.
    for start in np.lexsort((-lead, chosen < 0)):
        if (
            chosen[start] < 0
            or (chosen[apart.indices[apart.indptr[start] : apart.indptr[start + 1]]] < 0).any()
        ):
            for own in breadth_first_order(apart, start, return_predecessors=False):
                if chosen[own] < 0:
                    rivals = chosen[apart.indices[apart.indptr[own] : apart.indptr[own + 1]]]
                    breaches = np.bincount(rivals[rivals >= 0], minlength=u)
                    chosen[own] = np.lexsort((-evidence[own], breaches))[0]
    fixed = np.append(chosen, -1)[group]
    if broken := int((fixed[constraints.cannot[:, 0]] == fixed[constraints.cannot[:, 1]]).sum()):
        warn(
            f"{broken} pair(s) of cannot_link could not be kept apart in {u} cluster(s): "
            "raise n_clusters"
        )
    return fixed
