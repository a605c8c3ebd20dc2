"""The Sep-Pos chart, which no count that is asked for can change, and the centres on it."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from .._affinity import Learned
from .._distance import Bases, embed
from .._linalg import inside_weights, kmeans, unit_rows
from .._runtime import Message, Option, check_whole
from .count import TEMPERATURE, Search
from .peaks import dempster_all, dempster_graph, separation
from .routes import MOST_SPECTRAL

_DETAIL = 0.4  # the weight of the coordinates, which show clusters too small for the eigenvectors


class Chart(NamedTuple):
    """The landmarks' Pos and Sep, and the landmarks by falling Pos x Sep."""

    pos: np.ndarray
    sep: np.ndarray
    ranking: np.ndarray


def chart_embedding(learned: Learned, search: Search, bases: Bases, n_threads: int) -> np.ndarray:
    """Return the z that is charted: a mean over the levels' scales, weighed by their scores."""
    routes, (levels, scores, *_) = search.routes, search.verdict
    if not set(levels) <= set(scores):
        return routes.smoothed
    parts, detail = [], _DETAIL**2
    for level in levels[:3]:
        is_large = level > MOST_SPECTRAL and not learned.settings.departures.consensus
        z = (
            embed(bases.serving(level, n_threads), level, 1.0).z
            if is_large
            else routes.z_for(level)
        )
        weight = np.exp((scores[level] - scores[levels[0]]) / TEMPERATURE)
        if z is routes.smoothed:
            detail += weight
        else:
            parts.append(z * np.float32(np.sqrt(weight)))
    return unit_rows(np.hstack([routes.smoothed * np.float32(np.sqrt(detail)), *parts]))


def draw_chart(
    learned: Learned, search: Search, z: np.ndarray, support: str, n_threads: int
) -> Chart:
    """Chart the landmarks. The "best" support has its peaks in most clusters of the first level."""
    level, charts = search.verdict.levels[0], []
    for form in ("all", "graph") if support == "best" else (support,):
        log_rest = _log_complement(learned, z, level, form, n_threads)
        by_pos, pos, sep = (
            np.argsort(log_rest, kind="stable"),
            0.0 - np.expm1(log_rest),
            np.empty(len(z)),
        )
        sep[by_pos] = separation(z[by_pos], n_threads)[0]
        charts.append(Chart(pos, sep, by_pos[np.argsort(-(pos * sep)[by_pos], kind="stable")]))
    labels = search.candidates(level)[0].labels
    return max(charts, key=lambda chart: len(np.unique(labels[chart.ranking[:level]])))


def typical_centers(
    learned: Learned, ranking: np.ndarray, labels: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return each cluster's highest object on the chart, of those that are typical of it.

    Such an object has most of its links in the cluster, and no less a share than half its members.
    """
    links = learned.graph.links[: len(labels)]
    inside = inside_weights(sp.csr_array(links > 0), labels) > np.diff(links.indptr) / 2
    own = shares[np.arange(len(labels)), labels]
    by_share = np.lexsort((own, labels))
    sizes = np.bincount(labels)
    medians = own[by_share[np.cumsum(sizes) - (sizes + 1) // 2]]
    merit = (2 * inside + (own >= 0.95 * medians[labels]))[ranking]
    best_first = ranking[np.argsort(-merit, kind="stable")]
    return best_first[np.unique(labels[best_first], return_index=True)[1]]


def labels_around(learned: Learned, search: Search, centers: np.ndarray) -> np.ndarray:
    """Return the best candidate that has one centre in each cluster, or else grow the clusters."""
    u, landmarks = len(centers), nearest_landmarks(learned, centers)
    for candidate in search.candidates(u) if u <= learned.features.n_landmarks else ():
        if len(np.unique(candidate.labels[landmarks])) == u:
            return candidate.labels
    return kmeans(search.routes.z_for(u), landmarks, refine=True)


def nearest_landmarks(learned: Learned, objects: np.ndarray) -> np.ndarray:
    """Let each object that is no landmark stand for the one that it draws on most."""
    found, m = objects.copy(), learned.features.n_landmarks
    taken = np.isin(np.arange(m), objects)
    for i in np.flatnonzero(objects >= m):
        found[i] = np.where(taken, -1, learned.graph.links[objects[[i]]].toarray()[0]).argmax()
        taken[found[i]] = True
    return found


def check_count(n_clusters: Any, available: int) -> int:
    """Return `n_clusters` if there are enough objects on the chart to be its centres."""
    if check_whole("n_clusters", n_clusters, 1) > available:
        raise ValueError(
            Message(
                "{}, but at most {} distinct object(s) can be centres: "
                "identical rows count once, and only max_landmarks are charted",
                Option("n_clusters", int(n_clusters)),
                available,
            )
        )
    return int(n_clusters)


def _log_complement(
    learned: Learned, z: np.ndarray, n_clusters: int, support: str, n_threads: int
) -> np.ndarray:
    """Return log(1 - Pos), on the evidence of each object's supporters in W or of all objects."""
    settings, features = learned.settings, learned.features
    if support == "graph":
        log_rest = dempster_graph(learned.graph.transitions, z, n_threads)
    else:
        supporters = np.arange(len(z))[: settings.max_sample]
        strength = min(0.5, 2 * n_clusters / len(supporters))
        log_rest = dempster_all(z, strength, n_threads, supporters)
    if settings.departures.incomplete_discount:
        # An imputed view is a mean, and so looks more central than it has earned.
        log_rest *= np.maximum(1 - ~features.present(slice(len(z))) @ features.weights, 0)
    return log_rest
