"""Landmarks that cover the data, and fits with more clusters than the solver is run for."""

import numpy as np
import pytest

import srmvec
from srmvec.metrics import ari

pytestmark = pytest.mark.slow


def planted(sizes, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = 0.7 * rng.normal(size=(3, len(sizes), 32))
    return [own[truth] + rng.normal(size=(len(truth), 32)) for own in centres], truth


@pytest.fixture(scope="module")
def uneven():
    views, truth = planted(4000 // np.arange(1, 61))
    return views, truth, srmvec.cluster(views, max_landmarks=2000)


def test_rare_clusters_get_more_than_their_share_of_landmarks(uneven):
    _, truth, result = uneven
    assert np.mean(truth[result.chart.ranking] >= 40) > 1.3 * np.mean(truth >= 40)
    assert result.n_clusters >= 57 and ari(truth, result.labels) > 0.99


def test_the_same_bits_on_any_threads_and_in_any_order_of_rows(uneven):
    views, _, result = uneven
    again = srmvec.cluster([view[::-1] for view in views], max_landmarks=2000, n_threads=1)
    assert (again.partition.sparse_masses[::-1] != result.partition.sparse_masses).nnz == 0


def test_many_clusters_predict_alike_after_saving(uneven, tmp_path):
    views, truth, result = uneven
    srmvec.io.save(result, tmp_path / "fit.srmvec")
    new = [view[:500] + 0.01 for view in views]
    placed = srmvec.predict(srmvec.io.load(tmp_path / "fit.srmvec"), new)
    np.testing.assert_allclose(placed.masses, srmvec.predict(result, new).masses, atol=1e-6)
    np.testing.assert_allclose(placed.masses.sum(axis=1), 1)
    assert ari(truth[:500], placed.labels) > 0.99


def test_masses_are_only_made_dense_on_request(uneven, monkeypatch):
    partition = srmvec.predict(uneven[2], uneven[0])
    monkeypatch.setattr("srmvec._utils.memory.memory_limit", lambda: 2**20)
    assert ari(uneven[1], partition.to_frame()["label"]) > 0.99
    with pytest.raises(MemoryError, match="use sparse_masses"):
        _ = partition.masses
    monkeypatch.undo()
    np.testing.assert_array_equal(partition.sparse_masses.toarray(), partition.masses)


def test_nearly_as_many_clusters_as_objects():
    result = srmvec.cluster(planted([250] * 4)[0], n_clusters=800)
    np.testing.assert_array_equal(result.labels[result.centers], np.arange(800))
    assert result.chart.imposed
