"""Validate the user's views and bring them to one form, with one row for each object."""

import numbers
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .._utils import Message, listed, warn
from .columns import (
    CATEGORIES,
    FLAWED,
    MOST_LEVELS,
    NUMBERS,
    ORDER,
    TEXT,
    VECTORS,
    Column,
    Roles,
    as_dense,
    derive,
    encode,
    level_name,
    stack_vectors,
)
from .formats import arrange, other_features, refuse_raw_values, refuse_totals
from .libraries import Table, choose_entries, is_instance, is_mudata, unpack_view
from .matching import Keys, join_keys, key_at, keys_of, locate, match_columns, take_rows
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
    categories : tuple of (dict of str to (n,) object array)
        Each view's columns of categories or ranks as they were written, with "" for a blank.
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
    categories: tuple[Mapping[str, np.ndarray], ...]
    indexed: bool = False
    texts: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def keys(self) -> Keys:
        """What the rows are matched by, when these views describe objects that are known."""
        return range(len(self.present)) if self.indexed and self.ids is None else self.ids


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
    gaps = missing_codes(missing)[0] | {""}
    tables: dict[str, Any] = {}
    prose = []
    notes: list[str] = []
    for name, view in given.items():
        read = view.attrs.get(READ) if hasattr(type(view), "attrs") else None
        options = Options(labels=False if describing else None, gaps=gaps)
        if read is not None:
            options = Options(ids=False, labels=False, objects_in="rows", gaps=gaps)
        roles: Roles = {}
        with naming(f"view {name!r}"):
            parts = {"": None if view is None else unpack_view(view)}
            if not isinstance(parts[""], Table | None):
                parts, texts = _split_frame(parts[""], options, fitting, is_judged, roles)
                prose += [(name, column) for column in texts]
            elif parts[""] and is_judged and read is None:
                parts[""] = without_other_features(parts[""], roles)
        notes += [*(read or ()), *notes_on(name, roles)]
        prefix = f"{name}." if named or len(given) > 1 else ""
        for own, part in parts.items():
            title = prefix + own if own and len(parts) > 1 else name
            if tables.setdefault(title, part) is not part:
                raise ValueError("a column of vectors would have another view's name: rename it")
    if not any(tables.values()):
        if prose:
            raise TypeError("free text cannot be clustered by itself: pass its embeddings too")
        raise ValueError("there are no views: pass at least one matrix with objects in rows")
    if is_mudata(views):
        cells = views.obs_names
        notes += [f"The modality {name!r} was left out." for name in views.mod if name not in given]
    joined = _joined(tables, cells, is_judged)
    for name, column in prose:
        what = f"the text of view {name!r}"
        for title, text in match_columns(column, joined.ids, len(joined.present), what).items():
            joined.texts[f"{name}.{title}" if title in joined.texts else title] = text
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
    table: Any, options: Options, fitting: bool, is_judged: bool, roles: Roles
) -> tuple[dict[str, Any], list[Any]]:
    """Return a data frame's features under "" and its columns of vectors; and its free text."""
    import pandas as pd

    table = arrange(table, options, roles)
    index = table.index
    is_numbered = index.dtype.kind == "i" and index.name is None
    has_ids = isinstance(keys_of(index), np.ndarray) and not is_numbered
    columns, found = sort_columns(table, options, has_ids)
    kinds = set(found.values())
    is_all_sorted = len(found) == table.shape[1]
    if not fitting and not (is_all_sorted and VECTORS in kinds):
        found = {j: role for j, role in found.items() if _was_not_fitted(columns[j], role)}
    elif is_all_sorted and not kinds & {VECTORS, FREE_TEXT}:  # labels that are given as a view
        found = {j: role for j, role in found.items() if role != "labels"}
    if is_judged and options.ids is None:
        found |= other_features(table.columns, (), lambda j: options.read(table, j).values)
    roles |= {str(table.columns[j]): role for j, role in found.items()}
    index = next((pd.Index(columns[j].values) for j in found if found[j] == IDS), index)

    kept = {j: column for j, column in columns.items() if j not in found}
    trusted = () if is_judged else (NUMBERS,) if fitting else (NUMBERS, TEXT, FLAWED, CATEGORIES)
    check_features(table, {j: x for j, x in kept.items() if x.kind not in trusted}, options)
    parts = {}
    if (positions := [j for j in range(table.shape[1]) if j not in found]) or not found:
        parts[""] = encode(table, positions, kept, roles)._replace(index=index)
        if is_judged and options.ids is None:
            refuse_totals(parts[""].values, index)
    texts = []
    for j, role in found.items():
        if role == VECTORS:
            parts[columns[j].name] = Table(stack_vectors(columns[j]), index)
        elif role == FREE_TEXT:
            texts.append(pd.Series(columns[j].values, index, name=columns[j].name))
    return parts, texts


