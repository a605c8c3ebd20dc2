"""Write the assignments, the clusters and the markers as CSV that a spreadsheet shows as it is."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._input import locate

# Quotes do not stop a spreadsheet from running these. Leading apostrophes count as part of the
# pattern, so that two IDs never come out alike.
_FORMULA = re.compile(r"['\s]*[-+=@＝＋－＠]|'*[\t\r\n]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_OTHER_FORMATS = re.compile(
    r"\.(xls[xmb]?|ods|parquet|feather|arrow|h5|hdf5|h5ad|h5mu|zarr|loom|mtx|gct|mat|np[yz]|pkl|rds"
    r"|srmvec|jsonl?|xml|html?|png|pdf|gz|bz2|xz|zip|zst)"
)


def as_cell(name: Any) -> str:
    """Return a name as text, with an apostrophe in front if it would be taken for a formula."""
    text = str(name)
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def rows_named(cells: Sequence[str] | np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Return the object that each cell names, as its ID is or as `as_cell` wrote it; or -1."""
    rows = locate(cells, np.array([str(name) for name in ids], dtype=object), len(ids))
    escaped = locate(cells, np.array([as_cell(name) for name in ids], dtype=object), len(ids))
    return np.where(rows < 0, escaped, rows)


def separator_for(path: Path) -> str:
    """Return the separator that a file's name promises, or refuse the name of another format."""
    suffix = path.suffix.lower()
    if _OTHER_FORMATS.fullmatch(suffix):
        raise ValueError(f"assignments are plain text: end the name in .csv or .tsv, unlike {path}")
    return "\t" if suffix in (".tsv", ".tab") else ","


def write_assignments(source: Any, file: BinaryIO, separator: str = ",") -> None:
    """Write the table of a Clustering or a CredalPartition."""
    frame = source.to_frame().round(6).reset_index(drop=True)
    frame["decision"] = frame["decision"].map(_as_set)
    _keep_as_text(frame, "answer", "name")
    if source.ids is None:
        frame.insert(0, "row", frame.index)
    else:
        frame.insert(0, "id", [as_cell(name) for name in source.ids])
    _write_csv(frame, file, separator)


def write_markers(table: Any, file: BinaryIO) -> None:
    """Write the table that `markers` made."""
    frame = table.round({"auroc": 6})
    _keep_as_text(frame, "view", "feature", "name")
    _write_csv(frame, file)


def write_clusters(table: Any, file: BinaryIO) -> None:
    """Write the table that `cluster_frame` made."""
    frame = table.round({"stability": 3})
    frame["no_valley_to"] = frame["no_valley_to"].map(_as_set)
    _keep_as_text(frame, "name", "center")
    _write_csv(frame, file)


def _as_set(clusters: Sequence[int]) -> str:
    # Without braces, "1, 2" is a number or a date in some locales, and "(1,)" is an amount owed.
    return f"{{{', '.join(map(str, clusters))}}}"


def _keep_as_text(frame: Any, *columns: str) -> None:
    for name in frame.columns.intersection(columns):
        frame[name] = frame[name].astype(object).map(as_cell, na_action="ignore")


def _write_csv(frame: Any, file: BinaryIO, separator: str = ",") -> None:
    # Excel needs the byte-order mark to read UTF-8.
    frame.to_csv(
        file, sep=separator, index=False, quoting=csv.QUOTE_NONNUMERIC, encoding="utf-8-sig"
    )
