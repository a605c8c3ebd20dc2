"""Objects by markers, under bars for the cluster, its probability and the metadata."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from .._describe import (
    BLANK,
    LIMIT,
    Shown,
    category_colors,
    cluster_colors,
    cluster_titles,
    marker_blocks,
    matched_frame,
    ordered_rows,
    score_views,
    shown_column,
)
from .._result import Clustering
from .._utils import check_type, check_whole
from ._style import axes_or_new, shorten

_MOST_NAMED = 40  # clusters
_MOST_ROWS_NAMED = 120
_MOST_IN_KEY = 12  # categories of a column
_GAP = 1.4  # rows, for a view's name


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
    check_type("result", result, Clustering)
    n_markers = check_whole("n_markers", n_markers, 1)
    probability = result.to_frame()["probability"].to_numpy()
    rows = ordered_rows(result, probability, check_whole("max_objects", max_objects, 1))
    frame = {} if metadata is None else matched_frame(result, metadata, "metadata")
    columns = [shown_column(column) for _, column in frame.items()]
    (scores,) = score_views([result], views, normalize=normalize)
    blocks = marker_blocks(scores, rows, n_markers)
    if not blocks:
        raise ValueError(
            "there are no markers to draw: no named feature or word sets a cluster apart"
        )

    height = 2 + len(columns) + sum(_GAP + len(block.features) for block in blocks)
    ax = axes_or_new(ax, (9.5, 2.5 + 0.13 * min(height, _MOST_ROWS_NAMED)))
    labels = result.labels[rows]
    _draw_categories(ax, labels, 0, cluster_colors(result.n_clusters))
    _draw_rows(ax, probability[None, rows], 1, colormaps["Greys"], (0, 1))
    ticks = {0.5: "cluster", 1.5: "probability"}
    key = [("probability: 0", "white"), ("probability: 1", "black")]
    top = 2.0
    for shown in columns:
        key += _draw_bar(ax, shown._replace(values=shown.values[rows]), top)
        ticks[top + 0.5] = shorten(shown.name)
        top += 1
    step = -(-int(height) // _MOST_ROWS_NAMED)
    for block in blocks:
        top += _GAP
        ax.text(0, top - 0.2, shorten(block.view), size="small", weight="bold", parse_math=False)
        image = _draw_rows(ax, block.values, top, colormaps["RdBu_r"], (-LIMIT, LIMIT))
        for i in range(0, len(block.features), step):
            ticks[top + i + 0.5] = shorten(block.features[i])
        top += len(block.features)

    ax.set_yticks(list(ticks), list(ticks.values()), parse_math=False, size="x-small")
    _name_clusters(ax, labels, cluster_titles(result))
    ax.set(xlim=(0, len(rows)), ylim=(top, 0), frame_on=False)
    ax.tick_params(length=0)
    shown_objects = f"{len(rows):,} of " * (len(rows) < len(result.labels))
    ax.set_xlabel(f"{shown_objects}{len(result.labels):,} objects")
    scale = ax.inset_axes((1.03, 0, 0.02, 0.2))
    ax.figure.colorbar(image, cax=scale, label="Standard deviations")
    _add_key(ax, key)
    return ax


def _draw_rows(ax: Axes, values: np.ndarray, top: float, palette: Any, limits: Any) -> Any:
    return ax.imshow(
        values,
        palette.with_extremes(bad=BLANK),
        vmin=limits[0],
        vmax=limits[1],
        extent=(0, values.shape[1], top + len(values), top),
        aspect="auto",
        interpolation="nearest",
    )


def _draw_categories(ax: Axes, codes: np.ndarray, top: float, colors: list[str]) -> None:
    _draw_rows(ax, codes[None], top, ListedColormap(colors), (-0.5, len(colors) - 0.5))


def _draw_bar(ax: Axes, shown: Shown, top: float) -> list[tuple[str, Any]]:
    """Draw a column of metadata, and return its entries in the key."""
    name = shorten(shown.name)
    if np.isnan(shown.values).all():
        _draw_categories(ax, shown.values, top, [BLANK])
        return []
    if shown.levels is None:
        palette = colormaps["viridis"]
        low = np.nanmin(shown.values)
        high = np.nanmax(shown.values)
        _draw_rows(ax, shown.values[None], top, palette, (low, high))
        return [(f"{name}: {low:.4g}", palette(0.0)), (f"{name}: {high:.4g}", palette(1.0))]
    colors = category_colors(len(shown.levels))
    _draw_categories(ax, shown.values, top, colors)
    if len(colors) > _MOST_IN_KEY:
        return []
    return [(f"{name}: {shorten(x)}", color) for x, color in zip(shown.levels, colors, strict=True)]


def _name_clusters(ax: Axes, labels: np.ndarray, titles: list[str]) -> None:
    present, starts, sizes = np.unique(labels, return_index=True, return_counts=True)
    step = -(-len(present) // _MOST_NAMED)
    names = [shorten(titles[k]) for k in present[::step]]
    rotation = 90 * (max(map(len, names)) > 2)
    ax.xaxis.tick_top()
    ax.set_xticks(
        (starts + sizes / 2)[::step], names, parse_math=False, size="small", rotation=rotation
    )
    for start in starts[1:] if step == 1 else ():
        ax.axvline(start, color="white", lw=1)


def _add_key(ax: Axes, entries: list[tuple[str, Any]]) -> None:
    legend = ax.legend(
        [Patch(facecolor=color, edgecolor=BLANK) for _, color in entries],
        [" "] * len(entries),  # before 3.10, a legend drops a label that begins with "_"
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        fontsize="x-small",
    )
    for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, parse_math=False)