def _was_not_fitted(column: Column, role: str) -> bool:
    """Whether a column of new objects has its role however few they are."""
    if role == IDS:
        return len(column.values) > MOST_LEVELS or is_named(column.name, ID, MAYBE_ID)
    return role == VECTORS or (role == FREE_TEXT and column.n_levels > MOST_LEVELS)


def without_other_features(table: Table, roles: Roles) -> Table:
    """Leave out tags, tallies and the like, and list them in `roles`."""
    values = table.values
    names = np.arange(len(table.kinds)) if table.columns is None else np.asarray(table.columns)
    is_lazy = is_instance(values, "dask.array", "Array")  # each column would take a pass
    column = None if is_lazy else lambda j: as_dense(values[:, [j]])
    if not (found := other_features(names, table.kinds, column)):
        return table
    roles |= {str(names[j]): role for j, role in found.items()}
    kept = np.delete(np.arange(len(names)), list(found))
    columns = None if table.columns is None else table.columns[kept]
    return table._replace(values=values[:, kept], columns=columns)


def _joined(given: dict[str, Any], cells: Any, is_judged: bool) -> Views:
    """Check the tables' values, and put their rows in one order."""
    tables = {name: _checked(table, name, is_judged) for name, table in given.items() if table}
    shapes = ", ".join("{!r} is {} x {}".format(x, *tables[x].values.shape) for x in tables)
    advice = "; transpose a view that has its objects in columns"
    with naming(f"the views cannot be joined ({shapes})", advice):
        keys, rows = join_keys({name: x.index for name, x in tables.items()}, not is_judged)
        rows = rows or {name: np.arange(len(table.absent)) for name, table in tables.items()}
        n, *others = set(map(len, rows.values()))
        if others:
            raise ValueError(
                "they differ in their number of rows: give an object that lacks a view a row of "
                "NaN, or pass DataFrames with IDs"
            )
    ids = keys if isinstance(keys, np.ndarray) else None
    if cells is not None and ids is not None:
        cells = cells.unique().to_numpy(copy=True)
        if ((order := locate(cells, ids, n)) >= 0).sum() == n:
            rows = {name: np.append(own, -1)[order] for name, own in rows.items()}
            ids = cells
            n = len(cells)

    lacking = Table(np.empty((n, 0)), absent=np.ones(n, bool))
    filled = [_in_order(tables[name], rows[name]) if name in tables else lacking for name in given]
    matrices, _, columns, variables, categories, _, absent = zip(*filled, strict=True)
    present = ~np.column_stack(absent)
    report_absent(np.flatnonzero(~present.any(axis=1)), n, ids)
    indexed = keys is not None
    return Views(
        tuple(given), False, matrices, present, ids, columns, variables, categories, indexed
    )


def _checked(table: Table, name: str, is_judged: bool) -> Any:
    """Return a table with a valid matrix, its keys, its columns' names, and its absent rows."""
    if table.index is not None:
        levels = map(table.index.get_level_values, range(table.index.nlevels))
        for row in np.flatnonzero(sum(level.isna() for level in levels)):
            raise ValueError(f"view {name!r} has no ID in row {row}: give it one or drop it")
    has_names = isinstance(keys_of(table.columns), np.ndarray)
    columns = np.array(list(map(str, table.columns))) if has_names else None
    table = table._replace(index=keys_of(table.index), columns=columns)
    table, n_gaps = check_values(table, name)
    report_gaps(name, n_gaps)
    if is_judged:
        with naming(f"view {name!r}"):
            refuse_raw_values(table.values, table.index)
    return table


def _in_order(table: Any, rows: np.ndarray) -> Table:
    return table._replace(
        values=take_rows(table.values, rows),
        absent=np.append(table.absent, True)[rows],
        categories={name: np.append(x, "")[rows] for name, x in table.categories.items()},
    )


