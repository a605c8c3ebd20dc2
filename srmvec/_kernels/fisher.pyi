import numpy as np

def held_out_places(
    x: np.ndarray, sides: np.ndarray, folds: np.ndarray, fold: int, ridge: float, places: np.ndarray
) -> None: ...
