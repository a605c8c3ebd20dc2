"""Check the centres that a user chose."""

from typing import Any

import numpy as np

from .._utils import Message, Row

ROWS_OF_IDS = "result.to_frame().index.get_indexer(ids) gives the rows of IDs"


def check_centers(centers: Any, positions: np.ndarray, ids: np.ndarray | None = None) -> np.ndarray:
    """Return the rows of the centres, if they are distinct objects that have data."""
    rows, n = np.array(centers), len(positions)
    if rows.ndim != 1 or not rows.size:
        raise ValueError(f"centers must list one or more rows, not {centers!r}")
    if rows.dtype.kind not in "iu":
        raise TypeError(
            f"centers must be integer row numbers, not values of type {rows.dtype}: {ROWS_OF_IDS}"
        )
    seen: dict[int, int] = {}
    for row in rows.tolist():
        if not 0 <= row < n:
            raise ValueError(f"centre {row} is out of range: rows run from 0 to {n - 1}")
        if positions[row] < 0:
            template = "centre {} has no data in any view that counts: choose another"
            raise ValueError(Message(template, Row(row, ids)))
        if (twin := seen.get(positions[row])) is not None:
            identical = Message("is identical to centre {}", Row(twin, ids))
            template = "centre {} {}: each cluster needs its own object"
            raise ValueError(
                Message(template, Row(row, ids), "is repeated" if twin == row else identical)
            )
        seen[positions[row]] = row
    return rows.astype(np.intp)
