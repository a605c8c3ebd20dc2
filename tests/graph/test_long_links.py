import numpy as np
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from srmvec._graph.graph import discount_long_links
from srmvec._utils.rows import Rows


def on_circle(angles):
    return Rows.of(np.column_stack([np.cos(angles), np.sin(angles)]))


def test_a_link_across_a_gap_is_weakened_and_links_within_a_shape_are_not():
    links = np.zeros((4, 4))
    links[[0, 1, 2, 3, 1], [1, 0, 3, 2, 2]] = 1
    kept = discount_long_links(csr_array(links), on_circle([0, 0.05, 0.5, 0.55])).toarray()
    assert kept[1, 2] < 1e-3
    assert_allclose(kept[[0, 1, 2, 3], [1, 0, 3, 2]], 1, atol=1e-3)


def test_an_object_far_from_all_keeps_its_links():
    links = np.zeros((5, 5))
    links[[0, 1, 2, 3, 4, 4], [1, 0, 3, 2, 1, 2]] = 1
    kept = discount_long_links(csr_array(links), on_circle([0, 0.05, 0.8, 0.85, 0.4])).toarray()
    assert_allclose(kept[4], links[4])
