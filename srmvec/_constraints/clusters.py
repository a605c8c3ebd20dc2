"""Find clusters that meet the constraints.

The constraints choose among the base partitions. Labels are then spread by Gaussian-process
regression, and the clusters that hold no label stay as they are.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse as sp
from scipy.optimize import LinearConstraint, milp
from scipy.spatial.distance import cdist
from scipy.special import softmax

from .._ensemble import BasePartition, Chart, Ensemble, best_partitions, centers_for, partitions_at
from .._features import Features, Order
from .._masses import Clusters, memberships_in, strongest
from .._params import Params
from .._utils import Message, Option, local_grams, shared_slices
from .given import Constraints

_MOST_TRUST = 4.0  # the log of the ratio by which the pairs may favour a view
_ENOUGH_OBJECTS = 20  # pairs among so many count for as much as a partition's own score
_MOST_SPREAD = 1500  # labels; any more are kept, but have no say on other objects
_KERNEL_PARTITIONS = 40
_NOISE = 0.1  # of a label, as a share of the kernel's diagonal
_CONTRADICTION = 0.7  # the lead of another class, when an object's own label is left out
_SHARPNESS = 8  # turns the regression's scores into memberships
_LEAST_MEMBERSHIP = 1e-4
_MOST_NODES = 30  # of a search. Only dense pairs at odds with the data need so many


def reweigh(features: Features, order: Order, constraints: Constraints, n_threads: int) -> Features:
    """Scale each view's weight by how well it ranks the pairs, the more so the more there are."""
    pairs, together = constraints.moved(order.positions).pairs()
    aurocs = np.full(len(features.views), np.nan)
    for s, view in enumerate(features.views):
        has_view = view.present[pairs].all(axis=1)
        own, is_together = pairs[has_view], together[has_view]
        if is_together.any() and not is_together.all():
            alike = local_grams(view.rows, view.rows, own, n_threads)[:, 0, 1]
            apart = np.sort(alike[~is_together])
            aurocs[s] = np.searchsorted(apart, alike[is_together]).mean() / len(apart)
    if np.isnan(aurocs).all():
        return features
    trust = min(_MOST_TRUST, np.sqrt(np.bincount(together).min()))
    weights = features.weights * np.exp(2 * trust * np.nan_to_num(aurocs - np.nanmean(aurocs)))
    return replace(features, weights=weights / weights.sum())


def constrained_clusters(
    ensemble: Ensemble, chart: Chart, constraints: Constraints, params: Params, n_threads: int
) -> Clusters:
    """Find clusters that meet the constraints, with the known classes first."""
    learned = ensemble.learned
    on_graph = constraints.moved(learned.landmark_of_row)
    n_classes = len(constraints.names)
    if (params.n_clusters or n_classes) < n_classes:
        template = "{}, but {} classes are known"
        raise ValueError(Message(template, Option("n_clusters", params.n_clusters), n_classes))
    if lost := [name for name in constraints.names if name not in on_graph.names]:
        raise ValueError(f"no object with the label {lost[0]!r} has any data")

    named, is_contradicted = _spread(ensemble, on_graph, params, n_threads)
    trusted = on_graph.rows[~is_contradicted]
    for base in _ever_finer(ensemble, chart, on_graph, params, n_threads):
        # The clusters without a label are of no known class; or so many as a given count leaves.
        has_label = np.isin(range(base.max() + 1), base[trusted])
        unnamed = np.flatnonzero(~has_label)
        if params.n_clusters and n_classes:
            room = params.n_clusters - n_classes
            if len(unnamed) < room and len(has_label) < min(2 * params.n_clusters, len(base)):
                continue
            unnamed = np.lexsort((-np.bincount(base), has_label))[:room]
        own = memberships_in(ensemble, base, params, n_threads)[:, unnamed].toarray()
        left = np.maximum(1 - own.sum(axis=1, keepdims=True), _LEAST_MEMBERSHIP)
        memberships = np.hstack([named * left, own])
        fixed = _assigned(constraints, learned.landmark_of_row, memberships)
        if fixed is not None or params.n_clusters:
            break
    if fixed is None:
        template = (
            "found no way to keep the pairs of {} apart in {} cluster(s): drop some, or raise {}"
        )
        count = memberships.shape[1]
        raise ValueError(Message(template, Option("cannot_link"), count, Option("n_clusters")))

    labels = _labels_of(memberships, fixed[learned.order.rows[: len(memberships)]])
    centers = centers_for(ensemble, chart, labels)
    clusters = Clusters.of(ensemble, centers, labels, strongest(sp.csr_array(memberships)))
    with_data = constraints.rows[learned.landmark_of_row[constraints.rows] >= 0]
    return clusters._replace(fixed=fixed, contradicted=with_data[is_contradicted])


