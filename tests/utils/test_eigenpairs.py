"""The eigensolver, against a dense one."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import laplacian

import srmvec
from srmvec._utils.eigenpairs import lowest_eigenpairs
from srmvec._utils.threads import single_blas

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(autouse=True, scope="module")
def as_in_a_fit():
    with single_blas():
        yield


def band(rng, n):
    """A connected graph with a slow spectrum: a ring whose nodes reach three along."""
    links = sum(np.roll(np.diag(0.1 + rng.random(n)), step, axis=1) for step in (1, 2, 3))
    return links + links.T


@pytest.mark.parametrize("sizes", [[30], [500], [20, 12], [250, 150, 100]])
def test_lowest_eigenpairs(sizes):
    rng = np.random.default_rng(0)
    edges = sparse.csr_array(sparse.block_diag([sparse.csr_array(band(rng, n)) for n in sizes]))
    dense = laplacian(edges.toarray(), normed=True)
    exact, exact_vectors = np.linalg.eigh(dense)
    values, vectors = lowest_eigenpairs(edges, 20, 2)
    assert not values[: len(sizes)].any()
    np.testing.assert_allclose(values, exact[:20], rtol=0.02, atol=1e-5)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(20), atol=5e-3)
    assert np.linalg.norm(vectors.T @ exact_vectors[:, :10], axis=0).min() > 0.99
    component = np.arange(len(sizes)).repeat(sizes)
    np.testing.assert_array_equal(vectors[:, : len(sizes)] != 0, np.eye(len(sizes))[component])


def test_a_warning_if_the_solver_stops_short(monkeypatch):
    ring = sparse.csr_array(np.roll(np.eye(600), 1, axis=1) + np.roll(np.eye(600), -1, axis=1))
    monkeypatch.setattr("srmvec._utils.eigenpairs._MOST_ROUNDS", 1)
    with pytest.warns(srmvec.ConvergenceWarning, match="eigenvectors did not converge"):
        lowest_eigenpairs(ring, 8, 1)
