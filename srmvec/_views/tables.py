"""Take labelled tables (data frames, AnnData, MuData) apart, and join them on their IDs.

Their libraries are never imported here until the user has passed one of their objects.
"""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._runtime import warn
from .frames import encode_columnar, encode_pandas


class Table(NamedTuple):
    """A view's values, with the pandas index of its rows and its columns' names if it had them.

    `indicators` says which columns stand for the levels of each categorical variable.
    """

    values: Any
    index: Any = None
    columns: Any = None
    indicators: Mapping[str, slice] = {}


def _is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_mudata(value: object) -> bool:
    """Whether `value` is a MuData, which holds one AnnData for each view."""
    return _is_instance(value, "mudata", "MuData")


def unpack_table(view: Any, name: str, fitting: bool) -> Table:
    """Split a DataFrame, Series or AnnData into values and labels; pass anything else on."""
    if _is_instance(view, "pandas", "Series"):
        view = view.to_frame()
    if _is_instance(view, "pandas", "DataFrame"):
        values, columns, indicators = encode_pandas(view, name, fitting)
        return Table(values, view.index, columns, indicators)
    if _is_instance(view, "pyarrow", "RecordBatch"):
        view = sys.modules["pyarrow"].table(view)
    if _is_instance(view, "polars", "DataFrame") or _is_instance(view, "pyarrow", "Table"):
        values, columns, indicators = encode_columnar(view, name, fitting)
        return Table(values, None, columns, indicators)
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
