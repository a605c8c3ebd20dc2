"""What a column or variable is for, as far as its name or the caller's options say."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from csv import Error as CsvError
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..._input import LabelledSparse, canonical_csr
from ..._utils import Message, Option

# Matched against the words of a name, in lower case and joined by single spaces.
ID = re.compile(r"(.* )?ids?|(sample|subject|patient|cell)id|barcodes?|row ?names?|obs names")
MAYBE_ID = re.compile(
    r"(.* )?(index|idx|key|code|name|names|no|nr|number)|sample|subject|patient|object|row|cell"
)
LABELS = re.compile(r"(.* )?(true|class)?labels?|(ground ?)?truth|gt|gnd|y ?(true|train|test)")
MAYBE_LABELS = re.compile(
    r"y|labels? .*|(.* )?(class(es)?|cluster|target|group|category|type|species|outcome)( ids?)?"
)
MAYBE_TEXT = re.compile(r"(.* )?(text|sentence|utterance|query|question|message|request|title)s?")
COUNTER = re.compile(r"|x|1|n|no|nr|num|number|index|idx|level 0|obs|row( ?(no|num|number))?")
ROW_NUMBERS = ("", "Unnamed: 0")


def is_named(name: str, pattern: re.Pattern[str]) -> bool:
    """Whether `name` fits `pattern`, whatever its case, punctuation and trailing number."""
    joined = _words(name)
    if pattern in (LABELS, MAYBE_LABELS):  # y0 holds labels, but ID2 is a gene
        joined = joined.rstrip("0123456789 ")
    return pattern.fullmatch(joined) is not None


@lru_cache(maxsize=2**15)
def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_whole(values: np.ndarray) -> bool:
    """Whether there are numbers in `values` other than NaN, and all of them are whole."""
    known = values[~np.isnan(values)]
    return known.size > 0 and bool((known == np.round(known)).all())


def is_counting(cells: Iterable[str]) -> bool:
    """Whether the cells are the row numbers that pandas (from 0) or R (from 1) writes."""
    return any(all(cell == str(i) for i, cell in enumerate(cells, start)) for start in (0, 1))


@dataclass(frozen=True)
class Request:
    """The caller's options, and those of the names in them that were found.

    `features` are the columns that are known to be features, whatever they look like. `aside`
    has the role, such as "batch", of each column that is kept as it is written, if it is found.
    """

    ids: str | Literal[False] | None
    labels: str | Literal[False] | None
    ignore: tuple[str, ...]
    objects_in: str | None
    header: bool | None
    decimal: str
    encoding: str
    column_groups: dict[str, tuple[str, ...]]
    use_rep: str | Mapping[str, str] | None
    features: frozenset[str]
    missing_words: frozenset[str] = frozenset()
    missing_numbers: tuple[float, ...] = ()
    aside: Mapping[str, str] = field(default_factory=dict)
    found: set[str] = field(default_factory=set)
    found_reps: set[str] = field(default_factory=set)

    def names(self, name: str) -> bool:
        """Whether any option names this column."""
        return name in (self.ids, self.labels, *self.ignore, *self.aside) or name in self.features

    def blanked(self, cells: Iterable[str]) -> list[str]:
        """Return the cells, with a blank for each of the caller's words for a missing value."""
        if not self.missing_words:
            return list(cells)
        return ["" if cell.strip().lower() in self.missing_words else cell for cell in cells]

    def given_to(self, *names: str) -> str | None:
        """Return the option that gives one of `names`, if any does."""
        for option, given in self._given():
            if given in names:
                self.found.add(given)
                return option
        return next((self.aside[name] for name in names if name in self.aside), None)

    def group(self, names: dict[int, str]) -> dict[str, list[int]]:
        """Return the positions of the columns in each group that has some among `names`."""
        groups, positions = {}, {name: j for j, name in names.items()}
        for view, patterns in self.column_groups.items():
            chosen: list[int] = []
            for pattern in patterns:
                first, _, last = pattern.partition(":")
                if pattern in positions:
                    own = [j for j, name in names.items() if name == pattern]
                elif first in positions and last in positions:
                    own = [j for j in names if positions[first] <= j <= positions[last]]
                else:
                    own = [j for j, name in names.items() if fnmatchcase(name, pattern)]
                chosen += own
                self.found.update([pattern] if own else [])
            if chosen:
                groups[view] = list(dict.fromkeys(chosen))
        return groups

    def check_found(self) -> None:
        """Refuse an option that named nothing in any file."""
        patterns = [("column_groups", x) for each in self.column_groups.values() for x in each]
        for option, given in self._given() + patterns:
            if given not in self.found:
                template = "{} names no column, variable or file"
                if option == "column_groups":
                    template = "{!r} in {} matches no column of features"
                    raise ValueError(Message(template, given, Option(option)))
                raise ValueError(Message(template, Option(option, given)))
        for given in [self.use_rep] if isinstance(self.use_rep, str) else self.use_rep or ():
            if given not in self.found_reps:
                template = "{!r} in {} is no modality, layer or obsm of an .h5ad or .h5mu file"
                raise ValueError(Message(template, given, Option("use_rep")))

    def _given(self) -> list[tuple[str, str]]:
        pairs = [("ids", self.ids), ("labels", self.labels), *(("ignore", x) for x in self.ignore)]
        return [(option, given) for option, given in pairs if isinstance(given, str)]


@dataclass(eq=False)
class Contents:
    """What a file holds, or the `part` of it that is one sheet or modality, sorted by role.

    `roles` tells the user of all that is not a feature. `groups` has the positions of each view's
    columns, and `blank` marks the empty rows of a table without IDs. Those `labels` that `aside`
    names are no classes but free text or batches, which are lined up with the objects likewise.
    """

    path: Path
    name: str
    part: str | None = None
    views: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, np.ndarray] = field(default_factory=dict)
    ids: np.ndarray | None = None
    ids_are_row_numbers: bool = False
    roles: dict[str, str] = field(default_factory=dict)
    groups: dict[str, list[int]] = field(default_factory=dict)
    blank: np.ndarray | None = None
    aside: dict[str, str] = field(default_factory=dict)

    @property
    def where(self) -> str:
        """The file and the part, for messages."""
        return str(self.path) if self.part is None else f"{self.path}[{self.part}]"


@contextmanager
def naming(table: Contents, can_be_ignored: bool = False) -> Iterator[None]:
    """Say in an error which table it is about."""
    try:
        yield
    except UnicodeError as error:
        template = "{}: it is damaged, or not in the encoding that was expected: save it as UTF-8"
        options = Option("encoding", "cp1252"), Option("encoding", "utf-16")
        template += ", or pass its encoding, such as {} or {}"
        raise ValueError(Message(template, table.where, *options)) from error
    except (ValueError, CsvError) as error:
        hint = Message(" ({} leaves the sheet out)", Option("ignore", table.name))
        parts = table.where, error, hint if can_be_ignored else ""
        raise ValueError(Message("{}: {}{}", *parts)) from None


def labelled_sparse(matrix: Any, columns: Any, where: str) -> LabelledSparse:
    """Check a sparse matrix from a file, and attach its columns' names."""
    labelled = LabelledSparse(canonical_csr(matrix, where))
    labelled.columns = columns
    return labelled
