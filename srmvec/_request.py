"""What a user asks of one graph: the options of `cluster` that come after the affinity."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._constraints import Constraints, check_constraints
from ._ensemble import check_count
from ._masses import FocalKind, check_centers, is_dense, require_room_for_masses
from ._params import AFFINITY_OPTIONS, Params, override
from ._utils import Message, Option, resolve_threads

SETTINGS = ("min_cluster_size", "support", "solver", "max_iter", "tol")
CONSTRAINTS = ("known", "must_link", "cannot_link")
_OTHERS = ("n_clusters", "centers", "focal_sets", "n_threads", "progress")


@dataclass(frozen=True, eq=False)
class Request:
    """Checked options. At most one of `n_clusters` and the rows `centers` is given."""

    n_clusters: int | None
    centers: np.ndarray | None
    constraints: Constraints
    focal_sets: FocalKind | None
    params: Params
    n_threads: int
    progress: bool | None

    @property
    def is_told(self) -> bool:
        """Whether the number of clusters was given."""
        return self.n_clusters is not None or self.centers is not None


def refuse_unknown(options: dict[str, Any]) -> None:
    """Refuse names that are no options of `cluster`."""
    if unknown := options.keys() - {*SETTINGS, *CONSTRAINTS, *_OTHERS, *AFFINITY_OPTIONS}:
        raise TypeError(f"cluster() got an unexpected keyword argument {min(unknown)!r}")


def check_request(
    options: dict[str, Any],
    params: Params,
    positions: np.ndarray,
    n_landmarks: int,
    ids: np.ndarray | None,
) -> Request:
    """Check options against the objects. Rows with equal `positions` are identical."""
    refuse_unknown(options)
    if learning := [name for name in options if name in AFFINITY_OPTIONS]:
        names = ", ".join(learning)
        raise ValueError(f"{names} cannot change an affinity that is learned: pass the views")
    params = override(params, **{name: options.get(name) for name in SETTINGS})
    n_clusters = options.get("n_clusters")
    centers = options.get("centers")
    if n_clusters is not None and centers is not None:
        raise ValueError("give n_clusters or centers, not both")
    count = 1
    if n_clusters is not None:
        count = n_clusters = check_count(n_clusters, n_landmarks)
    if centers is not None:
        centers = check_centers(centers, positions, ids)
        count = len(centers)
    kind = listed(options.get("focal_sets"))
    is_told = n_clusters is not None or centers is not None
    if is_told and options.get("min_cluster_size") is not None:
        template = "{} only helps to find the number of clusters, which was given: leave it out"
        raise ValueError(Message(template, Option("min_cluster_size")))
    if is_told or isinstance(kind, str):
        sizes = len(positions), n_landmarks, count
        require_room_for_masses(*sizes, kind, params, is_dense=is_dense(params))
    known, must_link, cannot_link = map(options.get, CONSTRAINTS)
    constraints = check_constraints(known, must_link, cannot_link, len(positions), ids)
    if constraints and centers is not None:
        raise ValueError("give centers, or what is known, not both: a centre can be given a label")
    threads = resolve_threads(options.get("n_threads"))
    return Request(n_clusters, centers, constraints, kind, params, threads, options.get("progress"))


def listed(kind: FocalKind | None) -> FocalKind | None:
    """Turn focal sets that come from an iterator into a list, as they are read more than once."""
    return list(kind) if isinstance(kind, Iterator) else kind
