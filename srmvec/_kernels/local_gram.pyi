import numpy as np

def add_dense(
    left: np.ndarray,
    signs: np.ndarray,
    rows: np.ndarray,
    right: np.ndarray,
    near: np.ndarray,
    symmetric: bool,
    out: np.ndarray,
    n_threads: int,
) -> None: ...
def add_sparse(
    left_starts: np.ndarray,
    left_columns: np.ndarray,
    left_values: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    near: np.ndarray,
    width: int,
    symmetric: bool,
    out: np.ndarray,
    n_threads: int,
) -> None: ...
