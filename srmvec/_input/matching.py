"""Join views on their IDs, and match the rows of anything else to their objects.

The objects are `n` rows, and their `ids` if they have any. The rows of a table have `keys`:

- an array of IDs, from an index, a coordinate or the keys of a dict;
- a `range`, for the 0, 1, 2, ... that pandas and AnnData give to rows that have no IDs;
- None, for a list, an array, or a Polars or Arrow table.

`match_rows` holds the one rule, and `locate` is the look-up beneath it.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._utils import warn
from .libraries import NO_INDEX, in_memory, is_counted, is_instance
from .spelling import near_match, normal_form, plain_values

Keys: TypeAlias = np.ndarray | range | None

_LEAST_OVERLAP = 0.2  # below this share, IDs are more likely spelled differently than missing


class Annotation(NamedTuple):
    """Named columns that share their rows' keys. A column is a list or a pandas Series."""

    columns: list[tuple[Any, Any]]
    keys: Keys
    length: int


def keys_of(index: Any) -> Keys:
    """Return the keys in a pandas index. The dtype of tuples remembers their levels' names."""
    if index is None or index.name == NO_INDEX:
        return None
    is_default = is_instance(index, "pandas", "RangeIndex") and index.name is None
    if (is_default and (index.start, index.step) == (0, 1)) or is_counted(index):
        return range(len(index))
    ids = index.to_numpy(copy=True)
    if index.nlevels > 1 and any(name is not None for name in index.names):
        return ids.astype(np.dtype(object, metadata={"levels": tuple(index.names)}))
    return ids


def ids_to_index(ids: np.ndarray | None, n: int) -> Any:
    """Return the index for a table of `n` objects: the levels that came in, or else "id"."""
    import pandas as pd

    if ids is None:
        return pd.RangeIndex(n, name="id")
    if levels := level_names(ids):
        return pd.MultiIndex.from_tuples(ids.tolist(), names=levels)
    return pd.Index(ids, name="id")


def level_names(ids: Any) -> tuple[Any, ...]:
    """Return the names of the levels, if the IDs came from a MultiIndex."""
    metadata = ids.dtype.metadata if isinstance(ids, np.ndarray) else None
    return (metadata or {}).get("levels", ())


