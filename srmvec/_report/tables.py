"""The rows of the report's tables. Text is left as it is, for the template to escape."""

from typing import Any

import numpy as np

from .._describe import Shown, at_risk, round_times, unparted
from .._result import Clustering, provenance_of
from .level import Level
from .maps import marker_key
from .text import brief, listed
from .words import SIGNIFICANT, STABLE

_MOST_DOUBTFUL = 2000
_EXAMPLES = 3
_MOST_BLENDS = 3
_LEAST_BLEND = 0.02  # the share of a cluster's members that are torn towards another


def views(result: Clustering) -> list[tuple[str, float, str, str]]:
    """List each view's name, weight and scaling, and the reason for that scaling."""
    affinity = result.affinity
    names = map(brief, affinity.view_names)
    reasons = provenance_of(result).reasons
    return list(zip(names, result.view_weights, affinity.scalings, reasons, strict=True))


def clusters(level: Level, is_result: bool) -> list[dict[str, Any]]:
    """Describe each cluster. Stability takes as long as a fit, so only the result itself has it."""
    result = level.result
    centers = level.names(result.centers)
    joined = unparted(result)
    differing = [shown for shown, p_value in _with_p_values(level) if p_value < SIGNIFICANT]
    rows = []
    for k, title in enumerate(level.titles):
        members = level.objects[result.labels == k]
        rows.append(
            {
                "name": title,
                "color": level.colors[k],
                "size": len(members),
                "sure": (members["size"] == 1).sum() / max(len(members), 1),
                "stability": result.stability[k] if is_result else None,
                "is_weak": is_result and result.stability[k] < STABLE,
                "center": centers[k],
                "text": level.text(result.centers[k]),
                "examples": _examples(level, members, result.centers[k]),
                "markers": _markers(level, k),
                "commonest": [text for shown in differing if (text := _commonest(shown, members))],
                "blends": _blends(level, members),
                "unparted": listed(level.titles[other] for other in joined[k]),
            }
        )
    return rows


def _with_p_values(level: Level) -> list[tuple[Shown, float]]:
    if level.compared is None:
        return []
    return list(
        zip(level.leading, level.compared.dropna(subset=["score"])["p_value"], strict=False)
    )


def _examples(level: Level, members: Any, center: int) -> list[str]:
    """Take a few different texts, from all along the rows of the cluster's surer half."""
    if not level.texts:
        return []
    rows = members.index[members["probability"] >= members["probability"].median()]
    texts = dict.fromkeys(map(level.text, rows[:: max(len(rows) // 20, 1)]))
    others = [text for text in texts if text and text != level.text(center)]
    return others[:: max(len(others) // _EXAMPLES, 1)][:_EXAMPLES]


def _markers(level: Level, k: int) -> list[tuple[str, list[dict[str, Any]]]]:
    by_view = []
    for s, columns in level.markers[k].items():
        view = level.scores[s]
        features = []
        for j in columns.tolist():
            inside = view.mean_in[k, j]
            outside = view.mean_out[k, j]
            about = f"AUROC {view.auroc[k, j]:.2f}; mean {inside:.3g} inside, {outside:.3g} outside"
            if view.is_text:
                about = f"in {inside:.0%} of its texts, and {outside:.1%} of the others"
            direction = "word" if view.is_text else "up" if view.auroc[k, j] > 0.5 else "down"
            feature = {"name": brief(view.name(j)), "key": marker_key(s, j)}
            features.append(feature | {"direction": direction, "about": about})
        by_view.append((brief(view.view) if len(level.scores) > 1 else "", features))
    return by_view


def _commonest(shown: Shown, members: Any) -> tuple[str, str] | None:
    values = shown.values[members.index]
    values = values[~np.isnan(values)]
    if not values.size:
        return None
    if shown.levels is None:
        return brief(shown.name), f"median {np.median(values):.4g}"
    counts = np.bincount(values.astype(int))
    share = counts.max() / len(values)
    return brief(shown.name), f"{brief(shown.levels[counts.argmax()])} ({share:.0%})"


def _blends(level: Level, members: Any) -> list[tuple[str, str, float]]:
    """List the clusters that come second for the torn members, with their shares of all members."""
    shares = members["second"][members["size"] > 1].value_counts() / max(len(members), 1)
    chosen = shares[shares >= _LEAST_BLEND].head(_MOST_BLENDS)
    return [(level.titles[k], level.colors[k], share) for k, share in chosen.items()]


def numbers_at_risk(level: Level) -> dict[str, Any] | None:
    """Count each cluster's events, and its objects that are still followed at a few times."""
    if (followed := level.followed) is None:
        return None
    times = round_times(followed)
    rows = [
        (
            level.titles[k],
            level.colors[k],
            followed.event[followed.labels == k].sum(),
            at_risk(followed, k, times),
        )
        for k in np.unique(followed.labels).tolist()
    ]
    return {"times": [f"{time:g}" for time in times], "rows": rows}


def metadata(level: Level) -> list[tuple[str, Any]]:
    """List each column's name, and its row from `compare`."""
    rows = [] if level.compared is None else level.compared.itertuples()
    return [(brief(row.Index), row) for row in rows if row.kind != "survival"]


def doubtful(level: Level) -> list[dict[str, Any]]:
    """List the objects whose answer is no single cluster, the most doubtful first."""
    table = level.objects[level.objects["size"] != 1]
    table = table.assign(is_torn=table["size"] > 0).sort_values(["is_torn", "probability"])
    table = table.head(_MOST_DOUBTFUL if not level.texts else _MOST_DOUBTFUL // 2)
    names = level.names(table.index.to_numpy())
    return [
        {
            "name": name,
            "text": level.text(row.Index),
            "answer": brief(row.answer),
            "first": f"{level.titles[row.label]} ({row.probability:.0%})" if row.is_torn else "",
            "second": f"{level.titles[row.second]} ({row.second_probability:.0%})"
            if row.is_torn
            else "",
        }
        for name, row in zip(names, table.itertuples(), strict=True)
    ]
