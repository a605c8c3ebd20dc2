"""What the clusters are: their markers, survival, hazard ratios and abundance."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import PercentFormatter

from .. import _describe
from .._describe import (
    BLANK,
    LIMIT,
    Scores,
    Shown,
    abundance_in,
    adjusting_names,
    category_colors,
    cluster_colors,
    curves,
    describing_views,
    heatmap_of,
    labelled,
    log_rank,
    matched_column,
    matched_frame,
    p_words,
    score,
    shorten,
    shown_column,
    survival_of,
    tables_of,
)
from .._result import Clustering
from .._utils import check_type, check_whole
from ._style import MUTED, add_key, axes_or_new, counted, log_scale, name_ticks, set_title

_MOST_NAMED = 40  # clusters
_MOST_ROWS_NAMED = 120
_MOST_IN_KEY = 12  # categories of a column
_GAP = 1.4  # rows of the heat map, for a view's name
_MOST_AT_RISK = 20  # clusters, with their numbers at risk
_MOST_ROWS = 60  # clusters, with their figures beside them
_LINE = 13  # points between two rows of numbers
_FIRST_LINE = 44  # points from the axis down to their heading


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
    image = _draw_rows(ax, np.vstack(rows), 0, "RdBu_r", (0, 1))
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
    _draw_rows(ax, bars[1].values[None], 1, "Greys", (0, 1))
    key = [("probability: 0", "white"), ("probability: 1", "black")]
    for line, bar in enumerate(bars[2:], 2):
        key += _draw_bar(ax, bar, line)
    ticks: dict[float, str] = dict(enumerate(bar.name for bar in bars))
    top = float(len(bars))
    for view, features, values in blocks:
        top += _GAP
        ax.text(0, top - 0.7, shorten(view), size="small", weight="bold", parse_math=False)
        image = _draw_rows(ax, values, top, "RdBu_r", (-LIMIT, LIMIT))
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
    objects = labelled(result)
    scores = [
        score(objects, view) for view in tables_of(objects, describing_views(views), normalize)
    ]
    if scores := [own for own in scores if own.leading(1)]:
        return scores
    raise ValueError("there are no markers to draw: no named feature or word sets a cluster apart")


def _draw_rows(ax: Axes, values: np.ndarray, top: float, palette: Any, limits: Any) -> Any:
    return ax.imshow(
        values,
        colormaps.get_cmap(palette).with_extremes(bad=BLANK),
        clim=limits,
        origin="upper",
        extent=(-0.5, values.shape[1] - 0.5, top + len(values) - 0.5, top - 0.5),
        aspect="auto",
        interpolation="nearest",
    )


def _draw_bar(ax: Axes, bar: Shown, line: int) -> list[tuple[str, Any]]:
    """Draw a column above the heat map, and return its entries in the key."""
    if bar.levels is None:
        image = _draw_rows(ax, bar.values[None], line, "viridis", None)
        entries = [(f"{end:.4g}", image.to_rgba(end)) for end in image.get_clim()]
    else:
        colors = bar.colors or [BLANK]
        _draw_rows(ax, bar.values[None], line, ListedColormap(colors), (-0.5, len(colors) - 0.5))
        entries = list(zip(bar.levels, colors, strict=False)) * (len(colors) <= _MOST_IN_KEY)
    return [(f"{shorten(bar.name)}: {shorten(level)}", color) for level, color in entries]


def survival(result: Any, time: Any, event: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each cluster's Kaplan-Meier curve, with the log-rank test. Needs pandas.

    A tick marks a censored time. Below are the numbers at risk, for up to 20 clusters.

    Parameters
    ----------
    result : Clustering, CredalPartition, or a column of labels
    time, event : Series or sequence
        Each object's time of follow-up, and whether it ended in the event, as for `srmvec.compare`.
        They are matched by ID, or else by position. Objects with a blank are left out.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    objects = labelled(result)
    time = matched_column(objects, time, "time")
    followed = survival_of(objects, time, matched_column(objects, event, "event"))
    test = log_rank(followed)
    found, ticks = curves(followed)
    named = found if len(found) <= _MOST_AT_RISK else []
    ax = axes_or_new(ax, (6.4, 4.4 + len(named) * _LINE / 72))
    titles = [shorten(title) for title in objects.titles]
    colors = cluster_colors(len(titles))
    for k, times, surviving, is_censored, *_ in found:
        ax.step(
            times,
            surviving,
            "|-",
            where="post",
            color=colors[k],
            label=titles[k],
            markevery=is_censored,
        )

    ax.set(xticks=ticks, ylim=(0, 1.03), ylabel="Without the event")
    ax.set_xlabel(shorten(time.name), parse_math=False)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if named:
        _write_below(ax, "At risk", None, 0, weight="bold")
    for line, curve in enumerate(named, 1):
        k = curve.cluster
        _write_below(ax, titles[k], None, line, color=colors[k], weight="bold")
        for place, count in zip(ticks, curve.at_risk, strict=True):
            _write_below(ax, str(count), place, line)
    finding = f"{test.name}, {p_words(test.p_value)}" if test.name else ""
    set_title(ax, f"Survival: {counted(followed.event.sum(), 'event')}", finding)
    return ax


def _write_below(ax: Axes, text: str, time: float | None, line: int, **style: Any) -> None:
    """Write under a time, or else to the left of the axis."""
    is_name = time is None
    ax.annotate(
        text,
        (time or 0, 0),
        (-6 * is_name, -_FIRST_LINE - line * _LINE),
        xycoords=("axes fraction" if is_name else "data", "axes fraction"),
        textcoords="offset points",
        ha="right" if is_name else "center",
        fontsize="small",
        parse_math=False,
        annotation_clip=False,
        **style,
    )


def hazard_ratios(
    result: Any,
    metadata: Any,
    *,
    survival: tuple[Any, Any],
    adjust_for: Any = (),
    reference: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cluster's hazard ratio and its 95% interval. Needs the `report` extra.

    Parameters
    ----------
    result, metadata, survival, adjust_for, reference
        As for `srmvec.hazard_ratios`.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    objects = labelled(result)
    table = _describe.hazard_ratios(
        objects, metadata, survival=survival, adjust_for=adjust_for, reference=reference
    )
    figures = [
        f"{row.hazard_ratio:.2f} ({row.low:.2f} to {row.high:.2f}), {p_words(row.p_value)}\n"
        * (row.p_value >= 0)
        + row.note
        for row in table.itertuples()
    ]
    ax = _rows_of_clusters(ax, objects.titles, figures, 0.4)
    rows = np.arange(len(table))
    colors = cluster_colors(len(table))
    ax.axvline(1, color=MUTED, lw=1, ls="--")
    ax.hlines(rows, table["low"], table["high"], colors)
    ax.scatter(table["hazard_ratio"], rows, 40, colors, marker="s", zorder=3)
    ax.set_xlabel("Hazard ratio, with its 95% interval")
    is_wide = table["high"].max() > 200 * table["low"].min()
    log_scale(ax, (1,) if is_wide else (1, 2, 5))
    set_title(
        ax, f"Cox model of {counted(table['n_events'].sum(), 'event')}", _adjusted(adjust_for)
    )
    return ax


def abundance(
    result: Any,
    metadata: Any,
    *,
    sample: Any,
    condition: Any,
    adjust_for: Any = (),
    ax: Axes | None = None,
) -> Axes:
    """Draw each cluster's share in each sample, by condition, with its p-value. Needs pandas.

    A dot is a sample, and a bar is the mean of a condition. A numeric condition colours the dots.

    Parameters
    ----------
    result, metadata, sample, condition, adjust_for
        As for `srmvec.abundance`.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    objects = labelled(result)
    frame = matched_frame(objects, metadata, "metadata")
    shares, values, arms, p_values = abundance_in(objects, frame, sample, condition, adjust_for)
    row_height = 0.15 + 0.15 * (len(arms) if arms else 2)
    ax = _rows_of_clusters(ax, objects.titles, list(map(p_words, p_values)), row_height)
    rows = np.arange(len(p_values))
    # Within its cluster's row, a sample stands by its condition.
    offsets = 0.7 * (values - values.min()) / np.ptp(values) - 0.35
    offsets *= 1 - 1 / len(arms) if arms else 1
    y = offsets[:, None] + rows
    if arms is None:
        dots = ax.scatter(shares, y, 16, np.repeat(values, len(rows)), lw=0)
        bar = ax.figure.colorbar(dots, ax=ax, location="bottom", shrink=0.5)
        bar.set_label(shorten(condition), parse_math=False)
    else:
        colors = category_colors(len(arms))
        for k, color in enumerate(colors):
            own = values == k
            ax.scatter(shares[own], y[own], 18, color, ec="black", lw=0.3)
            ax.scatter(shares[own].mean(axis=0), y[own][0], 90, "black", marker="|")
        key = list(zip(map(shorten, arms), colors, strict=True))
        add_key(ax, key, shorten(condition), left=1.2)
    ax.set_xlabel("Share of the sample")
    ax.xaxis.set_major_formatter(lambda x, _: f"{100 * x:g}%")
    set_title(ax, f"Abundance in {counted(len(shares), 'sample')}", _adjusted(adjust_for))
    return ax


def _rows_of_clusters(ax: Axes | None, titles: list[str], notes: list[str], height: float) -> Axes:
    """Give each cluster a row, with its name on the left and a note on the right."""
    u = len(titles)
    ax = axes_or_new(ax, (7.6, min(1.6 + height * u, 16)))
    name_ticks(ax.yaxis, titles, most=_MOST_ROWS)
    ax.set(ylim=(u - 0.5, -0.5), ylabel="Cluster")
    for k, note in enumerate(notes if u <= _MOST_ROWS else ()):
        ax.axhspan(k - 0.5, k + 0.5, color="black", alpha=0.04 * (k % 2), lw=0)
        ax.text(
            1.02, k, note.strip(), transform=ax.get_yaxis_transform(), va="center", size="small"
        )
    return ax


def _adjusted(adjust_for: Any) -> str:
    names = ", ".join(map(shorten, adjusting_names(adjust_for)))
    return names and f"adjusted for {names}"
