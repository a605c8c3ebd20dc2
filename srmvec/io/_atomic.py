"""Write files so that each is either whole or as it was."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO


def check_target(path: Path) -> None:
    """Refuse a path that a rename would replace although `open` would not write a file there."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a device: give the name of a file")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


def write_files(writers: Mapping[Path, Callable[[BinaryIO], object]]) -> None:
    """Write every file under a temporary name beside its target, and only then rename them."""
    staged: dict[Path, Path] = {}
    try:
        for path, write in writers.items():
            check_target(path)
            target = Path(os.path.realpath(path))  # a link stays a link
            draft = target.with_name(f".srmvec-{secrets.token_hex(8)}.tmp")
            staged[draft] = target
            try:
                with draft.open("xb") as file:
                    if target.exists():
                        shutil.copymode(target, draft)
                    write(file)
                    file.flush()
                    os.fsync(file.fileno())
            except OSError as error:
                raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        for draft, target in staged.items():
            os.replace(draft, target)
    finally:
        for draft in staged:
            if os.path.lexists(draft):
                draft.unlink()
