"""What the default preset finds on planted and on real data."""

import numpy as np
import pytest
from sklearn.datasets import make_circles, make_moons

import srmvec
from srmvec.metrics import accuracy, nmi


def blobs(sizes, width=16, spread=1.0, n_views=3, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    shape = len(sizes), width
    views = [
        spread * rng.normal(size=shape)[truth] + rng.normal(size=(len(truth), width))
        for _ in range(n_views)
    ]
    return views, truth


def shuffled(path):
    data = srmvec.io.read_views(path)
    order = np.random.default_rng(0).permutation(len(data.labels))
    return [view[order] for view in data.views.values()], data.labels[order]


@pytest.mark.parametrize(
    "sizes",
    [[200] * 2, [60] * 7, [400, 150, 60, 30], [20] * 40, [16] * 100, [2000, 20, 20]],
    ids=["2", "7", "uneven", "40", "100", "rare"],
)
def test_the_count_is_found_with_no_range_given(sizes):
    views, truth = blobs(sizes, spread=1.3)
    result = srmvec.cluster(views)
    assert result.n_clusters == len(sizes)
    assert accuracy(truth, result.labels) > 0.98


@pytest.mark.slow
def test_many_overlapping_clusters_are_found():
    views, _ = blobs([20] * 100, width=32, spread=0.7)
    assert 95 <= srmvec.cluster(views).n_clusters <= 105


def test_the_count_is_found_on_a_sample_and_named_so():
    views, truth = blobs([300] * 5)
    result = srmvec.cluster(views, max_sample=200)
    assert (result.n_clusters, result.approximations) == (5, ("sample",))
    assert accuracy(truth, result.labels) > 0.99


@pytest.mark.parametrize(("n", "width", "n_views"), [(300, 1, 1), (500, 2, 1), (400, 30, 3)])
def test_one_gaussian_is_one_cluster(n, width, n_views):
    rng = np.random.default_rng(n)
    shared = rng.normal(size=(n, width))
    views = [
        shared @ rng.normal(size=(width, width)) + rng.normal(size=(n, width))
        for _ in range(n_views)
    ]
    assert srmvec.cluster(views).n_clusters == 1


def test_counts_with_no_topics_are_one_cluster():
    rng = np.random.default_rng(0)
    words = rng.poisson(60 * rng.dirichlet(np.full(2000, 0.3)), (500, 2000))
    assert srmvec.cluster(words).n_clusters == 1


@pytest.mark.parametrize("seed", range(3))
def test_curved_clusters_are_kept_whole(seed):
    moons = make_moons(400, noise=0.05, random_state=seed)
    circles = make_circles(600, noise=0.04, factor=0.5, random_state=seed)
    for points, truth in moons, circles:
        result = srmvec.cluster(points)
        assert result.n_clusters == 2
        assert accuracy(truth, result.labels) > 0.99


def test_a_small_cluster_that_stands_apart_is_not_traded_for_an_even_split():
    views, truth = blobs([950, 50], width=3, spread=5, n_views=2, seed=1)
    assert accuracy(truth, srmvec.cluster(views, n_clusters=2).labels) > 0.99


def test_a_clear_count_is_told_from_an_unclear_one():
    clear = srmvec.cluster(blobs([80] * 4)[0]).chart
    assert clear.clear_gap
    assert max(clear.runners_up.values()) < clear.count_scores[4]
    assert len(clear.runners_up) == 3
    line = np.random.default_rng(0).random((1000, 1))
    assert srmvec.cluster(line).chart.clear_gap is False


def test_the_suggested_centres_stand_apart_on_the_chart():
    chart = srmvec.cluster(blobs([100] * 6, spread=0.6)[0]).chart
    heights = (chart.pos * chart.sep)[chart.ranking]
    assert len(chart.centers) == 6
    assert heights[5] > 2 * heights[6]


@pytest.mark.parametrize("width", [3, 200])
@pytest.mark.parametrize(("n_good", "n_copies"), [(1, 1), (2, 1), (1, 2), (2, 2)])
def test_noise_gets_no_weight_even_if_supplied_twice(width, n_good, n_copies):
    views, truth = blobs([100] * 4, n_views=n_good)
    noise = np.random.default_rng(1).normal(size=(400, width))
    result = srmvec.cluster([*views, *[noise] * n_copies], n_clusters=4)
    assert result.view_weights[n_good:].sum() < 0.02
    assert accuracy(truth, result.labels) > 0.95


def test_noise_changes_nothing_unless_it_is_all_that_an_object_has():
    views, _ = blobs([100] * 4, spread=0.5)
    noise = np.random.default_rng(1).normal(size=(400, 3))
    result = srmvec.cluster([noise, *views])
    assert result.affinity.scalings[0] == "unused"
    np.testing.assert_array_equal(result.partition.masses, srmvec.cluster(views).partition.masses)
    for view in views:
        view[7] = np.nan
    result = srmvec.cluster([noise, *views], n_clusters=4)
    assert 0 < result.view_weights[0] < 1e-3
    assert result.partition.ignorance[7] > 0.99


def test_copies_of_a_view_share_its_weight():
    (first, second), _ = blobs([100] * 4, n_views=2)
    weights = srmvec.learn_affinity([first, second, 10 * second]).view_weights
    np.testing.assert_allclose(weights, [0.5, 0.25, 0.25], atol=0.03)


def test_fewer_views_mean_more_ignorance_but_the_same_cluster():
    views, truth = blobs([150] * 3, spread=1.5)
    lacking = np.arange(450) % 5 - 2  # of five objects, one lacks a view and one lacks two
    views[0][lacking >= 1] = views[1][lacking == 2] = np.nan
    result = srmvec.cluster(views)
    none, one, two = (result.partition.ignorance[lacking == count].mean() for count in range(3))
    assert none + 0.05 < one < two - 0.05
    assert accuracy(truth, result.labels) > 0.98


@pytest.mark.parametrize("distance", [30, 1e4])
@pytest.mark.parametrize(("u", "width"), [(2, 2), (3, 3), (4, 20), (14, 20)])
def test_midway_is_the_pair_and_far_away_is_the_empty_set(u, width, distance):
    rng = np.random.default_rng(u)
    truth, means = np.repeat(np.arange(u), 60), 6 * np.eye(width)[:u]
    planted = [means[:2].mean(axis=0), np.full(width, -distance / np.sqrt(width))]
    views = [np.vstack([means[truth] + rng.normal(size=(60 * u, width)), planted]) for _ in "ab"]
    result = srmvec.cluster(views, n_clusters=u)
    partition = result.partition
    pair = np.isin(np.arange(u), result.labels[[0, 60]])
    assert partition.masses[-2, (partition.focal_sets == pair).all(axis=1)].item() > 0.5
    assert partition.masses[-1, 0] > 0.5
    assert partition.lower_approximation[:-2].any(axis=1).mean() > 0.95


def test_auto_keeps_the_pairs_that_overlap():
    rng = np.random.default_rng(0)
    truth, means = np.repeat(np.arange(14), 80), 12 * np.eye(14)
    means[1] = means[0] + 3.5 * np.eye(14)[1]
    result = srmvec.cluster(
        means[truth] + rng.normal(size=(len(truth), 14)), centers=np.arange(14) * 80
    )
    sets = result.partition.focal_sets
    is_pair = sets.sum(axis=1) == 2
    assert is_pair.sum() < 14  # of 91; the tree's branches are among them
    *others, most = np.argsort(masses := result.partition.masses[:, is_pair].sum(axis=0))
    assert np.flatnonzero(sets[is_pair][most]).tolist() == [0, 1]
    assert masses[most] > 3 * masses[others].max()
    assert result.linkage[0, :2].tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore::srmvec.ConvergenceWarning")
def test_masses_settle():
    result = srmvec.cluster(blobs([60] * 5, spread=0.4)[0], n_clusters=5)
    early, late = (
        srmvec.credal_partition(result.affinity, result.centers, max_iter=limit, tol=0).masses
        for limit in (100, 2000)
    )
    assert np.abs(early - late).max() < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("BBCSport", 0.85), ("Handwritten", 0.93)])
