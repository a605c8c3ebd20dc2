"""The corpus of labelled sets: their kinds, and the families that must not be split over folds."""

from pathlib import Path
from typing import NamedTuple

_FAMILIES = {
    "Patchseq": ("Patchseq-M1", "Patchseq-M1-34C", "Patchseq-M1-morph"),
    "S-sets": ("s1", "s2", "s4"),
    "Multiple Features": ("Handwritten", "UCI"),
    "WebKB": ("WebKB", "WebKB-203", "Texas", "Wisconsin"),
    "PIE": ("PIE-68", "warpPIE10P"),
}


class Entry(NamedTuple):
    """One set. Its kind is its folder in `corpus/`, or "suite" for those beside that folder."""

    name: str
    kind: str
    path: Path

    @property
    def family(self) -> str:
        """The name that it shares with sets of the same objects or the same source."""
        return next((key for key, names in _FAMILIES.items() if self.name in names), self.name)


def entries(folder: Path) -> list[Entry]:
    """List the sets in `folder` and in its `corpus/`, by kind and then by name."""
    found = [Entry(path.stem, "suite", path) for path in folder.glob("*.mat")]
    found += [Entry(path.stem, path.parent.name, path) for path in folder.glob("corpus/*/*.mat")]
    return sorted(found, key=lambda entry: (entry.kind, entry.name))


def folds(sets: list[Entry], count: int) -> list[list[Entry]]:
    """Deal whole families into `count` folds, so that each has a share of every kind."""
    dealt: list[list[Entry]] = [[] for _ in range(count)]
    for family in dict.fromkeys(entry.family for entry in sets):
        min(dealt, key=len).extend(entry for entry in sets if entry.family == family)
    return dealt
