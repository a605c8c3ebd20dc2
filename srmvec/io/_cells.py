"""Read single-cell files: .h5ad and .h5mu, and the folders and .h5 files of Cell Ranger."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io as scipy_io
from scipy import sparse

from .._input import (
    IDS,
    LABELS,
    TAGS,
    LabelledSparse,
    canonical_csr,
    choose_entries,
    empty_droplets,
    entries,
    entry_table,
    find_entry,
    is_counted,
    is_joint,
    is_mudata,
    is_named,
    naming,
    without_other_features,
)
from .._utils import require
from ._arrays import sort_variables
from ._limits import Budget, array_sizes, measured, plain_name, reporting_damage
from ._tables import Contents, Request, as_text

_LEFT_ON_DISK = re.compile(r"(/mod/[^/]+)?(/raw)?/X(/|$)")  # until it is asked for


def read_annotated(path: Path, request: Request) -> Iterator[Contents]:
    """Yield a table for each modality, and for a MuData one more for its own `obs`."""
    data, sizes = _open(path, request.budget)
    whole = Contents(path, path.stem)
    with closing(data.file):
        with naming(whole.where):
            chosen = _choose(data, whole, request)
        for table, holder, entry in chosen:
            key = f"/{entry}/" if table is whole else f"/mod/{table.part}/{entry}/"
            if _LEFT_ON_DISK.match(key):
                request.budget.spend(
                    sum(n for x, n in sizes.items() if f"{x}/".startswith(key)), path
                )
            with reporting_damage(path, f"an {path.suffix} file"):
                table.views[table.name] = _as_view(entry_table(holder, entry), table, request)
            if request.use_rep is not None:
                table.roles[entry] = "view"
            if table is not whole:
                yield _from_obs(holder.obs, table, request)
    yield _from_obs(data.obs, whole, request)


def _open(path: Path, budget: Budget) -> tuple[Any, dict[str, int]]:
    """Return an AnnData or a MuData whose matrices stay on disk, and the bytes of each array."""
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
    return data, sizes


def _choose(data: Any, whole: Contents, request: Request) -> list[tuple[Contents, Any, str]]:
    """Return, for each view, its table, the object that holds it, and its entry there."""
    if not is_mudata(data):
        return [(whole, data, find_entry(data, _wanted(request, whole.name) or "X", "it"))]
    if is_joint(data, request.use_rep):
        return [(whole, data, f"obsm/{_wanted(request, whole.name)}")]
    ignored = [name for name in data.mod if request.ignores(name)]
    whole.roles |= dict.fromkeys(ignored, "ignored")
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
        request.found.add(modality)
        return request.use_rep.get(modality)
    request.found.add(str(request.use_rep))
    return request.use_rep


def _as_view(found: Any, table: Contents, request: Request) -> Any:
    if hasattr(found, "iloc"):
        return found.reset_index(drop=True)
    if not request.features:  # else a fit has chosen them
        found = without_other_features(found, table.roles)
    if sparse.issparse(found.values):
        return _labelled(found.values, found.columns, table.where)
    return require("pandas", "io").DataFrame(found.values, columns=found.columns, copy=False)


def _from_obs(obs: Any, table: Contents, request: Request) -> Contents:
    """Take the IDs from `obs`, and those of its columns that are labels or that an option names."""
    roles = {name: request.role_of(name) for name in obs.columns}
    named = [name for name in roles if not roles[name] and is_named(name, LABELS)]
    if request.labels is None and len(named) == 1 and table.part is None:
        roles[named[0]] = "labels"
    if request.ids is not False and not is_counted(obs.index):
        table.ids = obs.index.to_numpy(object)
    for name, role in roles.items():
        if role == IDS:
            table.ids = as_text(obs[name])
        elif role not in (None, "ignored"):
            table.columns[name] = as_text(obs[name])
        table.roles |= {name: role} if role else {}
    if not (table.views or table.columns):
        table.ids = None
    return table


def read_obs(path: Path, budget: Budget) -> list[Any]:
    """Return the `obs` of an .h5ad file, or of an .h5mu file and its modalities."""
    data, _ = _open(path, budget)
    with closing(data.file):
        return [each.obs for each in [data, *(data.mod.values() if is_mudata(data) else ())]]


def read_tenx_hdf5(path: Path, request: Request) -> Iterator[Contents]:
    """Yield the file's table, or in the format of Cell Ranger 2 one for each genome."""
    h5py = require("h5py", "io")
    with (
        path.open("rb") as file,
        reporting_damage(path, "a 10x .h5 file"),
        h5py.File(file, "r") as root,
    ):
        request.budget.spend(sum(array_sizes(root).values()), path)
        keys = ["matrix"] if "matrix" in root else list(root) or ["matrix"]
        for key in keys:
            group = root[key]
            parts = tuple(group[name][()] for name in ("data", "indices", "indptr"))
            counts = sparse.csr_array(parts, shape=tuple(group["shape"][()][::-1]))
            names = group["features/name" if "features" in group else "gene_names"].asstr("utf-8")
            kinds = group["features/feature_type"].asstr()[()] if "features" in group else None
            table = Contents(path, path.stem) if len(keys) == 1 else Contents(path, key, part=key)
            yield _by_kind(table, counts, group["barcodes"].asstr()[()], names[()], kinds, request)


