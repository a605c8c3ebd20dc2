import numpy as np

def inner_products(
    left: np.ndarray, right: np.ndarray, out: np.ndarray, n_threads: int
) -> None: ...
def pull(
    left: np.ndarray,
    right: np.ndarray,
    diagonal: np.ndarray,
    masses: np.ndarray,
    meeting: np.ndarray,
    out: np.ndarray,
    sums: np.ndarray,
    n_threads: int,
) -> None: ...
def assemble(
    meeting: np.ndarray,
    total: np.ndarray,
    by_distance: np.ndarray,
    level: float,
    slope: float,
    scale: float,
    by_agreement: np.ndarray,
    n_threads: int,
) -> None: ...
