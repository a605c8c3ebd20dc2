"""Read the variables of .mat, .npz and .npy files, and tell the views, labels and IDs apart."""

import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse
from scipy.io import matlab

from .._input import (
    FEATURE_NAMES,
    ID,
    IDS,
    LABELS,
    MAYBE_LABELS,
    canonical_csr,
    is_named,
    is_whole,
    naming,
    unsettled,
)
from .._utils import require
from ._limits import Budget, load_array, measured, open_hdf5, read_array, reporting_damage
from ._tables import Contents, Request

# Type codes of the elements of a version 5 file.
_MATRIX, _COMPRESSED = 14, 15
_KNOWN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, _MATRIX, 16, 17, 18}
_COMPLEX = 0x800  # among a matrix's flags


def read_arrays(path: Path, request: Request) -> Iterator[Contents]:
    """Yield the one set of variables in a file. Nothing is unpickled."""
    load = _load_matlab if path.suffix.lower() == ".mat" else _load_numpy
    yield sort_variables(load(path, request.budget), path, request)


def sort_variables(variables: dict[str, Any], path: Path, request: Request) -> Contents:
    """Give each variable of a MATLAB or .npz file its role, or stop where that is in doubt."""
    contents = Contents(path, path.stem)
    # An option may name the struct or the cell that holds a variable.
    given = {
        x: request.role_of(*(x[: cut.start()] for cut in re.finditer("[.{]|$", x)))
        for x in variables
    }
    variables = {name: value for name, value in variables.items() if given[name] != "ignored"}
    lengths = {n for value in variables.values() if _is_matrix(value) for n in value.shape}
    for name, value in variables.items():
        if value is None or value.ndim > 2 or value.dtype.kind not in "biufUS":
            problem = "is no real matrix or list of text (objects and pickles are not read)"
            raise unsettled(f"{name!r} {problem}", ignore=name)
        if sparse.issparse(value):
            request.budget.spend(8 * max(value.shape))  # the row pointers, either way up
            with naming(repr(name)):
                value = canonical_csr(value)
        if 0 in value.shape or (max(value.shape, default=1) == 1 and not given[name]):
            continue
        role = given[name] or _role(name, value, lengths, request)
        if role == "view":
            contents.views[name] = value if value.ndim == 2 else value.reshape(-1, 1)
            contents.has_arrays = True
            continue
        contents.roles[name] = role
        if role == "labels":
            contents.columns[role, name] = _labelling(value, name)
        elif role == IDS:
            if contents.ids is not None or _is_matrix(value):
                raise unsettled(f"{name!r} is not the one list of IDs", ids=None)
            contents.ids = _vector(value).astype(str).astype(object)
    return contents


def _load_numpy(path: Path, budget: Budget) -> dict[str, Any]:
    """Return the variables by name, or a lone one under the file's; None stands for a pickle."""
    with measured(path, budget) as file, reporting_damage(f"an {path.suffix} file"):
        if path.suffix.lower() == ".npy":
            return {path.stem: read_array(file, path.stat().st_size, "the array")}
        archive = zipfile.ZipFile(file)
        members = archive.infolist()
        budget.spend(sum(x.file_size - x.compress_size for x in members))
        if {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):  # SciPy's save_npz
            for member in members:
                load_array(archive, member)  # for its checks
            return {path.stem: sparse.load_npz(path)}
        return {x.filename.removesuffix(".npy"): load_array(archive, x) for x in members}


def _is_matrix(value: Any) -> bool:
    return value is not None and value.ndim == 2 and min(value.shape) > 1


def _vector(value: Any) -> np.ndarray:
    vector = (value.toarray() if sparse.issparse(value) else value).ravel()
    if vector.dtype.kind in "US":
        return np.char.strip(np.char.decode(vector) if vector.dtype.kind == "S" else vector)
    return vector.astype(np.int64) if is_whole(vector) and np.isfinite(vector).all() else vector


def _role(name: str, value: Any, lengths: set[int], request: Request) -> str:
    """Return "view", "labels" or "IDs", or "skipped" for what can be none of them."""
    is_text = value.dtype.kind in "US"
    is_vector = not _is_matrix(value) and (not lengths or max(value.shape) in lengths)
    own_name = name.rpartition(".")[2]
    may_be_labels = is_named(own_name, MAYBE_LABELS) and (is_vector or _are_codes(value))
    if request.labels is not False and (may_be_labels or is_named(own_name, LABELS)):
        return "labels" if request.labels is None else "skipped"
    are_ids = is_named(name, ID) and not is_named(name, FEATURE_NAMES)  # "gene_ids" name columns
    if is_vector and are_ids and request.ids is not False:
        return IDS if request.ids is None else "skipped"
    if is_vector and _are_codes(value) and request.labels is None:
        problem = f"{name!r} could be labels, IDs or a view of one column"
        raise unsettled(problem, ids=name, ignore=name, labels=[name, False])
    is_view = not is_text and (_is_matrix(value) or (is_vector and not _is_axis(_vector(value))))
    return "view" if is_view else "skipped"


def _are_codes(value: Any) -> bool:
    return value.dtype.kind not in "US" and is_whole(
        value.data if sparse.issparse(value) else value
    )


def _is_axis(vector: np.ndarray) -> bool:
    """Whether a vector only rises or only falls, as the wavelengths beside spectra do."""
    steps = np.diff(vector.astype(float))
    return len(vector) > 10 and not is_whole(vector) and len(set(np.sign(steps))) == 1


