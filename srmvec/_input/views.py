"""Validate the user's views and bring them to one form, with one row for each object."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .._utils import warn
from .annotations import match_columns
from .ids import index_to_ids
from .join import comparable_indexes, join_tables
from .libraries import is_mudata, is_row_numbers
from .matching import Keys, locate
from .table import Table
from .texts import split_texts
from .unpacking import unpack_container, unpack_table
from .vectors import split_vectors

Matrix: TypeAlias = np.ndarray | sparse.csr_array

_BLOCK_ENTRIES = 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Views:
    """Views whose rows are the same n objects.

    Attributes
    ----------
    names : tuple of str
        The user's names, or "view0", "view1", ...
    named : bool
        Whether the user gave the names.
    matrices : tuple of (n, d_s) arrays
        Dense in any real dtype and layout, and possibly the user's own memory; or canonical
        float64 CSR. Either may hold scattered NaN. An absent object is a row of NaN if dense and
        an empty row if sparse. A view given as None has no columns.
    present : (n, p) bool array
        Which object has which view.
    ids : (n,) array or None
        The objects' IDs, if the views carried any.
    columns : tuple of (str array or None)
        Column names, where a view had them. An indicator of a level is called "column=level".
    variables : tuple of (int array or None)
        For each column, the number of the categorical variable that it is an indicator of, or -1.
        None for a view without such variables.
    variable_names : tuple of (tuple of str)
        The names of each view's categorical variables, by number.
    indexed : bool
        Whether the rows have an index, which without `ids` is a library's default row numbers.
    texts : dict of str to (n,) object array
        The tables' columns of free text, with None for a blank. They are in no view.
    notes : tuple of str
        A sentence for each thing that was done to the input by default.
    """

    names: tuple[str, ...]
    named: bool
    matrices: tuple[Matrix, ...]
    present: np.ndarray
    ids: np.ndarray | None
    columns: tuple[np.ndarray | None, ...]
    variables: tuple[np.ndarray | None, ...]
    variable_names: tuple[tuple[str, ...], ...]
    indexed: bool = False
    texts: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def keys(self) -> Keys:
        """What the rows are matched by, when these views describe objects that are known."""
        return range(len(self.present)) if self.indexed and self.ids is None else self.ids

    def __repr__(self) -> str:
        return f"Views({len(self.present)} objects, {', '.join(self.names)})"


def check_views(
    views: Any,
    *,
    fitting: bool = True,
    cells: Any = None,
    missing: Any = None,
    describing: bool = False,
) -> Views:
    """Validate anything that may be passed as `views`, and join it on its IDs.

    New objects may be too few for their categories to repeat, so unless `fitting`, text is
    taken for categories wherever it could be. `cells` is the index of the MuData that the views
    came from: if it has all of their objects, it gives the objects and their order.
    """
    if isinstance(views, Views):
        return views
    given, named, texts = _taken_apart(*by_name(views), fitting)
    tables, has_row = {}, {}
    for name, view in given.items():
        if view is not None:
            table = unpack_table(view, name, fitting)
            tables[name], has_row[name], n_gaps = check_values(table, name)
            report_gaps(name, n_gaps)
    if texts and not tables:
        raise TypeError("free text cannot be clustered by itself: pass its embeddings beside it")
    if not tables:
        raise ValueError("there are no views: pass at least one matrix with objects in rows")

    tables = comparable_indexes(tables)
    index = _common_index(tables)
    cells = views.obs_names if is_mudata(views) else cells
    if cells is not None and index.isin(cells).all():
        index = cells.unique()
    ids = index_to_ids(index)
    n = len(index) if index is not None else next(iter(tables.values())).values.shape[0]

    matrices, columns, variables, variable_names = [], [], [], []
    present = np.zeros((n, len(given)), dtype=bool)
    for s, name in enumerate(given):
        table = tables.get(name, Table(np.empty((n, 0))))
        matrix = table.values
        rows: Any = np.s_[:]
        if table.index is not None and not table.index.equals(index):
            rows = locate(table.index.to_numpy(), ids, n)
            matrix = scatter_rows(matrix, rows, n)
        present[rows, s] = has_row.get(name, False)
        matrices.append(matrix)
        unnamed = table.columns is None or is_row_numbers(table.columns)
        columns.append(None if unnamed else np.array([str(column) for column in table.columns]))
        variables.append(_number_variables(table))
        variable_names.append(tuple(table.indicators))

    report_absent(np.flatnonzero(~present.any(axis=1)), n, ids)
    described = tuple(columns), tuple(variables), tuple(variable_names)
    rest = index is not None, _matched_texts(texts, ids, n)
    return Views(tuple(given), named, tuple(matrices), present, ids, *described, *rest)


def _taken_apart(
    given: dict[str, Any], named: bool, fitting: bool
) -> tuple[dict[str, Any], bool, dict[str, Any]]:
    """Make a view of each column of vectors, and set free text aside by the name of its table.

    Where a table falls apart into several views, those have names.
    """
    parts: list[tuple[str, Any]] = []
    texts = {}
    has_fallen_apart = False
    for name, view in given.items():
        rest, vectors = split_vectors(view)
        rest, text = split_texts(rest, fitting, bool(vectors))
        prefix = f"{name}." if named or len(given) > 1 else ""
        own = [(prefix + column, table) for column, table in vectors.items()]
        if text is not None:
            texts[name] = text
        if rest is not None or view is None:
            own.insert(0, (name, rest))
        has_fallen_apart |= len(own) > 1
        parts += [(name, own[0][1])] if len(own) == 1 else own
    if len(dict(parts)) < len(parts):
        raise ValueError("a column of vectors would have the name of another view: rename it")
    return dict(parts), named or has_fallen_apart, texts


def _matched_texts(tables: dict[str, Any], ids: np.ndarray | None, n: int) -> dict[str, np.ndarray]:
    texts: dict[str, np.ndarray] = {}
    for view, table in tables.items():
        for name, cells in match_columns(table, ids, n, f"the text of view {view!r}").items():
            texts[f"{view}.{name}" if str(name) in texts else str(name)] = cells
    return texts


def report_absent(absent: np.ndarray, n: int, ids: np.ndarray | None) -> None:
    """Warn of the rows that lack every view, or refuse the data if all `n` do."""
    if absent.size == n:
        raise ValueError("no object has any data: every view is all NaN")
    if absent.size:
        listed = ", ".join(_locate("row", row, ids) for row in absent[:5])
        warn(
            f"{absent.size} object(s) are absent from every view (all NaN), so nothing is known "
            f"of their cluster: {listed}{', ...' if absent.size > 5 else ''}"
        )


def report_gaps(name: str, n_gaps: int) -> None:
    """Warn if a view has NaN in rows that are not all NaN."""
    if n_gaps:
        warn(
            f"view {name!r} has {n_gaps} scattered NaN: "
            "each object is compared on the columns that it has"
        )


def _number_variables(table: Table) -> np.ndarray | None:
    if not table.indicators:
        return None
    variables = np.full(table.values.shape[1], -1)
    for number, own in enumerate(table.indicators.values()):
        variables[own] = number
    return variables


def by_name(views: Any) -> tuple[dict[str, Any], bool]:
    """Return each view under its name, and whether the user gave the names."""
    views = unpack_container(views)
    if isinstance(views, Mapping) and not sparse.issparse(views):  # a DOK matrix is a dict
        given = {str(key): view for key, view in views.items()}
        if len(given) < len(views):
            raise ValueError(f"the views' names must differ as text, got {list(views)}")
        return given, True
    listed = views if is_several(views) else [views]
    return {f"view{s}": view for s, view in enumerate(listed)}, False


def is_several(views: Any) -> bool:
    """Tell a sequence of views from one view that is written as a sequence of rows."""
    if isinstance(views, np.ndarray):
        return views.dtype == object and views.ndim == 1
    if not isinstance(views, list | tuple):
        return False
    first = next((item for item in views if item is not None), None)
    is_row = isinstance(first, list | tuple) and len(first) > 0 and np.ndim(first[0]) == 0
    return not is_row


def check_values(table: Table, name: str, first_row: int = 0) -> tuple[Table, np.ndarray, int]:
    """Return the table as a matrix, which rows are not all NaN, and how many NaN those have.

    `first_row` says where the table begins, if it is only a part of the view.
    """
    matrix: Any = table.values
    if not sparse.issparse(matrix):
        matrix = _as_array(matrix, name)
    if matrix.dtype.kind not in "biuf":
        kind = {"c": "complex numbers", "U": "text", "S": "text"}.get(matrix.dtype.kind)
        raise TypeError(f"view {name!r} holds {kind or matrix.dtype}: it must hold real numbers")
    if matrix.ndim != 2:
        remedy = "x.reshape(-1, 1) is one column" if matrix.ndim < 2 else "list(x) is several views"
        raise ValueError(
            f"view {name!r} has shape {matrix.shape}, but a view is 2-D with objects in rows: "
            f"{remedy}"
        )
    if 0 in matrix.shape:
        raise ValueError(f"view {name!r} has no {'columns' if matrix.shape[0] else 'rows'}")
    if sparse.issparse(matrix):
        matrix = canonical_csr(matrix, f"view {name!r}")
    elif matrix.dtype == bool:
        matrix = matrix.view(np.uint8)

    n_nan, infinity = _find_nonfinite(matrix)
    if infinity is not None:
        row = _locate("row", first_row + infinity[0], table.index)
        raise ValueError(
            f"view {name!r} has an infinite value in {row}, "
            f"{_locate('column', infinity[1], table.columns)}: replace it, with NaN if unknown"
        )
    has_row = n_nan < matrix.shape[1]
    if table.absent is not None:
        has_row &= ~table.absent
    scattered = n_nan[has_row].sum()
    for own in table.indicators.values():  # a missing category is one NaN, however many levels
        scattered -= np.isnan(matrix[has_row, own.start + 1 : own.stop]).sum()
    if sparse.issparse(matrix) and not has_row.all():
        matrix.data[np.repeat(~has_row, np.diff(matrix.indptr))] = 0
        matrix.eliminate_zeros()
    return table._replace(values=matrix), has_row, int(scattered)


def _as_array(values: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"view {name!r} is not a matrix: its rows differ in length") from error
    if array.ndim == 0:
        for part in ("views", "affinity"):  # of what read_views and cluster return
            if hasattr(values, part):
                raise TypeError(f"a {type(values).__name__} is not a view: pass its .{part}")
        raise TypeError(
            f"view {name!r} is of type {type(values).__name__}, not a matrix: pass a list or dict "
            "of 2-D arrays, sparse matrices or DataFrames (srmvec.io.read_views reads files)"
        )
    if array.dtype == object:
        for item in array.flat:
            if not (item is None or isinstance(item, numbers.Real | Decimal | np.bool_)):
                raise TypeError(
                    f"view {name!r} holds items of type {type(item).__name__}: it must hold real "
                    "numbers (for a cell array of views, pass cell.ravel())"
                )
        array = array.astype(np.float64)
    if np.ma.is_masked(values) and array.dtype.kind in "biuf":
        array = np.where(np.ma.getmaskarray(values), np.nan, array)
    return array


def canonical_csr(matrix: Any, what: str) -> sparse.csr_array:
    """Copy a sparse matrix to float64 CSR with sorted indices and no duplicates or zeros."""
    try:
        own = matrix.copy() if matrix.format in ("csr", "csc", "bsr", "coo") else matrix.tocoo(True)
        if own.format != "coo":  # whose constructor has already checked its indices
            own.check_format(full_check=True)
            if (np.diff(own.indptr) < 0).any():  # SciPy skips this when there are no entries
                raise ValueError("indptr must not decrease")
    except ValueError as error:
        raise ValueError(f"{what} is not a valid sparse matrix: {error}") from error
    # Not astype on the matrix, which sums duplicates in the old dtype, where integers wrap.
    own.data = own.data.astype(np.float64, copy=False)
    csr = sparse.csr_array(own)
    csr.sum_duplicates()
    csr.eliminate_zeros()
    return csr


def _find_nonfinite(matrix: Any) -> tuple[np.ndarray, tuple[int, int] | None]:
    """Return the number of NaN in each row, and the place of the first infinity if any."""
    n, d = matrix.shape
    if sparse.issparse(matrix):
        entries = np.flatnonzero(~np.isfinite(matrix.data))
        rows = np.searchsorted(matrix.indptr, entries, side="right") - 1
        infinite = np.flatnonzero(np.isinf(matrix.data[entries]))
        first = (rows[infinite[0]], matrix.indices[entries[infinite[0]]]) if infinite.size else None
        return np.bincount(rows, minlength=n), first
    n_nan = np.zeros(n, dtype=np.intp)
    if matrix.dtype.kind == "f":
        step = max(1, _BLOCK_ENTRIES // d)
        for start in range(0, n, step):
            block = matrix[start : start + step]
            if np.isfinite(block).all():
                continue
            if np.isinf(block).any():
                row, column = np.argwhere(np.isinf(block))[0]
                return n_nan, (start + row, column)
            n_nan[start : start + step] = np.isnan(block).sum(axis=1)
    return n_nan, None


def _locate(axis: str, position: int, labels: Any) -> str:
    if labels is None or is_row_numbers(labels):
        return f"{axis} {position}"
    return f"{axis} {position} ({labels[position : position + 1].tolist()[0]!r})"


def _common_index(tables: dict[str, Table]) -> Any:
    """Return the joined index of the views, or None if their rows are matched by position."""
    indexed = {name: table for name, table in tables.items() if table.index is not None}
    if len(indexed) == len(tables):
        return join_tables(tables)
    indexes = [table.index for table in indexed.values()]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        plain = next(name for name in tables if name not in indexed)
        raise ValueError(
            f"view {plain!r} has no IDs and the other views' IDs differ in order or content, so "
            "its rows cannot be matched: pass it as a DataFrame indexed by ID"
        )
    shapes = {name: table.values.shape for name, table in tables.items()}
    if len({rows for rows, _ in shapes.values()}) > 1:
        raise ValueError(_row_count_message(shapes))
    return join_tables(indexed) if indexed else None


def _row_count_message(shapes: dict[str, tuple[int, int]]) -> str:
    listed = ", ".join(f"{name!r} is {n} x {d}" for name, (n, d) in shapes.items())
    remedy = "give an object that lacks a view a row of NaN, or pass DataFrames indexed by ID"
    for n in next(iter(shapes.values())):
        if all(n in shape for shape in shapes.values()):
            turned = ", ".join(repr(name) for name, shape in shapes.items() if shape[0] != n)
            remedy = f"objects go in rows, so transpose {turned} if there are {n} objects"
            break
    return f"the views differ in their number of rows ({listed}): {remedy}"


def scatter_rows(matrix: Any, rows: np.ndarray, n: int) -> Matrix:
    """Return the matrix of `n` rows that has the rows of `matrix` at `rows`, and no others."""
    if sparse.issparse(matrix):
        lengths = np.zeros(n + 1, dtype=matrix.indptr.dtype)
        lengths[rows + 1] = np.diff(matrix.indptr)
        ordered = matrix[np.argsort(rows)]
        parts = ordered.data, ordered.indices, np.cumsum(lengths, dtype=lengths.dtype)
        return sparse.csr_array(parts, shape=(n, matrix.shape[1]))
    if len(rows) == n:
        return matrix[np.argsort(rows)]
    dtype = matrix.dtype if matrix.dtype.kind == "f" else np.float64
    scattered = np.full((n, matrix.shape[1]), np.nan, dtype=dtype)
    scattered[rows] = matrix
    return scattered
