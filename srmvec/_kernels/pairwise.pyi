import numpy as np

TILE: int

def moments(
    masses: np.ndarray,
    meeting: np.ndarray,
    source: np.ndarray,
    embedded: bool,
    turn: int,
    blocks: np.ndarray,
    k_centre: float,
    x_centre: float,
    sums: np.ndarray,
    n_threads: int,
) -> None: ...
def gradient(
    masses: np.ndarray,
    meeting: np.ndarray,
    source: np.ndarray,
    embedded: bool,
    turn: int,
    blocks: np.ndarray,
    slope: float,
    intercept: float,
    scale: float,
    out: np.ndarray,
    n_threads: int,
) -> None: ...
