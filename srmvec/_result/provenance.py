"""How a result was made, which pictures and reports state."""

from typing import Any, NamedTuple

import numpy as np

from .._constraints import Constraints
from .._utils import check_type, single_blas
from .affinity import Affinity
from .clustering import Clustering


class Provenance(NamedTuple):
    """What a result knows of its input and its options.

    Attributes
    ----------
    first_copy : ndarray of shape (n,)
        The first row that is identical to each, which stands for it on the chart; or -1 for a row
        with no data.
    landmarks : ndarray
        The rows that were clustered together, in random order. Any others were placed among them.
    reasons, columns : tuple
        For each view, why it was scaled as it was, and the names of its columns if it had any.
    is_guided : bool
        Whether labels or constraints were given.
    constraints : Constraints
        Those, by row.
    contradicted : ndarray
        The rows whose known labels the data speak against.
    batches : ndarray of shape (n, c), or None
        Each object's batch in each column of `batch`, numbered from 0, or -1 if it has none.
    batch_titles, batch_names : tuple
        For each of those columns, its title, and its batches' names by number.
    covariates : dict
        Each numeric covariate's values, by its title.
    mixing : tuple of str
        The summary's sentences on how mixed the batches are, and on clusters of one batch.
    notes : tuple of str
        Its sentences on what was done to the input by default, and on the say of any links.
    coordinates : ndarray of shape (n, 2) or (n, 3), or None
        The places that were given as `spatial`.
    preset, n_neighbors, random_state
        The options of those names.
    changed : dict
        The options that differ from the preset's.
    """

    first_copy: np.ndarray
    landmarks: np.ndarray
    reasons: tuple[str, ...]
    columns: tuple[np.ndarray | None, ...]
    is_constrained: bool
    constraints: Constraints
    contradicted: np.ndarray
    batches: np.ndarray | None
    batch_titles: tuple[str, ...]
    batch_names: tuple[tuple[str, ...], ...]
    covariates: dict[str, np.ndarray]
    mixing: tuple[str, ...]
    notes: tuple[str, ...]
    coordinates: np.ndarray | None
    preset: str
    n_neighbors: int
    random_state: int
    changed: dict[str, Any]


def provenance_of(result: Clustering) -> Provenance:
    """Say how a result was made."""
    check_type("result", result, Clustering)
    learned = result.affinity._learned
    views = result.affinity._given_views
    batches = result.affinity._batches
    return Provenance(
        first_copy=np.append(learned.order.rows, -1)[learned.order.positions],
        landmarks=learned.order.rows[: learned.features.n_landmarks],
        reasons=tuple(view.scaler.reason for view in views),
        columns=tuple(view.columns for view in views),
        is_constrained=bool(result._constraints),
        constraints=result._constraints,
        contradicted=result._contradicted,
        batches=batches.codes if batches else None,
        batch_titles=batches.titles if batches else (),
        batch_names=batches.names if batches else (),
        covariates=dict(zip(batches.covariates, batches.values.T, strict=True)) if batches else {},
        mixing=tuple(result._batch_sentences()),
        notes=result.affinity._notes + result._link_sentences(),
        coordinates=result.affinity.spatial,
        preset=learned.params.preset,
        n_neighbors=learned.params.n_neighbors,
        random_state=learned.params.random_state,
        changed=result._params.changed(),
    )


def points_of(affinity: Affinity) -> tuple[np.ndarray, np.ndarray]:
    """Return the landmarks' rows, and the coordinates in which the evidence is tested."""
    with single_blas():
        points = affinity._ensemble.points()
    if points is None:
        raise ValueError("a precomputed matrix has no coordinates to test")
    return affinity._learned.order.rows[: len(points.x)], points.x
