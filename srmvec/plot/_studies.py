"""What a study asks of the clusters: survival, hazard ratios and abundance."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, PercentFormatter

from .. import _describe
from .._describe import (
    abundance_in,
    category_colors,
    cluster_colors,
    curves,
    labelled,
    log_rank,
    matched_column,
    matched_frame,
    p_words,
    shorten,
    survival_of,
)
from ._style import MUTED, add_key, axes_or_new, counted, name_ticks, set_title

_MOST_NAMED = 20  # clusters, with their numbers at risk
_MOST_ROWS = 60  # clusters, with their figures beside them
_LINE = 13  # points between two rows of numbers
_FIRST_LINE = 44  # points from the axis down to their heading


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
    named = found if len(found) <= _MOST_NAMED else []
    ax = axes_or_new(ax, (6.4, 4.4 + len(named) * _LINE / 72))
    titles = [shorten(title) for title in objects.titles]
    colors = cluster_colors(len(titles))
    for k, times, surviving, is_censored, *_ in found:
        marks: dict[str, Any] = {"marker": "|", "markevery": is_censored, "markersize": 5}
        ax.step(times, surviving, where="post", color=colors[k], label=titles[k], **marks)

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
    ax.set(xscale="log", xlabel="Hazard ratio, with its 95% interval")
    is_wide = table["high"].max() > 200 * table["low"].min()
    ax.xaxis.set_major_locator(LogLocator(subs=(1,) if is_wide else (1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()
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
    names = ", ".join(map(shorten, np.atleast_1d(adjust_for or ())))
    return names and f"adjusted for {names}"
