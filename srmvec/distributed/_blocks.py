"""The two passes over blocks of rows: one draws a sample, and one places every object."""

import uuid
import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._features import Batches, match_views
from .._graph import BATCH, LEAST_POOL, POOL
from .._input import Table, Views, check_values, report_absent, report_gaps
from .._masses import Predictor, with_rows
from .._result import Clustering, CredalPartition
from ._sources import LazyViews, current_client

_BLOCK_ENTRIES = 1 << 23
_POOL_ENTRIES = 1 << 27  # zeros included, so that dense and sparse chunks give the same pool


@dataclass(frozen=True, eq=False)
class _Fit:
    """All that a worker needs. The objects in `rows` were fitted, and keep their `partition`."""

    template: Views
    predictor: Predictor
    partition: CredalPartition
    rows: np.ndarray


def draw_pool(lazy: LazyViews, n_landmarks: int, seed: int) -> tuple[Views, np.ndarray]:
    """Return a random sample of the objects, and their rows in rising order."""
    import dask

    n = lazy.n
    size = min(POOL * n_landmarks, n // 2, _POOL_ENTRIES // lazy.width)
    if size < LEAST_POOL * n_landmarks:
        size = min(n_landmarks, n)
    drawn = np.sort(np.random.default_rng(seed).choice(n, size, replace=False))

    arrays, starts = _row_blocks(lazy, 1)
    blocks = zip(*(array.to_delayed().ravel() for array in arrays), strict=True)
    wanted = np.split(drawn % arrays[0].chunksize[0], np.searchsorted(drawn, starts[1:]))
    template = dask.delayed(lazy.template, traverse=False)
    tasks = zip(starts, wanted, blocks, strict=True)
    parts = dask.compute(*(dask.delayed(_take)(template, *task) for task in tasks))
    matrices, present, absent, gaps = zip(*parts, strict=True)

    for name, count in zip(lazy.template.names, np.sum(gaps, axis=0), strict=True):
        report_gaps(name, count)
    report_absent(np.concatenate(absent), n, lazy.ids)
    if not any(map(np.any, present)):
        raise ValueError(f"none of {size} rows that were drawn has any data: drop the rows of NaN")
    stacked = tuple(map(_stack, zip(*matrices, strict=True)))
    return replace(lazy.template, matrices=stacked, present=np.vstack(present)), drawn


def place(
    result: Clustering, placing: Predictor, lazy: LazyViews, batches: Batches | None, rows: Any
) -> dict[str, Any]:
    """Return the arrays of a `LazyPartition` by name. `rows` are the result's own objects."""
    import dask.array as da

    learned, model = placing
    match_views(learned.features.measured, lazy.template)  # refuse others now, and not in a task
    portable = Predictor(learned.of_landmarks(), model)
    partition = replace(result.partition, masses=result.partition.sparse_masses, ids=None)
    fit = _shipped(_Fit(lazy.template, portable, partition, rows))
    n_sets = len(result.partition.focal_sets)
    arrays, starts = _row_blocks(lazy, n_sets)
    heights = arrays[0].chunks[0]
    codes = placing.codes_of(batches)
    lazy_codes = None if codes is None else da.from_array(codes, chunks=(heights, -1))
    inputs = fit, da.from_array(starts[:, None], chunks=1), lazy_codes, *arrays
    # Each block of this array is a CredalPartition, from which the others are read.
    placed = da.map_blocks(_placed, *inputs, drop_axis=1, chunks=(heights,), meta=np.empty(0))
    read = partial(placed.map_blocks, getattr)
    table = partial(read, new_axis=1, chunks=(heights, n_sets))
    return {
        "labels": read("labels", meta=np.empty(0, np.intp)),
        "margin": read("margin", meta=np.empty(0)),
        "novelty": read("novelty", meta=np.empty(0)),
        "masses": table("masses", meta=np.empty((0, 0))),
        "sparse_masses": table("sparse_masses", meta=sp.csr_array((0, 0))),
    }


def _row_blocks(lazy: LazyViews, n_outputs: int) -> tuple[list[Any], np.ndarray]:
    """Rechunk the views alike, into blocks of whole rows. Also return each block's first row.

    A block is a whole number of batches, so each row meets the same arithmetic in any block.
    """
    tallest = max(max(array.chunks[0]) for array in lazy.arrays)
    height = BATCH * max(min(tallest, _BLOCK_ENTRIES // max(lazy.width, n_outputs)) // BATCH, 1)
    # Sparse chunks can only be joined by tasks.
    arrays = [array.rechunk((height, -1), method="tasks") for array in lazy.arrays]
    return arrays, np.arange(0, lazy.n, height)


def _checked(template: Views, first_row: int, blocks: Any) -> tuple[Views, tuple[int, ...]]:
    """Validate one block of each view. Also return how many rows of each have gaps."""
    given = iter(blocks)
    n = blocks[0].shape[0]
    described = zip(template.names, template.matrices, template.columns, strict=True)
    checked = [
        check_values(Table(next(given), columns=columns), name, first_row)
        if matrix.shape[1]
        else (Table(np.empty((n, 0)), absent=np.ones(n, bool)), 0)
        for name, matrix, columns in described
    ]
    tables, gaps = zip(*checked, strict=True)
    matrices, *_, absent = zip(*tables, strict=True)
    return replace(template, matrices=matrices, present=~np.column_stack(absent)), gaps


def _take(template: Views, first_row: int, rows: np.ndarray, blocks: Any) -> tuple[Any, ...]:
    """Return some of a block's rows and which views they have; and its absent rows and gaps."""
    views, gaps = _checked(template, first_row, blocks)
    absent = first_row + np.flatnonzero(~views.present.any(axis=1))
    return [each[rows] for each in views.matrices], views.present[rows], absent, gaps


def _stack(parts: tuple[Any, ...]) -> Any:
    return sp.csr_array(sp.vstack(parts)) if sp.issparse(parts[0]) else np.vstack(parts)


def _shipped(fit: _Fit) -> Any:
    """Send the fit to a Client's scheduler once, as a task: data would die with their worker."""
    import dask

    key = f"srmvec-fit-{uuid.uuid4().hex}"
    client = current_client()
    if client is None:
        return dask.delayed(fit, name=key, traverse=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return dask.delayed(client.submit(lambda same: same, fit, key=key))


def _placed(fit: _Fit, start: np.ndarray, codes: Any, *blocks: Any) -> CredalPartition:
    first = start.item()
    views = _checked(fit.template, first, blocks)[0]
    is_first_of_new = first == 0 and not fit.rows.size
    masses, novelty = fit.predictor(views, codes, 1, False, check_cohort=is_first_of_new)
    # The fitted objects of this block keep what the fit gave them.
    own = np.flatnonzero((fit.rows >= first) & (fit.rows < first + len(novelty)))
    rows = fit.rows[own] - first
    novelty[rows] = fit.partition.novelty[own]
    masses = with_rows(masses, rows, fit.partition.sparse_masses[own])
    return replace(fit.partition, masses=masses, _novelty=novelty)
