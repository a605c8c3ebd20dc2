"""The corpus of labelled sets, and their kinds."""

from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    """One set. Its kind is its folder in `corpus/`, or "suite" for those beside that folder."""

    name: str
    kind: str
    path: Path


def entries(folder: Path) -> list[Entry]:
    """List the sets in `folder` and in its `corpus/`, by kind and then by name."""
    found = [Entry(path.stem, "suite", path) for path in folder.glob("*.mat")]
    found += [Entry(path.stem, path.parent.name, path) for path in folder.glob("corpus/*/*.mat")]
    return sorted(found, key=lambda entry: (entry.kind, entry.name))
