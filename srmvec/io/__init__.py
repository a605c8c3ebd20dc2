"""Read views from files, and keep or export results."""

from srmvec.io._dataset import Dataset, read_views
from srmvec.io._evclust import to_evclust
from srmvec.io._saved.archive import load, save

__all__ = ["Dataset", "load", "read_views", "save", "to_evclust"]
