"""The paper's preset from end to end."""

import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import srmvec
from srmvec import plot
from srmvec._paper import ALPHAS, BETAS, clarities
from srmvec.metrics import ari


@pytest.fixture(scope="module")
def data(blobs):
    return blobs([30] * 4, gap=1.2)


@pytest.fixture(scope="module")
def result(data):
    return srmvec.cluster(data[0], preset="paper")


def clarity(chart):
    return clarities((chart.pos * chart.sep)[chart.ranking])[len(chart.centers) - 1]


def test_the_centres_are_the_top_of_a_chart_that_no_count_changes(data, result):
    assert result.centers.tolist() == result.chart.ranking[:4].tolist()
    assert ari(data[1], result.labels) == 1 and result.chart.clear_gap
    told = srmvec.cluster(data[0], preset="paper", n_clusters=7, focal_sets="singletons")
    for name in "pos", "sep", "ranking":
        np.testing.assert_array_equal(getattr(told.chart, name), getattr(result.chart, name))
    np.testing.assert_array_equal(told.embedding, result.embedding)


def test_penalties_that_are_not_given_are_those_of_the_clearest_chart(data, result, tmp_path):
    def chart(alpha, beta):
        affinity = srmvec.learn_affinity(data[0], preset="paper", alpha=alpha, beta=beta)
        return srmvec.decision_chart(affinity)

    grid = [(alpha, beta) for alpha in ALPHAS for beta in BETAS]
    best = max(grid, key=lambda penalties: clarity(chart(*penalties)))
    srmvec.io.save(result, tmp_path / "result")
    for own in result, srmvec.io.load(tmp_path / "result"):
        assert (own.options["alpha"], own.options["beta"]) == best
    panels = plot.chart_grid(result, ax=Figure().subplots(len(ALPHAS), len(BETAS)))
    marked = [bool(panel.texts) for panel in panels.flat]
    assert marked == [penalties == best for penalties in grid]


def test_a_given_penalty_is_kept_and_the_other_is_chosen_on_a_sample(data):
    result = srmvec.cluster(data[0], preset="paper", alpha=0.25, max_sample=100)
    assert result.options["alpha"] == 0.25 and result.options["beta"] in BETAS
    assert len(result.chart.ranking) == 120 and ari(data[1], result.labels) == 1


def test_near_copies_stay_linked_to_the_other_texts():
    rng = np.random.default_rng(0)
    words = rng.poisson(0.05 + 0.1 * np.eye(3).repeat(200, axis=1)[np.arange(150) % 3])
    texts = sparse.csr_array(np.vstack([words, words[:10] + rng.poisson(0.01, (10, 600))]))
    graph = srmvec.learn_affinity(texts, preset="paper", alpha=0.5, beta=0.1).graph
    assert np.median(np.diff(graph.indptr)[150:]) >= 3


def test_the_stress_makes_no_outliers_of_a_diffuse_cloud():
    noise = np.random.default_rng(0).normal(size=(300, 50))
    result = srmvec.cluster(noise, preset="paper", alpha=0.6, beta=0.1, n_clusters=4)
    assert result.partition.masses[:, 0].mean() < 0.01


def test_noise_shows_no_clear_gap():
    noise = np.random.default_rng(0).normal(size=(150, 20))
    assert srmvec.cluster(noise, preset="paper").chart.clear_gap is False


@pytest.mark.parametrize("support", ["all", "graph"])
@pytest.mark.parametrize("small", [12, 18])
def test_a_cluster_below_the_least_size_gets_no_centre(blobs, small, support):
    views, _ = blobs([60, 60, 60, small], gap=2)
    affinity = srmvec.learn_affinity(views, preset="paper", alpha=0.3, beta=0.1)
    assert np.bincount(srmvec.cluster(affinity, support=support).labels).min() == small
    coarse = srmvec.cluster(affinity, support=support, min_cluster_size=20)
    assert coarse.n_clusters == 3 and np.bincount(coarse.labels).min() >= 20


def test_the_count_rises_with_the_resolution(result):
    counts = [result.at(None, resolution=r).n_clusters for r in (0.25, 1, 2)]
    assert counts == [2, 4, 6]


@pytest.mark.filterwarnings("ignore::srmvec.ConvergenceWarning")
@pytest.mark.parametrize(("u", "n_sets"), [(9, 2**9), (10, 57)])
def test_srmsim_takes_over_from_ten_clusters(result, u, n_sets):
    told = result.at(u, max_iter=1)
    assert len(told.partition.focal_sets) == n_sets
    assert ("SRMsim" in told.summary()) == (u == 10)


@pytest.mark.filterwarnings("ignore::srmvec.ConvergenceWarning")
def test_pairs_that_would_not_fit_are_refused_before_any_work(data, result, monkeypatch):
    tracemalloc.start()
    result.at(50, max_iter=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    monkeypatch.setattr("srmvec._utils.memory.memory_limit", lambda: peak)
    monkeypatch.setattr("srmvec._pipeline.build_features", None)
    with pytest.raises(MemoryError, match="singletons"):
        srmvec.cluster(data[0], preset="paper", n_clusters=50)
