import sys
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import sparse as sp
from sklearn.metrics import roc_auc_score

import srmvec
from srmvec._describe.pictures import layout


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("against", [None, "Z"])
def test_scores_agree_with_scikit_learn(blobs, store, against, monkeypatch):
    monkeypatch.setattr(sys.modules["srmvec._describe.markers"], "_BLOCK_ENTRIES", 200)
    rng, labels = np.random.default_rng(1), blobs.result.labels
    values = rng.integers(-2, 4, (90, 12)) * (rng.random((90, 12)) < np.linspace(0, 1, 12)) * 1.0
    values[:, 1:][rng.random((90, 11)) < 0.05] = np.nan
    table = srmvec.markers(blobs.result, store(values), cluster=1, against=against, n_markers=None)
    assert len(table) >= 9 and set(table["name"]) == {"Y"}
    assert (table["auroc"] - 0.5).abs().is_monotonic_decreasing
    for row in table.itertuples():
        kept = ~np.isnan(values[:, row.feature]) & ((labels > 0) | (against is None))
        column, inside = values[kept, row.feature], labels[kept] == 1
        expected = roc_auc_score(inside, column), column[inside].mean(), column[~inside].mean()
        assert (row.auroc, row.mean_in, row.mean_out) == pytest.approx(expected)
        assert row.direction == ("up" if expected[0] > 0.5 else "down")


def test_rows_are_matched_by_id(blobs):
    table = srmvec.markers(blobs.result, {"a": blobs.views["a"][:9:-1]}, n_markers=1)
    raised = table[table["direction"] == "up"]
    assert (raised["feature"].tolist(), set(raised["auroc"])) == (list("xyz"), {1})


def test_depth_does_not_make_every_count_a_marker():
    truth, rng = np.arange(80) % 2, np.random.default_rng(0)
    counts = rng.poisson((20 + 60 * np.eye(2, 30)[truth]) * (1 + 3 * truth[:, None]))
    result = srmvec.cluster(counts, scaling="counts", centers=[0, 1])
    for normalize, expected in ((True, False), (False, True)):
        table = srmvec.markers(result, counts, cluster=1, n_markers=None, normalize=normalize)
        assert ((table["auroc"] > 0.95).sum() > 20) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "W"}, r"no cluster 'W': choose by name or number from \['X'"),
        ({"against": 1}, "needs another cluster"),
        ({"views": np.ones((5, 2))}, "5 rows and the result has 90"),
        ({"views": pd.DataFrame([[1.0]], ["other"])}, "none of the result's IDs"),
    ],
)
def test_errors_name_their_cause(blobs, options, message):
    with pytest.raises(ValueError, match=message):
        srmvec.markers(blobs.result, **{"views": blobs.views} | options)


def test_the_heat_map_has_a_marker_for_each_cluster_and_view(blobs):
    ax = srmvec.plot.markers(blobs.result, blobs.views, n_markers=1, ax=Figure().subplots())
    assert [x.get_text() for x in ax.get_yticklabels()][2:4] == ["a: z", "b: x"]
    assert np.array_equal(ax.images[0].get_array() == 1, np.tile(np.eye(3), (2, 1)))


def test_the_map_takes_coordinates_colours_and_names(blobs):
    places, color = blobs.views["a"][["x", "y"]], pd.Series(blobs.truth, blobs.ids)
    for given in (color, color.map({0: "$\\bad$", 1: "_b"})):
        ax = Figure().subplots()
        srmvec.plot.embedding(blobs.result, coordinates=places[::-1], color=given[::-1], ax=ax)
        ax.figure.draw_without_rendering()
        sure, *_, centers = ax.collections
        assert np.array_equal(centers.get_offsets(), places.iloc[blobs.result.centers])
        is_first = sure.get_offsets()[:, 0] > 3.5
        assert len(np.unique(sure.get_facecolors()[is_first], axis=0)) == 1
        assert len(np.unique(sure.get_facecolors(), axis=0)) == 3
    with pytest.raises(ValueError, match="two columns"):
        srmvec.plot.embedding(blobs.result, coordinates=blobs.views["a"])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_free_text_gives_words_and_its_embedding_gives_nothing(blobs, make):
    texts = [f"My {('bill', 'flight', 'song')[k]} number {i}" for i, k in enumerate(blobs.truth)]
    columns = {"text": texts, "vector": blobs.views["a"].to_numpy().tolist()}
    result = srmvec.cluster(make(columns), centers=[0, 1, 2])
    table = srmvec.markers(result, make(columns))
    assert table["feature"].tolist() == ["bill", "flight", "song"]
    assert set(table["view"]) == {"text"} and set(table["mean_in"]) == {1}
    new = make({name: cells[1:2] for name, cells in columns.items()})
    assert srmvec.predict(result, new).labels.tolist() == [1]
    with pytest.raises(TypeError, match="free text cannot be clustered"):
        srmvec.cluster(make({"text": texts}))


