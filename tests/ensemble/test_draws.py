"""Each partitioner, each term of the score, and the distance that the draws make."""

import numpy as np
import pytest
from scipy import sparse

import srmvec
from srmvec._ensemble import (
    PARTITIONERS,
    TEMPERATURE,
    BasePartition,
    Distance,
    by_score,
    draws_at,
    rows_for,
    scores,
    search_counts,
)
from srmvec._masses.memberships import loyalty, neighbors_votes, partition_votes
from srmvec.metrics import ari


def sources_of(views, truth):
    work = srmvec.learn_affinity(views)._ensemble
    return work.sources(1), truth[work.learned.order.rows]


@pytest.fixture(scope="module")
def four(blobs):
    return sources_of(*blobs([60] * 4))


def rate(term, sources, *partitions):
    return term(scores.Rivals(sources, partitions[0].max() + 1, list(partitions)))


@pytest.mark.parametrize("partitioner", PARTITIONERS)
@pytest.mark.parametrize("count", [4, 30])
def test_each_partitioner_finds_plain_clusters(blobs, partitioner, count):
    sources, truth = sources_of(*blobs([25] * count, gap=1.5))
    assert ari(truth, partitioner(sources, count, rows_for(sources, count))) > 0.99


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_draws_have_the_count_and_come_best_first(four, count):
    draws = draws_at(four[0], count)
    assert {len(np.unique(draw.labels)) for draw in draws} == {count}
    assert (np.diff([draw.score for draw in draws]) <= 0).all()


def test_the_search_ranks_the_true_count_first(four):
    tried = search_counts(four[0], 2, False)
    assert ari(four[1], by_score(tried)[0].labels) == 1
    assert {3, 5} <= tried.keys()


def test_agreement_is_the_mean_ari_with_the_others(four):
    sources, truth = four
    a, b = np.roll(truth, 1), np.where(np.arange(240) < 50, 0, truth)
    found = rate(scores.agreement_with_others, sources, truth, a, b)
    assert found[0] == pytest.approx((ari(truth, a) + ari(truth, b)) / 2)


def test_modularity_and_lag(four):
    sources, truth = four

    def modularity(graph, labels):
        links = graph.toarray() / graph.sum()
        surplus = links - np.outer(links.sum(axis=0), links.sum(axis=0))
        return surplus[labels[:, None] == labels].sum()

    poor = np.roll(truth, 1)
    own, other = (
        [modularity(g, x) for x in (truth, poor)] for g in (sources.edges, sources.second)
    )
    np.testing.assert_allclose(rate(scores.modularity_in_w, sources, truth, poor), own, atol=1e-5)
    lag = rate(scores.lag_in_both_graphs, sources, truth, poor)
    np.testing.assert_allclose(lag, [0, own[1] + other[1] - own[0] - other[0]], atol=1e-5)


@pytest.mark.parametrize("term", [scores.density_gap, scores.eigengap])
def test_gaps_peak_at_the_true_count(four, term):
    gaps = {count: term(scores.Rivals(four[0], count, [])) for count in range(2, 10)}
    assert max(gaps, key=gaps.get) == 4


def test_dissent_counts_more_near_the_leaves(four):
    sources, truth = four
    other = np.roll(truth, 1)
    found = rate(scores.dissent_near_the_leaves, sources, truth, other)
    np.testing.assert_allclose(found, (ari(truth, other) - 1) * 4 / sources.most_clusters)


def test_the_distance_is_the_weighted_share_of_draws_that_part():
    rng = np.random.default_rng(0)
    draws = [BasePartition(rng.integers(3, size=50), -TEMPERATURE * k, 0) for k in range(3)]
    first, second = rng.integers(50, size=(2, 200))
    parted = [draw.labels[first] != draw.labels[second] for draw in draws]
    distance = Distance.of(draws)
    expected = np.average(parted, axis=0, weights=np.exp([0, -1, -2]))
    np.testing.assert_allclose(distance.between(first, second), expected, atol=1e-6)
    assert distance.labels.shape[1] <= 27


def test_a_draw_that_merges_or_splits_clusters_casts_no_doubt():
    labels = np.arange(4).repeat(10)
    for parts in (labels // 2, np.arange(8).repeat(5)):
        votes = partition_votes(labels, parts)
        np.testing.assert_allclose(votes.toarray(), np.eye(4)[labels])
        assert loyalty(votes, labels) == pytest.approx(1)


def test_a_draw_that_moves_a_border_casts_doubt_on_those_it_moves():
    votes = partition_votes(np.repeat([0, 1], 10), np.repeat([0, 1], [8, 12])).toarray()
    np.testing.assert_allclose(votes[[0, 9]], [[1, 0], [1 / 6, 5 / 6]])


def test_neighbours_vote_from_one_and_two_steps_away():
    step = np.array([[0, 1, 0, 0], [0.5, 0, 0.5, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    votes = np.eye(2)[[0, 0, 1, 1]]
    found = neighbors_votes(sparse.csr_array(step), sparse.csr_array(votes))
    np.testing.assert_allclose(found.toarray(), (step @ votes + step @ step @ votes) / 2)
