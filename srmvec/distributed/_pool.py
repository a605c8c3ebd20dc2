"""Read the views once, and bring home the rows that the landmarks are chosen from."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from .._graph import LEAST_POOL, POOL
from .._input import Views, report_absent, report_gaps
from ._blocks import as_views, check_block, row_blocks
from ._sources import Layout, LazyViews

_POOL_ENTRIES = 1 << 27  # zeros included, so that dense and sparse chunks give the same pool


class _Part(NamedTuple):
    """What one block gives to the pool, and what was found wrong with it."""

    rows: np.ndarray
    matrices: list[Any]
    present: np.ndarray
    absent: np.ndarray
    gaps: list[int]


def draw_pool(lazy: LazyViews, n_landmarks: int, seed: int) -> tuple[Views, np.ndarray]:
    """Return a random sample of the objects that have data, and their rows in rising order."""
    import dask

    n, layout = lazy.n, lazy.layout
    size = min(POOL * n_landmarks, n // 2, _POOL_ENTRIES // sum(layout.widths))
    size = size if size >= LEAST_POOL * n_landmarks else min(n_landmarks, n)
    drawn = np.sort(np.random.default_rng(seed).choice(n, size, replace=False))

    arrays = row_blocks(lazy)
    starts = np.cumsum([0, *arrays[0].chunks[0][:-1]])
    blocks = zip(*(array.to_delayed().ravel() for array in arrays), strict=True)
    shares = np.split(drawn, np.searchsorted(drawn, starts[1:]))
    take, shared = dask.delayed(_take), dask.delayed(layout, traverse=False)
    parts = dask.compute(
        *(take(shared, *task, *own) for *task, own in zip(starts, shares, blocks, strict=True))
    )

    for name, gaps in zip(layout.names, np.sum([part.gaps for part in parts], 0), strict=True):
        report_gaps(name, gaps)
    report_absent(np.concatenate([part.absent for part in parts]), n, lazy.ids)
    rows = np.concatenate([part.rows for part in parts])
    if not rows.size:
        raise ValueError(f"none of {size} rows that were drawn has any data: drop the rows of NaN")
    matrices = [_stack(own) for own in zip(*(part.matrices for part in parts), strict=True)]
    return as_views(layout, matrices, np.vstack([part.present for part in parts])), rows


def _take(layout: Layout, first_row: int, drawn: np.ndarray, *blocks: Any) -> _Part:
    views, gaps = check_block(layout, first_row, blocks)
    has_data: Any = views.present.any(axis=1)
    rows = drawn[has_data[drawn - first_row]]
    matrices = [matrix[rows - first_row] for matrix in views.matrices]
    absent = first_row + np.flatnonzero(~has_data)
    return _Part(rows, matrices, views.present[rows - first_row], absent, gaps)


def _stack(parts: tuple[Any, ...]) -> Any:
    return sp.csr_array(sp.vstack(parts)) if sp.issparse(parts[0]) else np.vstack(parts)
