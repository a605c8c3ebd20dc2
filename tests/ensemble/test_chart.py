"""The chart on the partitions' distance: its kernels, and that it decides the clusters."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import srmvec
from srmvec._ensemble import BasePartition
from srmvec._ensemble.chart import TEMPERATURE, Distance, find_peaks
from srmvec.metrics import ari


def random_distance(seed, n):
    """Return a distance in which each object is a point, and 1 - d as a matrix."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=(5, n)).astype(np.intc)
    weights = (rng.integers(1, 9, 5) / 64).astype(np.float32)  # exact in any order of summation
    together = np.tensordot(weights, labels[:, :, None] == labels[:, None], 1)
    return Distance(labels, weights, np.arange(n)), together


@given(st.integers(0, 10_000), st.sampled_from([1, 9, 600]))
def test_followers(seed, n):
    distance, together = random_distance(seed, n)
    copies = 1 + np.arange(n) % 3
    np.testing.assert_allclose(distance.followers(copies, 2), together**4 @ copies, 1e-5)


@given(st.integers(0, 10_000), st.sampled_from([1, 9, 600]), st.sampled_from([1, 5, 600]))
def test_nearest_before(seed, n, n_candidates):
    distance, together = random_distance(seed, n)
    earlier = np.tril(together, -1)[:, :n_candidates]
    best, nearest = distance.nearest_before(np.arange(n), n_candidates, 2)
    np.testing.assert_array_equal(best, earlier.max(axis=1))
    np.testing.assert_array_equal(nearest, earlier.argmax(axis=1))


def test_the_distance_is_the_weighted_share_of_partitions_that_part():
    rng = np.random.default_rng(0)
    partitions = [BasePartition(rng.integers(3, size=50), -TEMPERATURE * k, 0) for k in range(3)]
    first, second = rng.integers(50, size=(2, 200))
    parted = [partition.labels[first] != partition.labels[second] for partition in partitions]
    distance = Distance.of(partitions)
    expected = np.average(parted, axis=0, weights=np.exp([0, -1, -2]))
    labels = distance.labels[:, distance.points]
    found = distance.weights @ (labels[:, first] != labels[:, second])
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert distance.labels.shape[1] <= 27


@pytest.fixture(scope="module", params=[0.45, 1])
def result(blobs, request):
    return srmvec.cluster(blobs([150, 90, 60, 40, 12], gap=request.param)[0])


def test_the_centres_are_exactly_the_objects_in_a_rectangle(result):
    chart = result.chart
    corner = {"min_pos": chart.pos[result.centers].min(), "min_sep": 0.5}
    assert result.n_clusters > 1
    assert chart.select(**corner).tolist() == result.centers.tolist()


def test_the_labels_follow_from_the_centres(result):
    again = srmvec.cluster(result.affinity, centers=result.centers[::-1])
    np.testing.assert_array_equal(again.labels, result.n_clusters - 1 - result.labels)


@pytest.mark.parametrize("count", [2, 3, 8])
def test_a_cluster_that_holds_a_peak_has_one_as_its_centre(result, count):
    other = result.at(count)
    holders = np.unique(other.labels[result.centers])
    assert np.isin(other.centers[holders], result.centers).all()


def test_the_chart_can_find_what_no_single_partition_has(blobs):
    views, truth = blobs([50] * 4)
    work = srmvec.learn_affinity(views)._ensemble
    truth = truth[work.learned.order.rows]
    merged = [np.unique(np.where(truth == k, 0, truth), return_inverse=True)[1] for k in (1, 2, 3)]
    partitions = [BasePartition(labels, 1.0, 1.0) for labels in merged]
    assert ari(truth, find_peaks(work, partitions, "all", 3, 1)[1]) == 1


def test_support_from_the_graph_makes_centres_of_objects_that_many_draw_on(blobs):
    views, truth = blobs([60] * 4)
    result = srmvec.cluster(views, support="graph")
    assert ari(truth, result.labels) == 1
    drawn_on = result.affinity.graph.sum(axis=0)
    assert drawn_on[result.centers].min() > np.quantile(drawn_on, 0.8)


def test_min_cluster_size_sets_how_many_followers_a_centre_needs(blobs):
    affinity = srmvec.learn_affinity(blobs([100, 100, 15], gap=2)[0])
    counts = [srmvec.cluster(affinity, min_cluster_size=size).n_clusters for size in (15, 16, 500)]
    assert counts == [3, 2, 1]
    with pytest.raises(ValueError, match="min_cluster_size"):
        srmvec.cluster(affinity, n_clusters=2, min_cluster_size=5)


def test_a_level_is_never_imposed(result):
    assert not any(result.at(level).chart.imposed for level in result.levels)


@pytest.mark.parametrize("seed", range(3))
def test_nested_groups_give_both_counts_first(seed):
    rng, truth = np.random.default_rng(seed), np.arange(720) % 12
    means = 3 * rng.normal(size=(3, 20)).repeat(4, axis=0) + 2 * rng.normal(size=(12, 20))
    assert set(srmvec.cluster(means[truth] + rng.normal(size=(720, 20)) / 2).levels[:2]) == {3, 12}


def test_the_papers_preset_takes_its_count_from_its_own_chart(blobs, monkeypatch):
    monkeypatch.setattr("srmvec._ensemble.ensemble.search_counts", None)
    views, truth = blobs([60] * 4)
    result = srmvec.cluster(views, preset="paper")
    assert result.centers.tolist() == result.chart.ranking[:4].tolist()
    assert ari(truth, result.labels) == 1


def test_a_small_subtype_is_found_and_hides_no_valley(data_dir):
    folder = data_dir / "files" / "breast-tcga"
    data = srmvec.io.read_views([folder / f"train_{x}.csv" for x in ("mrna", "mirna", "protein")])
    subtypes = pd.read_csv(folder / "train_subtype.csv", index_col=0).iloc[:, 0]
    result = srmvec.cluster(data.views, n_clusters=3)
    assert ari(subtypes[data.ids], result.labels) > 0.8
    assert result.evidence == "partial"
