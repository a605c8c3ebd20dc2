"""What the cells of a data frame's columns hold, and how they become one matrix of numbers."""

import datetime
import re
import sys
from collections.abc import Container, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice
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
_POLES = [("agree", "disagree"), ("satisfied", "(dis|un)satisfied"), ("likely", "unlikely")]
_SCALES = [
    [
        f"(strongly|very|extremely|completely|totally) {no}|{no} strongly",
        f"(moderately )?{no}",
        f"(somewhat|slightly|tend to) {no}|{no} (somewhat|slightly|a little)",
        "neither.*|neutral|undecided",
        f"(somewhat|slightly|tend to) {yes}|{yes} (somewhat|slightly|a little)",
        f"(moderately )?{yes}",
        f"(strongly|very|extremely|completely|totally) {yes}|{yes} strongly",
    ]
    for yes, no in _POLES
] + [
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
    `is_integer` tells which of them have a type of whole numbers. The `others` are by position.
    """

    names: list[str]
    numbers: Any
    places: np.ndarray
    is_integer: np.ndarray
    others: dict[int, Column]

    def column(self, j: int) -> Column:
        """Return any one column."""
        if j in self.others:
            return self.others[j]
        return Column(self.names[j], NUMBERS, as_dense(self.matrix([j])).astype(float).ravel())

    def matrix(self, positions: list[int]) -> Any:
        """Return some columns of numbers, without a copy if they are all those in `numbers`."""
        if not self.others and positions == self.places.tolist():
            return self.numbers
        parsed = {k: self.others[j].values for k, j in enumerate(positions) if j in self.others}
        own = np.searchsorted(self.places, [j for j in positions if j not in self.others])
        is_whole_matrix = np.array_equal(own, np.arange(len(self.places)))
        return _with_columns(self.numbers if is_whole_matrix else self.numbers[:, own], parsed)


def take_apart(table: Any, gaps: Container[str], decimal: str | None) -> Frame:
    """Take apart a pandas, Polars or Arrow table.

    `gaps` are the words for a missing value, in lower case. A table from a file has a `decimal`
    mark, and there text may stand for numbers.
    """
    if is_columnar(table):
        return _take_apart_columnar(table, gaps, decimal)
    names = list(map(str, table.columns.tolist()))
    kinds = np.array([dtype.kind for dtype in table.dtypes.tolist()], "U1")
    is_numeric = np.isin(kinds, list("biuf"))
    others = {}
    for j in np.flatnonzero(~is_numeric).tolist():
        column = table.iloc[:, j]
        cells = cells_of(column)
        if column.dtype == "category" or "dictionary" in str(column.dtype):
            order = column.dtype.categories if getattr(column.dtype, "ordered", False) else ()
            others[j] = Column(names[j], CATEGORIES, blanked(cells, gaps), order)
        else:
            others[j] = read_cells(names[j], cells, gaps, decimal)
    numbers = _pandas_numbers(table.iloc[:, is_numeric] if others else table)
    return Frame(names, numbers, np.flatnonzero(is_numeric), kinds[is_numeric] != "f", others)


def cells_of(column: Any) -> np.ndarray:
    """Return a pandas column as objects, with None for a gap."""
    cells = column.to_numpy(object, copy=True)
    cells[column.isna().to_numpy()] = None
    return cells


def _take_apart_columnar(table: Any, gaps: Container[str], decimal: str | None) -> Frame:
    import narwhals as nw

    frame = nw.from_native(table, eager_only=True)
    plain = {}
    others = {}
    for j, column in enumerate(frame.iter_columns()):
        if column.dtype.is_integer() or column.dtype.is_float():
            plain[j] = column.to_numpy()
        elif column.dtype in (nw.Categorical, nw.Enum):
            others[j] = Column(column.name, CATEGORIES, blanked(column.to_list(), gaps))
        else:  # as arrays, vectors take less room than as lists
            are_vectors = column.dtype in (nw.List, nw.Array)
            cells = column.to_native().to_numpy() if are_vectors else column.to_list()
            others[j] = read_cells(column.name, as_objects(cells), gaps, decimal)
    numbers = np.array(list(plain.values()), float).reshape(len(plain), len(frame)).T
    is_integer = np.array([values.dtype.kind != "f" for values in plain.values()], bool)
    return Frame(frame.columns, numbers, np.array(list(plain), int), is_integer, others)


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


def read_cells(name: str, cells: np.ndarray, gaps: Container[str], decimal: str | None) -> Column:
    """Return a column of Python objects as what they hold."""
    types = set(map(type, cells)) - {type(None)}
    if any(issubclass(each, list | tuple | np.ndarray) for each in types):
        return Column(name, VECTORS, cells)
    for each in types:
        if not issubclass(each, str | Real | Decimal | np.bool_):
            return Column(name, DATES if issubclass(each, datetime.date) else each.__name__, cells)
    if not any(issubclass(each, str) for each in types):
        return Column(name, NUMBERS, cells.astype(float))

    values = blanked(cells, gaps)
    top = [str(cell)[:100] for cell in islice((x for x in values if x is not None), _CELLS_JUDGED)]
    are_truths = decimal and all(parse_number(cell, decimal) is not None for cell in top)
    if not (are_truths or _are_numbers(top)):
        return Column(name, TEXT, values)
    numbers, are_words = parse_numbers(values, decimal or ".")
    if are_words.any() or not (decimal or (values != cells).any()):
        return Column(name, FLAWED, values)
    return Column(name, NUMBERS, numbers)


def blanked(cells: Any, gaps: Container[str]) -> np.ndarray:
    """Return the cells with None for each word that stands for a missing value."""
    return as_objects(None if str(cell).strip().lower() in gaps else cell for cell in cells)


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
    worded = {j for j, column in frame.others.items() if column.kind != NUMBERS}
    numbers = frame.matrix([j for j in positions if j not in worded])
    names: list[str] = []
    added = {}
    indicators = {}
    for j in positions:
        name = frame.names[j]
        if j not in worded:
            names.append(name)
            continue
        column = frame.others[j]
        written = cells = [level_name(cell) for cell in column.values]
        if fitting:
            cells = [cell or "" for cell in respell(cells, like=map(level_name, column.order))]
        if len(set(cells)) < len(set(written)):
            roles[name] = "respelled"
        levels = sorted(set(filter(None, cells)))  # so that the order of the rows does not matter
        size = 8 * len(cells) * (len(names) + len(levels) + numbers.shape[1])
        require_memory(size, "a table with categories", "pass sparse columns as a view apart")
        ranked = _ranks(column, levels) if fitting and levels else None
        if ranked or not levels:
            title, ranks = ranked or (name, {})
            added[len(names)] = np.array([ranks.get(cell, np.nan) for cell in cells])
            names.append(title)
            roles |= {name: "ranks"} if ranked else {}
            continue
        indicators[name] = slice(len(names), len(names) + len(levels))
        found = np.array(cells)
        for level in levels:
            added[len(names)] = np.where(found == "", np.nan, found == level)
            names.append(f"{name}={level}")
    matrix = _with_columns(as_dense(numbers) if indicators else numbers, added)
    return Table(matrix, None, np.array(names, str), indicators)


def _ranks(column: Column, levels: list[str]) -> tuple[str, dict[str, float]] | None:
    """Return the name of a column of ranks and each level's rank, if the levels have an order."""
    order = [level_name(level) for level in column.order]
    ranks = plain_ranks(levels)
    is_by_words = ranks and not any(_NUMBER.fullmatch(level) for level in levels)
    if ranks and (order or (is_by_words and len(levels) > 2)):
        return column.name, ranks
    if order:
        return f"{column.name}={ORDER.join(order)}", {x: rank for rank, x in enumerate(order, 1)}
    return None


def plain_ranks(levels: list[str]) -> dict[str, float]:
    """Return the ranks of levels that are numbers or the answers of one scale, or else nothing."""
    numbers, are_words = parse_numbers(levels, ".")
    if not are_words.any():
        return dict(zip(levels, numbers, strict=True))
    answers = [level for level in levels if not _NO_ANSWER.fullmatch(normal_form(level))]
    for scale in _SCALES:
        ranks = {
            level: float(rank)
            for level in answers
            for rank, pattern in enumerate(scale, 1)
            if re.fullmatch(pattern, normal_form(level))
        }
        if len(ranks) == len(answers):
            return ranks
    return {}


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
