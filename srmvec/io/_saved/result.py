"""Lay a result out as named values, and rebuild it from them, trusting none.

Sizes: n objects, in `n_distinct` distinct ones, of which m are landmarks; u clusters; f focal sets.
"""

from dataclasses import replace
from datetime import date, datetime
from types import NoneType
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ..._constraints import Constraints
from ..._ensemble import Ensemble
from ..._features import Order
from ..._graph import GRAPH_KINDS, Graph, Learned
from ..._input import level_names
from ..._params import PRESETS, Params, check_each, options_of
from ..._result import Affinity, Clustering, DecisionChart
from ..._utils import check_choice
from .features import pack_features, unpack_features
from .fields import TINY, Fields, Saved, expect, folder
from .masses import pack_masses, unpack_model, unpack_partition


def pack(result: Clustering) -> Saved:
    """Name all of a result's values."""
    learned = result.affinity._learned
    constraints = result._constraints
    affinity, chart, partition = result.affinity, result.chart, result.partition
    ids = affinity.ids
    return {
        # A later release may have other defaults, so every option is kept.
        "options": {name: getattr(result._params, name) for name in options_of()},
        "notes": list(affinity._notes),
        "edits": list(result.edits),
        "ids": _encode_id(ids) if ids is not None and ids.dtype == object else ids,
        "affinity_converged": bool(affinity.converged),
        "clear_gap": None if chart.clear_gap is None else bool(chart.clear_gap),
        "imposed": bool(chart.imposed),
        "graph": learned.graph.kind,
        "graph_reason": learned.graph.reason,
        "class_names": _encode_id(constraints.names),
        "id_levels": _encode_id(level_names(ids)),
        "cluster_names": _encode_id(partition.cluster_names),
        "spatial": affinity.spatial,
        "valleys": None if np.isnan(result.valleys).any() else result.valleys,
        "centers": result.centers,
        "affinity/view_weights": affinity.view_weights,
        "affinity/trace": affinity.trace,
        "affinity/firsts": learned.order.rows,
        "affinity/slots": learned.order.positions,
        **folder("affinity", {"links": learned.graph.links}),
        "chart/pos": chart.pos,
        "chart/sep": chart.sep,
        "chart/centers": chart.centers,
        "chart/ranking": chart.ranking,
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
        **pack_features(learned.features),
        **pack_masses(partition, result._model),
    }


def unpack(fields: Fields) -> Clustering:
    """Undo `pack`, or raise an error that names the first field at fault."""
    params = _params(fields.entry("options", dict))
    learned = _learned(fields, params.for_graph())
    positions = learned.order.positions
    ids = _ids(fields, n := len(positions))
    u = len(centers := fields.rows("centers", positions))
    constraints = _constraints(fields, n)
    expect(len(constraints.names) <= u, "there are more classes than clusters")
    names = np.fromiter(constraints.names, object)
    if "cluster_names" in fields:
        names = _objects(fields, "cluster_names", u)
    model = unpack_model(fields, learned, u)
    contradicted = fields.indices("known/contradicted", (None,), n)
    linkage = stability = None
    if "linkage" in fields:
        linkage = fields.reals("linkage", (u - 1, 4), 0)
        stability = fields.reals("stability", (u,), 0, 1)
        children = linkage[:, :2]  # each is joined once, and after it was made
        is_tree = np.array_equal(np.sort(children, axis=None), range(2 * u - 2))
        expect(is_tree and (range(u, 2 * u - 1) > children.T).all(), "linkage is not a tree")
    valleys = fields.reals("valleys", (u, u), 0, 1) if "valleys" in fields else None
    chart = _chart(fields, positions, ids)
    spatial = fields.reals("spatial", (n, None)) if "spatial" in fields else None
    return Clustering(
        centers=centers,
        affinity=Affinity(Ensemble(learned), ids, fields.texts("notes"), spatial),
        chart=chart,
        partition=unpack_partition(fields, learned, model, ids, names),
        _params=params,
        _model=model,
        _constraints=constraints,
        _contradicted=contradicted,
        _measured={"linkage": linkage, "stability": stability, "valleys": valleys},
        edits=fields.texts("edits"),
    )


