"""Read .h5ad and .h5mu files: one matrix and the objects' table from each, and nothing else."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ..._input import is_counted
from ..._runtime import Message, Option, require
from .._limits import Budget, RefusedError, reporting_damage
from .hdf5 import measured_node
from .roles import LABELS, Contents, Request, is_named, labelled_sparse


def read_annotated(path: Path, request: Request, budget: Budget) -> Iterator[Contents]:
    """Yield a table for each modality, and for a MuData one more for its own `obs`."""
    h5py, read_elem = require("h5py", "anndata"), require("anndata.io", "anndata").read_elem

    def read(group: Any, key: str) -> Any:
        for part in key.split("/")[:-1]:
            group = group[part]
        return read_elem(measured_node(group, key.rpartition("/")[2], path, budget))

    with (
        path.open("rb") as file,
        reporting_damage(path, f"an {path.suffix} file"),
        h5py.File(file, "r") as root,
    ):
        groups = {path.stem: root}
        if "mod" in root:
            order = [name for name in root["mod"].attrs.get("mod-order", ()) if name in root["mod"]]
            groups = {name: root["mod"][name] for name in [*order, *root["mod"]]}
            yield _from_obs(read(root, "obs"), Contents(path, path.stem), request)
        for name, group in groups.items():
            table = Contents(path, name, part=None if group is root else name)
            if name in request.ignore and request.given_to(name):
                yield Contents(path, name, roles={name: "ignore"})
                continue
            obs, key = read(group, "obs"), _choose_matrix(group, table, request)
            names = None
            if not key.startswith("obsm/"):
                names = read(group, "raw/var" if key == "raw/X" else "var").index
            table.views[name] = _as_view(read(group, key), names, len(obs), table)
            yield _from_obs(obs, table, request)


def _choose_matrix(group: Any, table: Contents, request: Request) -> str:
    keys = {"X": "X", "raw": "raw/X"}
    keys |= {name: f"{kind}/{name}" for kind in ("obsm", "layers") for name in group.get(kind, ())}
    keys |= {key: key for key in keys.values()}  # for a name that is both a layer and in obsm
    keys = {name: key for name, key in keys.items() if key in group}
    wanted = request.use_rep
    if isinstance(wanted, Mapping):
        request.found_reps.add(table.name)
        wanted = wanted.get(table.name)
    elif wanted in keys:
        request.found_reps.add(wanted)
    elif table.part is not None:  # another modality may have it
        wanted = None
    if (wanted or "X") not in keys:
        choices = [name for name in keys if "/" not in name]
        template = "{}: it has no {}: pass {} for one of {}"
        raise RefusedError(
            Message(template, table.where, wanted or "X", Option("use_rep"), choices)
        )
    if request.use_rep is not None:
        table.roles[keys[wanted or "X"]] = "view"
    return keys[wanted or "X"]


def _as_view(matrix: Any, names: Any, n: int, table: Contents) -> Any:
    if matrix.shape[0] != n:
        raise ValueError(f"it has {n} objects, but a matrix of {matrix.shape[0]} rows")
    names = None if names is None or is_counted(names) else names.astype(object)
    if sparse.issparse(matrix):
        return labelled_sparse(matrix, names, table.where)
    if hasattr(matrix, "iloc"):
        return matrix.reset_index(drop=True)
    return require("pandas", "io").DataFrame(matrix, columns=names, copy=False)


def _from_obs(obs: Any, table: Contents, request: Request) -> Contents:
    def as_text(column: Any) -> np.ndarray:
        return np.where(column.isna(), "", column.astype(str).to_numpy(object))

    given = {name: request.given_to(name) for name in obs.columns}
    named = [name for name in given if not given[name] and is_named(name, LABELS)]
    if request.labels is None and len(named) == 1 and table.part is None:
        given[named[0]] = "labels"
    if request.ids is not False and not is_counted(obs.index):
        table.ids = obs.index.to_numpy(object)
    for name, role in given.items():
        if role == "labels":
            table.labels[name], table.roles[name] = as_text(obs[name]), role
        elif role == "ids":
            table.ids, table.roles[name] = as_text(obs[name]), role
    if not (table.views or table.labels):
        table.ids = None
    return table
