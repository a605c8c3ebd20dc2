"""Decide from the top of a text table whether it has a header and what each column is for."""

import math
import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..._runtime import Message, Option
from .roles import ID, LABELS, MAYBE_ID, MAYBE_LABELS, ROW_NUMBERS, Roles, is_named, is_whole

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}


def parse_number(cell: str, decimal: str) -> float | None:
    """Return the number in a cell: NaN if it is marked as missing, None if it holds text."""
    if cell.strip().lower() in _MISSING:
        return math.nan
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


class Sample:
    """The name and the first cells of a column."""

    def __init__(self, name: str, cells: tuple[str, ...], decimal: str) -> None:
        self.name, self.cells, self.decimal = name, cells, decimal

    @cached_property
    def numbers(self) -> np.ndarray:
        """The cells as numbers, with NaN for text."""
        return np.array([parse_number(cell, self.decimal) for cell in self.cells], dtype=float)

    @property
    def is_words(self) -> bool:
        """Whether it holds only words: "12 kg", or a word among numbers, is a flawed feature."""
        filled = [cell for cell in self.cells if cell.lower() not in _MISSING]
        return bool(filled) and all(c[0].isalpha() and is_text(c, self.decimal) for c in filled)

    @property
    def is_distinct(self) -> bool:
        """Whether no cell is repeated."""
        return len(set(self.cells)) == len(self.cells)


def has_header(rows: list[list[str]], roles: Roles, decimal: str) -> bool:
    """Whether the first row names the columns; stop if it could as well be an object."""
    top, body = rows[0], rows[1:]
    if not body:
        return all(is_text(cell, decimal) for cell in top if cell)
    columns = list(zip(top, zip(*body, strict=True), strict=True))
    if is_named(top[0], MAYBE_ID) or any(
        name in (roles.ids, roles.labels, *roles.ignore)
        or is_named(name, ID)
        or is_named(name, LABELS)
        for name, cells in columns
        # "label 1" above "label 2" is a value.
        if is_text(name, decimal) and _stem(name) not in map(_stem, cells)
    ):
        return True
    numeric = [
        Sample(name, cells, decimal)
        for name, cells in columns
        if any(cells) and 2 * sum(is_text(cell, decimal) for cell in cells[:9]) <= len(cells[:9])
    ]
    if not numeric:
        return not any(name in cells for name, cells in columns if name)
    n_names = sum(is_text(column.name, decimal) for column in numeric)
    if 2 * n_names > sum(bool(column.name) for column in numeric):
        return True
    counting = [str(j) for j in range(len(top))]
    if len(top) > 1 and top[0] == "" and top[1:] in (counting[:-1], counting[1:]):
        return True
    if len(top) > 2 and top == counting and not all(is_whole(c.numbers) for c in numeric):
        return True
    if n_names or top == counting or _numbers_look_like_names(numeric, decimal):
        if not n_names and all(column.name in column.cells for column in numeric):
            return False
        raise ValueError(
            Message(
                "the first row ({!r}...) could be column names or an object: pass {} or {}",
                ", ".join(top[:4])[:60],
                Option("header", True),
                Option("header", False),
            )
        )
    return False


def _stem(cell: str) -> str:
    return re.sub(r"\d+", "", cell)


def _numbers_look_like_names(columns: list[Sample], decimal: str) -> bool:
    """Whether the first row is unlike the others in the way that years or wavelengths are."""
    columns = [column for column in columns if column.name]
    top = np.array([parse_number(column.name, decimal) for column in columns], dtype=float)
    if len(top) < 3 or not np.isfinite(top).all() or len(set(top)) < len(top):
        return False
    body = np.nan_to_num(np.array([column.numbers for column in columns]).T, posinf=0, neginf=0)
    if is_whole(top) and np.mean([is_whole(row) for row in body]) < 0.1:
        return True
    steps = np.sign(np.diff(top))
    in_order = abs(steps.sum()) == len(steps)
    outside = (top > body.max(axis=0)) | (top < body.min(axis=0))
    alike = (np.sign(np.diff(body)) == steps).all(axis=1)
    return bool(in_order and alike.mean() < 0.5 and (len(top) > 7 or outside.all()))


