"""The rows of the report's tables. Text is left as it is, for the template to escape."""

from typing import Any

import numpy as np

from .._describe import Scores, cluster_titles, marker_table
from .._result import Clustering, answer_sizes, facts_of
from .._wording import object_words
from .words import STABLE, TELLING, brief

_MOST_DOUBTFUL = 2000
_MOST_MARKERS = 1200  # in all the clusters of one level, unless that leaves fewer than one each
_MARKERS_PER_VIEW = 5


def objects(level: Clustering) -> Any:
    """Tabulate the objects by row, with the `size` of each one's answer."""
    frame = level.to_frame().reset_index(drop=True)
    return frame.assign(size=answer_sizes(level.partition))


def object_names(level: Clustering, rows: np.ndarray) -> list[str]:
    """Call each object by its ID, or else by its row."""
    return [brief(name) for name in object_words(rows, level.ids)]


def views(result: Clustering) -> list[tuple[str, float, str, str]]:
    """List each view's name, weight and scaling, and the reason for that scaling."""
    affinity = result.affinity
    names = map(brief, affinity.view_names)
    reasons = facts_of(result).reasons
    return list(zip(names, result.view_weights, affinity.scalings, reasons, strict=True))


def clusters(level: Clustering, table: Any, colors: list[str]) -> list[dict[str, Any]]:
    """List each cluster's size, sure members, centre and stability."""
    u, centers = level.n_clusters, object_names(level, level.centers)
    sizes = np.bincount(level.labels, minlength=u)
    sure = np.bincount(level.labels[table["size"] == 1], minlength=u)
    return [
        {
            "name": brief(title),
            "color": colors[k],
            "size": sizes[k],
            "sure": sure[k],
            "center": centers[k],
            "stability": level.stability[k],
            "is_weak": level.stability[k] < STABLE,
        }
        for k, title in enumerate(cluster_titles(level))
    ]


def markers(level: Clustering, scores: list[Scores]) -> list[tuple[str, str, list[Any]]]:
    """List the strongest features of each cluster in each view, the raised ones first."""
    room = _MOST_MARKERS // (level.n_clusters * max(len(scores), 1))
    each, titles = int(np.clip(room, 1, _MARKERS_PER_VIEW)), cluster_titles(level)
    table = marker_table(level, scores, each)
    table["strength"] = (table["auroc"] - 0.5).abs()
    table["feature"] = [brief(x) if isinstance(x, str) else f"column {x}" for x in table["feature"]]
    table = table.groupby(["cluster", "view"]).head(each)
    if room < 1:
        best = table.sort_values("strength", ascending=False).groupby("cluster")
        table = best.head(max(_MOST_MARKERS // level.n_clusters, 1)).sort_index()
    return [
        (brief(titles[k]), brief(view), sorted(own.itertuples(), key=lambda x: x.direction != "up"))
        for (k, view), own in table.groupby(["cluster", "view"], sort=False)
    ]


def metadata(compared: Any) -> list[tuple[str, Any, bool]]:
    """List each column's name and scores, and whether they deserve a look."""
    return [(brief(row.Index), row, row.score >= TELLING) for row in compared.itertuples()]


def doubtful(level: Clustering, table: Any) -> list[tuple[str, str, float, float]]:
    """List the objects that are in no single cluster, the most doubtful first."""
    rows = table[table["size"] != 1].nsmallest(_MOST_DOUBTFUL, "margin")
    names = object_names(level, rows.index.to_numpy())
    return list(zip(names, map(brief, rows["answer"]), rows["mass"], rows["margin"], strict=True))
