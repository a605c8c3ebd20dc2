"""Scaled views against a dense statement of each scaling, compared by their inner products."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from srmvec._features import scale_view
from srmvec._input import check_views

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*scattered NaN")
seeds = st.integers(0, 10_000)
stores = st.sampled_from([np.asarray, sparse.csr_array])


def scale(matrix, kind="auto"):
    views = check_views([matrix, np.ones((matrix.shape[0], 1))])  # so that rows may be missing
    return scale_view(views.matrices[0], views.present[:, 0], kind)


def gram(rows):
    return rows.dense * rows.signs @ rows.dense.T + (rows.sparse @ rows.sparse.T).toarray()


def unit(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def plain_counts(x):
    """An unknown count takes the mean, and its row is as long as the share that is known."""
    gaps, x = np.isnan(x), np.nan_to_num(x)
    idf = np.log((1 + (~gaps).sum(axis=0)) / (1 + (x > 0).sum(axis=0))) + 1
    x = unit(np.log1p(x / np.median(x[x > 0])) * idf)
    complete = ~gaps[:, x.any(axis=0)].any(axis=1)
    mean = x[complete].mean(axis=0) if complete.sum() >= 20 else x.sum(0) / (~gaps).sum(0)
    known = np.sqrt(1 - gaps @ mean**2 / (mean @ mean))[:, None]
    return known * unit(np.where(gaps, 0, known * x - mean))


def plain_standard(x):
    x = x[:, np.nanmax(x, axis=0) > np.nanmin(x, axis=0)]
    x = (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0) / np.sqrt(x.shape[1])
    squares = np.nan_to_num(x * x, nan=1 / x.shape[1]).sum(axis=1, keepdims=True)
    return np.c_[2 * np.nan_to_num(x), squares - 1] / (squares + 1)


def plain_none(x):
    return np.where(np.isnan(x), np.nanmean(x, axis=0), x)


def table(rng, density, signed):
    x = rng.integers(1, 6, (40, 60)) * (rng.random((40, 60)) < density).astype(float)
    x[:, 0], x[:, 1], x[:, 2] = 0, 3, 9 + rng.random(40)
    return x * rng.choice([-1, 1], 60) if signed else x


@pytest.mark.parametrize(
    ("density", "signed", "asked", "kind", "statement"),
    [
        (0.1, False, "counts", "counts", plain_counts),
        (0.9, False, "counts", "counts", plain_counts),
        (0.9, False, "standard", "standard", plain_standard),
        (0.1, True, "auto", "standard", plain_standard),
        (0.1, False, "standard", "standard", plain_standard),
        (0.9, True, "none", "none", plain_none),
        (0.1, True, "none", "none", plain_none),
    ],
)
@settings(max_examples=12)
@given(seed=seeds, store=stores, gaps=st.booleans())
def test_against_the_dense_statement(density, signed, asked, kind, statement, seed, store, gaps):
    rng = np.random.default_rng(seed)
    x = table(rng, density, signed)
    if gaps:
        x[rng.random(x.shape) < 0.01] = x[:3] = np.nan
    has_view = ~np.isnan(x).all(axis=1)
    expected = statement(x[has_view])
    scaler, rows, present = scale(store(x), asked)
    assert scaler.kind == kind
    np.testing.assert_array_equal(present, has_view)
    np.testing.assert_allclose(gram(rows[has_view]), expected @ expected.T, atol=1e-5, rtol=1e-5)
    assert not gram(rows)[~has_view].any()

    later = check_views(store(x[5:9]))
    again = scaler.apply(later.matrices[0], later.present[:, 0])[0]
    np.testing.assert_allclose(gram(again), gram(rows[5:9]), atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("density", [0.1, 0.9])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u8", "f2", "f4", ">f8", ">i4", "g", "?"])
@pytest.mark.slow
def test_every_dtype_is_read_at_its_value(dtype, density):
    x = (table(np.random.default_rng(0), density, False).round() * 12).astype(dtype)
    if dtype == "i1":
        x[x > 50] = -128  # whose magnitude does not fit
    np.testing.assert_array_equal(gram(scale(x)[1]), gram(scale(x.astype(float))[1]))


@pytest.mark.parametrize("kind", ["counts", "standard", "none"])
def test_sparse_stays_sparse(kind):
    rng = np.random.default_rng(0)
    places = np.arange(3000) % 100, rng.integers(100_000, size=3000)
    rows = scale(sparse.csr_array((np.ones(3000), places), (100, 100_000)), kind)[1]
    assert rows.dense.shape[1] <= 3
    assert rows.sparse.nnz <= 3000
    assert kind == "none" or rows.width <= 3003


def test_a_word_that_the_fit_never_saw_is_ignored():
    x = table(np.random.default_rng(0), 0.1, False)
    scaler, rows, present = scale(x)
    x[:, 0] = 7
    np.testing.assert_array_equal(gram(scaler.apply(x, present)[0]), gram(rows))


@pytest.mark.parametrize("kind", ["counts", "depth", "standard", "log"])
@pytest.mark.parametrize("density", [0.1, 0.9])
def test_blocks_change_only_rounding_and_threads_no_bit(kind, density, monkeypatch):
    rng = np.random.default_rng(0)
    x = np.hstack([table(rng, density, False) for _ in range(3)])
    x[rng.random(x.shape) < 0.002] = np.nan
    present = np.ones(len(x), bool)
    whole = gram(scale_view(x, present, kind)[1])
    for name in ("_BLOCK_ENTRIES", "_SPARSE_ENTRIES"):
        monkeypatch.setattr(f"srmvec._features.scaler.{name}", 1)
    one, three = (gram(scale_view(x, present, kind, n_threads=count)[1]) for count in (1, 3))
    np.testing.assert_allclose(one, whole, atol=1e-5)
    np.testing.assert_array_equal(one, three)
