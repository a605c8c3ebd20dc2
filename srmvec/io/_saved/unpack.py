"""Rebuild a result from a manifest and named arrays, trusting neither.

Sizes: n objects, in `n_distinct` distinct ones, of which m are landmarks; u clusters; f focal sets.
"""

from dataclasses import replace
from types import NoneType
from typing import Any

import numpy as np
from scipy import sparse as sp

from ..._constraints import Constraints
from ..._features import SCALINGS, Features, Order, Scaler, View
from ..._graph import Graph, Learned
from ..._masses import Extent, Model, fitted_misfits, focal_sets, landmark_likeness
from ..._params import Params, from_preset, override
from ..._result import Clustering, CredalPartition, DecisionChart, FittedState, restore
from ..._utils import Rows, check_choice
from .batches import unpack_removal
from .fields import Fields, entry, expect
from .ids import decode_id
from .pack import SETTINGS

_TINY = 5e-324  # the least positive number
_MOST_SHARES = 64  # of one object: a kernel holds its clusters as the bits of a word
_UNIT = (-1.01, 1.01)  # an entry of a unit vector, with room for rounding
_SCALED = (-1e16, 1e16)  # an entry of a scaled view, whose square must fit in float32


def unpack(manifest: dict[str, Any], fields: Fields) -> Clustering:
    """Undo `pack`, or raise an error that names the first field at fault."""
    learned = _learned(manifest, fields)
    positions = learned.order.positions
    ids = _ids(manifest, fields, n := len(positions))
    u = len(centers := fields.rows("centers", positions))
    constraints = _constraints(manifest, fields, n)
    expect(len(constraints.names) <= u, "there are more classes than clusters")
    partition = _partition(manifest, fields, (n, u), ids, _names(manifest, constraints, u))
    model = _model(manifest, fields, learned, partition)
    state = FittedState(
        learned, model, constraints, fields.indices("known/contradicted", (None,), n)
    )
    linkage = stability = None
    if entry(manifest, "has_tree", bool):
        linkage, stability = (
            fields.reals("linkage", (u - 1, 4), 0),
            fields.reals("stability", (u,), 0, 1),
        )
        joined = np.sort(linkage[:, :2], axis=None)
        is_tree = (
            np.array_equal(joined, np.arange(2 * u - 2))
            and (u + np.arange(u - 1) > linkage[:, :2].T).all()
        )
        expect(is_tree, "linkage is not a tree")
    valleys = (
        fields.reals("valleys", (u, u), 0, 1) if entry(manifest, "has_valleys", bool) else None
    )
    chart = _chart(manifest, fields, positions, ids)
    edits = entry(manifest, "edits", list) if "edits" in manifest else []
    expect(all(isinstance(edit, str) for edit in edits), "edits has the wrong type")
    return restore(state, centers, chart, partition, (linkage, stability, valleys), tuple(edits))


def _names(manifest: dict[str, Any], constraints: Constraints, u: int) -> np.ndarray | None:
    if "cluster_names" not in manifest:
        return constraints.cluster_names(u)
    stored = entry(manifest, "cluster_names", list)
    expect(len(stored) == u, "cluster_names does not list every cluster")
    return np.fromiter((None if name is None else decode_id(name) for name in stored), object, u)


def _constraints(manifest: dict[str, Any], fields: Fields, n: int) -> Constraints:
    names, rows = (
        tuple(map(decode_id, entry(manifest, "class_names", list))),
        fields.indices("known/rows", (None,), n),
    )
    classes = fields.indices("known/classes", rows.shape, len(names))
    must, cannot = (
        fields.indices(f"known/{kind}_link", (None, 2), n) for kind in ("must", "cannot")
    )
    return Constraints(rows, classes, names, must, cannot)


