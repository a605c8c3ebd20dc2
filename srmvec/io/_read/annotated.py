"""Have anndata and mudata read .h5ad and .h5mu files, and take one matrix from each modality."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from scipy import sparse

from ..._input import (
    choose_entries,
    entries,
    entry_table,
    find_entry,
    is_counted,
    is_joint,
    is_mudata,
)
from ..._utils import require
from .._limits import Budget, reporting_damage
from .cells import as_text
from .hdf5 import array_sizes
from .roles import LABELS, Contents, Request, is_named, labelled_sparse, naming

_LEFT_ON_DISK = re.compile(r"(/mod/[^/]+)?(/raw)?/X(/|$)")  # until it is asked for


def read_annotated(path: Path, request: Request, budget: Budget) -> Iterator[Contents]:
    """Yield a table for each modality, and for a MuData one more for its own `obs`."""
    h5py = require("h5py", "anndata")
    kind = f"an {path.suffix} file"
    with path.open("rb") as file, reporting_damage(path, kind), h5py.File(file, "r") as root:
        sizes = array_sizes(root)
        budget.spend(sum(n for key, n in sizes.items() if not _LEFT_ON_DISK.match(key)), path)
        # The libraries warn of old formats and of repeated gene names, which do no harm here.
        with warnings.catch_warnings(action="ignore"):
            if "mod" in root:
                data = require("mudata", "anndata").read_h5mu(path, backed="r")
            else:
                data = require("anndata.io", "anndata").read_h5ad(path, backed="r")

    whole = Contents(path, path.stem)
    with closing(data.file):
        with naming(whole):
            chosen = _choose(data, whole, request)
        for table, holder, entry in chosen:
            key = f"/{entry}/" if table is whole else f"/mod/{table.part}/{entry}/"
            if _LEFT_ON_DISK.match(key):
                budget.spend(sum(n for x, n in sizes.items() if f"{x}/".startswith(key)), path)
            with reporting_damage(path, kind):
                table.views[table.name] = _as_view(entry_table(holder, entry), table)
            if request.use_rep is not None:
                table.roles[entry] = "view"
            if table is not whole:
                yield _from_obs(holder.obs, table, request)
    yield _from_obs(data.obs, whole, request)


def _choose(data: Any, whole: Contents, request: Request) -> list[tuple[Contents, Any, str]]:
    """Return, for each view, its table, the object that holds it, and its entry there."""
    if not is_mudata(data):
        return [(whole, data, find_entry(data, _wanted(request, whole.name) or "X", "it"))]
    if is_joint(data, request.use_rep):
        return [(whole, data, f"obsm/{_wanted(request, whole.name)}")]
    ignored = [name for name in data.mod if name in request.ignore and request.given_to(name)]
    whole.roles |= dict.fromkeys(ignored, "ignore")
    wanted = {}
    for name, adata in data.mod.items():
        applies = isinstance(request.use_rep, Mapping) or request.use_rep in entries(adata)
        if applies and (rep := _wanted(request, name)):
            wanted[name] = rep
    return [
        (Contents(whole.path, name, part=name), data.mod[name], entry)
        for name, entry in choose_entries(data, wanted, ignored).items()
    ]


def _wanted(request: Request, modality: str) -> str | None:
    if isinstance(request.use_rep, Mapping):
        request.found_reps.add(modality)
        return request.use_rep.get(modality)
    request.found_reps.add(str(request.use_rep))
    return request.use_rep


def _as_view(found: Any, table: Contents) -> Any:
    if hasattr(found, "iloc"):
        return found.reset_index(drop=True)
    if sparse.issparse(found.values):
        return labelled_sparse(found.values, found.columns, table.where)
    return require("pandas", "io").DataFrame(found.values, columns=found.columns, copy=False)


def _from_obs(obs: Any, table: Contents, request: Request) -> Contents:
    given = {name: request.given_to(name) for name in obs.columns}
    named = [name for name in given if not given[name] and is_named(name, LABELS)]
    if request.labels is None and len(named) == 1 and table.part is None:
        given[named[0]] = "labels"
    if request.ids is not False and not is_counted(obs.index):
        table.ids = obs.index.to_numpy(object)
    for name, role in given.items():
        if role == "labels":
            table.labels[name], table.roles[name] = as_text(obs[name]), role
        elif role in request.aside.values():
            table.labels[name] = as_text(obs[name])
            table.roles[name] = table.aside[name] = str(role)
        elif role == "ids":
            table.ids, table.roles[name] = as_text(obs[name]), role
    if not (table.views or table.labels):
        table.ids = None
    return table
