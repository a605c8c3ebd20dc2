import numpy as np

def combine_drawn(
    labels: np.ndarray,
    weights: np.ndarray,
    copies: np.ndarray,
    first: int,
    last: int,
    followers: np.ndarray,
    n_threads: int,
) -> None: ...
def nearest_drawn(
    labels: np.ndarray,
    weights: np.ndarray,
    n_candidates: int,
    first: int,
    last: int,
    best: np.ndarray,
    parent: np.ndarray,
    n_threads: int,
) -> None: ...
