"""The shortlist of neighbours, against the exact search."""

import numpy as np
import pytest

import srmvec
from srmvec._utils import Rows, neighbors, neighbors_of, unit_rows


def recall(found, exact):
    return (found[:, :, None] == exact[:, None]).any(axis=2).mean()


def pool_and_coordinates(noise):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(6000, 5))
    x = unit_rows(np.hstack([factors, noise * rng.normal(size=(6000, 30))]))
    return Rows.of(x), x[:, :5].copy()


def test_the_shortlist_finds_nearly_all_on_any_number_of_threads():
    pool, coordinates = pool_and_coordinates(0.02)
    exact = neighbors_of(pool, None, 10, 2)
    one, two = (neighbors_of(pool, coordinates, 10, threads) for threads in (1, 2))
    np.testing.assert_array_equal(one, two)
    assert 0.95 < recall(one, exact) < 1


def test_a_shortlist_that_misses_many_is_not_used():
    pool, coordinates = pool_and_coordinates(1)
    exact = neighbors_of(pool, None, 10, 2)
    np.testing.assert_array_equal(neighbors_of(pool, coordinates, 10, 2), exact)


@pytest.mark.parametrize("width", [2, 5])
def test_the_shortlist_serves_narrow_views_whose_rows_are_not_centred(width, monkeypatch):
    rng = np.random.default_rng(0)
    view = rng.normal(4 * rng.normal(size=(30, width))[rng.integers(30, size=6000)])
    exact = srmvec.learn_affinity(view, max_landmarks=None).graph
    monkeypatch.delattr(neighbors, "_mirrored_rounds")  # which only the exact search needs
    found = srmvec.learn_affinity(view, graph="neighbors").graph
    assert found.minimum(exact).sum() > 0.99 * exact.sum()


def test_the_well_filled_columns_of_counts_are_dense():
    rng = np.random.default_rng(0)
    views = [rng.poisson(rng.choice([0.02, 0.6], 120), (4100, 120)) for _ in range(2)]
    features = srmvec.learn_affinity(views, scaling="counts", view_weights=[1, 2])._learned.features
    assert 0 < features.joint.sparse.nnz < np.count_nonzero(views) / 2
    components = features.components()
    found = components.coordinates_of(features.joint)
    np.testing.assert_allclose(found, components.coordinates, atol=1e-3)


def test_without_a_limit_on_landmarks_the_graph_is_exact(monkeypatch):
    monkeypatch.setattr(neighbors, "CellIndex", None)
    x = pool_and_coordinates(0.02)[1]
    assert srmvec.learn_affinity(x, max_landmarks=None).approximations == ("sample",)
