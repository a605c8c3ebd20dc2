"""What the cells of a data frame's columns hold, and how they become one matrix of numbers."""

import datetime
import re
import sys
from collections.abc import Container, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._utils import require_memory
from .libraries import Table, is_columnar
from .matching import as_objects
from .spelling import GAPS, normal_form, parse_number, parse_numbers, respell

NUMBERS = "numbers"
TEXT = "text"
CATEGORIES = "categories"
FLAWED = "numbers held as text"
VECTORS = "vectors"
DATES = "dates"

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
        f"(moderately )?{_NO}",
        f"(somewhat|slightly|tend to) {_NO}|{_NO} (somewhat|slightly|a little)",
        "neither.*|neutral|undecided",
        f"(somewhat|slightly|tend to) {_YES}|{_YES} (somewhat|slightly|a little)",
        f"(moderately )?{_YES}",
        f"(strongly|very|extremely|completely|totally) {_YES}|{_YES} strongly",
    ],
    ["never", "rarely|seldom", "sometimes|occasionally", "(very )?often|usually", "always"],
    ["very (poor|bad)", "poor|bad", "fair|average", "good", "very good", "excellent"],
]
_NO_ANSWER = re.compile(r"(i )?(don.?t|do not) know|not (applicable|sure)|prefer not .*|no answer")
ORDER = " < "  # between the levels in the name of a column of ranks: "size=S < M < L"


@dataclass
class Column:
    """A column's values: floats if its kind is NUMBERS, or else objects, with None for a gap.

    A kind that has no constant here is the name of a type that cannot be used. `order` has the
    levels of ordered categories.
    """

    name: str
    kind: str
    values: np.ndarray
    order: Sequence[Any] = ()

    @cached_property
    def filled(self) -> np.ndarray:
        """The values without the gaps."""
        if self.kind == NUMBERS:
            return self.values[~np.isnan(self.values)]
        return self.values[[cell is not None for cell in self.values]]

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


class Frame(NamedTuple):
    """A data frame of any library, taken apart.

    The columns of a numeric type are one matrix, `numbers`, and stand at the positions `places`.
    The `others` are by position. `types` has NumPy's letter for the type of each column.
    """

    names: list[str]
    types: np.ndarray
    numbers: Any
    places: np.ndarray
    others: dict[int, Column]

    @property
    def worded(self) -> set[int]:
        """The positions of the columns that do not hold numbers."""
        return {j for j, column in self.others.items() if column.kind != NUMBERS}

    def column(self, j: int) -> Column:
        """Return any one column."""
        if j in self.others:
            return self.others[j]
        values = as_dense(self.numbers[:, [self.places.searchsorted(j)]])
        return Column(self.names[j], NUMBERS, values.astype(float).ravel())

    def matrix(self, positions: list[int]) -> Any:
        """Return the columns of numbers among `positions`, if possible without a copy."""
        worded = self.worded
        numeric = [j for j in positions if j not in worded]
        parsed = {k: self.others[j].values for k, j in enumerate(numeric) if j in self.others}
        own = self.places.searchsorted([j for j in numeric if j not in self.others])
        are_all = np.array_equal(own, range(len(self.places)))
        return _with_columns(self.numbers if are_all else self.numbers[:, own], parsed)


def take_apart(table: Any, gaps: Container[str], decimal: str | None) -> Frame:
    """Take apart a pandas, Polars or Arrow table.

    `gaps` are the words for a missing value, in lower case. A table from a file has a `decimal`
    mark, and there text may stand for numbers.
    """
    if is_columnar(table):
        return _take_apart_columnar(table, gaps)
    names = list(map(str, table.columns))
    types = np.array([dtype.kind for dtype in table.dtypes], "U1")
    is_numeric = np.isin(types, list("biuf"))
    others = {}
    for j in np.flatnonzero(~is_numeric).tolist():
        column = table.iloc[:, j]
        cells = cells_of(column, gaps)
        if column.dtype == "category" or "dictionary" in str(column.dtype):
            order = column.dtype.categories if getattr(column.dtype, "ordered", False) else ()
            others[j] = Column(names[j], CATEGORIES, cells, order)
        else:
            others[j] = _read_cells(names[j], cells, decimal, column.count())
    numbers = _pandas_numbers(table.iloc[:, is_numeric] if others else table)
    return Frame(names, types, numbers, np.flatnonzero(is_numeric), others)


