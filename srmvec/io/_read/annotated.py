"""Have anndata and mudata read .h5ad and .h5mu files, and take one matrix from each modality."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from scipy import sparse

from ..._input import choose_entries, entries, entry_table, find_entry, is_counted, is_joint
from ..._runtime import require
from .._limits import Budget, reporting_damage
from .cells import as_text
from .hdf5 import measure
from .roles import LABELS, Contents, Request, is_named, labelled_sparse, naming


def read_annotated(path: Path, request: Request, budget: Budget) -> Iterator[Contents]:
    """Yield a table for each modality, and for a MuData one more for its own `obs`."""
    h5py, kind = require("h5py", "anndata"), f"an {path.suffix} file"
    with path.open("rb") as file, reporting_damage(path, kind), warnings.catch_warnings():
        with h5py.File(file, "r") as root:
            measure(root, path, budget)
            has_modalities = "mod" in root
        warnings.simplefilter("ignore")  # they speak of old formats, and of repeated gene names
        if has_modalities:
            data = require("mudata", "anndata").read_h5mu(path)
        else:
            data = require("anndata.io", "anndata").read_h5ad(path)

    whole = Contents(path, path.stem)
    with naming(whole):
        if not has_modalities:
            _add_view(
                whole, data, find_entry(data, _wanted(request, whole.name) or "X", "it"), request
            )
        elif is_joint(data, request.use_rep):
            _add_view(whole, data, f"obsm/{_wanted(request, whole.name)}", request)
        else:
            yield from _modalities(data, whole, request)
    yield _from_obs(data.obs, whole, request)


def _modalities(mdata: Any, whole: Contents, request: Request) -> Iterator[Contents]:
    ignored = [name for name in mdata.mod if name in request.ignore and request.given_to(name)]
    whole.roles |= dict.fromkeys(ignored, "ignore")
    wanted = {
        name: rep
        for name, adata in mdata.mod.items()
        if isinstance(request.use_rep, Mapping) or request.use_rep in entries(adata)
        if (rep := _wanted(request, name))
    }
    for name, entry in choose_entries(mdata, wanted, ignored).items():
        table = Contents(whole.path, name, part=name)
        _add_view(table, mdata.mod[name], entry, request)
        yield _from_obs(mdata.mod[name].obs, table, request)


def _wanted(request: Request, modality: str) -> str | None:
    if isinstance(request.use_rep, Mapping):
        request.found_reps.add(modality)
        return request.use_rep.get(modality)
    request.found_reps.add(str(request.use_rep))
    return request.use_rep


def _add_view(table: Contents, data: Any, entry: str, request: Request) -> None:
    found = entry_table(data, entry)
    if hasattr(found, "iloc"):
        view = found.reset_index(drop=True)
    elif sparse.issparse(found.values):
        view = labelled_sparse(found.values, found.columns, table.where)
    else:
        view = require("pandas", "io").DataFrame(found.values, columns=found.columns, copy=False)
    table.views[table.name] = view
    if request.use_rep is not None:
        table.roles[entry] = "view"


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
        elif role == "ids":
            table.ids, table.roles[name] = as_text(obs[name]), role
    if not (table.views or table.labels):
        table.ids = None
    return table
