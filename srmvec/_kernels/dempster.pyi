import numpy as np

def combine_embedded(
    z: np.ndarray,
    first: int,
    last: int,
    supporters: np.ndarray,
    supporter_rows: np.ndarray,
    strength: float,
    log_complement: np.ndarray,
    n_threads: int,
) -> None: ...
def edge_distances(
    z: np.ndarray, tails: np.ndarray, heads: np.ndarray, out: np.ndarray, n_threads: int
) -> None: ...
