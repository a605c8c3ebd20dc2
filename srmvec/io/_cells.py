"""Read single-cell files: .h5ad and .h5mu, and the folders and .h5 files of Cell Ranger."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io as scipy_io
from scipy import sparse

from .._input import (
    IDS,
    LABELS,
    TAGS,
    LabelledSparse,
    as_text,
    canonical_csr,
    choose_entries,
    entries,
    entry_table,
    find_entry,
    is_counted,
    is_joint,
    is_mudata,
    is_named,
    without_other_features,
)
from .._utils import require
from ._arrays import sort_variables
from ._limits import Budget, measured, open_hdf5, plain_name, reporting_damage
from ._tables import Contents, Request

_LEFT_ON_DISK = re.compile(r"(/mod/[^/]+)?(/raw)?/X(/|$)")  # until it is asked for


def read_annotated(path: Path, request: Request) -> Iterator[Contents]:
    """Yield a table for each modality, and for a MuData one more for its own `obs`."""
    kind = f"an {path.suffix} file"
    # The libraries warn of old formats and of repeated gene names, which do no harm here.
    with open_hdf5(path, kind) as (root, sizes), warnings.catch_warnings(action="ignore"):
        request.budget.spend(sum(n for x, n in sizes.items() if not _LEFT_ON_DISK.match(x)))
        if "mod" in root:
            data = require("mudata", "anndata").read_h5mu(path, backed="r")
        else:
            data = require("anndata.io", "anndata").read_h5ad(path, backed="r")
    whole = Contents(path, path.stem)
    with closing(data.file):
        if request.as_written:
            for each in data, *(data.mod.values() if is_mudata(data) else ()):
                yield replace(whole, views={"obs": each.obs.reset_index(names="")})
            return
        for table, holder, entry in _choose(data, whole, request):
            key = f"/{entry}/" if table is whole else f"/mod/{table.part}/{entry}/"
            if _LEFT_ON_DISK.match(key):
                size = sum(n for x, n in sizes.items() if f"{x}/".startswith(key))
                request.budget.spend(size)
            with reporting_damage(kind):
                table.views[table.name] = _as_view(entry_table(holder, entry), table, request)
            if request.use_rep is not None:
                table.roles[entry] = "view"
            if table is not whole:
                yield _from_obs(holder.obs, table, request)
    yield _from_obs(data.obs, whole, request)


def _choose(data: Any, whole: Contents, request: Request) -> list[tuple[Contents, Any, str]]:
    """Return, for each view, its table, the object that holds it, and its entry there."""
    use_rep: Any = request.use_rep
    members = data.mod if is_mudata(data) else {whole.name: data}
    if isinstance(use_rep, Mapping):
        wanted = {name: use_rep[name] for name in members if use_rep.get(name)}
        request.found.update(members.keys() & use_rep.keys())
    else:  # in a MuData, it applies to the modalities that have it
        wanted = {
            x: use_rep for x, own in members.items() if own is data or use_rep in entries(own)
        }
        request.found.update(wanted.values())
    if not is_mudata(data):
        return [(whole, data, find_entry(data, wanted.get(whole.name) or "X", "it"))]
    if is_joint(data, use_rep):
        request.found.add(use_rep)
        return [(whole, data, f"obsm/{use_rep}")]
    whole.roles = {name: "ignored" for name in members if request.ignores(name)}
    return [
        (Contents(whole.path, name, part=name), members[name], entry)
        for name, entry in choose_entries(data, wanted, whole.roles).items()
    ]


def _as_view(found: Any, table: Contents, request: Request) -> Any:
    if hasattr(found, "iloc"):
        return found.reset_index(drop=True)
    if not request.features:  # else a fit has chosen them
        found = without_other_features(found, table.roles)
    if not sparse.issparse(found.values):
        return pd.DataFrame(found.values, columns=found.columns, copy=False)
    view = LabelledSparse(canonical_csr(found.values))
    view.columns = found.columns
    return view


def _from_obs(obs: Any, table: Contents, request: Request) -> Contents:
    """Take the IDs from `obs`, and those of its columns that are labels or that an option names."""
    roles = {name: role for name in obs if (role := request.role_of(name))}
    named = [name for name in obs if name not in roles and is_named(name, LABELS)]
    if request.labels is None and len(named) == 1 and table.part is None:
        roles[named[0]] = "labels"
    table.roles |= roles
    table.columns = {
        (role, x): as_text(obs[x]) for x, role in roles.items() if role not in (IDS, "ignored")
    }
    if table.views or table.columns:
        if request.ids in roles:
            table.ids = as_text(obs[request.ids])
        elif request.ids is not False and not is_counted(obs.index):
            table.ids = obs.index.to_numpy(object)
    return table


def read_tenx_hdf5(path: Path, request: Request) -> Iterator[Contents]:
    """Yield the file's table, or in the format of Cell Ranger 2 one for each genome."""
    with open_hdf5(path, "a 10x .h5 file") as (root, sizes):
        request.budget.spend(sum(sizes.values()))
        keys = ["matrix"] if "matrix" in root else list(root) or ["matrix"]
        for key in keys:
            group = root[key]
            *parts, shape = (group[name][()] for name in ("data", "indices", "indptr", "shape"))
            counts = sparse.csc_array(tuple(parts), tuple(shape))
            lists = (
                ["features/name", "features/feature_type"]
                if "features" in group
                else ["gene_names"]
            )
            table = Contents(path, path.stem) if len(keys) == 1 else Contents(path, key, part=key)
            texts = (group[name].asstr("utf-8")[()] for name in ["barcodes", *lists])
            yield _by_kind(table, request, counts, *texts)


