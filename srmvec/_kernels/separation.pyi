import numpy as np

def nearest_embedded(
    z: np.ndarray, first: int, last: int, best: np.ndarray, n_threads: int
) -> None: ...
