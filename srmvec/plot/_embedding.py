"""A t-SNE map of the learned distances."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from .._result import Clustering, fitted_state
from .._runtime import check_whole, require
from ._names import Names
from ._style import MUTED, axes_or_new, counted, set_title


def embedding(
    result: Clustering,
    *,
    max_objects: int = 3000,
    random_state: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Map the learned distances by t-SNE, and mark centres, ambiguous objects and outliers.

    Colour is the label, and each centre bears its cluster's number. An object is ambiguous if its
    greatest mass is on several clusters. Identical objects are drawn once.

    Parameters
    ----------
    result : Clustering
        If it used landmarks, only they are mapped.
    max_objects : int
        With more objects than this, the centres and a random sample of the rest are mapped.
    random_state : int
        The seed of the sample and of t-SNE.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    learned = fitted_state(result).learned
    max_objects = check_whole("max_objects", max_objects, result.n_clusters)
    rng = np.random.default_rng(check_whole("random_state", random_state, 0))
    order, partition, z = (
        learned.order,
        result.partition,
        result.embedding[learned.order.rows[: learned.space.n_landmarks]],
    )
    centers = order.positions[result.centers]
    clusters = np.flatnonzero(centers < len(z))  # those whose centre is a landmark
    others = rng.permutation(np.setdiff1d(np.arange(len(z)), centers))
    mapped = np.concatenate([centers[clusters], others])[:max_objects]
    ax, rows = axes_or_new(ax, (6.4, 6)), order.rows[mapped]

    points, labels = _tsne(z[mapped], result.n_clusters, rng), result.labels[rows]
    colors = _colors(points, labels, result.n_clusters)[labels]
    sizes = partition.focal_sets.sum(axis=1)[partition.masses.argmax(axis=1)[rows]]
    area = np.clip(12_000 / len(rows), 8, 30)
    marks: list[tuple[str, np.ndarray, dict[str, Any]]] = [
        ("sure", sizes == 1, {"s": area, "lw": 0}),
        ("ambiguous", sizes > 1, {"s": 1.8 * area, "marker": "^", "ec": "black", "lw": 0.4}),
        ("outliers", sizes == 0, {"s": 60, "marker": "X", "ec": "black", "lw": 1, "zorder": 2}),
    ]
    for name, chosen, style in marks:
        x, y = points[chosen].T
        ax.scatter(x, y, c=colors[chosen], label=f"{name} ({chosen.sum():,})", **style)
    heads, star = points[: len(clusters)], 130 if len(clusters) <= 20 else 36
    ax.scatter(
        heads[:, 0], heads[:, 1], star, "black", marker="*", ec="white", lw=0.3, label="centres"
    )
    Names(ax).show(heads, clusters)
    _add_legend(ax)
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.07)

    n, absent = len(result.labels), result.n_clusters - len(clusters)
    shown = counted(n, "object")
    if len(rows) < len(order.rows):
        shown = f"a sample of {len(rows):,} of {shown}"
    elif len(rows) < n:
        shown = f"{len(rows):,} distinct of {shown}"
    missing = f"{counted(absent, 'centre')} not on the map" if absent else ""
    set_title(ax, f"t-SNE of the learned distances: {shown}", missing)
    return ax


def _tsne(z: np.ndarray, u: int, rng: np.random.Generator) -> np.ndarray:
    """Map unit rows. Half their squared distance, which t-SNE works on, is the learned one."""
    if len(z) < 4:  # too few for t-SNE, and a map can hold three distances exactly
        left, spread, _ = np.linalg.svd(z - z.mean(axis=0), full_matrices=False)
        return np.pad(left * spread, ((0, 0), (0, 2)))[:, :2]
    # Were it above the clusters' size, each would shrink to a dot.
    perplexity = min(np.clip(len(z) / u / 3, 5, 30), (len(z) - 1) / 3)
    tsne = require("sklearn.manifold", "plot").TSNE(
        perplexity=perplexity, random_state=int(rng.integers(2**31))
    )
    return tsne.fit_transform(z + rng.normal(0, 1e-6, z.shape))  # its start needs some spread


def _colors(points: np.ndarray, labels: np.ndarray, u: int) -> np.ndarray:
    """Colour the clusters. Where colours must repeat, take the one whose last use is furthest."""
    palette = colormaps["tab10"](np.arange(10))
    if u <= len(palette):
        return palette
    present, firsts = np.unique(labels, return_index=True)
    chosen, room = np.zeros(u, dtype=int), np.full((len(palette), u), np.inf)
    for cluster, point in zip(present, points[firsts], strict=True):
        color = chosen[cluster] = room[:, cluster].argmax()
        distances = np.linalg.norm(points[firsts] - point, axis=1)
        room[color, present] = np.minimum(room[color, present], distances)
    return palette[chosen]


def _add_legend(ax: Axes) -> None:
    """Explain the shapes below the map, in grey so that they stand for no one cluster."""
    legend = ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=4,
        frameon=False,
        fontsize="small",
        handletextpad=0.1,
        columnspacing=1,
    )
    handles: list[Any] = legend.legend_handles
    for handle in handles[-4:-1]:
        handle.set(facecolor=MUTED, sizes=[35])
