"""The distance to the segments between means, against a plain statement of it."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from srmvec._masses.outliers import Extent
from srmvec._utils import Rows


def distance_to_segment(point, start, end):
    direction = end - start
    share = (point - start) @ direction / max(direction @ direction, 1e-300)
    return np.linalg.norm(point - start - np.clip(share, 0, 1) * direction)


def plain_gaps(points, means):
    nearest = [np.linalg.norm(means - point, axis=1).argmin() for point in points]
    gaps = [
        min(distance_to_segment(point, means[own], other) for other in means)
        for point, own in zip(points, nearest, strict=True)
    ]
    return nearest, gaps


def found_gaps(view, means):
    unscaled = SimpleNamespace(kind="none")
    return Extent(means.T, means @ means.T, None, None).gaps(unscaled, Rows.of(view))


@pytest.mark.parametrize("n_clusters", [1, 2, 300])
@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
def test_gaps_are_distances_to_the_segments_from_the_nearest_mean(n_clusters, stored):
    rng = np.random.default_rng(0)
    means = rng.standard_normal((n_clusters, 20))
    points = rng.standard_normal((250, 20)) * (rng.random((250, 20)) < 0.1)
    nearest, gaps = found_gaps(stored(points), means)
    plain_nearest, plain = plain_gaps(points, means)
    assert nearest.tolist() == plain_nearest
    np.testing.assert_allclose(gaps, plain, atol=1e-5)


def test_an_object_between_two_means_has_no_gap_but_one_beyond_them_has():
    means = np.array([[0.0, 0.0], [10.0, 0.0], [10.0, 0.0]])  # two coincide
    points = np.array([[4.0, 0.0], [4.0, 2.0], [13.0, 0.0], [-3.0, 4.0]])
    nearest, gaps = found_gaps(points, means)
    assert nearest.tolist() == [0, 0, 1, 0]
    np.testing.assert_allclose(gaps, [0, 2, 3, 5], atol=1e-5)
