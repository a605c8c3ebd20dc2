import numpy as np
import pytest


@pytest.fixture(scope="package")
def planted():
    """Two views of 13,000 objects, which make four blocks, and their five clusters."""
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=13_000)
    dense = (3 * rng.normal(size=(5, 8)))[truth] + rng.normal(size=(len(truth), 8))
    counts = rng.poisson(np.where(np.arange(60) % 5 == truth[:, None], 1, 0.02))
    return {"dense": dense.astype(np.float32), "counts": counts.astype(np.float32)}, truth