def _labelling(value: Any, name: str) -> np.ndarray:
    """Reduce a vector, copies of one vector, or a one-hot matrix to a vector of labels."""
    if not _is_matrix(value):
        return _vector(value)
    matrix = value if value.shape[0] >= value.shape[1] else value.T
    if not sparse.issparse(matrix) and (matrix == matrix[:, :1]).all():
        return _vector(matrix[:, 0])
    if matrix.dtype.kind not in "US" and ((matrix == 1).sum(axis=1) == 1).all():
        return _vector((matrix == 1).argmax(axis=1))
    problem = f"{name!r} has shape {value.shape}, and gives no single label to each object"
    raise unsettled(problem, ignore=name, labels=False)


def _load_matlab(path: Path, budget: Budget) -> dict[str, Any]:
    """Return arrays under MATLAB's names (X, X{2}, data.X); None stands for an unreadable one."""
    with path.open("rb") as file, reporting_damage("a MATLAB file"):
        version, _ = matlab.matfile_version(file)
        if version == 2:
            with open_hdf5(path, "of version 7.3") as (root, _):
                variables = _load_hdf5(root, budget)  # an array counts each time it is read
        elif version == 1:
            _check_version5(file, path.stat().st_size, budget)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*spmatrix")  # either sparse class will do
                variables = matlab.loadmat(file)
        else:
            raise ValueError("versions 5 to 7.3 are read")
        return {
            name: array
            for key, value in variables.items()
            if not key.startswith("__")
            for name, array in _flatten(key, value)
        }


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, matlab.MatlabOpaque | matlab.MatlabObject | matlab.MatlabFunction):
        value = None
    if isinstance(value, np.ndarray) and value.dtype.names:
        # An array of structs is a struct of cells, which is also how version 7.3 stores it.
        fields = {key: value[key] for key in value.dtype.names}
        value = {key: cell.item() if cell.size == 1 else cell for key, cell in fields.items()}
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(f"{name}.{key}", item)
    elif not isinstance(value, np.ndarray) or value.dtype != object:
        yield name, value
    elif value.size != max(value.shape):  # a grid of cells does not say which are views
        yield name, None if value.size else np.empty(0)
    elif all(_is_one_value(item) for item in value.flat):
        yield name, np.array([item.item() if item.size else "" for item in value.flat])
    else:
        for position, item in enumerate(value.flat, 1):
            yield from _flatten(f"{name}{{{position}}}", item)


def _is_one_value(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.size <= 1 and item.dtype.kind in "biufU"


def _check_version5(file: BinaryIO, n_bytes: int, budget: Budget) -> None:
    """Measure every variable and check its structure, which SciPy's reader takes on trust."""
    budget.spend(n_bytes)
    file.seek(126)
    order = "<" if file.read(2) == b"IM" else ">"
    while tag := file.read(8):
        kind, size = struct.unpack(order + "II", tag)
        body = file.read(min(size, n_bytes))
        if kind == _COMPRESSED:
            inflater = zlib.decompressobj()
            kind, size = struct.unpack(order + "II", inflater.decompress(body, 8))
            budget.spend(size - len(body))
            body = inflater.decompress(inflater.unconsumed_tail, size + 1)
        if len(body) != size:
            raise ValueError("a variable is not of the size that it declares")
        _check_matrix(memoryview(body), order)


def _check_matrix(body: memoryview, order: str) -> None:
    """Refuse a matrix whose parts do not fit its class: on those SciPy reads wild memory."""
    kinds = []
    parts = []
    rest = body
    while rest:
        kind, size = struct.unpack_from(order + "II", rest)
        is_packed = kind >> 16  # up to four bytes go into the tag itself
        size = 0 if is_packed else size
        if 8 + size > len(rest):
            raise ValueError("a part is longer than its variable")
        kinds.append(kind & 0xFFFF)
        parts.append(rest[8 : 8 + size])
        rest = rest[8 + size + -size % 8 :]
        if kinds[-1] == _MATRIX and size:
            _check_matrix(parts[-1], order)
    flags, _ = struct.unpack(order + "II", parts[0])
    matlab_class = flags & 0xFF
    fits = set(kinds) <= _KNOWN_TYPES
    if 4 <= matlab_class <= 15:  # text, sparse (5) or numbers, after flags, shape and name
        n_parts = (6 if matlab_class == 5 else 4) + bool(flags & _COMPLEX)
        fits &= _MATRIX not in kinds and len(parts) == n_parts
    if matlab_class <= 15:
        shape = np.frombuffer(parts[1], order + "i4")
        # Cells, structs and text are allocated before they are read.
        fits &= len(shape) >= 2 and (matlab_class > 4 or 0 <= shape.prod(dtype=float) <= len(body))
    if not fits:
        raise ValueError("a variable's parts do not fit its class")


def _load_hdf5(node: Any, budget: Budget) -> Any:
    """Load a node of a version 7.3 file, which stores every array transposed."""
    h5py = require("h5py", "io")
    if isinstance(node, h5py.Group):
        fields = {key: _load_hdf5(node[key], budget) for key in node if key[0] != "#"}
        if "MATLAB_sparse" not in node.attrs:
            return fields
        shape = int(node.attrs["MATLAB_sparse"]), fields["jc"].size - 1
        data, rows, starts = (np.ravel(fields.get(key, [])) for key in ("data", "ir", "jc"))
        return sparse.csc_array((data, rows.astype(np.int64), starts.astype(np.int64)), shape=shape)
    if "MATLAB_object_decode" in node.attrs or node.dtype.names:  # complex numbers have names
        return None
    if node.attrs.get("MATLAB_empty"):
        return np.empty((0, 0))
    budget.spend(node.size * node.dtype.itemsize)
    array = np.asarray(node[()]).T
    if h5py.check_ref_dtype(node.dtype):
        for place, reference in np.ndenumerate(array):
            array[place] = _load_hdf5(node.file[reference], budget)
    elif node.attrs.get("MATLAB_class") in (b"char", "char"):
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    return array
