from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def outside_the_checkout(tmp_path_factory):
    """A Python started in the checkout would import the source tree, which has no kernels."""
    with chdir(tmp_path_factory.mktemp("cwd")):
        yield


@pytest.fixture(scope="session")
def data_dir():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the benchmark data sets are not distributed: ../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def blobs():
    """Draw views of Gaussian clusters of the given sizes, and return them with the truth."""

    def draw(sizes, widths=(24, 24), gap=1.0, seed=0):
        rng = np.random.default_rng(seed)
        truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        means = [gap * rng.normal(size=(len(sizes), width)) for width in widths]
        return [own[truth] + rng.normal(size=(len(truth), own.shape[1])) for own in means], truth

    return draw