def best_questions(
    ensemble: Ensemble,
    constraints: Constraints,
    margin: np.ndarray,
    count: int,
    params: Params,
    n_threads: int,
) -> np.ndarray:
    """Choose rows, one by one, whose labels take most variance off the objects of low `margin`."""
    learned = ensemble.learned
    rows = learned.order.rows[: learned.features.n_landmarks]
    on_graph = constraints.moved(learned.landmark_of_row)
    kernel = _kernel(ensemble, on_graph, params, n_threads)
    labelled = on_graph.rows[_spread_labels(on_graph)]
    pool = np.setdiff1d(np.arange(len(rows)), on_graph.rows)[: max(_MOST_SPREAD, 2 * count)]
    alike = kernel(pool, labelled)
    noisy = kernel(labelled, labelled) + _NOISE * np.eye(len(labelled))
    covariance = kernel(pool, pool)
    covariance -= alike @ np.linalg.solve(noisy, alike.T)
    doubt = (1 + 2 * _NOISE - margin[rows[pool]]).astype(np.float32)
    chosen: list[int] = []
    for _ in range(min(count, len(pool))):
        variances = covariance.diagonal() + _NOISE
        gains = np.square(covariance) @ doubt / variances
        gains[chosen] = -1
        best = int(gains.argmax())
        covariance -= np.outer(covariance[best], covariance[best] / variances[best])
        chosen.append(best)
    return rows[pool[chosen]]


def _ranked(partitions: list[BasePartition], on_graph: Constraints) -> list[np.ndarray]:
    """Order partitions by their score plus their agreement with the pairs, from chance (0) to 1."""
    pairs, together = on_graph.pairs()
    trust = min(np.sqrt(len(np.unique(pairs)) / _ENOUGH_OBJECTS), 2)

    def score(partition: BasePartition) -> float:
        labels = partition.labels
        joins = np.square(np.bincount(labels) / len(labels)).sum()
        expected = np.where(together, 1 - joins, joins).sum()
        broken = (np.equal(*labels[pairs].T) != together).sum()
        return partition.score + trust * (1 - broken / expected if expected else 0)

    return [each.labels for each in sorted(partitions, key=score, reverse=True)]


def _ever_finer(
    ensemble: Ensemble, chart: Chart, on_graph: Constraints, params: Params, n_threads: int
) -> Iterator[np.ndarray]:
    """Yield the partition that suits the pairs best, and then ones of ever more clusters.

    Labels have no say here. They join the parts of a class in any case, and a partition that
    joined those parts itself would also join classes that nobody labelled.
    """
    pairs = replace(on_graph, rows=on_graph.rows[:0], classes=on_graph.classes[:0])
    count = params.n_clusters
    if count is None:
        best, *others = best_partitions(ensemble, params, n_threads)
        others = [own for own in others if np.bincount(own.labels).min() >= params.min_cluster_size]
        labels = _ranked([best._replace(labels=chart.labels), *others], pairs)[0]
        yield labels
        count = labels.max() + 2
    m = len(chart.labels)
    while count < m:
        yield _ranked(partitions_at(ensemble, count, params, n_threads), pairs)[0]
        count += 1 + count // 10
    yield np.arange(m)


def _kernel(ensemble: Ensemble, on_graph: Constraints, params: Params, n_threads: int) -> Any:
    """Return a function for the likeness, up to 1, of each of some landmarks to each of others.

    Two are alike as far as good partitions join them and their embeddings agree.
    """
    z = ensemble.embedding(n_threads)
    ranked = _ranked(best_partitions(ensemble, params, n_threads), on_graph)
    partitions = np.column_stack(ranked[:_KERNEL_PARTITIONS])

    def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        parted = cdist(partitions[first], partitions[second], "hamming").astype(np.float32)
        return (np.exp(2 * (z[first] @ z[second].T - 1)) + 1 - parted) / 2

    return likeness