def report_absent(absent: np.ndarray, n: int, ids: np.ndarray | None) -> None:
    """Warn of the rows that lack every view, or refuse the data if all `n` do."""
    if absent.size == n:
        raise ValueError("no object has any data: every view is all NaN")
    if absent.size:
        warn(
            f"{absent.size} object(s) are absent from every view (all NaN), so nothing is known "
            f"of their cluster: {listed(_locate('row', row, ids) for row in absent)}"
        )


def report_gaps(name: str, n_gaps: int) -> None:
    """Warn if a view has NaN in rows that are not all NaN."""
    if n_gaps:
        warn(
            f"view {name!r} has scattered NaN in {n_gaps} object(s): "
            "each is compared on the columns that it has"
        )


def by_name(views: Any) -> tuple[dict[str, Any], bool]:
    """Return each view under its name, and whether the user gave the names."""
    if is_mudata(views):  # a selection of cells may leave a modality without any
        chosen = choose_entries(views, {})
        views = {name: views.mod[name] if views.mod[name].n_obs else None for name in chosen}
    if is_instance(views, "xarray", "Dataset"):
        shared = [dim for dim in views.dims if all(dim in view.dims for view in views.values())]
        views = views.transpose(shared[0], ...) if len(shared) == 1 else views
    if isinstance(views, Mapping) and not sparse.issparse(views):  # a DOK matrix is a dict
        given = {str(key): view for key, view in views.items()}
        if len(given) < len(views):
            raise ValueError(f"the views' names must differ as text, got {list(views)}")
        return given, True
    several = views if is_several(views) else [views]
    return {f"view{s}": view for s, view in enumerate(several)}, False


def is_several(views: Any) -> bool:
    """Tell a sequence of views from one view that is written as a sequence of rows."""
    if isinstance(views, np.ndarray):
        return views.dtype == object and views.ndim == 1
    if not isinstance(views, list | tuple):
        return False
    first = next((item for item in views if item is not None), None)
    is_row = isinstance(first, list | tuple) and len(first) > 0 and np.ndim(first[0]) == 0
    return not is_row


def check_values(table: Table, name: str, first_row: int = 0) -> tuple[Any, int]:
    """Return the table as a matrix whose rows of NaN are `absent`; and how many others have NaN.

    `first_row` says where the table begins, if it is only a part of the view.
    """
    with naming(f"view {name!r}"):
        matrix = _real_matrix(table.values)
        n_nan = _count_nan(matrix, table, first_row)
    absent = n_nan == matrix.shape[1]
    if table.absent is not None:
        absent |= table.absent
    if sparse.issparse(matrix) and absent.any():
        matrix.data[np.repeat(absent, np.diff(matrix.indptr))] = 0
        matrix.eliminate_zeros()
    return table._replace(values=matrix, absent=absent), int(np.count_nonzero(n_nan[~absent]))


def _real_matrix(values: Any) -> Any:
    matrix = values if sparse.issparse(values) else _as_array(values)
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"it holds {matrix.dtype}, and must hold real numbers, not text")
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ValueError(
            f"it has shape {matrix.shape}, but a view has objects in rows and features "
            "in columns (x.reshape(-1, 1) is one column, and list(x) is several views)"
        )
    if sparse.issparse(matrix):
        return canonical_csr(matrix)
    return matrix.view(np.uint8) if matrix.dtype == bool else matrix


def _as_array(values: Any) -> np.ndarray:
    with naming("its rows differ in length"):
        array = np.asarray(values)
    if array.ndim == 0:
        raise TypeError(
            f"it is of type {type(values).__name__}, not a matrix: pass a list or dict "
            "of 2-D arrays, sparse matrices or DataFrames. For a result, pass its .affinity. "
            "For a file, call srmvec.io.read_views and pass its .views"
        )
    if array.dtype == object:
        for item in array.flat:
            if not (item is None or isinstance(item, numbers.Real | Decimal | np.bool_)):
                raise TypeError(
                    f"it holds items of type {type(item).__name__}: it must hold real "
                    "numbers (for a cell array of views, pass cell.ravel())"
                )
        array = array.astype(np.float64)
    if np.ma.is_masked(values) and array.dtype.kind in "biuf":
        array = np.where(np.ma.getmaskarray(values), np.nan, array)
    return array


