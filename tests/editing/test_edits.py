from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import srmvec
from srmvec.io import load, save
from srmvec.metrics import ari

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="module")
def overlapping(blobs):
    views, truth = blobs([70, 60, 50, 40, 40], widths=(8, 8), gap=0.9)
    return srmvec.cluster(views, n_clusters=5), views, truth


@pytest.fixture(scope="module")
def apart(blobs):
    views, truth = blobs([60, 50, 40, 30], gap=1.5)
    return srmvec.cluster(views), views, truth


def assert_whole(result, views, path):
    """It is consistent, and saves, loads and predicts."""
    u = result.n_clusters
    assert_array_equal(result.labels[result.centers], np.arange(u))
    assert_array_equal(result.chart.centers, result.centers)
    assert_allclose(result.partition.masses.sum(axis=1), 1)
    assert result.valleys.shape == (u, u) and result.linkage.shape == (u - 1, 4)
    assert result.stability.shape == (u,)
    save(result, path / "edited.srmvec")
    loaded = load(path / "edited.srmvec")
    assert loaded.summary() == result.summary() and loaded.edits == result.edits
    assert loaded.to_frame().equals(result.to_frame())
    assert np.mean(srmvec.predict(loaded, views).labels == result.labels) > 0.85


def test_renaming_changes_only_the_names(apart, tmp_path):
    result, views, _ = apart
    named = result.rename({2: "B", 0: "T"}).rename({"B": "T", "T": "B"})
    assert named.cluster_names.tolist() == ["B", None, "T", None]
    assert_array_equal(named.partition.masses, result.partition.masses)
    assert named.chart.clear_gap and result.edits == ()
    assert "Edit 1: Named cluster 2 'B' and 0 'T'." in named.summary()
    assert srmvec.predict(named, views).cluster_names[2] == "T"
    assert named.rename({0: None, 2: None}).partition.cluster_names is None
    assert_whole(named, views, tmp_path)


def test_merging_is_the_coarsening_of_the_masses(overlapping, tmp_path):
    result, views, _ = overlapping
    merged = result.rename({1: "a", 3: "b", 4: "c"}).merge(["b", 1])
    sets = [set(np.flatnonzero(row)) for row in merged.partition.focal_sets]
    expected = np.zeros(merged.partition.masses.shape)
    for members, mass in zip(result.partition.focal_sets, result.partition.masses.T, strict=True):
        expected[:, sets.index(set(np.array([0, 1, 2, 1, 3])[members]))] += mass
    assert_allclose(merged.partition.masses, expected)
    assert merged.cluster_names.tolist() == [None, "a + b", None, "c"]
    assert merged.chart.clear_gap is None
    assert_whole(merged, views, tmp_path)


def test_dividing_leaves_the_other_clusters_as_they_are(overlapping, tmp_path):
    result, views, _ = overlapping
    divided = result.subdivide(1, n_clusters=3)
    inside = result.labels == 1
    assert_array_equal(divided.labels[~inside], result.labels[~inside])
    assert set(divided.labels[inside]) == {1, 5, 6}
    before, after = (each.partition.pignistic[~inside] for each in (result, divided))
    assert ((before > 0.05).sum(axis=1) > 1).any()
    assert_allclose(after[:, [0, 2, 3, 4]], before[:, [0, 2, 3, 4]])
    assert_whole(divided, views, tmp_path)

    again = divided.merge([1, 5, 6])
    others = np.delete(np.arange(len(inside)), divided.centers)
    assert_allclose(again.partition.plausibility[others], result.partition.plausibility[others])


def test_the_evidence_is_of_the_edited_clusters(apart):
    result, _, truth = apart
    sliced = result.subdivide(0, n_clusters=2)
    assert (result.evidence, sliced.evidence) == ("distinct", "partial")
    assert sliced.valleys[0, 4] > 0.05 and sliced.stability[4] < result.stability[0]
    assert sliced.linkage[0, :2].tolist() == [0, 4] and sliced.chart.imposed
    one = result.merge(range(4))
    assert one.evidence == "none"
    restored = one.subdivide(0)
    assert ari(truth, restored.labels) == 1 and restored.evidence == "distinct"
    assert (np.diff(np.bincount(restored.labels)) < 0).all()
    with pytest.warns(UserWarning, match="left whole"):
        assert result.subdivide(0) is result


def test_given_centres_are_rows_of_the_whole(apart):
    result = apart[0]
    rows = [result.centers[1], result.centers[3]]
    assert set(rows) < set(result.merge([1, 3]).subdivide(1, centers=rows).centers)
    with pytest.raises(ValueError, match="not in the cluster"):
        result.subdivide(1, centers=rows)


@pytest.mark.parametrize("options", [{"preset": "paper"}, {"max_landmarks": 100}, {"batch": 0}])
def test_any_fit_can_be_edited(options, blobs, tmp_path):
    views, truth = blobs([90, 80, 70], gap=1.5)
    views[0][:10] = np.nan
    batch = {"batch": np.arange(240) % 2} if "batch" in options else {}
    result = srmvec.cluster(views, n_clusters=3, **options | batch)
    edited = result.merge([0, 2]).subdivide(0, n_clusters=2)
    assert ari(truth, edited.labels) > 0.95
    assert edited.partition.ignorance[:10].min() > 0
    save(edited, tmp_path / "a")
    assert ari(truth, srmvec.predict(load(tmp_path / "a"), views, **batch).labels) > 0.95


