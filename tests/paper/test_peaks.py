from collections import defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from srmvec._paper import peaks as _peaks
from srmvec._paper.peaks import dempster_all, dempster_graph, separation
from srmvec._utils import threads as _threads


@pytest.fixture(autouse=True, params=["whole", "in short calls"])
def _calls(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(_peaks, "_SPAN", 300)
        monkeypatch.setattr(_threads, "_FLOPS_PER_CALL", 3e6)
    with _threads.single_blas():
        yield


def embedding(n, r=11):
    z = np.random.default_rng(n).normal(0.4, size=(n, r))
    z = (z / np.linalg.norm(z, axis=1, keepdims=True)).astype(np.float32)
    z.flags.writeable = False
    return z


def similarities(z):
    return z.astype(float) @ z.astype(float).T


def belief_in_centre(supports):
    """Combine simple mass functions one at a time, by Dempster's rule on Python sets."""
    centre, either = frozenset({"centre"}), frozenset({"centre", "other"})
    combined = {either: 1.0}
    for support in supports:
        product = defaultdict(float)
        for a, mass in combined.items():
            product[a & centre] += mass * support
            product[a & either] += mass * (1 - support)
        combined = product
    return combined.get(centre, 0.0)


@pytest.mark.parametrize("n", [1, 2, 140])
def test_pos_is_dempsters_rule(n):
    z = embedding(n)
    support = 0.1 * np.maximum(similarities(z), 0) ** 4
    expected = [belief_in_centre(np.delete(support[i], i)) for i in range(n)]
    assert_allclose(-np.expm1(dempster_all(z, 0.1, 2)), expected, rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("strength", [1e-7, 0.5])
@pytest.mark.parametrize("supporters", [None, np.arange(699, 0, -2)], ids=["all", "some"])
def test_log_doubt_is_accurate_for_weak_and_strong_evidence(strength, supporters):
    z = embedding(700)
    logs = np.log1p(-strength * np.maximum(similarities(z), 0) ** 4)
    np.fill_diagonal(logs, 0)
    expected = (logs if supporters is None else logs[:, supporters]).sum(axis=1)
    assert_allclose(dempster_all(z, strength, 2, supporters), expected, rtol=1e-5)


def test_overwhelming_evidence_does_not_underflow():
    assert_allclose(dempster_all(np.ones((1500, 1), np.float32), 0.5, 2), 1499 * np.log(0.5))


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_graph_pos_is_dempsters_rule(index_type):
    z, rng = embedding(60), np.random.default_rng(0)
    weights = rng.random((60, 60)) * (rng.random((60, 60)) < 0.1) * (1 - np.eye(60))
    w = csr_array(weights)
    w.indices, w.indptr = w.indices.astype(index_type), w.indptr.astype(index_type)
    d = 1 - similarities(z)
    support = (1 - np.exp(-weights)) * np.exp(-d / d[weights > 0].mean())
    expected = [belief_in_centre(column) for column in support.T]
    assert_allclose(-np.expm1(dempster_graph(w, z, 2)), expected, rtol=1e-5)
    assert_array_equal(dempster_graph(csr_array((60, 60)), z, 2), np.zeros(60))


def plain_separation(d):
    parent = np.array([-1] + [d[i, :i].argmin() for i in range(1, len(d))])
    sep = d[np.arange(len(d)), parent]
    sep[0] = d[0, 1:].max(initial=0)
    return sep, parent


@pytest.mark.parametrize("n", [1, 2, 700])
def test_separation_with_exact_ties(n):
    # Products of quarters are exact, and some exceed 1, so ties are many and certain.
    z = np.random.default_rng(n).integers(-2, 3, size=(n, 6)).astype(np.float32) / 4
    sep, parent = plain_separation(np.maximum(1 - similarities(z), 0))
    assert_array_equal(separation(z, 2), (sep, parent))
    for rows in np.random.default_rng(0).integers(n, size=200), np.array([0]), np.arange(0):
        assert_array_equal(separation(z, 2, rows), (sep[rows], parent[rows]))


def test_same_bits_on_any_number_of_threads():
    z = embedding(700)
    d = 1 - similarities(z)
    w = csr_array(np.where(d < 0.3, d + 0.1, 0))

    def run(threads):
        embedded = dempster_all(z, 0.1, threads), dempster_graph(w, z, threads)
        return *embedded, *separation(z, threads)

    assert_array_equal(run(1), run(2))
    assert_array_equal(run(1), run(3))


def test_requests_that_the_kernels_cannot_serve_are_refused():
    z = embedding(5)
    with pytest.raises(ValueError, match="strength"):
        dempster_all(z, 0.9, 1)
    with pytest.raises(ValueError, match="5 objects"):
        dempster_graph(csr_array((6, 6)), z, 1)
    with pytest.raises(IndexError):
        separation(z, 1, rows=np.array([5]))
