"""What the page shows of one level of a result: the rows of its tables and its figures' data."""

import base64
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._describe import (
    Shown,
    Table,
    abundance_in,
    cluster_colors,
    cluster_frame,
    compare,
    cox_table,
    curves,
    heatmap_of,
    labelled,
    object_map,
    score,
    sections_of,
    shorten,
    shown_column,
    survival_in,
)
from .._result import Clustering, answer_sizes
from .._wording import object_words

SIGNIFICANT = 0.05

# These keep the file near 10 MB at most.
_MOST_MAPPED = 4000
_MOST_IN_TISSUE = 15_000
_MOST_IN_HEATMAP = 800  # objects
_MOST_CELLS = 100_000
_MOST_CHARTED = 2000
_MOST_DOUBTFUL = 2000
_MOST_MARKERS = 1500  # in all the clusters of one level, unless that leaves fewer than one each
_MOST_BYTES = 1_000_000  # of the map's colourings by metadata, and again of those by markers
_LONGEST_TEXT = 140

_MOST_MODELLED = 200_000  # objects times clusters, for which Cox's model takes seconds
_MARKERS_PER_VIEW = 5
_CLEAR_MARKER = 0.2  # how far its AUROC is from a half
_HEATMAP_MARKERS = 72
_MOST_LEADING = 4  # columns of metadata
_MOST_CATEGORIES = 12  # with more, a stack of shares cannot be read
_LEAST_BLEND = 0.02  # the share of a cluster's members that are torn towards another
_BLANK = 255  # the code of an object without a value
_SHADES = 63  # more could not be told apart, and would not compress


def brief(name: Any) -> str:
    """Fit a user's name to the page."""
    return shorten(name, 48)


class Study(NamedTuple):
    """The options that name columns of the metadata, and the reference cluster for hazards."""

    survival: Any = None
    sample: Any = None
    condition: Any = None
    adjust_for: Any = None
    reference: Any = None


