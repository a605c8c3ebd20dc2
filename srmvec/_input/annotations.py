"""Take apart what describes the objects, such as known labels or metadata, and match it to them."""

from collections.abc import Mapping, Sized
from typing import Any, NamedTuple

import numpy as np

from .ids import index_to_ids
from .libraries import in_memory, is_columnar, is_counted, is_instance
from .matching import Keys, locate, rows_of_objects
from .spelling import plain_values


class Annotation(NamedTuple):
    """Named columns that share their rows' keys. A column is a list or a pandas Series."""

    columns: list[tuple[Any, Any]]
    keys: Keys
    length: int


def match_columns(
    given: Any, ids: np.ndarray | None, n: int, what: str, indexed: bool = True
) -> dict[Any, np.ndarray]:
    """Return one or several columns by name, each with a value for every object.

    Parameters
    ----------
    given : Series, DataFrame, dict, list or array
        A dict holds either a value for each ID, or named columns. An array may have two dimensions.
    ids, n
        The objects' IDs, and their number.
    what : str
        What messages call `given`, and the name of a column that has none.

    Returns
    -------
    dict of (n,) object arrays
        With None where the value is blank, or the object is not listed.
    """
    matched = {}
    is_by_id = isinstance(given, Mapping) and not _are_columns(given, n)
    if is_by_id and ids is None and (rows := locate(list(given), None, n)).min(initial=0) < 0:
        stranger = list(given)[rows.argmin()]  # a dict has no positions to fall back on
        raise ValueError(f"{what} names {stranger!r}, which is no row, and the objects have no IDs")
    for columns, keys, length in as_annotations(given, n, what):
        rows = rows_of_objects(keys, length, ids, n, what, indexed)
        for name, column in columns:
            if name in matched:
                raise ValueError(f"{what} has two columns called {name!r}")
            values = [*plain_values(column), None]  # the last is for row -1
            matched[name] = np.fromiter(values, object, len(values))[rows]
    return matched


def as_annotations(given: Any, n: int, what: str, ids: Any = None) -> list[Annotation]:
    """Take apart one or several columns. Those of a dict may each have their own keys."""
    given = in_memory(given)
    if is_instance(given, "pandas", "DataFrame"):
        return [Annotation(list(given.items()), _keys_of(given.index), len(given))]
    if is_columnar(given):
        import narwhals as nw

        columns = nw.from_native(given, eager_only=True).to_dict(as_series=False)
        return [Annotation(list(columns.items()), None, len(given))]
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return [Annotation(list(enumerate(given.T.tolist())), None, len(given))]
    if isinstance(given, Mapping) and _are_columns(given, n):
        return [
            as_annotation(column if _is_column(column, n) else [column] * n, what, name)
            for name, column in given.items()
        ]
    return [as_annotation(given, what)]


def as_annotation(given: Any, what: str, name: Any = None) -> Annotation:
    """Take apart one column: a Series of any library, a dict by ID, a list or an array."""
    given = in_memory(given)
    if is_instance(given, "xarray", "DataArray") and given.ndim == 1:
        given = given.to_series() if given.indexes else given.to_numpy()
    keys: Keys = None
    if is_instance(given, "pandas", "Series"):
        values = given
        keys = _keys_of(given.index)
    elif isinstance(given, Mapping):
        values = list(given.values())
        keys = np.fromiter(given, object, len(given))
    elif hasattr(type(given), "to_pylist") and not is_columnar(given):
        values = given.to_pylist()  # iterating over Arrow gives scalars that wrap even a null
    elif is_instance(given, "polars", "Series"):
        values = given.to_list()
    elif isinstance(given, list | tuple) or np.ndim(given) == 1:
        values = given
    else:
        remedy = ": pass its .obs" if hasattr(given, "obs") else ""
        raise TypeError(
            f"{what} must hold a value for each object, as a Series, a dict or a list does, not "
            f"be a {type(given).__name__}{remedy}"
        )
    if name is None:
        name = getattr(given, "name", None)
    return Annotation([(what if name is None else name, values)], keys, len(values))


def _keys_of(index: Any) -> Keys:
    ids = index_to_ids(index)
    return range(len(index)) if ids is None or is_counted(ids) else ids


def _are_columns(given: Mapping[Any, Any], n: int) -> bool:
    return any(_is_column(each, n) for each in given.values())


def _is_column(value: Any, n: int) -> bool:
    """Tell a column from one object's value, which may be a tuple."""
    if isinstance(value, tuple):
        return len(value) == n
    return isinstance(value, Sized) and not isinstance(value, str | bytes)
