"""Turn a pandas index into IDs and back, and find IDs that differ only in their spelling."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._utils import require
from .libraries import is_row_numbers


def index_to_ids(index: Any) -> np.ndarray | None:
    """Return the IDs in an index, if any. The dtype of tuples remembers their levels' names."""
    if index is None or is_row_numbers(index):
        return None
    ids = index.to_numpy(copy=True)
    if index.nlevels > 1 and any(name is not None for name in index.names):
        return ids.astype(np.dtype(object, metadata={"levels": tuple(index.names)}))
    return ids


def ids_to_index(ids: np.ndarray | None, n: int) -> Any:
    """Return the index for a table of `n` objects: the levels that came in, or else "id"."""
    pandas = require("pandas", "io")
    if ids is None:
        return pandas.RangeIndex(n, name="id")
    if levels := level_names(ids):
        return pandas.MultiIndex.from_tuples(ids.tolist(), names=levels)
    return pandas.Index(ids, name="id")


def level_names(ids: Any) -> tuple[Any, ...]:
    """Return the names of the levels, if the IDs came from a MultiIndex that had any."""
    metadata = ids.dtype.metadata if isinstance(ids, np.ndarray) else None
    return (metadata or {}).get("levels", ())


def near_match(first: Iterable[Any], second: Iterable[Any]) -> tuple[Any, Any] | None:
    """Return an ID from each side that a program may have made out of the same one."""
    by_core = {_core(key): key for key in first}
    for key in second if by_core else ():
        if (core := _core(key)) in by_core:
            return by_core[core], key
    return None


def _core(key: Any) -> str:
    """Return what is left of an ID however R, a spreadsheet or a typist has rewritten it.

    R puts X before a digit and turns punctuation into dots. Spreadsheets turn 007 into 7 or 7.0.
    """
    dotted = re.sub(r"[\W_]", ".", str(key).strip().casefold())
    return re.sub(r"^x(?=\d)0*|^0+|\.0$", "", dotted)