@dataclass
class Level:
    """The result, or another level of it, and what describes it.

    `frame` has the metadata, and `table` has `to_frame()` with the `size` of each answer; both are
    by row. `markers` has, for each cluster, a few pairs of a view's position in `scores` and one
    of its columns. `compared` is the table from `compare`. `leading` are the columns that go
    most with the clusters, and `differs` marks those of them that are significant.
    """

    result: Clustering
    is_result: bool
    tables: list[Table]
    texts: list[np.ndarray]
    frame: Any
    study: Study
    compared: Any = None
    followed: Any = None
    hazards: Any = None
    why_no_hazards: Any = None
    abundance: Any = None
    leading: Any = ()
    differs: Any = ()

    def __post_init__(self) -> None:
        result = self.result
        frame = self.frame
        self.objects = objects = labelled(result)
        self.titles = np.array(list(map(brief, objects.titles)), object)
        self.colors = cluster_colors(result.n_clusters)
        self.table = result.to_frame().reset_index(drop=True)
        self.table["size"] = answer_sizes(result.partition)
        self.scores = [score(objects, view) for view in self.tables]
        self.markers = list(map(self._choose_markers, range(result.n_clusters)))
        if frame.empty:
            return

        survival, sample, condition, adjust_for, reference = self.study
        objects = objects._replace(ids=None)  # the frame is already matched to them
        if condition is not None:
            self.abundance = abundance_in(objects, frame, sample, condition, adjust_for)
        if survival is not None:
            self.followed = survival_in(objects, frame, survival)
            self.curves = curves(self.followed)
            is_asked_for = self.is_result and adjust_for
            if is_asked_for or len(self.followed) * len(self.titles) <= _MOST_MODELLED:
                try:
                    reference = reference if self.is_result else None
                    self.hazards = cox_table(
                        objects, frame, survival, adjust_for, reference, sample
                    )
                except ValueError as error:
                    self.why_no_hazards = error
        self.compared = compare(objects, frame, survival=survival, sample=sample)
        scored = self.compared.dropna(subset="score").head(_MOST_LEADING)
        self.leading = [shown_column(frame[name]) for name in scored.index]
        self.differs = scored["p_value"] < SIGNIFICANT

    def _choose_markers(self, k: int) -> list[tuple[int, int]]:
        """Choose a cluster's markers in each view: mostly raised ones, by which it is named."""
        room = max(_MOST_MARKERS // len(self.titles), 1)
        chosen = []
        for s, own in enumerate(self.scores):
            most = np.clip(room // len(self.scores), 1, _MARKERS_PER_VIEW)
            # After the best, a marker must be clear, as every informative word is.
            is_clear = (own.view.scale == "words") | (abs(own.auroc[k] - 0.5) >= _CLEAR_MARKER)
            found = [*own.best(k, max(most - 1, 1)), *own.best(k, 1, -1)][:most]
            chosen += [(s, j) for j in found if j == found[0] or is_clear[j]]
        return chosen[:room]

    def names(self, rows: Any) -> list[str]:
        """Call each object by its ID, or else by its row."""
        return list(map(brief, object_words(rows, self.result.ids)))

    def text(self, row: int) -> str:
        """Return an object's free text, or the two ends of a long one. It may be empty."""
        return shorten(" · ".join(cells[row] for cells in self.texts if cells[row]), _LONGEST_TEXT)

    # Tables

    def clusters(self) -> Iterator[dict[str, Any]]:
        """Describe each cluster's members."""
        for k, row in enumerate(cluster_frame(self.result).to_dict("records")):
            members = self.table[self.result.labels == k]
            blends = members["second"][members["size"] > 1].value_counts() / len(members)
            # The examples are from all along the rows of the cluster's surer half.
            surer = members.index[members.probability >= members.probability.median()]
            yield row | {
                "examples": list(map(self.text, surer[:: 1 + len(surer) // 20])),
                "commonest": {
                    own.name: _commonest(own, own.values[members.index])
                    for own in compress(self.leading, self.differs)
                },
                "blends": blends[blends >= _LEAST_BLEND].head(3).to_dict(),
            }

    def doubtful(self) -> Any:
        """List the objects whose answer is no single cluster, the most doubtful first."""
        table = self.table[(self.table["size"] != 1) & (self.table.label >= 0)]
        table = table.assign(is_torn=table["size"] > 0).sort_values(["is_torn", "probability"])
        return table.head(_MOST_DOUBTFUL // 2 if self.texts else _MOST_DOUBTFUL)

    # Figures

    def tissue(self) -> Iterator[dict[str, Any]]:
        """Yield each section of any tissue. One in three dimensions is seen from above."""
        if (places := self.result.affinity.spatial) is None:
            return
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self.table.label >= 0))
        for name, own in sections_of(self.result, rows[:_MOST_IN_TISSUE]).items():
            x, y, *_ = (places[own] - places[own].min(axis=0)).T
            yield {"name": name, "x": x, "y": y, **self.table.loc[own, ["label", "size"]]}

    def heatmap(self) -> Any:
        """Take as many markers as can be read, and as many objects as there is room for."""
        u = len(self.titles)
        scores = self.scores[: max(4 * _HEATMAP_MARKERS // u, 1)]
        n_rows = max(u * len(scores), 1)
        n_markers = np.clip(_HEATMAP_MARKERS // n_rows, 1, _MARKERS_PER_VIEW)
        most = min(_MOST_IN_HEATMAP, _MOST_CELLS // n_rows)
        return heatmap_of(self.result, scores, self.leading, n_markers, most)

    def profiles(self) -> Iterator[dict[str, Any]]:
        """Yield the leading columns of metadata: each cluster's quartiles, or its categories."""
        for name, values, levels, colors in self.leading:
            groups = self.table.assign(value=values).groupby("label").value
            if levels is None:
                table = groups.quantile([0, 0.25, 0.5, 0.75, 1]).unstack()
            elif len(levels) <= _MOST_CATEGORIES:
                table = groups.value_counts().unstack().reindex(columns=range(len(levels)))
            else:
                continue
            rows = table.reindex(range(len(self.titles))).to_numpy()
            yield {"name": name, "rows": rows, "levels": levels, "colors": colors}

    def chart(self) -> dict[str, Any]:
        """Return the centres, and then objects from all along the ranking, but all of its head."""
        chart = self.result.chart
        places = np.geomspace(1, len(chart.ranking), _MOST_CHARTED).round().astype(int) - 1
        centers = self.result.affinity._first_copy[self.result.centers]
        rows = np.append(centers, np.setdiff1d(chart.ranking[places], centers))
        return {"sep": chart.sep[rows], "pos": chart.pos[rows], "names": self.names(rows)}


def _commonest(column: Shown, values: np.ndarray) -> str:
    values = values[~np.isnan(values)]
    if not values.size:
        return "no value"
    if column.levels is None:
        return f"median {np.median(values):.4g}"
    counts = np.bincount(values.astype(int))
    return f"{brief(column.levels[counts.argmax()])} ({counts.max() / len(values):.0%})"


def shared_map(levels: list[Level]) -> dict[str, Any]:
    """Return the rows on the map of all the levels, and their places, names and colourings."""
    first = levels[0]
    rows, points = object_map(first.result, _MOST_MAPPED, first.result.options["random_state"])
    most = _MOST_BYTES // len(rows)
    x, y = points.round(2).T
    return {
        "rows": rows,
        "x": x,
        "y": y,
        "names": first.names(rows),
        "texts": list(map(first.text, rows)),
        "colorings": [
            *islice(_by_metadata(first, rows), most),
            *islice(_by_markers(levels, rows), most),
        ],
    }


def _by_metadata(level: Level, rows: np.ndarray) -> Iterator[dict[str, Any]]:
    for j, (name, column) in enumerate(level.frame.items()):
        if level.compared["kind"].get(name) not in ("constant", "identifier"):
            yield _coloring(f"column-{j}", "Metadata", shown_column(column).at(rows))


def _by_markers(levels: list[Level], rows: np.ndarray) -> Iterator[dict[str, Any]]:
    """Yield the markers that the tables list: each cluster's first, then each one's second."""
    turns = (turn for level in levels for turn in zip_longest(*level.markers))
    for s, column in dict.fromkeys(marker for turn in turns for marker in turn if marker):
        view = levels[0].tables[s]
        shown = Shown(view.title(column), view.values([column], rows)[:, 0])
        if view.scale == "words":
            shown = shown._replace(levels=["absent", "present"], colors=["#c9ced4", "#b2182b"])
        yield _coloring(f"marker-{s}-{column}", view.name, shown)


def _coloring(key: str, group: str, shown: Shown) -> dict[str, Any]:
    """Store a byte for each object: the number of its category, or its shade within a range."""
    coloring = shown._asdict() | {"key": key, "group": group}
    values: Any = coloring.pop("values")
    if shown.levels is None:
        # The extremes would leave the other objects in one shade.
        known = pd.Series(values)
        low, high = known.quantile([0.01, 0.99])
        if low == high:
            low, high = known.quantile([0, 1])
        values = np.interp(values, (low, high), (0, _SHADES))
        coloring |= {"low": low, "step": (high - low) / _SHADES, "high": high}
    codes = np.nan_to_num(values.round(), nan=_BLANK).astype(np.uint8)
    return coloring | {"codes": base64.b64encode(zlib.compress(codes.tobytes())).decode()}