def _params(stored: dict[str, Any]) -> Params:
    """Check each option alone: the preset's own values may be without effect."""
    preset = PRESETS[check_choice("preset", stored.get("preset"), PRESETS)]
    return replace(preset, **check_each(stored))


def _objects(fields: Fields, name: str, count: int) -> np.ndarray:
    stored = fields.entry(name, list)
    fields.expect(len(stored) == count, name, "has the wrong length")
    return np.fromiter(map(_decode_id, stored), object)


def _constraints(fields: Fields, n: int) -> Constraints:
    names = _decode_id(fields.entry("class_names", list))
    rows = fields.indices("known/rows", (None,), n)
    classes = fields.indices("known/classes", rows.shape, len(names))
    must, cannot = (
        fields.indices(f"known/{kind}_link", (None, 2), n) for kind in ("must", "cannot")
    )
    return Constraints(rows, classes, names, must, cannot)


def _learned(fields: Fields, params: Params) -> Learned:
    n_distinct = len(fields.array("affinity/firsts", "i", (None,)))
    positions = fields.indices("affinity/slots", (None,), n_distinct, start=-1)
    firsts = fields.rows("affinity/firsts", positions)
    m = len(fields.rows("chart/ranking", positions))
    expect(
        np.array_equal(positions[firsts], np.arange(n_distinct)), "affinity/firsts is out of order"
    )
    links = fields.sparse("affinity/links", (n_distinct, m), TINY, 1e100)

    features = unpack_features(fields, n_distinct, m)
    kind = check_choice("graph", fields.entry("graph", str), GRAPH_KINDS)
    return Learned(
        params=params,
        order=Order(firsts, positions),
        features=features,
        graph=Graph.of(
            links.astype(float, copy=False),
            features,
            params,
            kind,
            fields.entry("graph_reason", str),
        ),
        view_weights=fields.shares("affinity/view_weights", features.measured.weights.shape),
        trace=fields.reals("affinity/trace", (None,)),
        converged=fields.entry("affinity_converged", bool),
    )


def _ids(fields: Fields, n: int) -> np.ndarray | None:
    if not isinstance(fields.entry("ids", NoneType, np.ndarray, list), list):
        return fields.array("ids", "biufcmMSU", (n,)) if "ids" in fields else None
    ids = _objects(fields, "ids", n)
    # Older files have "" for a level without a name.
    if levels := tuple(None if x == "" else x for x in _decode_id(fields.entry("id_levels", list))):
        return ids.astype(np.dtype(object, metadata={"levels": levels}))
    return ids


def _chart(fields: Fields, positions: np.ndarray, ids: np.ndarray | None) -> DecisionChart:
    def counts(name: str) -> list[int]:
        return fields.indices(f"chart/{name}", (None,), len(positions) + 1, start=1).tolist()

    tried = counts("all_counts")
    scores = fields.reals("chart/all_scores", (len(tried),)).tolist()
    return DecisionChart(
        pos=fields.reals("chart/pos", positions.shape),
        sep=fields.reals("chart/sep", positions.shape),
        centers=fields.rows("chart/centers", positions),
        ranking=fields.rows("chart/ranking", positions),
        clear_gap=fields.entry("clear_gap", NoneType, bool),
        ids=ids,
        levels=tuple(counts("levels")),
        all_scores=dict(zip(tried, scores, strict=True)),
        imposed=fields.entry("imposed", bool),
    )


def _encode_id(value: Any) -> Any:
    """Keep text, integers and None, list a tuple or an array, and tag any other kind by name."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
        value = value.item()
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, tuple | np.ndarray):
        return list(map(_encode_id, value))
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
        case str() | int() | None:
            return stored
        case list():
            return tuple(map(_decode_id, stored))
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
            stamp = pd.Timestamp(text)
            # ZoneInfo vets the name, which pandas could take for a path.
            return stamp if zone is None else stamp.tz_convert(ZoneInfo(zone).key)
    raise ValueError(f"{stored!r} is not an ID")
