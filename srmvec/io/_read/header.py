"""Decide which of a table's first rows are notes, and whether the next names the columns."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from ..._utils import Message, Option
from .cells import Sample, is_text, parse_number
from .roles import ID, LABELS, MAYBE_ID, Request, is_counting, is_named, is_whole

_MOST_JUDGED = 500  # columns
MARKS = ("#", "!")  # of notes


def is_remark(row: list[str], width: int, decimal: str) -> bool:
    """Whether a row is marked as a note, which "#1,2.5" and "#N/A,2.5" are not."""
    could_be_data = len(row) == width and not all(is_text(cell, decimal) for cell in row if cell)
    return bool(re.match(r"!|#( |#|$)", row[0])) or (row[0][:1] == "#" and not could_be_data)


def count_notes(rows: list[list[str]], width: int, sep: str, request: Request) -> tuple[int, bool]:
    """Count the comments and titles above a table, and say if its header is a comment too."""
    rows, decimal = [[*row] for row in rows], request.decimal
    filled = [[cell for cell in row if cell] for row in rows]

    def is_title(row: list[str], cells: list[str]) -> bool:
        most = max(map(len, filled))
        is_sparse = 2 * len(cells) <= most and not (len(row) == 2 and not row[0])
        return (is_sparse or len(row) not in (width - 1, width)) and is_text(cells[0], decimal)

    def count(is_note: Callable[[list[str]], bool]) -> int:
        rest = (i for i, row in enumerate(rows) if not (is_note(row) or is_title(row, filled[i])))
        return next(rest, 0)

    def is_comment(row: list[str]) -> bool:
        return is_remark(row, width, decimal)

    # Above a row of names, every marked line is a note, whatever it holds.
    if (k := count(lambda row: row[0].startswith(MARKS))) and _are_names(
        rows[k], rows[k + 1 :], decimal
    ):
        return k, False
    k = count(is_comment)
    if not k or _are_names(rows[k], rows[k + 1 :], decimal):
        return k, False
    # With no names below, the last comment may hold them, and only a plain title can go.
    last = rows[k - 1][rows[k - 1][0] == "#" and sep == " " :]
    if is_comment(rows[k - 1]) and len(last) == width and 2 * sum(map(bool, last)) > width:
        return (k, False) if request.header is False else (k - 1, True)
    for i, row in enumerate(rows[:k]):
        is_plain = len(filled[i]) == 1 and (" " in filled[i][0] or len(row) < width - 1)
        if not (is_comment(row) or is_plain):
            return i, False
    return k, False


def _are_names(top: list[str], body: list[list[str]], decimal: str) -> bool:
    if any(row[0] for row in body) and (not top[0] or is_named(top[0], ID)):
        return True
    is_like_data = any(top[-1] and top[-1] == row[-1] for row in body) or any(
        _stem(top[0]) == _stem(row[0]) for row in body
    )
    return not is_like_data and all(is_text(cell, decimal) for cell in top[:_MOST_JUDGED] if cell)


def has_header(rows: Sequence[Sequence[str]], request: Request, is_marked: bool) -> bool:
    """Whether the first row names the columns; stop if it could as well be an object."""
    if request.header is not None or is_marked:
        return request.header is not False
    decimal = request.decimal
    judged = zip(*(row[:_MOST_JUDGED] for row in rows), strict=True)
    columns = [Sample(cells[0], cells[1:], decimal) for cells in judged if any(cells)]
    top, first = [column.name for column in columns], columns[0]
    if len(rows) == 1:
        return all(is_text(cell, decimal) for cell in top)
    if is_named(top[0], MAYBE_ID) or any(
        request.names(c.name) or is_named(c.name, ID) or is_named(c.name, LABELS)
        for c in columns
        # "label 1" above "label 2" is a value.
        if is_text(c.name, decimal) and _stem(c.name) not in map(_stem, c.cells)
    ):
        return True
    numeric = [
        c
        for c in columns
        if any(c.cells) and 2 * sum(is_text(x, decimal) for x in c.cells[:9]) <= len(c.cells[:9])
    ]
    if not numeric:
        return not any(column.name in column.cells for column in columns if column.name)
    n_names = sum(is_text(column.name, decimal) for column in numeric)
    counting = [str(j) for j in range(len(top))]
    has_corner = len(top) > 1 and not top[0] and all(first.cells)
    if (
        2 * n_names > sum(bool(column.name) for column in numeric)
        or (has_corner and (first not in numeric or is_counting(first.cells)))
        or (has_corner and top[1:] in (counting[:-1], counting[1:]))
        or (len(top) > 2 and top == counting and any(c.is_fractional for c in numeric))
    ):
        return True
    if not n_names and all(column.name in column.cells for column in numeric):
        return False
    stems = set(map(_stem, first.cells))  # "Mouse" above "m1" and "m2"
    is_odd = first not in numeric and 2 * len(stems) <= len(set(first.cells))
    is_odd = is_odd and _stem(first.name) not in stems
    if n_names or top == counting or is_odd or _numbers_look_like_names(numeric, decimal):
        template = "the first row ({!r}...) could be column names or an object: pass {} or {}"
        options = Option("header", True), Option("header", False)
        raise ValueError(Message(template, ", ".join(top[:4])[:60], *options))
    return False


def _stem(cell: str) -> str:
    return re.sub(r"\d+", "", cell)


def _numbers_look_like_names(columns: list[Sample], decimal: str) -> bool:
    """Whether the first row is unlike the others in the way that years or masses are."""
    columns = [column for column in columns if column.name]
    top = np.array([parse_number(column.name, decimal) for column in columns], dtype=float)
    if len(top) < 2 or not np.isfinite(top).all() or len(set(top)) < len(top):
        return False
    body = np.nan_to_num(np.array([column.numbers for column in columns]).T, posinf=0, neginf=0)
    beyond = np.maximum(top - body.max(axis=0), body.min(axis=0) - top)
    if len(body) >= 10 and np.mean(beyond > np.ptp(body, axis=0)) > 0.5:
        return True
    steps = np.sign(np.diff(top))
    alike = (np.sign(np.diff(body)) == steps).all(axis=1)
    in_order = abs(steps.sum()) == len(steps) and alike.mean() < 0.5
    only_whole = is_whole(top) and np.mean([is_whole(row) for row in body]) < 0.1
    return len(top) > 2 and bool(only_whole or (in_order and (len(top) > 7 or (beyond > 0).all())))
