"""Join tables on their IDs."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._utils import require, warn
from .ids import near_match
from .libraries import is_row_numbers
from .table import Table

_LEAST_OVERLAP = 0.2  # below this share, IDs are more likely spelled differently than missing


def comparable_indexes(tables: dict[str, Table]) -> dict[str, Table]:
    """Put index levels of the same names in one order, and row numbers in one form."""
    indexed = {name: table for name, table in tables.items() if table.index is not None}
    only_numbers = all(table.has_row_numbers for table in indexed.values())
    orders: dict[frozenset[Any], list[Any]] = {}
    for name, table in indexed.items():
        index, levels = table.index, list(table.index.names)
        if only_numbers:
            index = require("pandas", "io").RangeIndex(len(index))
        elif len(set(levels)) == len(levels) > 1:
            index = index.reorder_levels(orders.setdefault(frozenset(levels), levels))
        indexed[name] = table._replace(index=index)
    return tables | indexed


def join_tables(tables: Mapping[str, Table]) -> Any:
    """Return the index of all IDs: the first table's, then new ones in order of appearance."""
    for name, table in tables.items():
        _check_ids(table.index, name)
    indexes = [table.index for table in tables.values()]
    if all(index.equals(indexes[0]) for index in indexes[1:]):
        return indexes[0]
    numbered = [name for name, table in tables.items() if table.has_row_numbers]
    if len(numbered) == len(tables):
        counts = ", ".join(f"{name!r} has {len(table.index)}" for name, table in tables.items())
        hint = next(filter(None, (_transpose_hint(name, tables) for name in tables)), "")
        raise ValueError(
            f"the tables differ in their number of rows ({counts}) and carry only row numbers, so "
            f"which objects are missing is unknown: set an index of IDs on each (set_index){hint}"
        )
    ids = indexes[0].append(indexes[1:]).unique()
    holds = np.array([index.get_indexer(ids) >= 0 for index in indexes])
    _check_overlap(tables, holds)
    _warn_of_little_overlap(list(tables), ids, holds)
    _warn_of_near_matches(list(tables), ids, holds)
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
    elif not hint and (near := near_match(first, second)):
        hint = f"; {near[0]!r} and {near[1]!r} nearly match: spell them alike"
    raise ValueError(
        f"views {pair[0]!r} and {pair[1]!r} have no IDs in common (their first are "
        f"{first[:1].tolist()[0]!r} and {second[:1].tolist()[0]!r})"
        + (hint or ": index every view by the same IDs")
    )


def _warn_of_little_overlap(names: list[str], ids: Any, holds: np.ndarray) -> None:
    for name, own in zip(names, holds, strict=True):
        others = holds.sum(axis=0) > own
        if (shared := (own & others).sum()) < _LEAST_OVERLAP * min(own.sum(), others.sum()):
            example = ids[own & ~others][:1].tolist()[0]
            warn(
                f"view {name!r} shares only {shared} of its {own.sum()} IDs with the other views, "
                f"which lack {example!r}, for one: check that the IDs are spelled alike"
            )
            return


def _warn_of_near_matches(names: list[str], ids: Any, holds: np.ndarray) -> None:
    for a, b in combinations(range(len(names)), 2):
        if pair := near_match(ids[holds[a] & ~holds[b]], ids[holds[b] & ~holds[a]]):
            warn(
                f"IDs {pair[0]!r} and {pair[1]!r} are read as two objects, one in {names[a]!r} "
                f"and one in {names[b]!r}: if they are one, spell them alike"
            )
            return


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
