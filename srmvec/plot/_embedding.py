"""A map of the objects: t-SNE of the learned distances, or the user's own coordinates."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba, to_rgba_array
from matplotlib.patches import Patch

from .._describe import (
    BLANK,
    as_numbers,
    category_colors,
    cluster_colors,
    cluster_titles,
    has_data,
    matched_column,
    matched_frame,
    rows_in,
    sample_rows,
    tsne,
)
from .._result import Clustering, answer_sizes, provenance_of
from .._utils import check_whole
from ._names import Names
from ._style import MUTED, axes_or_new, counted, set_title, shorten

_BLANK = to_rgba(BLANK)
_MOST_COLORS = 20


def embedding(
    result: Clustering,
    *,
    coordinates: Any = None,
    color: Any = None,
    max_objects: int = 3000,
    random_state: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Map the learned distances by t-SNE, and mark centres, ambiguous objects and outliers.

    Colour is the label, and each centre bears its cluster's name or number. An object is ambiguous
    if its answer holds several clusters. t-SNE draws identical objects once.

    Parameters
    ----------
    result : Clustering
        If it used landmarks, t-SNE maps only them.
    coordinates : array or DataFrame of shape (n, 2), optional
        Where to draw the objects, in place of t-SNE. All are drawn, except those with NaN.
    color : Series or sequence, optional
        A category or a number for each object, to colour by. Needs pandas. Like `coordinates`, it
        is matched by ID, or else by position.
    max_objects : int
        With more objects than this, t-SNE maps the centres and a random sample of the rest.
    random_state : int
        The seed of the sample and of t-SNE.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    first_copy = provenance_of(result).first_copy
    rng = np.random.default_rng(check_whole("random_state", random_state, 0))
    values = None if color is None else matched_column(result, color, "color")
    if coordinates is None:
        rows = sample_rows(result, check_whole("max_objects", max_objects, result.n_clusters), rng)
        points = tsne(result.embedding[rows], result.n_clusters, rng)
        centers = first_copy[result.centers]
    else:
        (rows, points), centers = _given_points(result, coordinates, rng), result.centers
    ax, labels = axes_or_new(ax, (6.4 if color is None else 7.6, 6)), result.labels[rows]

    if values is None:
        colors = to_rgba_array(cluster_colors(result.n_clusters))[labels]
    else:
        colors = _explained_colors(ax, values.iloc[rows])
    sizes = answer_sizes(result.partition)[rows]
    area = np.clip(12_000 / len(rows), 8 if len(rows) <= 10_000 else 2, 30)
    marks: list[tuple[str, np.ndarray, dict[str, Any]]] = [
        ("sure", sizes == 1, {"s": area, "lw": 0}),
        ("ambiguous", sizes > 1, {"s": 1.8 * area, "marker": "^", "ec": "black", "lw": 0.4}),
        ("outliers", sizes == 0, {"s": 60, "marker": "X", "ec": "black", "lw": 1, "zorder": 2}),
    ]
    for name, chosen, style in marks:
        x, y = points[chosen].T
        ax.scatter(x, y, c=colors[chosen], label=f"{name} ({chosen.sum():,})", **style)
    place = np.full(len(result.labels), -1)
    place[rows] = np.arange(len(rows))
    clusters = np.flatnonzero(place[centers] >= 0)
    heads, star = points[place[centers[clusters]]], 130 if len(clusters) <= 20 else 36
    ax.scatter(
        heads[:, 0], heads[:, 1], star, "black", marker="*", ec="white", lw=0.3, label="centres"
    )
    Names(ax).show(heads, np.array(cluster_titles(result))[clusters])
    _add_legend(ax)
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.07)

    n, absent = len(result.labels), result.n_clusters - len(clusters)
    shown = counted(n, "object")
    if coordinates is not None:
        shown = shown if len(rows) == n else f"{len(rows):,} of {shown}"
    elif len(rows) < np.count_nonzero(first_copy == np.arange(n)):
        shown = f"a sample of {len(rows):,} of {shown}"
    elif len(rows) < n:
        shown = f"{len(rows):,} distinct of {shown}"
    source = "t-SNE of the learned distances" if coordinates is None else "Given coordinates"
    missing = f"{counted(absent, 'centre')} not on the map" if absent else ""
    set_title(ax, f"{source}: {shown}", missing)
    return ax


def _given_points(
    result: Clustering, coordinates: Any, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that have a place, shuffled so that no batch hides another, and where."""
    if len(shape := np.shape(coordinates)) != 2 or shape[1] != 2:
        raise ValueError(f"coordinates must have two columns, not the shape {shape}")
    if hasattr(coordinates, "columns"):
        given = matched_frame(result, coordinates, "coordinates").to_numpy(na_value=np.nan)
    else:
        given = np.asarray(coordinates)[rows_in(result, None, shape[0], "coordinates")]
    try:
        points = given.astype(float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"coordinates must be numbers: {error}") from None
    rows = rng.permutation(np.flatnonzero(np.isfinite(points).all(axis=1) & has_data(result)))
    if not rows.size:
        raise ValueError("coordinates has no object with two finite numbers")
    return rows, points[rows]


def _explained_colors(ax: Axes, values: Any) -> np.ndarray:
    """Colour by numbers or by categories, with the key to the right of the map."""
    title = "" if values.name in (0, "color") else shorten(values.name)
    if (numbers := as_numbers(values)) is not None:
        palette = colormaps["viridis"].with_extremes(bad=_BLANK)
        scale = ScalarMappable(Normalize(), palette)
        colors = scale.to_rgba(np.ma.masked_invalid(numbers))
        title += " (seconds after the first)" * (values.dtype.kind in "mM")
        ax.figure.colorbar(scale, ax=ax, shrink=0.6).set_label(title, parse_math=False)
        return np.asarray(colors)
    texts = values.astype(object).map(str, na_action="ignore")
    levels = sorted(texts.value_counts().index[:_MOST_COLORS])
    key = dict(zip(levels, map(to_rgba, category_colors(len(levels))), strict=True))
    entries = [(shorten(level), color) for level, color in key.items()]
    entries += [("other or blank", _BLANK)] * (not texts.isin(levels).all())
    legend = ax.legend(
        [Patch(color=color) for _, color in entries],
        [" "] * len(entries),  # before 3.10, a legend drops a label that begins with "_"
        title=title,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize="small",
    )
    legend.get_title().set_parse_math(False)
    for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, parse_math=False)
    ax.add_artist(legend).set_clip_on(False)  # or the legend of shapes would replace it
    return np.array([key.get(text, _BLANK) for text in texts])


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
