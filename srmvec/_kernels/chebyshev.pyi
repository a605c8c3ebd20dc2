import numpy as np

def recur(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    gain: float,
    shift: float,
    older: np.ndarray,
    first: int,
    last: int,
    n_threads: int,
) -> None: ...
