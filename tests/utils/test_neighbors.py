"""The neighbour, Gram and elastic-net kernels, each against a plain statement."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import nnls

from srmvec._kernels.elastic_net import descend
from srmvec._utils import threads as _threads
from srmvec._utils.neighbors import CellIndex, local_grams, most_similar, similarities
from srmvec._utils.rows import Rows, side_by_side

seeds = st.integers(0, 10_000)
layouts = st.sampled_from([(1, 0), (37, 0), (0, 40), (5, 40)])  # dense and sparse columns


def whole_rows(rng, n, layout):
    """Small whole numbers, whose products are exact and often tie."""
    n_dense, n_sparse = layout
    dense = rng.integers(-2, 3, (n, n_dense)).astype(np.float32)
    rare = rng.integers(-2, 3, (n, n_sparse)) * (rng.random((n, n_sparse)) < 0.1)
    signs = np.where(np.arange(n_dense) == 1, -1, 1).astype(np.float32)
    return Rows(dense, sparse.csr_array(rare.astype(np.float32)), signs)


def plain(rows):
    return np.hstack([rows.dense, rows.sparse.toarray()]).astype(float)


def products(left, right):
    signs = np.r_[left.signs, np.ones(left.sparse.shape[1])]
    return plain(left) * signs @ plain(right).T


def check_top(queries, pool, k, n_threads, in_pool, absolute=False):
    every = abs(products(queries, pool)) if absolute else products(queries, pool)
    if in_pool:
        np.fill_diagonal(every, -np.inf)
    expected = np.argsort(-every, axis=1, kind="stable")[:, : min(k, len(pool) - in_pool)]
    near, best = most_similar(queries, pool, k, n_threads, in_pool=in_pool, absolute=absolute)
    np.testing.assert_array_equal(near, expected)
    np.testing.assert_array_equal(best, np.take_along_axis(every, expected, axis=1))


@given(seeds, layouts, st.sampled_from([1, 2, 33, 550]), st.integers(1, 40), st.integers(1, 3))
def test_top_k_with_ties_to_the_first(seed, layout, m, k, n_threads):
    rng = np.random.default_rng(seed)
    pool = whole_rows(rng, m, layout)
    check_top(pool, pool, k, n_threads, True)
    check_top(pool, pool, k, n_threads, True, absolute=True)
    check_top(whole_rows(rng, 19, layout), pool, k, n_threads, False)


@pytest.mark.parametrize("layout", [(37, 0), (0, 40), (5, 40)])
def test_top_k_over_many_short_calls(layout, monkeypatch):
    monkeypatch.setattr(_threads, "_FLOPS_PER_CALL", 1)
    pool = whole_rows(np.random.default_rng(0), 700, layout)
    check_top(pool, pool, 7, 2, True)
    check_top(pool.zeros(3), pool, 7, 2, False)
    check_top(pool[:3], pool.zeros(20), 7, 2, False)


@given(seeds, layouts, st.booleans(), st.integers(1, 3))
def test_local_products(seed, layout, with_metric, n_threads):
    rng = np.random.default_rng(seed)
    pool, queries = whole_rows(rng, 30, layout), whole_rows(rng, 20, layout)
    near = rng.integers(30, size=(20, 6)).astype(np.intp)
    expected = np.take_along_axis(products(queries, pool), near, axis=1)
    np.testing.assert_array_equal(similarities(queries, pool, near, n_threads), expected)

    signs = np.r_[pool.signs, np.ones(layout[1])]
    metric = np.eye(pool.width)
    if with_metric:
        links = rng.integers(-1, 2, metric.shape) * np.outer(signs > 0, signs > 0)
        links[: layout[0], layout[0] :] = links[layout[0] :, : layout[0]] = 0
        metric += links + links.T
    every = plain(pool) * signs @ metric @ plain(pool).T
    bent = (plain(pool) @ metric).astype(np.float32)
    left = Rows(bent[:, : layout[0]].copy(), sparse.csr_array(bent[:, layout[0] :]), pool.signs)
    out = local_grams(left, pool, near, n_threads)
    np.testing.assert_array_equal(out, every[near[:, :, None], near[:, None, :]])


@given(seeds, layouts, layouts)
def test_joined_views_add_their_products(seed, first, second):
    rng = np.random.default_rng(seed)
    left, right = whole_rows(rng, 12, first), whole_rows(rng, 12, second)
    joint = side_by_side([left, right], np.array([0.25, 4]))
    expected = 0.25 * products(left, left) + 4 * products(right, right)
    np.testing.assert_array_equal(joint.along(joint.combine(np.eye(12))), expected)
    np.testing.assert_array_equal(joint.squared_norms(), expected.diagonal())


@given(seeds, st.integers(1, 20), st.integers(1, 3))
def test_elastic_net_is_optimal_from_any_start(seed, k, n_threads):
    rng = np.random.default_rng(seed)
    atoms, pull = rng.normal(size=(40, k, 6)), rng.normal(size=(40, k))
    gram, ridge = atoms @ atoms.transpose(0, 2, 1), rng.uniform(0.2, 2, 40)
    w, change = rng.random((40, k)), np.empty(40)
    descend(gram, pull, np.zeros(40), ridge, False, 100_000, 1e-12, w, change, n_threads)
    slope = np.einsum("iab,ib->ia", gram, w) + ridge[:, None] * w - pull
    assert w.min() >= 0
    assert change.max() < 1e-12
    np.testing.assert_allclose(np.minimum(slope, w), 0, atol=1e-9)
    root = np.linalg.cholesky(gram[0] + ridge[0] * np.eye(k))
    np.testing.assert_allclose(w[0], nnls(root.T, np.linalg.solve(root, pull[0]))[0], atol=1e-8)


@given(seeds, st.integers(1, 20), st.booleans())
def test_elastic_net_with_an_l1_term_and_either_sign(seed, k, is_signed):
    rng = np.random.default_rng(seed)
    atoms, pull = rng.normal(size=(40, k, 6)), rng.normal(size=(40, k))
    gram, (lasso, ridge) = atoms @ atoms.transpose(0, 2, 1), rng.uniform(0.1, 1, (2, 40))
    w = rng.uniform(-is_signed, 1, (40, k))
    descend(gram, pull, lasso, ridge, is_signed, 100_000, 1e-12, w, np.empty(40), 2)
    force = pull - np.einsum("iab,ib->ia", gram, w)
    shrunk = np.sign(force) * np.maximum(np.abs(force) - lasso[:, None], 0) / ridge[:, None]
    np.testing.assert_allclose(w, shrunk if is_signed else np.maximum(shrunk, 0), atol=1e-8)


@given(seeds)
def test_elastic_net_needs_few_sweeps_among_nearly_equal_neighbours(seed):
    rng = np.random.default_rng(seed)
    atoms = 1 + 0.05 * rng.normal(size=(20, 16, 3))
    gram, pull = atoms[:, 1:] @ atoms[:, 1:].transpose(0, 2, 1), atoms[:, 1:] @ atoms[:, 0, :, None]
    w, change = np.zeros((20, 15)), np.empty(20)
    descend(gram, pull[..., 0], np.zeros(20), np.full(20, 0.03), False, 30, 1e-9, w, change, 1)
    slope = np.einsum("iab,ib->ia", gram, w) + 0.03 * w - pull[..., 0]
    np.testing.assert_allclose(np.minimum(slope, w), 0, atol=1e-8)


def test_elastic_net_passes_over_a_zero_row_without_ridge():
    w, change = np.zeros((1, 2)), np.empty(1)
    none = np.zeros(1)
    descend(np.diag([0.0, 2])[None], np.array([[0.0, 1]]), none, none, False, 1, 1e-9, w, change, 1)
    assert (w.tolist(), change.tolist()) == ([[0, 0.5]], [0.5])


@given(seeds, st.integers(1, 40), st.integers(1, 12))
def test_cells_give_the_nearest_rows_of_the_nearest_cells(seed, width, k):
    rng = np.random.default_rng(seed)
    pool, queries = (Rows.of(rng.normal(size=(n, width + 2))) for n in (120, 25))
    cell_of = np.unique(rng.integers(20, size=120), return_inverse=True)[1]
    means = np.array([pool.dense[cell_of == c].mean(axis=0) for c in range(cell_of.max() + 1)])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    near = CellIndex(pool, cell_of, visits=3).query(queries, k)
    for query, every, found in zip(queries.dense, products(queries, pool), near, strict=True):
        visited = np.isin(cell_of, np.argsort(-means @ query)[:3])
        among = every[visited] if visited.sum() >= k else every
        np.testing.assert_allclose(every[found], -np.sort(-among)[:k], atol=1e-4)