def test_a_batch_makes_no_marker():
    rng, truth = np.random.default_rng(0), np.arange(200) % 2
    batch = rng.random(200) < 0.2 + 0.6 * truth
    values = 9 * np.eye(2, 4)[truth] + rng.normal(size=(200, 4))
    result = srmvec.cluster(values, batch=batch, centers=[0, 1])
    shifted = np.column_stack([values[:, 1], values[:, 3] + 10 * batch])
    table = srmvec.markers(result, shifted, cluster=1)
    assert roc_auc_score(result.labels, shifted[:, 1]) > 0.7
    assert table["auroc"].tolist() == pytest.approx([1, 0.5], abs=0.1)


def test_the_heat_map_of_objects_is_ordered_by_cluster(blobs):
    metadata = pd.DataFrame({"kind": np.array(["$\\bad$", "_b", "c"])[blobs.truth]}, blobs.ids)
    ax = Figure().subplots()
    srmvec.plot.heatmap(blobs.result, blobs.views, metadata=metadata[::-1], n_markers=1, ax=ax)
    ax.figure.draw_without_rendering()
    clusters, _, kinds, first, _ = (image.get_array() for image in ax.images)
    labels = [0] * 30 + [1] * 30 + [2] * 30
    for bar in clusters, kinds:
        assert pd.Series(map(tuple, bar[0])).factorize()[0].tolist() == labels
    assert first.argmax(axis=0).tolist() == labels


def test_the_map_keeps_groups_together():
    rng, truth = np.random.default_rng(0), np.arange(600) % 30
    z = np.eye(30)[truth] + 0.05 * rng.normal(size=(600, 30))
    points = layout(z / np.linalg.norm(z, axis=1, keepdims=True), rng)
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)[:, 1:11]
    assert (truth[nearest] == truth[:, None]).mean() > 0.95


def counts_of_two_depths(mean=2):
    """Two kinds, of which the second has four times the first five genes and is read deeper."""
    rng = np.random.default_rng(0)
    truth = np.arange(400) % 2
    rates = np.tile(mean * rng.lognormal(0, 0.8, 200), (2, 1))
    rates[1, :5] *= 4
    depth = (1 + 3 * truth) * rng.lognormal(0, 0.3, 400)
    return rng.poisson(rates[truth] * depth[:, None]) * 1.0, truth


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("fractions", [0, 0.05, 1])
def test_counts_are_judged_by_their_values_whatever_was_clustered(store, fractions):
    counts, truth = counts_of_two_depths()
    rng = np.random.default_rng(1)
    counts *= 1 + 0.1 * rng.random(counts.shape) * (rng.random(counts.shape) < fractions)
    result = srmvec.cluster(9 * np.eye(2)[truth] + rng.normal(size=(400, 2)), centers=[0, 1])
    table = srmvec.markers(result, {"genes": store(counts)}, cluster=1, n_markers=None)
    assert set(table["feature"][table["auroc"] > 0.75]) == set(range(5))


