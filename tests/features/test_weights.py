"""Each view counts as far as it holds structure."""

import warnings

import numpy as np
import pytest

import srmvec
from srmvec._features import build_features
from srmvec._input import check_views
from srmvec._params import Params
from srmvec.metrics import ari

TRUTH = np.arange(360) % 3


def gaussian(rng, width, gap):
    return gap * rng.normal(size=(3, width))[TRUTH] + rng.normal(size=(360, width))


def test_a_default_row_in_one_view_is_read_as_missing(blobs):
    (first, second), truth = blobs([100] * 3)
    second[::2] = 5
    result = srmvec.cluster([first, second])
    assert "150 objects have one row" in result.summary()
    assert (result.n_clusters, ari(truth, result.labels) > 0.95) == (3, True)
    assert ari(truth, srmvec.predict(result, [first, second]).labels) > 0.95


def test_default_rows_are_found_at_the_end_of_a_long_table(blobs):
    (first, second), _ = blobs([1000] * 3)
    second[-90:] = 5
    features, _ = build_features(check_views([first, second]), Params.of(), 1)
    assert sorted((~view.present).sum() for view in features.views) == [0, 90]


@pytest.mark.slow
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


@pytest.mark.filterwarnings("ignore:.*agree no better")
@pytest.mark.parametrize("n_smooth", [1, 4])
@pytest.mark.slow
def test_plain_clusters_are_not_outvoted_by_views_that_share_only_factors(n_smooth):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(360, 2))
    smooth = [rng.normal(factors @ rng.normal(size=(2, 20))) for _ in range(n_smooth)]
    result = srmvec.cluster([gaussian(rng, 10, 2.5), *smooth])
    assert result.affinity.view_weights[0] > 0.9 or n_smooth == 1  # which shares with no other
    assert (result.n_clusters, ari(TRUTH, result.labels) > 0.95) == (3, True)


@pytest.mark.filterwarnings("ignore:.*agree no better")
def test_a_few_outliers_do_not_make_a_view_plain():
    rng = np.random.default_rng(0)
    failed = rng.normal(size=(360, 10)) + 10 * (np.arange(360) < 12)[:, None]
    weights = srmvec.learn_affinity([failed, gaussian(rng, 30, 0.4), gaussian(rng, 30, 0.4)])
    assert weights.view_weights[0] < 0.5


@pytest.mark.filterwarnings("ignore:.*agree no better")
@pytest.mark.parametrize("n_donors", [9, 24, 20])  # the first two each give cells of one type
@pytest.mark.slow
def test_a_view_that_repeats_for_each_donor_makes_no_cluster_of_each(n_donors):
    rng = np.random.default_rng(0)
    donors = rng.normal(size=(n_donors, 8))[np.arange(360) % n_donors]
    result = srmvec.cluster([gaussian(rng, 20, 1.5), donors])
    assert (result.n_clusters, ari(TRUTH, result.labels) > 0.95) == (3, True)


@pytest.mark.slow
def test_a_few_informative_views_are_found_among_more_than_are_all_compared():
    rng = np.random.default_rng(0)
    views = [gaussian(rng, 20, 0.7 * (s % 8 == 0)) for s in range(24)]
    features, _ = build_features(check_views(views), Params.of(), 1)
    assert features.in_given_order(features.weights)[::8].sum() > 0.95


@pytest.mark.filterwarnings("ignore:.*agree no better")
def test_a_view_without_valleys_outweighs_noise_if_its_halves_agree():
    rng = np.random.default_rng(0)
    features, _ = build_features(
        check_views([gaussian(rng, 60, 0.35), gaussian(rng, 60, 0)]), Params.of(), 1
    )
    assert features.in_given_order(features.weights)[0] > 0.9
