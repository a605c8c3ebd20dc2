"""The map's data, which the page's script draws. All levels share its points and colourings."""

import base64
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._describe import Shown, category_colors, quick_map, sample_rows, shown_column
from .._result import provenance_of
from .level import Level
from .text import brief

_MOST_MAPPED = 4000
_MOST_BYTES = 1_000_000  # of the colourings by metadata, and again of those by markers
_BLANK = 255
_SHADES = 63  # more could not be told apart, and would not compress


def marker_key(view: int, column: int) -> str:
    """Name the colouring by one feature."""
    return f"marker-{view}-{column}"


def shared_map(levels: list[Level]) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the rows on the map, and their places, names and colourings."""
    first = levels[0]
    result = first.result
    rng = np.random.default_rng(provenance_of(result).random_state)
    centers = np.concatenate([level.result.centers for level in levels])
    # Shuffled, so that no batch is drawn over another.
    rows = rng.permutation(np.union1d(sample_rows(result, _MOST_MAPPED, rng), centers))
    x, y = quick_map(result.embedding[rows], rng).astype(float).round(2).T.tolist()
    colorings = _within_room(_by_metadata(first, rows)) + _within_room(_by_markers(levels, rows))
    texts = [first.text(row) for row in rows] if first.texts else None
    return rows, {
        "x": x,
        "y": y,
        "names": first.names(rows),
        "texts": texts,
        "colorings": colorings,
    }


def level_map(level: Level, rows: np.ndarray) -> dict[str, Any]:
    """Return what this level says of the rows on the map."""
    shown = level.objects.iloc[rows]
    answers, which = np.unique(shown["answer"].to_numpy(), return_inverse=True)
    return {
        "titles": level.titles,
        "captions": [_caption(level, k) for k in range(len(level.titles))],
        "colors": level.colors,
        "labels": shown["label"].tolist(),
        "sizes": shown["size"].tolist(),
        "probabilities": shown["probability"].astype(float).round(2).tolist(),
        "answers": [brief(answer) for answer in answers],
        "answer": which.tolist(),
        "centers": (rows == level.result.centers[:, None]).argmax(axis=1).tolist(),
    }


def _caption(level: Level, k: int) -> str:
    """Name a cluster on the map. One without a name takes its most telling word."""
    for s, columns in level.markers[k].items():
        if level.scores[s].is_text and level.result.cluster_names[k] is None:
            return f"{level.titles[k]} {brief(level.scores[s].name(columns[0]))}"
    return level.titles[k]


def _by_metadata(level: Level, rows: np.ndarray) -> Iterator[dict[str, Any]]:
    columns = []
    if level.compared is not None:
        idle = level.compared.index[level.compared["kind"].isin(["constant", "identifier"])]
        columns = [name for name in level.metadata if name not in idle]
    provenance = provenance_of(level.result)
    for j, title in enumerate(provenance.batch_titles):
        if (
            provenance.batches is not None
            and title not in columns
            and len(provenance.batch_names[j]) < _BLANK
        ):
            codes = np.where(provenance.batches[:, j] < 0, np.nan, provenance.batches[:, j])
            shown = Shown(title, codes[rows], list(provenance.batch_names[j]))
            yield _coloring(f"batch-{j}", "Metadata", shown)
    for j, name in enumerate(columns):
        shown = shown_column(level.metadata[name])
        yield _coloring(f"column-{j}", "Metadata", shown._replace(values=shown.values[rows]))


def _by_markers(levels: list[Level], rows: np.ndarray) -> Iterator[dict[str, Any]]:
    """Yield the markers that the tables list: each cluster's first, then each one's second."""
    wanted = sorted(
        (place, rank, s, column)
        for place, level in enumerate(levels)
        for markers in level.markers
        for s, columns in markers.items()
        for rank, column in enumerate(columns.tolist())
    )
    for s, column in dict.fromkeys(each[2:] for each in wanted):
        view = levels[0].scores[s]
        values = view.values(np.array([column]), rows)[:, 0]
        shown = Shown(view.name(column), values, ["absent", "present"] if view.is_text else None)
        coloring = _coloring(marker_key(s, column), brief(view.view), shown)
        yield coloring | ({"colors": ["#c9ced4", "#b2182b"]} if view.is_text else {})


def _within_room(colorings: Iterator[dict[str, Any]]) -> list[dict[str, Any]]:
    kept = []
    size = 0
    for coloring in colorings:
        size += len(coloring["codes"])
        if size > _MOST_BYTES:
            break
        kept.append(coloring)
    return kept


def _coloring(key: str, group: str, shown: Shown) -> dict[str, Any]:
    """Store a byte for each object: the number of its category, or its shade within a range."""
    coloring: dict[str, Any] = {"key": key, "group": group, "name": brief(shown.name)}
    values = shown.values.astype(float)
    if shown.levels is None:
        low, high = _range(values[~np.isnan(values)])
        values = ((values - low) / (high - low)).clip(0, 1) * _SHADES
        coloring |= {"low": low, "step": (high - low) / _SHADES, "high": high}
    else:
        coloring["levels"] = [brief(name) for name in shown.levels]
        coloring["colors"] = category_colors(len(shown.levels))
    codes = np.nan_to_num(values.round(), nan=_BLANK).astype(np.uint8)
    return coloring | {"codes": base64.b64encode(zlib.compress(codes.tobytes())).decode()}


def _range(values: np.ndarray) -> tuple[float, float]:
    """Span all but the extremes, which would leave the other objects in one shade."""
    for tail in (0.01, 0) if values.size else ():
        low, high = np.quantile(values, [tail, 1 - tail]).tolist()
        if low < high:
            return low, high
    only = float(values[0]) if values.size else 0.0
    return only, only + max(abs(only), 1)
