import numpy as np

def softmax_step(
    masses: np.ndarray,
    gradient: np.ndarray,
    pinned: np.ndarray,
    retry: bool,
    least: float,
    steps: np.ndarray,
    out: np.ndarray,
    n_threads: int,
) -> None: ...
