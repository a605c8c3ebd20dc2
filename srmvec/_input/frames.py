"""Turn the columns of a pandas, Polars or Arrow table into one matrix of numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._utils import require_memory, warn

MOST_LEVELS = 100  # text with more values than this is a name or a note, not a category
_FEWEST_TO_TELL_IDS = 20  # among fewer rows, a feature's whole numbers often all differ by chance
_MOST_ID_COLUMNS = 4  # a table with more columns of varied whole numbers holds counts
_NUMBERS_HELD_AS_OBJECTS = {
    "boolean",
    "decimal",
    "empty",
    "floating",
    "integer",
    "mixed-integer-float",
}


class Column(NamedTuple):
    """A column of "numbers" as floats, or of "text" or "categories" as objects (None if missing).

    Any other kind is the name of a dtype that cannot be used.
    """

    name: Any
    kind: str
    values: Any = None


class Encoded(NamedTuple):
    """A matrix, its columns' names, and the columns of the indicators of each variable."""

    values: Any
    columns: Any
    indicators: dict[str, slice]


def encode_pandas(frame: Any, view: str, fitting: bool) -> Encoded:
    """Encode a pandas DataFrame, without a copy if it has one numeric dtype."""
    import pandas as pd

    dtypes = set(frame.dtypes)
    if fitting:
        is_integer = [isinstance(each, np.dtype) and each.kind in "iu" for each in frame.dtypes]
        _warn_of_integer_ids(frame if all(is_integer) else frame.loc[:, is_integer], view)
    if dtypes and all(isinstance(each, pd.SparseDtype) and each.kind in "biuf" for each in dtypes):
        fills = {None if pd.isna(dtype.fill_value) else dtype.fill_value for dtype in dtypes}
        stored = _stored_entries(frame)
        if fills == {0} or (fills == {None} and _gaps_are_zeros(stored, view)):
            return Encoded(stored, frame.columns, {})
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return Encoded(frame.to_numpy(None if len(dtypes) == 1 else float), frame.columns, {})
    encoded = _encode(_pandas_columns(frame), len(frame), view, fitting)
    return encoded if encoded.indicators else encoded._replace(columns=frame.columns)


def encode_columnar(table: Any, view: str, fitting: bool) -> Encoded:
    """Encode a Polars DataFrame or an Arrow Table."""
    import narwhals as nw

    frame = nw.from_native(table, eager_only=True)
    if fitting:
        integers = [name for name, dtype in frame.schema.items() if dtype.is_integer()]
        _warn_of_integer_ids(frame.select(integers), view)
    return _encode(_narwhals_columns(frame), len(frame), view, fitting)


def _warn_of_integer_ids(integers: Any, view: str) -> None:
    if not integers.shape[1]:
        return
    for name in id_like_columns(integers.to_numpy(), list(integers.columns)):
        warn(
            f"column {name!r} of view {view!r} looks like IDs, but is used as a feature: drop it "
            "or make it the index, or convert it to floats if it is a measurement"
        )


def _stored_entries(frame: Any) -> sparse.csc_array:
    arrays = [column.array for _, column in frame.items()]
    values = np.concatenate([array.sp_values for array in arrays])
    rows = np.concatenate([array.sp_index.to_int_index().indices for array in arrays])
    starts = np.cumsum([0, *(array.npoints for array in arrays)])
    return sparse.csc_array((values.astype(float), rows, starts), shape=frame.shape)


def _gaps_are_zeros(stored: sparse.csc_array, view: str) -> bool:
    """Whether columns filled with NaN came from a sparse matrix, as they do in pandas 3."""
    n_cells = len(np.unique(stored.indices)) * stored.shape[1]
    if 2 * stored.nnz >= n_cells or not stored.data.all():
        return False
    warn(
        f"view {view!r} has sparse columns that are mostly their fill value, NaN, which is read "
        "as zero: pass .sparse.to_dense() if those values are unknown, or .fillna(0) if not"
    )
    return True


def _pandas_columns(frame: Any) -> Iterator[Column]:
    import pandas as pd

    for name, column in frame.items():
        known = column.notna().to_numpy(dtype=bool)
        held = pd.api.types.infer_dtype(column[known]) if column.dtype.kind in "OU" else None
        if isinstance(column.dtype, pd.CategoricalDtype) or "dictionary" in str(column.dtype):
            yield Column(name, "categories", np.where(known, column.astype(object), None))
        elif column.dtype.kind in "biuf" or held in _NUMBERS_HELD_AS_OBJECTS:
            values = np.full(len(column), np.nan)
            values[known] = column[known].to_numpy(dtype=np.float64)
            yield Column(name, "numbers", values)
        elif held == "string":
            yield Column(name, "text", np.where(known, column.astype(object), None))
        else:
            yield Column(name, f"{held} objects" if column.dtype == object else str(column.dtype))


