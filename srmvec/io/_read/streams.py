"""Open a file that may be compressed, once its size is known to be within the limit."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._limits import Budget, reporting_damage


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:  # which stays open for as long as its member does
        names = [x for x in archive.namelist() if not x.startswith("__MACOSX") and x[-1] != "/"]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files: unpack it")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def plain_name(path: Path) -> Path:
    """Return the file's name without the suffix of its compression."""
    return Path(path.stem if path.suffix.lower() in _OPENERS else path.name)


def measured(path: Path, budget: Budget) -> Callable[[], Any]:
    """Charge the file's decompressed size to `budget`, and return what opens it as bytes."""
    size, opener = path.stat().st_size, _OPENERS.get(path.suffix.lower())
    if opener is None:
        budget.spend(size, path)
        return lambda: path.open("rb")
    with reporting_damage(path, f"a {path.suffix} file"), opener(path) as stream:
        while block := stream.read(2**20):  # the size that an archive declares may be false
            budget.spend(len(block), path)
    return lambda: opener(path)
