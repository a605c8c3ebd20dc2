import numpy as np

def best_two(
    scores: np.ndarray, labels: np.ndarray, first: np.ndarray, second: np.ndarray
) -> None: ...
def add_rows(z: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None: ...
def nearest_linked(
    starts: np.ndarray,
    columns: np.ndarray,
    z: np.ndarray,
    means: np.ndarray,
    labels: np.ndarray,
    moved: np.ndarray,
) -> None: ...
