import numpy as np

def descend(
    gram: np.ndarray,
    pull: np.ndarray,
    lasso: np.ndarray,
    ridge: np.ndarray,
    is_signed: bool,
    sweeps: int,
    tol: float,
    w: np.ndarray,
    change: np.ndarray,
    n_threads: int,
) -> None: ...