def cells_of(column: Any, gaps: Container[str] = ()) -> np.ndarray:
    """Return a pandas column as objects, with None for a gap or for one of the words `gaps`."""
    return _blanked(np.where(column.isna(), None, column.astype(object)), gaps)


def _blanked(cells: Any, gaps: Container[str]) -> np.ndarray:
    return as_objects(
        None if isinstance(x, str) and x.strip().lower() in gaps else x for x in cells
    )


def _take_apart_columnar(table: Any, gaps: Container[str]) -> Frame:
    import narwhals as nw

    frame = nw.from_native(table, eager_only=True)
    types = np.full(len(frame.columns), "O")
    plain = []
    others = {}
    for j, column in enumerate(frame.iter_columns()):
        if column.dtype.is_integer() or column.dtype.is_float():
            plain.append(column.to_numpy())
            types[j] = plain[-1].dtype.kind
            continue
        are_vectors = column.dtype in (nw.List, nw.Array)  # which take less room as arrays
        cells = _blanked(column.to_native().to_numpy() if are_vectors else column.to_list(), gaps)
        if column.dtype in (nw.Categorical, nw.Enum):
            others[j] = Column(column.name, CATEGORIES, cells)
        else:
            others[j] = _read_cells(column.name, cells, None, column.count())
    numbers = np.array(plain, float).reshape(len(plain), len(frame)).T
    return Frame(frame.columns, types, numbers, np.flatnonzero(types != "O"), others)


def _pandas_numbers(table: Any) -> Any:
    """Return columns of numbers as they are stored, or as one sparse matrix if most are sparse."""
    dtypes = table.dtypes.tolist()
    distinct = set(dtypes)
    if all(isinstance(dtype, np.dtype) for dtype in distinct):
        return table.to_numpy(None if len(distinct) == 1 else float)
    fills = [getattr(dtype, "fill_value", None) for dtype in dtypes]
    zeros = sys.modules["pandas"].SparseDtype(float, 0)
    if 2 * fills.count(0) > len(fills):
        return table.astype(zeros).sparse.to_coo().tocsc()
    if not all(fill != fill for fill in fills) or table.dropna(how="all").sparse.density >= 0.5:
        return table.to_numpy(float, na_value=np.nan)
    # From pandas 3, a frame that is made of a sparse matrix shows its zeros as NaN.
    matrix = table.fillna(0).astype(zeros).sparse.to_coo().tocsc()
    are_counts = is_whole(matrix.data) and 3 * (matrix.data == 1).sum() > matrix.nnz
    if not are_counts or matrix.count_nonzero() < table.count().sum():
        raise ValueError(
            "its sparse columns are mostly their fill value, NaN, which may stand for zero: pass "
            ".fillna(0) if it does, or .sparse.to_dense() if those values are unknown"
        )
    return matrix


def _read_cells(name: str, cells: np.ndarray, decimal: str | None, n_written: int) -> Column:
    """Return a column of Python objects as what they hold.

    In a data frame, text is read as numbers only if words for a missing value made it text. Then
    fewer cells are filled than were written.
    """
    filled = [cell for cell in cells if cell is not None]
    types = set(map(type, filled))
    for each in types:
        if issubclass(each, list | tuple | np.ndarray):
            return Column(name, VECTORS, cells)
        if not issubclass(each, str | Real | Decimal | np.bool_):
            return Column(name, DATES if issubclass(each, datetime.date) else each.__name__, cells)
    if not any(issubclass(each, str) for each in types):
        return Column(name, NUMBERS, cells.astype(float))

    top = [str(cell)[:100] for cell in filled[:_CELLS_JUDGED]]
    are_truths = decimal and not parse_numbers(top, decimal)[1].any()
    if not (are_truths or _are_numbers(top)):
        return Column(name, TEXT, cells)
    numbers, are_words = parse_numbers(cells, decimal or ".")
    if are_words.any() or not (decimal or len(filled) < n_written):
        return Column(name, FLAWED, cells)
    return Column(name, NUMBERS, numbers)


