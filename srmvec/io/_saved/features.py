"""Save and load the features: the scaled views, their weights, and the removal of batches."""

from dataclasses import asdict, replace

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
from .fields import TINY, Fields, Saved, Shape, expect, folder

_SCALED = (-1e16, 1e16)  # an entry of a scaled view, whose square must fit in float32


def pack_features(features: Features) -> Saved:
    """Name the features' values."""
    measured = features.measured
    saved: Saved = {"views_named": measured.named, "affinity/view_shares": measured.weights}
    for s, view in enumerate(measured.views):
        saved |= _pack_view(f"views/{s}", view)
    if features.removal:
        saved |= _pack_removal(features.removal) | _pack_view("corrected", features.views[0])
    if features.smoothing:
        saved |= folder("links", vars(features.smoothing))
    return saved


def unpack_features(fields: Fields, n_distinct: int, m: int) -> Features:
    """Undo `pack_features`, for so many distinct objects, of which m are landmarks."""
    views = tuple(_view(own, n_distinct) for own in fields.within("views").numbered("mean"))
    p = len(views)
    expect(p or m == n_distinct, "there are landmarks but no views")
    expect({view.position for view in views} == set(range(p)), "views share a position")
    expect(len({view.name for view in views}) == p, "views share a name")
    weights = fields.shares("affinity/view_shares", (p,))
    features = Features(views, weights, m, fields.entry("views_named", bool))
    width = 0
    if "batches/codes" in fields:
        view = _view(fields.within("corrected"), n_distinct)
        width = len(view.scaler.mean)
        features = Features((view,), np.ones(1), m, False, _removal(fields, features, width))
    if "links/say" not in fields:
        return features
    say = float(fields.reals("links/say", (), 0, 0.999 if width else 0))
    slopes = fields.reals("links/slopes", (width + 1, width) if say else (0, 0), *_SCALED)
    return replace(features, smoothing=Smoothing(say, slopes))


def _pack_view(name: str, view: View) -> Saved:
    values = {
        "name": view.name,
        "position": view.position,
        "columns": view.columns,
        "present": view.present,
        "dense": view.rows.dense,
        "sparse": view.rows.sparse,
        "metric": view.metric,
        "placeholders": view.placeholders.view(float).reshape(-1, 2),
    }
    return folder(name, asdict(view.scaler) | values)


def _view(fields: Fields, n_distinct: int) -> View:
    mean = fields.reals("mean", (None,))
    d = len(mean)
    scaler = Scaler(
        kind=check_choice("scaling", fields.entry("kind", str), (*SCALINGS, "unused")),
        mean=mean,
        factor=fields.reals("factor", mean.shape, 0),
        is_dense=fields.array("is_dense", "b", mean.shape),
        order=fields.indices("order", mean.shape, d),
        unit=float(fields.reals("unit", (), TINY)),
        log_base=float(fields.reals("log_base", (), 0, 10)),
        offsets=fields.reals("offsets", (None,), 0),
        nuisance=fields.reals("nuisance", (None, None), *_SCALED),
        codes=fields.array("codes", "f", (None, None)),
        fill=fields.array("fill", "f", (None,)),
        reason=fields.entry("reason", str),
    )
    fields.expect(len(np.unique(scaler.order)) == d, "order", "repeats a column")
    widths = {scaler.codes.shape[1], len(scaler.fill), len(scaler.offsets)}
    fields.expect(widths <= {0, d}, "mean")
    # The scaler must work, and make the stored columns, as new objects meet those in the kernels.
    with np.errstate(all="ignore"):
        like = scaler.apply(sp.csr_array((1, d)), np.ones(1, dtype=bool))[0]
    dense = fields.reals("dense", (n_distinct, like.dense.shape[1]), *_SCALED)
    sparse = fields.sparse("sparse", (n_distinct, like.sparse.shape[1]), *_SCALED)
    fields.expect(dense.dtype == sparse.dtype == np.float32, "dense", "has the wrong type")
    has_metric = "metric/data" in fields
    return View(
        name=fields.entry("name", str),
        position=fields.entry("position", int),
        columns=fields.array("columns", "U", mean.shape) if "columns" in fields else None,
        scaler=scaler,
        rows=Rows(dense, sparse, like.signs),
        present=fields.array("present", "b", (n_distinct,)),
        metric=fields.sparse("metric", (like.width,) * 2, -1e7, 1e7) if has_metric else None,
        placeholders=fields.reals("placeholders", (None, 2)) @ np.array([1, 1j]),
    )


def _pack_removal(removal: Removal) -> Saved:
    batches = removal.batches
    saved = {
        "batches/titles": list(batches.titles),
        "batches/names": list(map(list, batches.names)),
        "batches/codes": batches.codes,
        "batches/axes": removal.axes,
        "covariates/titles": list(batches.covariates),
        "covariates/values": batches.values,
        "covariates/origin": removal.origin,
        "covariates/slopes": removal.slopes,
    }
    for e, effects in enumerate(removal.effects):
        saved |= folder(f"batches/{e}", effects._asdict() | {"rounds": None})
        for r, fitted in enumerate(effects.rounds):
            saved |= folder(f"batches/{e}/{r}", fitted._asdict())
    return saved


def _removal(fields: Fields, measured: Features, width: int) -> Removal:
    """Undo `_pack_removal`, for so many components."""
    groups, numbers = fields.within("batches"), fields.within("covariates")
    titles, covariates = groups.texts("titles"), numbers.texts("titles")
    names = tuple(tuple(map(str, own)) for own in groups.entry("names", list))
    counts = list(map(len, names))
    n, k = len(measured.views[0].rows), len(covariates)
    codes = groups.indices("codes", (n, len(titles)), max(counts, default=0), start=-1)
    groups.expect(len(titles) == len(names) and (codes < counts).all(), "codes")
    return Removal(
        measured,
        Batches(titles, names, codes, covariates, numbers.array("values", "f", (n, k))),
        _components(groups, "axes", (sum(view.rows.width for view in measured.views), width)),
        numbers.reals("origin", (k,)),
        numbers.reals("slopes", (k, width)),
        tuple(_effects(own, counts, width) for own in groups.numbered("shifts")),
    )


def _effects(fields: Fields, counts: list[int], width: int) -> Effects:
    column = fields.entry("column", int)
    fields.expect(column >= 0, "column")
    count = counts[column]
    reference = _components(fields, "reference", (None, width))
    return Effects(
        column,
        _components(fields, "shifts", (count, width)),
        tuple(_round(own, count, width) for own in fields.numbered("centers")),
        reference,
        fields.indices("reference_batch", (len(reference),), count),
    )


def _round(fields: Fields, count: int, width: int) -> Round:
    centers = _components(fields, "centers", (None, width))
    return Round(
        centers,
        float(fields.reals("softness", (), 1e-13, 1e32)),
        _components(fields, "means", centers.shape),
        _components(fields, "offsets", (count, *centers.shape)),
    )


def _components(fields: Fields, name: str, shape: Shape) -> np.ndarray:
    array = fields.reals(name, shape, *_SCALED)
    fields.expect(array.size, name, "is empty")
    return array
