"""The heat map of objects by markers, as the plain data that Plotly draws."""

from typing import Any

import numpy as np

from .._describe import LIMIT, Shown, category_colors, marker_blocks, ordered_rows
from .level import Level
from .text import brief, for_plotly

_MOST_OBJECTS = 800
_MOST_CELLS = 100_000
_AIMED_MARKERS = 72
_MOST_NAMED = 40  # clusters
_MOST_IN_KEY = 12  # categories
_ROW_HEIGHT = 14  # pixels
_GAP = 1.6  # rows, for a view's name


def heatmap(level: Level) -> dict[str, Any] | None:
    """Return the `figure` and the `keys` to its bars, or None if there are no markers."""
    result = level.result
    u = result.n_clusters
    views = level.scores[: max(4 * _AIMED_MARKERS // u, 1)]
    n_rows = max(u * len(views), 1)
    probability = level.objects["probability"].to_numpy()
    rows = ordered_rows(result, probability, min(_MOST_OBJECTS, _MOST_CELLS // n_rows))
    blocks = marker_blocks(views, rows, int(np.clip(_AIMED_MARKERS // n_rows, 1, 5)))
    if not blocks:
        return None

    labels = result.labels[rows]
    clusters = Shown("cluster", labels.astype(float), level.titles)
    data = [_bar(clusters, 0, level.colors), _bar(Shown("probability", probability[rows], None), 1)]
    data[1] |= {"zmin": 0, "zmax": 1, "colorscale": [[0, "#fff"], [1, "#1d2733"]]}
    ticks = {0.0: "cluster", 1.0: "probability"}
    keys = []
    for column in level.leading:
        shown = column._replace(values=column.values[rows])
        colors = category_colors(len(shown.levels or ()))
        ticks[len(data)] = for_plotly(shown.name)
        data.append(_bar(shown, len(data), colors))
        keys.append(_key(shown, colors))

    top = float(len(data))
    headings = []
    for block in blocks:
        place = {"x": 0, "xref": "paper", "y": top + _GAP - 0.5, "yanchor": "bottom"}
        headings.append(
            place | {"text": f"<b>{for_plotly(block.view)}</b>", "showarrow": False, "borderpad": 0}
        )
        top += _GAP
        ticks |= {top + i: for_plotly(name) for i, name in enumerate(block.features)}
        data.append(_markers(block.values, top))
        top += len(block.features)

    present, starts, sizes = np.unique(labels, return_index=True, return_counts=True)
    step = -(-len(present) // _MOST_NAMED)
    plain = {"showgrid": False, "zeroline": False, "tickfont": {"size": 11}}
    names = [for_plotly(level.titles[k]) for k in present[::step]]
    line = {
        "type": "line",
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"width": 1, "color": "#fff"},
    }
    layout = {
        "height": int(_ROW_HEIGHT * top) + 70,
        "margin": {"t": 50, "b": 6},
        "xaxis": plain
        | {
            "side": "top",
            "tickvals": (starts + sizes / 2 - 0.5)[::step].tolist(),
            "ticktext": names,
        },
        "yaxis": plain
        | {"range": [top - 0.5, -0.5], "tickvals": list(ticks), "ticktext": list(ticks.values())},
        "annotations": headings,
        "shapes": [line | {"x0": x, "x1": x} for x in (starts[1:] - 0.5).tolist() if step == 1],
    }
    return {"figure": {"data": data, "layout": layout}, "keys": keys, "n_objects": len(rows)}


def _markers(values: np.ndarray, top: float) -> dict[str, Any]:
    scale = [[0, "#2166ac"], [0.5, "#f7f7f7"], [1, "#b2182b"]]
    colors = {"zmin": -LIMIT, "zmax": LIMIT, "colorscale": scale}
    return (
        _cells(values.astype(float).round(1), top)
        | colors
        | {"hovertemplate": "%{y}: %{z}<extra></extra>"}
    )


def _bar(shown: Shown, top: float, colors: list[str] | None = None) -> dict[str, Any]:
    trace = _cells(shown.values[None].astype(float), top) | {"ygap": 1}
    if not (shown.levels and colors):
        return trace | {"colorscale": "Viridis", "hovertemplate": "%{y}: %{z:.3~g}<extra></extra>"}
    count = len(colors)
    steps = [[(k + end) / count, color] for k, color in enumerate(colors) for end in (0, 1)]
    names = [for_plotly(shown.levels[int(k)]) if k >= 0 else "" for k in shown.values]
    return trace | {
        "zmin": -0.5,
        "zmax": count - 0.5,
        "colorscale": steps,
        "text": [names],
        "hoverinfo": "text",
    }


def _cells(values: np.ndarray, top: float) -> dict[str, Any]:
    z = np.where(np.isnan(values), np.array(None), values).tolist()
    return {"type": "heatmap", "z": z, "y0": top, "dy": 1, "showscale": False, "hoverongaps": False}


def _key(shown: Shown, colors: list[str]) -> dict[str, Any]:
    """Explain a bar by its categories, if they are few, or by its range."""
    key: dict[str, Any] = {"name": brief(shown.name), "levels": [], "range": None}
    known = shown.values[~np.isnan(shown.values)]
    if shown.levels is None:
        return key | {"range": (known.min(), known.max()) if known.size else None}
    if len(shown.levels) > _MOST_IN_KEY:
        return key
    return key | {"levels": list(zip(map(brief, shown.levels), colors, strict=True))}
