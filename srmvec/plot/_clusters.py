"""What the clusters are: their markers, survival, hazard ratios and abundance."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import ScaledTranslation

from .. import _describe
from .._describe import (
    BLANK,
    Scores,
    Shown,
    abundance_in,
    adjusting_names,
    category_colors,
    cluster_colors,
    curves,
    heatmap_of,
    labelled,
    matched_column,
    matched_frame,
    samples_in,
    score,
    shorten,
    shown_column,
    survival_of,
    survival_test,
    tables_of,
)
from .._result import Clustering
from .._utils import check_type, check_whole
from .._wording import p_words
from ._style import (
    MUTED,
    add_key,
    axes_or_new,
    colors_and_key,
    counted,
    log_scale,
    name_ticks,
    set_title,
)

_MOST_NAMED = 40  # clusters
_MOST_ROWS_NAMED = 120
_MOST_IN_KEY = 12  # categories of a column
_GAP = 1.4  # rows of the heat map, for a view's name
_MOST_AT_RISK = 20  # clusters, with their numbers at risk
_MOST_ROWS = 60  # clusters, with their figures beside them
_LINE = 0.18  # inches between two rows of numbers
_FIRST_LINE = 0.6  # inches from the axis down to their heading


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
    prefix = "{}: " * (len(scores) > 1)
    aurocs = [
        (prefix.format(shorten(own.view.name, 14)) + shorten(own.view.features[j]), own.auroc[:, j])
        for own in scores
        for j in own.leading(n_markers)
    ]
    names, rows = zip(*aurocs, strict=True)
    ax = axes_or_new(ax, (4 + 0.25 * min(result.n_clusters, 60), 2 + 0.17 * min(len(names), 60)))
    image = _draw_rows(ax, rows, 0, (0, 1))
    ax.figure.colorbar(image, ax=ax, shrink=0.6, label="AUROC against the other clusters")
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
    """Draw each view's markers in each object, in standard deviations.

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
    columns = [shown_column(column) for _, column in frame.items() if column.count()]
    most = check_whole("max_objects", max_objects, 1)
    bars, blocks, titles, borders, limit = heatmap_of(result, scores, columns, n_markers, most)
    height = len(bars) + sum(_GAP + len(features) for _, features, _ in blocks)
    ax = axes_or_new(ax, (9.5, 2.5 + 0.13 * min(height, _MOST_ROWS_NAMED)))
    key = []
    for line, bar in enumerate(bars):
        colors, entries = colors_and_key(bar, n_shades=2)
        _draw_rows(ax, [colors], line)
        if line and len(entries) <= _MOST_IN_KEY:  # the axis names the clusters
            key += [(f"{shorten(bar.name)}: {shorten(name)}", color) for name, color in entries]
    ticks: dict[float, str] = dict(enumerate(bar.name for bar in bars))
    top = float(len(bars))
    for view, features, values in blocks:
        top += _GAP
        ax.text(0, top - 0.7, shorten(view), size="small", weight="bold", parse_math=False)
        image = _draw_rows(ax, values, top, (-limit, limit))
        ticks |= {top + i: name for i, name in enumerate(features)}
        top += len(features)

    ax.xaxis.tick_top()
    name_ticks(ax.xaxis, titles, (borders[:-1] + borders[1:] - 1) / 2, _MOST_NAMED)
    name_ticks(ax.yaxis, list(ticks.values()), list(ticks), _MOST_ROWS_NAMED)
    ax.vlines(borders - 0.5, -0.5, top, "white", lw=int(len(titles) <= _MOST_NAMED))
    ax.set(ylim=(top - 0.5, -0.5), frame_on=False)
    ax.tick_params(length=0)
    ax.set_xlabel(f"Objects ({borders[-1]:,} are shown)")
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.02, 0.2)), label="Standard deviations")
    add_key(ax, key)
    return ax


def _scores(result: Clustering, views: Any, n_markers: int, normalize: bool) -> list[Scores]:
    check_type("result", result, Clustering)
    check_whole("n_markers", n_markers, 1)
    objects = labelled(result)
    scores = [score(objects, own) for own in tables_of(objects, views, normalize)[0]]
    if scores := [own for own in scores if own.leading(1)]:
        return scores
    raise ValueError("there are no markers to draw: no named feature or word sets a cluster apart")


def _draw_rows(ax: Axes, values: Any, top: float, limits: Any = None) -> Any:
    return ax.imshow(
        values,
        colormaps["RdBu_r"].with_extremes(bad=BLANK),
        clim=limits,
        origin="upper",
        extent=(-0.5, len(values[0]) - 0.5, top + len(values) - 0.5, top - 0.5),
        aspect="auto",
        interpolation="nearest",
    )


def survival(result: Any, time: Any, event: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each cluster's Kaplan-Meier curve, with the log-rank test.

    A tick marks a censored time. Below are the numbers at risk, for up to 20 clusters. If each of
    the result's batches has one time, as a donor does, the test is among those batches.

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
    test = survival_test(objects, followed, samples_in(objects, followed, None))
    found, ticks = curves(followed)
    has_table = len(found) <= _MOST_AT_RISK
    ax = axes_or_new(ax, (6.4, 4.4 + _LINE * len(found) * has_table))
    titles = list(map(shorten, objects.titles))
    colors = cluster_colors(len(titles))
    if has_table:
        _write_below(ax, 0, "At risk", {})
    for line, (k, times, surviving, is_censored, at_risk, _) in enumerate(found, 1):
        ax.step(
            times,
            surviving,
            "|-",
            where="post",
            c=colors[k],
            label=titles[k],
            markevery=is_censored,
        )
        if has_table:
            _write_below(ax, line, titles[k], dict(zip(ticks, at_risk, strict=True)), colors[k])
    ax.set(xticks=ticks, ylim=(0, 1.03), ylabel="Without the event")
    ax.set_xlabel(shorten(time.name), parse_math=False)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    finding = f"{test.name}, {p_words(test.p_value)}" if test.name else ""
    set_title(ax, f"Survival: {counted(followed.event.sum(), 'event')}", finding)
    return ax


def _write_below(
    ax: Axes, line: int, name: str, counts: dict[float, int], color: Any = "k"
) -> None:
    """Write a name to the left of the axis, and a count under each time."""
    drop = ScaledTranslation(0, -_FIRST_LINE - line * _LINE, ax.figure.dpi_scale_trans)
    style: Any = {"size": "small", "parse_math": False, "color": color}
    ax.text(-0.02, 0, name, transform=ax.transAxes + drop, ha="right", weight="bold", **style)
    for time, count in counts.items():
        ax.text(
            time, 0, str(count), transform=ax.get_xaxis_transform() + drop, ha="center", **style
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
    """Draw each cluster's share in each sample, by condition, with its p-value.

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
    shares, values, arms, means, p_values = abundance_in(
        objects, metadata, sample, condition, adjust_for
    )
    ax = _rows_of_clusters(
        ax, objects.titles, list(map(p_words, p_values)), max(0.45, 0.2 * len(means))
    )
    # Within its cluster's row, a sample stands by its condition.
    y = np.interp(values, (values.min(), values.max()), (-0.25, 0.25))[:, None] + range(
        len(p_values)
    )
    colors, key = colors_and_key(Shown(condition, values, arms, category_colors(len(means))))
    ax.scatter(shares, y, 18, colors.repeat(len(p_values), axis=0), ec="black", lw=0.3)
    if arms:
        ax.scatter(means, np.unique(y, axis=0), 90, "black", marker="|")
    add_key(ax, key, condition, left=1.2)
    ax.set_xlabel("Share of the sample")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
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
