"""Build the Dask graph that places each block of objects among the landmarks."""

import uuid
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._features import Batches
from .._result import Clustering, CredalPartition, Predictor
from ._blocks import as_views, check_block, row_blocks
from ._sources import Layout, LazyViews


@dataclass(frozen=True, eq=False)
class _Fit:
    """All that a worker needs. The objects in `rows` were fitted, and keep their masses."""

    layout: Layout
    predictor: Predictor
    partition: CredalPartition
    rows: np.ndarray
    novelty: np.ndarray


def place(
    result: Clustering,
    placing: Predictor,
    lazy: LazyViews,
    batches: Batches | None,
    rows: np.ndarray,
) -> tuple[Any, Any, Any, Any, Any]:
    """Return the arrays of a `LazyPartition`, in its order. `rows` are the result's own."""
    import dask.array as da

    layout = lazy.layout
    no_rows = [np.empty((0, width)) for width in layout.widths]
    placing.check(as_views(layout, no_rows, np.empty((0, len(no_rows)), dtype=bool)))
    fitted = result.partition.sparse_masses[: len(rows)]
    own = replace(result.partition, masses=fitted, ids=None, _novelty=None)
    fit = _shipped(
        _Fit(layout, placing.portable(), own, rows, result.partition.novelty[: len(rows)])
    )

    f = len(own.focal_sets)
    arrays = row_blocks(lazy, f)
    heights = arrays[0].chunks[0]
    starts = da.from_array(np.cumsum([0, *heights[:-1]])[:, None], chunks=1)
    meta = sp.csr_array((0, 0))
    codes = placing.codes_of(batches)
    lazy_codes = None if codes is None else da.from_array(codes, chunks=(heights, -1))
    placed = da.map_blocks(
        _placed, fit, starts, lazy_codes, *arrays, chunks=(heights, (f + 1,)), meta=meta
    )
    sparse = placed.map_blocks(_masses, chunks=(heights, (f,)), meta=meta)
    novelty = placed.map_blocks(_novelty, drop_axis=1, meta=np.empty(0))

    def per_object(read: Callable[..., np.ndarray], dtype: type) -> Any:
        return da.map_blocks(read, fit, sparse, drop_axis=1, meta=np.empty(0, dtype))

    dense = sparse.map_blocks(_dense, meta=np.empty((0, 0)))
    return per_object(_labels, np.intp), per_object(_margin, float), dense, sparse, novelty


def _shipped(fit: _Fit) -> Any:
    """Send the fit to a Client's scheduler once, as a task: data would die with their worker."""
    import dask

    key = f"srmvec-fit-{uuid.uuid4().hex}"
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if not hasattr(client, "submit"):
        return dask.delayed(fit, name=key, traverse=False)
    assert client is not None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return dask.delayed(client.submit(_same, fit, key=key))


def _same(fit: _Fit) -> _Fit:
    return fit


def _placed(fit: _Fit, start: np.ndarray, codes: np.ndarray | None, *blocks: Any) -> sp.csr_array:
    """Return a block's masses, and its novelty as one more column."""
    first = start.item()
    views = check_block(fit.layout, first, blocks)[0]
    is_first_of_new = first == 0 and not fit.rows.size
    masses, novelty = fit.predictor(views, codes, 1, False, check_cohort=is_first_of_new)
    n, source = masses.shape[0], np.arange(masses.shape[0])
    low, high = np.searchsorted(fit.rows, (first, first + n))
    source[fit.rows[low:high] - first] = n + np.arange(high - low)
    masses = sp.csr_array(sp.vstack([masses, fit.partition.sparse_masses[low:high]]))
    novelty = np.append(novelty, fit.novelty[low:high])
    return sp.csr_array(sp.hstack([masses, sp.csr_array(novelty[:, None])]))[source]


def _masses(placed: sp.csr_array) -> sp.csr_array:
    return placed[:, :-1]


def _novelty(placed: sp.csr_array) -> np.ndarray:
    return placed[:, -1:].toarray()[:, 0]


def _labels(fit: _Fit, masses: sp.csr_array) -> np.ndarray:
    return replace(fit.partition, masses=masses).labels


def _margin(fit: _Fit, masses: sp.csr_array) -> np.ndarray:
    return replace(fit.partition, masses=masses).margin


def _dense(masses: sp.csr_array) -> np.ndarray:
    return masses.toarray()
