"""Make a view of each column of vectors, such as embeddings, in a data frame."""

from typing import Any

import numpy as np

from .libraries import in_memory, is_columnar, is_instance
from .table import Table


def split_vectors(view: Any) -> tuple[Any, dict[str, Table]]:
    """Return a table without its columns of vectors (None if nothing is left), and those."""
    if is_instance(view, "anndata", "AnnData"):
        return view, {}
    view = in_memory(view)
    if is_instance(view, "pandas", "Series"):
        view = view.to_frame()
    if is_instance(view, "pandas", "DataFrame"):
        names = vector_columns(view)
        vectors = {str(name): Table(stack_vectors(view[name], name), view.index) for name in names}
        rest = view.drop(columns=names) if names else view
    elif is_columnar(view):
        import narwhals as nw

        frame = nw.from_native(view, eager_only=True)
        names = [name for name, dtype in frame.schema.items() if dtype in (nw.List, nw.Array)]
        vectors = {name: Table(stack_vectors(_cells(frame[name]), name)) for name in names}
        rest = frame.drop(names).to_native()
    else:
        return view, {}
    return None if names and not rest.shape[1] else rest, vectors


def vector_columns(frame: Any) -> list[Any]:
    """Return the names of the columns of a pandas frame that hold lists or arrays."""
    names = []
    for j in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]):
        first = frame.iloc[:, j].dropna()[:1].tolist()
        if first and isinstance(first[0], list | tuple | np.ndarray):
            names.append(frame.columns[j])
    return names


def stack_vectors(column: Any, name: Any) -> np.ndarray:
    """Return a column of vectors as a matrix, with a row of NaN where one is null or empty."""
    cells = list(column)
    rows = [i for i, cell in enumerate(cells) if hasattr(cell, "__len__") and len(cell)]
    problem = f"column {name!r} holds lists that are not numbers, or differ in length"
    try:
        values = np.array([cells[i] for i in rows])
        values = values.astype(float) if values.dtype == object else values
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise ValueError(problem)
    matrix = np.full((len(cells), values.shape[1]), np.nan, np.result_type(values, np.float32))
    matrix[rows] = values
    return matrix


def _cells(column: Any) -> Any:
    """Return a Polars or Arrow column's vectors as arrays, which take less room than lists."""
    return column.to_native().to_numpy()