def _are_numbers(cells: list[str]) -> bool:
    """Whether the cells were meant for numbers, as "12 kg" was, and "293T" or "18-25" were not."""
    values = {cell.strip() for cell in cells if cell.lower() not in GAPS | {"none"}}
    if 2 * sum(bool(_NUMBER.fullmatch(value)) for value in values) > len(values):
        return True
    units = [found[1] for value in values if (found := _AMOUNT.fullmatch(value))]
    are_few = len(values) <= min(_MOST_DOSES, len(cells) / 2)
    return not are_few and 2 * len(units) >= len(values) and len(set(units)) == 1


def encode(frame: Frame, positions: list[int], fitting: bool, roles: dict[str, str]) -> Table:
    """Return some columns as one matrix, with ranks or indicators in place of categories.

    New objects, which are not for `fitting`, only get indicators: see `fitted_columns`.
    """
    worded = frame.worded
    numbers = frame.matrix(positions)
    names: list[str] = []
    added = {}
    indicators = {}
    for j in positions:
        name = frame.names[j]
        if j not in worded:
            names.append(name)
            continue
        written = list(map(level_name, frame.others[j].values))
        order = list(map(level_name, frame.others[j].order))
        cells = [cell or "" for cell in respell(written, like=order)] if fitting else written
        if len(set(cells)) < len(set(written)):
            roles[name] = "respelled"
        levels = sorted(set(cells) - {""})  # so that the order of the rows does not matter
        size = 8 * len(cells) * (len(names) + len(levels) + numbers.shape[1])
        require_memory(size, "a table with categories", "pass sparse columns as a view apart")
        if fitting and levels and (ranked := _as_ranks(levels, order)):
            roles[name] = "ranks"
            levels = ranked
        elif levels:
            indicators[name] = slice(len(names), len(names) + len(levels))
        for level, values in derive(cells, levels or [""]).items():
            added[len(names)] = values
            names.append(f"{name}={level}" if level else name)
    matrix = _with_columns(as_dense(numbers) if indicators else numbers, added)
    return Table(matrix, None, np.array(names, str), indicators)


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
            if re.fullmatch(pattern, normal_form(level)):
                return rank
    number = parse_number(level)
    return np.nan if number is None else number


def level_name(value: Any) -> str:
    """Write a category as text, which is empty if it is missing. 2.0 is 2, and True is 1."""
    if isinstance(value, bool | np.bool_ | float | np.floating):
        return "" if np.isnan(value) else str(int(value) if float(value).is_integer() else value)
    return "" if value is None else str(value)


def stack_vectors(column: Column) -> np.ndarray:
    """Return a column of vectors as a matrix, with a row of NaN where one is null or empty."""
    rows = [i for i, cell in enumerate(column.values) if hasattr(cell, "__len__") and len(cell)]
    try:
        values = np.array(column.values[rows].tolist())
        values = values.astype(float) if values.dtype == object else values
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise ValueError(f"{column.name!r} holds lists that are not numbers, or differ in length")
    shape = len(column.values), values.shape[1]
    matrix = np.full(shape, np.nan, np.result_type(values, np.float32))
    matrix[rows] = values
    return matrix


def _with_columns(matrix: Any, columns: dict[int, np.ndarray]) -> Any:
    """Return a matrix with further columns, which end up at the given positions."""
    if not columns:
        return matrix
    width = matrix.shape[1] + len(columns)
    rest = np.delete(np.arange(width), list(columns))
    if sparse.issparse(matrix):
        joined = sparse.hstack([matrix, np.column_stack(list(columns.values()))], format="csc")
        return joined[:, np.argsort([*rest, *columns])]
    joined = np.empty((len(matrix), width), order="F")
    joined[:, rest] = matrix
    for j, values in columns.items():
        joined[:, j] = values
    return joined


def as_dense(matrix: Any) -> np.ndarray:
    """Return a matrix as an array."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def is_whole(values: np.ndarray) -> bool:
    """Whether there are numbers in `values` other than NaN, and all of them are whole."""
    known = values[~np.isnan(values)]
    return known.size > 0 and bool((known == np.round(known)).all())
