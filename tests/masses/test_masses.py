"""Tables of masses and the choice of pairs, each against a plain statement."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import srmvec
from srmvec._masses import Table
from srmvec._masses.focal import overlapping_pairs
from srmvec._utils.rows import greatest_entries
from srmvec._utils.threads import single_blas

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = st.integers(0, 10_000)


@pytest.fixture(autouse=True, scope="module")
def as_in_a_fit():
    with single_blas():
        yield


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
    table = Table(sparse.csr_array(masses), focal)
    np.testing.assert_allclose(table.per_cluster(np.copy), masses @ focal)
    divided = masses / np.maximum(focal.sum(axis=1), 1) @ focal
    np.testing.assert_allclose(table.per_cluster(np.copy, divided=True), divided)


def test_only_pairs_that_objects_hesitate_between_are_focal():
    memberships = np.eye(12).repeat(5, axis=0)
    memberships[0, [0, 7]] = memberships[20, [4, 2]] = 0.55, 0.45
    assert sorted(overlapping_pairs(sparse.csr_array(memberships)).tolist()) == [[0, 7], [2, 4]]
    assert len(overlapping_pairs(sparse.csr_array(np.full((5, 12), 1 / 12)))) == 3 * 12
