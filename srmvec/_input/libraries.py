"""Recognise other libraries' objects, and reduce their many kinds of table to a few.

A library is never imported here until the user has passed one of its objects.
"""

import re
import sys
from collections.abc import Container, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._utils import Message, Option, require_memory, warn

# These say which sample a cell came from, or what was done to it. They would outweigh the genes.
TAGS = {"Multiplexing Capture": "sample tags", "CRISPR Guide Capture": "CRISPR guides"}
_TAG_MODALITY = re.compile(
    rf"htos?|cmos?|hash(ing|tags?)|gdo|crispr|guides?|s?grnas?|{'|'.join(TAGS)}", re.IGNORECASE
)
# The name of the index of a table that came without one, so that its rows go by position.
NO_INDEX = "position in the table"


class Table(NamedTuple):
    """A view's values, with the index of its rows and the names of its columns if it had them.

    `variables` and `categories` are as in `Views`. `kinds` are 10x Genomics' types of feature, and
    `absent` marks the empty sparse rows that are not zeros.
    """

    values: Any
    index: Any = None
    columns: Any = None
    variables: np.ndarray | None = None
    categories: Mapping[str, np.ndarray] = {}
    kinds: Any = ()
    absent: np.ndarray | None = None


class LabelledSparse(sparse.csr_array):
    """A CSR array with the labels that its file gave it. Arrays made from it have none."""

    index: Any = None
    columns: Any = None
    absent: np.ndarray | None = None
    attrs: Mapping[str, Any] = {}


def is_instance(value: object, module: str, name: str) -> bool:
    """Test for a class of a library without importing it."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_mudata(value: object) -> bool:
    """Whether `value` is a MuData, which holds one AnnData for each view."""
    return is_instance(value, "mudata", "MuData")


def is_columnar(value: object) -> bool:
    """Whether `value` is a Polars DataFrame or an Arrow Table."""
    return is_instance(value, "polars", "DataFrame") or is_instance(value, "pyarrow", "Table")


def is_counted(names: Any) -> bool:
    """Whether `names` are the "0", "1", "2", ... that AnnData gives to what has no names."""
    return all(isinstance(name, str) and name == str(i) for i, name in enumerate(names))


def in_memory(values: Any) -> Any:
    """Load what is lazy or on disk. An Arrow table that holds a pandas index becomes a frame."""
    remedy = "srmvec.distributed.cluster reads it in blocks"
    require_memory(_bytes_when_loaded(values), "loading the view", remedy)
    if is_instance(values, "dask.array", "Array"):
        return values.compute()
    if any(is_instance(values, "dask.dataframe", kind) for kind in ("DataFrame", "Series")):
        values = values.compute()
        index = values.index  # Dask numbers the rows of each partition from 0
        restarts = index.name is None and index.dtype.kind == "i" and index.has_duplicates
        return values.reset_index(drop=True) if restarts else values
    if is_instance(values, "h5py", "Dataset"):
        return values[()]
    if is_instance(values, "polars", "LazyFrame"):
        return values.collect()
    if is_instance(values, "pyarrow", "RecordBatch"):
        values = sys.modules["pyarrow"].table(values)
    if is_instance(values, "pyarrow", "Table"):
        # A RangeIndex is only described, as a dict, and does not follow rows that are moved.
        stored = (values.schema.pandas_metadata or {}).get("index_columns", ())
        return values.to_pandas() if any(name in values.column_names for name in stored) else values
    return values.to_memory() if hasattr(type(values), "to_memory") else values


def as_pandas(table: Any) -> Any:
    """Convert a Polars or Arrow table, so that one set of rules serves; pass anything else on."""
    if not is_columnar(table):
        return table
    import narwhals as nw
    import pandas as pd

    columns = {}
    for column in nw.from_native(table).iter_columns():  # Polars' own to_pandas needs pyarrow
        if column.dtype.is_integer() or column.dtype.is_float():
            cells = column.to_numpy()
        elif column.dtype in (nw.List, nw.Array):  # which take less room as arrays
            cells = list(column.to_native().to_numpy())
        else:
            cells = column.to_list()
        are_categories = column.dtype in (nw.Categorical, nw.Enum)
        columns[column.name] = pd.Series(cells, dtype="category" if are_categories else None)
    return pd.DataFrame(columns).rename_axis(NO_INDEX)


def _bytes_when_loaded(values: Any) -> float:
    if hasattr(type(values), "to_memory") and hasattr(type(values), "group"):  # sparse, on disk
        return 2 * (values.group["data"].nbytes + values.group["indices"].nbytes)  # and our copy
    if is_instance(values, "dask.array", "Array"):  # twice, as its blocks and as their whole
        return 0 if sparse.issparse(values._meta) else 2 * np.nan_to_num(values.nbytes)
    on_disk = is_instance(values, "h5py", "Dataset") or is_instance(values, "zarr", "Array")
    return values.nbytes if on_disk else 0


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


def unpack_view(view: Any) -> Any:
    """Return a view as a Table, or as a pandas DataFrame."""
    if is_mudata(view):
        raise TypeError("it is a MuData, which holds several views: pass it by itself")
    if is_instance(view, "anndata", "AnnData"):
        if not _has_x(view):
            raise ValueError("it is an AnnData without X: pass a layer or an obsm")
        return entry_table(view, "X")
    if is_instance(view, "anndata", "Raw"):
        return Table(in_memory(view.X), view.obs_names, view.var_names)
    if is_instance(view, "xarray", "DataArray") and view.ndim in (1, 2):
        labels = (view.indexes.get(dim) for dim in view.dims)
        return Table(in_memory(view.data).reshape(len(view), -1), *labels)
    if isinstance(view, LabelledSparse):
        return Table(view, view.index, view.columns, absent=view.absent)
    view = in_memory(view)
    is_series = is_instance(view, "pandas", "Series") or is_instance(view, "polars", "Series")
    view = as_pandas(view.to_frame() if is_series else view)
    return (
        view if isinstance(view, Table) or is_instance(view, "pandas", "DataFrame") else Table(view)
    )


def entries(adata: Any) -> dict[str, str]:
    """Map each name that `use_rep` may give to its entry, such as "X_pca" to "obsm/X_pca"."""
    slots = [(slot, name) for slot in ("obsm", "layers") for name in getattr(adata, slot)]
    found = {name: f"{slot}/{name}" for slot, name in slots if name not in (None, "X")}
    if adata.raw is not None:
        found.setdefault("raw", "raw/X")
    if _has_x(adata):
        found["X"] = "X"
    in_full = [f"{slot}/{name}" for slot, name in slots]
    return found | {entry: entry for entry in [*found.values(), *in_full]}


def find_entry(adata: Any, name: str, where: str) -> str:
    """Return the entry of this name, or say which there are."""
    found = entries(adata)
    if not isinstance(name, str) or name not in found:
        choices = [each for each in found if "/" not in each]
        template = "{} has no {}: pass {} for one of {}"
        raise ValueError(Message(template, where, name, Option("use_rep"), choices))
    return found[name]


def entry_table(adata: Any, entry: str) -> Any:
    """Return an entry's values with the names of its cells and features."""
    slot, _, name = entry.partition("/")
    holder = adata.raw if slot == "raw" else adata
    values = in_memory(holder.X if slot in ("X", "raw") else getattr(adata, slot)[name])
    if slot == "obsm":  # a frame there has its own names
        return values if hasattr(values, "iloc") else Table(values, adata.obs_names)
    names = None if is_counted(holder.var_names) else holder.var_names
    return Table(values, adata.obs_names, names, kinds=_feature_types(holder))


