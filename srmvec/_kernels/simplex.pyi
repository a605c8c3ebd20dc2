import numpy as np

def projected_step(
    masses: np.ndarray,
    gradient: np.ndarray,
    old_masses: np.ndarray,
    old_gradient: np.ndarray,
    start: np.ndarray,
    pinned: np.ndarray,
    momentum: float,
    step: float,
    pull: float,
    out: np.ndarray | None,
    change: np.ndarray | None,
    drift: np.ndarray | None,
    n_threads: int,
) -> None: ...
