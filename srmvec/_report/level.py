"""All that is known of one level of a result, worked out once for every part of the page."""

from typing import Any, NamedTuple

import numpy as np

from .._describe import (
    Scores,
    Shown,
    Survival,
    cluster_colors,
    cluster_titles,
    compare,
    shown_column,
    survival_in,
)
from .._result import Clustering, answer_sizes
from .._wording import object_words
from .text import brief, opening

_MOST_MARKERS = 1500  # in all the clusters of one level, unless that leaves fewer than one each
_MARKERS_PER_VIEW = 5
_CLEAR_MARKER = 0.7  # the AUROC below which only the best of a view is listed
_MOST_LEADING = 4  # columns of metadata


class Level(NamedTuple):
    """A clustering and what describes it.

    `objects` is its `to_frame()` by row, with the `size` of each answer. `markers` has, for each
    cluster, the positions of a few views in `scores` and of their strongest columns. `metadata` is
    matched to the objects, `compared` is its table from `compare`, and `leading` are those of its
    columns that go most with the clusters.
    """

    result: Clustering
    titles: list[str]
    colors: list[str]
    objects: Any
    scores: list[Scores]
    markers: list[dict[int, np.ndarray]]
    texts: dict[str, np.ndarray]
    metadata: Any
    compared: Any
    leading: list[Shown]
    followed: Survival | None

    def names(self, rows: np.ndarray) -> list[str]:
        """Call each object by its ID, or else by its row."""
        return [brief(name) for name in object_words(rows, self.result.ids)]

    def text(self, row: int) -> str:
        """Return the beginning of an object's free text, which may be empty."""
        return opening(" · ".join(cells[row] for cells in self.texts.values() if cells[row]))


def level_of(
    result: Clustering,
    scores: list[Scores],
    texts: dict[str, np.ndarray],
    frame: Any,
    survival: Any,
) -> Level:
    """Describe a clustering. `frame` is its metadata, or None."""
    compared = None
    followed = None
    leading = []
    if survival is not None:
        followed = survival_in(result, frame, survival)
        survival = tuple(map(str, survival))
    if frame is not None and frame.shape[1]:
        frame = frame.set_axis(_distinct(frame.columns), axis=1)
        columns = {name: column.array for name, column in frame.items()}
        compared = compare(result, columns, survival=survival)
        scored = compared.dropna(subset=["score"]).index[:_MOST_LEADING]
        leading = [shown_column(frame[name]) for name in scored]
    return Level(
        result=result,
        titles=[brief(title) for title in cluster_titles(result)],
        colors=cluster_colors(result.n_clusters),
        objects=result.to_frame()
        .reset_index(drop=True)
        .assign(size=answer_sizes(result.partition)),
        scores=scores,
        markers=[_markers(scores, k, result.n_clusters) for k in range(result.n_clusters)],
        texts=texts,
        metadata=frame,
        compared=compared,
        leading=leading,
        followed=followed,
    )


def _markers(scores: list[Scores], cluster: int, u: int) -> dict[int, np.ndarray]:
    """Choose a cluster's markers in each view: mostly raised ones, by which clusters are named."""
    room = max(_MOST_MARKERS // u, 1)
    each = int(np.clip(room // max(len(scores), 1), 1, _MARKERS_PER_VIEW))
    chosen = {}
    for s, view in enumerate(scores[:room]):
        raised = view.strongest(cluster, each, raised=True)
        is_clear = view.is_text | (view.auroc[cluster, raised] >= _CLEAR_MARKER)
        raised = raised[: max(is_clear.sum(), 1)]
        strongest = view.strongest(cluster, 2)
        lowered = strongest[view.auroc[cluster, strongest] < 0.5]
        columns = np.append(raised[: each - len(lowered[:each])], lowered[:each])
        if columns.size:
            chosen[s] = columns
    return chosen


def _distinct(columns: Any) -> list[str]:
    names = [str(name) for name in columns]
    return [name if names.count(name) == 1 else f"{name} ({j})" for j, name in enumerate(names)]
