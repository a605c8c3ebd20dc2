"""From centres to a credal partition: the last step of the method."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._ensemble import Ensemble, linkage_of, stand_ins
from .._graph import Learned, batches
from .._params import Params
from .._utils import in_threads, progress_bar
from .dense_stress import fit_embedding, rank_by_distance
from .families import choose_focal, is_dense, require_room_for_masses
from .focal import focal_sets
from .initial_masses import Ranked
from .model import Model, memberships_of, model_of, with_pinned
from .placing import Placed, Placer
from .solvers import Solution, report_convergence
from .sparse_stress import References, fit_memberships


class Clusters(NamedTuple):
    """What masses are fitted to.

    Attributes
    ----------
    centers, pinned
        Each centre's row, and the landmark that is held to its cluster.
    labels
        The landmarks' clusters before the masses are fitted.
    distance
        The landmarks' sparse shares in the clusters; or dense rows z, with d = 1 - z_i . z_j.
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
    distance: sp.csr_array | np.ndarray
    linkage: np.ndarray
    fixed: np.ndarray
    contradicted: np.ndarray

    @classmethod
    def of(
        cls,
        ensemble: Ensemble,
        centers: np.ndarray,
        labels: np.ndarray,
        distance: sp.csr_array | np.ndarray,
    ) -> "Clusters":
        """Describe clusters of which nothing is known beforehand."""
        positions = ensemble.learned.order.positions
        pinned = stand_ins(ensemble.learned, positions[centers])
        linkage = linkage_of(ensemble, labels)
        fixed = np.full(len(positions), -1)
        return cls(centers, pinned, labels, distance, linkage, fixed, np.empty(0, np.intp))


def fit_masses(
    learned: Learned,
    clusters: Clusters,
    params: Params,
    n_threads: int,
    progress: bool | None,
) -> tuple[Solution, Model]:
    """Fit the landmarks together, and extend the fit to every other object.

    The solution has sparse masses for each of the user's rows.
    """
    features = learned.features
    positions = learned.order.positions
    u = len(clusters.centers)

    def focal_for(ranked: Ranked) -> np.ndarray:
        chosen = choose_focal(params.focal_sets, ranked, params, clusters.linkage)
        sizes = len(positions), features.n_landmarks, u
        require_room_for_masses(*sizes, chosen, params, is_dense=is_dense(params))
        return focal_sets(u, chosen)

    if is_dense(params):
        z = clusters.distance
        z = z if isinstance(z, np.ndarray) else np.sqrt(with_pinned(z, clusters.pinned).toarray())
        ranked = rank_by_distance(z, clusters.pinned)
        focal = focal_for(ranked)
        solution = fit_embedding(z, ranked, clusters.pinned, focal, params, n_threads, progress)
        shares = memberships_of(sp.csr_array(solution.masses), focal)
        references = None
    else:
        shares = with_pinned(clusters.distance, clusters.pinned)
        focal = focal_for(Ranked.of_memberships(shares))
        references, solution = fit_memberships(shares, focal, params, n_threads, progress)
    report_convergence(solution, params.max_iter)

    model = model_of(learned, shares, clusters.pinned, focal, n_threads)
    fitted = sp.csr_array(solution.masses)
    placed = _distinct_masses(learned, model, references, fitted, n_threads, progress)
    masses = _by_row([each.masses for each in placed], positions, clusters)
    misfits = np.concatenate([each.strangeness.misfits for each in placed])
    return solution._replace(masses=masses), replace(model, misfits=misfits)


def _distinct_masses(
    learned: Learned,
    model: Model,
    references: References | None,
    fitted: sp.csr_array,
    n_threads: int,
    progress: bool | None,
) -> list[Placed]:
    """Discount the landmarks' masses and place the other objects, batch by batch."""
    features, links = learned.features, learned.graph.links
    n_distinct, m = links.shape
    placer = Placer(learned, model, references)

    def masses_of(batch: slice) -> Placed:
        present = features.present(batch)
        if batch.start >= m:
            return placer(features.rows(batch), present, links[batch])
        judged = placer.judge_landmarks(batch)
        return Placed(model.discount(fitted[batch], features, judged.outlying, present), judged)

    parts = batches(0, m) + batches(m, n_distinct)
    return list(
        progress_bar(in_threads(masses_of, parts, n_threads), "Masses", progress, len(parts))
    )


def _by_row(
    distinct: list[sp.csr_array], positions: np.ndarray, clusters: Clusters
) -> sp.csr_array:
    """Give each row its object's masses; but certainty to centres and to what is known."""
    f, n_distinct = distinct[0].shape[1], sum(part.shape[0] for part in distinct)
    singles = n_distinct + 1 + np.arange(len(clusters.centers))
    source = np.append(np.arange(n_distinct), n_distinct + f - 1)  # position -1 has no data
    source[positions[clusters.centers]] = singles
    source = np.where(clusters.fixed >= 0, singles[clusters.fixed], source[positions])
    return sp.csr_array(sp.vstack([*distinct, sp.eye_array(f, format="csr")]))[source]
