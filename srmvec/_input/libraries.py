"""Recognise other libraries' objects, and reduce their many kinds of table to a few.

A library is never imported here until the user has passed one of its objects.
"""

import re
import sys
from collections.abc import Callable, Container, Mapping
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


def is_instance(value: object, module: str, *names: str) -> bool:
    """Test for some classes of a library without importing it."""
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in names)


def is_mudata(value: object) -> bool:
    """Whether `value` is a MuData, which holds one AnnData for each view."""
    return is_instance(value, "mudata", "MuData")


def is_counted(names: Any) -> bool:
    """Whether `names` are the "0", "1", "2", ... that AnnData gives to what has no names."""
    return all(isinstance(name, str) and name == str(i) for i, name in enumerate(names))


def in_memory(values: Any) -> Any:
    """Load what is lazy or on disk. Any table becomes a pandas one, so that one rule serves."""
    remedy = "srmvec.distributed.cluster reads it in blocks"
    require_memory(_bytes_when_loaded(values), "loading the view", remedy)
    if is_instance(values, "dask.array", "Array"):
        return values.compute()
    if is_instance(values, "dask.dataframe", "DataFrame", "Series"):
        values = values.compute()
        index = values.index  # Dask numbers the rows of each partition from 0
        restarts = index.name is None and index.dtype.kind == "i" and index.has_duplicates
        return values.reset_index(drop=True) if restarts else values
    if is_instance(values, "h5py", "Dataset"):
        return values[()]
    if is_instance(values, "polars", "DataFrame", "LazyFrame"):
        return _from_polars(values.lazy().collect())
    if is_instance(values, "pyarrow", "Table", "RecordBatch"):
        frame = values.to_pandas()
        # An index is stored among the columns. A RangeIndex is not, and does not follow moved rows.
        has_index = frame.shape[1] < values.num_columns
        return frame if has_index else frame.reset_index(drop=True).rename_axis(NO_INDEX)
    return values.to_memory() if hasattr(type(values), "to_memory") else values


def _from_polars(table: Any) -> Any:
    """Do what Polars' own `to_pandas` does, but without pyarrow."""
    import pandas as pd
    import polars as pl

    columns = {}
    for column in table:
        cells = column.to_numpy()
        if column.dtype in (pl.Categorical, pl.Enum):  # an Enum need not be meant as an order
            cells = pd.Categorical(cells)
        columns[column.name] = list(cells) if cells.ndim > 1 else cells
    return pd.DataFrame(columns).rename_axis(NO_INDEX)


def _bytes_when_loaded(values: Any) -> float:
    if hasattr(type(values), "to_memory") and hasattr(type(values), "group"):  # sparse, on disk
        return 2 * (values.group["data"].nbytes + values.group["indices"].nbytes)  # and our copy
    if is_instance(values, "dask.array", "Array"):  # twice, as its blocks and as their whole
        return 0 if sparse.issparse(values._meta) else 2 * np.nan_to_num(values.nbytes)
    on_disk = is_instance(values, "h5py", "Dataset") or is_instance(values, "zarr", "Array")
    return values.nbytes if on_disk else 0


def unpack_view(view: Any, load: Callable[[Any], Any] = in_memory) -> Any:
    """Return a view as a Table, or as a pandas DataFrame. Its values pass through `load`."""
    if is_mudata(view):
        raise TypeError("it is a MuData, which holds several views: pass it by itself")
    if is_instance(view, "anndata", "AnnData"):
        if not _has_x(view):
            raise ValueError("it is an AnnData without X: pass a layer or an obsm")
        return entry_table(view, "X", load)
    if is_instance(view, "anndata", "Raw"):
        return Table(load(view.X), view.obs_names, view.var_names, kinds=_feature_types(view))
    if is_instance(view, "xarray", "DataArray") and view.ndim in (1, 2):
        labels = (view.indexes.get(dim) for dim in view.dims)
        return Table(load(view.data).reshape(len(view), -1), *labels)
    if isinstance(view, LabelledSparse):
        return Table(load(view), view.index, view.columns, absent=view.absent)
    view = load(view.to_frame() if type(view).__name__ == "Series" else view)  # of any library
    is_unpacked = isinstance(view, Table) or is_instance(view, "pandas", "DataFrame")
    return view if is_unpacked else Table(view)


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


def entry_table(adata: Any, entry: str, load: Callable[[Any], Any] = in_memory) -> Any:
    """Return an entry's values with the names of its cells and features."""
    slot, _, name = entry.partition("/")
    holder = adata.raw if slot == "raw" else adata
    values = load(holder.X if slot in ("X", "raw") else getattr(adata, slot)[name])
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
