import numpy as np

def minimise_own(
    clusters: np.ndarray,
    memberships: np.ndarray,
    starts: np.ndarray,
    sets: np.ndarray,
    values: np.ndarray,
    focal: np.ndarray,
    reference_starts: np.ndarray,
    reference_clusters: np.ndarray,
    reference_memberships: np.ndarray,
    mass_starts: np.ndarray,
    mass_sets: np.ndarray,
    masses: np.ndarray,
    penalty: float,
    ridge: float,
    sweeps: int,
    tol: float,
    stress: np.ndarray,
    n_threads: int,
) -> None: ...