def test_a_precomputed_result_can_be_edited(apart, tmp_path):
    graph = apart[0].affinity.graph
    result = srmvec.cluster(graph, precomputed="affinity", n_clusters=4)
    save(result.merge([0, 1]).subdivide(0, n_clusters=2), tmp_path / "a")
    assert ari(result.labels, load(tmp_path / "a").labels) == 1
    assert np.isnan(result.partition.novelty).all()


@pytest.mark.filterwarnings("ignore:the edited clusters break")  # version 2 has a cannot_link
@pytest.mark.parametrize("version", [1, 2, 3])
def test_older_files_can_be_edited_and_have_novelty(version, tmp_path):
    result = load(DATA / f"version{version}.srmvec")
    novelty = result.partition.novelty
    assert novelty.min() == 0 and 0.9 < novelty.max() < 1
    edited = result.merge([1, 2]).subdivide(1, n_clusters=2).rename({1: "x"})
    save(edited, tmp_path / "a")
    loaded = load(tmp_path / "a")
    assert ari(result.labels, loaded.labels) > 0.85 and loaded.cluster_names[1] == "x"
    assert_array_equal(loaded.partition.novelty, novelty)


def test_pairs_stay_together_when_their_cluster_is_divided(apart):
    _, views, truth = apart
    pairs = np.flatnonzero(truth == 0)[:20].reshape(-1, 2)
    result = srmvec.cluster(views, must_link=pairs)
    k = result.labels[pairs[0, 0]]
    assert np.equal(*result.subdivide(k, n_clusters=3).labels[pairs].T).all()
    part = result.split(k, n_clusters=3)
    assert np.equal(*part.labels[np.searchsorted(part.ids, pairs)].T).all()


def test_labels_follow_their_cluster(apart, tmp_path):
    _, views, truth = apart
    rows = [np.flatnonzero(truth == k)[:3] for k in range(3)]
    known = {row: "abc"[k] for k in range(3) for row in rows[k].tolist()}
    del known[rows[0][0]]
    edited = srmvec.cluster(views, known=known).rename({"c": "z"}).merge(["a", "b"])
    assert edited.at(3).cluster_names.tolist() == ["a + b", "z", None]

    with pytest.warns(UserWarning, match="2 object.* are kept with the others"):
        divided = edited.subdivide("a + b", n_clusters=2)
    assert set(divided.labels[[*rows[0][1:], *rows[1]]]) == {0}
    assert (divided.labels[truth == 0] == 3).sum() == 58
    assert "contradict (2)" in divided.summary()
    assert_whole(divided, views, tmp_path)
    assert ari(truth, edited.subdivide(0, n_clusters=2, known=None).labels) == 1


def test_a_cluster_that_is_all_labelled_can_still_be_divided(apart):
    _, views, truth = apart
    result = srmvec.cluster(views, known=list(np.array(["a", "a", "b", "c"])[truth]))
    with pytest.warns(UserWarning, match="label is taken from 50"):
        assert ari(truth, result.subdivide("a", n_clusters=2).labels) == 1


def test_a_merge_overrules_a_pair(apart):
    result, views, _ = apart
    result = srmvec.cluster(views, cannot_link=[result.centers[:2]])
    with pytest.warns(UserWarning, match="break 1 given pair"):
        result.merge(result.labels[apart[0].centers[:2]])


@pytest.mark.parametrize(
    ("edit", "error", "words"),
    [
        (lambda r: r.merge([1, 1]), ValueError, "two or more different"),
        (lambda r: r.merge(1), TypeError, "must list"),
        (lambda r: r.merge([0, 4]), ValueError, "no cluster 4"),
        (lambda r: r.subdivide("B"), ValueError, "no cluster 'B'"),
        (lambda r: r.rename(["a"]), TypeError, "must be a dict"),
        (lambda r: r.rename({0: 1}), TypeError, "must be text"),
        (lambda r: r.rename({0: " "}), ValueError, "blank"),
        (lambda r: r.rename({0: "a", 2: "a"}), ValueError, "0 and 2 would both"),
    ],
)
def test_slips_are_named(edit, error, words, apart):
    with pytest.raises(error, match=words):
        edit(apart[0])


@pytest.mark.parametrize("kind", [int, float, str])
def test_clusters_whose_names_are_numbers_go_by_what_the_summary_shows(kind):
    truth = np.arange(120) % 4
    x = 9 * np.eye(4)[truth] + np.random.default_rng(0).normal(size=(120, 4))
    result = srmvec.cluster(x, known={row: kind(row + 1) for row in range(3)})
    shown = [*(str(kind(k)) for k in (1, 2, 3)), "cluster 3"]
    assert result.to_frame()["answer"][:4].tolist() == shown
    assert "cluster 3 " in result.summary()
    assert result.merge([1, 2]).labels[:4].tolist() == [0, 0, 1, 2]
    assert result.merge([3, "cluster 3"]).labels[:4].tolist() == [0, 1, 2, 2]
    with pytest.raises(ValueError, match="no cluster 0"):
        result.merge([0, 1])