def locate(keys: np.ndarray | Sequence[Any], ids: np.ndarray | None, n: int) -> np.ndarray:
    """Return the object that each key names, or -1. Objects without IDs are named by row.

    A key may differ from its ID by case, spaces or Unicode, unless either side holds both forms.
    """
    listed = as_list(keys, like=ids)
    if ids is None:
        return np.array([row if 0 <= row < n else -1 for row in map(_as_row, listed)], np.intp)
    if ids.dtype.kind in "mM":  # equal times of NumPy, pandas and Python may differ in their hash
        import pandas as pd

        return pd.Index(ids).get_indexer(listed)
    row_of = {key: row for row, key in enumerate(ids.tolist())}
    given = set(filter(_is_key, listed))
    if strangers := _by_normal_form(given - row_of.keys()):
        free = _by_normal_form(row_of.keys() - given)
        row_of |= {strangers[form]: row_of[free[form]] for form in strangers.keys() & free.keys()}
    return np.array([row_of.get(key, -1) if _is_key(key) else -1 for key in listed], np.intp)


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
    indexed : bool
        Whether the objects came with an index. A bare array may have been taken from the table
        before it was sorted or after, so row numbers in another order cannot be matched to it.
    """
    if ids is not None and isinstance(keys, np.ndarray):
        if are_same(keys, ids):  # even if they repeat, as barcodes may
            return np.arange(n)
        objects = locate(keys, ids, n)
        if not strict:
            _check_matches(keys, objects, ids, what)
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
        if (objects >= 0).all() and (length != n or len(np.unique(objects)) == n):
            is_dict = keys.dtype == object and not isinstance(keys[0], str)
            if length == n and not (indexed or is_dict) and (np.diff(objects) < 0).any():
                raise ValueError(
                    f"{what} is indexed by row numbers in another order, and the views have no "
                    "index: pass its .to_numpy() if its rows are in the order of the views, or "
                    "its .sort_index() if the numbers say which row is which"
                )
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


def match_columns(
    given: Any, ids: np.ndarray | None, n: int, what: str, indexed: bool = True
) -> dict[Any, np.ndarray]:
    """Return one or several columns by name, each with a value for every object.

    Parameters
    ----------
    given : Series, DataFrame, dict, list or array
        A dict holds either a value for each ID, or named columns. An array may have two dimensions.
    ids, n, what, indexed
        As for `match_rows`. A column that has no name is called `what`.

    Returns
    -------
    dict of (n,) object arrays
        With None where the value is blank, or the object is not listed.
    """
    is_by_id = isinstance(given, Mapping) and not _are_columns(given, n)
    if is_by_id and ids is None and (rows := locate(list(given), None, n)).min(initial=0) < 0:
        stranger = list(given)[rows.argmin()]  # a dict has no positions to fall back on
        raise ValueError(f"{what} names {stranger!r}, which is no row, and the objects have no IDs")
    matched = {}
    for columns, keys, length in as_annotations(given, n, what, ids):
        rows = rows_of_objects(keys, length, ids, n, what, indexed)
        for name, column in columns:
            if name in matched:
                raise ValueError(f"{what} has two columns called {name!r}")
            matched[name] = as_objects([*plain_values(column), None])[rows]  # the last is row -1
    return matched


def as_annotations(given: Any, n: int, what: str, ids: Any = None) -> list[Annotation]:
    """Take apart one or several columns. Those of a dict may each have their own keys.

    A table that has the objects' `ids` in a column, and not in its index, is keyed by that.
    """
    given = in_memory(given)
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return [Annotation(list(enumerate(given.T.tolist())), None, len(given))]
    if isinstance(given, Mapping) and _are_columns(given, n):
        return [
            as_annotation(column if _is_column(column, n) else [column] * n, what, name)
            for name, column in given.items()
        ]
    if not is_instance(given, "pandas", "DataFrame"):
        return [as_annotation(given, what)]
    columns = list(given.items())
    keys = keys_of(given.index)
    is_keyed = isinstance(keys, np.ndarray) and keys.dtype.kind != "i"
    if ids is not None and isinstance(ids[0], str) and not is_keyed:
        for j, (_, column) in enumerate(columns):
            is_text = isinstance(next(iter(column), None), str)
            if is_text and 2 * len(set(ids).intersection(column)) > min(n, len(given)):
                keys = as_objects(columns.pop(j)[1])
                break
    return [Annotation(columns, keys, len(given))]


def as_annotation(given: Any, what: str, name: Any = None) -> Annotation:
    """Take apart one column: a Series of any library, a dict by ID, a list or an array."""
    given = in_memory(given)
    if is_instance(given, "xarray", "DataArray") and given.ndim == 1:
        given = given.to_series() if given.indexes else given.to_numpy()
    keys: Keys = None
    if is_instance(given, "pandas", "Series"):
        values = given
        keys = keys_of(given.index)
    elif isinstance(given, Mapping):
        values = list(given.values())
        keys = as_objects(given)
    elif hasattr(type(given), "to_pylist"):
        values = given.to_pylist()  # iterating over Arrow gives scalars that wrap even a null
    elif isinstance(given, list | tuple) or np.ndim(given) == 1:
        values = given
    else:
        raise TypeError(
            f"{what} must hold a value for each object, as a Series, a dict or a list does, not "
            f"be a {type(given).__name__} (of an AnnData, pass its .obs)"
        )
    if name is None:
        name = getattr(given, "name", None)
    return Annotation([(what if name is None else name, values)], keys, len(values))


def key_at(keys: np.ndarray | Sequence[Any], row: int) -> Any:
    """Return one key as a plain Python value, for a message."""
    return as_list(keys[row : row + 1])[0]


def as_list(keys: Any, like: Any = None) -> list[Any]:
    """Return keys as Python values, with the levels of tuples in the order that `like` has."""
    is_plain = isinstance(keys, np.ndarray) and keys.dtype.kind not in "mM"
    listed = keys.tolist() if is_plain else list(keys)
    own = level_names(keys)
    wanted = level_names(like)
    if own == wanted or set(own) != set(wanted) or len(set(own)) < len(own):
        return listed
    return [tuple(key[own.index(name)] for name in wanted) for key in listed]


def as_objects(values: Iterable[Any]) -> np.ndarray:
    """Return a vector of objects, even if they are tuples or lists."""
    return np.fromiter(values, object)


def are_same(keys: Any, others: Any) -> bool:
    """Whether two tables have the same keys in the same order."""
    return keys is others or as_list(keys, like=others) == as_list(others)


def _refuse_near_matches(keys: np.ndarray, objects: np.ndarray, ids: np.ndarray, what: str) -> None:
    """Refuse a key that names no object, if it nearly matches an ID that no key names.

    If one table itself has IDs that are so alike, as P1 and P1-2, they tell objects apart.
    """
    unnamed = np.delete(ids, objects[objects >= 0])
    is_time = ids.dtype.kind in "mM"
    pair = not is_time and unnamed.size and near_match(keys[objects < 0].tolist(), unnamed.tolist())
    if pair and not any(near_match(own, own) for own in (keys.tolist(), ids.tolist())):
        raise ValueError(
            f"{what} has the ID {pair[0]!r}, which nearly matches the object {pair[1]!r}: spell "
            "them alike, in one type, if they are one object, and less alike if they are two"
        )


def _check_matches(keys: np.ndarray, objects: np.ndarray, ids: np.ndarray, what: str) -> None:
    if len(set(as_list(ids))) < len(ids):
        raise ValueError(f"the objects' IDs repeat, so {what} must have them in the same order")
    _refuse_near_matches(keys, objects, ids, what)
    if (objects < 0).all():
        raise ValueError(
            f"{what} has none of the result's IDs: it has such as {as_list(keys[:1])}, and the "
            f"result has such as {as_list(ids[:1])}"
        )


def _by_normal_form(keys: Iterable[Any]) -> dict[Any, Any]:
    """Return each key under its normal form, but for those that share theirs."""
    found: dict[Any, list[Any]] = {}
    for key in keys:
        found.setdefault(normal_form(key), []).append(key)
    return {form: same[0] for form, same in found.items() if len(same) == 1}


def _is_key(key: Any) -> bool:
    return isinstance(key, Hashable) and not isinstance(key, bool)  # or True would name object 1


def _as_row(key: Any) -> int:
    """Return the row that 7, or AnnData's "7", stands for; or -1."""
    if isinstance(key, str):
        return int(key) if key.isdecimal() and key == str(int(key)) else -1
    is_whole = isinstance(key, Real) and _is_key(key) and float(key).is_integer()
    return int(key) if is_whole else -1


