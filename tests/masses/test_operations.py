"""Operations on credal partitions, against their definitions on Python sets."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import srmvec

from_masses = srmvec.CredalPartition.from_masses
seeds, counts = st.integers(0, 10_000), st.integers(2, 5)
rules = st.sampled_from(["dempster", "conjunctive"])


def random_partition(rng, u, n=8):
    """Draw masses on some of the sets, the empty one and that of all clusters among them."""
    focal = srmvec.focal_sets(u, rng.random((4, u)) < 0.6)
    masses = rng.random((n, len(focal))) * (rng.random((n, len(focal))) < 0.6)
    masses[:, -1] += 0.1
    return from_masses(masses / masses.sum(axis=1, keepdims=True), focal)


def as_dicts(partition):
    sets = [frozenset(np.flatnonzero(row).tolist()) for row in partition.focal_sets]
    return [{a: m for a, m in zip(sets, row, strict=True) if m} for row in partition.masses]


def assert_same(first, second):
    assert as_dicts(first) == [pytest.approx(masses) for masses in as_dicts(second)]


@pytest.mark.parametrize("stored", [list, np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    "sets",
    [
        [(0, 2), {1}, ()],
        [[1, 0, 1], [0, 1, 0], [0, 0, 0]],
        np.array([[1.0, 0, 1], [0, 1, 0], [0, 0, 0]]),
        [[True, False, True], [False, True, False], [False] * 3],
    ],
)
def test_masses_and_sets_may_come_in_any_order_and_form(stored, sets):
    partition = from_masses(stored([[0.5, 0.3, 0.2]]), sets)
    expected = {frozenset({0, 2}): 0.5, frozenset({1}): 0.3, frozenset(): 0.2}
    assert as_dicts(partition) == [pytest.approx(expected)]
    np.testing.assert_array_equal(partition.focal_sets, srmvec.focal_sets(3, [(0, 2)]))
    assert partition.ids is None and len(partition.to_frame()) == 1


def test_a_frame_gives_ids_and_names_give_the_count():
    frame = pd.DataFrame([[0.3, 0.7]], ["x"])
    partition = from_masses(frame, [(0,), (1,)], cluster_names=["B", "T", "NK"])
    assert partition.n_clusters == 3 and partition.to_frame().loc["x", "name"] == "T"
    assert partition.belief_of(["T", "NK"]) == pytest.approx([0.7])


@pytest.mark.parametrize(
    ("masses", "sets", "options", "message"),
    [
        ([0.5, 0.5], [(0,), (1,)], {}, "a row for each object"),
        ([[1, 0], [0.5, 0.4]], [(0,), (1,)], {}, "row 1"),
        ([[1.5, -0.5]], [(0,), (1,)], {}, "non-negative"),
        ([[np.nan, 1]], [(0,), (1,)], {}, "sum to 1"),
        ([[0.5, 0.5]], [(0,)], {}, "1 focal sets but 2"),
        ([[0.5, 0.5]], [(0, 2), (2, 0)], {}, "twice"),
        ([[0.5, 0.5]], [(0,), (-1,)], {}, "whole cluster numbers"),
        ([[0.5, 0.5]], np.eye(2), {"cluster_names": ["a"]}, "2 clusters but 1 names"),
        ([[0.5, 0.5]], np.eye(2), {"cluster_names": ["a", "a"]}, "differ"),
        (np.eye(2), np.eye(2), {"ids": ["a", "a"]}, "name of its own"),
    ],
)
def test_bad_masses_are_refused(masses, sets, options, message):
    with pytest.raises(ValueError, match=message):
        from_masses(masses, sets, **options)


@given(seeds, counts)
def test_belief_and_plausibility_of_a_set(seed, u):
    rng = np.random.default_rng(seed)
    partition, asked = random_partition(rng, u), set(np.flatnonzero(rng.random(u) < 0.5).tolist())
    rows = as_dicts(partition)
    belief = [sum(m for a, m in row.items() if a and a <= asked) for row in rows]
    plausibility = [sum(m for a, m in row.items() if a & asked) for row in rows]
    assert_allclose(partition.belief_of(asked), belief)
    assert_allclose(partition.plausibility_of(asked), plausibility)


@given(seeds, counts)
def test_discounting_moves_a_fraction_of_each_mass_to_ignorance(seed, u):
    rng = np.random.default_rng(seed)
    partition, rates = random_partition(rng, u), rng.random(8)
    expected = (1 - rates[:, None]) * partition.masses
    expected[:, -1] += rates
    assert_allclose(partition.discount(rates).masses, expected)
    assert_same(partition.discount(0.2).discount(0.5), partition.discount(0.6))
    assert_same(partition.discount(0), partition)


def test_rates_are_matched_by_id_and_checked():
    partition = from_masses(np.eye(2), np.eye(2), ids=["a", "b"])
    assert partition.discount(pd.Series({"b": 0.5, "a": 0})).ignorance.tolist() == [0, 0.5]
    for rate in 1.5, np.nan, [0.1], [0.1, -1], {"a": 0.1}:
        with pytest.raises(ValueError, match="rate"):
            partition.discount(rate)
    with pytest.raises(ValueError, match="no cluster 2"):
        partition.belief_of([2])


@given(seeds, counts, rules)
def test_combination_matches_its_definition(seed, u, rule):
    rng = np.random.default_rng(seed)
    first, second = random_partition(rng, u), random_partition(rng, u)
    found = as_dicts(first.combine(second, rule=rule))
    for own, one, two in zip(found, as_dicts(first), as_dicts(second), strict=True):
        expected = defaultdict(float)
        for a in one:
            for b in two:
                expected[a & b] += one[a] * two[b]
        conflict = expected.pop(frozenset(), 0) if rule == "dempster" else 0
        assert own == pytest.approx({a: m / (1 - conflict) for a, m in expected.items()})


@given(seeds, counts, rules)
def test_combination_commutes_and_associates_and_ignorance_adds_nothing(seed, u, rule):
    rng = np.random.default_rng(seed)
    a, b, c = (random_partition(rng, u) for _ in range(3))
    ab, bc = a.combine(b, rule=rule), b.combine(c, rule=rule)
    assert_same(ab, b.combine(a, rule=rule))
    assert_same(ab.combine(c, rule=rule), a.combine(bc, rule=rule))
    assert_same(ab.combine(c.discount(1), rule=rule), ab)


def test_total_conflict_names_the_objects():
    first = from_masses(np.eye(2)[[0, 0, 1]], np.eye(2), ids=["ann", "bob", "cy"])
    second = from_masses(np.eye(2)[[0, 1, 1]], np.eye(2), ids=["ann", "bob", "cy"])
    with pytest.raises(ValueError, match=r"1 object\(s\) are in total conflict \(.?bob.?\)"):
        first.combine(second)
    assert first.combine(second, rule="conjunctive").outliers.tolist() == [False, True, False]


def test_results_are_matched_by_id_and_by_overlap(blobs):
    views, _ = blobs([30] * 4, gap=0.7)
    rna, protein = (pd.DataFrame(view).rename(index="cell{}".format) for view in views)
    first = srmvec.cluster(rna, n_clusters=4)
    second = srmvec.cluster(protein[::-1][:-10], n_clusters=4).rename({0: "a"})
    both = first.partition.discount(0.1).combine(second.partition.discount(0.1))
    assert both.ids.tolist() == first.ids.tolist()
    assert (both.labels == first.labels).mean() > 0.9
    assert both.ignorance[:10].min() >= 0.1 - 1e-12
    assert both.ignorance[10:].mean() < 0.03
    assert both.to_frame().loc[second.ids[second.centers[0]], "name"] == "a"


def test_names_win_over_overlap_and_plain_overlap_over_numbers():
    masses = np.tile([[0.9, 0.1], [0.1, 0.9]], (10, 1))
    named = from_masses(masses, np.eye(2), cluster_names=["B", "T"])
    crossed = from_masses(masses, np.eye(2), cluster_names=["T", "B"])
    assert_allclose(named.combine(crossed).pignistic, 0.5)
    assert_same(named.combine(from_masses(masses[:, ::-1], np.eye(2))), named.combine(named))


def test_partitions_that_do_not_match_are_refused():
    own = from_masses(np.eye(2), np.eye(2), ids=["a", "b"], cluster_names=["B", "T"])
    for other, message in [
        (from_masses(np.eye(2, 3), np.eye(3)), "2 and 3 clusters"),
        (from_masses(np.eye(2), np.eye(2), ids=["x", "y"]), "ID"),
        (from_masses(np.eye(2)[:1], np.eye(2)), "1 rows"),
        (from_masses(np.eye(2), np.eye(2), cluster_names=["B", "NK"]), "NK"),
    ]:
        with pytest.raises(ValueError, match=message):
            own.combine(other)


def test_too_many_intersections_are_refused(monkeypatch):
    focal = srmvec.focal_sets(13, "full")
    partition = from_masses(np.full((2, len(focal)), 1 / len(focal)), focal)
    monkeypatch.setattr("srmvec._utils.memory.memory_limit", lambda: 2**30)
    with pytest.raises(MemoryError, match="8192 focal sets"):
        partition.combine(partition)


@pytest.mark.parametrize("kind", ["auto", "full"])
def test_focal_sets_do_not_multiply_under_division(blobs, kind):
    views, _ = blobs([40] * 6, gap=2)
    result = srmvec.cluster(views, n_clusters=6, focal_sets=kind)
    for cluster in range(6):
        result = result.subdivide(cluster, n_clusters=3)
    assert result.n_clusters == 18 and len(result.partition.focal_sets) < 18**2
