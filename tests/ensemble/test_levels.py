"""The count, its levels, and a chart that no count that is asked for can change."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage

import srmvec
from srmvec.metrics import ari


def families(seed):
    """Three families of three clusters each."""
    rng, truth = np.random.default_rng(seed), np.arange(450) % 9
    means = 1.5 * rng.normal(size=(3, 30)).repeat(3, axis=0) + 0.7 * rng.normal(size=(9, 30))
    x = means[truth] + rng.normal(size=(450, 30))
    return srmvec.cluster(x), truth, x


@pytest.fixture(scope="module")
def nested():
    return families(0)


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_the_clusters_within_families_are_a_level(seed):
    assert set(families(seed)[0].levels[:2]) == {3, 9}


def test_both_honest_answers_are_levels(nested):
    result, truth, _ = nested
    assert result.levels[0] == result.n_clusters
    assert set(result.levels[:2]) == {3, 9}
    coarse, fine = result.at(3), result.at(9)
    assert coarse.affinity is result.affinity
    assert ari(truth // 3, coarse.labels) == 1 and ari(truth, fine.labels) > 0.9
    assert not (coarse.chart.imposed or fine.chart.imposed)
    assert result.at(20).chart.imposed and "imposed" in result.at(20).summary()


def test_the_tree_joins_each_family_first_and_its_branches_are_focal(nested):
    result, truth, _ = nested
    fine = result.at(9)
    assert is_valid_linkage(fine.linkage) and is_monotonic(fine.linkage)
    of_centers = truth[fine.centers] // 3
    assert ari(of_centers, fcluster(fine.linkage, 3, "maxclust")) == 1
    for family in range(3):
        assert (fine.partition.focal_sets == (of_centers == family)).all(axis=1).any()


@pytest.mark.parametrize("size", [3, 40])
def test_the_count_never_falls_as_the_resolution_rises(size, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12, 6))[np.arange(600) % 12] + rng.normal(size=(600, 6)) / 2
    affinity = srmvec.learn_affinity(x)
    usual = srmvec.decision_chart(affinity, min_cluster_size=size).centers
    monkeypatch.setattr("srmvec._ensemble.ensemble.search_counts", None)
    centers = [
        srmvec.decision_chart(affinity, resolution=value, min_cluster_size=size).centers
        for value in (1e-9, 0.25, 0.5, 0.99, 1, 1.01, 2, 3, 8, 1e6)
    ]
    counts = list(map(len, centers))
    assert counts == sorted(counts)
    assert counts[-2] >= min(2 * counts[1], 300 // size)
    np.testing.assert_array_equal(centers[4], usual)


def test_a_resolution_prefers_a_good_count_to_the_one_that_it_aims_at(nested):
    result, truth, _ = nested
    assert srmvec.cluster(result.affinity, resolution=1.3).n_clusters == 3
    finer = srmvec.cluster(result.affinity, resolution=9)
    assert ari(truth, finer.labels) > 0.9 and not finer.chart.clear_gap


def test_a_cluster_can_be_split(nested):
    result, truth, x = nested
    coarse = result.at(3)
    part = coarse.split(1)
    np.testing.assert_array_equal(part.ids, np.flatnonzero(coarse.labels == 1))
    assert (part.n_clusters, ari(truth[part.ids], part.labels) > 0.85) == (3, True)
    assert np.mean(srmvec.predict(part, x[part.ids]).labels == part.labels) > 0.95
    with pytest.raises(ValueError, match="no cluster 3: choose"):
        coarse.split(3)


def test_real_clusters_are_stable_and_parts_of_them_are_not(blobs):
    result = srmvec.cluster(blobs([100] * 3)[0])
    assert result.stability.min() > 0.95
    assert result.at(9).stability.mean() < 0.7


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_chart_is_the_same_for_any_count(preset):
    affinity = srmvec.learn_affinity(np.random.default_rng(1).random((200, 5)), preset=preset)
    first, *others = (srmvec.decision_chart(affinity, n_clusters=u) for u in (None, 2, 7))
    for other in others:
        np.testing.assert_array_equal([other.pos, other.sep], [first.pos, first.sep])


def test_each_centre_is_a_typical_member(blobs):
    result = srmvec.cluster(blobs([200, 60, 30], gap=0.5)[0], n_clusters=3)
    for k, row in enumerate(result.centers):
        assert np.mean(result.labels[result.affinity.graph[[row]].indices] == k) > 0.7


@pytest.mark.parametrize(
    "sizes", [[9] * 120, [1500, 300, 40, 10], [12, 10, 8]], ids=["many", "unequal", "few"]
)
def test_counts_of_awkward_sizes(blobs, sizes):
    views, truth = blobs(sizes, widths=(32, 32, 32))
    result = srmvec.cluster(views)
    assert abs(result.n_clusters - len(sizes)) <= len(sizes) // 20
    assert ari(truth, result.labels) > 0.95


def test_small_clusters_beside_large_ones_in_the_plane():
    rng, sizes = np.random.default_rng(0), [1200, 1200, 80, 80, 80]
    truth, means = (
        np.repeat(np.arange(5), sizes),
        np.array([[0, 0], [0, 14], [30, 0], [30, 9], [38, 4]]),
    )
    result = srmvec.cluster(means[truth] + rng.normal(size=(len(truth), 2)))
    assert (result.n_clusters, ari(truth, result.labels) > 0.99) == (5, True)


def test_many_identical_rows_are_a_cluster_unless_they_lie_in_one(blobs):
    (x,), truth = blobs([100] * 3, widths=[30], gap=1.5)
    apart = srmvec.cluster(np.vstack([x, np.full((80, 30), 4.0)]))
    assert ari(np.append(truth, [3] * 80), apart.labels) == 1
    assert srmvec.cluster(np.vstack([x, x[[0] * 80]])).n_clusters == 3


FEATURELESS = {
    "line": lambda rng: rng.random((400, 1)),
    "cube": lambda rng: rng.random((400, 3)),
    "skewed": lambda rng: rng.exponential(size=(400, 2)),
    "heavy tails": lambda rng: rng.standard_t(2, (400, 4)),
    "depth in a panel": lambda rng: rng.poisson(
        rng.lognormal(0, 1, (300, 1)) * rng.lognormal(size=40)
    ),
    "depth alone": lambda rng: rng.poisson(
        rng.lognormal(0, 0.8, (400, 1)) * rng.lognormal(size=150)
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FEATURELESS)
def test_featureless_data_has_no_clear_count_above_one(name):
    for seed in range(3):
        chart = srmvec.decision_chart(
            srmvec.learn_affinity(FEATURELESS[name](np.random.default_rng(seed)))
        )
        assert len(chart.centers) == 1 or chart.clear_gap is False


def test_levels_tree_and_stability_survive_saving(nested, tmp_path, monkeypatch):
    result = nested[0]
    srmvec.io.save(result, tmp_path / "result")
    monkeypatch.setattr("srmvec._ensemble.ensemble.search_counts", None)
    loaded = srmvec.io.load(tmp_path / "result")
    assert loaded.levels == result.levels
    np.testing.assert_array_equal(loaded.linkage, result.linkage)
    np.testing.assert_array_equal(loaded.stability, result.stability)
