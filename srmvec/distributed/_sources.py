"""Open whatever may be passed as views, without reading any rows."""

import os
import posixpath
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from .._input import (
    Roles,
    Table,
    Views,
    by_name,
    check_views,
    choose_entries,
    is_instance,
    keys_of,
    naming,
    notes_on,
    unpack_view,
    without_other_features,
)
from .._utils import require

_PACKING = {"scale_factor", "add_offset", "_FillValue", "_ARRAY_DIMENSIONS"}  # xarray's attributes


class LazyViews(NamedTuple):
    """A Dask array for each view that was given, and the objects' IDs if they have any.

    The `template` has the views' names and columns, and none of their values.
    """

    template: Views
    arrays: list[Any]
    ids: np.ndarray | None
    n: int
    width: int  # of all the views together


def open_views(views: Any) -> LazyViews:
    """Name the views, and check all that can be checked without their values."""
    require("dask.array", "dask")
    views = _opened(views)
    given, named = by_name(_members(views) if is_instance(views, "zarr", "Group") else views)
    tables = {}
    notes: list[str] = []
    for name, view in given.items():
        if view is not None:
            roles: Roles = {}
            with naming(f"view {name!r}"):
                tables[name] = without_other_features(_table(_opened(view)), roles)
            notes += notes_on(name, roles)
    if len({len(table.values) for table in tables.values()}) > 1:
        listed = ", ".join(f"{name!r} has {len(table.values)}" for name, table in tables.items())
        raise ValueError(
            f"the views differ in their number of rows ({listed}): give an object that lacks a "
            "view a row of NaN"
        )
    # One row of zeros stands for the values, which are not read yet, in the usual checks.
    blanks = {
        name: own._replace(values=np.zeros((1, own.values.shape[1]), own.values.dtype), index=None)
        for name, own in tables.items()
    }
    template = check_views(dict.fromkeys(given) | blanks, fitting=False)
    template = replace(template, named=named, notes=tuple(notes))
    arrays = [table.values for table in tables.values()]
    width = sum(array.shape[1] for array in arrays)
    return LazyViews(template, arrays, _common_ids(tables), len(arrays[0]), width)


def current_client() -> Any:
    """Return the Client that will run the tasks, or None if this process's own threads will."""
    import dask

    client = getattr(dask.base.get_scheduler(), "__self__", None)
    return client if hasattr(client, "submit") else None


def _sliceable(chunk: Any) -> Any:
    """Return a chunk as a plain array, or as CSR."""
    if hasattr(chunk, "tocsr"):  # SciPy's formats, and those of the `sparse` package
        return sp.csr_array(chunk.tocsr())
    if isinstance(chunk, np.ma.MaskedArray):
        return np.ma.filled(chunk.astype(float), np.nan)
    return np.asarray(chunk)


def _opened(source: Any) -> Any:
    """Turn a Zarr store, or its path, into its array, its group or its AnnData."""
    if isinstance(source, os.PathLike):
        source = os.fspath(source)
    if isinstance(source, str) and source.endswith(".h5ad"):
        return _read_lazy(source)
    if isinstance(source, str) or is_instance(source, "zarr.abc.store", "Store"):
        source = require("zarr", "dask").open(source, mode="r")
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
    if arrays and all(map(_is_of_xarray, arrays.values())):
        dataset = _decoded(group.store, group.path)
        return dataset[sorted(dataset)]
    return arrays


def _is_of_xarray(array: Any) -> bool:
    """Say whether an array's dimensions have names, in Zarr format 3 or 2."""
    names = getattr(array.metadata, "dimension_names", None)
    return bool(names or not array.ndim) or "_ARRAY_DIMENSIONS" in array.attrs


def _decoded(store: Any, path: str) -> Any:
    """Open a group with xarray, which unpacks scaled integers and marks their fill values."""
    return require("xarray", "dask").open_zarr(store, group=path, consolidated=False)


def _read_lazy(source: Any) -> Any:
    require("xarray", "dask")
    return require("anndata.experimental", "anndata").read_lazy(source)


def _table(view: Any) -> Table:
    """Return a view as a Dask array with its labels."""
    if is_instance(view, "zarr", "Array") and _is_of_xarray(view) and _PACKING & set(view.attrs):
        folder, own = posixpath.split(str(view.store_path))
        where = (view.store, posixpath.dirname(view.path)) if view.path else (folder, "")
        view = _decoded(*where)[own]
    if is_instance(view, "anndata", "AnnData") and view.isbacked:
        if view.is_view:
            raise ValueError(
                "it is a part of a backed AnnData: open the file with "
                "anndata.experimental.read_lazy, and select from that"
            )
        return unpack_view(view, lambda _: _reopened(view.file["X"]))
    return unpack_view(view, _as_dask)


def _as_dask(values: Any) -> Any:
    import dask.array as da

    if is_instance(values, "zarr", "Array"):
        values = da.from_zarr(values)
    elif isinstance(values, np.ndarray) or sp.issparse(values):
        values = da.from_array(_sliceable(values), asarray=False)
    if not isinstance(values, da.Array):
        raise TypeError(
            f"it is of type {type(values).__name__}: pass a Dask array, a Zarr array or "
            "a lazily read AnnData (a Dask DataFrame has to_dask_array(lengths=True))"
        )
    if np.isnan(values.shape).any():
        raise ValueError("it has chunks of unknown size: call compute_chunk_sizes()")
    if values.ndim != 2 or 0 in values.shape:
        raise ValueError(f"it has shape {values.shape}, but a view is 2-D with objects in rows")
    # Chunks can only be cut and joined once they are of one kind.
    return values.map_blocks(_sliceable, meta=np.empty((0, 0), values.dtype))


def _reopened(stored: Any) -> Any:
    """Return the X of a backed AnnData lazily, as an open file cannot be sent to a worker."""
    if stored.file.mode != "r" and current_client():
        raise ValueError(
            "it is open for writing, which locks the workers out of its file: "
            "open it with backed='r'"
        )
    return _as_dask(require("anndata.experimental", "anndata").read_elem_lazy(stored))


def _common_ids(tables: dict[str, Table]) -> np.ndarray | None:
    indexes = {
        name: own.index
        for name, own in tables.items()
        if isinstance(keys_of(own.index), np.ndarray)
    }
    for first, second in pairwise(indexes):
        if not indexes[first].equals(indexes[second]):
            raise ValueError(
                f"views {first!r} and {second!r} differ in their IDs, or in the order of "
                "those. Rows are matched by position here: align the views first"
            )
    return next(map(np.asarray, indexes.values()), None)
