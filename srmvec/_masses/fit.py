"""From centres to a credal partition: the last step of the method."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from .._ensemble import Ensemble, linkage_of, stand_ins
from .._graph import Learned, batches
from .._params import Params
from .._utils import Message, Row, in_threads, progress_bar
from .focal import choose_focal, focal_sets, require_room_for_masses
from .memberships import with_pinned
from .model import Model, model_of
from .outliers import Misfit
from .stress import References, Solution, fit_memberships
from .table import doubt_set

ROWS_OF_IDS = "result.to_frame().index.get_indexer(ids) gives the rows of IDs"


class Clusters(NamedTuple):
    """What masses are fitted to.

    Attributes
    ----------
    centers, pinned
        Each centre's row, and the landmark that is held to its cluster.
    labels
        The landmarks' clusters before the masses are fitted.
    memberships
        How far each landmark belongs to each cluster.
    linkage
        How the clusters nest.
    fixed
        A cluster for each row that is known, and -1 for the others.
    contradicted
        The rows whose known labels the data speak against.
    """

    centers: np.ndarray
    pinned: np.ndarray
    labels: np.ndarray
    memberships: sp.csr_array
    linkage: np.ndarray
    fixed: np.ndarray
    contradicted: np.ndarray

    @classmethod
    def of(
        cls,
        ensemble: Ensemble,
        centers: np.ndarray,
        labels: np.ndarray,
        memberships: sp.csr_array,
    ) -> "Clusters":
        """Describe clusters of which nothing is known beforehand."""
        pinned = stand_ins(ensemble.learned, centers)
        linkage = linkage_of(ensemble, labels)
        fixed = np.full_like(ensemble.learned.order.positions, -1)
        return cls(centers, pinned, labels, memberships, linkage, fixed, np.empty(0, np.intp))


def fit_masses(
    learned: Learned, clusters: Clusters, params: Params, n_threads: int, progress: bool | None
) -> tuple[Solution, Model]:
    """Minimise the landmarks' stress, and give masses to each of the user's rows."""
    memberships = with_pinned(clusters.memberships, clusters.pinned)
    kind = choose_focal(params.focal_sets, memberships, clusters.linkage)
    require_room_for_masses(len(clusters.fixed), len(clusters.centers), kind)
    focal = focal_sets(len(clusters.centers), kind)
    solution = fit_memberships(memberships, focal, params, n_threads, progress)
    model = model_of(learned, memberships, clusters.pinned, focal, n_threads)
    return extend_to_rows(learned, clusters, solution, model, n_threads, progress)


def extend_to_rows(
    learned: Learned,
    clusters: Clusters,
    solution: Solution,
    model: Model,
    n_threads: int,
    progress: bool | None,
) -> tuple[Solution, Model]:
    """Go from the landmarks' masses to those of the user's rows."""
    solution.warn_if_unfinished()
    distinct, model = place_objects(
        learned, model, solution.masses, solution.references, n_threads, progress
    )
    return solution._replace(masses=_by_row(distinct, learned.order.positions, clusters)), model


def place_objects(
    learned: Learned,
    model: Model,
    masses: sp.csr_array,
    references: References | None,
    n_threads: int,
    progress: bool | None,
) -> tuple[list[sp.csr_array], Model]:
    """Discount the landmarks' masses, and place the other objects. The model gains the misfits.

    The `references` of a fit spare the model from fitting them again.
    """
    features = learned.features
    links = learned.graph.links
    n_distinct, m = links.shape

    def discount(batch: slice) -> tuple[sp.csr_array, Misfit]:
        return model.judge_landmarks(features, batch, masses[batch])

    def place(batch: slice) -> tuple[sp.csr_array, Misfit]:
        own = features.rows(batch), features.present(batch), links[batch]
        return model.place(features, *own, references)

    found: list[tuple[sp.csr_array, Misfit]] = []
    for step, parts in (discount, batches(0, m)), (place, batches(m, n_distinct)):
        found += progress_bar(in_threads(step, parts, n_threads), "Masses", progress, len(parts))
        model = replace(model, misfits=np.concatenate([misfit.scores for _, misfit in found]))
    return [own for own, _ in found], model


def check_centers(centers: Any, positions: np.ndarray, ids: np.ndarray | None = None) -> np.ndarray:
    """Return the rows of the centres, if they are distinct objects that have data."""
    rows, n = np.array(centers), len(positions)
    if rows.ndim != 1 or not rows.size:
        raise ValueError(f"centers must list one or more rows, not {centers!r}")
    if rows.dtype.kind not in "iu":
        raise TypeError(
            f"centers must be integer row numbers, not values of type {rows.dtype}: {ROWS_OF_IDS}"
        )
    seen: dict[int, int] = {}
    for row in rows.tolist():
        if not 0 <= row < n:
            raise ValueError(f"centre {row} is out of range: rows run from 0 to {n - 1}")
        if positions[row] < 0:
            template = "centre {} has no data in any view that counts: choose another"
            raise ValueError(Message(template, Row(row, ids)))
        if (twin := seen.get(positions[row])) is not None:
            identical = Message("is identical to centre {}", Row(twin, ids))
            template = "centre {} {}: each cluster needs its own object"
            raise ValueError(
                Message(template, Row(row, ids), "is repeated" if twin == row else identical)
            )
        seen[positions[row]] = row
    return rows.astype(np.intp)


def _by_row(
    distinct: list[sp.csr_array], positions: np.ndarray, clusters: Clusters
) -> sp.csr_array:
    """Give each row its object's masses; but certainty to centres and to what is known."""
    f = distinct[0].shape[1]
    n_distinct = sum(part.shape[0] for part in distinct)
    singles = n_distinct + 1 + np.arange(len(clusters.centers))
    # Position -1 has no data.
    source = np.append(np.arange(n_distinct), n_distinct + doubt_set(f))
    source[positions[clusters.centers]] = singles
    source = np.where(clusters.fixed >= 0, singles[clusters.fixed], source[positions])
    return sp.csr_array(sp.vstack([*distinct, sp.eye_array(f, format="csr")]))[source]
