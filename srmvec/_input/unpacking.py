"""Take labelled tables (data frames, xarray, AnnData) apart into values and labels."""

from typing import Any

from .cells import choose_entries, entry_table
from .frames import encode_columnar, encode_pandas
from .libraries import in_memory, is_columnar, is_counted, is_instance, is_mudata
from .table import LabelledSparse, Table


def unpack_container(views: Any) -> Any:
    """Return the views of a MuData or an xarray Dataset by name; pass anything else on."""
    if is_mudata(views):  # a selection of cells may leave a modality without any
        return {
            name: views.mod[name] if views.mod[name].n_obs else None
            for name in choose_entries(views, {})
        }
    if is_instance(views, "xarray", "Dataset"):
        shared = [dim for dim in views.dims if all(dim in view.dims for view in views.values())]
        return views.transpose(shared[0], ...) if len(shared) == 1 else views
    return views


def unpack_table(view: Any, name: str, fitting: bool) -> Table:
    """Split a labelled table into values and labels; pass anything else on."""
    if isinstance(view, Table):
        return view
    if is_mudata(view):
        raise TypeError(f"view {name!r} is a MuData, which holds several views: pass it by itself")
    if is_instance(view, "anndata", "AnnData"):
        if view.X is None:
            raise ValueError(f"view {name!r} is an AnnData without X: pass a layer or an obsm")
        return entry_table(view, "X")
    if is_instance(view, "anndata", "Raw"):
        columns = None if is_counted(view.var_names) else view.var_names
        return Table(in_memory(view.X), view.obs_names, columns, {}, is_counted(view.obs_names))
    if is_instance(view, "xarray", "DataArray") and view.ndim in (1, 2):
        index, columns, *_ = *(view.indexes.get(dim) for dim in view.dims), None
        return Table(in_memory(view.data).reshape(len(view), -1), index, columns)
    if isinstance(view, LabelledSparse):
        return Table(view, view.index, view.columns, absent=view.absent)

    view = in_memory(view)
    if is_instance(view, "pandas", "Series"):
        view = view.to_frame()
    if is_instance(view, "pandas", "DataFrame"):
        values, columns, indicators = encode_pandas(view, name, fitting)
        return Table(values, view.index, columns, indicators)
    if is_columnar(view):
        values, columns, indicators = encode_columnar(view, name, fitting)
        return Table(values, None, columns, indicators)
    return Table(view)
