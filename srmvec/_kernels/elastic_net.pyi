import numpy as np

def descend(
    gram: np.ndarray,
    pull: np.ndarray,
    ridge: np.ndarray,
    sweeps: int,
    tol: float,
    w: np.ndarray,
    change: np.ndarray,
    n_threads: int,
) -> None: ...
