from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import srmvec


@pytest.fixture(scope="session")
def blobs():
    """Three groups of 30, each raised in one column of both views."""
    truth, rng = np.arange(90) % 3, np.random.default_rng(0)
    ids = pd.Index([f"s{i}" for i in range(90)])
    views = {
        name: pd.DataFrame(7 * np.eye(3)[truth] + rng.normal(size=(90, 3)), ids, list("xyz"))
        for name in "ab"
    }
    result = srmvec.cluster(views, known={"s0": "X", "s1": "Y", "s2": "Z"}, n_clusters=3)
    return SimpleNamespace(truth=truth, ids=ids, views=views, result=result)
