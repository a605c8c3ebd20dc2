"""Each kind of view gets the scaling that serves it, and keeps it for new objects."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import srmvec
from srmvec.metrics import ari

TRUTH = np.arange(360) % 3


def gaussian(rng, width, gap):
    return gap * rng.normal(size=(3, width))[TRUTH] + rng.normal(size=(360, width))


def counts(rng, width, rate):
    """Half of the objects are read six times as deeply."""
    depth = np.where(rng.random((360, 1)) < 0.5, 1, 6)
    return rng.poisson(
        rate * depth * (rng.lognormal(size=width) * rng.lognormal(0, 0.6, (3, width)))[TRUTH]
    )


def closed(x):
    return x / x.sum(axis=1, keepdims=True)


def components(rng):
    x = gaussian(rng, 300, 0.6)
    left, spread, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    return (left * spread)[:, :40]


def embedding(rng):
    x = gaussian(rng, 100, 0.6)
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def flat_columns(rng):
    steps = np.float32(0.7) + np.spacing(np.float32(0.7)) * rng.integers(2, size=(360, 40))
    return np.c_[gaussian(rng, 5, 4) * [1, 100, 1, 1, 1], steps]


KINDS = {
    "dense counts": ({"depth"}, lambda rng: counts(rng, 150, 1)),
    "sparse counts": ({"depth"}, lambda rng: counts(rng, 1500, 0.03)),
    "peaks": ({"depth"}, lambda rng: 1 * (counts(rng, 1500, 0.03) > 0)),
    "normalised counts": ({"depth"}, lambda rng: np.log2(1 + 1e4 * closed(counts(rng, 800, 0.1)))),
    "panel": ({"logratio"}, lambda rng: counts(rng, 20, 30)),
    "composition": ({"logratio"}, lambda rng: closed(np.exp(gaussian(rng, 30, 1.2)))),
    "intensities": ({"log"}, lambda rng: np.exp(2 * gaussian(rng, 30, 1.2))),
    "components": ({"spread", "cosine"}, components),
    "embedding": ({"cosine"}, embedding),
    "unlike units": ({"standard"}, lambda rng: gaussian(rng, 12, 2) * np.logspace(-3, 3, 12)),
    "few telling": (
        {"selected"},
        lambda rng: np.c_[gaussian(rng, 10, 3), rng.standard_t(2, (360, 600))],
    ),
    "flat columns": ({"standard"}, flat_columns),
    "in a line": ({"spread"}, lambda rng: np.c_[8 * TRUTH, 0 * TRUTH] + rng.normal(size=(360, 2))),
}


@pytest.mark.parametrize("name", KINDS)
def test_a_view_is_scaled_by_its_own_evidence(name, tmp_path):
    kinds, draw = KINDS[name]
    view = draw(np.random.default_rng(0))
    result = srmvec.cluster(view)
    (kind,) = result.affinity.scalings
    assert kind in kinds
    assert f"view0: '{kind}' (" in result.summary()
    assert (result.n_clusters, ari(TRUTH, result.labels) > 0.9) == (3, True)

    graph = result.affinity.graph.toarray()
    for again in (
        srmvec.learn_affinity(view, scaling=kind),
        srmvec.learn_affinity(sparse.csr_array(view)),
    ):
        np.testing.assert_allclose(again.graph.toarray(), graph, atol=1e-4)
    srmvec.io.save(result, tmp_path / "result")
    predicted = srmvec.predict(srmvec.io.load(tmp_path / "result"), view[:90])
    np.testing.assert_allclose(
        predicted.masses, srmvec.predict(result, view[:90]).masses, atol=1e-6
    )
    assert np.mean(predicted.labels == result.labels[:90]) > 0.95


def test_categories_count_as_far_as_they_go_with_the_other_columns():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(gaussian(rng, 4, 3)).add_prefix("x")
    table = table.assign(
        coin=rng.random(360) < 0.5, site=pd.Categorical(rng.choice(list("abcd"), 360))
    )
    result = srmvec.cluster(table)
    assert (result.affinity.scalings, result.n_clusters) == (("mixed",), 3)
    assert ari(TRUTH, result.labels) > 0.9


@pytest.mark.filterwarnings("ignore:.*scattered NaN")
@pytest.mark.parametrize(
    "draw", [lambda rng: gaussian(rng, 40, 1.5), lambda rng: counts(rng, 200, 2)]
)
def test_objects_on_part_of_a_panel_join_their_clusters(draw):
    view = draw(np.random.default_rng(0)).astype(float)
    view[::7, view.shape[1] // 3 :] = np.nan
    result = srmvec.cluster(view)
    assert (result.n_clusters, ari(TRUTH, result.labels) > 0.93) == (3, True)


def test_a_default_row_in_one_view_is_read_as_missing(blobs):
    (first, second), truth = blobs([100] * 3)
    second[::2] = 5
    with pytest.warns(UserWarning, match="'view1' gives 150 objects the same row"):
        result = srmvec.cluster([first, second])
    assert (result.n_clusters, ari(truth, result.labels) > 0.95) == (3, True)
    assert ari(truth, srmvec.predict(result, [first, second]).labels) > 0.95


def test_replicates_are_grouped_at_the_count_asked_for(blobs):
    views, truth = blobs([25] * 3)
    noise = 0.05 * np.random.default_rng(1).normal(size=(2, 600, 24))
    result = srmvec.cluster(
        [view.repeat(8, axis=0) + own for view, own in zip(views, noise, strict=True)], n_clusters=3
    )
    assert ari(truth.repeat(8), result.labels) > 0.95


def test_views_that_show_different_splits_all_count(blobs):
    (first, second), one = blobs([200] * 2, gap=1.5)
    (third,), other = blobs([200] * 2, widths=[24], gap=1.5, seed=1)
    with pytest.warns(UserWarning, match=r"\['view0', 'view1'\] and \['view2'\] agree no better"):
        result = srmvec.cluster([first, second, third], n_clusters=4)
    assert ari(2 * one + other, result.labels) > 0.95


def test_views_that_agree_on_rare_clusters_alone_raise_no_warning(blobs):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert srmvec.learn_affinity(blobs([1000, 15, 15], gap=1.5)[0]).view_weights.min() > 0.3


def test_the_view_with_the_plainer_clusters_weighs_more():
    rng = np.random.default_rng(0)
    weights = srmvec.learn_affinity([gaussian(rng, 30, 0.15), gaussian(rng, 30, 0.6)]).view_weights
    assert weights[1] > 1.1 * weights[0]
