"""What a cell of a table holds: a number, a word or nothing."""

import math
import re
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from ..._runtime import Message, Option

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
_SPELLED = dict.fromkeys(MISSING, math.nan) | {"true": 1.0, "false": 0.0}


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


def to_numbers(
    cells: Iterable[str], decimal: str, place: Callable[[int], str], column: Callable[[int], str]
) -> list[float]:
    """Read a column that its library left as text; `place` and `column` locate a flawed cell."""
    numbers = []
    for i, cell in enumerate(cells):
        if (number := parse_number(cell, decimal)) is None:
            name = column(i)
            options = [Option(option, name) for option in ("ids", "labels", "ignore")]
            remedy = Message("correct it (empty if unknown), or pass {}, {} or {}", *options)
            if decimal == "." and re.fullmatch(r"[-+\d\s.]*,[-+\d.,eE]+", cell):
                template = "pass {} if that is a decimal comma, and remove thousands separators"
                remedy = Message(template, Option("decimal", ","))
            template = "{}: {!r} under {!r} is not a number: {}"
            raise ValueError(Message(template, place(i), cell.strip()[:40], name, remedy))
        numbers.append(number)
    return numbers


class Sample:
    """The name and the first cells of a column."""

    def __init__(self, name: str, cells: tuple[str, ...], decimal: str) -> None:
        self.name, self.cells, self.decimal = name, cells, decimal

    @cached_property
    def numbers(self) -> np.ndarray:
        """The cells as numbers, with NaN for text."""
        return np.array([parse_number(cell, self.decimal) for cell in self.cells], dtype=float)

    @cached_property
    def is_words(self) -> bool:
        """Whether it holds only words: "12 kg", or a word among numbers, is a flawed feature."""
        filled = (cell for cell in self.cells if cell.lower() not in MISSING)
        words = (c[0].isalpha() and (is_text(c, ".") or c.lower() in _SPELLED) for c in filled)
        return next(words, False) and all(words)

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
