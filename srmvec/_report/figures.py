"""The report's figures, as the plain data that Plotly draws."""

import html
from typing import Any

import numpy as np

from .._describe import as_numbers, cluster_colors, cluster_titles, has_data
from .._result import Clustering, facts_of
from .._runtime import require
from .tables import object_names
from .words import brief

Figure = dict[str, Any]

_GREY, _INK = "#a8adb4", "#1d2733"
_LABEL_FONT = {"weight": 700, "size": 14, "shadow": "auto"}
_MOST_CHARTED = 1000
_MOST_NAMED = 40  # clusters, on the chart and the map
_MOST_CATEGORIES = 10


def colors(level: Clustering, rows: np.ndarray, points: np.ndarray) -> list[str]:
    """Give each cluster its colour, unlike those of its neighbours on the map."""
    palette = _palette()
    chosen = cluster_colors(points, level.labels[rows], level.n_clusters, len(palette))
    return [palette[k] for k in chosen]


def chart(level: Clustering, colors: list[str]) -> Figure:
    """Draw Pos against Sep, for the centres and the objects that come nearest to being one."""
    decision = level.chart
    centers = facts_of(level).first_copy[level.centers]
    rest = decision.ranking[~np.isin(decision.ranking, centers)]
    # The head of the ranking in full, and an even sample of its long tail.
    half = _MOST_CHARTED // 2
    rest = np.append(rest[:half], rest[half :: max(-(-(len(rest) - half) // half), 1)])
    points = np.column_stack([decision.sep, decision.pos])
    others = _points(points[rest], _names(level, rest), 4, color=_GREY, size=5, opacity=0.6)
    heads = _centers(level, points[centers], 4, color=colors, size=11)
    axes = {
        "xaxis": {"title": {"text": "Sep: distance to an object of higher Pos"}},
        "yaxis": {"title": {"text": "Pos: evidence of being a centre"}},
    }
    return {"data": [others, heads], "layout": axes}


def scatter(
    level: Clustering, objects: Any, rows: np.ndarray, points: np.ndarray, colors: list[str]
) -> Figure:
    """Draw the map of `rows`, which are sorted and hold the centres."""
    shown, titles = objects.iloc[rows], _titles(level)
    about = zip(_names(level, rows), shown["answer"], shown["mass"], strict=True)
    texts = np.array([f"{name}<br>{_plain(answer)}: mass {m:.2f}" for name, answer, m in about])
    shades, sizes = np.array(colors)[level.labels[rows]], shown["size"].to_numpy()
    size, edge = 5 if len(rows) > 500 else 8, {"width": 0.6, "color": _INK}
    marks: list[tuple[str, np.ndarray, dict[str, Any]]] = [
        ("sure", sizes == 1, {"size": size}),
        ("ambiguous", sizes > 1, {"size": size + 3, "symbol": "triangle-up", "line": edge}),
        ("outliers", sizes == 0, {"size": size + 4, "symbol": "x", "line": edge}),
    ]
    data = [
        _points(points[own], texts[own].tolist(), 2, color=shades[own].tolist(), **style)
        | {"name": name}
        for name, own, style in marks
    ]
    star = 12 if len(titles) <= _MOST_NAMED else 5
    heads = points[np.searchsorted(rows, level.centers)]
    data.append(_centers(level, heads, 2, color=_INK, size=star, symbol="star"))
    hidden = {"visible": False}
    return {"data": data, "layout": {"xaxis": hidden, "yaxis": hidden | {"scaleanchor": "x"}}}


def tree(level: Clustering) -> Figure:
    """Draw how the clusters nest."""
    from scipy.cluster.hierarchy import dendrogram  # slow to import

    drawn, titles = dendrogram(level.linkage, no_plot=True), _titles(level)
    x, y = (
        [value for link in drawn[key] for value in (*np.round(link, 3).tolist(), None)]
        for key in ("icoord", "dcoord")
    )
    names = [titles[k] for k in drawn["leaves"]]
    places = 5 + 10 * np.arange(len(names))  # where SciPy puts the leaves
    lines = {"x": x, "y": y, "mode": "lines", "line": {"color": _INK, "width": 1.2}}
    leaves = _points(np.column_stack([places, 0 * places]), names, 0, color=_INK, size=4)
    axes = {
        "xaxis": _cluster_axis(places, names),
        "yaxis": {"title": {"text": "Separation"}, "zeroline": False},
    }
    return {"data": [lines | {"hoverinfo": "skip"}, leaves], "layout": axes}


def profile(level: Clustering, column: Any) -> Figure:
    """Draw a column of metadata in each cluster: its quartiles, or the shares of its categories."""
    known = column.notna().to_numpy() & has_data(level)
    column, labels, u = column[known], level.labels[known], level.n_clusters
    numbers, title = as_numbers(column), _plain(column.name)
    layout: dict[str, Any] = {"xaxis": _cluster_axis(np.arange(u), _titles(level))}
    if numbers is not None and column.nunique() > _MOST_CATEGORIES:
        labels, numbers = labels[np.isfinite(numbers)], numbers[np.isfinite(numbers)]
        if column.dtype.kind in "mM":
            numbers, title = numbers / 86_400, f"{title}, in days after the first"
        present = np.unique(labels)
        cuts = np.array([np.quantile(numbers[labels == k], np.linspace(0, 1, 5)) for k in present])
        parts = ("lowerfence", "q1", "median", "q3", "upperfence")
        box = {"type": "box", "x": present.tolist(), "line": {"color": _palette()[0], "width": 1}}
        data = [box | dict(zip(parts, cuts.T.tolist(), strict=True))]
    else:
        texts, sizes = column.astype(str), np.maximum(np.bincount(labels, minlength=u), 1)
        commonest = sorted(texts.value_counts().index[:_MOST_CATEGORIES])
        groups = [(_plain(x), texts == x, _palette()[k]) for k, x in enumerate(commonest)]
        data = [
            {
                "type": "bar",
                "name": name,
                "y": (np.bincount(labels[own.to_numpy()], minlength=u) / sizes).round(3).tolist(),
                "marker": {"color": color},
                "hoverinfo": "y+name",
            }
            for name, own, color in [*groups, ("others", ~texts.isin(commonest), _GREY)]
            if own.any()
        ]
        layout |= {"barmode": "stack", "showlegend": True, "yaxis": {"tickformat": ".0%"}}
    heading = {"title": {"text": title, "font": {"size": 14}}, "margin": {"t": 36, "b": 40}}
    return {"data": data, "layout": layout | heading}


def _palette() -> list[str]:
    return require("plotly.colors", "report").qualitative.D3


def _plain(text: Any) -> str:
    """Keep a user's text from being read as Plotly's markup, which includes links."""
    return html.escape(brief(text), quote=False)


def _titles(level: Clustering) -> list[str]:
    return [_plain(title) for title in cluster_titles(level)]


def _names(level: Clustering, rows: np.ndarray) -> list[str]:
    return [_plain(name) for name in object_names(level, rows)]


def _points(points: np.ndarray, hover: list[str], digits: int, **marker: Any) -> dict[str, Any]:
    x, y = points.astype(float).round(digits).T.tolist()
    trace = {"x": x, "y": y, "mode": "markers", "marker": marker}
    return trace | {"hovertext": hover, "hoverinfo": "text"}


def _centers(level: Clustering, points: np.ndarray, digits: int, **marker: Any) -> dict[str, Any]:
    titles, names = _titles(level), _names(level, level.centers)
    hover = [f"{name}<br>centre of {title}" for name, title in zip(names, titles, strict=True)]
    trace = _points(points, hover, digits, **marker)
    if len(titles) > _MOST_NAMED:
        return trace
    labels = {"text": titles, "textposition": "top center", "textfont": _LABEL_FONT}
    return trace | labels | {"mode": "markers+text", "cliponaxis": False}


def _cluster_axis(places: np.ndarray, names: list[str]) -> dict[str, Any]:
    step = 1 if len(names) <= _MOST_NAMED else len(names) // 20
    ticks = {"tickvals": places[::step].tolist(), "ticktext": names[::step]}
    return ticks | {"title": {"text": "Cluster"}, "showgrid": False, "zeroline": False}