def test_real_sets_are_clustered_without_being_told(data_dir, name, least):
    views, truth = shuffled(data_dir / f"{name}.mat")
    result = srmvec.cluster(views)
    assert 0.5 < result.n_clusters / len(np.unique(truth)) < 2
    assert nmi(truth, result.labels) > least


@pytest.mark.slow
def test_web_pages_whose_count_follows_the_seed_are_usually_clustered_well(data_dir):
    views, truth = shuffled(data_dir / "WebKB.mat")
    results = [srmvec.cluster(views, random_state=seed) for seed in range(15)]
    assert 0.5 < np.median([result.n_clusters for result in results]) / len(np.unique(truth)) < 2
    assert np.median([nmi(truth, result.labels) for result in results]) > 0.65


@pytest.mark.slow
def test_a_held_back_quarter_is_predicted_about_as_well(data_dir):
    views, truth = shuffled(data_dir / "UCI.mat")
    result = srmvec.cluster([view[500:] for view in views], n_clusters=10)
    predicted = srmvec.predict(result, [view[:500] for view in views])
    assert accuracy(truth[:500], predicted.labels) > accuracy(truth[500:], result.labels) - 0.03


@pytest.mark.slow
def test_pools_that_share_no_column_are_divided_into_their_own_clusters(data_dir):
    views, truth = shuffled(data_dir / "large/hashtags-BAL.mat")
    assert srmvec.metrics.ari(truth, srmvec.cluster(views).labels) > 0.7


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_many_small_sets_of_faces_get_subspaces_at_any_seed(data_dir, seed):
    views, _ = shuffled(data_dir / "corpus" / "classic" / "PIE-68.mat")
    assert srmvec.learn_affinity(views, random_state=seed).kind == "subspaces"
