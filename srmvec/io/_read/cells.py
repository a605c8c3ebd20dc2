"""What a cell of a table holds: a number, a word or nothing."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._utils import Message, Option

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
_SPELLED = dict.fromkeys(MISSING, math.nan) | {"true": 1.0, "false": 0.0}
GAPS = frozenset(MISSING) - {"none"}  # which is a category like "some" and "all"
_DIGITS = r"[-+\N{MINUS SIGN}(]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\)?"
# With any separators, and also what a spreadsheet shows where it failed to compute one.
_NUMBER = re.compile(rf"{_DIGITS}|[-+]?inf(inity)?|#[a-z/0]+[!?]", re.IGNORECASE)
_AMOUNT = re.compile(rf"[-<>~$€£]*{_DIGITS}([^\d_]*)")  # "1053_at" is a probe
_MOST_DOSES = 10  # "5 mg" and "10 mg" are categories, but more amounts than this are measured


def parse_number(cell: str, decimal: str) -> float | None:
    """Return the number in a cell: NaN if it is marked as missing, None if it holds text."""
    if (number := _SPELLED.get(cell.strip().lower())) is not None:
        return number
    # float() would read 1_2 as 12, and beside decimal commas a point separates thousands.
    if "_" in cell or (decimal == "," and "." in cell):
        return None
    try:
        return float(cell.replace(decimal, ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def is_text(cell: str, decimal: str) -> bool:
    """Whether a cell holds text, as opposed to a number however badly written."""
    return parse_number(cell, decimal) is None and not re.fullmatch(
        r"[\W\d]*\d([eE]?[\W\d])*", cell
    )


def is_number(cell: str) -> bool:
    """Whether a cell was meant for a plain number, which a range or a date was not."""
    return _NUMBER.fullmatch(cell) is not None


def as_text(column: Any) -> np.ndarray:
    """Write a pandas column as a text file would have it: a day has no time, and NaN is blank."""
    shown = column.astype(str) if column.dtype.kind == "M" else column.astype(object)
    return np.array([str(cell).strip() for cell in np.where(column.isna(), "", shown)], object)


def to_numbers(
    cells: Iterable[str], decimal: str, name: str, place: Callable[[int], tuple[str, str | None]]
) -> list[float]:
    """Read the column `name`, which its library left as text.

    `place` gives a cell's line, and the name of that line's feature if features are in rows.
    """
    numbers = []
    for i, cell in enumerate(cells):
        if (number := parse_number(cell, decimal)) is None:
            line, feature = place(i)
            shown = cell.strip()[:40]
            options = [Option("missing", shown), Option("labels", feature or name)]
            options += [Option("ignore", feature) if feature else Option("ids", name)]
            remedy = Message(
                "correct it, or pass {}, {}, {} or {}", *options, Option("ignore", name)
            )
            if decimal == "." and re.fullmatch(r"[-+\d\s.]*,[-+\d.,eE]+", cell):
                template = "pass {} if that is a decimal comma, and remove thousands separators"
                remedy = Message(template, Option("decimal", ","))
            template = "{}: {!r} under {!r} is not a number: {}"
            raise ValueError(Message(template, line, shown, name, remedy))
        numbers.append(number)
    return numbers


@dataclass
class Sample:
    """The name and the first cells of a column, and its `kind` if the file states that."""

    name: str
    cells: tuple[str, ...]
    decimal: str
    kind: str | None = None  # "text" or "categories"

    @cached_property
    def numbers(self) -> np.ndarray:
        """The cells as numbers, with NaN for text."""
        return np.array([parse_number(cell, self.decimal) for cell in self.cells], dtype=float)

    @cached_property
    def is_words(self) -> bool:
        """Whether it holds words, such as "293T" or "18-25", and is not a flawed feature.

        A flawed feature has a word among numbers, or many amounts such as "12 kg".
        """
        if self.kind == "categories" or (self.kind == "text" and not self.is_fractional):
            return any(self.cells)
        values = {cell for cell in set(self.cells) if cell.lower() not in MISSING}
        if 2 * sum(map(is_number, values)) >= len(values):
            return False
        amounts = [found[1] for value in values if (found := _AMOUNT.fullmatch(value))]
        are_few = len(values) <= min(_MOST_DOSES, len(self.cells) / 2)
        return are_few or 2 * len(amounts) < len(values) or len(set(amounts)) > 1

    @property
    def is_boolean(self) -> bool:
        """Whether it holds only True and False."""
        return self.is_words and all(cell.lower() in _SPELLED for cell in self.cells)

    @property
    def is_distinct(self) -> bool:
        """Whether no cell is repeated."""
        return len(set(self.cells)) == len(self.cells)

    @property
    def is_fractional(self) -> bool:
        """Whether it holds numbers, and not only whole ones."""
        known = self.numbers[np.isfinite(self.numbers)]
        return bool((known != np.round(known)).any())
