import numpy as np

def add_shares(
    starts: np.ndarray,
    sets: np.ndarray,
    masses: np.ndarray,
    member_starts: np.ndarray,
    members: np.ndarray,
    shares: np.ndarray,
    out: np.ndarray,
) -> None: ...