def sort_columns(
    columns: list[Sample], file_name: str, roles: Roles
) -> tuple[int | None, list[int], list[int]]:
    """Return the positions of the ID column, the label columns and the features."""
    given = {j: roles.given_to(column.name) for j, column in enumerate(columns)}
    free = {j: c for j, c in enumerate(columns) if not given[j] and (c.name or any(c.cells))}
    if columns[-1].name == str(len(columns)) and not any(columns[-1].cells):
        free.pop(len(columns) - 1, None)  # lines that end in a separator, and no header
    ids = [j for j, role in given.items() if role == "ids"]
    if not ids and roles.ids is not False:
        ids = _find_ids(free)
    if len(ids) > 1:
        first, second = (columns[j].name for j in ids[:2])
        raise ValueError(
            Message(
                "both {!r} and {!r} could hold the IDs: pass {} and {}, or the reverse",
                first,
                second,
                Option("ids", first),
                Option("ignore", second),
            )
        )
    free = {
        j: column
        for j, column in free.items()
        if j not in ids and column.name != ROW_NUMBERS[1] and (column.name or j > 0)
    }
    for j, column in free.items():
        if not column.name:
            raise ValueError(f"column {j + 1} has no name: name it, or remove rows above the names")

    labels = [j for j, role in given.items() if role == "labels"]
    if roles.labels == file_name and not labels:
        if len(free) != 1:
            raise ValueError(
                Message("it has {} columns: pass {} for one of them", len(free), Option("labels"))
            )
        labels = list(free)
        roles.found.add(file_name)
    elif roles.labels is not False:
        alone = file_name if len(free) == 1 and not labels else None
        found = [j for j, column in free.items() if _holds_labels(column, alone, roles)]
        free = {j: column for j, column in free.items() if j not in found}
        labels = found if roles.labels is None else labels
    return (ids[0] if ids else None), labels, [j for j in free if j not in labels]


def is_counting(cells: Sequence[str]) -> bool:
    """Whether the cells are the row numbers that pandas (from 0) or R (from 1) writes."""
    return any(all(cell == str(i) for i, cell in enumerate(cells, start)) for start in (0, 1))


def _find_ids(columns: dict[int, Sample]) -> list[int]:
    named = [
        j
        for j, column in columns.items()
        if is_named(column.name, ID) and not is_named(column.name, MAYBE_LABELS)
    ]
    if named or not columns:
        return named
    j, first = next(iter(columns.items()))
    if first.name in ROW_NUMBERS:
        rest = {k: column for k, column in columns.items() if k != j}
        return (_find_ids(rest) if is_counting(first.cells) else []) or [j]
    if first.is_distinct and first.is_words and not is_named(first.name, LABELS):
        return [j]
    for column in columns.values():
        if _may_hold_ids(column, is_first=column is first):
            raise ValueError(
                Message(
                    "column {!r} could be IDs or a feature: pass {}, or {} if there are no IDs",
                    column.name,
                    Option("ids", column.name),
                    Option("ids", False),
                )
            )
    return []


def _may_hold_ids(column: Sample, is_first: bool) -> bool:
    named = is_named(column.name, MAYBE_ID)
    if not (is_first or named) or not column.is_distinct or not is_whole(column.numbers):
        return False
    n = len(column.cells)
    padded = any(re.fullmatch(r"0\d+", cell) for cell in column.cells)
    # Among few rows, a feature's whole numbers often differ by chance.
    return named or padded or n >= 20 or (n > 2 and np.ptp(column.numbers) == n - 1)


def _holds_labels(column: Sample, file_name: str | None, roles: Roles) -> bool:
    """Whether a column holds labels; `file_name` is given if it is its file's only data."""
    names = [column.name] if file_name is None else [column.name, file_name]
    if any(is_named(name, LABELS) for name in names):
        return True
    likely = any(is_named(name, MAYBE_LABELS) for name in names)
    if not likely and file_name is None:
        return False
    if column.is_words:
        return True
    if roles.labels is None and is_whole(column.numbers) and not column.is_distinct:
        name = file_name or column.name
        raise ValueError(
            Message(
                "{!r} could be labels or a feature: pass {}, or {} if there are no labels",
                name,
                Option("labels", name),
                Option("labels", False),
            )
        )
    return False
