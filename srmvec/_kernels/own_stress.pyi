import numpy as np

def own_quadratics(
    clusters: np.ndarray,
    shares: np.ndarray,
    sets: np.ndarray,
    focal: np.ndarray,
    reference_starts: np.ndarray,
    reference_clusters: np.ndarray,
    reference_shares: np.ndarray,
    mass_starts: np.ndarray,
    mass_sets: np.ndarray,
    masses: np.ndarray,
    gram: np.ndarray,
    pull: np.ndarray,
    constant: np.ndarray,
    n_threads: int,
) -> None: ...
