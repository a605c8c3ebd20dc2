"""Read views from files."""

from srmvec.io._read import Dataset, read_views

__all__ = ["Dataset", "read_views"]
