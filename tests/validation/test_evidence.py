"""Whether clusters are real: the test against one Gaussian, the verdict, and what is said."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import srmvec
from srmvec._validation import gaussian_p_value


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(100, 1), (60, 5), (30, 200)])
def test_the_p_value_holds_its_level(shape):
    rng, spread = np.random.default_rng(0), np.arange(1, shape[1] + 1) ** -0.5
    p_values = np.array([gaussian_p_value(spread * rng.normal(size=shape), 0) for _ in range(100)])
    assert np.mean(p_values < 0.05) <= 0.08
    assert np.mean(p_values < 0.5) > 0.1


@pytest.mark.slow
def test_a_few_alike_rotations_do_not_make_gaussians_fail():
    """The seed gives every sample of one shape the same rotations, and these first lie close."""
    samples = np.random.default_rng(1).normal(size=(200, 300, 27))
    assert np.mean([gaussian_p_value(x, 0) < 0.01 for x in samples]) <= 0.03


def test_the_p_value_sees_two_clusters_and_many_small_ones():
    rng = np.random.default_rng(0)
    two = rng.normal(size=(200, 50)) + rng.integers(2, size=(200, 1))
    many = rng.normal(size=(60, 30))[np.arange(300) % 60] + 0.5 * rng.normal(size=(300, 30))
    assert gaussian_p_value(two, 0) < 1e-3 and gaussian_p_value(many, 0) < 1e-3


def test_a_thousand_tiny_clusters_do_not_pass_for_one_gaussian():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 60))[rng.integers(1000, size=2000)]
    x += 1.4 * rng.normal(size=x.shape)
    assert gaussian_p_value(x, 0) > 0.01 > gaussian_p_value(x, 0, n_clusters=1000)


def test_distinct_clusters_and_slices_of_them(blobs):
    views, truth = blobs([100] * 3)
    result = srmvec.cluster(views)
    assert (result.evidence, result.chart.clear_gap) == ("distinct", True)
    assert result.p_value < 1e-6
    assert "The clusters are distinct" in result.summary().splitlines()[0]

    four = result.at(4)
    kinds = truth[four.centers]
    np.testing.assert_array_equal(four.valleys < 0.05, kinds[:, None] != kinds)
    first, second = np.flatnonzero(np.bincount(kinds)[kinds] == 2)
    assert four.evidence == "partial"
    assert f"none lies between {first} and {second}" in four.summary().splitlines()[0]


def test_one_gaussian_is_one_cluster_and_its_slices_are_weak():
    result = srmvec.cluster(np.random.default_rng(0).normal(size=(400, 3)))
    assert (result.evidence, result.valleys.shape) == ("none", (1, 1))
    assert result.p_value > 0.05
    assert result.at(3).evidence == "weak" and "evidence is weak" in result.at(3).summary()


def test_groups_without_a_valley_are_kept_and_called_weak():
    rng, truth = np.random.default_rng(0), np.arange(1500) % 3
    result = srmvec.cluster(2 * np.eye(3, 4)[truth] + rng.normal(size=(1500, 4)))
    assert result.n_clusters > 1 and result.p_value < 0.01
    assert (result.evidence, result.chart.clear_gap) == ("weak", False)


def test_a_precomputed_matrix_leaves_nothing_to_test(blobs):
    (x, _), _ = blobs([40] * 3)
    result = srmvec.cluster(cdist(x, x), precomputed="distances")
    assert np.isnan(result.p_value) and np.isnan(result.valleys).all()
    assert (result.evidence, result.chart.clear_gap) == ("untested", True)
    assert "nothing to test" in result.summary()


@pytest.mark.parametrize("width", [2, 10, 50])
def test_ten_objects_far_from_a_thousand(width):
    x = np.random.default_rng(width).normal(size=(1010, width))
    x[:10] += 14 / np.sqrt(width)
    result = srmvec.cluster(x)
    assert sorted(np.bincount(result.labels)) == [10, 1000]
    assert result.labels[result.centers].tolist() == [0, 1] and (result.centers < 10).sum() == 1


@pytest.mark.slow
def test_stability_is_steady_between_seeds(blobs):
    views, _ = blobs([100] * 3, gap=0.35)
    results = [srmvec.cluster(views, n_clusters=3, random_state=seed) for seed in range(10)]
    assert np.std([result.stability.mean() for result in results]) < 0.03


def test_a_merge_leaves_other_clusters_stable(blobs):
    result = srmvec.cluster(blobs([60] * 6)[0])
    assert result.merge([0, 1, 2]).stability[1:].min() > 0.95
