"""Load the variables of a MATLAB file, with cells and structs taken apart."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse
from scipy.io import matlab

from ..._utils import require
from .._limits import Budget, reporting_damage
from .hdf5 import array_sizes

# Type codes of the elements of a version 5 file.
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}


def load_matlab(path: Path, budget: Budget) -> dict[str, Any]:
    """Return arrays under MATLAB's names (X, X{2}, data.X); None stands for an unreadable one."""
    with path.open("rb") as file, reporting_damage(path, "a MATLAB file"):
        version, _ = matlab.matfile_version(file)
        if version == 2:
            with require("h5py", "io").File(file, "r") as root:
                array_sizes(root)  # for its checks: an array is charged each time it is read
                variables = _load_hdf5(root, path, budget)
        elif version == 1:
            _check_version5(file, path, budget)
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


def _check_version5(file: BinaryIO, path: Path, budget: Budget) -> None:
    """Measure every variable and check its structure, which SciPy's reader takes on trust."""
    file.seek(126)
    order = "<" if file.read(2) == b"IM" else ">"
    while tag := file.read(8):
        kind, size = struct.unpack(order + "II", tag)
        if file.tell() + size > path.stat().st_size:
            raise ValueError("it is cut short")
        if kind == _COMPRESSED:
            inflater = zlib.decompressobj()
            kind, size = struct.unpack(order + "II", inflater.decompress(file.read(size), 8))
            budget.spend(size, path)
            body = inflater.decompress(inflater.unconsumed_tail, size + 1)
            if len(body) != size or not inflater.eof:
                raise ValueError("a variable is not of the size that it declares")
        else:
            budget.spend(size, path)
            body = file.read(size)
        _check_matrix(memoryview(body), order)


def _check_matrix(body: memoryview, order: str) -> None:
    """Refuse a matrix whose parts do not fit its class: on those SciPy reads wild memory."""
    parts, start = [], 0
    while start < len(body):
        kind, size = struct.unpack_from(order + "II", body, start)
        if kind >> 16:  # up to four bytes are packed into the tag
            parts.append((kind & 0xFFFF, body[start + 4 : start + 4 + (kind >> 16)]))
            size = 0
        elif start + 8 + size > len(body):
            raise ValueError("a part is longer than its variable")
        else:
            parts.append((kind, body[start + 8 : start + 8 + size]))
        start += 8 + size + -size % 8
    if not parts:
        return
    (flags,) = struct.unpack_from(order + "I", parts[0][1])
    matlab_class, is_complex = flags & 0xFF, bool(flags & 0x800)
    n_plain = sum(kind in _PLAIN_TYPES for kind, _ in parts)
    children = [part for kind, part in parts if kind == _MATRIX]
    fits = n_plain + len(children) == len(parts) and len(parts[0][1]) == 8
    if 4 <= matlab_class <= 15:  # text, sparse (5) or numbers, after flags, shape and name
        fits &= not children and n_plain == (6 if matlab_class == 5 else 4) + is_complex
    if matlab_class <= 15:
        shape = np.frombuffer(parts[1][1], order + "i4")
        fits &= len(shape) >= 2
        if matlab_class <= 4:  # cells, structs and text are allocated before they are read
            fits &= bool(0 <= shape.prod(dtype=float) <= len(body))
    if not fits:
        raise ValueError("a variable's parts do not fit its class")
    for child in children:
        _check_matrix(child, order)


def _load_hdf5(node: Any, path: Path, budget: Budget) -> Any:
    """Load a node of a version 7.3 file, which stores every array transposed."""
    h5py = require("h5py", "io")
    if isinstance(node, h5py.Group):
        fields = {key: _load_hdf5(node[key], path, budget) for key in node if key[0] != "#"}
        if "MATLAB_sparse" not in node.attrs:
            return fields
        shape = int(node.attrs["MATLAB_sparse"]), fields["jc"].size - 1
        data, rows, starts = (np.ravel(fields.get(key, [])) for key in ("data", "ir", "jc"))
        return sparse.csc_array((data, rows.astype(np.int64), starts.astype(np.int64)), shape=shape)
    if "MATLAB_object_decode" in node.attrs:
        return None
    if node.attrs.get("MATLAB_empty"):
        return np.empty((0, 0))
    budget.spend(node.size * node.dtype.itemsize, path)
    array = np.asarray(node[()]).T
    if h5py.check_ref_dtype(node.dtype):
        for place, reference in np.ndenumerate(array):
            array[place] = _load_hdf5(node.file[reference], path, budget)
    elif node.attrs.get("MATLAB_class") in (b"char", "char"):
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    return array
