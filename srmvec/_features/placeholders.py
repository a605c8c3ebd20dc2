"""Find a row that many objects have in one view only: a default that stands for no measurement."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse as sp

from .._utils import Rows, most_similar
from .order import fingerprints

_FEWEST = 16  # copies, which would fill each other's neighbourhoods
_NEIGHBORS = 5
_SAMPLE = 2000


def find_placeholders(
    views: Sequence[Rows], present: np.ndarray, s: int, n_threads: int
) -> np.ndarray:
    """Return the fingerprints of view s's much repeated rows that no other view sets apart."""
    if len(present) > _SAMPLE and not _has_copies(views[s][:_SAMPLE]):
        return np.empty(0, complex)
    keys, found = fingerprints(views[s], 0), []
    values, counts = np.unique(keys[present[:, s]], return_counts=True)
    repeated = counts >= max(_FEWEST, len(keys) / 50)
    if (counts == 1).sum() < max(counts[~repeated].sum() / 2, _FEWEST):
        return values[:0]  # the view is discrete, and its repeats are its values
    for value in values[repeated]:
        copies, confirmed = keys == value, 0.0
        if not np.delete(present, s, axis=1)[copies].any(axis=1).all():
            continue
        for t in set(range(len(views))) - {s}:
            rows = np.flatnonzero(present[:, t] & present[:, s])[:_SAMPLE]
            own, some = copies[rows], views[t][rows]
            if 0 < own.sum() < len(own):
                near = most_similar(some, some, _NEIGHBORS, n_threads, in_pool=True)[0]
                confirmed = max(confirmed, (own[near[own]].mean() - own.mean()) / (1 - own.mean()))
        if confirmed < 0.5:
            found.append(value)
    return np.array(found, dtype=complex)


def _has_copies(sample: Rows) -> bool:
    """Say whether some row recurs often enough for all the objects to be worth a look."""
    return bool(np.unique(fingerprints(sample, 0), return_counts=True)[1].max() >= _FEWEST)


def without_placeholders(
    view: Rows, present: np.ndarray, placeholders: np.ndarray
) -> tuple[Rows, np.ndarray]:
    """Return the view with those rows missing, and who still has it."""
    if not placeholders.size:
        return view, present
    is_copy = (np.abs(fingerprints(view, 0)[:, None] - placeholders) < 1e-6).any(axis=1)
    kept = ~is_copy[:, None]
    return Rows(
        view.dense * kept, sp.csr_array(view.sparse.multiply(kept)), view.signs
    ), present & ~is_copy
