"""Lay a result out as a manifest and named arrays: the current version of the saved format."""

from typing import Any

import numpy as np
from scipy import sparse as sp

from ..._features import View
from ..._result import Clustering, fitted_state
from .batches import pack_removal
from .ids import encode_id

# Listed, not read off the class, so that a new setting cannot change the format unnoticed.
SETTINGS = (
    "preset",
    "weighting",
    "alpha",
    "beta",
    "ridge",
    "delta",
    "dimension_fraction",
    "n_neighbors",
    "support",
    "solver",
    "max_iter",
    "tol",
    "max_landmarks",
    "max_sample",
    "random_state",
)

Arrays = dict[str, np.ndarray]


def pack(result: Clustering, *, is_brief: bool = False) -> tuple[dict[str, Any], Arrays]:
    """Return what goes into JSON, and what goes into .npy members.

    A brief layout leaves the linkage and the stability to be computed when they are asked for.
    """
    learned, model, constraints, contradicted = fitted_state(result)
    affinity, chart, partition = result.affinity, result.chart, result.partition
    features = learned.features.measured
    ids = affinity.ids
    manifest: dict[str, Any] = {
        "settings": {name: getattr(learned.params, name) for name in SETTINGS},
        "ids": None,
        "views": [],
        "views_named": features.named,
        "has_extents": bool(model.extents),
        "affinity_converged": bool(affinity.converged),
        "partition_converged": bool(partition.converged),
        "clear_gap": None if chart.clear_gap is None else bool(chart.clear_gap),
        "imposed": bool(chart.imposed),
        "has_tree": not is_brief,
        "has_misfits": True,
        "has_valleys": bool(features.views),
        "class_names": [encode_id(name) for name in constraints.names],
        "id_levels": [encode_id(name) for name in _level_names(ids)],
    }
    arrays = {
        "centers": result.centers,
        "affinity/view_weights": affinity.view_weights,
        "affinity/trace": affinity.trace,
        "affinity/firsts": learned.order.rows,
        "affinity/slots": learned.order.positions,
        **_sparse("affinity/links", learned.graph.links),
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
        "known/contradicted": contradicted,
        **_sparse("partition/masses", partition.sparse_masses),
        "partition/focal_sets": partition.focal_sets,
        "partition/stress": np.array(partition.stress, dtype=float),
        "partition/rho": np.array(partition.rho, dtype=float),
        "partition/trace": partition.trace,
        "model/telling": model.telling,
        "model/misfits": model.misfits,
        **_sparse("model/shares", model.shares.sorted_indices()),
    }
    if not is_brief:
        arrays |= {"linkage": result.linkage, "stability": result.stability}
    if result.edits:
        manifest["edits"] = list(result.edits)
    if partition.cluster_names is not None:
        manifest["cluster_names"] = [
            None if name is None else encode_id(name) for name in partition.cluster_names
        ]
    if ids is not None and ids.dtype == object:
        manifest["ids"] = [encode_id(value) for value in ids]
    elif ids is not None:
        manifest["ids"], arrays["ids"] = "array", ids
    if features.views:
        arrays["valleys"] = result.valleys
        arrays["affinity/view_shares"] = features.weights
        for s, view in enumerate(features.views):
            manifest["views"].append(_describe(view))
            arrays |= _view_arrays(f"views/{s}", view)
    if removal := learned.features.removal:
        (corrected,) = learned.features.views
        manifest["batches"], own = pack_removal(removal)
        manifest["corrected"] = _describe(corrected)
        arrays |= own | _view_arrays("corrected", corrected)
    for s, extent in enumerate(model.extents):
        arrays |= {
            f"extents/{s}/means": extent.means,
            f"extents/{s}/gram": extent.gram,
            f"extents/{s}/median": extent.median,
            f"extents/{s}/spread": extent.spread,
        }
    return manifest, arrays


def _level_names(ids: np.ndarray | None) -> list[Any]:
    """Return the names of a MultiIndex's levels, with "" for one that has none."""
    levels = ids.dtype.metadata["levels"] if ids is not None and ids.dtype.metadata else ()
    return ["" if name is None else name for name in levels]


def _describe(view: View) -> dict[str, Any]:
    return {
        "name": view.name,
        "position": view.position,
        "scaling": view.scaler.kind,
        "reason": view.scaler.reason,
        "has_columns": view.columns is not None,
        "has_metric": view.metric is not None,
    }


def _view_arrays(name: str, view: View) -> Arrays:
    arrays = {
        f"{name}/mean": view.scaler.mean,
        f"{name}/factor": view.scaler.factor,
        f"{name}/is_dense": view.scaler.is_dense,
        f"{name}/unit": np.array(view.scaler.unit, dtype=float),
        f"{name}/log_base": np.array(view.scaler.log_base, dtype=float),
        f"{name}/offsets": view.scaler.offsets,
        f"{name}/nuisance": view.scaler.nuisance,
        f"{name}/placeholders": np.column_stack([view.placeholders.real, view.placeholders.imag]),
        f"{name}/present": view.present,
        f"{name}/dense": view.rows.dense,
        **_sparse(f"{name}/sparse", view.rows.sparse),
    }
    if view.columns is not None:
        arrays[f"{name}/columns"] = view.columns
    if view.metric is not None:
        arrays |= _sparse(f"{name}/metric", view.metric)
    return arrays


def _sparse(name: str, matrix: sp.csr_array) -> Arrays:
    return {f"{name}/{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}
