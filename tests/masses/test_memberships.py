"""The votes that make the memberships, each against a plain statement."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import srmvec
from srmvec._masses.memberships import beside_fellows, loyalty, neighbors_votes, partition_votes


def test_a_partition_that_merges_or_splits_clusters_casts_no_doubt():
    labels = np.arange(4).repeat(10)
    for parts in (labels // 2, np.arange(8).repeat(5)):
        votes = partition_votes(labels, parts)
        np.testing.assert_allclose(votes.toarray(), np.eye(4)[labels])
        assert loyalty(votes, labels) == pytest.approx(1)


def test_a_partition_that_moves_a_border_casts_doubt_on_those_it_moves():
    votes = partition_votes(np.repeat([0, 1], 10), np.repeat([0, 1], [8, 12])).toarray()
    np.testing.assert_allclose(votes[[0, 9]], [[1, 0], [1 / 6, 5 / 6]])


def test_neighbours_vote_from_one_and_two_steps_away():
    step = np.array([[0, 1, 0, 0], [0.5, 0, 0.5, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    votes = np.eye(2)[[0, 0, 1, 1]]
    found = neighbors_votes(sparse.csr_array(step), sparse.csr_array(votes))
    np.testing.assert_allclose(found.toarray(), (step @ votes + step @ step @ votes) / 2)


def test_only_a_vote_below_that_of_fellow_members_casts_doubt():
    votes = sparse.csr_array([[0.8, 0.2], [0.7, 0.3], [0.3, 0.7], [0, 1]])
    found = beside_fellows(votes, np.array([0, 0, 0, 1])).toarray()
    np.testing.assert_allclose(found, [[0.99, 0.01], [0.99, 0.01], [0.5, 0.5], [0, 1]])


@pytest.mark.parametrize(("sizes", "width"), [([150, 150, 12], 10), ([200, 100, 20], 30)])
def test_a_small_plain_cluster_is_mostly_sure(sizes, width):
    truth = np.repeat(np.arange(3), sizes)
    x = 5 * np.eye(3, width)[truth] + np.random.default_rng(1).normal(size=(len(truth), width))
    answers = srmvec.cluster(x, n_clusters=3).partition.answers()
    assert (answers[truth == 2].sum(axis=1) == 1).mean() > 0.7


def test_the_small_pure_cluster_of_her2_tumours_is_mostly_sure(data_dir):
    folder = data_dir / "files" / "breast-tcga"
    data = srmvec.io.read_views([folder / f"train_{x}.csv" for x in ("mrna", "mirna", "protein")])
    subtypes = pd.read_csv(folder / "train_subtype.csv", index_col=0).iloc[:, 0][data.ids]
    result = srmvec.cluster(data.views, n_clusters=3)
    members = result.labels == np.bincount(result.labels).argmin()
    assert (subtypes[members] == "Her2").mean() > 0.9
    assert (result.partition.answers()[members].sum(axis=1) == 1).mean() > 0.5
