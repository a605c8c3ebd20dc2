"""Read a Parquet table, in which a column of vectors is a view by itself."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..._runtime import Message, Option, require
from .._limits import Budget, reporting_damage
from .cells import Sample, to_numbers
from .columns import FEATURE, sort_columns
from .roles import Contents, Request, naming
from .table import Parsed, fill_table


def read_parquet(path: Path, request: Request, budget: Budget) -> Iterator[Contents]:
    """Yield the file's one table."""
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    table, types = Contents(path, path.stem), arrow.types
    with path.open("rb") as file, reporting_damage(path, "a Parquet file"):
        layout = parquet.read_metadata(file)
        for group in map(layout.row_group, range(layout.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                budget.spend(max(chunk.total_uncompressed_size, 8 * chunk.num_values), path)
        # As dictionaries, long texts that repeat take no more room than they do in the file.
        texts = [each.path for each in layout.schema if each.physical_type == "BYTE_ARRAY"]
        whole = parquet.ParquetFile(file, read_dictionary=texts).read(use_threads=False)
        lists = types.is_list, types.is_large_list, types.is_fixed_size_list
        vectors = [each.name for each in whole.schema if any(kind(each.type) for kind in lists)]
        frame = whole.drop_columns(vectors).to_pandas(use_threads=False, integer_object_nulls=True)

    with naming(table):
        if not whole.num_rows:
            raise ValueError("there are column names but no data")
        _fill(table, frame, request)
        for name in vectors:
            if request.given_to(name) == "ignore":
                table.roles[name] = "ignore"
            else:
                table.views[name] = _stack(whole[name].combine_chunks(), name)
        if request.objects_in == "columns":
            _turn(table)
    if len(table.views) == 1 and not table.groups:
        table.views = dict.fromkeys([table.name], *table.views.values())
    yield table


def _fill(table: Contents, frame: Any, request: Request) -> None:
    index = frame.index
    if index.name is not None or not index.equals(require("pandas", "io").RangeIndex(len(frame))):
        name = "" if index.name is None else str(index.name)
        ids = index.map(lambda key: "/".join(map(str, key))) if index.nlevels > 1 else index
        frame.insert(0, name, ids, allow_duplicates=True)
        if name and request.ids is None and not request.names(name):
            request = request.with_ids(name)
    names = [str(name) for name in frame.columns]
    if not names:
        return
    top = _as_text(frame.iloc[: np.clip(2**18 // len(names), 21, 200)])
    samples = [Sample(name, tuple(cells), ".") for name, cells in zip(names, top, strict=True)]
    roles = sort_columns(samples, table, request)
    texts = {j: _as_text(frame.iloc[:, [j]])[0] for j, role in enumerate(roles) if role != FEATURE}

    features = frame.iloc[:, [j for j in range(len(names)) if j not in texts]]
    for k, (name, dtype) in enumerate(features.dtypes.items()):
        if dtype.kind not in "biuf":
            (cells,) = _as_text(features.iloc[:, [k]])
            numbers = to_numbers(cells, ".", lambda i: f"row {i + 1}", lambda _: name)  # noqa: B023
            features.isetitem(k, numbers)
    values, rows = features.to_numpy(float, na_value=np.nan), list(range(1, len(frame) + 1))
    fill_table(table, Parsed(names, True, roles, texts, values, "row", rows))


def _as_text(frame: Any) -> list[list[str]]:
    cells = np.where(frame.isna(), "", frame.to_numpy(object))
    return [[str(cell).strip() for cell in column] for column in cells.T]


def _stack(vectors: Any, name: str) -> Any:
    """Return a column of vectors as a table, with a row of NaN where one is null or empty."""
    lengths = vectors.value_lengths().fill_null(0).to_numpy()
    values = vectors.flatten().to_numpy(zero_copy_only=False)
    if values.dtype.kind not in "biuf" or len(set(lengths[lengths > 0].tolist())) != 1:
        template = "column {!r} holds lists that are not numbers, or differ in length: pass {}"
        raise ValueError(Message(template, name, Option("ignore", name)))
    matrix = np.full((len(lengths), lengths.max()), np.nan, np.result_type(values, np.float32))
    matrix[lengths > 0] = values.reshape(-1, lengths.max())
    return require("pandas", "io").DataFrame(matrix, copy=False)


def _turn(table: Contents) -> None:
    if len(table.views) != 1 or table.labels:
        template = "only one table of numbers, without labels, can have {}"
        raise ValueError(Message(template, Option("objects_in", "columns")))
    ((name, view),) = table.views.items()
    table.views[name] = (view if table.ids is None else view.set_axis(table.ids)).T
    table.ids, table.ids_are_row_numbers = view.columns.astype(str).to_numpy(object), False
