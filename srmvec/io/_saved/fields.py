"""A saved result as named values, each handed out only with the type, shape and range asked for."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

import numpy as np
from scipy import sparse as sp

Shape = tuple[int | None, ...]  # None stands for any length

Saved = dict[str, Any]  # arrays, and whatever JSON holds, by paths such as "views/0/mean"

TINY = 5e-324  # the least positive number
_LARGEST = sys.float_info.max


def expect(condition: Any, fault: str) -> None:
    """Raise ValueError unless the condition holds."""
    if not condition:
        raise ValueError(fault)


def folder(name: str, values: Mapping[str, Any]) -> Saved:
    """Put values in a folder. A CSR matrix is a folder of its own, as `Fields.sparse` reads it."""
    saved: Saved = {}
    for key, own in values.items():
        if sp.issparse(own):
            parts = {"data": own.data, "indices": own.indices, "indptr": own.indptr}
            saved |= folder(f"{name}/{key}", parts)
        else:
            saved[f"{name}/{key}"] = own
    return saved


@dataclass(frozen=True)
class Fields:
    """The values in one folder, checked as they are fetched, since the kernels trust them."""

    saved: Saved
    path: str = ""

    def __contains__(self, name: str) -> bool:
        return self.saved.get(self.path + name) is not None

    def within(self, name: str | int) -> "Fields":
        """Return a folder's fields."""
        return Fields(self.saved, f"{self.path}{name}/")

    def numbered(self, member: str) -> Iterator["Fields"]:
        """Yield the folders 0, 1 and so on, as long as they have this member."""
        return takewhile(lambda own: member in own, map(self.within, count()))

    def expect(self, condition: Any, name: str, fault: str = "does not fit the rest") -> None:
        """Raise a ValueError that names a field, unless the condition holds."""
        expect(condition, f"{self.path}{name} {fault}")

    def entry(self, name: str, *types: type) -> Any:
        """Return a value that has exactly one of the types. One that is missing is None."""
        value = self.saved.get(self.path + name)
        self.expect(type(value) in types, name, "is missing or has the wrong type")
        return value

    def texts(self, name: str) -> tuple[str, ...]:
        """Return a list of names or sentences."""
        return tuple(map(str, self.entry(name, list)))

    def array(self, name: str, kinds: str, shape: Shape) -> np.ndarray:
        """Return an array of one of the dtype kinds, in C order and native byte order."""
        array = np.asarray(self.entry(name, np.ndarray, float, np.float64))
        self.expect(array.dtype.kind in kinds, name, "has the wrong type")
        fits = array.ndim == len(shape) and all(
            wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
        )
        self.expect(fits, name, f"has the wrong shape, {array.shape}")
        array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
        if array.dtype.kind == "b":
            self._within(array.view(np.uint8), name, 0, 1)
        if array.dtype.kind == "U":
            self._within(array.view(np.uint32), name, 0, sys.maxunicode)
        return array

    def reals(
        self, name: str, shape: Shape, low: float = -_LARGEST, high: float = _LARGEST
    ) -> np.ndarray:
        """Return float32 or float64 numbers from `low` to `high`, and so never NaN."""
        array = self.array(name, "f", shape)
        self.expect(array.itemsize in (4, 8), name, "has the wrong type")
        return self._within(array, name, low, high)

    def shares(self, name: str, shape: Shape) -> np.ndarray:
        """Return non-negative float64 numbers, if any, that sum to 1 along the last axis."""
        array = self.reals(name, shape, 0, 2).astype(float)
        self.expect(
            np.allclose(array.sum(axis=-1), array.size > 0, atol=1e-4), name, "does not sum to 1"
        )
        return array

    def indices(self, name: str, shape: Shape, stop: int, start: int = 0) -> np.ndarray:
        """Return integers in range(start, stop)."""
        return self._within(self.array(name, "i", shape), name, start, stop - 1).astype(np.intp)

    def rows(self, name: str, positions: np.ndarray) -> np.ndarray:
        """Return the rows of one or more distinct objects that have data."""
        rows = self.indices(name, (None,), len(positions))
        distinct = np.unique(positions[rows])
        self.expect(0 < len(rows) == len(distinct) and distinct[0] >= 0, name, "is not of objects")
        return rows

    def sparse(self, name: str, shape: tuple[int, int], low: float, high: float) -> sp.csr_array:
        """Return a CSR matrix whose entries are from `low` to `high`."""
        parts = self.within(name)
        data = parts.reals("data", (None,), low, high)
        starts = parts.indices("indptr", (shape[0] + 1,), len(data) + 1)
        parts.expect((np.diff(starts) >= 0).all() and np.ptp(starts) == len(data), "indptr")
        return sp.csr_array((data, parts.indices("indices", data.shape, shape[1]), starts), shape)

    def _within(self, array: np.ndarray, name: str, low: float, high: float) -> np.ndarray:
        is_inside = not array.size or (low <= array.min().item() and array.max().item() <= high)
        self.expect(is_inside, name, "has values out of range")
        return array
