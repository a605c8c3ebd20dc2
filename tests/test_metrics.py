import tracemalloc
from collections import Counter
from dataclasses import replace
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn import metrics as reference

from srmvec import metrics
from srmvec._masses.focal import focal_sets
from srmvec._result import CredalPartition

ALL = [metrics.accuracy, metrics.nmi, metrics.ari, metrics.credal_rand_index]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
@example([(0, 0), (0, 0)])
@example([(0, 0), (1, 1), (2, 2)])
@example([(0, 0), (0, 1), (0, 2)])
def test_hard_scores_match_their_references(pairs):
    truth, labels = zip(*pairs, strict=True)
    best = max(sum(to[c] == t for t, c in pairs) for to in permutations(range(4)))
    expected = [
        best / len(pairs),
        reference.normalized_mutual_info_score(truth, labels),
        reference.adjusted_rand_score(truth, labels),
        reference.rand_score(truth, labels),
    ]
    assert [score(truth, labels) for score in ALL] == pytest.approx(expected, abs=1e-12)


def test_ari_does_not_overflow():
    truth = np.arange(400_000) % 2
    labels = np.where(np.arange(400_000) % 10 == 0, 1, truth)
    assert metrics.ari(truth, labels) == pytest.approx(reference.adjusted_rand_score(truth, labels))


@pytest.mark.parametrize("score", ALL)
def test_labels_may_be_text_or_a_column(score):
    assert score(pd.Series(list("bbac"), dtype="category"), [[5], [5], [9], [0]]) == 1


@pytest.mark.parametrize("score", ALL)
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "got 3 and 2"),
        ([], "one label for each"),
        (np.eye(3), "one label for each"),
    ],
)
def test_bad_labels(score, labels, message):
    with pytest.raises(ValueError, match=message):
        score([0, 1, 1], labels)


@pytest.mark.parametrize("blank", [-1, np.nan, None, " ", pd.NA])
def test_an_object_without_a_class_is_left_out_and_one_without_a_cluster_is_alone(blank):
    full = [0, 0, 1, 1, 1, 0]
    partial = [0, 0, 1, 1, blank, blank]
    for score in ALL[:3]:
        assert score(partial, full) == 1
    for score in ALL:
        assert score(full, partial) == pytest.approx(score(full, [0, 0, 1, 1, 2, 3]))
    assert metrics.accuracy([0, 1, 2], [0, blank, blank]) == pytest.approx(1 / 3)
    assert metrics.accuracy([0, 1], [blank, blank]) == 0
    with pytest.raises(ValueError, match="truth has no label"):
        metrics.ari([blank] * 6, full)


def test_minus_one_and_one_are_two_classes():
    assert metrics.ari([-1, -1, 1, 1], [0, 1, 2, 2]) == metrics.ari([0, 0, 1, 1], [0, 1, 2, 2]) < 1


def test_accuracy_holds_no_dense_table():
    tracemalloc.start()
    accuracy = metrics.accuracy(np.arange(6000) // 2, np.arange(6000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy == 0.5 and peak < 3000 * 6000


def random_partition(rng, n, n_clusters, kind="full"):
    sets = focal_sets(n_clusters, kind)
    masses = rng.dirichlet(np.full(len(sets), 0.3), n)
    return CredalPartition(masses, sets, 0.0, (1.0, 0.0), np.zeros(1), True)


def mass_functions(partition):
    if isinstance(partition, np.ndarray):
        return [[({label}, 1)] for label in partition]
    sets = [set(np.flatnonzero(row)) for row in partition.focal_sets]
    return [list(zip(sets, row, strict=True)) for row in partition.masses]


def relation(first, second):
    masses = Counter()
    for (a, mass_a), (b, mass_b) in product(first, second):
        masses[frozenset(k == m for k in a for m in b)] += mass_a * mass_b
    return masses


def jousselme(first, second):
    gap = {key: first[key] - second[key] for key in {*first, *second}}
    terms = (gap[a] * gap[b] * (len(a & b) / len(a | b) if a | b else 1) for a in gap for b in gap)
    return (sum(terms) / 2) ** 0.5


@pytest.mark.parametrize("block_entries", [1, 30, 10_000])
@pytest.mark.parametrize("hard", [False, True])
def test_credal_rand_index_matches_python_sets(block_entries, hard, monkeypatch):
    monkeypatch.setattr(metrics, "BLOCK_ENTRIES", block_entries)
    rng = np.random.default_rng(0)
    a = random_partition(rng, 9, 3)
    b = rng.integers(4, size=9) if hard else random_partition(rng, 9, 4, "pairs")
    in_a, in_b = mass_functions(a), mass_functions(b)
    distances = [
        jousselme(relation(in_a[i], in_a[j]), relation(in_b[i], in_b[j]))
        for i, j in combinations(range(9), 2)
    ]
    assert metrics.credal_rand_index(a, b) == pytest.approx(1 - np.mean(distances))
    assert metrics.credal_rand_index(b, a) == pytest.approx(1 - np.mean(distances))
    assert metrics.credal_rand_index(a, a) == 1


def test_credal_rand_index_refuses_objects_in_another_order():
    a = replace(random_partition(np.random.default_rng(0), 3, 2), ids=np.array(list("abc")))
    with pytest.raises(ValueError, match="IDs differ"):
        metrics.credal_rand_index(a, replace(a, ids=a.ids[::-1]))


def test_credal_rand_index_holds_no_matrix_of_all_pairs():
    n = 4000
    partition = random_partition(np.random.default_rng(0), n, 2)
    tracemalloc.start()
    metrics.credal_rand_index(partition, np.arange(n) % 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * n * n / 2
