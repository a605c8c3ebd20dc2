"""How the clusters nest, and how stable each is."""

import numpy as np
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import dendrogram

from .._describe import LINK_HEIGHTS
from .._result import Clustering
from .._utils import check_type
from .._wording import cluster_words
from ._chart import headline, levels_line
from ._style import ACCENT, MAIN, MUTED, axes_or_new, set_title, shorten

_MOST_NAMED = 40  # clusters
_STABLE = 0.75  # mean Jaccard index


def tree(result: Clustering, *, ax: Axes | None = None) -> Axes:
    """Draw the clusters' dendrogram, with each cluster's size and its stability under resampling.

    Clusters that join on the left share many links; those that join on the right share none.

    Parameters
    ----------
    result : Clustering
        Clusters are called by their known names, or else by number.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_type("result", result, Clustering)
    u, stability = result.n_clusters, result.stability
    ax, leaves = axes_or_new(ax, (6.4, 2.2 + 0.2 * min(u, _MOST_NAMED))), np.zeros(1, dtype=int)
    if u > 1:
        drawn = dendrogram(result.linkage, no_plot=True)
        leaves = np.array(drawn["leaves"])
        for heights, positions in zip(drawn["dcoord"], drawn["icoord"], strict=True):
            ax.plot(
                heights,
                (np.array(positions) - 5) / 10,
                color=MUTED,
                lw=1 if u <= _MOST_NAMED else 0.5,
            )
    is_stable = stability[leaves] >= _STABLE
    for name, chosen, color, marker in (
        ("stable", is_stable, MAIN, "o"),
        ("unstable", ~is_stable, ACCENT, "X"),
    ):
        at = np.flatnonzero(chosen)
        size = 36 if u <= _MOST_NAMED else 8
        ax.scatter(
            0 * at, at, size, color, marker=marker, lw=0, zorder=3, label=f"{name} ({len(at)})"
        )
    words, sizes = cluster_words(result.cluster_names, u), np.bincount(result.labels, minlength=u)
    named = leaves if u <= _MOST_NAMED else leaves[:0]
    labels = [f"{shorten(words[k])}  ({sizes[k]:,}; {stability[k]:.2f})" for k in named]
    ax.set_yticks(range(len(labels)), labels, parse_math=False, fontsize="small")
    ax.set(
        xlim=(-0.2, 8.2),
        ylim=(u - 0.4, -0.6),
        ylabel="Cluster (objects; stability)" if labels else "Clusters",
    )
    ax.set_xticks(list(LINK_HEIGHTS.values()), list(LINK_HEIGHTS))
    ax.set_xlabel("Links between the two branches")
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4,
        ncols=2,
        frameon=False,
        fontsize="small",
    )
    set_title(ax, headline(result.chart, result.centers, "cluster"), levels_line(result.chart))
    return ax
