"""Cut lazy views into blocks of whole rows, on which the user's chunks leave no trace."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._graph import BATCH
from .._input import Table, Views, check_values
from ._sources import Layout, LazyViews

_BLOCK_ENTRIES = 1 << 23


def row_blocks(lazy: LazyViews, n_outputs: int = 1) -> list[Any]:
    """Rechunk the views alike, into blocks about as tall as their chunks, if those are small.

    A block is a whole number of batches, so each row meets the same arithmetic in any block.
    """
    tallest = max(max(array.chunks[0]) for array in lazy.arrays)
    height = min(tallest, _BLOCK_ENTRIES // max(sum(lazy.layout.widths), n_outputs))
    chunks = BATCH * max(height // BATCH, 1), -1
    # Chunks can only be joined once they are of one kind; and only by tasks, if they are sparse.
    return [
        array.map_blocks(_sliceable, meta=np.empty((0, 0), array.dtype)).rechunk(
            chunks, method="tasks"
        )
        for array in lazy.arrays
    ]


def check_block(layout: Layout, first_row: int, blocks: Sequence[Any]) -> tuple[Views, list[int]]:
    """Validate one block of each view. Also return how many scattered NaN each view has."""
    given, n = iter(blocks), blocks[0].shape[0]
    checked = [
        check_values(Table(next(given), columns=columns), name, first_row)
        if width
        else (Table(np.empty((n, 0))), np.zeros(n, dtype=bool), 0)
        for name, width, columns in zip(layout.names, layout.widths, layout.columns, strict=True)
    ]
    tables, present, gaps = zip(*checked, strict=True)
    views = as_views(layout, [table.values for table in tables], np.column_stack(present))
    return views, list(gaps)


def as_views(layout: Layout, matrices: Sequence[Any], present: np.ndarray) -> Views:
    """Describe rows that have been validated."""
    plain = (None,) * len(matrices), ((),) * len(matrices)
    return Views(layout.names, layout.named, tuple(matrices), present, None, layout.columns, *plain)


def _sliceable(chunk: Any) -> Any:
    if hasattr(chunk, "tocsr"):  # SciPy's formats, and those of the `sparse` package
        return sp.csr_array(chunk.tocsr())
    if isinstance(chunk, np.ma.MaskedArray):
        return np.ma.filled(chunk.astype(float), np.nan)
    return np.asarray(chunk)