def _spread(
    ensemble: Ensemble, on_graph: Constraints, params: Params, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Regress the classes' indicators on the kernel.

    Return each landmark's memberships in the classes, and mark the labels that all the others
    contradict. Those have little say.
    """
    landmarks = np.arange(ensemble.learned.features.n_landmarks)
    is_contradicted = np.zeros(len(on_graph.rows), dtype=bool)
    if not on_graph.names:
        return np.empty((len(landmarks), 0)), is_contradicted
    kernel = _kernel(ensemble, on_graph, params, n_threads)
    some = _spread_labels(on_graph)
    labelled = on_graph.rows[some]
    targets = np.eye(len(on_graph.names))[on_graph.classes[some]]
    gram = kernel(labelled, labelled)

    inverse = np.linalg.inv(gram + _NOISE * np.eye(len(gram)))
    left_out = targets - inverse @ targets / inverse.diagonal()[:, None]
    lead = left_out.max(axis=1) - left_out[targets > 0]
    # Nothing could speak for the only label of a class.
    is_contradicted[some] = (lead > _CONTRADICTION) & (targets @ targets.sum(axis=0) > 1)

    weights = np.linalg.solve(gram + np.diag(np.where(is_contradicted[some], 1, _NOISE)), targets)
    parts = shared_slices(len(landmarks))
    scores = np.vstack([kernel(landmarks[part], labelled) @ weights for part in parts])
    return softmax(_SHARPNESS * (scores + ensemble.step() @ scores) / 2, axis=1), is_contradicted


def _spread_labels(on_graph: Constraints) -> np.ndarray:
    """Choose the labels to spread, from each class in turn and in the landmarks' order."""
    by_class = np.lexsort((on_graph.rows, on_graph.classes))
    classes = on_graph.classes[by_class]
    turn = np.arange(len(classes)) - np.searchsorted(classes, classes)
    return by_class[np.argsort(turn, kind="stable")[: max(_MOST_SPREAD, len(on_graph.names))]]


def _assigned(
    constraints: Constraints, landmark: np.ndarray, memberships: np.ndarray
) -> np.ndarray | None:
    """Give the constrained rows their likeliest clusters that meet every constraint, if any do.

    Other rows get -1. Only rows whose pairs are found broken enter the search; most never do.
    """
    group = constraints.groups(len(landmark))
    rows = constraints.involved
    used, group[rows] = np.unique(group[rows], return_inverse=True)
    costs = np.zeros((len(used), memberships.shape[1]))
    placed = rows[landmark[rows] >= 0]
    np.add.at(costs, group[placed], -np.log(memberships[landmark[placed]] + _LEAST_MEMBERSHIP))
    costs[group[constraints.rows]] = np.inf
    costs[group[constraints.rows], constraints.classes] = 0

    chosen = costs.argmin(axis=1)
    apart = group[constraints.cannot]
    involved = np.empty(0, np.intp)
    while (is_broken := np.equal(*chosen[apart].T)).any():
        involved = np.union1d(involved, apart[is_broken])
        pairs = np.searchsorted(involved, apart[np.isin(apart, involved).all(axis=1)])
        colouring = _cheapest_colouring(costs[involved], pairs)
        if colouring is None:
            return None
        chosen[involved] = colouring
    fixed = np.full(len(landmark), -1)
    fixed[rows] = chosen[group[rows]]
    return fixed


def _cheapest_colouring(costs: np.ndarray, pairs: np.ndarray) -> np.ndarray | None:
    """Choose a column in each row of `costs`, and different ones for each pair of rows."""
    n, u = costs.shape
    identity = sp.eye_array(n, format="csr")
    one_each = LinearConstraint(sp.kron(identity, np.ones((1, u))), 1, 1)
    ends = identity[pairs[:, 0]] + identity[pairs[:, 1]]
    not_both = LinearConstraint(sp.kron(ends, sp.eye_array(u)), 0, 1)
    is_allowed = np.isfinite(costs).ravel()
    found = milp(
        np.where(is_allowed, costs.ravel(), 0),
        integrality=1,
        bounds=(0, is_allowed),
        constraints=[one_each, not_both],
        options={"node_limit": _MOST_NODES},
    )
    return found.x.reshape(n, u).argmax(axis=1) if found.x is not None else None


def _labels_of(memberships: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """Give each landmark its fixed or its likeliest cluster, and leave no cluster empty."""
    labels = np.where(fixed >= 0, fixed, memberships.argmax(axis=1))
    for k in np.setdiff1d(np.arange(memberships.shape[1]), labels):
        is_spare = np.bincount(labels)[labels] > 1
        labels[np.lexsort((memberships[:, k], fixed < 0, is_spare))[-1]] = k
    return labels
