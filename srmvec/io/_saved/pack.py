"""Lay a result out as a manifest and named arrays: the current version of the saved format."""

from typing import Any

import numpy as np

from ..._params import options_of
from ..._result import Clustering
from .features import pack_features
from .fields import Arrays, sparse_arrays
from .ids import encode_id
from .masses import pack_masses


def pack(result: Clustering, *, is_brief: bool = False) -> tuple[dict[str, Any], Arrays]:
    """Return what goes into JSON, and what goes into .npy members.

    A brief layout leaves the linkage and the stability to be computed when they are asked for.
    """
    learned = result.affinity._learned
    model = result._model
    constraints = result._constraints
    affinity, chart, partition = result.affinity, result.chart, result.partition
    features = learned.features.measured
    ids = affinity.ids
    manifest: dict[str, Any] = {
        "options": _options(result),
        "ids": None,
        "affinity_converged": bool(affinity.converged),
        "clear_gap": None if chart.clear_gap is None else bool(chart.clear_gap),
        "imposed": bool(chart.imposed),
        "has_tree": not is_brief,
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
