"""Save and load the masses, and the model that gives masses to new objects."""

from dataclasses import asdict, replace

import numpy as np
from scipy import sparse as sp

from ..._graph import Learned
from ..._masses import Extent, Model, focal_sets, landmark_likeness, place_objects
from ..._result import CredalPartition
from .fields import TINY, Fields, Saved, expect, folder

_MOST_MEMBERSHIPS = 64  # of one object: a kernel holds its clusters as the bits of a word


def pack_masses(partition: CredalPartition, model: Model) -> Saved:
    """Name the values of both."""
    saved: Saved = {
        "partition_converged": bool(partition.converged),
        "by_plausibility": partition._by_plausibility,
        "doubts_novelty": model.doubts_novelty,
        "partition/focal_sets": partition.focal_sets,
        "partition/stress": float(partition.stress),
        "partition/rho": np.array(partition.rho, dtype=float),
        "partition/trace": partition.trace,
        **folder("partition", {"masses": partition.sparse_masses}),
        "model/telling": model.informativeness,
        "model/misfits": model.misfits,
        **folder("model", {"shares": model.memberships.sorted_indices()}),
    }
    for s, extent in enumerate(model.extents):
        saved |= folder(f"extents/{s}", asdict(extent))
    return saved


def unpack_partition(
    fields: Fields, learned: Learned, model: Model, ids: np.ndarray | None, names: np.ndarray
) -> CredalPartition:
    """Rebuild the masses of the fitted objects."""
    shape = len(learned.order.positions), len(model.focal)
    slope, intercept = fields.reals("partition/rho", (2,)).tolist()
    masses = fields.sparse("partition/masses", shape, 0, 2).astype(float, copy=False)
    expect(masses.has_canonical_format, "partition/masses is out of order")
    expect(np.allclose(masses.sum(axis=1), 1, atol=1e-4), "partition/masses does not sum to 1")
    return CredalPartition(
        masses=masses,
        focal_sets=model.focal,
        stress=float(fields.reals("partition/stress", ())),
        rho=(slope, intercept),
        trace=fields.reals("partition/trace", (None,)),
        converged=fields.entry("partition_converged", bool),
        ids=ids,
        cluster_names=names,
        _novelty=model.fitted_novelty(learned),
        _by_plausibility=fields.entry("by_plausibility", bool),
    )


def unpack_model(fields: Fields, learned: Learned, u: int) -> Model:
    """Rebuild what gives masses to new objects."""
    features = learned.features
    focal = fields.array("partition/focal_sets", "b", (None, u))
    expect(np.array_equal(focal, focal_sets(u, focal)), "partition/focal_sets is out of order")
    folders = list(fields.within("extents").numbered("means"))
    memberships = fields.sparse("model/shares", (features.n_landmarks, u), TINY, 1.01)
    expect(memberships.has_canonical_format, "model/shares is out of order")
    most = np.diff(memberships.indptr).max()
    expect(most <= _MOST_MEMBERSHIPS, "model/shares has too many in a row")
    extents = tuple(
        Extent(
            means=own.reals("means", (view.rows.width, u)),
            gram=own.reals("gram", (u, u)),
            median=own.reals("median", (u,), 0),
            spread=own.reals("spread", (u,), TINY),
        )
        for view, own in zip(features.views, folders, strict=bool(folders))
    )
    model = Model(
        memberships=memberships.astype(float),
        focal=focal,
        extents=extents,
        informativeness=fields.reals("model/telling", (len(features.measured.views),), 0, 0.999),
        likeness=landmark_likeness(learned, 1),
        doubts_novelty=fields.entry("doubts_novelty", bool),
    )
    if "model/misfits" in fields:
        return replace(model, misfits=fields.reals("model/misfits", learned.order.rows.shape, 0, 3))
    # The misfits, which an older file lacks, do not depend on the masses.
    masses = sp.csr_array((features.n_landmarks, len(focal)))
    return place_objects(learned, model, masses, None, 1, False)[1]
