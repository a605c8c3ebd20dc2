"""The option `covariates`: what a number does within kinds goes, and the kinds stay."""

import numpy as np
import pandas as pd
import pytest

import srmvec
from srmvec._features.batches import fit_slopes
from srmvec.metrics import ari

KINDS = np.arange(450) % 3
NO_BATCHES = np.empty((450, 0), int)


def draw(seed=0, effect=3.0, by_kind=0.0):
    """Return objects, a covariate whose mean differs by kind, and its effect on each column."""
    rng = np.random.default_rng(seed)
    stress = rng.normal(by_kind * KINDS)
    slopes = effect * rng.normal(size=20)
    x = rng.normal(1.2 * rng.normal(size=(3, 20))[KINDS]) + np.outer(stress, slopes)
    return x, stress, slopes


def recovers(result):
    return (result.n_clusters, ari(KINDS, result.labels) > 0.95) == (3, True)


@pytest.mark.parametrize("effect", [0, 1, 10])
@pytest.mark.parametrize("by_kind", [0, 2, 6])
def test_the_slopes_are_those_within_kinds(effect, by_kind):
    x, stress, slopes = draw(0, effect, by_kind)
    found = fit_slopes(x.astype("f4"), stress[:, None].astype("f4"), NO_BATCHES)
    np.testing.assert_allclose(found[0], slopes, atol=0.3)


def test_an_effect_that_hides_the_kinds_is_removed_again_for_new_objects(tmp_path):
    x, stress, _ = draw()
    assert not recovers(srmvec.cluster(x))
    result = srmvec.cluster(x[:300], covariates=pd.Series(stress[:300], name="stress"))
    assert "stress" in result.summary()
    srmvec.io.save(result, tmp_path / "fit")
    placed = srmvec.predict(result, x, covariates=stress)
    assert ari(KINDS, placed.labels) > 0.95
    loaded = srmvec.predict(srmvec.io.load(tmp_path / "fit"), x, covariates=stress)
    np.testing.assert_array_equal(loaded.masses, placed.masses)
    with pytest.raises(ValueError, match=r"covariates.*stress"):
        srmvec.predict(result, x)


@pytest.mark.parametrize("by_kind", [2, 10])
@pytest.mark.slow
def test_a_covariate_that_only_differs_between_kinds_merges_none(by_kind):
    x, depth, _ = draw(1, 0, by_kind)
    assert recovers(srmvec.cluster(x, covariates=1e4 * np.exp(depth / 10)))


def test_covariates_go_beside_batches_and_may_be_unknown_or_have_two_values():
    x, stress, _ = draw(2, 1.5)
    rng = np.random.default_rng(0)
    run, sex = rng.integers(2, size=(2, 450))
    x += np.outer(run, 2 * rng.normal(size=20)) + np.outer(sex, 2 * rng.normal(size=20))
    stress[:5] = np.nan
    covariates = {"stress": stress, "again": 2 * stress, "sex": sex}
    result = srmvec.cluster(x, batch=run, covariates=covariates)
    assert recovers(result)
    assert ari(KINDS, srmvec.predict(result, x, batch=run, covariates=covariates).labels) > 0.95


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"batch": draw()[1].round(2)}, "continuous measurement"),
        ({"batch": (1000 * draw()[1]).astype(int)}, "continuous measurement"),
        ({"covariates": np.r_[np.inf, draw()[1][1:]]}, "finite numbers"),
        ({"covariates": draw()[1][:9]}, "covariates has 9 rows"),
        ({"covariates": {"a": KINDS}, "batch": {"a": KINDS}}, "both a batch and a covariate"),
    ],
)
def test_what_is_neither_batch_nor_covariate_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        srmvec.cluster(draw()[0], **options)