def _learned(manifest: dict[str, Any], fields: Fields) -> Learned:
    n_distinct = len(fields.array("affinity/firsts", "i", (None,)))
    positions = fields.indices("affinity/slots", (None,), n_distinct, start=-1)
    firsts = fields.rows("affinity/firsts", positions)
    m = len(fields.rows("chart/ranking", positions))
    expect(
        np.array_equal(positions[firsts], np.arange(n_distinct)), "affinity/firsts is out of order"
    )
    links = fields.sparse("affinity/links", (n_distinct, m), _TINY, 1e100)

    features, weights = Features((), np.empty(0), m, False), np.empty(0)
    if records := entry(manifest, "views", list):
        p = len(records)
        views = tuple(
            _view(view, fields, f"views/{s}", n_distinct) for s, view in enumerate(records)
        )
        expect(sorted(view.position for view in views) == list(range(p)), "views share a position")
        expect(len({view.name for view in views}) == p, "views share a name")
        shares = fields.shares("affinity/view_shares", (p,))
        features = Features(views, shares, m, entry(manifest, "views_named", bool))
        weights = fields.shares("affinity/view_weights", (p,))
        if "batches" in manifest:
            features = _without_batches(manifest, fields, features, n_distinct)
    else:
        expect(m == n_distinct, "there are landmarks but no views")
    params = _params(entry(manifest, "settings", dict))
    return Learned(
        params=params,
        order=Order(firsts, positions),
        features=features,
        graph=Graph.of(links.astype(float, copy=False), features, params),
        view_weights=weights,
        trace=fields.reals("affinity/trace", (None,)),
        converged=entry(manifest, "affinity_converged", bool),
    )


def _without_batches(
    manifest: dict[str, Any], fields: Fields, measured: Features, n_distinct: int
) -> Features:
    view = _view(entry(manifest, "corrected", dict), fields, "corrected", n_distinct)
    removal = unpack_removal(manifest["batches"], fields, measured, len(view.scaler.mean))
    return Features((view,), np.ones(1), measured.n_landmarks, False, removal)


def _params(record: dict[str, Any]) -> Params:
    stored = {name: entry(record, name, NoneType, str, int, float) for name in SETTINGS}
    weighting = check_choice(
        "weighting", stored.pop("weighting"), ("agreement", "learned", "given")
    )
    params = override(from_preset(stored.pop("preset")), **stored)
    expect(all(getattr(params, name) == stored[name] for name in stored), "a setting is null")
    return replace(params, weighting=weighting)


def _ids(manifest: dict[str, Any], fields: Fields, n: int) -> np.ndarray | None:
    stored = entry(manifest, "ids", NoneType, str, list)
    if stored is None:
        return None
    if stored == "array":
        return fields.array("ids", "biufcmMSU", (n,))
    expect(isinstance(stored, list) and len(stored) == n, "ids does not list every object")
    ids = np.fromiter(map(decode_id, stored), object, n)
    if levels := tuple(decode_id(name) for name in entry(manifest, "id_levels", list)):
        levels = tuple(None if name == "" else name for name in levels)
        return ids.astype(np.dtype(object, metadata={"levels": levels}))
    return ids