def read_matrix_market(path: Path, request: Request) -> Iterator[Contents]:
    """Yield a lone matrix, or one with the barcodes and features that lie beside it."""
    file = path
    if path.is_dir():
        found = [each for each in path.iterdir() if plain_name(each).suffix == ".mtx"]
        if len(found) != 1:
            raise ValueError(f"the folder holds {len(found)} .mtx files: name a file")
        (file,) = found
    matrix = _load_matrix(file, request.budget)
    stem = plain_name(file).stem
    own = stem.removesuffix("matrix")
    for prefix in own, "":  # STARsolo's matrices share one pair of lists
        barcodes = _beside(file, prefix, ["barcodes.tsv"], request.budget)
        features = _beside(file, prefix, ["features.tsv", "genes.tsv", "peaks.bed"], request.budget)
        lengths = len(features), len(barcodes)
        if sorted(lengths) == sorted(matrix.shape):
            break
        if prefix == own and any(lengths):
            raise ValueError(
                f"the matrix has the shape {matrix.shape}, but {own}features.tsv and "
                f"{own}barcodes.tsv beside it have {lengths} lines, which must include no header"
            )
    else:
        yield sort_variables({stem: matrix}, file, request)
        return
    lists = features.T[1:3] if features.shape[1] > 1 else features.T
    if len(lists) > 1 and lists[1, 0].isdecimal():
        # Peaks and splice junctions have no names, but a chromosome, a start and an end.
        lists = np.array([["{}:{}-{}".format(*place) for place in features]], object)
    table = Contents(path, own.rstrip("_.-") or file.absolute().parent.name)
    counts = matrix if matrix.shape == lengths else matrix.T
    yield _by_kind(table, request, sparse.coo_array(counts), barcodes[:, 0], *lists)


def _load_matrix(path: Path, budget: Budget) -> Any:
    with measured(path, budget) as stream, reporting_damage("a Matrix Market file"):
        text = stream.read() + b"\n"  # SciPy's parser can crash on NUL, or a last line left open
        n_rows, n_columns, n_entries, *_ = scipy_io.mminfo(io.BytesIO(text))
        if b"\0" in text or n_entries > len(text):
            raise ValueError("it is not of the size that it declares")
        budget.spend(8 * max(n_rows, n_columns))
        return scipy_io.mmread(io.BytesIO(text))


def _beside(file: Path, prefix: str, names: list[str], budget: Budget) -> np.ndarray:
    """Return the table in a file of one of these names, or an empty one."""
    for path in sorted(file.parent.iterdir()):
        if plain_name(path).name in [prefix + name for name in names]:
            with measured(path, budget) as stream, reporting_damage("a list of names"):
                return pd.read_table(stream, header=None, dtype=object, na_filter=False).to_numpy()
    return np.empty(0)


def _by_kind(
    table: Contents, request: Request, counts: Any, barcodes: Any, names: Any, kinds: Any = None
) -> Contents:
    """Make a view of each kind of feature, such as genes and antibodies. Cells are in columns."""
    whole = canonical_csr(counts.T)
    if whole.shape != (len(barcodes), len(names)):
        raise ValueError("the matrix does not fit its barcodes and features")
    if kinds is None or len(set(kinds)) == 1:
        kinds = np.full(len(names), table.name, object)
    table.ids = None if request.ids is False else barcodes
    for kind in dict.fromkeys(kinds):
        if role := "ignored" if request.ignores(kind) else TAGS.get(kind):
            table.roles[kind] = role
        else:
            table.views[kind] = LabelledSparse(whole[:, kinds == kind])
            table.views[kind].columns = pd.Index(names[kinds == kind], object)
    return table
