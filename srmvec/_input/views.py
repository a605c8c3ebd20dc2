"""Validate the user's views and bring them to one form, with one row for each object."""

import numbers
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .._utils import Message, warn
from .columns import (
    CATEGORIES,
    FLAWED,
    MOST_LEVELS,
    NUMBERS,
    ORDER,
    TEXT,
    VECTORS,
    Column,
    as_dense,
    derive,
    encode,
    level_name,
    stack_vectors,
    take_apart,
)
from .formats import arrange, other_features, refuse_raw_values, refuse_totals
from .libraries import Table, is_mudata, unpack_container, unpack_view
from .matching import Keys, are_same, join_keys, key_at, keys_of, locate, rows_of_objects, take_rows
from .roles import (
    FREE_TEXT,
    ID,
    IDS,
    MAYBE_ID,
    Options,
    check_features,
    is_named,
    notes_on,
    sort_columns,
    suspects,
)
from .spelling import missing_codes, normal_form, respell

Matrix: TypeAlias = np.ndarray | sparse.csr_array

# A view that a reader has already sorted has the reader's notes under this key in its `attrs`.
READ = "srmvec_notes"
_BLOCKS = 16  # the rows that may hold NaN are copied in this many parts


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

    Parameters
    ----------
    fitting : bool
        False for new objects. They may be too few to show what a column is, so they keep every
        column that may have been fitted.
    cells : pandas Index, optional
        The index of the MuData that the views came from. If it has all of their objects, it gives
        the objects and their order.
    missing : optional
        Codes for a missing value. The words among them are applied here.
    describing : bool
        Whether the views only describe clusters. Then labels and doubtful columns are features too.
    """
    if isinstance(views, Views):
        return views
    given, named = by_name(views)
    is_judged = fitting and not describing
    gaps = missing_codes(() if missing is None else missing)[0] | {""}
    tables: dict[str, Table | None] = {}
    prose: list[tuple[str, Keys, Column]] = []
    notes: list[str] = []
    for name, view in given.items():
        read = view.attrs.get(READ) if hasattr(type(view), "attrs") else None
        options = Options(labels=False if describing else None, gaps=gaps)
        if read is not None:
            options = Options(ids=False, labels=False, objects_in="rows", gaps=gaps)
        roles: dict[str, str] = {}
        table = None if view is None else unpack_view(view, name)
        parts = {"": table}
        if not isinstance(table, Table | None):
            with naming(f"view {name!r}"):
                parts, keys, columns = _split_frame(table, options, fitting, describing, roles)
            prose += [(name, keys, column) for column in columns]
        elif table and is_judged and read is None:
            parts[""] = without_other_features(table, roles)
        notes += [*(read or ()), *notes_on(name, roles)]
        prefix = f"{name}." if named or len(given) > 1 else ""
        for own, part in parts.items():
            title = prefix + own if own and len(parts) > 1 else name
            if title in tables:
                raise ValueError("a column of vectors would have another view's name: rename it")
            tables[title] = part
    if not any(tables.values()):
        if prose:
            raise TypeError("free text cannot be clustered by itself: pass its embeddings too")
        raise ValueError("there are no views: pass at least one matrix with objects in rows")
    if is_mudata(views):
        cells = views.obs_names
        notes += [f"The modality {name!r} was left out." for name in views.mod if name not in given]
    joined = _joined(tables, cells, is_judged)
    for name, keys, column in prose:
        what = f"the text of view {name!r}"
        rows = rows_of_objects(keys, len(column.values), joined.ids, len(joined.present), what)
        title = f"{name}.{column.name}" if column.name in joined.texts else column.name
        joined.texts[title] = np.append(column.values, [None])[rows]
    named = named or not tables.keys() <= given.keys()
    return replace(joined, named=named, notes=tuple(dict.fromkeys(notes)))


@contextmanager
def naming(where: str, advice: str = "") -> Iterator[None]:
    """Say in an error which view or file it is about."""
    try:
        yield
    except (ValueError, TypeError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(Message("{}: {}{}", where, error, advice)) from None


def _split_frame(
    table: Any, options: Options, fitting: bool, describing: bool, roles: dict[str, str]
) -> tuple[dict[str, Table | None], Keys, list[Column]]:
    """Return a data frame's features under "" and its columns of vectors; its keys; its text."""
    table = arrange(table, options, roles)
    index: Any = getattr(table, "index", None)
    keys = keys_of(index)
    frame = take_apart(table, options.gaps, None)
    columns = suspects(frame, options)
    has_ids = isinstance(keys, np.ndarray) and (keys.dtype.kind != "i" or index.name is not None)
    found = sort_columns(frame, columns, options, has_ids)
    kinds = set(found.values())
    is_all_sorted = len(found) == len(frame.names)
    if not fitting and not (is_all_sorted and VECTORS in kinds):
        found = {j: role for j, role in found.items() if _was_not_fitted(columns[j], role)}
    elif is_all_sorted and not kinds & {VECTORS, FREE_TEXT}:  # labels that are given as a view
        found = {j: role for j, role in found.items() if role != "labels"}
    for j in (j for j, role in found.items() if role == IDS):
        index = keys = columns[j].values
    if fitting and not describing and options.ids is None:
        found |= other_features(frame.names, (), lambda j: frame.column(j).values)
        refuse_totals(frame.numbers, keys)
    roles |= {frame.names[j]: role for j, role in found.items()}

    kept = {j: column for j, column in columns.items() if j not in found}
    if describing or not fitting:
        usable = (NUMBERS, *(() if fitting else (TEXT, FLAWED, CATEGORIES)))
        kept = {j: column for j, column in kept.items() if column.kind not in usable}
    check_features(frame, kept, options, has_ids, index)
    parts: dict[str, Table | None] = {}
    if (positions := [j for j in range(len(frame.names)) if j not in found]) or not found:
        encoded = encode(frame, positions, fitting, roles)
        is_unnamed = not frame.others and isinstance(keys_of(table.columns), range)
        parts[""] = encoded._replace(index=index, columns=None if is_unnamed else encoded.columns)
    for j in (j for j, role in found.items() if role == VECTORS):
        parts[frame.names[j]] = Table(stack_vectors(columns[j]), index)
    return parts, keys, [columns[j] for j, role in found.items() if role == FREE_TEXT]


