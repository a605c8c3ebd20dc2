import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse as sp
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import srmvec
from srmvec import SRMVEC
from srmvec._annotations import ARGUMENTS

TRUTH = np.arange(90) % 3
X = np.tile(6 * np.eye(3)[TRUTH], 2) + np.random.default_rng(0).normal(size=(90, 6))
VIEWS = [X[:, :3], X[:, 3:]]
FRAME = pd.DataFrame(X, columns=list("abcdef"), index=[f"o{i}" for i in range(90)])
HALVES = [slice(3), slice(3, None)]


# These two take whatever has predict_proba for a classifier, and read its classifier tags, which
# a clusterer does not have. The test after them covers the same ground.
NEED_A_CLASSIFIER = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"], "assumes a classifier"
)


@parametrize_with_checks([SRMVEC(n_threads=1)], expected_failed_checks=lambda _: NEED_A_CLASSIFIER)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("container", [sp.csr_array, sp.csr_matrix])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dok", "lil", "bsr", "dia"])
def test_every_sparse_format_fits_and_predicts(container, layout):
    matrix = container(X).asformat(layout)
    model = SRMVEC(3, column_groups=HALVES).fit(matrix)
    assert srmvec.metrics.accuracy(TRUTH, model.predict(matrix)) == 1
    assert model.predict_proba(matrix).shape == (90, 3)


@pytest.mark.parametrize(
    ("data", "groups"),
    [
        (VIEWS, None),
        ({"left": VIEWS[0], "right": VIEWS[1]}, None),
        (X, HALVES),
        (X.tolist(), [range(3), (-3, -2, -1)]),
        (sp.coo_array(X), [[0, 1, 2], np.arange(6) > 2]),
        (FRAME.assign(note="text"), {"left": list("abc"), "right": FRAME.columns[3:]}),
        (FRAME.set_axis([7] * 90), HALVES),
        (FRAME, [slice("a", "c"), slice("d", "f")]),
        (pl.from_pandas(FRAME), [list("abc"), slice(3, None)]),
        (pa.table(FRAME.reset_index(drop=True)), [list("abc"), slice(3, None)]),
    ],
)
def test_every_form_of_input_gives_the_functions_result(data, groups):
    expected = srmvec.cluster(VIEWS)
    model = SRMVEC(column_groups=groups)
    assert np.array_equal(model.fit_predict(data), expected.labels)
    assert model.n_clusters_ == 3
    assert np.array_equal(model.center_indices_, expected.centers)
    np.testing.assert_allclose(model.view_weights_, expected.view_weights, atol=1e-5)
    placed = srmvec.predict(expected, VIEWS)
    assert np.array_equal(model.predict(data), placed.labels)
    np.testing.assert_allclose(
        model.predict_proba(data), placed.plausibility_probability, atol=1e-4
    )


def test_a_frame_keeps_its_ids_and_a_dict_names_the_views():
    result = SRMVEC(column_groups={"left": ["a", "b"], "right": ["f"]}).fit(FRAME).result_
    assert result.ids.tolist() == FRAME.index.tolist()
    assert result.affinity.view_names == ("left", "right")


def test_a_cloned_pipeline_fits_with_its_options_and_survives_pickling():
    model = SRMVEC(3, column_groups=HALVES, focal_sets="singletons", view_weights=[3, 1])
    pipeline = clone(make_pipeline(StandardScaler(), model)).fit(X[:60])
    pipeline = pickle.loads(pickle.dumps(pipeline))
    assert srmvec.metrics.accuracy(TRUTH[60:], pipeline.predict(X[60:])) == 1
    assert pipeline[-1].view_weights_ == pytest.approx([0.75, 0.25])
    assert len(pipeline[-1].result_.partition.focal_sets) == 5


def test_defaults_are_those_of_the_functions():
    parameters = inspect.signature(srmvec.cluster).parameters
    not_options = {"views", "precomputed", *ARGUMENTS}
    defaults = {name: parameters[name].default for name in parameters.keys() - not_options}
    assert SRMVEC().get_params() == defaults | {"column_groups": None}


@pytest.mark.parametrize("state", [None, np.random.default_rng(0), np.random.RandomState(0)])
def test_the_seed_that_was_drawn_repeats_the_fit(state):
    model = clone(SRMVEC(random_state=state)).fit(X)
    again = SRMVEC(random_state=model.result_.options["random_state"]).fit(X)
    assert np.array_equal(model.result_.partition.masses, again.result_.partition.masses)


def test_a_series_goes_by_position_unless_it_has_the_objects_ids():
    names = np.array(["a", "b", "c"])[TRUTH]
    known = pd.Series(names, FRAME.index).where(np.arange(90) < 9)
    numbered = known.set_axis(np.arange(90)[::-1])  # as after train_test_split
    for data, given in (X, numbered), (X, known), (FRAME, numbered), (FRAME, known[::-1]):
        model = SRMVEC(3).fit(data, known=given)
        assert model.result_.cluster_names[model.labels_].tolist() == names.tolist()


def test_covariates_go_by_position_in_fit_and_predict():
    stress = pd.DataFrame({"stress": np.random.default_rng(1).random(90)}, np.arange(90)[::-1])
    model = SRMVEC().fit(X + 40 * stress.to_numpy(), covariates=stress)
    assert srmvec.metrics.accuracy(TRUTH, model.labels_) == 1
    assert np.array_equal(model.predict(X, covariates=0 * stress), model.labels_)


def test_places_and_links_reach_the_fit():
    places = np.column_stack([9 * TRUTH + np.arange(90) / 45, np.arange(90) % 7])
    for given in {"spatial": places}, {"links": sp.eye_array(90, k=3)}:
        assert SRMVEC().fit(X, **given).result_.affinity.link_say > 0


def test_refitting_on_views_forgets_the_matrix():
    model = SRMVEC().fit(FRAME).fit(VIEWS)
    assert not hasattr(model, "n_features_in_")
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize(
    ("data", "groups", "message"),
    [
        (VIEWS, HALVES, "already views"),
        (X, "abc", "list or dict"),
        (X, [0, 1], r"column_groups\[0\].*must be a slice or a list"),
        (X, [[0], [6]], r"column_groups\[1\].*6 columns"),
        (X, [slice(6, 9)], r"has shape \(\d+, 0\)"),
        (X, [[]], r"has shape \(\d+, 0\)"),
        (X, [["a"]], r"column_groups\[0\].*only supported for dataframes"),
        (FRAME, {"left": ["a", "z"]}, r"'left'.*\['z'\]"),
        (FRAME, [["a", 1]], r"column_groups\[0\].*No valid specification"),
    ],
)
def test_bad_column_groups_are_named(data, groups, message):
    with pytest.raises((ValueError, TypeError), match=message):
        SRMVEC(column_groups=groups).fit(data)


@pytest.mark.parametrize("options", [{}, {"preset": "paper", "alpha": 0.5, "beta": 0}])
def test_the_greatest_probability_is_that_of_the_label(options):
    old, new = np.random.default_rng(0).normal(size=(2, 200, 4))
    model = srmvec.SRMVEC(6, **options).fit(old)
    np.testing.assert_array_equal(model.predict_proba(new).argmax(axis=1), model.predict(new))
