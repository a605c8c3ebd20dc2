"""Hand out a saved result's values, each only if it has the type, shape and range asked for."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse as sp

Shape = tuple[int | None, ...]  # None stands for any length

Arrays = dict[str, np.ndarray]

TINY = 5e-324  # the least positive number
UNIT = (-1.01, 1.01)  # an entry of a unit vector, with room for rounding
_LARGEST = float(np.finfo(float).max)


def expect(condition: Any, fault: str) -> None:
    """Raise ValueError unless the condition holds."""
    if not condition:
        raise ValueError(fault)


def entry(record: Any, name: str, *types: type) -> Any:
    """Return an entry of a JSON object, if it has exactly one of the types."""
    expect(isinstance(record, Mapping) and name in record, f"{name} is missing")
    expect(type(record[name]) in types, f"{name} has the wrong type")
    return record[name]


def sparse_arrays(name: str, matrix: sp.csr_array) -> Arrays:
    """Name the three arrays of a CSR matrix, as `Fields.sparse` reads them."""
    return {f"{name}/{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}


class Fields:
    """Named arrays, checked as they are fetched, since the kernels trust what they are given."""

    def __init__(self, fetch: Callable[[str], np.ndarray | None]) -> None:
        self._fetch = fetch

    def array(self, name: str, kinds: str, shape: Shape) -> np.ndarray:
        """Return an array of one of the dtype kinds, in C order and native byte order."""
        array = self._fetch(name)
        if array is None or array.dtype.kind not in kinds:
            raise ValueError(f"{name} has the wrong type")
        fits = array.ndim == len(shape) and all(
            wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
        )
        expect(fits, f"{name} has the wrong shape, {array.shape}")
        array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
        if array.dtype.kind == "b":
            expect(array.view(np.uint8).max(initial=0) <= 1, f"{name} is not boolean")
        if array.dtype.kind == "U":
            expect(array.view(np.uint32).max(initial=0) <= sys.maxunicode, f"{name} is not text")
        return array

    def reals(
        self, name: str, shape: Shape, low: float = -_LARGEST, high: float = _LARGEST
    ) -> np.ndarray:
        """Return float32 or float64 numbers from `low` to `high`, and so never NaN."""
        array = self.array(name, "f", shape)
        expect(array.itemsize in (4, 8), f"{name} has the wrong type")
        return _within(array, name, low, high)

    def shares(self, name: str, shape: Shape) -> np.ndarray:
        """Return non-negative float64 numbers that sum to 1 along the last axis."""
        array = self.reals(name, shape, 0, 2).astype(float, copy=False)
        expect(np.allclose(array.sum(axis=-1), 1, atol=1e-4), f"{name} does not sum to 1")
        return array

    def indices(self, name: str, shape: Shape, stop: int, start: int = 0) -> np.ndarray:
        """Return integers in range(start, stop)."""
        array = _within(self.array(name, "i", shape), name, start, stop - 1)
        return array.astype(np.intp, copy=False)

    def rows(self, name: str, positions: np.ndarray) -> np.ndarray:
        """Return the rows of one or more distinct objects that have data."""
        rows = self.indices(name, (None,), len(positions))
        distinct = np.unique(positions[rows])
        expect(0 < len(rows) == len(distinct) and distinct[0] >= 0, f"{name} is not of objects")
        return rows

    def sparse(self, name: str, shape: tuple[int, int], low: float, high: float) -> sp.csr_array:
        """Return a CSR matrix whose entries are from `low` to `high`."""
        data = self.reals(f"{name}/data", (None,), low, high)
        indices = self.indices(f"{name}/indices", data.shape, shape[1])
        starts = self.indices(f"{name}/indptr", (shape[0] + 1,), len(data) + 1)
        spans = starts[0] == 0 and starts[-1] == len(data) and (np.diff(starts) >= 0).all()
        expect(spans, f"{name}/indptr does not span its entries")
        return sp.csr_array((data, indices, starts), shape)


def _within(array: np.ndarray, name: str, low: float, high: float) -> np.ndarray:
    if array.size:
        inside = low <= array.min().item() and array.max().item() <= high
        expect(inside, f"{name} has values out of range")
    return array
