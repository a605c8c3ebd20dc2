import numpy as np

from .focal import Meets

def moments(
    masses: np.ndarray,
    means: np.ndarray,
    z: np.ndarray,
    meets: Meets,
    sums: np.ndarray,
    meeting: np.ndarray,
    own: np.ndarray,
    n_threads: int,
) -> None: ...
def gradient(
    masses: np.ndarray,
    z: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    meeting: np.ndarray,
    n_threads: int,
) -> None: ...
