"""The peaks and the scores of a partition, each against a plain statement."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from srmvec._chart.gaussian import _henze_zirkler
from srmvec._chart.trials import highest_peaks, hubert_gamma
from srmvec._distance.scales import modularity
from srmvec._runtime.threads import single_blas

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = st.integers(0, 10_000)


@pytest.fixture(autouse=True, scope="module")
def as_in_a_fit():
    with single_blas():
        yield


def unit(x):
    return (x / np.linalg.norm(x, axis=1, keepdims=True)).astype(np.float32)


def band(rng, n):
    """A connected graph with a slow spectrum: a ring whose nodes reach three along."""
    links = sum(np.roll(np.diag(0.1 + rng.random(n)), step, axis=1) for step in (1, 2, 3))
    return links + links.T


@given(seeds, st.sampled_from([12, 257, 258, 900]), st.integers(1, 12), st.integers(1, 3))
def test_highest_peaks_are_those_of_the_full_chart(seed, n, count, n_threads):
    rng = np.random.default_rng(seed)
    z, doubt = unit(rng.normal(size=(n, 12))), -5 - rng.random(n)
    distances = 1 - z.astype(float) @ z.T
    sep = np.where(doubt < doubt[:, None], distances, np.inf).min(axis=1)
    sep[doubt.argmin()] = distances[doubt.argmin()].max()
    heights = -np.expm1(doubt) * sep
    found = highest_peaks(z, doubt, count, n_threads)
    np.testing.assert_allclose(heights[found], np.sort(heights)[::-1][:count], atol=1e-5)


@given(seeds)
def test_partition_scores(seed):
    rng = np.random.default_rng(seed)
    edges, labels, z = band(rng, 30), rng.permutation(30) % 4, unit(rng.normal(size=(30, 5)))
    together, degrees = labels == labels[:, None], edges.sum(axis=1)
    excess = (edges - np.outer(degrees, degrees) / edges.sum())[together].sum() / edges.sum()
    assert modularity(sparse.csr_array(edges), labels) == pytest.approx(excess)
    correlation = np.corrcoef(together.ravel(), (z @ z.T).ravel())[0, 1]
    assert hubert_gamma(z, labels) == pytest.approx(correlation, abs=1e-5)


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
