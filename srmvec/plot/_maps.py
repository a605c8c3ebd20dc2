"""The objects as points: on a map of the learned distances, or where they lie in a tissue."""

from itertools import compress
from math import ceil, sqrt
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from .._describe import (
    BLANK,
    cluster_colors,
    labelled,
    matched_column,
    matched_frame,
    object_map,
    sections_of,
    shorten,
    shown_column,
)
from .._input import naming
from .._result import Clustering, answer_sizes
from .._utils import check_type, check_whole
from ._style import (
    MOST_AS_VECTORS,
    MUTED,
    Names,
    add_key,
    axes_or_new,
    colors_and_key,
    counted,
    new_figure,
    set_title,
)

_MOST_COLORS = 20
_MOST_IN_KEY = 48  # clusters
_PANEL = 4.5  # inches, for a section


def embedding(
    result: Clustering,
    *,
    coordinates: Any = None,
    color: Any = None,
    max_objects: int = 3000,
    random_state: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Map the learned distances, and mark centres, ambiguous objects and outliers.

    The map is laid out much as UMAP does it, and draws identical objects once. Colour is the label,
    and each centre bears its cluster's name or number. An object is ambiguous if its answer holds
    several clusters.

    Parameters
    ----------
    result : Clustering
        If it used landmarks, only they are mapped.
    coordinates : array or DataFrame of shape (n, 2), optional
        Where to draw the objects, in place of that map. All are drawn, except those with NaN.
    color : Series or sequence, optional
        A category or a number for each object, to colour by. Like `coordinates`, it is matched
        by ID, or else by position.
    max_objects : int
        With more objects than this, the centres and a random sample of the rest are mapped.
    random_state : int
        The seed of the sample and of the map.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_type("result", result, Clustering)
    first_copy = result.affinity._first_copy
    n = len(first_copy)
    seed = check_whole("random_state", random_state, 0)
    values = None if color is None else matched_column(result, color, "color")
    if coordinates is None:
        most = check_whole("max_objects", max_objects, result.n_clusters)
        points = np.full((n, 2), np.nan)
        rows, places = object_map(result, most, seed)
        points[rows] = places
        points = points[first_copy]
    else:
        rows, points = _given_points(result, coordinates, "coordinates", seed)

    ax = axes_or_new(ax, (6.4 if color is None else 7.6, 6))
    if values is None:
        colors = to_rgba_array(cluster_colors(result.n_clusters))[result.labels[rows]]
    else:
        column = shown_column(values.iloc[rows], _MOST_COLORS)
        colors, key = colors_and_key(column)
        if np.isnan(column.values).any():
            key.append(("other or blank", BLANK))
        add_key(ax, key, column.name)
    area = np.clip(12_000 / len(rows), 8 if len(rows) <= 10_000 else 2, 30)
    _draw_objects(ax, points[rows], colors, answer_sizes(result.partition)[rows], area)
    is_drawn = np.isfinite(points[result.centers]).all(axis=1)
    heads = points[result.centers[is_drawn]]
    x, y = heads.T
    star = 130 if len(x) <= 20 else 36
    ax.scatter(x, y, star, "black", marker="*", ec="white", lw=0.3, label="centres")
    Names(ax).show(heads, compress(labelled(result).titles, is_drawn))
    _explain_shapes(ax)

    shown = f"{len(rows):,} of " * (len(rows) < n) + counted(n, "object")
    if coordinates is None and len(rows) < np.count_nonzero(first_copy == np.arange(n)):
        shown = f"a sample of {shown}"
    source = "Map of the learned distances" if coordinates is None else "Given coordinates"
    missing = "" if is_drawn.all() else f"{counted((~is_drawn).sum(), 'centre')} not on the map"
    set_title(ax, f"{source}: {shown}", missing)
    return ax


def spatial(result: Clustering, xy: Any, *, ax: Any = None) -> Any:
    """Draw the objects where they lie in a tissue, with a panel for each section.

    The sections are the result's batches. Colour is the label. Ambiguous objects, as at the border
    of two regions, are pale triangles, and outliers are crosses.

    Parameters
    ----------
    result : Clustering
    xy : array or DataFrame of shape (n, 2)
        Each object's place, matched by ID, or else by position. Objects with NaN are left out.
    ax : Axes or sequence of Axes, optional
        Where to draw, with one for each section; by default, in a new figure.

    Returns
    -------
    Axes, or ndarray of Axes if there are several sections
    """
    check_type("result", result, Clustering)
    rows, points = _given_points(result, xy, "xy", 0)
    sections = sections_of(result, rows)
    count = len(sections)
    if ax is None:
        width = count if count < 4 else ceil(sqrt(count))
        height = ceil(count / width)
        figure = new_figure((_PANEL * width + 1.2, (_PANEL + 0.4) * height))
        ax = [figure.add_subplot(height, width, k + 1) for k in range(count)]
    panels = np.ravel(np.array(ax, object))
    if len(panels) != count:
        raise ValueError(f"ax must hold one Axes for each of the {count} section(s)")

    palette = cluster_colors(result.n_clusters)
    sizes = answer_sizes(result.partition)
    colors = to_rgba_array(palette)[result.labels]
    colors[sizes > 1, 3] = 0.45
    for panel, (title, own) in zip(panels, sections.items(), strict=True):
        # The dots nearly fill the panel, so that regions read as areas.
        area = np.clip(45_000 / len(own), 0.3, 60)
        _draw_objects(axes_or_new(panel), points[own], colors[own], sizes[own], area, 1)
        _explain_shapes(panel)
        set_title(panel, shorten(title, 48) or counted(len(own), "object"))
    if result.n_clusters <= _MOST_IN_KEY:
        add_key(panels[-1], zip(labelled(result).titles, palette, strict=True), "Cluster")
    return panels if count > 1 else panels[0]


def _given_points(
    result: Clustering, given: Any, what: str, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that have a place, shuffled so that no batch hides another, and where."""
    if len(shape := np.shape(given)) != 2 or shape[1] != 2:
        raise ValueError(f"{what} must have two columns, not the shape {shape}")
    frame = matched_frame(result, given if hasattr(given, "columns") else np.asarray(given), what)
    with naming(f"{what} must be numbers"):
        points = frame.astype(float).to_numpy()
    rows = np.flatnonzero(np.isfinite(points).all(axis=1) & (result.labels >= 0))
    if not rows.size:
        raise ValueError(f"{what} has no object with two finite numbers")
    return np.random.default_rng(seed).permutation(rows), points


def _draw_objects(
    ax: Axes,
    points: np.ndarray,
    colors: np.ndarray,
    sizes: np.ndarray,
    area: float,
    emphasis: float = 1.8,
) -> None:
    """Give each object the shape that goes with the size of its answer."""
    for name, chosen, marker, scale, edge in (
        ("sure", sizes == 1, "o", 1, 0),
        ("ambiguous", sizes > 1, "^", emphasis, 0.4),
        ("outliers", sizes == 0, "X", 2 * emphasis, 0.4),
    ):
        x, y = points[chosen].T
        dots = ax.scatter(
            x, y, scale * area, colors[chosen], marker=marker, ec="black", lw=min(area / 40, edge)
        )
        dots.set(label=f"{name} ({len(x):,})", rasterized=len(x) > MOST_AS_VECTORS)
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")


def _explain_shapes(ax: Axes) -> None:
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
    for handle in handles[:3]:
        handle.set(facecolor=MUTED, sizes=[35])
