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
def nearest_distances(
    distances: np.ndarray,
    order: np.ndarray,
    first: int,
    last: int,
    least: np.ndarray,
    parent: np.ndarray,
    n_threads: int,
) -> None: ...
