"""Each partitioner, each term of the score, and the search among counts."""

import numpy as np
import pytest
from sklearn.datasets import make_moons

import srmvec
from srmvec._ensemble.partitioners import partitions_into
from srmvec._ensemble.search import best_first, gaps_of, scored, scored_at, search_counts
from srmvec.metrics import ari


def forest_of(views, truth):
    ensemble = srmvec.learn_affinity(views)._ensemble
    return ensemble.forest(1), truth[ensemble.learned.order.rows]


@pytest.fixture(scope="module")
def four(blobs):
    return forest_of(*blobs([60] * 4))


@pytest.mark.parametrize("count", [4, 30])
def test_each_partitioner_finds_plain_clusters(blobs, count):
    forest, truth = forest_of(*blobs([25] * count, gap=1.5))
    assert min(ari(truth, labels) for labels in partitions_into(forest, count)) > 0.99


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_partitions_have_the_count_and_come_best_first(four, count):
    partitions = scored_at(four[0], {}, count)
    assert {len(np.unique(partition.labels)) for partition in partitions} == {count}
    assert (np.diff([partition.score for partition in partitions]) <= 0).all()


def test_the_search_ranks_the_true_count_first_and_stops_when_hopeless(four):
    tried = search_counts(four[0], 2, False)
    best = best_first(partitions[0] for partitions in tried.values())[0]
    assert ari(four[1], best.labels) == 1
    assert {3, 5} <= tried.keys()
    assert max(tried) < four[0].most_clusters


def test_the_score_is_modularity_and_the_agreement_which_counts_more_at_a_gap(four):
    forest, truth = four
    others = [np.roll(truth, 1), np.where(np.arange(240) < 50, 0, truth)]
    links = forest.edges.toarray() / forest.edges.sum()
    surplus = links - np.outer(links.sum(axis=0), links.sum(axis=0)) / 2
    modularity = surplus[truth[:, None] == truth].sum()
    agreement = np.mean([ari(truth, other) for other in others])
    found = scored(forest, [truth, *others], 0.25)[0]
    assert found.agreement == pytest.approx(agreement)
    assert found.score == pytest.approx(modularity + 0.75 * agreement, abs=1e-5)


def test_a_gap_is_where_the_graph_falls_apart_and_counts_most_between_curves(blobs):
    round_ones = gaps_of(forest_of(*blobs([40] * 4, widths=[10], gap=3))[0])
    curves = gaps_of(forest_of(*make_moons(400, noise=0.05, random_state=0))[0])
    assert (max(round_ones), list(curves)) == (4, [2])
    assert curves[2] > round_ones[4]
    cloud = np.random.default_rng(0).random((400, 2))
    assert not gaps_of(forest_of(cloud, np.zeros(400))[0])


def test_an_early_gap_does_not_hide_the_finer_clusters():
    """The graph first falls into some 30 pieces, a few of which hold many clusters."""
    rng = np.random.default_rng(0)
    means = 4 * rng.normal(size=(60, 8))
    means[45:] = means[:15] + 1.6 * rng.choice([-1, 1], (15, 8))
    truth = np.arange(2400) % 60
    assert ari(truth, srmvec.cluster(means[truth] + rng.normal(size=(2400, 8))).labels) > 0.7
