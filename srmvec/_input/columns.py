"""What the cells of a data frame's columns hold, and how they become one matrix of numbers."""

import datetime
import re
import unicodedata
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from .._utils import require_memory
from .libraries import Table
from .matching import as_objects, take_rows
from .spelling import GAPS, normal_form, parse_number, parse_numbers, respell

NUMBERS = "numbers"
TEXT = "text"
CATEGORIES = "categories"
FLAWED = "numbers held as text"
VECTORS = "vectors"
DATES = "dates"

# What became of each column, row or line that is no plain feature, by its name.
Roles = dict[str, str]

MOST_LEVELS = 100  # text with more values than this is a name or a note, not a category
_MOST_DOSES = 10  # "5 mg" and "10 mg" are categories, but more amounts than this are measured
_CELLS_JUDGED = 1000
# Chinese and Japanese put no spaces between words, so two of their characters count as one.
UNSPACED = "\u3040-\u30ff\u4e00-\u9fff"
_WORD = re.compile(rf"[{UNSPACED}]{{2}}|[^\W\d_]\S*")
_DIGITS = r"[-+\N{MINUS SIGN}(]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\)?"
# With any separators, and also what a spreadsheet shows where it failed to compute one.
_NUMBER = re.compile(rf"{_DIGITS}|[-+]?inf(inity)?|#[a-z/0]+[!?]", re.IGNORECASE)
_AMOUNT = re.compile(rf"[-<>~$€£]*{_DIGITS}([^\d_]*)")  # "1053_at" is a probe

# Each scale has a pattern for each of its answers, from the lowest. An answer has the same rank
# whichever others occur, so that new objects need nothing from the fit.
_YES = "(agree|satisfied|likely)"
_NO = "(disagree|(dis|un)satisfied|unlikely)"
_SCALES = [
    [
        f"(strongly|very|extremely|completely|totally) {_NO}|{_NO} strongly",
        f"((moderately|mostly) )?{_NO}",
        f"(somewhat|slightly|mildly|tend to) {_NO}|{_NO} (somewhat|slightly|a little)",
        "neither.*|neutral|undecided",
        f"(somewhat|slightly|mildly|tend to) {_YES}|{_YES} (somewhat|slightly|a little)",
        f"((moderately|mostly) )?{_YES}",
        f"(strongly|very|extremely|completely|totally) {_YES}|{_YES} strongly",
    ],
    ["never", "rarely|seldom", "sometimes|occasionally", "(very )?often|usually", "always"],
    ["very (poor|bad)", "poor|bad", "fair|average", "good", "very good", "excellent"],
    ["not at all", "slightly|a little", "moderately|somewhat", "very|quite a bit", "extremely"],
]
_NO_ANSWER = re.compile(r"(i )?(don.?t|do not) know|not (applicable|sure)|prefer not .*|no answer")
ORDER = " < "  # between the levels in the name of a column of ranks: "size=S < M < L"


