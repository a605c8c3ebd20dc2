import numpy as np

def top_k(
    queries: np.ndarray,
    signs: np.ndarray,
    query_starts: np.ndarray,
    query_columns: np.ndarray,
    query_values: np.ndarray,
    pool: np.ndarray,
    column_starts: np.ndarray,
    column_rows: np.ndarray,
    column_values: np.ndarray,
    tasks: np.ndarray,
    side: int,
    in_pool: bool,
    absolute: bool,
    near: np.ndarray,
    best: np.ndarray,
    n_threads: int,
) -> None: ...
def top_k_in_cells(
    queries: np.ndarray,
    visitor_starts: np.ndarray,
    visitors: np.ndarray,
    pool: np.ndarray,
    cell_starts: np.ndarray,
    near: np.ndarray,
    best: np.ndarray,
) -> None: ...
