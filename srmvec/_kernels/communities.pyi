import numpy as np

def move_nodes(
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    volumes: np.ndarray,
    resolution: float,
    keep_count: bool,
    labels: np.ndarray,
    totals: np.ndarray,
    sizes: np.ndarray,
    pull: np.ndarray,
    leads: np.ndarray,
) -> int: ...

LANES: int

def inside_by_partition(
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    inside: np.ndarray,
    volumes: np.ndarray,
) -> None: ...
def weight_inside(
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    inside: np.ndarray,
) -> None: ...
