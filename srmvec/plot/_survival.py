"""Kaplan-Meier curves, with the numbers at risk."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._describe import (
    at_risk,
    cluster_colors,
    cluster_titles,
    curves,
    log_rank,
    matched_column,
    p_words,
    round_times,
    survival_of,
)
from .._result import Clustering
from .._utils import check_type
from ._style import axes_or_new, counted, set_title, shorten

_MOST_NAMED = 20  # clusters
_LINE = 13  # points between two rows of numbers
_FIRST_LINE = 44  # points from the axis down to their heading


def survival(result: Clustering, time: Any, event: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each cluster's Kaplan-Meier curve, with the log-rank test. Needs the `report` extra.

    A tick marks a censored time. Below are the numbers at risk, for up to 20 clusters.

    Parameters
    ----------
    result : Clustering
    time, event : Series or sequence
        Each object's time of follow-up, and 1 if it ended in the event or 0 if it was censored.
        They are matched by ID, or else by position. Objects with a blank are left out.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_type("result", result, Clustering)
    time = matched_column(result, time, "time")
    followed = survival_of(result, time, matched_column(result, event, "event"))
    test = log_rank(followed)
    found = curves(followed)
    named = found if len(found) <= _MOST_NAMED else []
    ax = axes_or_new(ax, (6.4, 4.4 + len(named) * _LINE / 72))
    titles = [shorten(title) for title in cluster_titles(result)]
    colors = cluster_colors(result.n_clusters)
    for k, times, surviving, is_censored in found:
        ticks = {"marker": "|", "markevery": is_censored.tolist(), "markersize": 5}
        ax.step(times, surviving, where="post", color=colors[k], label=titles[k], **ticks)

    times = round_times(followed)
    ax.set(xticks=times, ylim=(0, 1.03), ylabel="Without the event")
    ax.set_xlabel(shorten(time.name), parse_math=False)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if named:
        _write_below(ax, "At risk", None, 0, weight="bold")
    for line, curve in enumerate(named, 1):
        k = curve.cluster
        _write_below(ax, titles[k], None, line, color=colors[k], weight="bold")
        for place, count in zip(times, at_risk(followed, k, times), strict=True):
            _write_below(ax, str(count), place, line)
    events = counted(followed.event.sum(), "event")
    set_title(
        ax, f"Survival: {events}", f"{test.name}, {p_words(test.p_value)}" if test.name else ""
    )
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
