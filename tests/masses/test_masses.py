"""Initial masses and tables of masses, each against a plain statement."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import srmvec
from srmvec._masses.initial_masses import NestedSets, Ranked, overlapping_pairs
from srmvec._masses.table import per_cluster
from srmvec._utils.rows import greatest_entries
from srmvec._utils.threads import single_blas

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = st.integers(0, 10_000)


@pytest.fixture(autouse=True, scope="module")
def as_in_a_fit():
    with single_blas():
        yield


def nested_masses(possibility, focal):
    return NestedSets(focal).masses(Ranked.of(possibility)).toarray()


@pytest.mark.parametrize("kind", ["full", "pairs", "singletons", "explicit"])
@given(seed=seeds, u=st.integers(1, 6))
def test_nested_masses(kind, seed, u):
    rng = np.random.default_rng(seed)
    focal = srmvec.focal_sets(u, rng.random((6, u)) < 0.6 if kind == "explicit" else kind)
    sets = [set(np.flatnonzero(row)) for row in focal]
    possibility = rng.integers(5, size=(10, u)) / 4
    possibility[np.arange(10), rng.integers(u, size=10)] = 1
    expected = np.zeros((10, len(sets)))
    for row, levels in zip(expected, possibility, strict=True):
        for cut in (0.25, 0.5, 0.75, 1):
            members = set(np.flatnonzero(levels >= cut))
            if members in sets:
                row[sets.index(members)] += 0.25
            elif len(members) == 2:
                row[[sets.index({k}) for k in members]] += 0.125
            else:
                row[next(k for k, own in enumerate(sets) if members < own)] += 0.25
    np.testing.assert_allclose(nested_masses(possibility, focal), expected)


@given(seeds, st.integers(1, 9))
def test_greatest_entries_with_ties_to_the_first(seed, k):
    values = np.random.default_rng(seed).integers(-1, 4, (12, 9)).astype(float)
    columns, found = greatest_entries(sparse.csr_array(values), k)
    order = np.argsort(-values, axis=1, kind="stable")[:, :k]
    expected = np.take_along_axis(values, order, axis=1).clip(0)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(columns, order * (expected > 0))


@given(seeds, st.integers(1, 6))
def test_masses_are_shared_among_the_members_of_each_set(seed, u):
    rng, focal = np.random.default_rng(seed), srmvec.focal_sets(u, "full")
    masses = rng.random((7, len(focal))) * (rng.random((7, len(focal))) < 0.4)
    shares = rng.random(len(focal))
    for stored in masses, sparse.csr_array(masses):
        found = per_cluster(stored, focal, shares, lambda block: block)
        np.testing.assert_allclose(found, masses * shares @ focal)


def test_only_pairs_that_objects_hesitate_between_are_focal():
    possibility = np.eye(12).repeat(5, axis=0)
    possibility[0, 7] = possibility[20, 2] = 0.9
    assert overlapping_pairs(Ranked.of(possibility), 12).tolist() == [[0, 7], [2, 4]]
