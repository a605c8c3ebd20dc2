"""Options are declared once, checked alike everywhere, and remembered by every later step."""

import copy
import inspect
import pickle

import numpy as np
import pytest

import srmvec
from srmvec._params import DEFAULTS, SPECS, STEPS, options_of

OPTIONS = {
    "scaling": ["standard", "standard"],
    "view_weights": [1, 3],
    "n_neighbors": 12,
    "alpha": 0.2,
    "max_sample": None,
    "random_state": 7,
    "min_cluster_size": 20,
    "support": "graph",
    "focal_sets": "singletons",
    "max_iter": 500,
    "tol": 1e-3,
}


@pytest.fixture(scope="module")
def data(blobs):
    return blobs([70, 70, 70, 8], gap=2)


@pytest.fixture(scope="module")
def result(data):
    return srmvec.cluster(data[0], **OPTIONS)


def saved_and_loaded(result, folder):
    srmvec.io.save(result, folder / "result.srmvec")
    return srmvec.io.load(folder / "result.srmvec")


LATER_STEPS = {
    "at": lambda result, views, folder: result.at(None),
    "update": lambda result, views, folder: srmvec.update(result, views),
    "rename": lambda result, views, folder: result.rename({0: "first"}),
    "merge": lambda result, views, folder: result.merge([0, 1]),
    "split": lambda result, views, folder: result.merge([0, 1]).split(0),
    "subdivide": lambda result, views, folder: result.merge([0, 1]).subdivide(0),
    "load": lambda result, views, folder: saved_and_loaded(result, folder),
}


@pytest.mark.parametrize("step", LATER_STEPS)
def test_every_later_step_keeps_every_option(result, data, step, tmp_path):
    later = LATER_STEPS[step](result, data[0], tmp_path)
    assert later.options == {"preset": "default", **OPTIONS}
    assert np.bincount(later.at(None).labels).min() >= 20
    assert len(later.at(3).partition.focal_sets) == 5


@pytest.mark.parametrize(
    ("given", "kept"), [(np.nan, ["nan"]), (99, [99]), ([np.nan, "n.d."], ["nan", "n.d."])]
)
def test_missing_value_codes_are_saved(data, given, kept, tmp_path):
    result = srmvec.cluster(data[0], missing=given)
    assert saved_and_loaded(result, tmp_path).options["missing"] == kept


def test_an_affinity_keeps_only_the_options_of_the_graph(result):
    again = srmvec.cluster(result.affinity)
    assert again.options.keys() == {"preset", *OPTIONS} & set(options_of("graph"))


def test_listed_focal_sets_last_as_long_as_their_clusters(data, tmp_path):
    result = srmvec.cluster(data[0], n_clusters=4, focal_sets=[(0, 3)])
    again = saved_and_loaded(result, tmp_path).at(4, tol=1e-3)
    np.testing.assert_array_equal(again.partition.focal_sets, result.partition.focal_sets)
    assert result.at(2).n_clusters == 2


def test_constraints_are_added_to_and_dropped_by_kind(data):
    views, truth = data
    a, b, c = (np.flatnonzero(truth == k).tolist() for k in range(3))
    result = srmvec.cluster(views, known={a[0]: "A"}, must_link=[(a[1], b[1])])
    more = result.at(3, known={c[0]: "C"}, must_link=[(b[2], c[2])])
    assert more.cluster_names.tolist() == ["A", "C", None]
    assert more.labels[a[1]] == more.labels[b[1]] and more.labels[b[2]] == more.labels[c[2]]
    unlabelled = more.at(3, known=None)
    assert unlabelled.cluster_names.tolist() == [None] * 3
    assert unlabelled.labels[a[1]] == unlabelled.labels[b[1]]
    with pytest.raises(ValueError, match="must go together"):
        result.at(3, cannot_link=[(a[1], b[1])])


@pytest.mark.parametrize("make", [lambda: None, np.random.default_rng, np.random.RandomState])
def test_a_fresh_seed_is_recorded(data, make):
    first, second = (srmvec.cluster(data[0], random_state=make()) for _ in range(2))
    assert first.options["random_state"] != second.options["random_state"]
    again = srmvec.cluster(data[0], **first.options)
    np.testing.assert_array_equal(again.partition.masses, first.partition.masses)


def test_signatures_follow_the_fields():
    functions = srmvec.learn_affinity, srmvec.decision_chart, srmvec.credal_partition
    for function, steps in [(srmvec.cluster, STEPS), *zip(functions, zip(STEPS), strict=True)]:
        parameters = inspect.signature(function).parameters
        shown = {name: own.default for name, own in parameters.items() if name in SPECS}
        assert shown == {name: DEFAULTS[name] for name in options_of(*steps)}
    with pytest.raises(TypeError, match=r"learn_affinity\(\) got an unexpected .* 'solver'"):
        srmvec.learn_affinity(np.eye(3), solver="softmax")


@pytest.mark.parametrize("given", [{"n_clusters": 3}, {"centers": [0, 1]}])
@pytest.mark.parametrize("idle", [{"resolution": 2}, {"min_cluster_size": 5}])
def test_an_option_without_effect_is_refused(data, given, idle):
    with pytest.raises(ValueError, match=f"{next(iter(idle))}= has no effect"):
        srmvec.cluster(data[0], **given, **idle)


@pytest.mark.parametrize(
    "clone", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_no_array_of_a_result_can_be_changed_in_place(result, clone):
    twin = clone(result)
    for owner in twin, twin.chart, twin.affinity, twin.partition:
        for name in (name for name in dir(owner) if not name.startswith("_")):
            if isinstance(array := getattr(owner, name), np.ndarray) and array.flags.writeable:
                assert not np.shares_memory(array, getattr(owner, name)), name
