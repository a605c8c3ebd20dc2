"""Read the files of --known and --metadata, and line them up with the objects."""

from pathlib import Path
from typing import Any

import numpy as np

from .._input import near_match
from .._utils import require, warn
from ..io._read.annotations import read_annotations
from ..io._read.cells import GAPS, parse_number
from ..io._read.missing import missing_codes
from ..io._read.roles import LABELS, Contents, is_named
from .assignments import as_cell, rows_named

_SUFFIXES_OF_ARRAYS = (".mat", ".npz", ".npy", ".mtx", ".h5")


def read_known(path: Path, ids: np.ndarray | None, n: int, **options: Any) -> list[str | None]:
    """Return each object's label, or None."""
    columns, strays = _read_columns(path, ids, n, options)
    names = [name for name in columns if is_named(name, LABELS)] or list(columns)
    if len(names) != 1:
        raise ValueError(
            f"{path}: --known takes one column of labels, and this has {names}: remove the others, "
            "or name the right one 'label'"
        )
    if lost := strays[names[0]]:
        raise ValueError(f"{path}: {len(lost)} labelled ID(s) name no object, such as {lost[0]!r}")
    if not any(columns[names[0]]):
        raise ValueError(f"{path}: every label is blank")
    return columns[names[0]]


def read_metadata(path: Path, ids: np.ndarray | None, n: int, **options: Any) -> dict[str, Any]:
    """Return each column as text, with a cell or None for each object."""
    return _read_columns(path, ids, n, options)[0]


def typed(cells: list[str | None], decimal: str) -> Any:
    """Return a column as numbers if all of its cells are numbers, or else as it is."""
    numbers = [parse_number(cell or "", decimal) for cell in cells]
    return cells if None in numbers else np.array(numbers)


def _read_columns(
    path: Path, ids: np.ndarray | None, n: int, options: dict[str, Any]
) -> tuple[dict[str, list[str | None]], dict[str, list[str]]]:
    """Return the columns in the objects' order, and the IDs in each that name no object."""
    require("pandas", "all")
    is_table = not (path.is_dir() or path.suffix.lower() in _SUFFIXES_OF_ARRAYS)
    blanks = GAPS | missing_codes(options.get("missing", ()))[0]
    columns: dict[str, list[str | None]] = {}
    strays: dict[str, list[str]] = {}
    for table in read_annotations(path, **options) if is_table else ():
        keys, rows = _find_objects(table, ids, n)
        for name, cells in table.labels.items():
            filled = np.array([cell.lower() not in blanks for cell in cells])
            if name not in columns and (name or filled.any()):
                column = np.full(n, None)
                column[rows[filled & (rows >= 0)]] = cells[filled & (rows >= 0)]
                columns[name], strays[name] = column.tolist(), keys[filled & (rows < 0)].tolist()
    if not columns:
        raise ValueError(f"{path}: it must be a table with named columns, beside any IDs")
    return columns, strays


def _find_objects(table: Contents, ids: np.ndarray | None, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Take out the column that names the most objects, and return it and their rows, or -1."""
    names = np.array([str(name) for name in (range(n) if ids is None else ids)], dtype=object)
    if ids is None and "row" not in table.labels:
        if (length := len(next(iter(table.labels.values())))) != n:
            raise ValueError(
                f"{table.where}: it has {length} rows for {n} objects, which have no IDs: give a "
                "row for each, or a column 'row' that counts from 0"
            )
        return names, np.arange(n)
    if table.ids is not None:
        keys = table.ids
    else:
        spellings = {*names, *map(as_cell, names)}
        found = {name: len(spellings.intersection(cells)) for name, cells in table.labels.items()}
        name = "row" if ids is None else max(found, key=lambda name: found[name])
        if rows_named([name], names)[0] >= 0 and name not in table.labels[name]:
            raise ValueError(f"{table.where}: its first row must name the columns")
        keys = table.labels.pop(name)
    rows = rows_named(keys, names)
    if (rows < 0).all():
        raise ValueError(f"{table.where}: no column holds the objects' IDs, such as {names[0]!r}")
    if (counts := np.bincount(rows[rows >= 0])).max() > 1:
        raise ValueError(f"{table.where}: {names[counts.argmax()]!r} has more than one row")
    if pair := near_match(keys[rows < 0], np.delete(names, rows[rows >= 0])):
        warn(f"{table.where}: its ID {pair[0]!r} is not matched with the object {pair[1]!r}")
    return keys, rows
