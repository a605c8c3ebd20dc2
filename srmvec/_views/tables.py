"""Take labelled tables (pandas, AnnData, MuData) apart, and join them on their IDs.

Their libraries are never imported here until the user has passed one of their objects.
"""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._runtime import warn

_NUMBERS_HELD_AS_OBJECTS = {
    "boolean",
    "decimal",
    "empty",
    "floating",
    "integer",
    "mixed-integer-float",
}


class Table(NamedTuple):
    """A view's values, with the pandas indexes of its rows and columns if it had them."""

    values: Any
    index: Any = None
    columns: Any = None


def _is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_mudata(value: object) -> bool:
    """Whether `value` is a MuData, which holds one AnnData for each view."""
    return _is_instance(value, "mudata", "MuData")


def unpack_table(view: Any, name: str) -> Table:
    """Split a DataFrame, Series or AnnData into values and labels; pass anything else on."""
    if _is_instance(view, "pandas", "Series"):
        view = view.to_frame()
    if _is_instance(view, "pandas", "DataFrame"):
        return Table(_frame_values(view, name), view.index, view.columns)
    if is_mudata(view):
        raise TypeError(f"view {name!r} is a MuData, which holds several views: pass it by itself")
    if _is_instance(view, "anndata", "AnnData"):
        values = view.X
        if values is None:
            raise ValueError(f"view {name!r} is an AnnData without X: pass a layer or an obsm")
        if hasattr(values, "to_memory"):  # a sparse matrix that is still on disk
            values = values.to_memory()
        return Table(values, view.obs_names, view.var_names)
    return Table(view)


def _frame_values(frame: Any, name: str) -> Any:
    import pandas as pd

    dtypes = list(frame.dtypes)
    refused = [
        f"{frame.columns[j]!r} ({'text' if dtype == np.dtype(object) else dtype})"
        for j, dtype in enumerate(dtypes)
        if dtype.kind not in "biuf"
        and not (
            dtype == np.dtype(object)
            and pd.api.types.infer_dtype(frame.iloc[:, j]) in _NUMBERS_HELD_AS_OBJECTS
        )
    ]
    if refused:
        more = f" and {len(refused) - 5} more" if len(refused) > 5 else ""
        raise TypeError(
            f"view {name!r} has columns that are not real numbers: {', '.join(refused[:5])}{more}. "
            "Drop or encode them; a column of IDs belongs in the index (set_index)"
        )
    if dtypes and all(
        isinstance(dtype, pd.SparseDtype) and pd.notna(dtype.fill_value) and dtype.fill_value == 0
        for dtype in dtypes
    ):
        return frame.sparse.to_coo()
    distinct = set(dtypes)
    if len(distinct) == 1 and isinstance(dtypes[0], np.dtype) and dtypes[0].kind != "O":
        return frame.to_numpy()
    values = np.empty(frame.shape, order="F")
    for j, (_, column) in enumerate(frame.items()):
        known = column.notna().to_numpy(dtype=bool)
        values[:, j] = np.nan
        values[known, j] = column[known].to_numpy(dtype=np.float64)
    return values


def is_row_numbers(index: Any) -> bool:
    """Whether `index` is the 0, 1, 2, ... that pandas gives a table that has no IDs."""
    return (
        _is_instance(index, "pandas", "RangeIndex")
        and (index.start, index.step) == (0, 1)
        and index.name is None
    )


def join_tables(tables: Mapping[str, Table]) -> Any:
    """Return the index of all IDs: the first table's, then new ones in order of appearance."""
    for name, table in tables.items():
        _check_ids(table.index, name)
    indexes = [table.index for table in tables.values()]
    if all(index.equals(indexes[0]) for index in indexes[1:]):
        return indexes[0]
    numbered = [name for name, table in tables.items() if is_row_numbers(table.index)]
    if len(numbered) == len(tables):
        counts = ", ".join(f"{name!r} has {len(table.index)}" for name, table in tables.items())
        hint = next(filter(None, (_transpose_hint(name, tables) for name in tables)), "")
        raise ValueError(
            f"the tables differ in their number of rows ({counts}) and carry only row numbers, so "
            f"which objects are missing is unknown: set an index of IDs on each (set_index){hint}"
        )
    ids = indexes[0].append(indexes[1:]).unique()
    _check_overlap(tables, np.array([index.get_indexer(ids) >= 0 for index in indexes]))
    if numbered and len(ids) > max(len(tables[name].index) for name in numbered):
        warn(
            f"view {numbered[0]!r} carries only row numbers, which were matched with the other "
            "views' IDs; if they are not IDs, set an index on it (set_index)"
        )
    return ids


def _check_ids(index: Any, name: str) -> None:
    null = np.any([index.get_level_values(level).isna() for level in range(index.nlevels)], axis=0)
    if null.any():
        raise ValueError(f"view {name!r} has no ID in row {null.argmax()}: give it one or drop it")
    if not index.is_unique:
        repeated = index[index.duplicated()].unique().tolist()
        raise ValueError(
            f"view {name!r} has repeated IDs ({len(repeated)}, such as {repeated[0]!r}): "
            "keep one row for each object"
        )


def _check_overlap(tables: Mapping[str, Table], holds: np.ndarray) -> None:
    """Refuse tables that no chain of shared IDs links: nothing would relate their objects."""
    n_components, component = connected_components(holds @ holds.T)
    if n_components == 1:
        return
    names = list(tables)
    pair = names[0], names[np.flatnonzero(component != component[0])[0]]
    first, second = (tables[name].index for name in pair)
    hint = _transpose_hint(pair[1], tables) or _transpose_hint(pair[0], tables)
    if not hint and set(map(str, first)) & set(map(str, second)):
        hint = "; they differ in type only: convert them with index.astype(str)"
    raise ValueError(
        f"views {pair[0]!r} and {pair[1]!r} have no IDs in common (their first are "
        f"{first[:1].tolist()[0]!r} and {second[:1].tolist()[0]!r})"
        + (hint or ": index every view by the same IDs")
    )


def _transpose_hint(name: str, tables: Mapping[str, Table]) -> str:
    columns = tables[name].columns
    if columns is None:
        return ""
    for other, table in tables.items():
        if other != name and (
            columns.equals(table.index)
            if is_row_numbers(columns)
            else not set(columns).isdisjoint(table.index)
        ):
            return f"; view {name!r} looks transposed: objects go in rows, so pass its .T"
    return ""
