"""The steps between the affinity and the masses, each against a plain statement."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.sparse.csgraph import laplacian

import srmvec
from srmvec._gaussian import _henze_zirkler
from srmvec._model import ANCHOR
from srmvec._priors import nested_masses, possibilities
from srmvec._rows import side_by_side
from srmvec._spectrum import lowest_modes
from srmvec._threads import single_blas
from srmvec._trials import crispness, highest_peaks, modularity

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


@pytest.mark.parametrize("sizes", [[30], [500], [20, 12], [250, 150, 100]])
def test_lowest_modes(sizes):
    rng = np.random.default_rng(0)
    edges = sparse.csr_array(sparse.block_diag([sparse.csr_array(band(rng, n)) for n in sizes]))
    dense = laplacian(edges.toarray(), normed=True)
    exact, exact_modes = np.linalg.eigh(dense)
    values, modes = lowest_modes(edges, 20, 2)
    assert not values[: len(sizes)].any()
    np.testing.assert_allclose(values, exact[:20], rtol=0.02, atol=1e-5)
    np.testing.assert_allclose(modes.T @ modes, np.eye(20), atol=5e-3)
    assert np.linalg.norm(modes.T @ exact_modes[:, :10], axis=0).min() > 0.99
    component = np.arange(len(sizes)).repeat(sizes)
    np.testing.assert_array_equal(modes[:, : len(sizes)] != 0, np.eye(len(sizes))[component])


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
    assert crispness(z, labels) == pytest.approx(correlation, abs=1e-5)


@pytest.mark.parametrize("kind", ["full", "pairs", "singletons", "explicit"])
@given(seed=seeds, u=st.integers(1, 6))
def test_nested_masses(kind, seed, u):
    rng = np.random.default_rng(seed)
    focal = srmvec.focal_sets(u, rng.random((6, u)) < 0.6 if kind == "explicit" else kind)
    sets = [set(np.flatnonzero(row)) for row in focal]
    possibility = rng.integers(5, size=(10, u)) / 4
    possibility[np.arange(10), rng.integers(u, size=10)] = 1
    expected = np.zeros((10, len(sets)))
    for row, levels in zip(expected, possibility, strict=True):
        for cut in (0.25, 0.5, 0.75, 1):
            members = set(np.flatnonzero(levels >= cut))
            if members in sets:
                row[sets.index(members)] += 0.25
            elif len(members) == 2:
                row[[sets.index({k}) for k in members]] += 0.125
            else:
                row[-1] += 0.25
    np.testing.assert_allclose(nested_masses(possibility, focal), expected)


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


@pytest.mark.parametrize(("u", "kind"), [(3, "full"), (4, "singletons"), (7, "full")])
def test_placed_masses_are_optimal_for_each_object(u, kind):
    rng = np.random.default_rng(0)
    x = 2.5 * np.eye(u)[np.arange(160) % u] + rng.normal(size=(160, u))
    result = srmvec.cluster(x, n_clusters=u, focal_sets=kind, max_landmarks=100)
    model, space, links = result._model, result.affinity._space, result.affinity._links[100:]
    views = space.rows(slice(100, None))
    masses = model.place(space, links, views, 2)

    z = model.embedding.place(links, side_by_side(views, space.weights))
    start = nested_masses(possibilities(z @ model._towards), model.focal)
    conflicts = model.masses @ ~(model.focal @ model.focal.T)
    slope, intercept = model.rho
    residuals = slope * masses @ conflicts.T + intercept - (1 - z @ model.embedding.z.T)
    gradient = 4 * slope * residuals @ conflicts / 100 + 2 * ANCHOR / u * (masses - start)
    # On the simplex, all mass must lie where the gradient is least.
    assert masses.min() >= 0
    np.testing.assert_allclose(masses.sum(axis=1), 1)
    assert ((masses * gradient).sum(axis=1) - gradient.min(axis=1)).max() < 1e-3
    assert np.abs(masses - start).max() > 0.01
