"""The report's smaller figures, as the plain data that Plotly draws."""

from typing import Any

import numpy as np

from .._describe import LINK_HEIGHTS, Shown, category_colors, curves, has_data, round_times
from .._result import provenance_of
from .level import Level
from .text import for_plotly

Figure = dict[str, Any]

_GREY = "#a8adb4"
_INK = "#1d2733"
_MOST_CHARTED = 1000
_MOST_NAMED = 40  # clusters
_MOST_CATEGORIES = 12  # with more, a stack of shares cannot be read
_MOST_STEPS = 500  # of a survival curve


def survival(level: Level) -> Figure | None:
    """Draw each cluster's Kaplan-Meier curve, with a tick where an object was censored."""
    if level.followed is None:
        return None
    data = []
    for curve in curves(level.followed):
        kept = np.unique(np.linspace(0, len(curve.times) - 1, _MOST_STEPS).round().astype(int))
        color = level.colors[curve.cluster]
        ticks = {"symbol": "line-ns-open", "size": (6 * curve.is_censored[kept]).tolist()}
        data.append(
            {
                "name": for_plotly(level.titles[curve.cluster]),
                "x": curve.times[kept].tolist(),
                "y": curve.surviving[kept].round(4).tolist(),
                "mode": "lines+markers",
                "line": {"shape": "hv", "color": color},
                "marker": ticks | {"color": color, "line": {"width": 1}, "opacity": 1},
            }
        )
    layout = {
        "xaxis": {"title": {"text": "Time"}, "tickvals": round_times(level.followed).tolist()},
        "yaxis": {"title": {"text": "Without the event"}, "range": [0, 1.03], "tickformat": ".0%"},
    }
    return {"data": data, "layout": layout}


def profiles(level: Level) -> list[Figure]:
    """Draw the leading columns of metadata in each cluster."""
    figures = []
    for shown in level.leading:
        if len(shown.levels or ()) > _MOST_CATEGORIES:
            continue
        known = ~np.isnan(shown.values) & has_data(level.result)
        own = shown._replace(values=shown.values[known])
        figure = (_boxes if shown.levels is None else _shares)(
            level, own, level.result.labels[known]
        )
        figure["layout"] |= {
            "xaxis": _cluster_axis(np.arange(len(level.titles)), level.titles),
            "title": {"text": for_plotly(shown.name), "font": {"size": 14}},
        }
        figures.append(figure)
    return figures


def _boxes(level: Level, shown: Shown, labels: np.ndarray) -> Figure:
    data = []
    for k in np.unique(labels).tolist():
        cuts = np.quantile(shown.values[labels == k], np.linspace(0, 1, 5))[:, None].tolist()
        parts = dict(zip(("lowerfence", "q1", "median", "q3", "upperfence"), cuts, strict=True))
        line = {"color": level.colors[k], "width": 1.5}
        data.append({"type": "box", "x": [k], "line": line, "hoverinfo": "y"} | parts)
    return {"data": data, "layout": {}}


def _shares(level: Level, shown: Shown, labels: np.ndarray) -> Figure:
    u = len(level.titles)
    names = shown.levels or []
    sizes = np.maximum(np.bincount(labels, minlength=u), 1)
    data = [
        {
            "type": "bar",
            "name": for_plotly(name),
            "y": (np.bincount(labels[shown.values == k], minlength=u) / sizes).round(3).tolist(),
            "marker": {"color": color},
            "hoverinfo": "y+name",
        }
        for k, (name, color) in enumerate(zip(names, category_colors(len(names)), strict=True))
    ]
    legend = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"}
    layout = {"barmode": "stack", "showlegend": True, "legend": legend}
    return {"data": data, "layout": layout | {"yaxis": {"tickformat": ".0%"}}}


def chart(level: Level) -> Figure:
    """Draw Pos against Sep, for the centres and the objects that come nearest to being one."""
    result = level.result
    decision = result.chart
    centers = provenance_of(result).first_copy[result.centers]
    rest = decision.ranking[~np.isin(decision.ranking, centers)]
    # The head of the ranking in full, and an even sample of its long tail.
    half = _MOST_CHARTED // 2
    rest = np.append(rest[:half], rest[half :: max(-(-(len(rest) - half) // half), 1)])
    points = np.column_stack([decision.sep, decision.pos])
    names = [for_plotly(name) for name in level.names(rest)]
    others = _points(points[rest], names, color=_GREY, size=5, opacity=0.6)
    titles = [for_plotly(title) for title in level.titles]
    pairs = zip(level.names(result.centers), titles, strict=True)
    hover = [f"{for_plotly(name)}<br>centre of {title}" for name, title in pairs]
    heads = _points(points[centers], hover, color=level.colors, size=11)
    if len(titles) <= _MOST_NAMED // 2:
        heads |= {"text": titles, "textposition": "middle left", "mode": "markers+text"}
    axes = {
        "xaxis": {"title": {"text": "Sep: distance to an object of higher Pos"}},
        "yaxis": {"title": {"text": "Pos: evidence of being a centre"}},
    }
    return {"data": [others, heads], "layout": axes}


def tree(level: Level) -> Figure:
    """Draw how the clusters nest."""
    from scipy.cluster.hierarchy import dendrogram  # slow to import

    drawn = dendrogram(level.result.linkage, no_plot=True)
    x, y = (
        [value for link in drawn[key] for value in (*np.round(link, 3).tolist(), None)]
        for key in ("icoord", "dcoord")
    )
    names = [level.titles[k] for k in drawn["leaves"]]
    places = 5 + 10 * np.arange(len(names))  # where SciPy puts the leaves
    lines = {"x": x, "y": y, "mode": "lines", "line": {"color": _INK, "width": 1}}
    leaves = _points(
        np.column_stack([places, 0 * places]),
        [for_plotly(name) for name in names],
        color=[level.colors[k] for k in drawn["leaves"]],
        size=11 if len(names) <= _MOST_NAMED else 4,
    )
    scale = {"tickvals": list(LINK_HEIGHTS.values()), "ticktext": list(LINK_HEIGHTS)}
    axes = {
        "xaxis": _cluster_axis(places, names),
        "yaxis": scale
        | {
            "title": {"text": "Links between the branches"},
            "zeroline": False,
            "range": [-0.3, 8.2],
        },
    }
    return {"data": [lines | {"hoverinfo": "skip"}, leaves], "layout": axes}


def _points(points: np.ndarray, hover: list[str], **marker: Any) -> dict[str, Any]:
    x, y = points.astype(float).round(4).T.tolist()
    trace = {"x": x, "y": y, "mode": "markers", "marker": marker}
    return trace | {"hovertext": hover, "hoverinfo": "text"}


def _cluster_axis(places: np.ndarray, names: list[str]) -> dict[str, Any]:
    step = 1 if len(names) <= _MOST_NAMED else len(names) // 15
    ticks = {"tickvals": places[::step].tolist(), "ticktext": list(map(for_plotly, names[::step]))}
    return ticks | {"title": {"text": "Cluster"}, "showgrid": False, "zeroline": False}
