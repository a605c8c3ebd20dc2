"""The report's opening, in plain words."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._describe import cluster_titles, has_data
from .._result import Clustering, facts_of
from .._wording import evidence_sentence, object_words

STABLE = 0.75  # the least mean Jaccard index of a cluster that is called stable
TELLING = 0.3  # the score of a column of metadata that deserves a look
_TINY = 5  # objects in a cluster
_LONGEST = 48
_MOST_LISTED = 6


def brief(name: Any) -> str:
    """Cut a long name in the middle, since names mostly differ at one end."""
    text, half = str(name), _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[: half - 1]}…{text[-half:]}"


def opening(level: Clustering, result: Clustering, objects: Any) -> list[str]:
    """Say how many clusters there are, how sure that is, and which views mattered."""
    u, n, chart = level.n_clusters, len(objects), level.chart
    count = f"The {n:,} objects " + (f"fall into {u} clusters." if u > 1 else "form one cluster.")
    if level is not result:
        count += f" This is another level of the result, which has {result.n_clusters}."
    elif chart.clear_gap is None:
        count += " That number was given, not found."
    count += " " + evidence_sentence(level.valleys, level.p_value, level.cluster_names)
    if others := [str(each) for each in result.levels if each != u]:
        count += f" The data {'' if chart.imposed else 'also '}suggest {_listed(others, 'or')}."
    sizes = objects["size"]
    sure, torn, outliers = (sizes == 1).sum(), (sizes > 1).sum(), (sizes == 0).sum()
    doubt = (
        f"Sure of their cluster: {sure:,} ({100 * sure // n}%). Torn between clusters: {torn:,}. "
        f"Fitting none: {outliers:,}."
    )
    if u > 1:
        doubt += f" Stable when the objects are resampled: {(level.stability >= STABLE).sum()} of"
        doubt += f" the {u} clusters."
    return [count, doubt, _views(level)]


def cautions(level: Clustering, objects: Any, compared: Any) -> list[str]:
    """List what a reader should be wary of."""
    titles = np.array([brief(x) for x in cluster_titles(level)])
    facts = facts_of(level)
    found, u = [], level.n_clusters
    if level.chart.imposed:
        found.append(f"The data do not support {u} as the number of clusters: it was imposed.")
    if level.chart.clear_gap is False:
        found.append("No number of clusters stands out clearly, so take this one as a suggestion.")
    if compared is not None and len(high := compared[compared["score"] >= TELLING]):
        named = _listed(f"“{brief(name)}” ({score:.2f})" for name, score in high["score"].items())
        found.append(
            f"The clusters go with {named} in the metadata. Where that is a batch, a site or a "
            "date, they may show how the data were gathered, not what the objects are."
        )
    if u > 1 and (weak := level.stability < STABLE).any():
        found.append(
            f"Clusters that change when the objects are resampled: {_listed(titles[weak])}."
        )
    if (tiny := np.bincount(level.labels, minlength=u) < _TINY).any():
        found.append(f"Clusters of fewer than {_TINY} objects: {_listed(titles[tiny])}.")
    if (share := (objects["size"] != 1).mean()) > 0.25:
        found.append(f"{share:.0%} of the objects belong to no single cluster.")
    views = zip(level.affinity.view_names, level.affinity.scalings, strict=True)
    if unused := [name for name, scaling in views if scaling == "unused"]:
        found.append(f"Views that were left out: {_listed(map(brief, unused))}.")
    if empty := (~has_data(level)).sum():
        found.append(f"Objects with no data, whose labels mean nothing: {empty:,}.")
    if facts.contradicted.size:
        named = _listed(map(brief, object_words(facts.contradicted, level.ids)))
        found.append(f"Objects whose known label the data contradict: {named}.")
    if "landmarks" in level.approximations:
        m = len(facts.landmarks)
        found.append(f"A sample of {m:,} objects was clustered, so rare groups may be missed.")
    if not (level.affinity.converged and level.partition.converged):
        found.append("A solver stopped before it converged.")
    return found


def _views(level: Clustering) -> str:
    names, weights = level.affinity.view_names, level.view_weights
    if len(names) < 2:
        return (
            f"There is one view, {brief(names[0])}." if names else "A matrix was given, not views."
        )
    order = np.argsort(-weights, kind="stable")
    shares = _listed(f"{brief(names[s])} {weights[s]:.0%}" for s in order)
    if weights.max() < 1.25 * weights.min():
        return f"The views mattered about equally: {shares}."
    return f"The view that mattered most is {brief(names[order[0]])}. The weights are {shares}."


def _listed(items: Iterable[str], joint: str = "and") -> str:
    words = list(items)
    if len(words) > _MOST_LISTED:
        words = [*words[: _MOST_LISTED - 1], f"{len(words) - _MOST_LISTED + 1:,} more"]
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {joint} {words[-1]}"
