"""Each kind of view gets the scaling that serves it, and keeps it for new objects."""

import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit

import srmvec
from srmvec._features import scale_view
from srmvec._input import check_views
from srmvec.metrics import ari

TRUTH = np.arange(360) % 3


def gaussian(rng, width, gap):
    return gap * rng.normal(size=(3, width))[TRUTH] + rng.normal(size=(360, width))


def counts(rng, width, rate):
    """Half of the objects are read six times as deeply."""
    depth = np.where(rng.random((360, 1)) < 0.5, 1, 6)
    rates = rng.lognormal(size=width) * rng.lognormal(0, 0.6, (3, width))
    return rng.poisson(rate * depth * rates[TRUTH])


def words(rng):
    rates = 0.01 * rng.lognormal(0, 1.2, (3, 1500))
    return rng.poisson(rates[TRUTH])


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


def log_intensities(rng, loading):
    change = rng.normal(size=(3, 400)) * (rng.random((3, 400)) < 0.15)
    profile = rng.normal(25, 2.5, 400) + change[TRUTH]
    return profile + rng.normal(0, 0.5, (360, 400)) + rng.normal(0, loading, (360, 1))


def beta_values(rng):
    """Methylation, which each array's background pulls away from 0 and 1."""
    base = rng.choice([-3, 3, 0], 1000, p=[0.45, 0.4, 0.15]) + rng.normal(0, 0.5, 1000)
    change = -2.5 * np.sign(base) * (rng.random((3, 1000)) < 0.03)
    background = rng.uniform(0, 0.08, (360, 1))
    methylated = expit(base + change[TRUTH] + rng.normal(0, 0.6, (360, 1000)))
    return background + (1 - 2 * background) * methylated


def fluorescence(rng):
    """Each marker stains one group, and the others scatter around zero."""
    is_stained = TRUTH[:, None] == np.arange(9) % 3
    signal = is_stained * rng.lognormal(np.log(rng.choice([1500, 20000], 9)), 0.7, (360, 9))
    return signal + rng.normal(0, 80, signal.shape)


def bulk_counts(rng, groups, size):
    truth = np.arange(groups * size) % groups
    change = rng.normal(size=(groups, 2000)) * (rng.random((groups, 2000)) < 0.1)
    mean = rng.lognormal(4, 2, 2000) * np.exp(change[truth])
    mean *= rng.lognormal(0, 0.3, (len(truth), 1))
    return rng.poisson(mean * rng.gamma(20, 0.05, mean.shape)), truth


def scaler_of(view, kind="auto"):
    given = check_views([view])
    about = given.variables[0], None, given.columns[0]
    return scale_view(given.matrices[0], given.present[:, 0], kind, *about)[0]


