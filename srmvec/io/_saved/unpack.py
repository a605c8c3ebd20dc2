"""Rebuild a result from a manifest and named arrays, trusting neither.

Sizes: n objects, in `n_distinct` distinct ones, of which m are landmarks; u clusters; f focal sets.
"""

from dataclasses import replace
from types import NoneType
from typing import Any

import numpy as np

from ..._constraints import Constraints
from ..._ensemble import Ensemble
from ..._features import Order
from ..._graph import Graph, Learned
from ..._params import PRESETS, SPECS, Params
from ..._result import Affinity, Clustering, DecisionChart
from ..._utils import check_choice
from .features import unpack_features
from .fields import TINY, UNIT, Fields, entry, expect
from .ids import decode_id
from .masses import unpack_model, unpack_partition


def unpack(manifest: dict[str, Any], fields: Fields) -> Clustering:
    """Undo `pack`, or raise an error that names the first field at fault."""
    params = _params(entry(manifest, "options", dict))
    learned = _learned(manifest, fields, params.for_graph())
    positions = learned.order.positions
    ids = _ids(manifest, fields, n := len(positions))
    u = len(centers := fields.rows("centers", positions))
    constraints = _constraints(manifest, fields, n)
    expect(len(constraints.names) <= u, "there are more classes than clusters")
    partition = unpack_partition(manifest, fields, (n, u), ids, _names(manifest, constraints, u))
    model = unpack_model(manifest, fields, learned, partition)
    contradicted = fields.indices("known/contradicted", (None,), n)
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
    return Clustering(
        centers=centers,
        affinity=Affinity._of(Ensemble(learned), ids),
        chart=chart,
        partition=partition._changed(_novelty=model.fitted_novelty(learned)),
        _params=params,
        _model=model,
        _constraints=constraints,
        _contradicted=contradicted,
        _linkage=linkage,
        _stability=stability,
        _valleys=valleys,
        edits=tuple(edits),
    )


def _params(stored: dict[str, Any]) -> Params:
    """Check each option alone: the preset's own values may be without effect."""
    expect(stored.keys() <= SPECS.keys(), "an option is unknown")
    preset = PRESETS[check_choice("preset", stored.get("preset"), PRESETS)]
    kept = {name: own for name, own in stored.items() if own is not None or SPECS[name].is_literal}
    return replace(preset, **{name: SPECS[name].check(name, own) for name, own in kept.items()})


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


def _learned(manifest: dict[str, Any], fields: Fields, params: Params) -> Learned:
    n_distinct = len(fields.array("affinity/firsts", "i", (None,)))
    positions = fields.indices("affinity/slots", (None,), n_distinct, start=-1)
    firsts = fields.rows("affinity/firsts", positions)
    m = len(fields.rows("chart/ranking", positions))
    expect(
        np.array_equal(positions[firsts], np.arange(n_distinct)), "affinity/firsts is out of order"
    )
    links = fields.sparse("affinity/links", (n_distinct, m), TINY, 1e100)

    features = unpack_features(manifest, fields, n_distinct, m)
    p = len(features.measured.views)
    weights = fields.shares("affinity/view_weights", (p,)) if p else np.empty(0)
    return Learned(
        params=params,
        order=Order(firsts, positions),
        features=features,
        graph=Graph.of(links.astype(float, copy=False), features, params),
        view_weights=weights,
        trace=fields.reals("affinity/trace", (None,)),
        converged=entry(manifest, "affinity_converged", bool),
    )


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
        pos=fields.reals("chart/pos", positions.shape, *UNIT),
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