def _was_not_fitted(column: Column, role: str) -> bool:
    """Whether a column of new objects has its role however few they are."""
    if role == IDS:
        return len(column.values) > MOST_LEVELS or is_named(column.name, ID, MAYBE_ID)
    return role == VECTORS or (role == FREE_TEXT and column.n_levels > MOST_LEVELS)


def without_other_features(table: Table, roles: dict[str, str]) -> Table:
    """Leave out tags, tallies and the like, and list them in `roles`."""
    values = table.values
    names = np.arange(len(table.kinds)) if table.columns is None else np.asarray(table.columns)
    if not (found := other_features(names, table.kinds, lambda j: as_dense(values[:, [j]]))):
        return table
    roles |= {str(names[j]): role for j, role in found.items()}
    kept = np.delete(np.arange(len(names)), list(found))
    columns = None if table.columns is None else names[kept]
    return table._replace(values=values[:, kept], columns=columns)


def _joined(given: dict[str, Table | None], cells: Any, is_judged: bool) -> Views:
    """Check the tables' values, and put their rows in one order."""
    tables = {}
    has_row = {}
    for name, table in given.items():
        if table is not None:
            _refuse_null_ids(table.index, name)
            is_unnamed = isinstance(keys_of(table.columns), range | None)
            columns = None if is_unnamed else np.array(list(map(str, table.columns)))
            table = table._replace(index=keys_of(table.index), columns=columns)
            tables[name], has_row[name], n_gaps = check_values(table, name)
            report_gaps(name, n_gaps)
            if is_judged:
                with naming(f"view {name!r}"):
                    refuse_raw_values(tables[name].values, table.index)

    shapes = {name: table.values.shape for name, table in tables.items()}
    listed = ", ".join(f"{name!r} is {n} x {d}" for name, (n, d) in shapes.items())
    with naming(f"the views cannot be joined ({listed})", _turning(shapes)):
        keys, rows = join_keys({name: x.index for name, x in tables.items()}, not is_judged)
        n, *others = {len(rows.get(name, own)) for name, own in has_row.items()}
        if others:
            raise ValueError(
                "they differ in their number of rows: give an object that lacks a view a row of "
                "NaN, or pass DataFrames with IDs"
            )
    ids = keys if isinstance(keys, np.ndarray) else None
    if cells is not None and ids is not None:
        cells = cells.unique().to_numpy(copy=True)
        if not are_same(ids, cells) and ((order := locate(cells, ids, n)) >= 0).sum() == n:
            rows = {name: np.append(rows.get(name, range(n)), -1)[order] for name in tables}
            ids = cells
            n = len(cells)
    for name, own in rows.items():
        if not np.array_equal(own, range(shapes[name][0])):
            tables[name] = tables[name]._replace(values=take_rows(tables[name].values, own))
            has_row[name] = has_row[name][own] & (own >= 0)

    filled = [tables.get(name, Table(np.empty((n, 0)))) for name in given]
    present = np.column_stack([has_row.get(name, np.zeros(n, bool)) for name in given])
    report_absent(np.flatnonzero(~present.any(axis=1)), n, ids)
    return Views(
        names=tuple(given),
        named=False,
        matrices=tuple(table.values for table in filled),
        present=present,
        ids=ids,
        columns=tuple(table.columns for table in filled),
        variables=tuple(map(_number_variables, filled)),
        variable_names=tuple(tuple(table.indicators) for table in filled),
        indexed=keys is not None,
    )


def _refuse_null_ids(index: Any, name: str) -> None:
    if hasattr(index, "to_frame"):
        are_null = index.set_names([None] * index.nlevels).to_frame().isna().to_numpy().any(axis=1)
    else:
        are_null = np.array([key is None for key in (() if index is None else index)])
    if are_null.any():
        raise ValueError(
            f"view {name!r} has no ID in row {are_null.argmax()}: give it one or drop it"
        )


