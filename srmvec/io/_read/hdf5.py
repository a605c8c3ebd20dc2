"""Measure an HDF5 file before it is read."""

from pathlib import Path
from typing import Any

from ..._runtime import require
from .._limits import Budget


def measure(node: Any, path: Path, budget: Budget) -> None:
    """Charge the size of a group or an array to `budget`, and refuse links out of it."""
    h5py = require("h5py", "io")
    if isinstance(node, h5py.Group):
        for key in node:
            if not isinstance(node.get(key, getlink=True), h5py.HardLink):
                raise ValueError("it holds links")
            measure(node[key], path, budget)
    elif node.external or node.is_virtual:
        raise ValueError("it refers to other files")
    else:
        budget.spend((node.size or 0) * node.dtype.itemsize, path)