def choose_entries(
    mdata: Any, wanted: Mapping[str, str], ignored: Container[str] = ()
) -> dict[str, str]:
    """Return the entry of each modality that is a view: the one that is `wanted`, or else X.

    Sample tags, guides, and modalities without X are left out unless they are wanted.
    """
    if mdata.axis == 1:
        raise ValueError(
            "a MuData with axis=1 holds different cells in each member, so its members are not "
            "views: join them into one AnnData with anndata.concat"
        )
    chosen = {}
    for name, adata in mdata.mod.items():
        if name in ignored:
            continue
        kinds = set(_feature_types(adata))
        are_tags = _TAG_MODALITY.fullmatch(name) or (kinds and kinds <= TAGS.keys())
        if name in wanted:
            chosen[name] = find_entry(adata, wanted[name], repr(name))
        elif _has_x(adata) and adata.n_vars and not are_tags:
            chosen[name] = "X"
        else:
            cause = "holds sample tags or guides" if are_tags else "has no X"
            template = "modality {!r} {}, and is left out unless {} names it"
            warn(Message(template, name, cause, Option("use_rep")))
    return chosen


def is_joint(mdata: Any, use_rep: Any) -> bool:
    """Whether `use_rep` names an entry of the MuData's own obsm, which no modality has."""
    if not isinstance(use_rep, str) or use_rep in mdata.mod:  # obsm marks each modality's cells
        return False
    return use_rep in mdata.obsm and not any(use_rep in entries(x) for x in mdata.mod.values())


def _has_x(adata: Any) -> bool:
    try:  # an AnnData on disk looks X up in its file
        return adata.X is not None
    except KeyError:
        return False


def _feature_types(holder: Any) -> Any:
    return holder.var["feature_types"].to_numpy() if "feature_types" in holder.var.columns else ()
