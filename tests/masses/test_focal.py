from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from srmvec._masses.focal import count_focal_sets, focal_sets, meeting_mass, meets_of


def as_tuples(focal):
    return [tuple(np.flatnonzero(row)) for row in focal]


@pytest.mark.parametrize("u", [1, 2, 3, 6])
@pytest.mark.parametrize(("kind", "largest"), [("full", 6), ("pairs", 2), ("singletons", 1)])
def test_named_families(u, kind, largest):
    subsets = [s for size in range(u + 1) for s in combinations(range(u), size)]
    expected = [s for s in subsets if len(s) <= largest or len(s) == u]
    focal = focal_sets(u, kind)
    assert focal.dtype == bool
    assert as_tuples(focal) == expected
    assert count_focal_sets(u, kind) == len(expected)
    assert_array_equal(focal_sets(u, focal[::-1]), focal)


def test_explicit_sets_are_completed_and_ordered():
    given = [{3, 1, 2}, (2, 1), [0, 3], np.array([1, 2]), (), [2]]
    expected = [(), (0,), (1,), (2,), (3,), (0, 3), (1, 2), (1, 2, 3), (0, 1, 2, 3)]
    assert as_tuples(focal_sets(4, iter(given))) == expected
    assert count_focal_sets(4, given) == len(expected)
    assert_array_equal(focal_sets(4, []), focal_sets(4, "singletons"))


@pytest.mark.parametrize(
    ("u", "kind", "message"),
    [
        (0, "full", "at least 1"),
        (2.0, "full", "integer"),
        (3, "triples", "unknown focal sets"),
        (3, [0, 1], "list of sets"),
        (3, None, "list of sets"),
        (3, [(0, 3)], "from 0 to 2"),
        (3, [(-1, 0)], "from 0 to 2"),
        (3, np.eye(3), "astype"),
        (3, np.eye(3, dtype=int), "astype"),
        (3, np.eye(2, dtype=bool), "each of 3 clusters"),
    ],
)
def test_bad_requests(u, kind, message):
    with pytest.raises((TypeError, ValueError), match=message):
        focal_sets(u, kind)


@pytest.mark.parametrize("u", [30, 64, 1000, 100_000])
def test_vast_power_set_points_to_pairs(u, monkeypatch):
    monkeypatch.setattr("srmvec._utils.memory.memory_limit", lambda: 2**36)
    with pytest.raises(MemoryError, match=r"focal_sets='pairs'.*SRMsim"):
        focal_sets(u, "full")


@pytest.mark.parametrize(
    ("u", "kind", "structure"),
    [
        (1, "full", "PowerSet"),
        (2, "pairs", "PowerSet"),
        (6, "full", "PowerSet"),
        (3, "singletons", "Pairs"),
        (7, "pairs", "Pairs"),
        (200, [(0, 199), (5, 70), (70, 199)], "Pairs"),
        (70, [(0, 1), (1, 65, 69), range(30, 68)], "AnySets"),
    ],
)
def test_product_matches_python_sets(u, kind, structure):
    focal = focal_sets(u, kind)
    sets = [set(s) for s in as_tuples(focal)]
    table = np.array([[bool(a & b) for b in sets] for a in sets])
    x = np.random.default_rng(0).normal(size=(150, len(sets)))
    meets = meets_of(focal)
    assert type(meets).__name__ == structure
    one, two, three = (meeting_mass(x, meets, threads) for threads in (1, 2, 3))
    assert_allclose(one, x @ table, atol=1e-12)
    assert_array_equal(one, two)
    assert_array_equal(one, three)
