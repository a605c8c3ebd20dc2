"""What the page shows of one level of a result: the rows of its tables and its figures' data."""

import base64
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np

from .._describe import (
    LIMIT,
    LINK_HEIGHTS,
    Shown,
    Table,
    abundance_in,
    category_colors,
    cluster_colors,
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
    tree_of,
    unparted,
)
from .._result import Clustering, answer_sizes, provenance_of
from .._wording import object_words

SIGNIFICANT = 0.05

# These keep the file near 10 MB at most.
_MOST_MAPPED = 4000
_MOST_IN_TISSUE = 15_000
_MOST_IN_HEATMAP = 800  # objects
_MOST_CELLS = 100_000
_MOST_CHARTED = 1000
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
    """The metadata, matched to the objects, and the names of their columns that options gave."""

    frame: Any
    survival: Any
    sample: Any
    condition: Any
    adjust_for: list[Any]


@dataclass
class Level:
    """A clustering, which is the `original` result or another level of it, and what describes it.

    `table` is its `to_frame()` by row, with the `size` of each answer. `markers` has, for each
    cluster, the positions of a few views in `scores` and of their strongest columns. `compared` is
    the table from `compare`. `leading` are the columns that go most with the clusters, and
    `differing` are those of them that are significant.
    """

    result: Clustering
    original: Clustering
    tables: list[Table]
    texts: dict[str, np.ndarray]
    study: Study
    compared: Any = None
    followed: Any = None
    hazards: Any = None
    abundance: Any = None
    leading: Sequence[Shown] = ()
    differing: Sequence[Shown] = ()

    def __post_init__(self) -> None:
        result = self.result
        self.is_result = result is self.original
        objects = labelled(result)
        self.objects = objects
        self.titles = list(map(brief, objects.titles))
        self.colors = cluster_colors(result.n_clusters)
        self.table = result.to_frame().reset_index(drop=True)
        self.table["size"] = answer_sizes(result.partition)
        self.scores = [score(objects, view) for view in self.tables]
        self.markers = list(map(self._choose_markers, range(result.n_clusters)))

        frame, survival, sample, condition, adjust_for = self.study
        if not len(frame.columns):
            return
        if condition is not None:
            self.abundance = abundance_in(objects, frame, sample, condition, adjust_for)
        if survival is not None:
            self.followed = survival_in(objects, frame, survival)
            self.curves = curves(self.followed)
            # Unless the user asked for adjusted ratios, the page does without any if it must.
            fit = partial(cox_table, objects, frame, survival, adjust_for, None, sample)
            if self.is_result and adjust_for and condition is None:
                self.hazards = fit()
            elif len(self.followed.time) * len(self.titles) <= _MOST_MODELLED:
                with suppress(ValueError, ImportError):
                    self.hazards = fit()
        arrays = {name: column.array for name, column in frame.items()}
        self.compared = compare(objects, arrays, survival=survival, sample=sample)
        scored = self.compared.dropna(subset="score").head(_MOST_LEADING)
        self.leading = [shown_column(frame[name]) for name in scored.index]
        self.differing = list(compress(self.leading, scored["p_value"] < SIGNIFICANT))

    def _choose_markers(self, k: int) -> dict[int, list[int]]:
        """Choose a cluster's markers in each view: mostly raised ones, by which it is named."""
        room = max(_MOST_MARKERS // len(self.titles), 1)
        chosen = {}
        for s, own in enumerate(self.scores[:room]):
            most = np.clip(room // len(self.scores), 1, _MARKERS_PER_VIEW)
            # After the best, a marker must be clear, as every informative word is.
            is_clear = (own.view.scale == "words") | (abs(own.auroc[k] - 0.5) >= _CLEAR_MARKER)
            found = [*own.best(k, max(most - 1, 1)), *own.best(k, 1, -1)][:most]
            if found:
                chosen[s] = [found[0], *filter(is_clear.item, found[1:])]
        return chosen

    def names(self, rows: np.ndarray) -> list[str]:
        """Call each object by its ID, or else by its row."""
        return list(map(brief, object_words(rows, self.result.ids)))

    def text(self, row: int) -> str:
        """Return the beginning of an object's free text, which may be empty."""
        text = " · ".join(cells[row] for cells in self.texts.values() if cells[row])
        return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"

    # Tables

    def clusters(self) -> Iterator[dict[str, Any]]:
        """Describe each cluster's members."""
        centers = self.result.centers
        for k, others in enumerate(unparted(self.result)):
            members = self.table[self.result.labels == k]
            size = max(len(members), 1)
            blends = members["second"][members["size"] > 1].value_counts() / size
            yield {
                "size": len(members),
                "sure": (members["size"] == 1).sum() / size,
                "center": self.names(centers[k : k + 1])[0],
                "text": self.text(centers[k]),
                "examples": self._examples(members),
                "commonest": {
                    own.name: _commonest(own.at(members.index)) for own in self.differing
                },
                "blends": blends[blends >= _LEAST_BLEND].head(3).to_dict(),
                "unparted": [self.titles[other] for other in others],
            }

    def _examples(self, members: Any) -> list[str]:
        """Take a few different texts, from all along the rows of the cluster's surer half."""
        rows = members.index[members["probability"] >= members["probability"].median()]
        texts = map(self.text, rows[:: 1 + len(rows) // 20])
        return list(dict.fromkeys(filter(None, texts)))

    def doubtful(self) -> Any:
        """List the objects whose answer is no single cluster, the most doubtful first."""
        table = self.table[(self.table["size"] != 1) & (self.objects.labels >= 0)]
        table = table.assign(is_torn=table["size"] > 0).sort_values(["is_torn", "probability"])
        table = table.head(_MOST_DOUBTFUL // 2 if self.texts else _MOST_DOUBTFUL)
        return table.assign(object=self.names(table.index.to_numpy()))

    # Figures

    def map(self, rows: np.ndarray) -> dict[str, Any]:
        """Return what this level says of the rows on the map."""
        shown = self.table.iloc[rows]
        return {
            "titles": self.titles,
            "colors": self.colors,
            "labels": shown["label"],
            "sizes": shown["size"],
            "probabilities": shown["probability"].round(2),
            "answers": list(map(brief, shown["answer"])),
        }

    def tissue(self) -> Iterator[dict[str, Any]]:
        """Yield each section of any tissue. One in three dimensions is seen from above."""
        places = provenance_of(self.result).coordinates
        if places is None:
            return
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self.objects.labels >= 0))
        for name, own in sections_of(self.result, rows[:_MOST_IN_TISSUE]).items():
            x, y = (places[own, :2] - places[own, :2].min(axis=0)).T
            sizes = self.table["size"].to_numpy()[own]
            yield {"name": name, "x": x, "y": y, "labels": self.objects.labels[own], "sizes": sizes}

    def heatmap(self) -> dict[str, Any]:
        """Take as many markers as can be read, and as many objects as there is room for."""
        u = len(self.titles)
        scores = self.scores[: max(4 * _HEATMAP_MARKERS // u, 1)]
        n_rows = max(u * len(scores), 1)
        n_markers = np.clip(_HEATMAP_MARKERS // n_rows, 1, _MARKERS_PER_VIEW)
        most = min(_MOST_IN_HEATMAP, _MOST_CELLS // n_rows)
        probability = self.table["probability"].to_numpy()
        found = heatmap_of(self.objects, probability, scores, self.leading, n_markers, most)
        blocks = [block._replace(values=block.values.round(1)) for block in found.blocks]
        return found._asdict() | {"blocks": blocks, "limit": LIMIT}

    def profiles(self) -> Iterator[dict[str, Any]]:
        """Yield the leading columns of metadata: each cluster's quartiles, or its categories."""
        for name, values, levels, colors in self.leading:
            is_known = ~np.isnan(values)
            parts = [values[is_known & (self.objects.labels == k)] for k in range(len(self.titles))]
            if levels is None:
                cuts = [
                    np.quantile(own, np.linspace(0, 1, 5)) if own.size else None for own in parts
                ]
                yield {"name": name, "quartiles": cuts}
            elif len(levels) <= _MOST_CATEGORIES:
                counts = [np.bincount(own.astype(int), minlength=len(levels)) for own in parts]
                yield {"name": name, "counts": counts, "levels": levels, "colors": colors}

    def shares(self) -> dict[str, Any]:
        """Return each sample's shares and condition, and the clusters' mean shares."""
        shares, condition, arms, _ = self.abundance
        groups = [condition == k for k in range(len(arms))] if arms else [slice(None)]
        return {
            "name": str(self.study.condition),
            "shares": shares,
            "condition": condition,
            "arms": arms and list(map(str, arms)),
            "colors": category_colors(len(groups)),
            "means": np.transpose([shares[own].mean(axis=0) for own in groups]),
        }

    def chart(self) -> dict[str, Any]:
        """Return the centres, the head of the ranking in full, and a sample of its long tail."""
        chart = self.result.chart
        centers = provenance_of(self.result).first_copy[self.result.centers]
        rest = chart.ranking[~np.isin(chart.ranking, centers)]
        half = _MOST_CHARTED // 2
        rows = np.concatenate([centers, rest[:half], rest[half :: 1 + len(rest) // half]])
        return {"sep": chart.sep[rows], "pos": chart.pos[rows], "names": self.names(rows)}

    def tree(self) -> dict[str, Any]:
        """Return how the clusters nest."""
        leaves, places, heights = tree_of(self.result)
        return {"leaves": leaves, "places": places, "heights": heights, "scale": LINK_HEIGHTS}


def _commonest(shown: Shown) -> str:
    values = shown.values[~np.isnan(shown.values)]
    if not values.size:
        return "no value"
    if shown.levels is None:
        return f"median {np.median(values):.4g}"
    counts = np.bincount(values.astype(int))
    return f"{brief(shown.levels[counts.argmax()])} ({counts.max() / len(values):.0%})"


def shared_map(levels: list[Level]) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the rows on the map of all the levels, and their places, names and colourings."""
    first = levels[0]
    seed = provenance_of(first.result).random_state
    rows, points = object_map(first.result, _MOST_MAPPED, seed)
    most = _MOST_BYTES // len(rows)
    colorings = [*islice(_by_metadata(first, rows), most), *islice(_by_markers(levels, rows), most)]
    x, y = points.astype(float).round(2).T
    texts = [first.text(row) for row in rows] if first.texts else None
    return rows, {
        "x": x,
        "y": y,
        "names": first.names(rows),
        "texts": texts,
        "colorings": colorings,
    }


def _by_metadata(level: Level, rows: np.ndarray) -> Iterator[dict[str, Any]]:
    for j, (name, column) in enumerate(level.study.frame.items()):
        if level.compared["kind"].get(name) not in ("constant", "identifier"):
            yield _coloring(f"column-{j}", "Metadata", shown_column(column).at(rows))


def _by_markers(levels: list[Level], rows: np.ndarray) -> Iterator[dict[str, Any]]:
    """Yield the markers that the tables list: each cluster's first, then each one's second."""
    wanted = sorted(
        (place, rank, s, column)
        for place, level in enumerate(levels)
        for markers in level.markers
        for s, columns in markers.items()
        for rank, column in enumerate(columns)
    )
    for s, column in dict.fromkeys(each[2:] for each in wanted):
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
        known = values[~np.isnan(values)]
        # The extremes would leave the other objects in one shade.
        low, high, least, most = np.quantile(known if known.size else 0, [0.01, 0.99, 0, 1])
        if low == high:
            low, high = least, most
        step = (high - low) / _SHADES or 1
        values = ((values - low) / step).clip(0, _SHADES)
        coloring |= {"low": low, "step": step, "high": high}
    codes = np.nan_to_num(values.round(), nan=_BLANK).astype(np.uint8)
    return coloring | {"codes": base64.b64encode(zlib.compress(codes.tobytes())).decode()}
