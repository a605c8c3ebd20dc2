"""Save and load the masses, and the model that gives masses to new objects."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._graph import Learned, batches
from ..._masses import Extent, Model, focal_sets, landmark_likeness
from ..._result import CredalPartition
from .fields import TINY, Arrays, Fields, entry, expect, sparse_arrays

_MOST_MEMBERSHIPS = 64  # of one object: a kernel holds its clusters as the bits of a word


def pack_masses(partition: CredalPartition, model: Model) -> tuple[dict[str, Any], Arrays]:
    """Return what goes into JSON, and what goes into .npy members."""
    manifest = {
        "has_extents": bool(model.extents),
        "partition_converged": bool(partition.converged),
        "has_misfits": True,
        "by_plausibility": partition._by_plausibility,
        "doubts_novelty": model.doubts_novelty,
    }
    arrays = {
        **sparse_arrays("partition/masses", partition.sparse_masses),
        "partition/focal_sets": partition.focal_sets,
        "partition/stress": np.array(partition.stress, dtype=float),
        "partition/rho": np.array(partition.rho, dtype=float),
        "partition/trace": partition.trace,
        "model/telling": model.informativeness,
        "model/misfits": model.misfits,
        **sparse_arrays("model/shares", model.memberships.sorted_indices()),
    }
    for s, extent in enumerate(model.extents):
        arrays |= {
            f"extents/{s}/means": extent.means,
            f"extents/{s}/gram": extent.gram,
            f"extents/{s}/median": extent.median,
            f"extents/{s}/spread": extent.spread,
        }
    return manifest, arrays


def unpack_partition(
    manifest: dict[str, Any],
    fields: Fields,
    shape: tuple[int, int],
    ids: np.ndarray | None,
    cluster_names: np.ndarray | None,
) -> CredalPartition:
    """Rebuild the masses of n objects in u clusters, which is the `shape`."""
    n, u = shape
    focal = fields.array("partition/focal_sets", "b", (None, u))
    in_order = len(focal) > u and np.array_equal(focal, focal_sets(u, focal))
    expect(in_order, "partition/focal_sets is incomplete or out of order")
    slope, intercept = fields.reals("partition/rho", (2,), -10, 10).tolist()
    masses = fields.sparse("partition/masses", (n, len(focal)), 0, 2).astype(float, copy=False)
    expect(masses.has_canonical_format, "partition/masses is out of order")
    expect(np.allclose(masses.sum(axis=1), 1, atol=1e-4), "partition/masses does not sum to 1")
    return CredalPartition(
        masses=masses,
        focal_sets=focal,
        stress=float(fields.reals("partition/stress", ())),
        rho=(slope, intercept),
        trace=fields.reals("partition/trace", (None,)),
        converged=entry(manifest, "partition_converged", bool),
        ids=ids,
        cluster_names=cluster_names,
        _by_plausibility=_flag(manifest, "by_plausibility", before=True),
    )


def unpack_model(
    manifest: dict[str, Any], fields: Fields, learned: Learned, partition: CredalPartition
) -> Model:
    """Rebuild what gives masses to new objects."""
    features = learned.features
    u = partition.n_clusters
    widths = [view.rows.width for view in features.views]
    memberships = fields.sparse("model/shares", (features.n_landmarks, u), TINY, 1.01)
    expect(memberships.has_canonical_format, "model/shares is out of order")
    most = np.diff(memberships.indptr).max()
    expect(most <= _MOST_MEMBERSHIPS, "model/shares has too many in a row")
    extents = tuple(
        Extent(
            means=fields.reals(f"extents/{s}/means", (width, u)),
            gram=fields.reals(f"extents/{s}/gram", (u, u)),
            median=fields.reals(f"extents/{s}/median", (u,), 0),
            spread=fields.reals(f"extents/{s}/spread", (u,), TINY),
        )
        for s, width in enumerate(widths if entry(manifest, "has_extents", bool) else [])
    )
    model = Model(
        memberships=memberships.astype(float),
        focal=partition.focal_sets,
        extents=extents,
        informativeness=fields.reals("model/telling", (len(features.measured.views),), 0, 0.999),
        likeness=landmark_likeness(learned, 1),
        doubts_novelty=_flag(manifest, "doubts_novelty", before=False),
    )
    if _flag(manifest, "has_misfits", before=False):
        return replace(model, misfits=fields.reals("model/misfits", learned.order.rows.shape, 0, 3))
    return replace(model, misfits=_misfits(learned, model))


def _flag(manifest: dict[str, Any], name: str, *, before: bool) -> bool:
    """Read a flag that older files lack. They behave as they did `before` it."""
    return entry(manifest, name, bool) if name in manifest else before


def _misfits(learned: Learned, model: Model) -> np.ndarray:
    """Judge every distinct object of a fit again, for a file that lacks its misfits."""
    features = learned.features
    links = learned.graph.links
    n_distinct, m = links.shape
    judged = [model.judge_landmarks(features, batch) for batch in batches(0, m)]
    judged += [
        model.judge_others(features, features.rows(batch), features.present(batch), links[batch])
        for batch in batches(m, n_distinct)
    ]
    return np.concatenate([misfit.scores for misfit in judged])
