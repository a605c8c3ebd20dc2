"""Clustering with labels and constraints that the user already has."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import srmvec
from srmvec._constraints import check_constraints
from srmvec._constraints.clusters import _assigned
from srmvec.metrics import ari


def labels_of(truth, classes, each=3):
    return {int(row): f"type {k}" for k in classes for row in np.flatnonzero(truth == k)[:each]}


@pytest.fixture(scope="module")
def data(blobs):
    return blobs([60] * 4)


def test_names_reach_frames_predictions_plots_and_files(data, tmp_path):
    views, truth = data
    result = srmvec.cluster(views, known=labels_of(truth, [1, 3]))
    assert result.cluster_names.tolist() == ["type 1", "type 3", None, None]
    assert ari(truth, result.labels) > 0.97
    assert np.mean(result.to_frame()["name"][truth == 3] == "type 3") > 0.97
    assert "type 1" in result.summary()
    srmvec.io.save(result, tmp_path / "result")
    loaded = srmvec.io.load(tmp_path / "result")
    answers = srmvec.predict(loaded, views).to_frame()["answer"]
    assert np.mean(answers[truth == 1] == "type 1") > 0.9
    assert loaded.at(5).cluster_names.tolist() == ["type 1", "type 3", None, None, None]
    assert len(loaded.split("type 3").labels) == (result.labels == 1).sum()


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, ""])
def test_a_series_with_blanks_is_matched_by_id(data, blank):
    views, truth = data
    ids = [f"cell{i}" for i in range(240)]
    given = {ids[row]: name for row, name in labels_of(truth, range(4)).items()}
    series = pd.Series([given.get(key, blank) for key in ids], ids, dtype=object)[::-1]
    frames = [pd.DataFrame(view, ids) for view in views]
    first, second = (srmvec.cluster(frames, known=known) for known in (given, series))
    np.testing.assert_array_equal(first.partition.masses, second.partition.masses)
    assert np.mean(first.labels == truth) > 0.97


def test_labels_join_what_the_data_keep_apart(data):
    views, truth = data
    known = {row: "odd" if truth[row] % 2 else "even" for row in labels_of(truth, range(4))}
    result = srmvec.cluster(views, known=known)
    assert (result.n_clusters, result.levels[0]) == (2, 2)
    assert ari(truth % 2, result.labels) > 0.95


@pytest.mark.filterwarnings("ignore:views .* agree no better")
def test_knowledge_chooses_between_views_that_differ(blobs):
    views, truths = zip(*(blobs([100] * 3, widths=[20], seed=seed) for seed in (1, 2)), strict=True)
    for s, truth in enumerate(truths):
        result = srmvec.cluster([own for (own,) in views], known=labels_of(truth, range(3), 6))
        assert result.view_weights[s] > 0.8
        assert np.mean(result.labels == truth) > 0.9


def test_a_label_that_the_data_contradict_is_kept_and_reported(data):
    views, truth = data
    wrong = int(np.flatnonzero(truth == 0)[10])
    with pytest.warns(UserWarning, match=f"contradict 1 known label.*row {wrong}$"):
        result = srmvec.cluster(views, known=labels_of(truth, range(4)) | {wrong: "type 2"})
    assert result.labels[wrong] == 2 and f"row {wrong}" in result.summary()
    assert np.mean(result.labels == truth) > 0.97


def test_constraints_are_met_and_choose_the_level():
    rng, truth = np.random.default_rng(0), np.arange(360) % 6
    means = 1.5 * rng.normal(size=(2, 30)).repeat(3, axis=0) + 0.8 * rng.normal(size=(6, 30))
    affinity = srmvec.learn_affinity(means[truth] + rng.normal(size=(360, 30)))
    pairs = rng.permutation(360)[:160].reshape(-1, 2)
    for wanted in (truth, truth // 3):
        same = wanted[pairs[:, 0]] == wanted[pairs[:, 1]]
        result = srmvec.cluster(affinity, must_link=pairs[same], cannot_link=pairs[~same])
        np.testing.assert_array_equal(
            result.labels[pairs[:, 0]] == result.labels[pairs[:, 1]], same
        )
        assert ari(wanted, result.labels) > 0.9


def test_pairs_that_the_count_cannot_keep_apart_are_refused(data):
    with pytest.raises(ValueError, match="cannot_link= apart in 2"):
        srmvec.cluster(data[0], n_clusters=2, cannot_link=[(0, 1), (1, 2), (0, 2)])


def test_the_count_rises_until_the_pairs_can_be_kept_apart(data):
    result = srmvec.cluster(data[0], cannot_link=list(combinations(range(7), 2)))
    assert len(set(result.labels[:7])) == 7


@pytest.mark.parametrize("seed", range(20))
def test_the_assignment_is_the_likeliest_that_meets_every_pair(seed):
    rng = np.random.default_rng(seed)
    memberships = rng.dirichlet(np.ones(3), 6)
    cannot = rng.permutation(list(combinations(range(6), 2)))[:10]
    constraints = check_constraints(None, None, cannot, 6, None)
    fixed = _assigned(constraints, np.arange(6), memberships)
    every = np.array(list(product(range(3), repeat=6)))
    allowed = every[(every[:, cannot[:, 0]] != every[:, cannot[:, 1]]).all(axis=1)]
    if len(allowed):
        best = allowed[memberships[np.arange(6), allowed].prod(axis=1).argmax()]
        assert fixed.tolist() == np.where(np.isin(range(6), cannot), best, -1).tolist()
    else:
        assert fixed is None


def test_labels_have_one_spelling_and_minus_one_is_none(data):
    views, truth = data
    known = [-1] * len(truth)
    for turn, (row, name) in enumerate(labels_of(truth, range(4)).items()):
        known[row] = f" {name.upper()}" if turn % 3 == 0 else name
    result = srmvec.cluster(views, known=known)
    assert result.cluster_names.tolist() == [f"type {k}" for k in range(4)]
    assert np.mean(result.labels == truth) > 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"must_link": [(1, 2), (2, 3)], "cannot_link": [(1, 3)]},
            r"\(1, 3\), but 1 with 2 with 3 must",
        ),
        ({"known": {1: "a", 2: "a"}, "cannot_link": [(1, 2)]}, "1 with the label 'a' with 2"),
        (
            {"known": {1: "a", 2: "b"}, "must_link": [(1, 2)]},
            "'a' with 1 with 2 with the label 'b'",
        ),
        ({"cannot_link": [(4, 4)]}, "one object"),
        ({"known": {240: "a"}}, "240, which is none of the objects"),
        ({"known": {1: "a", 2: "b"}, "n_clusters": 1}, "2 classes are known"),
        ({"known": {1: "a"}, "centers": [0, 1]}, "not both"),
        ({"must_link": (4, 9)}, "must list pairs"),
        ({"known": ["a", "b"]}, "for each of the 240 objects"),
    ],
)
def test_faulty_knowledge_is_named(data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        srmvec.cluster(data[0], **options)


def test_questions_reach_the_classes_that_have_no_label(data):
    views, truth = data
    assert sorted(truth[srmvec.cluster(views).questions(4)]) == [0, 1, 2, 3]
    known = labels_of(truth, [0, 1])
    result = srmvec.cluster(views, known=known)
    assert sorted(truth[result.questions(2)]) == [2, 3]
    assert sorted([*result.questions(1000), *known]) == list(range(240))


def test_labels_on_objects_that_are_no_landmarks(data):
    views, truth = data
    known = labels_of(truth, range(4))
    result = srmvec.cluster(views, known=known, max_landmarks=100)
    assert not np.isin(list(known), result.chart.ranking).all()
    assert np.mean(result.labels == truth) > 0.95


def test_the_estimator_takes_knowledge_and_ignores_y(data):
    views, truth = data
    model = srmvec.SRMVEC().fit(views, truth[::-1], known=labels_of(truth, range(4)))
    assert np.mean(model.labels_ == truth) > 0.97
    assert srmvec.SRMVEC().fit(views, truth).result_.cluster_names.tolist() == [None] * 4


@pytest.mark.filterwarnings("ignore:the data contradict")
def test_every_level_has_room_for_the_known_classes(data):
    views, _ = data
    result = srmvec.cluster(views, known={row: f"class {row}" for row in range(6)})
    assert min(result.levels) >= 6
