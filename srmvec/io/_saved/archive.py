"""Save a result as one file, a zip archive of JSON and .npy members, and load it again."""

import io
import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from ..._input import naming
from ..._result import Clustering
from ..._utils import check_type, check_whole, require_memory
from .._atomic import write_files
from .._limits import Budget, RefusedError, load_array, reporting_damage
from .fields import Fields, expect
from .migrations import migrate
from .result import pack, unpack

_VERSION = 5
_MANIFEST = "srmvec.json"


def save(result: Clustering, path: str | os.PathLike[str]) -> None:
    """Save a result, with all that is needed to predict and to choose other centres.

    A file that is already at `path` is replaced only once the new one is complete.

    Parameters
    ----------
    result : Clustering
        From `srmvec.cluster`. It holds the scaled views, so the file is as private as the data.
    path : path
        The file's name, used as given. The command line knows a result by the suffix ".srmvec".

    Raises
    ------
    TypeError
        If the IDs are not text, bytes, numbers, dates, times or tuples of these.
    """
    write_files({Path(path): result_writer(result)})


def load(path: str | os.PathLike[str], *, max_bytes: int = 4 * 2**30) -> Clustering:
    """Load a result that `save` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : path
        The saved result.
    max_bytes : int, default 4 GiB
        The most that the file may hold once decompressed.

    Returns
    -------
    Clustering

    Raises
    ------
    ValueError
        If the file is damaged, inconsistent, too large, or in a newer version of the format.
    """
    path, budget = Path(path), Budget(check_whole("max_bytes", max_bytes, 0))
    with path.open("rb") as file:
        return _read(file, path, budget)


def from_bytes(stored: np.ndarray, where: str) -> Clustering:
    """Load a result that an AnnData holds, uncompressed. Errors say `where` it was kept."""
    return _read(io.BytesIO(stored.tobytes()), Path(where), Budget(stored.nbytes))


def _read(file: BinaryIO, path: Path, budget: Budget) -> Clustering:
    with naming(str(path)), reporting_damage("a saved result"), zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        # zipfile does not bound what its other methods decompress in one read.
        methods = {member.compress_type for member in members}
        expect(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "unknown compression")
        size = sum(member.file_size for member in members)
        budget.spend(size)
        require_memory(size, f"Loading {path}", "load it where there is more")
        with archive.open(_MANIFEST) as stream:
            saved = json.loads(stream.read(size))
        fields = Fields(saved)
        if (version := fields.entry("version", int)) > _VERSION:
            raise RefusedError(
                f"saved in version {version} of the format, and this srmvec reads up to "
                f"version {_VERSION}: upgrade srmvec"
            )
        for member in members:
            if member.filename != _MANIFEST and not member.is_dir():
                saved[member.filename.removesuffix(".npy")] = load_array(archive, member)
        if version < _VERSION:
            migrate(saved, version)
        result = unpack(fields)
        # Without an array that may be absent, such as the IDs, it would load as another result.
        if version == _VERSION and (odd := {"version", *pack(result)} ^ saved.keys()):
            raise ValueError(f"{min(odd)} is missing, or belongs to a part that is")
        return result


def result_writer(result: Clustering) -> Callable[[BinaryIO], None]:
    """Check that the result can be saved and loaded, and return what writes it to a file."""
    check_type("result", result, Clustering)
    try:
        unpack(Fields(saved := pack(result)))
    except (ValueError, IndexError) as error:
        raise ValueError(f"this result cannot be saved, as it would not load: {error}") from error
    arrays = {name: own for name, own in saved.items() if isinstance(own, np.ndarray)}
    manifest = {name: own for name, own in saved.items() if name not in arrays}
    text = json.dumps({"version": _VERSION, **manifest}, allow_nan=False)

    def write(file: BinaryIO) -> None:
        # A bare ZipInfo has a fixed date, so the same result gives the same bytes.
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    npy.write_array(member, np.asarray(array, order="C"), allow_pickle=False)

    return write
