"""Open whatever may be passed as views, without reading any rows."""

import os
import sys
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from .._input import by_name, choose_entries, is_counted, is_instance
from .._utils import require


class Layout(NamedTuple):
    """What is the same for every block of rows. A view that was given as None has no columns."""

    names: tuple[str, ...]
    named: bool
    widths: tuple[int, ...]
    columns: tuple[np.ndarray | None, ...]


class LazyViews(NamedTuple):
    """A Dask array for each view that has columns, and the pandas index of the objects, if any."""

    layout: Layout
    arrays: list[Any]
    ids: Any

    @property
    def n(self) -> int:
        """The number of objects."""
        return len(self.arrays[0])

    @property
    def id_array(self) -> np.ndarray | None:
        """The objects' IDs, in the form that columns are matched to."""
        return None if self.ids is None else self.ids.to_numpy()


def open_views(views: Any) -> LazyViews:
    """Name the views, and check all that can be checked without their values."""
    require("dask.array", "dask")
    views = _opened(views)
    if is_instance(views, "zarr", "Group"):
        views = _members(views)
    given, named = by_name(views)
    given = {name: _opened(view) for name, view in given.items()}
    arrays = {name: _as_dask(view, name) for name, view in given.items() if view is not None}
    if not arrays:
        raise ValueError("there are no views: pass at least one array with objects in rows")
    if len({len(array) for array in arrays.values()}) > 1:
        listed = ", ".join(f"{name!r} has {len(array)}" for name, array in arrays.items())
        raise ValueError(
            f"the views differ in their number of rows ({listed}): give an object that lacks a "
            "view a row of NaN"
        )
    widths = tuple(arrays[name].shape[1] if name in arrays else 0 for name in given)
    labels = [_labels(view, 1) for view in given.values()]
    columns = tuple(None if own is None else np.array(list(map(str, own))) for own in labels)
    layout = Layout(tuple(given), named, widths, columns)
    return LazyViews(layout, list(arrays.values()), _common_ids(given))


def _opened(source: Any) -> Any:
    """Turn a Zarr store, or its path, into its array, its group or its AnnData."""
    if isinstance(source, str | os.PathLike):
        if os.fspath(source).endswith(".h5ad"):
            return _read_lazy(source)
        source = require("zarr", "dask").open(os.fspath(source), mode="r")
    elif is_instance(source, "zarr.abc.store", "Store"):
        source = sys.modules["zarr"].open(source, mode="r")
    if is_instance(source, "zarr", "Group") and source.attrs.get("encoding-type") == "anndata":
        return _read_lazy(source)
    return source


def _members(group: Any) -> Any:
    """Return the views in a Zarr group, which mudata or xarray may have written."""
    if group.attrs.get("encoding-type") == "MuData":
        modalities = group["mod"]
        order = modalities.attrs.get("mod-order") or sorted(modalities)
        lazy = {name: _read_lazy(modalities[name]) for name in order}
        chosen = choose_entries(SimpleNamespace(mod=lazy, axis=group.attrs.get("axis", 0)), {})
        return {name: lazy[name] for name in chosen}
    arrays = dict(sorted(group.arrays()))
    if any(name in _dimensions(array) for name, array in arrays.items()):  # it is a coordinate
        xarray = require("xarray", "dask")
        return xarray.open_zarr(group.store, group=group.path or None, consolidated=False)
    return arrays


def _dimensions(array: Any) -> Any:
    """Return the names that xarray gave to an array's dimensions, in Zarr format 3 or 2."""
    names = getattr(array.metadata, "dimension_names", None)
    return names or array.attrs.get("_ARRAY_DIMENSIONS", ())


def _read_lazy(source: Any) -> Any:
    require("xarray", "dask")
    return require("anndata.experimental", "anndata").read_lazy(source)


def _as_dask(view: Any, name: str) -> Any:
    import dask.array as da

    if is_instance(view, "anndata", "AnnData"):
        view = _values_of(view, name)
    elif is_instance(view, "xarray", "DataArray"):
        view = view.data
    if is_instance(view, "zarr", "Array"):
        view = da.from_zarr(view)
    elif isinstance(view, np.ndarray) or sp.issparse(view):
        view = da.from_array(sp.csr_array(view) if sp.issparse(view) else view, asarray=False)
    if not isinstance(view, da.Array):
        raise TypeError(
            f"view {name!r} is of type {type(view).__name__}: pass a Dask array, a Zarr array or "
            "a lazily read AnnData (a Dask DataFrame has to_dask_array(lengths=True))"
        )
    if np.isnan(view.shape).any():
        raise ValueError(f"view {name!r} has chunks of unknown size: call compute_chunk_sizes()")
    if view.ndim != 2 or 0 in view.shape:
        raise ValueError(
            f"view {name!r} has shape {view.shape}, but a view is 2-D with objects in rows"
        )
    if view.dtype.kind not in "biuf":
        raise TypeError(f"view {name!r} holds {view.dtype}: it must hold real numbers")
    return view


def _values_of(adata: Any, name: str) -> Any:
    if adata.isbacked:  # an open file cannot be sent to a worker
        if adata.is_view:
            raise ValueError(
                f"view {name!r} is a part of a backed AnnData: open the file with "
                "anndata.experimental.read_lazy, and select from that"
            )
        if adata.file["X"].file.mode != "r" and _has_workers():
            raise ValueError(
                f"view {name!r} is open for writing, which locks the workers out of its file: "
                "open it with backed='r'"
            )
        return require("anndata.experimental", "anndata").read_elem_lazy(adata.file["X"])
    if adata.X is None:
        raise ValueError(f"view {name!r} is an AnnData without X: pass a layer or an obsm")
    return adata.X


def _has_workers() -> bool:
    """Whether a Client will run the tasks, rather than this process's own threads."""
    import dask

    return hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "submit")


def _labels(view: Any, axis: int) -> Any:
    """Return the pandas index of a view's rows or columns, if they have names."""
    if is_instance(view, "anndata", "AnnData"):
        index = (view.obs_names, view.var_names)[axis]
        return None if is_counted(index) else index
    return view.indexes.get(view.dims[axis]) if is_instance(view, "xarray", "DataArray") else None


def _common_ids(given: dict[str, Any]) -> Any:
    indexes = {name: ids for name, view in given.items() if (ids := _labels(view, 0)) is not None}
    first = next(iter(indexes), "")
    for name, ids in indexes.items():
        if not ids.equals(indexes[first]):
            raise ValueError(
                f"views {first!r} and {name!r} differ in their IDs, or in the order of those. "
                "Rows are matched by position here: align the views first"
            )
    return indexes.get(first)
