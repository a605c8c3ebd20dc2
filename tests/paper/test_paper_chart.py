from collections import defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from srmvec._paper.chart import evidence_of_all, evidence_of_graph, separation
from srmvec._utils import threads as _threads


@pytest.fixture(autouse=True, params=["whole", "in short calls"])
def _calls(request, monkeypatch):
    if request.param != "whole":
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


@pytest.mark.parametrize(("n", "n_supporters"), [(2, None), (140, None), (700, 300)])
def test_pos_is_dempsters_rule(n, n_supporters):
    z = embedding(n)
    support = np.maximum(similarities(z), 0) ** 4 * (1 - np.eye(n)) / (n_supporters or n)
    beliefs = np.array([belief_in_centre(row[:n_supporters]) for row in support[:140]])
    weights = -np.log1p(-support[:, :n_supporters]).sum(axis=1)
    found = evidence_of_all(z, n_supporters, 2)[:140] * weights.mean()
    assert_allclose(-np.expm1(-found), beliefs, rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_graph_pos_is_dempsters_rule(index_type):
    z, rng = embedding(60), np.random.default_rng(0)
    weights = rng.random((60, 60)) * (rng.random((60, 60)) < 0.1) * (1 - np.eye(60))
    w = csr_array(weights)
    w.indices, w.indptr = w.indices.astype(index_type), w.indptr.astype(index_type)
    evidence = (weights > 0) * np.maximum(similarities(z), 0) ** 4
    support = 1 - np.exp(-evidence / evidence.sum(axis=0).mean())
    expected = [belief_in_centre(column) for column in support.T]
    assert_allclose(-np.expm1(-evidence_of_graph(w, z, 2)), expected, rtol=1e-5)
    assert_array_equal(evidence_of_graph(csr_array((60, 60)), z, 2), np.zeros(60))


@pytest.mark.parametrize("n", [1, 2, 700])
def test_separation_with_exact_ties(n):
    # Products of quarters are exact, and some exceed 1, so ties are many and certain.
    z = np.random.default_rng(n).integers(-2, 3, size=(n, 6)).astype(np.float32) / 4
    d = np.maximum(1 - similarities(z), 0)
    expected = [d[0, 1:].max(initial=0)] + [d[i, :i].min() for i in range(1, n)]
    assert_array_equal(separation(z, 2), expected)


def test_same_bits_on_any_number_of_threads():
    z = embedding(700)
    d = 1 - similarities(z)
    w = csr_array(np.where(d < 0.3, d + 0.1, 0))

    def run(threads):
        evidence = evidence_of_all(z, None, threads), evidence_of_graph(w, z, threads)
        return *evidence, separation(z, threads)

    assert_array_equal(run(1), run(2))
    assert_array_equal(run(1), run(3))
