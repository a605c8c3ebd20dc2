import numpy as np

def enumerate_sets(out: np.ndarray, size: int) -> None: ...

class Meets:
    n_sets: int
    scratch_size: int
    def apply(self, x: np.ndarray, out: np.ndarray, n_threads: int) -> None: ...

class PowerSet(Meets):
    def __init__(self, masks: np.ndarray) -> None: ...

class Pairs(Meets):
    def __init__(self, n_clusters: int, pairs: np.ndarray) -> None: ...

class AnySets(Meets):
    def __init__(self, holds: np.ndarray) -> None: ...
