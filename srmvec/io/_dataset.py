"""Read a data set from one file or several."""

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
]