def read_matrix_market(path: Path, request: Request) -> Iterator[Contents]:
    """Yield a lone matrix, or one with the barcodes and features that lie beside it."""
    budget = request.budget
    if is_folder := path.is_dir():
        found = [each for each in sorted(path.iterdir()) if plain_name(each).suffix == ".mtx"]
        if len(found) != 1:
            raise ValueError(f"{path}: the folder holds {len(found)} .mtx files: name a file")
    file = found[0] if is_folder else path
    stem, matrix = plain_name(file).stem, _load_matrix(file, budget)
    prefix = stem.removesuffix("matrix")
    barcodes, features = _lists_beside(file, prefix, budget)
    if barcodes is None and features is None:  # STARsolo's matrices share one pair of lists
        shared = _lists_beside(file, "", budget)
        if {len(each) for each in shared if each is not None} == set(matrix.shape):
            barcodes, features = shared
    if barcodes is None and features is None and not is_folder:
        yield sort_variables({stem: matrix}, file, request)
        return
    if barcodes is None or features is None:
        raise ValueError(f"{file}: {prefix}barcodes.tsv or {prefix}features.tsv is not beside it")
    if matrix.shape != (len(features), len(barcodes)):
        if matrix.shape != (len(barcodes), len(features)):
            raise ValueError(
                f"{file}: its shape is {matrix.shape}, but there are {len(features)} features and "
                f"{len(barcodes)} barcodes, each on a line, without a header"
            )
        matrix = matrix.T
    table = Contents(path, prefix.rstrip("_.-") or file.absolute().parent.name)
    names = features[:, :2][:, -1]
    kinds = features[:, 2] if features.shape[1] > 2 else None
    yield _by_kind(table, sparse.coo_array(matrix).T, barcodes[:, 0], names, kinds, request)


def _load_matrix(path: Path, budget: Budget) -> Any:
    source = measured(path, budget)
    with reporting_damage(path, "a Matrix Market file"), source() as stream:
        text = stream.read() + b"\n"  # SciPy's parser can crash on NUL, or a last line left open
        n_rows, n_columns, n_entries, *_ = scipy_io.mminfo(io.BytesIO(text))
        if b"\0" in text or n_entries > len(text):
            raise ValueError("it is not of the size that it declares")
        budget.spend(8 * max(n_rows, n_columns), path)
        return scipy_io.mmread(io.BytesIO(text))


def _lists_beside(file: Path, prefix: str, budget: Budget) -> tuple[Any, Any]:
    """Return the barcodes and the features, or None for a list that is not there."""
    names = [prefix + name for name in ("features.tsv", "genes.tsv", "peaks.bed")]
    features = _beside(file, names, budget)
    if features is not None and features.shape[1] > 2 and features[0, 2].isdecimal():
        # Peaks and splice junctions have no names, but a chromosome, a start and an end.
        features = np.array([["{}:{}-{}".format(*place)] for place in features], dtype=object)
    return _beside(file, [f"{prefix}barcodes.tsv"], budget), features


def _beside(file: Path, names: list[str], budget: Budget) -> np.ndarray | None:
    for path in sorted(file.parent.iterdir()):
        if plain_name(path).name in names:
            source, pandas = measured(path, budget), require("pandas", "io")
            with reporting_damage(path, "a list of names"), source() as stream:
                options = {"sep": "\t", "header": None, "dtype": str, "na_filter": False}
                return pandas.read_csv(stream, **options).to_numpy(object)
    return None


def _by_kind(
    table: Contents, counts: Any, barcodes: Any, names: Any, kinds: Any, request: Request
) -> Contents:
    """Make a view of each kind of feature, such as genes and antibodies."""
    whole = canonical_csr(counts, table.where)
    if whole.shape != (len(barcodes), len(names)):
        raise ValueError("the matrix does not fit its barcodes and features")
    kinds = np.full(len(names), None) if kinds is None else kinds
    if (are_empty := empty_droplets(whole[:, kinds == kinds[0]])).any():
        table.roles[f"{are_empty.sum()} barcodes"] = "empty droplets"
        whole = whole[~are_empty]
    table.ids = None if request.ids is False else barcodes[~are_empty]
    for kind in (found := dict.fromkeys(kinds)):
        if len(found) == 1:
            table.views[table.name] = _labelled(whole, names, table.where)
        elif request.ignores(kind):
            table.roles[kind] = "ignored"
        elif kind in TAGS:
            table.roles[kind] = TAGS[kind]
        else:
            table.views[kind] = _labelled(
                whole[:, kinds == kind], names[kinds == kind], table.where
            )
    return table


def _labelled(matrix: Any, columns: Any, where: str) -> LabelledSparse:
    labelled = LabelledSparse(canonical_csr(matrix, where))
    labelled.columns = columns
    return labelled
