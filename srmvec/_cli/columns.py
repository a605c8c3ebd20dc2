"""Find the columns that --batch and --survival name, in --metadata or in the views' own files."""

from argparse import Namespace
from typing import Any

import numpy as np

from .._describe import check_survival
from .._utils import require
from ..io._read.dataset import Dataset
from .annotations import read_metadata, typed
from .flags import given

Columns = dict[str, list[str | None]]


def roles_of_columns(args: Namespace) -> dict[str, str]:
    """Return the role of each column that a flag names, and that is therefore no feature."""
    survival = getattr(args, "survival", None) or ()
    return dict.fromkeys(survival, "survival") | dict.fromkeys(_batch_names(args), "batch")


def read_columns(args: Namespace, data: Dataset | None, ids: np.ndarray | None, n: int) -> Columns:
    """Return the metadata, and any column that a flag names and only the views' files have."""
    reading = given(args, "decimal", "encoding", "max_bytes", "missing")
    columns = read_metadata(args.metadata, ids, n, **reading) if args.metadata else {}
    for name, cells in data._aside.items() if data else ():
        columns.setdefault(name, cells.tolist())
    for name, role in roles_of_columns(args).items():
        if name not in columns:
            known = f": the metadata have {', '.join(list(columns)[:20])}" if args.metadata else ""
            raise ValueError(f"--{role} names {name!r}, which is a column of no file{known}")
    return columns


def batch_of(args: Namespace, columns: Columns) -> Columns | None:
    """Return the columns of --batch, if it was given."""
    return {name: columns[name] for name in _batch_names(args)} or None


def metadata_of(args: Namespace, columns: Columns) -> dict[str, Any]:
    """Turn columns of numbers into numbers, except batches, and check those of --survival."""
    batches = _batch_names(args)
    metadata = {
        name: cells if name in batches else typed(cells, args.decimal or ".")
        for name, cells in columns.items()
    }
    if args.survival:
        require("statsmodels", "all")
        series = require("pandas", "all").Series
        check_survival(*(series(metadata[name], name=name) for name in args.survival))
    return metadata


def _batch_names(args: Namespace) -> list[str]:
    return [name.strip() for text in args.batch or () for name in text.split(",")]
