import numpy as np

def greatest(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    levels: np.ndarray,
) -> None: ...
def nested_sets(
    order: np.ndarray,
    levels: np.ndarray,
    codes: np.ndarray,
    known: np.ndarray,
    by_code: np.ndarray,
    holds: np.ndarray,
    large: np.ndarray,
    sets: np.ndarray,
) -> None: ...
