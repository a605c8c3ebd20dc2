"""The shortlist of neighbours, against the exact search."""

import numpy as np

import srmvec
from srmvec._affinity import neighbors
from srmvec._affinity.neighbors import ShortlistIndex, neighbors_of
from srmvec._linalg import Rows, unit_rows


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
    assert ShortlistIndex.build(pool, coordinates).recall(exact[:200]) == recall(
        one[:200], exact[:200]
    )


def test_a_shortlist_that_misses_many_is_not_used():
    pool, coordinates = pool_and_coordinates(1)
    exact = neighbors_of(pool, None, 10, 2)
    np.testing.assert_array_equal(neighbors_of(pool, coordinates, 10, 2), exact)


def test_without_a_limit_on_landmarks_the_graph_is_exact(monkeypatch):
    monkeypatch.setattr(neighbors, "ShortlistIndex", None)
    x = pool_and_coordinates(0.02)[1]
    assert srmvec.learn_affinity(x, max_landmarks=None).approximations == ("sample",)
