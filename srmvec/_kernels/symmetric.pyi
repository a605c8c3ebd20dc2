import numpy as np

TILE: int
PANEL: int

def add_product(
    tiles: np.ndarray, corners: np.ndarray, x: np.ndarray, out: np.ndarray, n_threads: int
) -> None: ...
