import numpy as np
import pandas as pd
import pytest

import srmvec
from srmvec.io import to_evclust

POINTS = 3 * np.eye(3)[np.arange(90) % 3] + np.random.default_rng(0).normal(size=(90, 3))
POINTS[0] = 30


@pytest.fixture(scope="module")
def result():
    return srmvec.cluster(POINTS, n_clusters=3)


def test_it_equals_what_evclust_derives_from_the_masses(result):
    utils = pytest.importorskip("evclust.utils")
    ours = to_evclust(result)
    theirs = utils.extractMass(result.partition.masses, result.partition.focal_sets.astype(float))
    assert ours.keys() == theirs.keys()
    assert 0 in ours["outlier"]
    for key, value in theirs.items():
        if isinstance(value, list):
            assert [rows.tolist() for rows in ours[key]] == [rows.tolist() for rows in value], key
        elif value is not None:
            np.testing.assert_allclose(ours[key], value, atol=1e-9, err_msg=key)


@pytest.mark.filterwarnings("ignore")
def test_evclust_summarises_and_plots_it(result, capsys, monkeypatch):
    utils = pytest.importorskip("evclust.utils")
    plt, shown = utils.plt, []
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gca().collections[0].get_offsets()))
    exported = to_evclust(result.partition)
    utils.ev_summary(exported)
    assert "3 classes,\n90 objects" in capsys.readouterr().out
    with plt.rc_context():
        utils.ev_plot(exported, X=pd.DataFrame(POINTS))
        utils.ev_pcaplot(pd.DataFrame(POINTS), exported)
    plt.close("all")
    assert [len(points) for points in shown] == [90, 90]


def test_mass_all_on_the_empty_set_normalises_to_zero():
    masses, sets = np.array([[1, 0, 0, 0], [0.5, 0.25, 0, 0.25]]), srmvec.focal_sets(2, "full")
    exported = to_evclust(srmvec.CredalPartition(masses, sets, 0.0, (1, 0), np.zeros(1), True))
    assert exported["F"].dtype == float
    assert exported["F"].tolist() == [[0, 0], [1, 0], [0, 1], [1, 1]]
    assert exported["betp_n"].tolist() == [[0, 0], [0.75, 0.25]]
    assert not np.shares_memory(exported["mass"], masses)
    with pytest.raises(TypeError, match="not ndarray"):
        to_evclust(masses)
