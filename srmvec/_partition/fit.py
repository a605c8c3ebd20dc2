"""From centres to a credal partition: the last step of the method."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from .._affinity import Learned, batches
from .._distance import Embedding
from .._features import telling_shares
from .._linalg import side_by_side
from .._runtime import ConvergenceWarning, in_threads, progress_bar, warn
from .._settings import Settings
from .families import choose_focal, is_solved, require_room_for_masses
from .focal import FocalKind, focal_sets
from .initial_masses import NestedSets, Ranked
from .model import (
    Model,
    anchor_weight,
    cluster_axes,
    cluster_possibilities,
    rank_roots,
    strong_roots,
)
from .outliers import far_views, measure_extents, outlier_scores
from .placing import Placer
from .solvers import Solution, adaptive_steps, projected_gradient
from .stress import Stress, cheapest_stress, plain_stress

_STRESS_SAMPLE = 500  # objects, on whose pairs the stress is measured if it is not minimised


class Plan(NamedTuple):
    """What masses are fitted to.

    `centers` are rows. Without `prototypes`, the squares of the landmarks' z are memberships.
    `linkage` nests the clusters. `fixed` has a cluster for each row that is known, or else -1.
    """

    centers: np.ndarray
    embedding: Embedding
    prototypes: np.ndarray | None
    linkage: np.ndarray
    fixed: np.ndarray


def fit_partition(
    learned: Learned,
    plan: Plan,
    kind: FocalKind | None,
    settings: Settings,
    n_threads: int,
    progress: bool | None,
) -> tuple[Solution, Model]:
    """Fit the landmarks and the centres together, and extend the fit to every other object.

    The solution has sparse masses for each of the user's rows.
    """
    features, positions, embedding = learned.features, learned.order.positions, plan.embedding
    n, m, u = len(positions), features.n_landmarks, len(plan.centers)
    solved = plan.prototypes is not None or is_solved(u, settings)
    fitted = np.union1d(np.arange(m), centers := positions[plan.centers])
    pinned, z = np.searchsorted(fitted, centers), embed_objects(learned, embedding, fitted)
    if solved:
        ranked = Ranked.of(cluster_possibilities(z, cluster_axes(embedding.z, plan.prototypes)))
    else:
        ranked = rank_roots(strong_roots(z))
    kind = choose_focal(kind, ranked, settings, plan.linkage)
    require_room_for_masses(n, len(fitted), u, kind, settings, solved=solved)
    focal = focal_sets(u, kind)
    start = NestedSets(focal).masses(ranked)
    if solved:
        stress, anchor = (
            cheapest_stress(z, focal, n_threads),
            anchor_weight(u, plan.prototypes is None),
        )
        solution = solve(stress, start.toarray(), pinned, anchor, settings, progress)
    else:
        value, rho = plain_stress(start[:_STRESS_SAMPLE], focal, z[:_STRESS_SAMPLE])
        solution = Solution(start, value, rho, np.array([value]), True)

    labels = ranked.order[:, 0].copy()
    labels[pinned] = np.arange(u)
    model = Model(
        embedding,
        plan.prototypes,
        focal,
        solution.masses[:m] if solved else None,
        solution.rho,
        measure_extents(features, fitted, labels, n_threads)
        if settings.departures.outliers
        else (),
        telling_shares(features, labels[:m], settings.max_sample, n_threads),
    )
    own = sp.csr_array(solution.masses)
    distinct = _distinct_masses(learned, model, own, labels, n_threads, progress)
    return solution._replace(masses=_by_row(distinct, positions, plan)), model


def _distinct_masses(
    learned: Learned,
    model: Model,
    fitted: sp.csr_array,
    labels: np.ndarray,
    n_threads: int,
    progress: bool | None,
) -> list[sp.csr_array]:
    """Discount the landmarks' masses and place the other objects, batch by batch."""
    features, links = learned.features, learned.graph.links
    n_distinct, m = links.shape
    placer = Placer(learned, model) if n_distinct > m else None

    def masses_of(batch: slice) -> sp.csr_array:
        views, present = features.rows(batch), features.present(batch)
        if placer and batch.start >= m:
            return placer(views, present, links[batch]).masses
        far = far_views(features, model.extents, views, labels[batch])
        return model.discount(
            fitted[batch], features, outlier_scores(features, far, present), present
        )

    parts = batches(0, m) + batches(m, n_distinct)
    return list(
        progress_bar(in_threads(masses_of, parts, n_threads), "Masses", progress, len(parts))
    )


def _by_row(distinct: list[sp.csr_array], positions: np.ndarray, plan: Plan) -> sp.csr_array:
    """Give each row its object's masses; but certainty to centres and to what is known."""
    f, n_distinct = distinct[0].shape[1], sum(part.shape[0] for part in distinct)
    singles = n_distinct + 1 + np.arange(len(plan.centers))
    source = np.append(np.arange(n_distinct), n_distinct + f - 1)  # position -1 has no data
    source[positions[plan.centers]] = singles
    source = np.where(plan.fixed >= 0, singles[plan.fixed], source[positions])
    return sp.csr_array(sp.vstack([*distinct, sp.eye_array(f, format="csr")]))[source]


def embed_objects(learned: Learned, embedding: Embedding, objects: np.ndarray) -> np.ndarray:
    """Return the z of the landmarks, and then of those of `objects` that are no landmarks."""
    features, others = learned.features, objects[objects >= learned.features.n_landmarks]
    if not others.size:
        return embedding.z
    joint = side_by_side(features.rows(others), features.weights)
    extended = embedding.extend(learned.graph.links[others], joint)
    return np.vstack([embedding.z, extended], dtype=np.float32)


def solve(
    stress: Stress,
    start: np.ndarray,
    pinned: np.ndarray,
    anchor: float,
    settings: Settings,
    progress: bool | None,
) -> Solution:
    """Minimise the stress from `start`, with each centre's mass all on its own cluster."""
    u, f = len(pinned), start.shape[1]
    if settings.solver == "softmax" and u > 1:
        start = 0.9 * start + 0.1 / f  # a softmax cannot leave zero
    start[pinned] = 0
    start[pinned, 1 + np.arange(u)] = 1
    held = pinned if u > 1 else np.arange(len(start))
    limits: dict[str, Any] = {"max_iter": settings.max_iter, "tol": settings.tol}
    if settings.solver == "softmax":
        solution = adaptive_steps(stress, start, held, **limits, progress=progress)
    else:
        solution = projected_gradient(
            stress, start, held, anchor_weight=anchor, **limits, progress=progress
        )
    if not solution.converged:
        message = f"the credal partition did not converge in {settings.max_iter} iterations"
        warn(f"{message}: raise max_iter or tol", ConvergenceWarning)
    return solution
