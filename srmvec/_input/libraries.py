"""Recognise other libraries' objects, and reduce their many kinds of table to a few.

A library is never imported here until the user has passed one of its objects.
"""

import sys
from typing import Any

import numpy as np


def is_instance(value: object, module: str, name: str) -> bool:
    """Test for a class of a library without importing it."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_mudata(value: object) -> bool:
    """Whether `value` is a MuData, which holds one AnnData for each view."""
    return is_instance(value, "mudata", "MuData")


def is_columnar(value: object) -> bool:
    """Whether `value` is a Polars DataFrame or an Arrow Table."""
    return is_instance(value, "polars", "DataFrame") or is_instance(value, "pyarrow", "Table")


def in_memory(values: Any) -> Any:
    """Load what is lazy or on disk. An Arrow table that holds a pandas index becomes a frame."""
    if any(
        is_instance(values, *kind)
        for kind in (
            ("dask.array", "Array"),
            ("dask.dataframe", "DataFrame"),
            ("dask.dataframe", "Series"),
        )
    ):
        return values.compute()
    if is_instance(values, "h5py", "Dataset"):
        return values[()]
    if is_instance(values, "polars", "LazyFrame"):
        return values.collect()
    if is_instance(values, "pyarrow", "RecordBatch"):
        values = sys.modules["pyarrow"].table(values)
    if is_instance(values, "pyarrow", "Table") and _holds_an_index(values):
        return values.to_pandas()
    return values.to_memory() if hasattr(type(values), "to_memory") else values


def _holds_an_index(table: Any) -> bool:
    # A RangeIndex is only described, as a dict, and does not follow the rows when they are moved.
    stored = (table.schema.pandas_metadata or {}).get("index_columns", ())
    return any(name in table.column_names for name in stored)


def is_counted(names: Any) -> bool:
    """Whether `names` are the "0", "1", "2", ... that AnnData gives to what has no names."""
    return all(name == str(i) for i, name in enumerate(np.asarray(names)))


def is_row_numbers(index: Any) -> bool:
    """Whether `index` is the 0, 1, 2, ... that pandas gives a table that has no IDs."""
    return (
        is_instance(index, "pandas", "RangeIndex")
        and (index.start, index.step) == (0, 1)
        and index.name is None
    )
