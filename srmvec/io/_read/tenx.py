"""Read Matrix Market files, and the folders and .h5 files of 10x Genomics' Cell Ranger."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io as scipy_io
from scipy import sparse

from ..._input import SAMPLE_TAGS
from ..._utils import require
from .._limits import Budget, reporting_damage
from .hdf5 import array_sizes
from .layout import sort_variables
from .roles import Contents, Request, labelled_sparse
from .streams import measured, plain_name


def read_tenx_hdf5(path: Path, request: Request, budget: Budget) -> Iterator[Contents]:
    """Yield the file's table, or in the format of Cell Ranger 2 one for each genome."""
    h5py = require("h5py", "io")
    with (
        path.open("rb") as file,
        reporting_damage(path, "a 10x .h5 file"),
        h5py.File(file, "r") as root,
    ):
        budget.spend(sum(array_sizes(root).values()), path)
        keys = ["matrix"] if "matrix" in root else list(root) or ["matrix"]
        for key in keys:
            group = root[key]
            parts = tuple(group[name][()] for name in ("data", "indices", "indptr"))
            counts = sparse.csr_array(parts, shape=tuple(group["shape"][()][::-1]))
            names = group["features/name" if "features" in group else "gene_names"].asstr("utf-8")
            kinds = group["features/feature_type"].asstr()[()] if "features" in group else None
            table = Contents(path, path.stem) if len(keys) == 1 else Contents(path, key, part=key)
            yield _by_kind(table, counts, group["barcodes"].asstr()[()], names[()], kinds, request)


def read_matrix_market(path: Path, request: Request, budget: Budget) -> Iterator[Contents]:
    """Yield a lone matrix, or one with the barcodes and features that lie beside it."""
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
        yield sort_variables({stem: matrix}, file, request, budget)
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
    names, kinds = features[:, :2][:, -1], features[:, 2] if features.shape[1] > 2 else None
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
    features = _beside(file, [f"{prefix}features.tsv", f"{prefix}genes.tsv"], budget)
    if features is None and (peaks := _beside(file, [f"{prefix}peaks.bed"], budget)) is not None:
        features = np.array([["{}:{}-{}".format(*peak)] for peak in peaks], dtype=object)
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
    whole = labelled_sparse(counts, names, table.where)
    if whole.shape != (len(barcodes), len(names)):
        raise ValueError("the matrix does not fit its barcodes and features")
    table.ids = None if request.ids is False else barcodes
    if kinds is None or len(set(kinds)) == 1:
        table.views[table.name] = whole
        return table
    for kind in dict.fromkeys(kinds):
        if request.given_to(kind) == "ignore":
            table.roles[kind] = "ignore"
        elif kind == SAMPLE_TAGS:
            table.roles[kind] = "sample tags"
        else:
            own = np.flatnonzero(kinds == kind)
            table.views[kind] = labelled_sparse(whole[:, own], names[own], table.where)
    return table