# The scalings that suit each view, and how to draw it.
KINDS = {
    "words": ({"counts"}, words),
    "dense counts": ({"depth"}, lambda rng: counts(rng, 150, 1)),
    "sparse counts": ({"depth"}, lambda rng: counts(rng, 1500, 0.03)),
    "peaks": ({"depth"}, lambda rng: 1 * (counts(rng, 1500, 0.03) > 0)),
    "normalised counts": ({"depth"}, lambda rng: np.log2(1 + 1e4 * closed(counts(rng, 800, 0.1)))),
    "panel": ({"logratio"}, lambda rng: counts(rng, 20, 30)),
    "composition": ({"logratio"}, lambda rng: closed(np.exp(gaussian(rng, 30, 1.2)))),
    "uneven intensities": ({"logratio"}, lambda rng: 2 ** log_intensities(rng, 0.7)),
    "uneven log intensities": ({"levelled"}, lambda rng: log_intensities(rng, 0.7)),
    "beta values": ({"levelled"}, beta_values),
    "fluorescence": ({"arcsinh"}, fluorescence),
    "intensities": ({"log"}, lambda rng: np.exp(2 * gaussian(rng, 30, 1.2))),
    "components": ({"spread", "cosine"}, components),
    "embedding": ({"cosine"}, embedding),
    "unlike units": ({"standard"}, lambda rng: gaussian(rng, 30, 0.9) * np.logspace(-3, 3, 30)),
    "unlike units, wide gaps": (
        {"standard", "selected"},  # its valleys are shallow, so the two nearly agree
        lambda rng: gaussian(rng, 12, 2) * np.logspace(-3, 3, 12),
    ),
    "few telling": (
        {"selected"},
        lambda rng: np.c_[gaussian(rng, 10, 3), rng.standard_t(2, (360, 600))],
    ),
    "one telling": ({"selected"}, lambda rng: rng.normal(np.c_[12 * TRUTH, np.zeros((360, 59))])),
    "flat columns": ({"selected"}, flat_columns),
    "in a line": ({"spread"}, lambda rng: np.c_[8 * TRUTH, 0 * TRUTH] + rng.normal(size=(360, 2))),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", KINDS)
@pytest.mark.slow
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
    factor = scaler_of(table).factor
    assert factor[4:].max() < 0.1 * factor[:4].min()
    result = srmvec.cluster(table, n_clusters=3)
    assert result.affinity.scalings == ("mixed",)
    assert ari(TRUTH, result.labels) > 0.9


@pytest.mark.filterwarnings("ignore:.*scattered NaN")
@pytest.mark.parametrize(
    "draw", [lambda rng: gaussian(rng, 40, 1.5), lambda rng: counts(rng, 200, 2)]
)
def test_objects_on_part_of_a_panel_join_their_clusters(draw):
    view = draw(np.random.default_rng(0)).astype(float)
    view[::7, view.shape[1] // 3 :] = np.nan
    assert ari(TRUTH, srmvec.cluster(view, n_clusters=3).labels) > 0.93


def with_entry(view, place, value):
    view = view.astype(float)
    view[place] = value
    return view


SLIPS = {
    "a failed object": lambda view: with_entry(view, 0, 0),
    "an object in other units": lambda view: with_entry(view, 0, 1000 * view[0]),
    "a negative entry": lambda view: with_entry(view, (0, 0), -1),
    "a fraction": lambda view: with_entry(view, (0, 0), 0.37),
    "a wild entry": lambda view: with_entry(view, (0, 0), 1e9),
    "a constant number": lambda view: np.c_[view, np.full(360, 2024)],
    "a constant word": lambda view: pd.DataFrame(view).add_prefix("x").assign(site="Oslo"),
}


@pytest.mark.parametrize("name", sorted(set(KINDS) - {"few telling", "flat columns"}))
@pytest.mark.slow
def test_no_single_row_or_constant_column_flips_the_choice(name):
    kinds, draw = KINDS[name]
    view = draw(np.random.default_rng(0))
    chosen = {slip: scaler_of(change(view)).kind for slip, change in SLIPS.items()}
    assert {slip: kind for slip, kind in chosen.items() if kind not in kinds} == {}


@pytest.mark.parametrize("name", ["panel", "uneven log intensities", "embedding"])
@pytest.mark.slow
def test_a_stray_category_neither_flips_the_choice_nor_splits_the_clusters(name):
    kinds, draw = KINDS[name]
    rng = np.random.default_rng(0)
    table = pd.DataFrame(draw(rng)).add_prefix("x")
    result = srmvec.cluster(table.assign(site=pd.Categorical(rng.choice(["a", "b"], 360))))
    assert result.affinity.scalings[0] in kinds
    assert ari(TRUTH, result.labels) > 0.9


@pytest.mark.parametrize(("groups", "size"), [(2, 4), (3, 3), (3, 5)])
@pytest.mark.slow
def test_a_few_libraries_are_grouped_by_condition_and_not_by_depth(groups, size):
    view, truth = bulk_counts(np.random.default_rng(1), groups, size)
    result = srmvec.cluster(view, n_clusters=groups)
    assert (result.affinity.scalings, ari(truth, result.labels)) == (("depth",), 1)


@pytest.mark.parametrize("sizes", [(1000, 30), (100, 100), (200, 40, 90, 300)])
@pytest.mark.parametrize("width", [2, 5, 30])
@pytest.mark.parametrize("gap", [30, 200])
@pytest.mark.slow
def test_groups_that_one_column_parts_stay_round(sizes, width, gap):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    view = np.random.default_rng(0).normal(size=(len(truth), width))
    view[:, 0] += gap * truth
    factor = scaler_of(view).factor
    assert 0.5 < np.median(factor[1:]) / factor[0] < 1.5


@pytest.mark.parametrize(("width", "gap"), [(5, 15), (30, 30), (100, 200)])
@pytest.mark.slow
def test_a_group_too_rare_for_the_sample_stays_apart(width, gap):
    truth = np.repeat([0, 1], [1000, 10])
    view = np.random.default_rng(0).normal(size=(len(truth), width))
    view[:, 0] += gap * truth
    assert ari(truth, srmvec.cluster(view).labels) == 1


@pytest.mark.resource
@pytest.mark.parametrize(
    ("shape", "rate", "store"),
    [
        ((4000, 3000), 0.05, sparse.csr_array),
        ((2000, 600), 1, np.asarray),
        ((100, 20_000), 1, np.asarray),
    ],
)
@pytest.mark.slow
def test_counts_take_under_50_bytes_for_each_that_is_not_zero(shape, rate, store):
    rng = np.random.default_rng(0)
    view = rng.poisson(rate * rng.lognormal(0, 0.5, (shape[0], 1)) * rng.lognormal(size=shape[1]))
    given = check_views([store(view)])
    tracemalloc.start()
    try:
        scaler = scale_view(given.matrices[0], given.present[:, 0], "auto")[0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert scaler.kind == "depth"
    assert peak < 50 * np.count_nonzero(view)


ODD = {
    "score": lambda rng: rng.normal(size=360),
    "percent": lambda rng: rng.uniform(0.1, 9, 360),
    "age": lambda rng: rng.integers(20, 80, 360),
    "total": lambda rng: rng.lognormal(9, 0.5, 360),
    "flag": lambda rng: rng.random(360) < 0.5,
}


@pytest.mark.parametrize(
    ("form", "odd"),
    [
        *product(["logged", "sparse"], ODD),
        *product(["shares"], ["score", "percent", "age", "flag"]),
        *product(["raw"], ["score", "percent", "total"]),
    ],
)
def test_a_column_of_another_kind_beside_counts_is_left_out(form, odd):
    rng = np.random.default_rng(0)
    view = counts(rng, *((900, 0.03) if form == "sparse" else (150, 1)))
    if form != "raw":
        view = 1e4 * closed(view) if form == "shares" else np.log1p(1e4 * closed(view))
    scaler = scaler_of(pd.DataFrame(view).add_prefix("g").assign(**{odd: ODD[odd](rng)}))
    assert (scaler.kind, scaler.factor[-1]) == ("depth", 0)
    assert f"such as ['{odd}'], are left out" in scaler.reason


@pytest.mark.parametrize("lowest", [0, 1])
def test_a_flag_beside_many_small_numbers_counts_as_a_category(lowest):
    rng = np.random.default_rng(0)
    factor = scaler_of(np.c_[gaussian(rng, 120, 0.6) / 10, lowest + ODD["flag"](rng)]).factor
    assert factor[-1] < 0.01 * np.median(factor)


@pytest.mark.parametrize("ceiling", [255, 1])
def test_pixels_under_uneven_light_are_no_counts(ceiling):
    rng = np.random.default_rng(0)
    pixels = rng.lognormal(3.5, 0.8, (360, 1)) * rng.uniform(0.5, 1.5, (3, 256))[TRUTH]
    pixels = rng.poisson(pixels).clip(0, 255) / (255 // ceiling)
    scaler = scaler_of(pixels)
    assert scaler.kind in ("spread", "cosine")
    np.testing.assert_allclose(scaler.factor, scaler.factor[0])


def test_a_panel_of_stains_that_are_mostly_off_is_no_table_of_words():
    rng = np.random.default_rng(0)
    stains = rng.uniform(0.3, 1, (360, 24)) * (rng.random((360, 24)) < 0.15)
    assert scaler_of(stains).kind == "standard"