def _are_columns(given: Mapping[Any, Any], n: int) -> bool:
    return any(_is_column(each, n) for each in given.values())


def _is_column(value: Any, n: int) -> bool:
    """Tell a column from one object's value, which may be a tuple."""
    if isinstance(value, tuple):
        return len(value) == n
    return isinstance(value, Sized) and not isinstance(value, str | bytes)


def join_keys(keys: Mapping[str, Any], repeats: bool = False) -> tuple[Any, dict[str, np.ndarray]]:
    """Return all the IDs and, unless all are in order, each one's row in each table, or -1.

    The IDs are the first table's, then new ones in order of appearance. A table without keys goes
    by position. If `repeats` is true, IDs may repeat as long as all tables have the same.
    """
    keyed = {name: own for name, own in keys.items() if own is not None}
    ids: Any = next(iter(keyed.values()), None)
    are_aligned = all(are_same(own, ids) for own in keyed.values())
    for name, own in keyed.items():
        if not (isinstance(own, range) or (repeats and are_aligned)):
            _refuse_repeats(own, name)
    if are_aligned:
        return ids, {}
    for name in keys.keys() - keyed.keys():
        raise ValueError(
            f"{name!r} has no IDs and can only be matched by position, but the others' IDs differ "
            "in order or content: give it IDs too"
        )

    keyed = _with_row_numbers_as_ids(keyed)
    ids = next(iter(keyed.values()))
    for name, own in keyed.items():
        objects = locate(own, ids, len(ids))
        _refuse_near_matches(own, objects, ids, repr(name))
        if added := as_list(own[objects < 0], like=ids):
            is_alike = ids.dtype == own.dtype and ids.dtype.kind != "U"
            ids = as_objects(as_list(ids) + added).astype(ids.dtype if is_alike else object)
    rows = {name: locate(ids, own, len(own)) for name, own in keyed.items()}
    _check_overlap(list(rows), np.array(list(rows.values())) >= 0, ids)
    return ids, rows