def _view(record: Any, fields: Fields, name: str, n_distinct: int) -> View:
    mean = fields.reals(f"{name}/mean", (None,))
    scaler = Scaler(
        kind=check_choice("scaling", entry(record, "scaling", str), (*SCALINGS, "unused")),
        mean=mean,
        factor=fields.reals(f"{name}/factor", mean.shape, 0),
        is_dense=fields.array(f"{name}/is_dense", "b", mean.shape),
        unit=float(fields.reals(f"{name}/unit", (), _TINY)),
        log_base=float(fields.reals(f"{name}/log_base", (), 0, 10)),
        offsets=fields.reals(f"{name}/offsets", (None,), 0),
        nuisance=fields.reals(f"{name}/nuisance", (None, None), *_UNIT),
        reason=entry(record, "reason", str),
    )
    expect(len(scaler.offsets) in (0, len(mean)), f"{name}/offsets has the wrong shape")
    expect(
        len(scaler.nuisance) in (0, np.count_nonzero(scaler.factor)),
        f"{name}/nuisance has the wrong shape",
    )
    # New objects meet the stored ones in the kernels, so both must have the scaler's columns.
    with np.errstate(all="ignore"):
        like = scaler.apply(sp.csr_array((1, len(mean))), np.ones(1, dtype=bool))[0]
    dense = fields.reals(f"{name}/dense", (n_distinct, like.dense.shape[1]), *_SCALED)
    sparse = fields.sparse(f"{name}/sparse", (n_distinct, like.sparse.shape[1]), *_SCALED)
    expect(dense.dtype == sparse.dtype == np.float32, f"{name} has the wrong type")
    columns = metric = None
    if entry(record, "has_columns", bool):
        columns = fields.array(f"{name}/columns", "U", mean.shape)
    if entry(record, "has_metric", bool):
        metric = fields.sparse(f"{name}/metric", (like.width, like.width), -1e7, 1e7)
    return View(
        name=entry(record, "name", str),
        position=entry(record, "position", int),
        columns=columns,
        scaler=scaler,
        rows=Rows(dense, sparse, like.signs),
        present=fields.array(f"{name}/present", "b", (n_distinct,)),
        metric=metric,
        placeholders=fields.reals(f"{name}/placeholders", (None, 2)) @ np.array([1, 1j]),
    )


def _chart(
    manifest: dict[str, Any], fields: Fields, positions: np.ndarray, ids: np.ndarray | None
) -> DecisionChart:
    def counts(name: str) -> list[int]:
        return fields.indices(f"chart/{name}", (None,), len(positions) + 1, start=1).tolist()

    def scores(prefix: str) -> dict[int, float]:
        tried = counts(f"{prefix}counts")
        return dict(
            zip(tried, fields.reals(f"chart/{prefix}scores", (len(tried),)).tolist(), strict=True)
        )

    return DecisionChart(
        pos=fields.reals("chart/pos", positions.shape, *_UNIT),
        sep=fields.reals("chart/sep", positions.shape, -0.01, 2.01),
        centers=fields.rows("chart/centers", positions),
        ranking=fields.rows("chart/ranking", positions),
        count_scores=scores(""),
        clear_gap=entry(manifest, "clear_gap", NoneType, bool),
        ids=ids,
        levels=tuple(counts("levels")),
        all_scores=scores("all_"),
        imposed=entry(manifest, "imposed", bool),
    )


def _partition(
    manifest: dict[str, Any],
    fields: Fields,
    shape: tuple[int, int],
    ids: np.ndarray | None,
    cluster_names: np.ndarray | None,
) -> CredalPartition:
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
    )


def _model(
    manifest: dict[str, Any], fields: Fields, learned: Learned, partition: CredalPartition
) -> Model:
    features = learned.features
    u = partition.n_clusters
    widths = [view.rows.width for view in features.views]
    shares = fields.sparse("model/shares", (features.n_landmarks, u), _TINY, 1.01)
    expect(shares.has_canonical_format, "model/shares is out of order")
    expect(np.diff(shares.indptr).max() <= _MOST_SHARES, "model/shares has too many in a row")
    extents = tuple(
        Extent(
            means=fields.reals(f"extents/{s}/means", (width, u)),
            gram=fields.reals(f"extents/{s}/gram", (u, u)),
            median=fields.reals(f"extents/{s}/median", (u,), 0),
            spread=fields.reals(f"extents/{s}/spread", (u,), _TINY),
        )
        for s, width in enumerate(widths if entry(manifest, "has_extents", bool) else [])
    )
    model = Model(
        shares=shares.astype(float),
        focal=partition.focal_sets,
        extents=extents,
        telling=fields.reals("model/telling", (len(features.measured.views),), 0, 0.999),
        likeness=landmark_likeness(learned, 1),
    )
    if "has_misfits" in manifest and entry(manifest, "has_misfits", bool):
        return replace(model, misfits=fields.reals("model/misfits", learned.order.rows.shape, 0, 3))
    return replace(model, misfits=fitted_misfits(learned, model))
