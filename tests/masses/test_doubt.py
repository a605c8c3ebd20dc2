"""An object is sure only as far as its evidence goes."""

import warnings

import numpy as np
import pytest

import srmvec


def sure(partition):
    return partition.answers().sum(axis=1) == 1


@pytest.mark.parametrize(
    ("shape", "seed"), [((300, 2), 2), *(((200, 30), seed) for seed in (1, 2, 7, 8))]
)
def test_few_are_sure_of_clusters_imposed_on_noise(shape, seed):
    result = srmvec.cluster(np.random.default_rng(seed).normal(size=shape), n_clusters=4)
    assert result.chart.imposed and sure(result.partition).mean() < 0.1


def test_lacking_the_telling_view_costs_more_than_lacking_the_other():
    rng, truth = np.random.default_rng(0), np.arange(600) % 3
    views = [gap * np.eye(3, 10)[truth] + rng.normal(size=(600, 10)) for gap in (6, 1)]
    views[0][:60] = views[1][60:120] = np.nan
    is_sure = sure(srmvec.cluster(views, n_clusters=3, view_weights="equal").partition)
    assert is_sure[:60].mean() < 0.1 and is_sure[60:120].mean() > 0.8


def test_new_objects_of_an_unseen_kind_are_outliers(blobs):
    (x,), truth = blobs([120] * 5, widths=[200], gap=0.8)
    x, seen = x / np.linalg.norm(x, axis=1, keepdims=True), truth < 4
    result = srmvec.cluster(x[seen][:380])
    assert srmvec.predict(result, x[seen][380:]).outliers.mean() < 0.05
    with pytest.warns(UserWarning, match="fit no cluster"):
        assert srmvec.predict(result, x[~seen]).outliers.mean() > 0.9


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_view_in_other_units_is_named(blobs, factor):
    (first, second), _ = blobs([80] * 3)
    result = srmvec.cluster({"rna": first, "protein": second})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        srmvec.predict(result, {"rna": first, "protein": second})
    with pytest.warns(UserWarning, match=r"do not fit view\(s\) \['protein'\]"):
        srmvec.predict(result, {"rna": first, "protein": factor * second})


@pytest.mark.parametrize("u", [2, 4, 30])
def test_an_object_midway_has_its_greatest_mass_on_the_pair(u):
    rng, truth = np.random.default_rng(u), np.arange(60 * u) % u
    means = 7 * np.eye(u, 30)
    midway = (means[0] + means[1]) / 2 + 0.1 * rng.normal(size=(1, 30))
    x = means[truth] + rng.normal(size=(len(truth), 30))
    result = srmvec.cluster(np.vstack([x, midway]), n_clusters=u, scaling="spread")
    assert set(np.flatnonzero(result.partition.best_sets[-1])) == set(result.labels[:2])
    assert result.partition.converged and len(result.partition.trace) > 1


def test_doubt_about_the_count_leaves_a_plain_cluster_sure():
    rng = np.random.default_rng(0)
    continuum = np.c_[20 * rng.random(400), rng.normal(size=(400, 9))]
    result = srmvec.cluster(np.vstack([continuum, 12 + rng.normal(size=(60, 10))]))
    assert sure(result.partition)[400:].mean() > 0.95


def test_probabilities_match_accuracy_on_overlapping_gaussians():
    rng, truth = np.random.default_rng(0), np.arange(1500) % 3
    result = srmvec.cluster(2.4 * np.eye(3, 6)[truth] + rng.normal(size=(1500, 6)), n_clusters=3)
    right = truth[result.centers][result.labels] == truth
    assert 0.85 < right.mean() < 0.95
    assert abs(result.to_frame()["probability"].mean() - right.mean()) < 0.07


@pytest.mark.parametrize(("u", "width", "shift"), [(3, 10, 6), (2, 30, 9), (5, 6, 5)])
def test_new_objects_stranger_than_nearly_all_are_not_sure(u, width, shift):
    rng, truth = np.random.default_rng(u), np.arange(200 * u) % u
    x = 10 * np.eye(u, width)[truth] + rng.normal(size=(len(truth), width))
    result = srmvec.cluster(x[: 100 * u], n_clusters=u)
    with warnings.catch_warnings(action="ignore"):
        placed = srmvec.predict(result, x[truth == 0] + shift * np.eye(width)[-1])
    assert (placed.novelty >= 0.99).any() and not sure(placed)[placed.novelty >= 0.99].any()
    usual = srmvec.predict(result, x[100 * u :])
    assert not usual.ignorance[usual.novelty < 0.98].any() and sure(usual).mean() > 0.9


@pytest.mark.filterwarnings("ignore:.*absent from every view")
@pytest.mark.parametrize("u", [1, 3])
def test_an_object_without_data_is_in_no_cluster_even_if_there_is_only_one(blobs, u):
    (x,), _ = blobs([40] * 3, widths=[10], gap=3)
    x[:4] = np.nan
    result = srmvec.cluster(x, n_clusters=u)
    merged = result.merge(range(u)) if u > 1 else result
    for partition in result.partition, merged.partition, srmvec.predict(result, x):
        assert np.flatnonzero(partition.to_frame()["label"] < 0).tolist() == [0, 1, 2, 3]
        assert not sure(partition)[:4].any() and sure(partition)[4:].mean() > 0.9
