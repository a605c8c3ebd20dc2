"""Cluster some of a result's objects alone."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._constraints import NO_CONSTRAINTS, Constraints
from .._pipeline import learn_among
from .._request import CONSTRAINTS
from .._utils import resolve_threads, single_blas
from .affinity import Affinity

if TYPE_CHECKING:
    from .clustering import Clustering


def split_of(
    result: "Clustering", kept: np.ndarray, options: dict[str, Any]
) -> tuple["Clustering", Constraints]:
    """Cluster the rows that `kept` marks, by the pairs among them. Also return all that is known.

    Options that give knowledge or centres replace what was known.
    """
    threads = resolve_threads(options.get("n_threads"))
    with single_blas():
        learned = learn_among(result.affinity._learned, kept, threads)
    ids = np.flatnonzero(kept) if result.ids is None else result.ids[kept]
    affinity = Affinity._of(learned, ids)
    if options.keys() & CONSTRAINTS or options.get("centers") is not None:
        return result._of(affinity, options), NO_CONSTRAINTS
    constraints = result._constraints.among(kept)
    pairs = replace(NO_CONSTRAINTS, must=constraints.must, cannot=constraints.cannot)
    return result._of(affinity, options | {"known": pairs}), constraints


def whole_rows(constraints: Constraints, members: np.ndarray) -> Constraints:
    """Name the objects by their rows in the whole, where they were numbered among `members`."""
    return replace(
        constraints,
        rows=members[constraints.rows],
        must=members[constraints.must],
        cannot=members[constraints.cannot],
    )
