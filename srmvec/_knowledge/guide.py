"""Choose the partition that suits both the data and the knowledge, and correct it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import breadth_first_order

from .._affinity import Learned
from .._chart import Candidate, Search, memberships
from .._linalg import contingency, greatest_entries
from .._runtime import Message, Option, warn
from .given import Knowledge
from .spreading import Kernel, Spread, most_telling, spread

_FIT = 1.0  # the weight in a score of the ARI with what is known
_PURITY = 0.2  # and that of keeping the known classes apart
_MOST_SPREAD = 1500  # labels; any more are kept, but have no say on other objects
_NEW_CLASS = np.array([-2.0, -6.4, 5.0, 4.9])  # see `_with_classes`


class Guided(NamedTuple):
    """The landmarks' clusters and memberships, with the known classes first.

    `fixed` has a cluster for each row that the knowledge is about, and -1 for the others.
    """

    labels: np.ndarray
    shares: np.ndarray
    fixed: np.ndarray
    contradicted: np.ndarray


def guide(learned: Learned, search: Search, knowledge: Knowledge, count: int | None) -> Guided:
    """Partition the landmarks into `count` clusters, or into as many as are found."""
    c, positions = len(knowledge.names), learned.order.positions
    if count is not None and count < c:
        raise ValueError(Message("{}, but {} classes are known", Option("n_clusters", count), c))
    by_row = _landmarks(learned)
    on_graph, landmark = knowledge.among(by_row >= 0), by_row[by_row >= 0]
    if len(on_graph.names) < c:
        lost = next(name for name in knowledge.names if name not in on_graph.names)
        raise ValueError(f"no object with the label {lost!r} has any data")
    scored = _rescored(search.ranked(), on_graph, landmark)
    choose = partial(_choose, knowledge=on_graph, landmark=landmark)
    if count is not None:
        base = choose(search.candidates(count))
    elif not scored or (search.verdict.levels == (1,) and not on_graph.cannot.size):
        base = search.candidates(
            min(1 + bool(on_graph.cannot.size), len(search.routes.coordinates))
        )[0]
    else:
        base = choose(search.ranked())
    contradicted = np.empty(0, np.intp)
    if c:
        some = _evenly(on_graph, landmark)
        labelled, kernel = landmark[on_graph.rows[some]], Kernel(search, scored or [base])
        found = spread(kernel, len(base.labels), labelled, on_graph.classes[some])
        contradicted = knowledge.rows[positions[knowledge.rows] >= 0][some][found.contradicted]
        shares = _with_classes(search, base.labels, labelled, on_graph.classes[some], found, count)
    else:
        shares = memberships(search, base.labels)
    fixed = _obey(knowledge, by_row, shares)
    labels = shares.argmax(axis=1)
    is_own = (fixed >= 0) & (positions >= 0) & (positions < len(labels))
    labels[positions[is_own]] = fixed[is_own]
    for k in np.flatnonzero(np.bincount(labels, minlength=shares.shape[1]) == 0):
        spare = np.bincount(labels, minlength=shares.shape[1])[labels] > 1
        spare[positions[is_own]] &= not np.delete(spare, positions[is_own]).any()
        labels[np.where(spare, shares[:, k], -1).argmax()] = k
    return Guided(labels, shares, fixed, np.sort(contradicted))


def best_questions(
    learned: Learned, search: Search, knowledge: Knowledge, margin: np.ndarray, count: int
) -> np.ndarray:
    """Return the rows whose labels would help most, given each row's margin."""
    landmark, rows = _landmarks(learned), learned.order.rows[: learned.features.n_landmarks]
    on_graph, landmark = knowledge.among(landmark >= 0), landmark[landmark >= 0]
    kernel = Kernel(search, _rescored(search.ranked(), on_graph, landmark) or search.candidates(1))
    labelled = landmark[on_graph.rows]
    asked = np.isin(np.arange(len(rows)), labelled)
    return rows[
        most_telling(
            kernel,
            landmark[on_graph.rows[_evenly(on_graph, landmark)]],
            asked,
            1.2 - margin[rows],
            count,
        )
    ]


def _landmarks(learned: Learned) -> np.ndarray:
    """Return the landmark that each row is, or draws on most; or -1 for a row with no data."""
    m = learned.features.n_landmarks
    nearest = greatest_entries(learned.graph.links[m:], 1)[0][:, 0]
    return np.concatenate([np.arange(m), nearest, [-1]])[learned.order.positions]


