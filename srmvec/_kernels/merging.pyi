import numpy as np

def merge(
    sums: np.ndarray,
    volumes: np.ndarray,
    by_density: bool,
    partner: np.ndarray,
    least: np.ndarray,
    pairs: np.ndarray,
    costs: np.ndarray,
) -> None: ...
