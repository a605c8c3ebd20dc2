import numpy as np
import pytest

from srmvec._utils import find_valley, parted_groups, valley_p_values
from srmvec._utils.valley import _RIDGE, _along_chains, _holm, _places_on_line


def in_a_line(means, size=100, width=5, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(len(means) * size) % len(means)
    x = rng.normal(size=(len(labels), width))
    x[:, 0] += np.array(means)[labels]
    return x, labels


def test_only_clusters_that_lie_apart_are_parted():
    p_values = valley_p_values(*in_a_line([0, 1, 10]))
    assert np.array_equal(p_values, p_values.T) and (p_values.diagonal() == 1).all()
    assert p_values[0, 1] > 0.5 and p_values[1, 2] < 1e-10
    assert parted_groups(p_values).tolist() == [0, 0, 1]


@pytest.mark.parametrize("between", [12, 20, 30])
def test_a_small_cluster_between_two_does_not_hide_their_valley(between):
    rng = np.random.default_rng(between)
    labels = rng.permutation(np.repeat([0, 1, 2], [150, between, 150]))
    x = rng.normal(size=(len(labels), 5))
    x[:, 0] += 3.5 * labels
    assert valley_p_values(x, labels)[0, 2] < 0.01


def test_ten_objects_far_from_a_thousand_are_parted():
    rng = np.random.default_rng(0)
    labels = (rng.permutation(1010) < 10).astype(int)
    x = rng.normal(size=(1010, 20)) + 12 * np.outer(labels, np.eye(20)[0])
    assert valley_p_values(x, labels)[0, 1] < 0.01


@pytest.mark.parametrize("n, width", [(60, 100), (400, 2), (400, 30)])
def test_clusters_drawn_from_one_cloud_are_seldom_parted(n, width):
    clouds = (np.random.default_rng(seed).random((n, width)) for seed in range(20))
    assert sum(find_valley(x).p_value < 0.05 for x in clouds) <= 1


def test_each_fold_is_placed_on_the_shrunk_fisher_line_of_the_others():
    rng = np.random.default_rng(0)
    labels = rng.permutation(90) % 3
    x = (rng.normal(size=(90, 7)) * np.arange(1, 8) + labels[:, None]).astype("f4")
    places = _places_on_line(x, labels == 0, labels == 1)
    folds = np.zeros(90, int)
    folds[labels == 0] = folds[labels == 1] = np.arange(30) % 3
    midpoint = x[labels < 2].mean(axis=0)
    for fold in range(3):
        first, second = (x[(labels == own) & (folds != fold)] for own in (0, 1))
        scatter = 20 * (np.cov(first.T, ddof=0) + np.cov(second.T, ddof=0))
        scatter += scatter.trace() * (1 / 40 + _RIDGE) * np.eye(7)
        line = np.linalg.solve(scatter, second.mean(axis=0) - first.mean(axis=0))
        expected = (x[folds == fold] - midpoint) @ line / np.linalg.norm(line)
        np.testing.assert_allclose(places[folds == fold], expected, atol=1e-4)


def test_the_waist_between_two_slices_is_no_valley():
    rng = np.random.default_rng(0)
    x = rng.random((20_000, 2))
    labels = np.linalg.norm(x[:, None] - rng.random((12, 2)), axis=2).argmin(axis=1)
    assert parted_groups(valley_p_values(x, labels)).max() == 0


def test_a_valley_is_found_without_labels():
    x, labels = in_a_line([0, 9])
    found = find_valley(x)
    assert found.p_value < 1e-10 and len(set(zip(labels, found.groups, strict=True))) == 2


def test_holm_multiplies_by_the_number_of_tests_left():
    assert np.allclose(_holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])


def test_a_chain_without_a_valley_joins_its_ends():
    pairs = np.array([[0, 1], [1, 2], [0, 2], [2, 3]])
    p_values = _along_chains(pairs, np.array([0.9, 0.5, 1e-30, 1e-200]), 4)
    assert p_values[0].tolist() == [1, 0.9, 0.5, 1e-200]
