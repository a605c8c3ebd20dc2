import numpy as np

def nearest_of_all(z: np.ndarray, prototypes: np.ndarray, labels: np.ndarray) -> None: ...
def add_rows(z: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None: ...
def nearest_linked(
    starts: np.ndarray,
    columns: np.ndarray,
    z: np.ndarray,
    means: np.ndarray,
    labels: np.ndarray,
    moved: np.ndarray,
) -> None: ...
