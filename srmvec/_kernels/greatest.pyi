import numpy as np

def greatest(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    levels: np.ndarray,
) -> None: ...
