import numpy as np

def sum_followers(
    labels: np.ndarray,
    weights: np.ndarray,
    copies: np.ndarray,
    first: int,
    last: int,
    followers: np.ndarray,
    n_threads: int,
) -> None: ...
def nearest_earlier(
    labels: np.ndarray,
    weights: np.ndarray,
    n_candidates: int,
    first: int,
    last: int,
    best: np.ndarray,
    parent: np.ndarray,
    n_threads: int,
) -> None: ...
def count_pairs(labels: np.ndarray, n_clusters: int, pairs: np.ndarray) -> None: ...
