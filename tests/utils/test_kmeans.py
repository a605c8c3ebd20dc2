"""k-means against a plain statement of Lloyd's algorithm."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from srmvec._utils import k_means, nearest_centers

ROWS = np.random.default_rng(0).normal(1, size=(200, 5)).astype(np.float32)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("pinned", [[], [0, 1, 2, 3]])
def test_each_round_joins_the_nearest_mean(metric, pinned):
    start = np.arange(200) % 4
    expected = start
    for _ in range(3):
        means = [ROWS[expected == k].mean(axis=0) for k in range(4)]
        expected = cdist(ROWS, means, metric).argmin(axis=1)
        expected[pinned] = pinned
    options = {"pinned": np.array(pinned, int), "euclidean": metric == "euclidean"}
    np.testing.assert_array_equal(k_means(ROWS, start, rounds=3, **options), expected)


def test_a_centre_keeps_its_own_cluster_beside_an_equal_one():
    rows = np.array([[1.0, 0], [1, 0], [0, 1], [0.1, 1], [1, 0.1]])
    assert nearest_centers(rows, np.array([0, 1, 2])).tolist() == [0, 1, 2, 2, 0]
