"""A quick slice of the families that `benchmarks/evidence.py` measures."""

import importlib.util
from pathlib import Path

import pytest

import srmvec
from srmvec.metrics import ari

PATH = Path(__file__).parents[2] / "benchmarks" / "suite" / "families.py"
if not PATH.is_file():
    pytest.skip("the benchmarks are not beside these tests", allow_module_level=True)
spec = importlib.util.spec_from_file_location("families", PATH)
families = importlib.util.module_from_spec(spec)
spec.loader.exec_module(families)
pytestmark = [
    pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)]),
    pytest.mark.filterwarnings("ignore"),
]


@pytest.mark.parametrize("family", families.CLUSTERED)
def test_plain_clusters_are_found_and_shown(family, seed):
    views, truth = families.draw(family, seed)
    result = srmvec.cluster(views)
    assert (result.n_clusters, result.evidence) == (truth.max() + 1, "distinct")
    assert ari(truth, result.labels) > 0.9


@pytest.mark.parametrize("family", families.SHAPED)
def test_curves_and_subspaces_are_kept_whole(family, seed):
    views, truth = families.draw(family, seed)
    assert ari(truth, srmvec.cluster(views).labels) > 0.95


@pytest.mark.parametrize("family", families.FEATURELESS)
def test_featureless_data_are_one_cluster(family, seed):
    assert srmvec.cluster(families.draw(family, seed)[0]).n_clusters == 1


@pytest.mark.parametrize("family", families.CONTINUOUS)
def test_nothing_is_claimed_of_a_continuum(family, seed):
    result = srmvec.cluster(families.draw(family, seed)[0])
    assert result.n_clusters == 1 or (result.evidence, result.chart.clear_gap) == ("weak", False)
