"""Read a data set from one file or several."""

from pathlib import Path
from typing import Any

from .._utils import require
from ._read.annotations import read_annotations
from ._read.cells import GAPS, parse_number
from ._read.dataset import Dataset, read_files
from ._read.missing import missing_codes
from ._read.roles import LABELS, Contents, is_named

__all__ = [
    "GAPS",
    "LABELS",
    "Contents",
    "Dataset",
    "is_named",
    "missing_codes",
    "parse_number",
    "read_annotations",
    "read_files",
    "read_tables",
]


def read_tables(path: Path, **options: Any) -> list[Any]:
    """Return each sheet or `obs` as a DataFrame of text as it is written, with "" for a blank."""
    frames = []
    for table in read_annotations(path, **options):
        ids = {} if table.ids is None else {"": table.ids}
        frames.append(require("pandas", "io").DataFrame(ids | table.labels, dtype=object))
    return frames