@dataclass
class Column:
    """A column's values: floats if its kind is NUMBERS, or else objects, with None for a gap.

    A kind that has no constant here is the name of a type that cannot be used. `dtype` is the type
    that the column had in its table.
    """

    name: str
    kind: str
    values: np.ndarray
    dtype: Any

    @cached_property
    def filled(self) -> np.ndarray:
        """The values without the gaps."""
        import pandas as pd

        return self.values[pd.notna(self.values)]

    @property
    def order(self) -> list[str]:
        """The levels, if they are ordered categories."""
        is_ordered = getattr(self.dtype, "ordered", False)
        return list(map(level_name, self.dtype.categories)) if is_ordered else []

    @cached_property
    def n_levels(self) -> int:
        """The number of different values."""
        return len(set(self.filled.tolist()))

    @property
    def is_distinct(self) -> bool:
        """Whether most rows have a value, and none is repeated."""
        return self.n_levels == len(self.filled) >= len(self.values) / 2

    @property
    def hardly_repeats(self) -> bool:
        """Whether its values occur less than twice on average."""
        return self.n_levels > max(1, len(self.filled) / 2)

    @property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers."""
        return self.kind == NUMBERS and is_whole(self.values)

    @property
    def is_counting(self) -> bool:
        """Whether it holds the row numbers that pandas (from 0) or R (from 1) writes."""
        return self.is_whole and self.filled[0] in (0, 1) and set(np.diff(self.filled)) <= {1}

    def is_prose(self, least_words: int = 2) -> bool:
        """Whether most cells hold several words, as "S12" and "12 kg" do not."""
        cells = self.filled[:_CELLS_JUDGED] if self.kind == TEXT else ()
        n_wordy = sum(len(_WORD.findall(str(cell)[:200])) >= least_words for cell in cells)
        return 2 * n_wordy > len(cells)


def are_numeric(table: Any) -> np.ndarray:
    """Mark the columns of a data frame that are stored as numbers."""
    return np.array([dtype.kind in "biuf" for dtype in table.dtypes.tolist()], bool)


def read_column(column: Any, gaps: Container[str], decimal: str | None) -> Column:
    """Return a pandas column as what it holds.

    `gaps` are the words for a missing value, in lower case. Only a file has a `decimal` mark.
    """
    if column.dtype.kind in "biuf":
        kind, values = NUMBERS, column.to_numpy(float, na_value=np.nan)
    elif column.dtype == "category" or "dictionary" in str(column.dtype):
        kind, values = CATEGORIES, cells_of(column, gaps)
    else:
        kind, values = _read_cells(cells_of(column, gaps), decimal, column.count())
    return Column(str(column.name), kind, values, column.dtype)


def _read_cells(cells: np.ndarray, decimal: str | None, n_written: int) -> tuple[str, np.ndarray]:
    """Return the kind and the values of a column of Python objects.

    In a data frame, text is read as numbers only if words for a missing value made it text. Then
    fewer cells are filled than were written.
    """
    filled = [cell for cell in cells if cell is not None]
    types = set(map(type, filled))
    for each in types:
        if issubclass(each, list | tuple | np.ndarray | set | dict):
            return VECTORS, cells
        if not issubclass(each, str | Real | Decimal | np.bool_):
            return DATES if issubclass(each, datetime.date) else each.__name__, cells
    if not any(issubclass(each, str) for each in types):
        return NUMBERS, cells.astype(float)

    top = [str(cell)[:100] for cell in filled[:_CELLS_JUDGED]]
    are_truths = decimal and not parse_numbers(top, decimal)[1].any()
    if not (are_truths or _are_numbers(top)):
        return TEXT, cells
    numbers, are_words = parse_numbers(cells, decimal or ".")
    if are_words.any() or not (decimal or len(filled) < n_written):
        return FLAWED, cells
    return NUMBERS, numbers


def cells_of(column: Any, gaps: Container[str]) -> np.ndarray:
    """Return a pandas column as objects, with None for a gap or for one of the words `gaps`."""
    return as_objects(
        None if isinstance(cell, str) and cell.strip().lower() in gaps else cell
        for cell in np.where(column.isna(), None, column.astype(object))
    )


def _are_numbers(cells: list[str]) -> bool:
    """Whether the cells were meant for numbers, as "12 kg" was, and "293T" or "18-25" were not."""
    values = {cell.strip() for cell in cells if cell.lower() not in GAPS | {"none"}}
    if 2 * sum(bool(_NUMBER.fullmatch(value)) for value in values) > len(values):
        return True
    units = [found[1] for value in values if (found := _AMOUNT.fullmatch(value))]
    are_few = len(values) <= min(_MOST_DOSES, len(cells) / 2)
    return not are_few and 2 * len(units) >= len(values) and len(set(units)) == 1


def select(table: Any, positions: list[int]) -> Any:
    """Return some columns of a data frame. If only text is left out, they are not copied."""
    is_kept = are_numeric(table)
    is_kept[positions] = True
    if not np.array_equal(positions, np.flatnonzero(is_kept)):
        return table.iloc[:, positions]
    part = table.copy(deep=False)
    part.columns = range(table.shape[1])
    for j in np.flatnonzero(~is_kept):
        del part[j]  # before pandas 3, `iloc` and `drop` would copy the rest
    part.columns = table.columns if is_kept.all() else table.columns[is_kept]
    return part


def encode(table: Any, positions: list[int], columns: dict[int, Column], roles: Roles) -> Table:
    """Return some columns as one matrix, with ranks or indicators in place of categories.

    `columns` has at least those of them that are not stored as numbers.
    """
    import pandas as pd

    made = {}
    categories = {}
    widths = np.ones(table.shape[1], int)
    variables = np.full(table.shape[1], -1)
    for j, column in columns.items():
        name = column.name
        derived = {"": column.values}
        if column.kind != NUMBERS:
            categories[name] = as_objects(map(level_name, column.values))
            cells = [cell or "" for cell in respell(categories[name], like=column.order)]
            if len(set(cells)) < len(set(categories[name])):
                roles[name] = "respelled"
            levels = sorted(set(cells) - {""})  # so that the order of the rows does not matter
            if ranked := _as_ranks(levels, column.order):
                roles[name] = "ranks"
            elif levels:
                widths[j] = len(levels)
                variables[j] = variables.max() + 1
            size = 8 * len(table) * int(widths.sum())
            require_memory(size, "a table with categories", "pass sparse columns as a view apart")
            derived = derive(cells, ranked or levels or [""])
        if column.dtype.kind not in "biuf":
            named = {f"{name}={level}" if level else name: derived[level] for level in derived}
            made[j] = pd.DataFrame(named, table.index)
    parts = []
    for is_made, group in groupby(positions, made.__contains__) if made else ():
        run = list(group)
        parts += [made[j] for j in run] if is_made else [table.iloc[:, run]]
    encoded = pd.concat(parts, axis=1) if made else select(table, positions)
    matrix = as_matrix(encoded)
    if (variables < 0).all():
        return Table(matrix, None, encoded.columns, None, categories)
    variables = np.repeat(variables[positions], widths[positions])
    return Table(as_dense(matrix), None, encoded.columns, variables, categories)


def as_matrix(table: Any) -> Any:
    """Return columns of numbers as they are stored, or as one sparse matrix if most are sparse."""
    import pandas as pd

    distinct = set(table.dtypes)
    if all(isinstance(dtype, np.dtype) for dtype in distinct):
        return table.to_numpy(None if len(distinct) == 1 else float)
    fills = [getattr(dtype, "fill_value", None) for dtype in table.dtypes]
    zeros = pd.SparseDtype(float, 0)
    if 2 * fills.count(0) > len(fills):
        return table.astype(zeros).sparse.to_coo()
    is_gappy = [fill != fill for fill in fills]
    if (
        2 * sum(is_gappy) <= len(fills)
        or table.loc[:, is_gappy].dropna(how="all").sparse.density >= 0.5
    ):
        return table.to_numpy(float, na_value=np.nan)
    # From pandas 3, a frame that is made of a sparse matrix shows its zeros as NaN.
    matrix = table.fillna(0).astype(zeros).sparse.to_coo()
    are_counts = is_whole(matrix.data) and 3 * (matrix.data == 1).sum() > matrix.nnz
    if not are_counts or matrix.count_nonzero() < table.count().sum():
        raise ValueError(
            "its sparse columns are mostly their fill value, NaN, which may stand for zero: pass "
            ".fillna(0) if it does, or .sparse.to_dense() if those values are unknown"
        )
    return matrix


def _as_ranks(levels: list[str], order: list[str]) -> list[str]:
    """Return the one level by which `derive` makes ranks, or none if there is no order."""
    answers = [level for level in levels if not _NO_ANSWER.fullmatch(normal_form(level))]
    have_ranks = answers and all(np.isfinite(_plain_rank(answer)) for answer in answers)
    if have_ranks and (order or (len(levels) > 2 and not any(map(_NUMBER.fullmatch, levels)))):
        return [""]
    return [ORDER.join(order)] if order and ORDER not in "".join(order) else []


def derive(cells: list[str], levels: list[str]) -> dict[str, np.ndarray]:
    """Return the column that each level stands for, by one rule in a fit and for new objects.

    A level by itself may stand for ranks: "S < M < L" for those that it lists, and "" for those of
    numbers or of the answers of a scale. Any other stands for its indicator.
    """
    distinct, codes = np.unique(cells, return_inverse=True)
    first = levels[0]
    if len(levels) > 1 or (first and ORDER not in first):
        return {x: np.where(distinct == "", np.nan, distinct == x)[codes] for x in levels}
    order = {level: rank for rank, level in enumerate(first.split(ORDER), 1)}
    ranks = [order.get(cell, np.nan) if first else _plain_rank(cell) for cell in distinct]
    return {first: np.array(ranks, float)[codes]}


def _plain_rank(level: str) -> float:
    for scale in _SCALES:
        for rank, pattern in enumerate(scale, 1):
            if re.fullmatch(rf"(\d\W+)?({pattern})", normal_form(level)):  # as "4 - Agree" too
                return rank
    number = parse_number(level)
    return np.nan if number is None else number


def level_name(value: Any) -> str:
    """Write a category as text, which is empty if it is missing. 2.0 is 2, and True is 1."""
    if isinstance(value, bool | np.bool_ | float | np.floating):
        return "" if np.isnan(value) else str(int(value) if float(value).is_integer() else value)
    return "" if value is None else str(value)


def as_text(column: Any) -> np.ndarray:
    """Write a pandas column as a text file would have it: a day has no time, and NaN is blank."""
    shown = column.astype(str) if column.dtype.kind == "M" else column.astype(object)
    cells = np.where(column.isna(), "", shown)
    texts = [level_name(cell) if isinstance(cell, float) else str(cell) for cell in cells]
    return np.array([unicodedata.normalize("NFC", text.strip()) for text in texts], object)


def stack_vectors(column: Column) -> np.ndarray:
    """Return a column of vectors as a matrix, with a row of NaN where one is null or empty."""
    is_there = np.array([hasattr(cell, "__len__") and len(cell) > 0 for cell in column.values])
    with suppress(TypeError, ValueError):
        vectors = np.stack(column.values[is_there])
        if vectors.ndim == 2 and vectors.dtype.kind in "biufO":
            vectors = vectors.astype(float) if vectors.dtype == object else vectors
            return take_rows(vectors, np.where(is_there, is_there.cumsum() - 1, -1))
    raise ValueError(f"{column.name!r} holds lists that are not numbers, or differ in length")


def as_dense(matrix: Any) -> np.ndarray:
    """Return a matrix as an array."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def is_whole(values: np.ndarray) -> bool:
    """Whether there are numbers in `values` other than NaN, and all of them are whole."""
    known = values[~np.isnan(values)]
    return known.size > 0 and bool((known == np.round(known)).all())
