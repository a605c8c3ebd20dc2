"""The clusters' markers, tree and overlaps; the views' weights; and the solvers' progress."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .._describe import (
    BLANK,
    LIMIT,
    LINK_HEIGHTS,
    STABLE,
    Scores,
    Shown,
    describing_views,
    heatmap_of,
    labelled,
    matched_frame,
    score_views,
    shorten,
    shown_column,
    tree_of,
)
from .._result import Affinity, Clustering, CredalPartition
from .._utils import check_type, check_whole
from .._wording import cluster_words
from ._chart import headline, levels_line
from ._style import ACCENT, MAIN, MUTED, add_key, axes_or_new, counted, name_ticks, set_title

_MOST_NAMED = 40  # clusters
_MOST_ROWS_NAMED = 120
_MOST_IN_KEY = 12  # categories of a column
_GAP = 1.4  # rows of the heat map, for a view's name
_MOST_PAIRS = 15
_LEAST_OVERLAP = 0.001  # below this, it is the solver's noise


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
    scores = _scores(result, views, n_markers, normalize)
    names = []
    rows = []
    for own in scores:
        best = own.leading(n_markers)
        prefix = f"{shorten(own.view.name, 14)}: " * (len(scores) > 1)
        names += [prefix + shorten(own.view.features[j]) for j in best]
        rows.append(own.auroc[:, best].T)

    ax = axes_or_new(ax, (4 + 0.25 * min(result.n_clusters, 60), 2 + 0.17 * min(len(names), 60)))
    image = _draw_rows(ax, np.vstack(rows), 0, colormaps["RdBu_r"], (0, 1))
    ax.figure.colorbar(image, ax=ax, shrink=0.6, label="AUROC against the other clusters")
    for border in np.cumsum([len(own) for own in rows[:-1]]):
        ax.axhline(border - 0.5, color="black", lw=1)
    name_ticks(ax.xaxis, labelled(result).titles)
    name_ticks(ax.yaxis, names)
    ax.set_xlabel("Cluster")
    set_title(ax, "Markers")
    return ax


def heatmap(
    result: Clustering,
    views: Any,
    *,
    metadata: Any = None,
    n_markers: int = 3,
    max_objects: int = 2000,
    normalize: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw each view's markers in each object, in standard deviations. Needs pandas.

    Objects are columns, by cluster and the surest first. Bars above them show the cluster, its
    probability and the metadata. A missing value is grey.

    Parameters
    ----------
    result : Clustering
    views, normalize
        As for `srmvec.markers`.
    metadata : optional
        As for `srmvec.compare`. Each column becomes a bar.
    n_markers : int
        How many of the most raised features to take from each view for each cluster.
    max_objects : int
        With more objects than this, an even sample of each cluster is drawn.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    scores = _scores(result, views, n_markers, normalize)
    frame = {} if metadata is None else matched_frame(result, metadata, "metadata")
    bars, blocks, titles, borders = heatmap_of(
        labelled(result),
        result.to_frame()["probability"].to_numpy(),
        scores,
        [shown_column(column) for _, column in frame.items()],
        n_markers,
        check_whole("max_objects", max_objects, 1),
    )
    height = len(bars) + sum(_GAP + len(block.features) for block in blocks)
    ax = axes_or_new(ax, (9.5, 2.5 + 0.13 * min(height, _MOST_ROWS_NAMED)))
    _draw_bar(ax, bars[0], 0)
    _draw_rows(ax, bars[1].values[None], 1, colormaps["Greys"], (0, 1))
    key = [("probability: 0", "white"), ("probability: 1", "black")]
    for line, bar in enumerate(bars[2:], 2):
        key += _draw_bar(ax, bar, line)
    ticks: dict[float, str] = dict(enumerate(bar.name for bar in bars))
    top = float(len(bars))
    for view, features, values in blocks:
        top += _GAP
        ax.text(0, top - 0.7, shorten(view), size="small", weight="bold", parse_math=False)
        image = _draw_rows(ax, values, top, colormaps["RdBu_r"], (-LIMIT, LIMIT))
        ticks |= {top + i: name for i, name in enumerate(features)}
        top += len(features)

    ax.xaxis.tick_top()
    name_ticks(ax.xaxis, titles, (borders[:-1] + borders[1:] - 1) / 2, _MOST_NAMED)
    name_ticks(ax.yaxis, list(ticks.values()), list(ticks), _MOST_ROWS_NAMED)
    for border in borders[1:-1] if len(titles) <= _MOST_NAMED else ():
        ax.axvline(border - 0.5, color="white", lw=1)
    ax.set(ylim=(top - 0.5, -0.5), frame_on=False)
    ax.tick_params(length=0)
    n = len(result.labels)
    ax.set_xlabel(f"{borders[-1]:,} of " * int(borders[-1] < n) + counted(n, "object"))
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.02, 0.2)), label="Standard deviations")
    add_key(ax, key)
    return ax


def _scores(result: Clustering, views: Any, n_markers: int, normalize: bool) -> list[Scores]:
    check_type("result", result, Clustering)
    check_whole("n_markers", n_markers, 1)
    (scores,) = score_views([labelled(result)], describing_views(views), normalize)
    if scores := [own for own in scores if own.leading(1)]:
        return scores
    raise ValueError("there are no markers to draw: no named feature or word sets a cluster apart")


def _draw_rows(ax: Axes, values: np.ndarray, top: float, palette: Any, limits: Any) -> Any:
    return ax.imshow(
        values,
        palette.with_extremes(bad=BLANK),
        vmin=limits[0],
        vmax=limits[1],
        origin="upper",
        extent=(-0.5, values.shape[1] - 0.5, top + len(values) - 0.5, top - 0.5),
        aspect="auto",
        interpolation="nearest",
    )


def _draw_bar(ax: Axes, bar: Shown, line: int) -> list[tuple[str, Any]]:
    """Draw a column above the heat map, and return its entries in the key."""
    entries: list[tuple[str, Any]]
    if bar.levels is None:
        palette = colormaps["viridis"]
        limits = _draw_rows(ax, bar.values[None], line, palette, (None, None)).get_clim()
        entries = [(f"{limits[end]:.4g}", palette(1.0 * end)) for end in (0, 1)]
    else:
        colors = bar.colors or [BLANK]
        _draw_rows(ax, bar.values[None], line, ListedColormap(colors), (-0.5, len(colors) - 0.5))
        entries = list(zip(bar.levels, colors, strict=False)) * (len(colors) <= _MOST_IN_KEY)
    return [(f"{shorten(bar.name)}: {shorten(level)}", color) for level, color in entries]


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
    u = result.n_clusters
    stability = result.stability
    leaves, places, heights = tree_of(result)
    is_named = u <= _MOST_NAMED
    ax = axes_or_new(ax, (7.6, 2.2 + 0.2 * min(u, _MOST_NAMED)))
    ax.plot(heights.T, places.T, color=MUTED, lw=1 if is_named else 0.5)
    is_stable = stability[leaves] >= STABLE
    for name, chosen, color, marker in (
        ("stable", is_stable, MAIN, "o"),
        ("unstable", ~is_stable, ACCENT, "X"),
    ):
        at = np.flatnonzero(chosen)
        size = 36 if is_named else 8
        label = f"{name} ({len(at)})"
        ax.scatter(0 * at, at, size, color, marker=marker, lw=0, zorder=3, label=label)
    words = cluster_words(result.cluster_names, u)
    sizes = np.bincount(result.labels[result.labels >= 0], minlength=u)
    names = [f"{shorten(words[k])}  ({sizes[k]:,}; {stability[k]:.2f})" for k in leaves]
    name_ticks(ax.yaxis, names if is_named else [])
    ax.set(xlim=(-0.2, 8.2), ylim=(u - 0.4, -0.6), xlabel="Links between the two branches")
    ax.set_ylabel("Cluster (objects; stability)" if is_named else "Clusters")
    ax.set_xticks(list(LINK_HEIGHTS.values()), list(LINK_HEIGHTS))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    set_title(ax, headline(result.chart, result.centers, "cluster"), levels_line(result.chart))
    return ax


def overlaps(result: Clustering | CredalPartition, *, ax: Axes | None = None) -> Axes:
    """Draw the pairs of clusters that overlap most, as bars; at most 15, and none below 0.1%.

    Two clusters' overlap is the lesser of an object's plausibilities for them, summed over the
    objects, as a share of the greater, summed likewise. So it counts mass on sets that hold both
    and mass that is split between them, whatever the focal sets. With more than two clusters,
    mass on the set of all is left out, as it says nothing about any one pair.

    Parameters
    ----------
    result : Clustering or CredalPartition
        Clusters are called by their known names, or else by number.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_type("result", result, Clustering, CredalPartition)
    partition = result if isinstance(result, CredalPartition) else result.partition
    first, second = np.triu_indices(partition.n_clusters, 1)
    shares = _overlap(partition)[first, second]
    order = np.argsort(-shares, kind="stable")[:_MOST_PAIRS]
    order = order[shares[order] >= _LEAST_OVERLAP]

    words = cluster_words(partition.cluster_names, partition.n_clusters)
    ax = _draw_bars(
        ax, (f"{words[first[k]]} and {words[second[k]]}" for k in order), shares[order], "{:.1%}"
    )
    # A floor on the scale keeps slight overlaps from looking large.
    ax.set_xlim(0, max(1.15 * shares.max(initial=0), 0.1))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    ax.set(
        xlabel="Overlap (plausible in both, as a share of plausible in either)", ylabel="Clusters"
    )
    if not len(order):
        set_title(ax, "No clusters overlap" if len(shares) else "One cluster, so no overlap")
    elif len(order) < len(shares):
        set_title(ax, f"Greatest overlaps: {len(order)} of {counted(len(shares), 'pair')}")
    else:
        set_title(ax, "Overlap between clusters")
    return ax


