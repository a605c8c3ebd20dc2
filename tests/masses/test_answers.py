"""Answers: the fewest clusters that hold so much of an object's probability."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import srmvec


def partition_of(masses, focal, names=None):
    return srmvec.CredalPartition(masses, focal, 0.0, (1.0, 0.0), np.zeros(1), True, None, names)


@given(st.integers(0, 10_000), st.integers(1, 5), st.sampled_from([0.3, 0.9, 0.99]))
def test_answers_grow_from_the_own_label(seed, u, probability):
    focal = srmvec.focal_sets(u, "full")
    masses = np.random.default_rng(seed).dirichlet(np.full(len(focal), 0.3), 20)
    partition = partition_of(masses, focal)
    for i, answer in enumerate(partition.answers(probability)):
        chances = partition.pignistic[i]
        expected = [partition.labels[i]]
        for other in np.argsort(-chances):
            if other not in expected and chances[expected].sum() < probability:
                expected.append(other)
        assert set(np.flatnonzero(answer)) == (set() if partition.outliers[i] else set(expected))


def test_the_table_names_the_own_cluster_first():
    masses = np.zeros((4, 8))
    masses[0, 0] = 1
    masses[1, [2, 3]] = 0.95, 0.05
    masses[2, [1, 2]] = 0.3, 0.7
    masses[3, 1:7] = 0.1, 0.12, 0.13, 0.15, 0.2, 0.3
    names = np.array(["B", "NK", *[None] * 4], dtype=object)
    frame = partition_of(masses, srmvec.focal_sets(6, "singletons"), names).to_frame()
    assert frame["answer"].tolist() == ["none", "NK", "NK or B", "5, 4 or 3 others"]
    assert frame["second"].tolist()[1:] == [2, 0, 4]
    np.testing.assert_allclose(frame["probability"][1:], [0.95, 0.7, 0.3])
    np.testing.assert_allclose(frame["second_probability"][1:], [0.05, 0.3, 0.2])


@pytest.mark.parametrize("probability", [0, 1.5, np.nan])
def test_a_probability_out_of_range_is_refused(probability):
    with pytest.raises(ValueError, match="probability"):
        partition_of(np.eye(2)[1:], srmvec.focal_sets(1, "full")).answers(probability)