def _evenly(knowledge: Knowledge, landmark: np.ndarray) -> np.ndarray:
    """Choose the labels to spread, from each class in turn and in the landmarks' order."""
    by_class = np.lexsort((landmark[knowledge.rows], knowledge.classes))
    sorted_classes = knowledge.classes[by_class]
    turn = np.arange(len(by_class)) - np.searchsorted(sorted_classes, sorted_classes)
    return by_class[np.argsort(turn, kind="stable")[: max(_MOST_SPREAD, len(knowledge.names))]]


def _rescored(
    candidates: Sequence[Candidate], knowledge: Knowledge, landmark: np.ndarray
) -> list[Candidate]:
    """Add to each score the partition's ARI on the known pairs, the more so the more there are."""
    pairs, together = knowledge.pairs()
    first, second = landmark[pairs].T
    weight = _FIT * min(np.sqrt(len(np.unique(pairs)) / 20), 2)
    # Where pairs of one kind alone are given, only their breaches can tell.
    is_mixed, rescored = 0 < together.sum() < len(together), []
    for each in candidates:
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


def _choose(
    candidates: Sequence[Candidate], knowledge: Knowledge, landmark: np.ndarray
) -> Candidate:
    """Return the candidate that suits the constraints, and that mixes the known classes least.

    To split a class costs nothing here, as its labels join the parts again. Were it penalised,
    classes that nobody labelled would be merged along with them.
    """
    constraints = replace(knowledge, rows=knowledge.rows[:0], classes=knowledge.classes[:0])

    def score(each: Candidate) -> float:
        if not knowledge.rows.size:
            return each.score
        table = contingency(knowledge.classes, each.labels[landmark[knowledge.rows]])
        return each.score + _PURITY * table.max(axis=0).sum() / table.sum()

    return max(_rescored(candidates, constraints, landmark), key=score)


def _with_classes(
    search: Search,
    base: np.ndarray,
    labelled: np.ndarray,
    classes: np.ndarray,
    found: Spread,
    count: int | None,
) -> np.ndarray:
    """Return memberships in the known classes, and then in the clusters that nobody labelled."""
    c, trusted = found.scores.shape[1], ~found.contradicted | found.contradicted.all()
    labelled, classes = labelled[trusted], classes[trusted]
    wanted = None if count is None else count - c
    while (
        wanted
        and base.max() + 1 - len(np.unique(base[labelled])) < wanted
        and base.max() + 1 < min(2 * (c + wanted), len(base))
    ):
        base = search.candidates(min(int(base.max() * 1.1) + 2, len(base)))[0].labels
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
    unnamed = (
        memberships(search, base)[:, new] if new.size else np.empty((len(base), 0), np.float32)
    )
    scores = (found.scores + search.routes.step @ found.scores) / 2
    named = np.exp(8 * (scores - scores.max(axis=1, keepdims=True)))
    left = np.maximum(1 - unnamed.sum(axis=1, keepdims=True), 1e-6)
    return np.hstack([named / named.sum(axis=1, keepdims=True) * left, unnamed])


def _obey(knowledge: Knowledge, landmark: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Give each group of rows its likeliest cluster that breaks no constraint, the surest first."""
    n, u = len(landmark), shares.shape[1]
    rows = np.unique(
        np.concatenate([knowledge.rows, knowledge.must.ravel(), knowledge.cannot.ravel()])
    )
    group = np.full(n, -1)
    group[rows] = np.unique(knowledge.groups(n)[rows], return_inverse=True)[1]
    evidence = np.zeros((group.max() + 1, u))
    np.add.at(
        evidence, group[rows], np.log(shares[landmark[rows]] + 1e-4) * (landmark[rows, None] >= 0)
    )
    chosen = np.full(len(evidence), -1)
    chosen[group[knowledge.rows]] = knowledge.classes
    apart = sp.csr_array(
        (np.ones(len(knowledge.cannot)), tuple(group[knowledge.cannot].T)), (len(chosen),) * 2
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
    if broken := int((fixed[knowledge.cannot[:, 0]] == fixed[knowledge.cannot[:, 1]]).sum()):
        warn(
            f"{broken} pair(s) of cannot_link could not be kept apart in {u} cluster(s): "
            "raise n_clusters"
        )
    return fixed
