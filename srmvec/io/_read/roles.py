"""What a column or variable is for, as far as its name or the caller's options say."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..._runtime import Message, Option

# Matched against the words of a name, in lower case and joined by single spaces.
ID = re.compile(r"(.* )?ids?|(sample|subject|patient|cell)id|barcodes?|row ?names?|obs names")
MAYBE_ID = re.compile(
    r"(.* )?(index|idx|key|code|name|names|no|nr|number)|sample|subject|patient|object|row|cell"
)
LABELS = re.compile(r"(.* )?(true|class)?labels?|(ground ?)?truth|gt|gnd|y ?(true|train|test)")
MAYBE_LABELS = re.compile(
    r"y|labels? .*|(.* )?(class(es)?|cluster|target|group|category|type|species|outcome)( ids?)?"
)
ROW_NUMBERS = ("", "Unnamed: 0")


def is_named(name: str, pattern: re.Pattern[str]) -> bool:
    """Whether `name` fits `pattern`, whatever its case, punctuation and trailing number."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    joined = " ".join(words)
    if pattern in (LABELS, MAYBE_LABELS):  # y0 holds labels, but ID2 is a gene
        joined = joined.rstrip("0123456789 ")
    return pattern.fullmatch(joined) is not None


def is_whole(values: np.ndarray) -> bool:
    """Whether there are numbers in `values` other than NaN, and all of them are whole."""
    known = values[~np.isnan(values)]
    return known.size > 0 and bool((known == np.round(known)).all())


@dataclass(frozen=True)
class Roles:
    """The names that the caller gave roles to, and those of them that were found."""

    ids: str | Literal[False] | None
    labels: str | Literal[False] | None
    ignore: tuple[str, ...]
    found: set[str] = field(default_factory=set)

    def given_to(self, *names: str) -> str | None:
        """Return the option that gives one of `names`, if any does."""
        for option, given in self._given():
            if given in names:
                self.found.add(given)
                return option
        return None

    def check_found(self) -> None:
        """Refuse an option that named nothing in any file."""
        for option, given in self._given():
            if given not in self.found:
                raise ValueError(
                    Message("{} names no column, variable or file", Option(option, given))
                )

    def _given(self) -> list[tuple[str, str]]:
        pairs = [("ids", self.ids), ("labels", self.labels), *(("ignore", x) for x in self.ignore)]
        return [(option, given) for option, given in pairs if isinstance(given, str)]


@dataclass
class Contents:
    """What one file holds, sorted by role."""

    path: Path
    views: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, np.ndarray] = field(default_factory=dict)
    ids: np.ndarray | None = None
    ids_are_row_numbers: bool = False
