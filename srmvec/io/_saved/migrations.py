"""Bring a file of an older version of the format up to the current one, as it is read."""

from dataclasses import asdict

import numpy as np
from scipy import sparse as sp

from ..._features import Scaler
from ..._masses import memberships_of
from .fields import Fields, Saved, folder


def migrate(saved: Saved, version: int) -> None:
    """Turn the values of a file of versions 1 to 4 into those of version 5, in place."""
    fields = Fields(saved)
    views = fields.entry("views", list)
    if version < 3:  # the masses were dense
        masses = sp.csr_array(fields.shares("partition/masses", (None, None)))
        saved |= folder("partition", {"masses": masses})
    if version < 4:  # the landmarks had no memberships
        focal = fields.array("partition/focal_sets", "b", (None, None))
        masses = fields.sparse("partition/masses", (len(saved["affinity/slots"]), len(focal)), 0, 2)
        landmarks = saved["affinity/firsts"][: len(saved["chart/ranking"])]
        shares = memberships_of(masses[landmarks], focal).sorted_indices()
        saved |= folder("model", {"shares": shares})

    # What a version lacks gets the values that leave its results as they were.
    nothing = np.empty(0, int)
    known: Saved = dict.fromkeys(("rows", "classes", "contradicted"), nothing)
    known |= dict.fromkeys(("must_link", "cannot_link"), nothing.reshape(0, 2))
    added = folder("known", known) | {
        "options": _options(fields, views),
        "edits": [],
        "notes": [],
        "class_names": [],
        "id_levels": [],
        "imposed": False,
        "graph": "neighbors",
        "graph_reason": "",
        "by_plausibility": True,
        "doubts_novelty": False,
        "chart/levels": nothing,
        "chart/all_counts": saved["chart/counts"],
        "chart/all_scores": saved["chart/scores"],
        "affinity/view_shares": np.empty(0),
        "model/telling": np.zeros(len(views)),
    }
    records = {f"views/{s}": view for s, view in enumerate(views)}
    if batches := saved.get("batches"):
        records["corrected"] = saved["corrected"]
        n, width = len(saved["batches/codes"]), len(saved["corrected/mean"])
        empty = {"values": np.empty((n, 0)), "origin": np.empty(0), "slopes": np.empty((0, width))}
        added |= folder("batches", batches) | folder("covariates", empty | {"titles": []})
        for e, effects in enumerate(batches["effects"]):
            added |= folder(f"batches/{e}", effects)
    for name, record in records.items():
        blank = asdict(Scaler.blank(record["scaling"], len(saved[f"{name}/mean"])))
        added |= folder(name, blank | {"placeholders": np.empty((0, 2))} | record)
    saved |= added | saved


def _options(fields: Fields, views: list[Saved]) -> Saved:
    """Turn the settings into options. A scaling without a reason was given by the user."""
    options = dict(fields.entry("settings", dict))
    options["view_weights"] = options.pop("weighting")
    if options["view_weights"] == "given":
        options["view_weights"] = fields.shares("affinity/view_weights", (len(views),)).tolist()
    scalings = [
        "auto" if view.get("reason") or view["scaling"] == "unused" else view["scaling"]
        for view in sorted(views, key=lambda view: view["position"])
    ]
    options["scaling"] = scalings if set(scalings) - {"auto"} else "auto"
    options["graph"] = "neighbors" if views else "auto"
    return options
