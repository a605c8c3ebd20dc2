"""The Sep-Pos chart, from which the centres are read."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._affinity import Learned
from .._distance import Basis, best_scale, merit
from .._linalg import kmeans
from .._runtime import Message, Option, check_whole
from .peaks import separation
from .trials import focus, highest_peaks, log_complement

_MERIT_KEPT = 0.97  # by a focused chart, for it to be shown


def draw_chart(
    learned: Learned, basis: Basis, u: int, support: str, n_threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's Pos and Sep, and the landmarks' rows by falling Pos x Sep."""
    z, log_rest = _best_chart(learned, basis, u, support, n_threads)
    by_pos = np.argsort(log_rest, kind="stable")
    rows = learned.order.rows[by_pos]
    pos, sep = np.zeros((2, len(learned.order.positions)))
    pos[rows], sep[rows] = 0.0 - np.expm1(log_rest[by_pos]), separation(z[by_pos], n_threads)[0]
    return pos, sep, rows[np.argsort(-(pos * sep)[rows], kind="stable")]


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


def _best_chart(
    learned: Learned, basis: Basis, u: int, support: str, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the z and the log(1 - Pos) whose centres give the partition of most merit."""
    departures, edges, forms = learned.settings.departures, learned.graph.edges, [support]
    if support == "best":  # all objects together would outvote a small cluster that is plain to see
        forms = ["graph"] if basis.has_wide_gap(u) else ["all", "graph"]

    def attempt(z: np.ndarray, charted: np.ndarray) -> Iterator[tuple[np.ndarray, Any]]:
        """Read centres off `charted`, and cluster z around them, as the partition will."""
        for form in forms:
            log_rest = log_complement(learned, charted, u, form, n_threads)
            centers = highest_peaks(charted, log_rest, u, n_threads)
            yield kmeans(z, centers, departures.kmeans), (charted, log_rest)

    _, labels, best = best_scale(basis, edges, u, lambda each: attempt(each.z, each.z))
    if departures.focus and u > 1:
        trials = attempt(best[0], focus(best[0], labels))
        focused_labels, focused = max(trials, key=lambda trial: merit(edges, trial[0]))
        if merit(edges, focused_labels) >= _MERIT_KEPT * merit(edges, labels):
            return focused
    return best