def _overlap(partition: CredalPartition) -> np.ndarray:
    """Return the Jaccard index of each two clusters' plausibilities, shape (u, u)."""
    plausible = partition.plausibility
    if partition.n_clusters > 2:
        plausible -= partition.ignorance[:, None]
    both = np.array(
        [np.minimum(plausible[own > 0], own[own > 0, None]).sum(0) for own in plausible.T]
    )
    either = both.diagonal() + both.diagonal()[:, None] - both
    return np.divide(both, either, out=np.zeros_like(both), where=either > 0)


def view_weights(result: Clustering | Affinity, *, ax: Axes | None = None) -> Axes:
    """Draw each view's weight as a bar, in the order that the views were given.

    Parameters
    ----------
    result : Clustering or Affinity
        It must come from views, not from a precomputed matrix.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_type("result", result, Clustering, Affinity)
    affinity = result if isinstance(result, Affinity) else result.affinity
    if not (names := affinity.view_names):
        raise ValueError("a result from a precomputed matrix has no views to weigh")
    ax = _draw_bars(ax, names, affinity.view_weights, "{:.2f}")
    ax.set_xlabel("Weight")
    set_title(ax, "View weights")
    return ax


def _draw_bars(ax: Axes | None, names: Iterable[str], lengths: np.ndarray, form: str) -> Axes:
    """Draw named bars from the top down, each with its length written in the format `form`."""
    ax = axes_or_new(ax, (6.4, 1.5 + 0.25 * len(lengths)))
    places = np.arange(len(lengths))
    ax.bar_label(ax.barh(places, lengths, color=MAIN), fmt=form, padding=3, fontsize="small")
    name_ticks(ax.yaxis, list(names))
    ax.set_ylim(len(lengths), -1)
    ax.margins(x=0.15)
    return ax


def convergence(result: Clustering, *, ax: Axes | None = None) -> Axes:
    """Draw the objectives of the affinity and the credal partition, each over its first value.

    Parameters
    ----------
    result : Clustering
        If it is from a precomputed matrix, only the partition has a trace.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_type("result", result, Clustering)
    ax = axes_or_new(ax)
    affinity = result.affinity
    partition = result.partition
    # The partition's trace begins before its first iteration, and the affinity's after it.
    for name, trace, converged, first, color, marker in (
        ("affinity", affinity.trace, affinity.converged, 1, MAIN, "s"),
        ("credal partition", partition.trace, partition.converged, 0, ACCENT, "o"),
    ):
        if not len(trace):
            continue
        steps = first + np.arange(len(trace))
        values = f"{trace[0]:.3g}" + (f" to {trace[-1]:.3g}" if len(trace) > 1 else "")
        ending = "converged in" if converged else "not converged after"
        label = f"{name}: {values}, {ending} {counted(steps[-1], 'iteration')}"
        shares = trace / trace[0] if trace[0] else np.ones(len(trace))
        ax.plot(steps, shares, color=color, marker=marker, ms=4, markevery=[0, -1], label=label)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="Iteration", ylabel="Objective, as a share of its first value")
    ax.legend(fontsize="small")
    set_title(ax, "Convergence")
    return ax
