import numpy as np

TILE: int

def nearest_embedded(
    z: np.ndarray,
    ranks: np.ndarray,
    candidates: np.ndarray,
    first_rank: int,
    best: np.ndarray,
    parent: np.ndarray,
    n_threads: int,
) -> None: ...
