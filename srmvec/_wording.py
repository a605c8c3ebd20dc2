"""Put a result into words: the names of clusters and of their sets, and the summary's table."""

import numpy as np

_MOST_NAMED = 3  # clusters in the name of a set
_MOST_LISTED = 20  # clusters in a summary


def cluster_words(names: np.ndarray | None, u: int) -> list[str]:
    """Call each cluster by its known name, or else by its number."""
    return [str(k if names is None or names[k] is None else names[k]) for k in range(u)]


def set_words(focal: np.ndarray, names: np.ndarray | None) -> list[str]:
    """Name each focal set briefly, however many clusters it has."""
    words = cluster_words(names, focal.shape[1])

    def brief(members: list[str]) -> str:
        if len(members) <= 1:
            return members[0] if members else "none"
        if len(members) == len(words):
            return "any"
        if len(members) > _MOST_NAMED:
            members = [*members[: _MOST_NAMED - 1], f"{len(members) - _MOST_NAMED + 1} others"]
        return f"{', '.join(members[:-1])} or {members[-1]}"

    return [brief([words[k] for k in np.flatnonzero(row)]) for row in focal]


def object_words(rows: np.ndarray, ids: np.ndarray | None) -> list[str]:
    """Call each object by its ID, or else by its row."""
    return [f"row {row}" if ids is None else str(ids[row]) for row in rows]


def cluster_table(
    labels: np.ndarray, sure: np.ndarray, names: np.ndarray | None, centers: list[str]
) -> list[str]:
    """List each cluster's size, sure members and centre."""
    words = cluster_words(names, len(centers))[:_MOST_LISTED]
    width = max(len("cluster"), *map(len, words))
    lines = [f"{'cluster':>{width}}  objects     sure  centre"]
    for k, word in enumerate(words):
        lines.append(
            f"{word:>{width}}  {(labels == k).sum():7}  {sure[labels == k].sum():7}  {centers[k]}"
        )
    return lines + [f"and {len(centers) - _MOST_LISTED} more"] * (len(centers) > _MOST_LISTED)