def _narwhals_columns(frame: Any) -> Iterator[Column]:
    import narwhals as nw

    for column in frame.iter_columns():
        dtype = column.dtype
        if dtype in (nw.String, nw.Categorical, nw.Enum):
            kind = "text" if dtype == nw.String else "categories"
            yield Column(column.name, kind, column.to_list())
        elif column.null_count() == len(column):
            yield Column(column.name, "numbers", np.full(len(column), np.nan))
        elif dtype.is_numeric() or dtype == nw.Boolean:
            yield Column(column.name, "numbers", column.cast(nw.Float64).to_numpy())
        else:
            yield Column(column.name, str(dtype))


def _encode(source: Iterable[Column], n: int, view: str, fitting: bool) -> Encoded:
    columns, refused = [], []
    for name, kind, values in source:
        levels: list[str] = []
        if kind in ("text", "categories"):
            values = [level_name(value) for value in values]
            counts = Counter(filter(None, values))
            levels = sorted(counts)  # so that the order of the rows does not matter
            kind = (_why_not_levels(counts, kind) if fitting else None) or "numbers"
            values = values if levels else np.full(n, np.nan)
        if kind != "numbers":
            refused.append(f"{name!r} ({kind})")
        columns.append((str(name), values, levels))
    if refused:
        more = f" and {len(refused) - 5} more" if len(refused) > 5 else ""
        raise TypeError(
            f"view {view!r} has columns that are neither real numbers nor a few repeated "
            f"categories: {', '.join(refused[:5])}{more}. Drop them or convert them to numbers or "
            "categories; a column of IDs belongs in the index (set_index)"
        )

    width = sum(len(levels) or 1 for _, _, levels in columns)
    require_memory(8 * n * width, f"view {view!r}", "drop its columns with many categories")
    matrix, indicators = np.zeros((n, width), order="F"), {}
    names: list[str] = []
    for name, values, levels in columns:
        start = len(names)
        if levels:
            indicators[name] = own = slice(start, start + len(levels))
            position = {level: j for j, level in enumerate(levels, start)}
            codes = np.array([position.get(value, -1) for value in values])
            matrix[codes >= 0, codes[codes >= 0]] = 1
            matrix[codes < 0, own] = np.nan
        else:
            matrix[:, start] = values
        names += [f"{name}={level}" for level in levels] or [name]
    return Encoded(matrix, np.array(names, dtype=str), indicators)


def level_name(value: Any) -> str:
    """Write a category as text, which is empty if it is missing. 2.0 is 2, and True is 1."""
    if isinstance(value, bool | np.bool_ | float | np.floating):
        return "" if np.isnan(value) else str(int(value) if float(value).is_integer() else value)
    return "" if value is None else str(value)


def _why_not_levels(counts: Counter[str], kind: str) -> str | None:
    are_many = len(counts) > MOST_LEVELS
    are_distinct = len(counts) > max(1, counts.total() / 2)
    if kind == "categories":
        return "categories that hardly repeat" if are_many and are_distinct else None
    if are_many or are_distinct:
        return "names or codes that hardly repeat"
    if sum(map(_is_number, counts)) > len(counts) / 2:
        return "numbers held as text"
    return None


def _is_number(text: str) -> bool:
    try:
        float(text.replace(",", "."))
    except ValueError:
        return False
    return True


def id_like_columns(values: np.ndarray, names: Sequence[Any]) -> list[Any]:
    """Name the columns of whole numbers that all differ, unless many others are much like them."""
    if len(values) < _FEWEST_TO_TELL_IDS:
        return []
    top = np.sort(values[:200], axis=0)
    is_whole = (top == np.round(top)).all(axis=0)
    n_values = 1 + (top[1:] != top[:-1]).sum(axis=0)
    if (is_whole & (2 * n_values > len(top))).sum() > _MOST_ID_COLUMNS:
        return []
    candidates = np.flatnonzero(is_whole & (n_values == len(top)))
    return [names[j] for j in candidates.tolist() if len(np.unique(values[:, j])) == len(values)]
