"""Take labelled tables (data frames, xarray, AnnData) apart into values and labels.

Their libraries are never imported here until the user has passed one of their objects.
"""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .frames import encode_columnar, encode_pandas


class Table(NamedTuple):
    """A view's values, with the pandas index of its rows and its columns' names if it had them.

    `indicators` says which columns stand for the levels of each categorical variable. `counted`
    marks AnnData's "0", "1", ..., and `absent` the empty sparse rows that are not rows of zeros.
    """

    values: Any
    index: Any = None
    columns: Any = None
    indicators: Mapping[str, slice] = {}
    counted: bool = False
    absent: np.ndarray | None = None

    @property
    def has_row_numbers(self) -> bool:
        """Whether its index is only what a library gives a table that has no IDs."""
        return self.counted or is_row_numbers(self.index)


class LabelledSparse(sparse.csr_array):
    """A CSR array with the labels that its file gave it. Arrays made from it have none."""

    index: Any = None
    columns: Any = None
    absent: np.ndarray | None = None


def is_instance(value: object, module: str, name: str) -> bool:
    """Test for a class of a library without importing it."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_mudata(value: object) -> bool:
    """Whether `value` is a MuData, which holds one AnnData for each view."""
    return is_instance(value, "mudata", "MuData")


def is_columnar(value: object) -> bool:
    """Whether `value` is a Polars DataFrame or an Arrow Table."""
    return is_instance(value, "polars", "DataFrame") or is_instance(value, "pyarrow", "Table")


def unpack_container(views: Any) -> Any:
    """Return the views of a MuData or an xarray Dataset by name; pass anything else on."""
    if is_mudata(views):  # a selection of cells may leave a modality without any
        return {name: view if view.n_obs else None for name, view in views.mod.items()}
    if is_instance(views, "xarray", "Dataset"):
        shared = [dim for dim in views.dims if all(dim in view.dims for view in views.values())]
        return views.transpose(shared[0], ...) if len(shared) == 1 else views
    return views


def unpack_table(view: Any, name: str, fitting: bool) -> Table:
    """Split a labelled table into values and labels; pass anything else on."""
    if is_mudata(view):
        raise TypeError(f"view {name!r} is a MuData, which holds several views: pass it by itself")
    if is_instance(view, "anndata", "AnnData"):
        if (values := view.X) is None:
            raise ValueError(f"view {name!r} is an AnnData without X: pass a layer or an obsm")
        columns = None if is_counted(view.var_names) else view.var_names
        return Table(_in_memory(values), view.obs_names, columns, {}, is_counted(view.obs_names))
    if is_instance(view, "xarray", "DataArray") and view.ndim in (1, 2):
        index, columns, *_ = *(view.indexes.get(dim) for dim in view.dims), None
        return Table(_in_memory(view.data).reshape(len(view), -1), index, columns)
    if isinstance(view, LabelledSparse):
        return Table(view, view.index, view.columns, absent=view.absent)

    view = _in_memory(view)
    if is_instance(view, "pandas", "Series"):
        view = view.to_frame()
    if is_instance(view, "pandas", "DataFrame"):
        values, columns, indicators = encode_pandas(view, name, fitting)
        return Table(values, view.index, columns, indicators)
    if is_instance(view, "pyarrow", "RecordBatch"):
        view = sys.modules["pyarrow"].table(view)
    if is_columnar(view):
        values, columns, indicators = encode_columnar(view, name, fitting)
        return Table(values, None, columns, indicators)
    return Table(view)


def _in_memory(values: Any) -> Any:
    if is_instance(values, "dask.array", "Array"):  # NumPy cannot convert sparse chunks
        return values.compute()
    if is_instance(values, "polars", "LazyFrame"):
        return values.collect()
    return values.to_memory() if hasattr(type(values), "to_memory") else values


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
