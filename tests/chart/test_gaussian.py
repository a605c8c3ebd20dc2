"""The test for one Gaussian."""

import numpy as np
import pytest
from scipy import stats

from srmvec._chart.gaussian import _henze_zirkler
from srmvec._runtime.threads import single_blas

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(autouse=True, scope="module")
def as_in_a_fit():
    with single_blas():
        yield


def normality(x):
    whitened = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[0] * np.sqrt(len(x))
    return _henze_zirkler(whitened.astype(np.float32))


@pytest.mark.parametrize("d", [1, 2, 4, 8])
def test_normality_test_is_calibrated_and_has_power(d):
    rng = np.random.default_rng(d)
    p_values = np.array([normality(rng.normal(size=(100, d))) for _ in range(400)])
    assert stats.kstest(p_values, "uniform").statistic < 0.1
    assert 0.02 < np.mean(p_values < 0.05) < 0.09
    assert normality(rng.normal(size=(600, d)) + 4 * rng.integers(2, size=(600, 1))) < 1e-3
