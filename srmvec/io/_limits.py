"""Open files safely: refuse those that are too large or damaged, before they are parsed.

No error here names its file. The caller does that, once.
"""

import bz2
import gzip
import lzma
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from .._utils import Message, Option, require


class RefusedError(ValueError):
    """A file is refused for a reason that the message already gives in full."""


@dataclass
class Budget:
    """The number of decompressed bytes that may be read, and that have been."""

    max_bytes: int
    spent: int = 0

    def spend(self, n_bytes: int) -> None:
        """Account for `n_bytes` that are about to be read."""
        self.spent += n_bytes
        if self.spent > self.max_bytes:
            template = "the data take at least {} bytes once decompressed, over the limit of {}"
            raise RefusedError(Message(template, self.spent, Option("max_bytes", self.max_bytes)))


@contextmanager
def reporting_damage(kind: str) -> Iterator[None]:
    """Turn the many errors that parsers raise on a damaged file into a one-line ValueError."""
    try:
        yield
    except (RefusedError, ImportError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ValueError(f"damaged, or not {kind} ({cause})") from error


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:  # which stays open for as long as its member does
        names = [x for x in archive.namelist() if not x.startswith("__MACOSX") and x[-1] != "/"]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files: unpack it")
        return archive.open(names[0])


_OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def plain_name(path: Path) -> Path:
    """Return the file's name without the suffix of its compression."""
    return Path(path.stem if path.suffix.lower() in _OPENERS else path.name)


def measured(path: Path, budget: Budget) -> Any:
    """Charge the file's decompressed size to `budget`, and open it as bytes."""
    size = path.stat().st_size
    opener = _OPENERS.get(path.suffix.lower())
    if opener is None:
        budget.spend(size)
        return path.open("rb")
    with reporting_damage(f"a {path.suffix} file"), opener(path) as stream:
        while block := stream.read(2**20):  # the size that an archive declares may be false
            budget.spend(len(block))
    return opener(path)


@contextmanager
def open_hdf5(path: Path, kind: str) -> Iterator[tuple[Any, dict[str, int]]]:
    """Give an HDF5 file's root, and the bytes of each array by its path. Refuse links out of it."""
    h5py = require("h5py", "io")

    def sizes(node: Any) -> dict[str, int]:
        if not isinstance(node, h5py.Group):
            if node.external or node.is_virtual:
                raise ValueError("it refers to other files")
            return {node.name: (node.size or 0) * node.dtype.itemsize}
        if not all(isinstance(node.get(key, getlink=True), h5py.HardLink) for key in node):
            raise ValueError("it holds links")
        return {name: size for key in node for name, size in sizes(node[key]).items()}

    with path.open("rb") as file, reporting_damage(kind), h5py.File(file, "r") as root:
        yield root, sizes(root)


def load_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray | None:
    """Return one .npy member, or None if it is pickled."""
    if member.comment:  # NumPy writes none, and a damaged length makes one of the next entries
        raise ValueError("its list of arrays is broken")
    with archive.open(member) as stream:
        return read_array(stream, member.file_size, member.filename)


def read_array(stream: IO[bytes], size: int, name: str) -> np.ndarray | None:
    """Return the array in an .npy stream of `size` bytes, or None if it is pickled."""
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
