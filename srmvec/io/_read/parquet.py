"""Have pyarrow read a Parquet file, or a folder of parts. Its columns keep their types."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._input import stack_vectors, vector_columns
from ..._utils import Message, Option, require, warn
from .._limits import Budget, reporting_damage
from .cells import Sample, as_text, to_numbers
from .columns import FEATURE, sort_columns
from .roles import Contents, Request, naming
from .table import Parsed, fill_table
from .turned import orientation_hint, sample_columns


def parquet_parts(path: Path) -> list[Path]:
    """Return the Parquet files in a folder, with part 2 before part 10."""
    parts = [part for part in path.rglob("[!._]*.parquet") if part.is_file()]
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


def read_parquet(path: Path, request: Request, budget: Budget) -> Iterator[Contents]:
    """Yield the one table, in which a column of vectors is a view by itself."""
    table = Contents(path, path.stem)
    frame, kinds = _load(path, budget)
    with naming(table):
        if not len(frame):
            raise ValueError("there are column names but no data")
        if request.objects_in == "columns":
            frame = _turned(frame, table, request)
            kinds = {}
        vectors = vector_columns(frame)
        _fill(table, frame.drop(columns=vectors), kinds, request)
        for name in vectors:
            if request.given_to(name) == "ignore":
                table.roles[name] = "ignore"
                continue
            try:
                table.views[name] = type(frame)(stack_vectors(frame[name], name), copy=False)
            except ValueError as error:
                raise ValueError(Message("{}: pass {}", error, Option("ignore", name))) from None
    if len(table.views) == 1 and not table.groups:
        table.views = dict.fromkeys([table.name], *table.views.values())
    yield table


def _load(path: Path, budget: Budget) -> tuple[Any, dict[str, str]]:
    """Return the table, and which of its columns are stated to be "text" or "categories"."""
    arrow = require("pyarrow", "parquet")
    parquet = require("pyarrow.parquet", "parquet")
    dataset = require("pyarrow.dataset", "parquet")
    path.stat()  # a missing file is not a damaged one
    parts = [str(part) for part in (parquet_parts(path) if path.is_dir() else [path])]
    with reporting_damage(path, "a Parquet file"):
        for layout in map(parquet.read_metadata, parts):
            for group in map(layout.row_group, range(layout.num_row_groups)):
                for chunk in map(group.column, range(group.num_columns)):
                    budget.spend(max(chunk.total_uncompressed_size, 8 * chunk.num_values), path)
        # As dictionaries, long texts that repeat take no more room than they do in the file.
        texts = [each.path for each in layout.schema if each.physical_type == "BYTE_ARRAY"]
        options = {"format": dataset.ParquetFileFormat(dictionary_columns=texts)}
        if path.is_dir():
            options |= {"partitioning": "hive", "partition_base_dir": str(path)}
        whole = dataset.dataset(parts, **options).to_table(use_threads=False)
        frame = whole.to_pandas(use_threads=False, integer_object_nulls=True)
        stated = parquet.read_schema(parts[0])
    kinds = {each.name: "text" for each in whole.schema if arrow.types.is_dictionary(each.type)}
    kinds |= {each.name: "categories" for each in stated if arrow.types.is_dictionary(each.type)}
    # Only pandas' own notes tell of categories that are numbers.
    noted = (stated.pandas_metadata or {}).get("columns", ())
    kinds |= {each["name"]: "categories" for each in noted if each["pandas_type"] == "categorical"}
    if frame.index.name == "__null_dask_index__":  # Dask's name for an index that has none
        frame = frame.rename_axis(None) if frame.index.is_unique else frame.reset_index(drop=True)
    return frame, kinds


def _turned(frame: Any, table: Contents, request: Request) -> Any:
    """Return the samples in rows. The index, or else a first column of text, names the features."""
    if frame.index.dtype.kind == "i" and frame.dtypes.iloc[0].kind == "O":
        frame = frame.set_index(frame.columns[0])
    corner = str(frame.index.name or "")
    body = [["", *row] for row in zip(*(as_text(x) for _, x in frame[:200].items()), strict=True)]
    samples = sample_columns([corner, *map(str, frame.columns)], body, table, request)
    turned = frame.iloc[:, np.subtract(samples, 1)].T
    return turned.set_axis(as_text(frame.index.to_series()), axis=1).infer_objects()


def _fill(table: Contents, frame: Any, kinds: dict[str, str], request: Request) -> None:
    index = frame.index
    if index.name is not None or not index.equals(require("pandas", "io").RangeIndex(len(frame))):
        name = "" if index.name is None else str(index.name)
        ids = index.map(lambda key: "/".join(map(str, key))) if index.nlevels > 1 else index
        frame.insert(0, name, ids, allow_duplicates=True)
        if name and request.ids is None and not request.names(name):
            request = replace(request, ids=name)
    names = [str(name) for name in frame.columns]
    if not names:
        return
    top = frame.iloc[: np.clip(2**18 // len(names), 21, 200)]
    samples = [
        Sample(name, tuple(request.blanked(as_text(column))), ".", kinds.get(name))
        for name, (_, column) in zip(names, top.items(), strict=True)
    ]
    if request.objects_in is None and (hint := orientation_hint(samples)):
        warn(Message("{}: {}", table.where, hint))
    roles = sort_columns(samples, table, request)
    texts = {j: list(as_text(frame.iloc[:, j])) for j, role in enumerate(roles) if role != FEATURE}

    features = frame.iloc[:, [j for j in range(len(names)) if j not in texts]]
    for k, (name, dtype) in enumerate(features.dtypes.items()):
        if dtype.kind not in "biuf":
            cells = request.blanked(as_text(features.iloc[:, k]))
            features.isetitem(k, to_numbers(cells, ".", name, lambda i: (f"row {i + 1}", None)))
    values, rows = features.to_numpy(float, na_value=np.nan), list(range(1, len(frame) + 1))
    fill_table(table, Parsed(names, True, roles, texts, values, "row", rows, gaps={""}), request)
