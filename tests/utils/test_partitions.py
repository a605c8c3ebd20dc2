"""Louvain's moves, the trees and k-means, each against a plain statement."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.metrics import adjusted_rand_score

from srmvec._kernels.communities import move_nodes
from srmvec._kernels.lloyd import nearest_linked
from srmvec._utils import modularities
from srmvec._utils.communities import (
    agglomerate,
    agreement,
    agreements,
    inside_weights,
    louvain,
    modularity,
    quotient,
    ward_tree,
)
from srmvec._utils.kmeans import cluster_sums, k_means, nearest_prototypes
from srmvec._utils.rows import kernel_parts, unit_rows

seeds = st.integers(0, 10_000)


def band(rng, n):
    """A connected graph with a slow spectrum: a ring whose nodes reach three along."""
    links = sum(np.roll(np.diag(0.1 + rng.random(n)), step, axis=1) for step in (1, 2, 3))
    return links + links.T


@given(seeds)
def test_modularity(seed):
    rng = np.random.default_rng(seed)
    edges, labels = band(rng, 30), rng.permutation(30) % 4
    together, degrees = labels == labels[:, None], edges.sum(axis=1)
    excess = (edges - np.outer(degrees, degrees) / edges.sum())[together].sum() / edges.sum()
    assert modularity(sparse.csr_array(edges), labels) == pytest.approx(excess, abs=1e-6)


@given(seeds)
def test_sums_over_communities(seed):
    rng = np.random.default_rng(seed)
    edges, labels = band(rng, 30), rng.permutation(30) % 4
    member, graph = np.eye(4)[labels], sparse.csr_array(edges)
    np.testing.assert_allclose(quotient(graph, labels).toarray(), member.T @ edges @ member)
    inside = (edges * (labels == labels[:, None])).sum(axis=1)
    np.testing.assert_allclose(inside_weights(graph, labels), inside, rtol=1e-6)
    np.testing.assert_allclose(cluster_sums(edges, labels), member.T @ edges, rtol=1e-5)


@given(seeds, st.sampled_from([0.0, 1.0, 4.0]), st.booleans())
def test_a_sweep_moves_each_node_to_its_best_neighbouring_community(seed, resolution, keep_count):
    rng = np.random.default_rng(seed)
    edges, labels = band(rng, 24).astype("f4").astype(float), rng.permutation(24) % 9
    volumes, expected = edges.sum(axis=1), labels.copy()
    rate = resolution / volumes.sum()
    for i in range(24):
        others = np.arange(24) != i
        if not keep_count or (expected == expected[i]).sum() > 1:
            gains = {
                c: (edges[i] - rate * volumes[i] * volumes)[others & (expected == c)].sum()
                for c in (expected[i], *expected[edges[i] > 0])
            }
            expected[i] = max(gains, key=gains.get)
    state = labels, np.bincount(labels, volumes), np.bincount(labels), np.zeros(9), -np.ones(24)
    before = labels.copy()
    moved = move_nodes(*kernel_parts(sparse.csr_array(edges)), volumes, rate, keep_count, *state)
    np.testing.assert_array_equal(labels, expected)
    assert moved == (before != expected).sum()


@given(seeds)
def test_without_resolution_no_node_is_passed_over_that_would_move(seed):
    rng = np.random.default_rng(seed)
    edges, start = sparse.csr_array(band(rng, 60)), rng.permutation(60) % 3
    volumes = edges.sum(axis=1)

    def after_sweeps(visits_all):
        labels, leads = start.copy(), -np.ones(60)
        state = labels, np.bincount(labels, volumes), np.bincount(labels), np.zeros(3), leads
        for _ in range(4):
            leads[:] = -1 if visits_all else leads
            move_nodes(*kernel_parts(edges), volumes, 0, False, *state)
        return labels

    np.testing.assert_array_equal(after_sweeps(False), after_sweeps(True))


def test_louvain_finds_planted_communities():
    rng, truth = np.random.default_rng(0), np.arange(200) % 5
    links = np.triu(rng.random((200, 200)) < np.where(truth == truth[:, None], 0.4, 0.02), 1)
    assert agreement(louvain(sparse.csr_array(1.0 * (links | links.T)), 1), truth) == 1


@given(seeds, st.booleans())
def test_each_merge_is_the_cheapest(seed, by_density):
    rng = np.random.default_rng(seed)
    sums, volumes = rng.random((9, 9)), 1 + rng.random(9)
    sums += sums.T

    def cost(a, b):
        if by_density:
            return -sums[np.ix_(a, b)].sum() / volumes[a].sum() / volumes[b].sum()
        first, second, both = (sums[np.ix_(x, x)].sum() / volumes[x].sum() for x in (a, b, a + b))
        return first + second - both

    tree = agglomerate(np.arange(9), sums.copy(), volumes.copy(), by_density)
    for step in range(8):
        labels = tree.cut(9 - step)
        clusters = [np.flatnonzero(labels == k).tolist() for k in range(9 - step)]
        assert tree.costs[step] == pytest.approx(min(cost(*x) for x in combinations(clusters, 2)))


@given(seeds, st.integers(2, 10))
def test_merging_inner_products_is_wards_method(seed, count):
    x = np.random.default_rng(seed).normal(size=(25, 3))
    labels = ward_tree(x, np.arange(25)).cut(count)
    assert agreement(labels, fcluster(ward(x), count, "maxclust")) == 1


@given(seeds, st.sampled_from([1, 2, 7, 600]))
def test_the_nearest_prototype_with_ties_to_the_first(seed, count):
    rng = np.random.default_rng(seed)
    z, prototypes = (rng.integers(-3, 4, (n, 4)) for n in (300, count))
    expected = (z @ prototypes.T).argmax(axis=1)
    np.testing.assert_array_equal(nearest_prototypes(z, prototypes), expected)


def test_k_means_empties_no_cluster():
    z = unit_rows(np.eye(2, dtype="f4")[np.arange(40) % 2])
    assert np.bincount(k_means(z, np.minimum(np.arange(40) // 2, 5))).min() > 0


@given(seeds)
def test_agreement_is_the_adjusted_rand_index(seed):
    rng = np.random.default_rng(seed)
    partitions = [np.arange(30), *(rng.integers(count, size=30) for count in (1, 4, 4, 20))]
    expected = [[adjusted_rand_score(a, b) for a in partitions] for b in partitions]
    np.testing.assert_allclose(agreements(partitions), expected, atol=1e-12)


@given(seeds, st.integers(1, 40))
def test_a_node_takes_the_nearest_mean_that_it_links_to(seed, width):
    rng = np.random.default_rng(seed)
    z, means = (rng.integers(-2, 3, (n, width)).astype(np.float32) for n in (30, 8))
    labels, links = rng.integers(8, size=30), rng.random((30, 30)) < 0.1
    moved = np.empty(30, np.intp)
    nearest_linked(*kernel_parts(sparse.csr_array(links))[:2], z, means, labels, moved)
    for i, found in enumerate(moved):
        assert found == max([labels[i], *labels[links[i]]], key=lambda k: z[i] @ means[k])


@given(seeds, st.integers(1, 11))
def test_modularities_of_many_partitions(seed, count):
    rng = np.random.default_rng(seed)
    links = rng.random((20, 20)) * (rng.random((20, 20)) < 0.3)
    links = (links + links.T) / (2 * links.sum())
    surplus = links - np.outer(links.sum(axis=0), links.sum(axis=0))
    partitions = list(rng.integers(4, size=(count, 20)))
    expected = [surplus[labels[:, None] == labels].sum() for labels in partitions]
    found = modularities(sparse.csr_array(links), partitions)
    np.testing.assert_allclose(found, expected, atol=1e-6)
