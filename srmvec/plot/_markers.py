"""Each cluster's markers, as a heat map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._describe import cluster_titles, score_views
from .._result import Clustering
from .._utils import check_type, check_whole
from ._style import axes_or_new, set_title, shorten

_MOST_NAMED = 60  # rows or columns


def markers(
    result: Clustering,
    views: Any,
    *,
    n_markers: int = 3,
    normalize: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the AUROC, in every cluster, of the features that are most raised in each.

    Parameters
    ----------
    result : Clustering
    views, normalize
        As for `srmvec.markers`.
    n_markers : int
        How many features to take from each view for each cluster.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_type("result", result, Clustering)
    n_markers, u = check_whole("n_markers", n_markers, 1), result.n_clusters
    (scores,) = score_views([result], views, normalize=normalize)
    names, rows, borders = [], [], []
    for view in scores:
        best = np.argsort(-view.auroc, axis=1, kind="stable")[:, :n_markers]
        chosen = np.unique(best[np.take_along_axis(view.auroc, best, axis=1) > 0.5])
        peaks = np.nan_to_num(view.auroc[:, chosen])
        for j in chosen[np.lexsort((-peaks.max(axis=0), peaks.argmax(axis=0)))]:
            names.append(f"{shorten(view.view)}: " * (len(scores) > 1) + shorten(view.features[j]))
            rows.append(view.auroc[:, j])
        borders.append(len(rows) - 0.5)
    if not rows:
        why = "there is only one cluster" if u == 1 else "no feature differs between the clusters"
        raise ValueError(f"there are no markers to draw: {why}")

    size = 4 + 0.25 * min(u, _MOST_NAMED), 2 + 0.17 * min(len(rows), _MOST_NAMED)
    ax = axes_or_new(ax, size)
    image = ax.imshow(rows, "RdBu_r", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, shrink=0.6, label="AUROC against the other clusters")
    for border in borders[:-1]:
        ax.axhline(border, color="black", lw=1)
    titles = [shorten(title) for title in cluster_titles(result)]
    for axis, words in ((ax.xaxis, titles), (ax.yaxis, names)):
        step = -(-len(words) // _MOST_NAMED)
        axis.set_ticks(range(0, len(words), step), words[::step], parse_math=False, size="small")
    ax.tick_params("x", labelrotation=90 * (max(map(len, titles)) > 2))
    ax.set_xlabel("Cluster")
    set_title(ax, "Markers")
    return ax
