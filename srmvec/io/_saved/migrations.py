"""Bring a file of an older version of the format up to the current one, as it is read."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse as sp

from ..._masses import memberships_of
from .fields import Fields, entry, expect

Fetch = Callable[[str], np.ndarray | None]


def from_version_1(manifest: dict[str, Any], fetch: Fetch) -> tuple[dict[str, Any], Fetch]:
    """Supply what version 2 added, with values that leave the result as it was."""
    manifest |= {
        "imposed": False,
        "has_tree": False,
        "class_names": [],
        "id_levels": [],
    }
    nothing, no_pairs = np.empty(0, np.int64), np.empty((0, 2), np.int64)
    added: dict[str, Any] = {
        "chart/levels": nothing,
        "chart/all_counts": fetch("chart/counts"),
        "chart/all_scores": fetch("chart/scores"),
        "model/telling": np.zeros(len(entry(manifest, "views", list))),
        **{f"known/{name}": nothing for name in ("rows", "classes", "contradicted")},
        **{f"known/{name}": no_pairs for name in ("must_link", "cannot_link")},
    }
    for s, view in enumerate(entry(manifest, "views", list)):
        expect(isinstance(view, dict), "a view has the wrong type")
        view["reason"] = ""
        added |= {
            f"views/{s}/log_base": np.zeros(()),
            f"views/{s}/offsets": np.empty(0),
            f"views/{s}/nuisance": np.empty((0, 0)),
            f"views/{s}/placeholders": np.empty((0, 2)),
        }
    return manifest, lambda name: added[name] if name in added else fetch(name)


def from_version_2(manifest: dict[str, Any], fetch: Fetch) -> tuple[dict[str, Any], Fetch]:
    """Store the masses sparsely, as version 3 does."""
    masses = sp.csr_array(Fields(fetch).shares("partition/masses", (None, None)))
    return manifest, _with_sparse(fetch, "partition/masses", masses)


def from_version_3(manifest: dict[str, Any], fetch: Fetch) -> tuple[dict[str, Any], Fetch]:
    """Give the landmarks shares, from their masses. The valleys are tested when first asked for."""
    fields = Fields(fetch)
    focal = fields.array("partition/focal_sets", "b", (None, None))
    n = len(fields.array("affinity/slots", "i", (None,)))
    m = len(fields.array("chart/ranking", "i", (None,)))
    landmarks = fields.indices("affinity/firsts", (None,), n)[:m]
    masses = fields.sparse("partition/masses", (n, len(focal)), 0, 2)
    shares = memberships_of(masses[landmarks], focal).sorted_indices()
    return manifest | {"has_valleys": False}, _with_sparse(fetch, "model/shares", shares)


def from_version_4(manifest: dict[str, Any], fetch: Fetch) -> tuple[dict[str, Any], Fetch]:
    """Turn the settings into options. A scaling without a reason was given by the user."""
    options = dict(entry(manifest, "settings", dict))
    views = sorted(entry(manifest, "views", list), key=lambda view: entry(view, "position", int))
    weighting = options.pop("weighting", None)
    if weighting == "given":
        weighting = Fields(fetch).shares("affinity/view_weights", (len(views),)).tolist()
    scalings = [
        "auto"
        if entry(view, "reason", str) or view.get("scaling") == "unused"
        else view.get("scaling")
        for view in views
    ]
    options["view_weights"] = weighting
    options["scaling"] = scalings if any(own != "auto" for own in scalings) else "auto"
    options["graph"] = "neighbors" if views else "auto"
    added = {"edits": [], "notes": [], "options": options, "graph": "neighbors", "graph_reason": ""}
    return added | manifest, fetch


def _with_sparse(fetch: Fetch, name: str, matrix: sp.csr_array) -> Fetch:
    added = {f"{name}/{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}
    return lambda wanted: added[wanted] if wanted in added else fetch(wanted)


MIGRATIONS = (from_version_1, from_version_2, from_version_3, from_version_4)