def take_rows(matrix: Any, rows: np.ndarray) -> Any:
    """Return some rows of a matrix. Row -1 is all NaN, or empty if the matrix is sparse."""
    if np.array_equal(rows, range(matrix.shape[0])):
        return matrix
    if sparse.issparse(matrix):
        return sparse.vstack([matrix, sparse.csr_array((1, matrix.shape[1]))], format="csr")[rows]
    return matrix[rows] if rows.min() >= 0 else np.where(rows[:, None] < 0, np.nan, matrix[rows])


def _refuse_repeats(ids: np.ndarray, name: str) -> None:
    if repeated := [key for key, count in Counter(as_list(ids)).items() if count > 1]:
        raise ValueError(
            f"{name!r} has repeated IDs ({len(repeated)}, such as {repeated[0]!r}): "
            "keep one row for each object"
        )


def _with_row_numbers_as_ids(keys: dict[str, Any]) -> dict[str, Any]:
    """Write out a table's row numbers, if the other tables are labelled with such numbers."""
    counted = {name: own for name, own in keys.items() if isinstance(own, range)}
    labelled = [own for name, own in keys.items() if name not in counted]
    if not labelled:
        raise ValueError(
            "they differ in their number of rows and carry only row numbers, so which objects are "
            "missing is unknown: set an index of IDs on each (set_index)"
        )
    for name, own in counted.items():
        numbers = np.concatenate([locate(other, None, 2**62) for other in labelled])
        # Beyond the table's end, only a later slice of the same rows has numbers in one run.
        is_unrelated = len(own) in map(len, labelled) and np.ptp(numbers) >= len(numbers)
        if numbers.max() >= len(own) and (numbers.min() == 1 or is_unrelated):
            raise ValueError(
                f"{name!r} carries only row numbers from 0, and the other views' index does not "
                "fit them: give all the same index, or name it (rename_axis) if these are its IDs"
            )
        keys[name] = as_objects(map(str, own)) if isinstance(labelled[0][0], str) else np.array(own)
    return keys


def _check_overlap(names: list[str], holds: np.ndarray, ids: np.ndarray) -> None:
    """Refuse tables that no chain of shared IDs links: nothing would relate their objects."""
    _, component = connected_components(holds @ holds.T)
    for s in np.flatnonzero(component):
        raise ValueError(
            f"{names[0]!r} and {names[s]!r} have no IDs in common (their first are "
            f"{key_at(ids, 0)!r} and {key_at(ids, holds[s].argmax())!r}): give all the same IDs"
        )
    for name, own in zip(names, holds, strict=True):
        others = holds.sum(axis=0) > own
        if (shared := (own & others).sum()) < _LEAST_OVERLAP * min(own.sum(), others.sum()):
            warn(
                f"{name!r} shares only {shared} of its {own.sum()} IDs with the other views, which "
                f"lack {key_at(ids[own & ~others], 0)!r}, for one: check their spelling"
            )
            return
