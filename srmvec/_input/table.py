"""A view's values with the labels of its rows and columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .libraries import is_row_numbers


class Table(NamedTuple):
    """A view's values, with the pandas index of its rows and its columns' names if it had them.

    `indicators` says which columns stand for the levels of each categorical variable. `counted`
    marks AnnData's "0", "1", ..., and `absent` the empty sparse rows that are not rows of zeros.
    """

    values: Any
    index: Any = None
    columns: Any = None
    indicators: Mapping[str, slice] = {}
    counted: bool = False
    absent: np.ndarray | None = None

    @property
    def has_row_numbers(self) -> bool:
        """Whether its index is only what a library gives a table that has no IDs."""
        return self.counted or is_row_numbers(self.index)


class LabelledSparse(sparse.csr_array):
    """A CSR array with the labels that its file gave it. Arrays made from it have none."""

    index: Any = None
    columns: Any = None
    absent: np.ndarray | None = None
