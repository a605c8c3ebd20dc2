"""Put clusters and objects into words: their names, their answers and the evidence."""

from collections import Counter
from functools import cache
from itertools import islice

import numpy as np

from ._masses import Answers
from ._utils import VALLEY_LEVEL, listed, parted_groups
from ._validation import evidence_of

_MOST_NAMED = 5  # clusters, or groups of them, in a sentence
_PLAIN = 0.001  # the least p-value that is worth giving for the evidence
MOST_LISTED = 20  # clusters, or objects, in a summary


def cluster_words(names: np.ndarray) -> list[str]:
    """Call each cluster by its name, or else by its number; but not by another's name."""
    taken = set(names)
    return [
        str(name) if name is not None else f"cluster {k}" if {k, str(k)} & taken else str(k)
        for k, name in enumerate(names)
    ]


def answer_words(answers: Answers, names: np.ndarray) -> list[str]:
    """Put each answer briefly, with the object's own cluster first."""
    words = cluster_words(names)

    @cache
    def brief(size: int, *clusters: int) -> str:
        # Only the first few clusters are given, and `listed` only counts any others.
        members = [words[k] for k in clusters] + [""] * size
        return listed(members[:size], len(clusters), "or") or "none"

    in_answer = np.arange(answers.clusters.shape[1]) < answers.sizes[:, None]
    return list(map(brief, answers.sizes.tolist(), *(answers.clusters * in_answer).T.tolist()))


def evidence_sentence(valleys: np.ndarray, p_value: float, names: np.ndarray) -> str:
    """Say in one sentence whether the clusters are real, and which have no valley between them."""
    evidence = evidence_of(valleys)
    if np.isnan(p_value):
        return (
            "The evidence is untested: a precomputed matrix, or a graph of subspaces, leaves "
            "nothing to test for valleys."
        )
    is_gaussian = p_value >= VALLEY_LEVEL
    verb = "pass for" if is_gaussian else "are not"
    against = f"{verb} one Gaussian cloud ({p_words(p_value, _PLAIN)})"
    if evidence == "none":
        return f"No clusters were found, {'and' if is_gaussian else 'though'} the data {against}."
    if evidence == "distinct":
        worst = p_words(valleys[np.triu_indices(len(valleys), 1)].max(), _PLAIN)
        return f"The clusters are distinct: a valley of low density parts every two ({worst})."
    if evidence == "weak":
        return (
            f"The evidence is weak: the data {against}, {'and' if is_gaussian else 'but'} no "
            "valley can be shown between the clusters, which may be slices of a continuum or too "
            "small to tell."
        )
    words = np.array(cluster_words(names), object)
    groups = parted_groups(valleys)
    merged = [words[groups == k].tolist() for k in np.flatnonzero(np.bincount(groups) > 1)]
    lists = (f"{'between' if len(own) == 2 else 'among'} {listed(own)}" for own in merged)
    where = ", nor ".join(islice(lists, _MOST_NAMED)) + ", and so on" * (len(merged) > _MOST_NAMED)
    return f"The evidence is partial: valleys part some clusters, but none lies {where}."


def updated_sentence(before: np.ndarray, after: np.ndarray, names: np.ndarray, n_gone: int) -> str:
    """Say what appeared and what moved. `before` is -1 for a new object."""
    gone = f", and dropped {n_gone} that the views lack" if n_gone else ""
    sizes = Counter(after[after >= len(names)])
    new = listed(f"{k} ({sizes[k]} objects)" for k in sorted(sizes))
    appeared = f"New cluster(s) appeared: {new}" if new else "No new cluster appeared"
    moves = Counter((a, b) for a, b in zip(before, after, strict=True) if a != b and min(a, b) >= 0)
    which = listed(
        f"{count} from {titled(a, names)} to {titled(b, names)}"
        for (a, b), count in moves.most_common()
    )
    return (
        f"Added {(after[before < 0] >= 0).sum()} object(s){gone}. {appeared}. {moves.total()} of "
        f"the {(before >= 0).sum()} old objects moved{': ' if which else ''}{which}."
    )


def titled(k: int, names: np.ndarray) -> str:
    """Give a cluster's number, and its name if it has one."""
    return str(k) if k >= len(names) or names[k] is None else f"{k} ({names[k]})"


def p_words(p_value: float, least: float = 1e-300) -> str:
    """Write a p-value to two figures, or say that it is below the `least`."""
    return f"p < {least}" if p_value < least else f"p = {p_value:.2g}"


def object_words(rows: np.ndarray, ids: np.ndarray | None) -> list[str]:
    """Call each object by its ID, or else by its row."""
    return [f"row {row}" if ids is None else str(ids[row]) for row in rows]


def some_objects(rows: np.ndarray, ids: np.ndarray | None) -> str:
    """List the first few of some objects."""
    return ", ".join(object_words(rows[:MOST_LISTED], ids))