def canonical_csr(matrix: Any) -> sparse.csr_array:
    """Copy a sparse matrix to float64 CSR with sorted indices and no duplicates or zeros."""
    with naming("it is not a valid sparse matrix"):
        own = matrix.copy() if matrix.format in ("csr", "csc", "bsr", "coo") else matrix.tocoo(True)
        if own.format != "coo":  # whose constructor has already checked its indices
            own.check_format(full_check=True)
            if (np.diff(own.indptr) < 0).any():  # SciPy skips this when there are no entries
                raise ValueError("indptr must not decrease")
    # Not astype on the matrix, which sums duplicates in the old dtype, where integers wrap.
    own.data = own.data.astype(np.float64, copy=False)
    csr = sparse.csr_array(own)
    csr.sum_duplicates()
    csr.eliminate_zeros()
    return csr


def _count_nan(matrix: Any, table: Table, first_row: int) -> np.ndarray:
    """Return the number of NaN in each row, and refuse an infinity."""
    n_nan = np.zeros(matrix.shape[0], np.intp)
    with np.errstate(all="ignore"):
        doubtful = np.flatnonzero(~np.isfinite(matrix.sum(axis=1)))
    for rows in filter(len, np.array_split(doubtful, _BLOCKS)):
        block = matrix[rows]
        for row, column in np.transpose((abs(block) == np.inf).nonzero()):
            raise ValueError(
                "it has an infinite value in "
                f"{_locate('row', first_row + rows[row], table.index)}, "
                f"{_locate('column', column, table.columns)}: replace it, with NaN if unknown"
            )
        n_nan[rows] = (block != block).sum(axis=1)
    return n_nan


def _locate(axis: str, position: int, labels: Any) -> str:
    if labels is None or isinstance(labels, range):
        return f"{axis} {position}"
    return f"{axis} {position} ({key_at(labels, position)!r})"


def fitted_columns(
    given: Views, s: int, fitted: np.ndarray, view: str
) -> tuple[Matrix, np.ndarray]:
    """Return those of the `fitted` columns that view `s` of new objects has, and mark the others.

    They are found by their names. Indicators and ranks are made again from the categories, of
    which new objects may lack some.
    """
    matrix: Any = given.matrices[s]
    names: Any = given.columns[s]
    positions, derived = _sources(given.categories[s], names, fitted.tolist())
    is_absent = positions < 0
    lack = (
        f"view {view!r} lacks {is_absent.sum()} of the {len(fitted)} fitted columns, such as "
        f"{fitted[is_absent][:3].tolist()}"
    )
    if 2 * is_absent.sum() >= len(fitted):
        raise ValueError(
            f"{lack}, and has such as {names[:3].tolist()}: rename its columns to the "
            "fitted ones, leave the view out, or cluster again on the columns that both have"
        )
    if is_absent.any():
        warn(f"{lack}: they count as missing values")

    # Gene symbols repeat. Only their order can tell which of two is which.
    among_fitted = np.isin(names, fitted)
    if any(len(set(own)) < len(own) for own in (fitted[~is_absent], names[among_fitted])):
        if not np.array_equal(names[among_fitted], fitted[~is_absent]):
            raise ValueError(f"view {view!r} repeats column names: keep the fitted order")
        return matrix[:, among_fitted], is_absent
    if not derived:
        return matrix[:, positions[~is_absent]], is_absent

    matched = as_dense(matrix[:, positions]).astype(float)
    for variable, levels in derived.items():
        known = [*levels, *ORDER.join(levels).split(ORDER)]
        written: Any = given.categories[s].get(variable)
        if written is None:
            written = map(level_name, as_dense(matrix[:, names == variable])[:, 0].astype(float))
        cells = [cell or "" for cell in respell(written, like=known)]
        for level, values in derive(cells, list(levels)).items():
            matched[:, levels[level]] = values
        unseen = compress(cells, np.isnan(values)) if "" in levels else set(cells) - set(known)
        if new := [f"{variable}={level}" for level in sorted(set(unseen)) if level]:
            warn(
                f"view {view!r} has categories that were not fitted, and count as none of the "
                f"fitted ones: {listed(new)}"
            )
    return matched[:, ~is_absent], is_absent


def _sources(
    variables: Iterable[str], names: np.ndarray, fitted: list[str]
) -> tuple[np.ndarray, dict[str, dict[str, int]]]:
    """Return where each fitted column is, or -1; and by level, those that each variable gives."""
    positions = locate(fitted, names, len(names))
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
