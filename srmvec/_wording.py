"""Put a result into words: names, answers, the evidence, and the summary's table."""

from collections import Counter
from itertools import islice

import numpy as np

from ._masses import Answers
from ._utils import VALLEY_LEVEL, listed, parted_groups
from ._validation import evidence_of

_MOST_NAMED = 5  # clusters, or groups of them, in a sentence
_MOST_LISTED = 20  # clusters in a summary


def cluster_words(names: np.ndarray) -> list[str]:
    """Call each cluster by its known name, or else by its number."""
    return [str(k if name is None else name) for k, name in enumerate(names)]


def answer_words(answers: Answers, names: np.ndarray) -> np.ndarray:
    """Put each answer briefly, with the object's own cluster first."""
    words = cluster_words(names)

    def brief(size: int, *clusters: int) -> str:
        # Only the first few clusters are given, and `listed` only counts any others.
        members = np.resize([words[k] for k in clusters], size)
        return listed(members, len(clusters), "or") or "none"

    in_answer = np.arange(answers.clusters.shape[1]) < answers.sizes[:, None]
    keys = np.column_stack([answers.sizes, answers.clusters * in_answer])
    codes = np.ravel_multi_index(tuple(keys.T), (len(names) + 1,) * keys.shape[1])
    _, firsts, which = np.unique(codes, return_index=True, return_inverse=True)
    return np.array([brief(*key) for key in keys[firsts].tolist()], object)[which]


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
    against = f"{verb} one Gaussian cloud ({_p_words(p_value)})"
    if evidence == "none":
        return f"No clusters were found, {'and' if is_gaussian else 'though'} the data {against}."
    if evidence == "distinct":
        worst = _p_words(valleys[np.triu_indices(len(valleys), 1)].max())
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


def mixing_sentence(title: str, batch: np.ndarray, before: float, after: float) -> str:
    """Say how mixed the batches of one column were, before and after their removal."""
    count = len(np.unique(batch[batch >= 0]))
    missing = np.count_nonzero(batch < 0)
    return (
        f"Removed {count} batch(es) of {title!r}: mixing went from {before:.2f} to {after:.2f} "
        "(0 is apart, and 1 is as mixed as by chance)."
        + (f" {missing} object(s) had no batch." if missing else "")
    )


def link_sentence(say: float, is_tissue: bool) -> str:
    """Say how much the links counted."""
    subject = "Neighbours in the tissue" if is_tissue else "The links"
    if not say:
        return f"{subject} had no say, since linked objects are not plainly alike."
    return f"{subject} had a say of {say:.2f}, and each object's own values {1 - say:.2f}."


def lone_sentence(title: str, lone: dict[int, str], names: np.ndarray) -> str:
    """Warn of the clusters that are of one batch, given with that batch's name."""
    words = cluster_words(names)
    named = listed(f"{words[k]} (in {batch!r})" for k, batch in lone.items())
    subject = f"cluster {named} is" if len(lone) == 1 else f"clusters {named} are each"
    return (
        f"Warning: {subject} all, or nearly all, from one batch of {title!r}. That may be a kind "
        "that only this batch has, or an effect of the batch that is left."
    )


def renamed_sentence(clusters: list[int], names: np.ndarray) -> str:
    """Say which names some clusters were given."""
    named = listed(f"{k} {'nothing' if names[k] is None else repr(names[k])}" for k in clusters)
    return f"Named cluster {named}."


def merged_sentence(clusters: list[int], names: np.ndarray) -> str:
    """Say which clusters were merged, by the numbers and names that they had."""
    named = listed(_titled(k, names) for k in clusters)
    return f"Merged clusters {named} into cluster {clusters[0]}."


def divided_sentence(parts: list[int], names: np.ndarray) -> str:
    """Say what the cluster parts[0] was divided into."""
    return f"Divided cluster {_titled(parts[0], names)} into clusters {listed(parts)}."


def updated_sentence(before: np.ndarray, after: np.ndarray, names: np.ndarray, n_gone: int) -> str:
    """Say what appeared and what moved. `before` is -1 for a new object."""
    gone = f", and dropped {n_gone} that the views lack" if n_gone else ""
    sizes = Counter(after[after >= len(names)])
    new = listed(f"{k} ({sizes[k]} objects)" for k in sorted(sizes))
    appeared = f"New cluster(s) appeared: {new}" if new else "No new cluster appeared"
    moves = Counter((a, b) for a, b in zip(before, after, strict=True) if a != b and min(a, b) >= 0)
    which = listed(
        f"{count} from {_titled(a, names)} to {_titled(b, names)}"
        for (a, b), count in moves.most_common()
    )
    return (
        f"Added {(after[before < 0] >= 0).sum()} object(s){gone}. {appeared}. {moves.total()} of "
        f"the {(before >= 0).sum()} old objects moved{': ' if which else ''}{which}."
    )


def _titled(k: int, names: np.ndarray) -> str:
    return str(k) if k >= len(names) or names[k] is None else f"{k} ({names[k]})"


def _p_words(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def object_words(rows: np.ndarray, ids: np.ndarray | None) -> list[str]:
    """Call each object by its ID, or else by its row."""
    return [f"row {row}" if ids is None else str(ids[row]) for row in rows]


def some_objects(rows: np.ndarray, ids: np.ndarray | None) -> str:
    """List the first few of some objects."""
    return ", ".join(object_words(rows[:_MOST_LISTED], ids))


def cluster_table(
    labels: np.ndarray,
    sure: np.ndarray,
    stability: np.ndarray,
    names: np.ndarray,
    centers: list[str],
) -> list[str]:
    """List each cluster's size, sure members, stability and centre."""
    words = cluster_words(names)[:_MOST_LISTED]
    width = max(len("cluster"), *map(len, words))
    lines = [f"{'cluster':>{width}}  objects     sure  stability  centre"]
    for k, word in enumerate(words):
        own = sure[labels == k]
        lines.append(
            f"{word:>{width}}  {len(own):7}  {own.sum():7}  {stability[k]:9.2f}  {centers[k]}"
        )
    n_more = len(centers) - len(words)
    return [*lines, f"and {n_more} more"] if n_more else lines
