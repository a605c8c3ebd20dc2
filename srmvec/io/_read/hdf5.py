"""Measure an HDF5 file before it is read."""

from typing import Any

from ..._utils import require


def array_sizes(node: Any) -> dict[str, int]:
    """Return the bytes of each array in a group, by its path. Refuse links out of the file."""
    h5py = require("h5py", "io")
    if not isinstance(node, h5py.Group):
        if node.external or node.is_virtual:
            raise ValueError("it refers to other files")
        return {node.name: (node.size or 0) * node.dtype.itemsize}
    if not all(isinstance(node.get(key, getlink=True), h5py.HardLink) for key in node):
        raise ValueError("it holds links")
    return {path: size for key in node for path, size in array_sizes(node[key]).items()}
