"""An object is sure only as far as its evidence goes."""

import warnings

import numpy as np
import pytest

import srmvec
from srmvec._wording import set_words


def sure(partition):
    return partition.best_sets.sum(axis=1) == 1


@pytest.mark.parametrize("shape", [(300, 2), (200, 30)])
def test_few_are_sure_of_clusters_imposed_on_noise(shape):
    result = srmvec.cluster(np.random.default_rng(2).normal(size=shape), n_clusters=4)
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


def test_sets_get_brief_names():
    focal = np.tri(7, 6, -1, dtype=bool)
    names = np.array(["B", "NK", None, None, None, None], dtype=object)
    expected = [
        "none",
        "B",
        "B or NK",
        "B, NK or 2",
        "B, NK or 2 others",
        "B, NK or 3 others",
        "any",
    ]
    assert set_words(focal, names) == expected
