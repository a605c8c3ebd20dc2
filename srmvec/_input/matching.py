"""Match the rows of anything to the objects.

The objects are `n` rows, and their `ids` if they have any. The rows of a table have `keys`:

- an array of IDs, from an index, a coordinate or the keys of a dict;
- a `range`, for the 0, 1, 2, ... that pandas and AnnData give to rows that have no IDs;
- None, for a list, an array, or a Polars or Arrow table.

`match_rows` holds the one rule, and `locate` is the look-up beneath it.
"""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .._utils import require, warn
from .ids import level_names, near_match

Keys: TypeAlias = np.ndarray | range | None


def match_rows(
    keys: Keys,
    length: int,
    ids: np.ndarray | None,
    n: int,
    what: str,
    *,
    strict: bool = False,
    indexed: bool = True,
) -> np.ndarray:
    """Return the object that each of a table's rows describes, or -1 for none.

    Rows are matched by ID if both sides have IDs, and otherwise by position. Row numbers count as
    IDs if every ID on the other side is one of them: pandas keeps them through sorting and
    filtering, so they still say which row is which.

    Parameters
    ----------
    keys, length
        The table's keys, and its number of rows.
    ids, n
        The objects' IDs, and their number.
    what : str
        What messages call the table.
    strict : bool
        Whether the caller will itself refuse a row that matches no object. If so, a table that
        can be matched in no other way is looked up by its keys, however few of them are found.
    """
    if ids is not None and isinstance(keys, np.ndarray):
        objects = locate(keys, ids, n)
        if not strict:
            _check_spelling(keys, objects, ids, what)
        return objects

    # A split of objects without IDs names them by their rows in the whole, even in a bare array.
    if ids is not None and (keys is not None or length != n):
        rows = locate(ids, None, length)
        if (rows >= 0).all():
            objects = np.full(length, -1)
            objects[rows] = np.arange(n)
            return objects
    if ids is None and isinstance(keys, np.ndarray):
        objects = locate(keys, None, n)
        if (objects >= 0).all() and (length != n or _is_reordering(objects, what, indexed)):
            return objects

    if length == n:
        return np.arange(n)
    if strict and keys is not None:
        return locate(keys, ids, n)
    raise ValueError(
        f"{what} has {length} rows and the result has {n} objects: give one row for each, in "
        "order, or index both the views and this by ID"
    )


def rows_of_objects(
    keys: Keys, length: int, ids: np.ndarray | None, n: int, what: str, indexed: bool = True
) -> np.ndarray:
    """Return each object's row in a table, or -1 if it has none. No object may have two."""
    objects = match_rows(keys, length, ids, n, what, indexed=indexed)
    found = np.flatnonzero(objects >= 0)
    rows = np.full(n, -1)
    rows[objects[found]] = found
    if (repeated := found[rows[objects[found]] != found]).size:
        assert keys is not None
        raise ValueError(f"{what} has the ID {key_at(keys, repeated[0])!r} twice")
    return rows


def locate(keys: np.ndarray | Sequence[Any], ids: np.ndarray | None, n: int) -> np.ndarray:
    """Return the object that each key names, or -1. Objects without IDs are named by row."""
    if ids is None:
        rows = (_as_row(key) for key in _listed(keys))
        return np.array([row if 0 <= row < n else -1 for row in rows], dtype=np.intp)
    listed = _in_order_of_levels(_listed(keys), level_names(keys), level_names(ids))
    if ids.dtype.kind in "mM":  # equal times of NumPy, pandas and Python may differ in their hash
        return require("pandas", "io").Index(ids).get_indexer(listed)
    row_of = {key: row for row, key in enumerate(ids.tolist())}
    return np.array([row_of.get(key, -1) if _is_key(key) else -1 for key in listed], dtype=np.intp)


def key_at(keys: np.ndarray | Sequence[Any], row: int) -> Any:
    """Return one key as a plain Python value, for a message."""
    return _listed(keys[row : row + 1])[0]


def _listed(keys: np.ndarray | Sequence[Any]) -> list[Any]:
    if isinstance(keys, np.ndarray) and keys.dtype.kind not in "mM":
        return keys.tolist()
    return list(keys)


def _is_key(key: Any) -> bool:
    return isinstance(key, Hashable) and not isinstance(key, bool)  # or True would name object 1


def _as_row(key: Any) -> int:
    """Return the row that 7, or AnnData's "7", stands for; or -1."""
    if isinstance(key, str):
        return int(key) if key.isdecimal() and key == str(int(key)) else -1
    is_whole = isinstance(key, Real) and _is_key(key) and float(key).is_integer()
    return int(key) if is_whole else -1


def _in_order_of_levels(
    keys: list[Any], own: tuple[Any, ...], wanted: tuple[Any, ...]
) -> list[Any]:
    if own == wanted or set(own) != set(wanted) or len(set(own)) < len(own):
        return keys
    order = [own.index(name) for name in wanted]
    return [tuple(key[level] for level in order) for key in keys]


def _is_reordering(rows: np.ndarray, what: str, indexed: bool) -> bool:
    """Whether a row number for each object names each once. If so, warn that they are followed.

    The table may have been sorted after the fit, or the views taken from it after it was sorted.
    """
    if len(np.unique(rows)) < len(rows):
        return False
    if (np.diff(rows) < 0).any():
        if not indexed:
            raise ValueError(f"{what} has row numbers in another order: sort or reset its index")
        warn(
            f"{what} is indexed by row numbers in another order, and is matched by those numbers: "
            "if its rows are already in the order of the views, pass .reset_index(drop=True)"
        )
    return True


def _check_spelling(keys: np.ndarray, objects: np.ndarray, ids: np.ndarray, what: str) -> None:
    """Refuse a table that names no object, and point out IDs that nearly match."""
    lacking = np.setdiff1d(np.arange(len(ids)), objects)
    pair = near_match(_listed(keys[objects < 0]), _listed(ids[lacking]))
    if len(lacking) == len(ids):
        own, other = pair or (key_at(keys, 0) if len(keys) else None, key_at(ids, 0))
        raise ValueError(
            f"{what} has none of the result's IDs: it has such as {own!r}, and the result has "
            f"such as {other!r}"
        )
    if pair:
        warn(f"{what} has the ID {pair[0]!r}, which is not matched with the object {pair[1]!r}")
