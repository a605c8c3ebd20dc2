"""Values that stand for no measurement are read as unknown; honest ones are left alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse as sp
from scipy.special import expit

import srmvec
from srmvec._features import scale_view
from srmvec.metrics import ari

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*scattered NaN")
TRUTH = np.arange(120) % 3


def ratings(rng, top=5):
    leanings = rng.choice([-1.3, 0, 1.3], (3, 18))[TRUTH]
    return rng.normal((1 + top) / 2 + leanings, 0.7).round().clip(1, top)


def readings(rng):
    return rng.normal(50 + 40 * np.eye(3, 6)[TRUTH], 5)


def panel(rng, width=14):
    rates = rng.lognormal(5, 0.5, width) * rng.lognormal(0, 0.7, (3, width))
    return rng.poisson(
        rng.lognormal(0, 0.5, (120, 1)) * rates[TRUTH] * rng.gamma(30, 1 / 30, (120, width))
    )


def log_intensities(rng, change=1.0, loading=0.0):
    changes = change * rng.normal(size=(3, 400)) * (rng.random((3, 400)) < 0.2)
    return rng.normal(rng.normal(25, 2.5, 400) + changes[TRUTH], 0.5) + rng.normal(
        0, loading, (120, 1)
    )


def undetected(rng, logs):
    return rng.random(logs.shape) < expit(1.5 * (rng.normal(22.8, 0.6, (120, 1)) - logs))


def counts(rng):
    return rng.poisson(rng.lognormal(size=200) * rng.lognormal(0, 0.5, (120, 1)))


def scattered(rng, view, value):
    return np.where(rng.random(view.shape) < 0.04, value, view)


def scaled(view, **options):
    return scale_view(view, np.ones(view.shape[0], bool), "auto", **options)


def recovers(result, truth=TRUTH):
    return (result.n_clusters, ari(truth, result.labels) > 0.9) == (len(set(truth)), True)


CODED = [
    (ratings, [99]),
    (ratings, [-1]),
    (ratings, [8, 9]),
    (ratings, [-9, 77, 999]),
    (lambda rng: ratings(rng, 7), [9]),
    (readings, [-999.25]),
    (readings, [9999]),
    (readings, [1e20]),
    (readings, [-3.40282e38]),
    (ratings, [66]),
    (lambda rng: readings(rng) - 60, [-999]),
    (panel, [-1]),
    (log_intensities, [0]),
]


@pytest.mark.parametrize(("draw", "codes"), CODED)
@pytest.mark.parametrize("seed", range(2))
def test_a_code_is_scaled_as_nan_is(draw, codes, seed):
    rng = np.random.default_rng(seed)
    view = draw(rng)
    is_gap = rng.random(view.shape) < 0.03 * len(codes)
    scaler, rows, _ = scaled(np.where(is_gap, rng.choice(codes, view.shape), view))
    np.testing.assert_array_equal(rows.dense, scaled(np.where(is_gap, np.nan, view))[1].dense)
    assert f"{', '.join(map(str, codes))} is read as no value" in scaler.reason


HONEST = {
    "ratings": ratings,
    "ratings around zero": lambda rng: ratings(rng) - 3,
    "ratings up to 9": lambda rng: ratings(rng) + 4,
    "ratings with an outlier": lambda rng: np.vstack([ratings(rng), [99] + [3] * 17]),
    "doses": lambda rng: rng.choice([0, 10, 20, 100], (120, 6)),
    "ages": lambda rng: rng.integers(60, 100, (120, 5)),
    "temperatures": lambda rng: rng.normal(15, 8, (120, 12)).round(),
    "scattered gaps": lambda rng: scattered(rng, log_intensities(rng), np.nan),
    "faint proteins": lambda rng: np.where(
        undetected(rng, x := log_intensities(rng, 0)), np.nan, x
    ),
    "two panels": lambda rng: np.where(
        np.outer(np.arange(120) < 40, np.arange(400) < 99), np.nan, log_intensities(rng)
    ),
    "counts": counts,
    "logged counts": lambda rng: np.log1p(500 * counts(rng)),
    "amounts that are often none": lambda rng: (
        rng.lognormal(size=(120, 12)) * (rng.random((120, 12)) < 0.5)
    ),
    "pixels": lambda rng: (
        rng.normal(rng.uniform(80, 170, (120, 1)), 45, (120, 64)).clip(0, 255) // 1
    ),
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_values_are_left_alone(name):
    for seed in range(4):
        scaler = scaled(HONEST[name](np.random.default_rng(seed)))[0]
        assert (scaler.codes.size, scaler.fill.size) == (0, 0)


def test_a_code_is_a_real_value_in_a_column_that_reaches_it():
    rng = np.random.default_rng(0)
    view = np.c_[scattered(rng, ratings(rng), 99), np.arange(120)]
    np.testing.assert_array_equal(scaled(view)[0].codes, [[99] * 18 + [np.nan]])


@pytest.mark.parametrize("missing", [None, 0, [0, "refused"]])
def test_codes_are_said_and_saved_and_apply_to_new_objects(missing, tmp_path):
    rng = np.random.default_rng(0)
    code = 99 if missing is None else 0  # next to the ratings, where only the user can know it
    view = scattered(rng, ratings(rng), code)
    view[0] = code
    result = srmvec.cluster(pd.DataFrame(view), missing=missing)
    assert ari(TRUTH[1:], result.labels[1:]) > 0.9
    assert f"{code} is read as no value" in result.summary()
    srmvec.io.save(result, tmp_path / "fit")
    np.testing.assert_array_equal(
        srmvec.predict(srmvec.io.load(tmp_path / "fit"), view[1:].astype(np.float32)).masses,
        srmvec.predict(result, np.where(view == code, np.nan, view)[1:]).masses,
    )


def test_no_codes_means_that_every_value_is_real():
    rng = np.random.default_rng(0)
    result = srmvec.cluster(scattered(rng, ratings(rng), 99), missing=())
    assert not recovers(result)
    assert "no value" not in result.summary()


def test_a_code_may_be_given_as_text():
    view = scattered(rng := np.random.default_rng(0), readings(rng), 1234)
    assert recovers(srmvec.cluster(view, missing="1234"))


@pytest.mark.parametrize("missing", [[None], {"a": 1}, np.inf])
def test_what_is_no_code_is_refused(missing):
    with pytest.raises((TypeError, ValueError), match="missing"):
        srmvec.cluster(np.eye(5), missing=missing)


@pytest.mark.parametrize("gap", [0, np.nan])
@pytest.mark.parametrize("is_raw", [False, True])
def test_intensities_of_uneven_loading_with_undetected_proteins(gap, is_raw):
    rng = np.random.default_rng(0)
    logs = log_intensities(rng, loading=0.8)
    result = srmvec.cluster(np.where(undetected(rng, logs), gap, 2**logs if is_raw else logs))
    assert result.affinity.scalings == ("levelled",)
    assert recovers(result)


@pytest.mark.parametrize("gap", [0, np.nan])
@pytest.mark.parametrize("stray", [0, 0.03])
@pytest.mark.slow
def test_groups_that_differ_only_in_what_they_lack(gap, stray):
    rng = np.random.default_rng(0)
    is_absent = (rng.random((3, 400)) < 0.1)[TRUTH] | (rng.random((120, 400)) < stray)
    view = np.where(is_absent, gap, log_intensities(rng, 0, 0.3))
    result = srmvec.cluster(view)
    assert recovers(result)
    assert "gaps that whole groups share" in result.summary()
    assert ari(TRUTH, srmvec.predict(result, view).labels) > 0.9


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n_pools", [2, 6])
@pytest.mark.slow
def test_zeros_that_pad_a_join_of_pools(n_pools, store):
    rng = np.random.default_rng(0)
    truth = np.arange(n_pools * 180) % (n_pools * 6)
    pool = truth // 6
    view = rng.poisson(
        rng.lognormal(0, 0.5, (len(truth), 1)) * (15 + 150 * np.eye(6 * n_pools)[truth])
    )
    view *= pool[:, None] == np.arange(6 * n_pools) // 6
    result = srmvec.cluster(store(view))
    assert "0 is read as no value" in result.summary()
    assert recovers(result, truth)


def test_zeros_that_pad_a_smaller_panel():
    view = panel(np.random.default_rng(0), 30)
    view[:50, 20:] = 0
    assert recovers(srmvec.cluster(view))


@pytest.mark.parametrize("missing", ["refused", np.nan])
def test_codes_are_still_sought_if_no_number_is_named(missing):
    rng = np.random.default_rng(0)
    result = srmvec.cluster(scattered(rng, ratings(rng), 99), missing=missing)
    assert "99 is read as no value" in result.summary()


def test_negative_counts_are_said_to_be_unknown():
    rng = np.random.default_rng(0)
    assert "read as no value" in scaled(scattered(rng, counts(rng), -1))[0].reason
