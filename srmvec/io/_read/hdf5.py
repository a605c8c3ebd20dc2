"""Measure a part of an HDF5 file before it is read."""

from pathlib import Path
from typing import Any

from ..._runtime import require
from .._limits import Budget


def measured_node(group: Any, key: str, path: Path, budget: Budget) -> Any:
    """Return `group[key]`, having charged its size to `budget` and refused links out of it."""
    h5py = require("h5py", "io")
    if key not in group:
        raise ValueError(f"it has no {key}")
    if not isinstance(group.get(key, getlink=True), h5py.HardLink):
        raise ValueError("it holds links")
    node = group[key]
    if isinstance(node, h5py.Group):
        for inner in node:
            measured_node(node, inner, path, budget)
    elif node.external or node.is_virtual:
        raise ValueError("it refers to other files")
    else:
        budget.spend((node.size or 0) * node.dtype.itemsize, path)
    return node
