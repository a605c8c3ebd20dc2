"""Lay a result out as a manifest and named arrays, and rebuild it from them, trusting neither.

Sizes: n objects, in `n_distinct` distinct ones, of which m are landmarks; u clusters; f focal sets.
"""

from dataclasses import replace
from datetime import date, datetime
from types import NoneType
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from ..._constraints import Constraints
from ..._ensemble import Ensemble
from ..._features import Order
from ..._graph import GRAPH_KINDS, Graph, Learned
from ..._params import PRESETS, SPECS, Params, options_of
from ..._result import Affinity, Clustering, DecisionChart
from ..._utils import check_choice, require
from .features import pack_features, unpack_features
from .fields import TINY, UNIT, Arrays, Fields, entry, expect, sparse_arrays
from .masses import pack_masses, unpack_model, unpack_partition


def pack(result: Clustering) -> tuple[dict[str, Any], Arrays]:
    """Return what goes into JSON, and what goes into .npy members."""
    learned = result.affinity._learned
    model = result._model
    constraints = result._constraints
    affinity, chart, partition = result.affinity, result.chart, result.partition
    ids = affinity.ids
    manifest: dict[str, Any] = {
        "options": _options(result),
        "notes": list(affinity._notes),
        "edits": list(result.edits),
        "ids": None,
        "affinity_converged": bool(affinity.converged),
        "clear_gap": None if chart.clear_gap is None else bool(chart.clear_gap),
        "imposed": bool(chart.imposed),
        "has_tree": True,
        "has_valleys": not np.isnan(result.valleys).any(),
        "graph": learned.graph.kind,
        "graph_reason": learned.graph.reason,
        "class_names": [_encode_id(name) for name in constraints.names],
        "id_levels": [_encode_id(name) for name in _level_names(ids)],
    }
    arrays = {
        "centers": result.centers,
        "affinity/view_weights": affinity.view_weights,
        "affinity/trace": affinity.trace,
        "affinity/firsts": learned.order.rows,
        "affinity/slots": learned.order.positions,
        **sparse_arrays("affinity/links", learned.graph.links),
        "chart/pos": chart.pos,
        "chart/sep": chart.sep,
        "chart/centers": chart.centers,
        "chart/ranking": chart.ranking,
        "chart/counts": np.array(list(chart.count_scores), dtype=np.int64),
        "chart/scores": np.array(list(chart.count_scores.values()), dtype=float),
        "chart/levels": np.array(result.levels, dtype=np.int64),
        "chart/all_counts": np.array(list(chart.all_scores), dtype=np.int64),
        "chart/all_scores": np.array(list(chart.all_scores.values()), dtype=float),
        "known/rows": constraints.rows,
        "known/classes": constraints.classes,
        "known/must_link": constraints.must,
        "known/cannot_link": constraints.cannot,
        "known/contradicted": result._contradicted,
        "linkage": result.linkage,
        "stability": result.stability,
    }
    if partition.cluster_names is not None:
        manifest["cluster_names"] = [
            None if name is None else _encode_id(name) for name in partition.cluster_names
        ]
    if ids is not None and ids.dtype == object:
        manifest["ids"] = [_encode_id(value) for value in ids]
    elif ids is not None:
        manifest["ids"], arrays["ids"] = "array", ids
    if affinity.spatial is not None:
        manifest["has_spatial"] = True
        arrays["spatial"] = affinity.spatial
    if manifest["has_valleys"]:
        arrays["valleys"] = result.valleys
    for own_manifest, own_arrays in pack_features(learned.features), pack_masses(partition, model):
        manifest |= own_manifest
        arrays |= own_arrays
    return manifest, arrays


def _options(result: Clustering) -> dict[str, Any]:
    """Return every option, since a later release may have other defaults."""
    params = result._params
    options = {name: getattr(params, name) for name in options_of()}
    if not isinstance(params.focal_sets, str | None):
        options["focal_sets"] = [
            np.flatnonzero(row).tolist() for row in result.partition.focal_sets
        ]
    return options


def _level_names(ids: np.ndarray | None) -> list[Any]:
    """Return the names of a MultiIndex's levels, with "" for one that has none."""
    levels = ids.dtype.metadata["levels"] if ids is not None and ids.dtype.metadata else ()
    return ["" if name is None else name for name in levels]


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
    spatial = fields.reals("spatial", (n, None)) if "has_spatial" in manifest else None
    return Clustering(
        centers=centers,
        affinity=Affinity._of(Ensemble(learned), ids, _sentences(manifest, "notes"), spatial),
        chart=chart,
        partition=partition._changed(_novelty=model.fitted_novelty(learned)),
        _params=params,
        _model=model,
        _constraints=constraints,
        _contradicted=contradicted,
        _linkage=linkage,
        _stability=stability,
        _valleys=valleys,
        edits=_sentences(manifest, "edits"),
    )


def _sentences(manifest: dict[str, Any], name: str) -> tuple[str, ...]:
    stored = entry(manifest, name, list)
    expect(all(isinstance(each, str) for each in stored), f"{name} has the wrong type")
    return tuple(stored)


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
    return np.fromiter((None if name is None else _decode_id(name) for name in stored), object, u)


def _constraints(manifest: dict[str, Any], fields: Fields, n: int) -> Constraints:
    names, rows = (
        tuple(map(_decode_id, entry(manifest, "class_names", list))),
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
    kind = check_choice("graph", entry(manifest, "graph", str), GRAPH_KINDS)
    return Learned(
        params=params,
        order=Order(firsts, positions),
        features=features,
        graph=Graph.of(
            links.astype(float, copy=False),
            features,
            params,
            kind,
            entry(manifest, "graph_reason", str),
        ),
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
    ids = np.fromiter(map(_decode_id, stored), object, n)
    if levels := tuple(_decode_id(name) for name in entry(manifest, "id_levels", list)):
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


def _encode_id(value: Any) -> Any:
    """Keep text and integers, make a list of a tuple, and tag any other kind with its name."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
        value = value.item()
    if isinstance(value, str | int):
        return value
    if isinstance(value, tuple):
        return [_encode_id(part) for part in value]
    if isinstance(value, float):
        return {"float": repr(value)}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, datetime):
        kind = "timestamp" if hasattr(value, "nanosecond") else "datetime"
        zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
        return {kind: value.isoformat(), "zone": zone}
    if isinstance(value, date):
        return {"date": value.isoformat()}
    raise TypeError(
        f"an ID of type {type(value).__name__}, such as {value!r}, cannot be saved: index the "
        "views by text (index.astype(str)), numbers, dates or tuples of these"
    )


def _decode_id(stored: Any) -> Any:
    """Undo `_encode_id`."""
    match stored:
        case str() | int():
            return stored
        case list():
            return tuple(_decode_id(part) for part in stored)
        case {"float": str(text)}:
            return float(text)
        case {"bytes": str(text)}:
            return bytes.fromhex(text)
        case {"date": str(text)}:
            return date.fromisoformat(text)
        case {"datetime": str(text), "zone": zone}:
            moment = datetime.fromisoformat(text)
            return moment if zone is None else moment.astimezone(ZoneInfo(zone))
        case {"timestamp": str(text), "zone": zone}:
            stamp = require("pandas", "io").Timestamp(text)
            # ZoneInfo vets the name, which pandas could take for a path.
            return stamp if zone is None else stamp.tz_convert(ZoneInfo(zone).key)
    raise ValueError(f"{stored!r} is not an ID")
