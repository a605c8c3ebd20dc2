"""Load the arrays of a NumPy .npz or .npy file, without unpickling anything."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from ._limits import Budget, reporting_damage


def load_npz(path: Path, budget: Budget) -> dict[str, Any]:
    """Return the variables by name; None stands for a pickled one."""
    with (
        path.open("rb") as file,
        reporting_damage(path, "an .npz file"),
        zipfile.ZipFile(file) as archive,
    ):
        members = archive.infolist()
        budget.spend(sum(member.file_size for member in members), path)
        variables = {
            item.filename.removesuffix(".npy"): load_array(archive, item) for item in members
        }
        if {"format", "shape", "data"} <= variables.keys():  # from scipy.sparse.save_npz
            variables.clear()
            return {path.stem: sparse.load_npz(path)}
        return variables


def load_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray | None:
    """Return one .npy member, or None if it is pickled."""
    if member.comment:  # NumPy writes none, and a damaged length makes one of the next entries
        raise ValueError("its list of arrays is broken")
    with archive.open(member) as stream:
        return _read_array(stream, member.file_size, member.filename)


def load_npy(path: Path, budget: Budget) -> dict[str, Any]:
    """Return the file's one array under the file's name; None stands for a pickled one."""
    size = path.stat().st_size
    budget.spend(size, path)
    with path.open("rb") as file, reporting_damage(path, "an .npy file"):
        return {path.stem: _read_array(file, size, "the array")}


def _read_array(stream: IO[bytes], size: int, name: str) -> np.ndarray | None:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        return None
    # NumPy allocates what the header claims before it reads.
    if stream.tell() + math.prod(shape) * dtype.itemsize != size:
        raise ValueError(f"{name} is not of the size that it declares")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
