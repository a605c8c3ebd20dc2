"""What a heat map of objects by markers holds, whichever library draws it."""

from typing import NamedTuple

import numpy as np

from .._result import Clustering
from .markers import Scores
from .matching import has_data

LIMIT = 2.5  # standard deviations, beyond which colours stay the same


class Block(NamedTuple):
    """A view's markers, and their standard scores, of shape (markers, objects)."""

    view: str
    features: list[str]
    values: np.ndarray


def ordered_rows(result: Clustering, probability: np.ndarray, most: int) -> np.ndarray:
    """Order the objects by cluster, the surest first. Of too many, take an even sample of each."""
    rows = np.lexsort((-probability, result.labels))
    rows = rows[has_data(result)[rows]]
    share = min(most / len(rows), 1)
    chosen = []
    for own in np.split(rows, np.flatnonzero(np.diff(result.labels[rows])) + 1):
        count = max(int(share * len(own)), 1)
        chosen.append(own[((np.arange(count) + 0.5) * len(own) / count).astype(int)])
    return np.concatenate(chosen)


def marker_blocks(scores: list[Scores], rows: np.ndarray, n_markers: int) -> list[Block]:
    """Take, from each view, the features that are most raised in each cluster in turn."""
    blocks = []
    for view in scores:
        best = [view.strongest(k, n_markers, raised=True) for k in range(len(view.auroc))]
        columns = list(dict.fromkeys(np.concatenate(best).tolist()))
        if columns:
            values = np.ma.masked_invalid(view.values(np.array(columns), rows))
            spread = values.std(axis=0).filled(0)
            standard = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
            names = [view.name(column) for column in columns]
            blocks.append(Block(view.view, names, standard.filled(np.nan).clip(-LIMIT, LIMIT).T))
    return blocks
