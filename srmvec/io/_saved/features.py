"""Save and load the features: the scaled views, their weights, and the removal of batches."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse as sp

from ..._features import (
    SCALINGS,
    Batches,
    Effects,
    Features,
    Removal,
    Round,
    Scaler,
    Smoothing,
    View,
)
from ..._utils import Rows, check_choice
from .fields import TINY, UNIT, Arrays, Fields, Shape, entry, expect, sparse_arrays

_SCALED = (-1e16, 1e16)  # an entry of a scaled view, whose square must fit in float32


def pack_features(features: Features) -> tuple[dict[str, Any], Arrays]:
    """Return what goes into JSON, and what goes into .npy members."""
    measured = features.measured
    manifest: dict[str, Any] = {
        "views": [_describe(view) for view in measured.views],
        "views_named": measured.named,
    }
    arrays = {"affinity/view_shares": measured.weights} if measured.views else {}
    for s, view in enumerate(measured.views):
        arrays |= _view_arrays(f"views/{s}", view)
    if features.removal:
        (corrected,) = features.views
        manifest["batches"], own = _pack_removal(features.removal)
        manifest["corrected"] = _describe(corrected)
        arrays |= own | _view_arrays("corrected", corrected)
    if features.smoothing:
        manifest["has_links"] = True
        arrays |= _named("links", **vars(features.smoothing))
    return manifest, arrays


def unpack_features(manifest: dict[str, Any], fields: Fields, n_distinct: int, m: int) -> Features:
    """Undo `pack_features`, for so many distinct objects, of which m are landmarks."""
    if not (records := entry(manifest, "views", list)):
        expect(m == n_distinct, "there are landmarks but no views")
        return Features((), np.empty(0), m, False)
    p = len(records)
    views = tuple(_view(own, fields, f"views/{s}", n_distinct) for s, own in enumerate(records))
    expect(sorted(view.position for view in views) == list(range(p)), "views share a position")
    expect(len({view.name for view in views}) == p, "views share a name")
    weights = fields.shares("affinity/view_shares", (p,))
    measured = Features(views, weights, m, entry(manifest, "views_named", bool))
    if "batches" not in manifest:
        return replace(measured, smoothing=_smoothing(manifest, fields, 0))
    view = _view(entry(manifest, "corrected", dict), fields, "corrected", n_distinct)
    removal = _unpack_removal(manifest["batches"], fields, measured, len(view.scaler.mean))
    smoothing = _smoothing(manifest, fields, len(view.scaler.mean))
    return Features((view,), np.ones(1), m, False, removal, smoothing)


def _smoothing(manifest: dict[str, Any], fields: Fields, width: int) -> Smoothing | None:
    if "has_links" not in manifest:
        return None
    say = float(fields.reals("links/say", (), 0, 0.999 if width else 0))
    shape = (width + 1, width) if say else (0, 0)
    return Smoothing(say, fields.reals("links/slopes", shape, *_SCALED))


def _describe(view: View) -> dict[str, Any]:
    return {
        "name": view.name,
        "position": view.position,
        "scaling": view.scaler.kind,
        "reason": view.scaler.reason,
        "has_columns": view.columns is not None,
        "has_order": True,
        "has_metric": view.metric is not None,
    }


def _named(name: str, **values: Any) -> Arrays:
    """Name the arrays and real numbers among some values, as the members of one folder."""
    kept = (key for key, own in values.items() if isinstance(own, np.ndarray | float))
    return {f"{name}/{key}": np.asarray(values[key]) for key in kept}


def _view_arrays(name: str, view: View) -> Arrays:
    arrays = _named(
        name,
        **vars(view.scaler),
        placeholders=np.column_stack([view.placeholders.real, view.placeholders.imag]),
        present=view.present,
        dense=view.rows.dense,
        columns=view.columns,
    )
    arrays |= sparse_arrays(f"{name}/sparse", view.rows.sparse)
    if view.metric is not None:
        arrays |= sparse_arrays(f"{name}/metric", view.metric)
    return arrays


def _view(record: Any, fields: Fields, name: str, n_distinct: int) -> View:
    mean = fields.reals(f"{name}/mean", (None,))
    scaler = Scaler(
        kind=check_choice("scaling", entry(record, "scaling", str), (*SCALINGS, "unused")),
        mean=mean,
        factor=fields.reals(f"{name}/factor", mean.shape, 0),
        is_dense=fields.array(f"{name}/is_dense", "b", mean.shape),
        order=np.arange(len(mean)),
        unit=float(fields.reals(f"{name}/unit", (), TINY)),
        log_base=float(fields.reals(f"{name}/log_base", (), 0, 10)),
        offsets=fields.reals(f"{name}/offsets", (None,), 0),
        nuisance=fields.reals(f"{name}/nuisance", (None, None), *UNIT),
        reason=entry(record, "reason", str),
    )
    if record.get("has_order"):  # formats 1 to 4 kept the user's order, and knew no codes
        order = fields.indices(f"{name}/order", mean.shape, len(mean))
        expect(len(np.unique(order)) == len(mean), f"{name}/order repeats a column")
        codes = fields.array(f"{name}/codes", "f", (None, None))
        fill = fields.array(f"{name}/fill", "f", (None,))
        expect(
            {codes.shape[1], len(fill)} <= {0, len(mean)}, f"{name} has codes of the wrong shape"
        )
        scaler = replace(scaler, order=order, codes=codes, fill=fill)
    expect(len(scaler.offsets) in (0, len(mean)), f"{name}/offsets has the wrong shape")
    expect(
        len(scaler.nuisance) in (0, np.count_nonzero(scaler.factor)),
        f"{name}/nuisance has the wrong shape",
    )
    # New objects meet the stored ones in the kernels, so both must have the scaler's columns.
    with np.errstate(all="ignore"):
        like = replace(scaler, codes=np.empty((0, 0)), fill=np.empty(0)).apply(
            sp.csr_array((1, len(mean))), np.ones(1, dtype=bool)
        )[0]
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


def _pack_removal(removal: Removal) -> tuple[dict[str, Any], Arrays]:
    """Return what goes into JSON, and what goes into .npy members."""
    batches = removal.batches
    record = {
        "titles": list(batches.titles),
        "names": [list(names) for names in batches.names],
        "covariates": list(batches.covariates),
        "effects": [{"column": own.column, "rounds": len(own.rounds)} for own in removal.effects],
    }
    arrays = {"batches/codes": batches.codes, "batches/axes": removal.axes}
    if batches.covariates:
        arrays |= _named(
            "covariates", values=batches.values, origin=removal.origin, slopes=removal.slopes
        )
    for e, effects in enumerate(removal.effects):
        arrays |= _named(f"batches/{e}", **effects._asdict())
        for r, fitted in enumerate(effects.rounds):
            arrays |= _named(f"batches/{e}/{r}", **fitted._asdict())
    return record, arrays


def _unpack_removal(record: Any, fields: Fields, measured: Features, width: int) -> Removal:
    """Undo `_pack_removal`, for so many components."""
    titles = _texts(entry(record, "titles", list))
    names = tuple(map(_texts, entry(record, "names", list)))
    expect(len(titles) == len(names), "the batches' titles and names do not match")
    counts = [len(own) for own in names]
    shape = len(measured.views[0].rows), len(titles)
    codes = fields.indices("batches/codes", shape, max(counts, default=0), start=-1)
    expect((codes < counts).all(), "batches/codes has values out of range")
    n_columns = sum(view.rows.width for view in measured.views)
    axes = _components(fields, "batches/axes", (n_columns, width))
    effects = tuple(
        _effects(own, fields, f"batches/{e}", counts, width)
        for e, own in enumerate(entry(record, "effects", list))
    )
    covariates = _texts(record.get("covariates", []))
    values = np.empty((len(codes), 0))
    origin = np.empty(0)
    slopes = np.empty((0, width))
    if covariates:
        values = fields.array("covariates/values", "f", (len(codes), len(covariates)))
        origin = fields.reals("covariates/origin", (len(covariates),))
        slopes = fields.reals("covariates/slopes", (len(covariates), width))
    batches = Batches(titles, names, codes, covariates, values)
    return Removal(measured, batches, axes, origin, slopes, effects)


def _texts(stored: Any) -> tuple[str, ...]:
    is_text = isinstance(stored, list) and all(isinstance(each, str) for each in stored)
    expect(is_text, "a batch's name is not text")
    return tuple(stored)


def _effects(record: Any, fields: Fields, name: str, counts: list[int], width: int) -> Effects:
    column = entry(record, "column", int)
    expect(0 <= column < len(counts), f"{name} is of no column")
    count = counts[column]
    shifts = _components(fields, f"{name}/shifts", (count, width))
    rounds = tuple(
        _round(fields, f"{name}/{r}", count, width) for r in range(entry(record, "rounds", int))
    )
    reference = _components(fields, f"{name}/reference", (None, width))
    reference_batch = fields.indices(f"{name}/reference_batch", (len(reference),), count)
    return Effects(column, shifts, rounds, reference, reference_batch)


def _round(fields: Fields, name: str, count: int, width: int) -> Round:
    centers = _components(fields, f"{name}/centers", (None, width))
    return Round(
        centers=centers,
        softness=float(fields.reals(f"{name}/softness", (), 1e-13, 1e32)),
        means=_components(fields, f"{name}/means", centers.shape),
        offsets=_components(fields, f"{name}/offsets", (count, *centers.shape)),
    )


def _components(fields: Fields, name: str, shape: Shape) -> np.ndarray:
    array = fields.reals(name, shape, *_SCALED)
    expect(array.size, f"{name} is empty")
    return array