def _turning(shapes: dict[str, tuple[int, int]]) -> str:
    """Point out views that would have as many rows as the others if they were transposed."""
    for n in set.intersection(*map(set, shapes.values())):
        turned = [repr(name) for name, shape in shapes.items() if shape[0] != n]
        if 0 < len(turned) < len(shapes):
            return (
                f"; objects go in rows, so transpose {', '.join(turned)} if there are {n} objects"
            )
    return ""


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

    n_nan = _count_nan(matrix, table, name, first_row)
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


def _count_nan(matrix: Any, table: Table, name: str, first_row: int) -> np.ndarray:
    """Return the number of NaN in each row, and refuse an infinity."""
    n_nan = np.zeros(matrix.shape[0], np.intp)
    with np.errstate(all="ignore"):
        doubtful = np.flatnonzero(~np.isfinite(matrix.sum(axis=1)))
    for rows in filter(len, np.array_split(doubtful, _BLOCKS)):
        block = matrix[rows]
        for row, column in np.transpose((abs(block) == np.inf).nonzero()):
            raise ValueError(
                f"view {name!r} has an infinite value in "
                f"{_locate('row', first_row + rows[row], table.index)}, "
                f"{_locate('column', column, table.columns)}: replace it, with NaN if unknown"
            )
        n_nan[rows] = (block != block).sum(axis=1)
    return n_nan


def _locate(axis: str, position: int, labels: Any) -> str:
    if labels is None or isinstance(labels, range):
        return f"{axis} {position}"
    return f"{axis} {position} ({key_at(labels, position)!r})"


def fitted_columns(given: Views, s: int, fitted: list[str], view: str) -> Matrix:
    """Return the `fitted` columns of view `s` of new objects, which are found by their names.

    Indicators and ranks are made again from the categories, of which new objects may lack some.
    """
    matrix: Any = given.matrices[s]
    names: Any = given.columns[s]
    # Gene symbols repeat. Only their order can tell which of two is which.
    among_fitted = np.flatnonzero(np.isin(names, fitted))
    if any(len(set(own)) < len(own) for own in (fitted, names[among_fitted])):
        if names[among_fitted].tolist() != fitted:
            raise ValueError(f"view {view!r} repeats column names: keep the fitted order")
        return matrix[:, among_fitted]

    positions, derived = _sources(given, s, fitted)
    if lacking := list(compress(fitted, positions < 0)):
        raise ValueError(f"view {view!r} lacks the fitted column(s) {lacking[:5]}")
    matched = as_dense(matrix[:, positions]).astype(float) if derived else matrix[:, positions]
    for variable, levels in derived.items():
        known = [*levels, *ORDER.join(levels).split(ORDER)]
        cells = [cell or "" for cell in respell(_categories_of(given, s, variable), like=known)]
        for level, values in derive(cells, list(levels)).items():
            matched[:, levels[level]] = values
        unseen = compress(cells, np.isnan(values)) if "" in levels else set(cells) - set(known)
        if listed := [f"{variable}={level}" for level in sorted(set(unseen)) if level]:
            warn(
                f"view {view!r} has categories that were not fitted, and count as none of the "
                f"fitted ones: {', '.join(listed[:5])}"
            )
    return matched


def absent_columns(given: Views, s: int, fitted: list[str]) -> np.ndarray:
    """Mark the `fitted` columns that view `s` neither has, nor has the categories of."""
    return _sources(given, s, fitted)[0] < 0


def _sources(
    given: Views, s: int, fitted: list[str]
) -> tuple[np.ndarray, dict[str, dict[str, int]]]:
    """Return where each fitted column is, or -1; and by level, those that each variable gives."""
    names: Any = given.columns[s]
    positions = locate(fitted, names, len(names))
    variables = given.variable_names[s]
    # Categories may come back as plain numbers, which is also how a column of NaN comes.
    spare = np.delete(names, positions[positions >= 0]).tolist()
    sources = {normal_form(name): name for name in [*spare, *variables]}
    derived: dict[str, dict[str, int]] = {}
    for j, name in enumerate(fitted):
        head = name
        while "=" in head and normal_form(head) not in sources:  # either part may itself hold "="
            head = head.rpartition("=")[0]
        source = sources.get(normal_form(head))
        if source and (positions[j] < 0 or source in variables):
            derived.setdefault(source, {})[name[len(head) + 1 :]] = j
            positions[j] = 0
    return positions, derived


def _categories_of(given: Views, s: int, variable: str) -> list[str]:
    """Return each object's level, from the variable's indicators or from its one column."""
    matrix: Any = given.matrices[s]
    names: Any = given.columns[s]
    if variable not in given.variable_names[s]:
        return list(map(level_name, as_dense(matrix[:, names == variable])[:, 0].astype(float)))
    own: Any = given.variables[s] == given.variable_names[s].index(variable)
    found = np.where(
        np.isnan(matrix[:, own.argmax()]), "", names[own][matrix[:, own].argmax(axis=1)]
    )
    return [name[len(variable) + 1 :] for name in found.tolist()]