@pytest.mark.parametrize("scale", ["counts", "log1p", "log10p", "log2"])
def test_a_fourfold_change_is_two_on_any_scale(scale):
    counts, truth = counts_of_two_depths(200 if scale == "log2" else 2)
    shares = counts / counts.sum(axis=1, keepdims=True)
    values = {"counts": counts, "log1p": np.log1p(1e4 * shares), "log2": np.log2(1 + 1e6 * shares)}
    values["log10p"] = np.log10(1 + 1e4 * shares)
    table = srmvec.markers(truth, values[scale], cluster=1, n_markers=5).query("direction == 'up'")
    assert table["log2_fold_change"].tolist() == pytest.approx([2] * 5, abs=0.35)


def test_signed_values_have_no_fold_change(blobs):
    assert srmvec.markers(blobs.result, blobs.views)["log2_fold_change"].isna().all()


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_rarely_detected_features_give_way_to_others(store):
    values = np.zeros((40, 3))
    values[:4, 0] = 1  # in a fifth of the first cluster alone
    values[[*range(10), *range(20, 28)], 1] = 1
    labels = np.arange(40) // 20
    columns = ["feature", "fraction_in", "fraction_out", "log2_fold_change"]
    for least, expected in ((0.2, [0, 0.2, 0, np.inf]), (0.3, [1, 0.5, 0.4, np.log2(1.25)])):
        table = srmvec.markers(labels, store(values), n_markers=1, min_fraction=least)
        assert table[columns].iloc[0].tolist() == pytest.approx(expected)
        assert table["feature"].iloc[1] == expected[0], "lowered in the other cluster"
    with pytest.raises(ValueError, match="min_fraction"):
        srmvec.markers(labels, values, min_fraction=10)


@pytest.mark.parametrize(
    "words",
    [("किताब", "पानी"), ("می\u200cروم", "کتاب"), ("caf\u00e9", "don't"), ("மருந்து", "பள்ளி")],
)
def test_words_keep_their_marks(words):
    labels = np.arange(40) % 2
    texts = [f"{words[k]} and some more {i}" for i, k in enumerate(labels)]
    texts[::4] = [unicodedata.normalize("NFD", text) for text in texts[::4]]
    table = srmvec.markers(labels, pd.DataFrame({"text": texts, "x": np.ones(40)}))
    assert table[["feature", "mean_in"]].to_numpy().tolist() == [[word, 1] for word in words]


def test_a_prediction_is_described_by_its_ids(blobs):
    placed = srmvec.predict(blobs.result, {name: view[60:] for name, view in blobs.views.items()})
    table = srmvec.markers(placed, blobs.views["a"][::-1], n_markers=1).query("direction == 'up'")
    assert table[["name", "feature"]].to_numpy().tolist() == [["X", "x"], ["Y", "y"], ["Z", "z"]]
    row = srmvec.compare(placed, pd.Series(blobs.truth, blobs.ids)[::-1]).iloc[0]
    assert (row["n_objects"], row["score"]) == pytest.approx((30, 1))


@pytest.mark.parametrize(("code", "missing"), [(-999, None), (42, 42), ("lod", "lod")])
def test_codes_for_a_missing_value_are_not_compared(code, missing):
    rng, truth = np.random.default_rng(0), np.arange(150) % 3
    table = pd.DataFrame(6 * np.eye(3, 6)[truth] + rng.normal(size=(150, 6))).add_prefix("m")
    is_known = rng.random(table.shape) > 0.08
    coded = table.where(is_known, code)
    result = srmvec.cluster(coded, missing=missing)
    expected = srmvec.markers(result, table.where(is_known))
    pd.testing.assert_frame_equal(srmvec.markers(result, coded), expected, atol=1e-5)


def test_intensities_that_were_not_detected_still_mark_a_cluster():
    rng, truth = np.random.default_rng(0), np.arange(90) % 3
    x = rng.normal(25, 1, (90, 200)) * (rng.random((90, 200)) > 0.1)
    x[:, 7] = rng.normal(25, 1, 90) * (truth == 1)
    assert "0 is read as no value" in srmvec.cluster(x).summary()
    best = srmvec.markers(truth, x, cluster=1).iloc[0]
    assert (best["feature"], best["auroc"], best["fraction_out"]) == (7, 1, 0)
