"""What holds of every clustering, through the public functions and in both presets."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import srmvec
from srmvec import _pipeline
from srmvec._graph import reconstruction
from srmvec._utils import messages
from srmvec.metrics import accuracy

pytestmark = pytest.mark.filterwarnings("error")


def planted(n, count=3, seed=0):
    """A narrow view, a wide view and a view of counts, with the true groups."""
    rng, truth = np.random.default_rng(seed), np.arange(n) % count
    member = np.eye(count)[truth]
    views = {
        "narrow": 5 * member + rng.normal(size=(n, count)),
        "wide": 2 * member.repeat(6, axis=1) + rng.normal(size=(n, 6 * count)),
        "words": sparse.csr_array(rng.poisson(0.03 + 0.3 * member.repeat(40, axis=1))),
    }
    return views, truth


def check_valid(result):
    partition = result.partition
    assert partition.masses.min() >= 0
    np.testing.assert_allclose(partition.masses.sum(axis=1), 1)
    plausibility = partition.masses @ partition.focal_sets
    own = plausibility[np.arange(len(plausibility)), result.labels]
    np.testing.assert_allclose(own, plausibility.max(axis=1))
    np.testing.assert_array_equal(partition.belief[result.centers], np.eye(result.n_clusters))
    assert result.view_weights.sum() == pytest.approx(1)
    assert (np.diff(partition.trace) <= 0).all()
    assert (np.diff(result.affinity.trace) <= 1e-12).all()


@pytest.fixture(scope="module", params=["default", "paper"])
def preset(request):
    return request.param


@pytest.fixture(scope="module")
def result(preset):
    return srmvec.cluster(planted(120)[0], preset=preset)


@pytest.mark.parametrize("solver", ["projected", "softmax"])
@pytest.mark.parametrize("kind", [None, "auto", "full", "pairs", "singletons", [(0, 2)]])
def test_every_solver_and_family_of_sets(result, kind, solver):
    again = srmvec.cluster(result.affinity, n_clusters=3, focal_sets=kind, solver=solver)
    check_valid(again)
    assert accuracy(planted(120)[1], again.labels) > 0.98
    expected = srmvec.focal_sets(3, "full" if kind in (None, "auto") else kind)
    np.testing.assert_array_equal(again.partition.focal_sets, expected)


def test_sets_may_come_from_a_generator(result):
    again = srmvec.cluster(result.affinity, n_clusters=3, focal_sets=((k, 2) for k in (0, 1)))
    assert len(again.partition.focal_sets) == 7


def test_pairs_are_the_power_set_of_two_clusters(result):
    full, pairs = (
        srmvec.credal_partition(result.affinity, [0, 1], focal_sets=kind).masses
        for kind in ("full", "pairs")
    )
    np.testing.assert_array_equal(full, pairs)


@pytest.mark.slow
@pytest.mark.parametrize("max_landmarks", [None, 300])
def test_same_bits_on_any_number_of_threads(preset, max_landmarks):
    views, _ = planted(560)
    views["wide"][::7] = np.nan

    def numbers(n_threads):
        one = srmvec.cluster(views, preset=preset, max_landmarks=max_landmarks, n_threads=n_threads)
        predicted = srmvec.predict(one, views, n_threads=n_threads)
        parts = one.partition.masses, predicted.masses, one.chart.pos, one.chart.sep
        return [part.tobytes() for part in (*parts, one.view_weights, one.affinity.graph.data)]

    assert numbers(1) == numbers(2) == numbers(3)


def test_the_steps_are_the_one_call(result, preset):
    affinity = srmvec.learn_affinity(planted(120)[0], preset=preset)
    chart = srmvec.decision_chart(affinity)
    np.testing.assert_array_equal(chart.sep, result.chart.sep)
    np.testing.assert_array_equal(chart.select(), result.centers)
    partition = srmvec.credal_partition(affinity, chart.select())
    np.testing.assert_array_equal(partition.masses, result.partition.masses)


def test_choosing_again_neither_relearns_nor_depends_on_earlier_choices(
    result, preset, monkeypatch
):
    fresh = srmvec.cluster(planted(120)[0], preset=preset, centers=[5, 3, 4])
    monkeypatch.setattr(_pipeline, "build_features", None)
    monkeypatch.setattr(reconstruction, "descend", None)
    srmvec.cluster(result.affinity, n_clusters=30, focal_sets="singletons", tol=0.1)
    again = srmvec.cluster(result.affinity, centers=[5, 3, 4])
    assert again.affinity is result.affinity
    assert again.centers.tolist() == [5, 3, 4]
    np.testing.assert_array_equal(again.partition.masses, fresh.partition.masses)
    with pytest.raises(MemoryError, match="SRMsim"):
        srmvec.credal_partition(result.affinity, range(50), focal_sets="full")
    with pytest.raises(ValueError, match="alpha cannot change"):
        srmvec.cluster(result.affinity, alpha=0.3)


def test_selecting_centres(result):
    chart = result.chart
    heights = chart.pos * chart.sep
    np.testing.assert_array_equal(heights[chart.select(n_clusters=5)], np.sort(heights)[:-6:-1])
    pos, sep = np.median(chart.pos), np.median(chart.sep)
    inside = np.flatnonzero((chart.pos >= pos) & (chart.sep >= sep))
    assert sorted(chart.select(min_pos=pos, min_sep=sep)) == inside.tolist()
    with pytest.raises(ValueError, match=f"Pos runs from .* Sep from .* to {chart.sep.max():.3g}"):
        chart.select(min_sep=3)
    with pytest.raises(ValueError, match="not both"):
        chart.select(n_clusters=2, min_pos=0.1)


def test_warnings_point_at_the_caller(result, preset, monkeypatch):
    views, _ = planted(120)
    views["wide"][0, 0] = np.nan
    distances = cdist(views["narrow"], views["narrow"])
    monkeypatch.setattr(reconstruction, "_MOST_ROUNDS", 1)
    monkeypatch.setattr(reconstruction, "_MOST_SWEEPS", 1)
    short = {"max_iter": 1, "tol": 0}
    one_graph = {"preset": preset, "alpha": 0.1, "beta": 0.1}
    with pytest.warns(UserWarning) as caught:
        unfinished = srmvec.cluster(views, n_clusters=3, **one_graph, **short)
        srmvec.learn_affinity(views, **one_graph)
        srmvec.credal_partition(result.affinity, [0, 1, 2], **short)
        srmvec.credal_partition(distances, [0, 1, 2], **short)
        srmvec.predict(result, views)
    is_convergence = [warning.category is srmvec.ConvergenceWarning for warning in caught]
    assert is_convergence == [False, True, True, False, True, True, True, False]
    assert {warning.filename for warning in caught} == {__file__}
    assert not (unfinished.affinity.converged or unfinished.partition.converged)
    assert "Did not converge" in unfinished.summary()


def test_progress_bars(capsys, monkeypatch):
    monkeypatch.setattr(messages, "_DELAY_SECONDS", 0)
    srmvec.cluster(planted(60)[0], progress=False)
    assert capsys.readouterr() == ("", "")
    srmvec.cluster(planted(60)[0], progress=True)
    shown = capsys.readouterr().err
    assert all(step in shown for step in ("Neighbours", "Affinity", "Counting", "Credal partition"))


@pytest.mark.parametrize("kind", ["affinity", "distances"])
def test_a_graph_or_distances_as_the_start(kind, preset):
    views, truth = planted(120)
    matrix = cdist(views["wide"], views["wide"])
    if kind == "affinity":
        matrix = sparse.csr_array(matrix <= np.sort(matrix, axis=1)[:, [10]])
    result = srmvec.cluster(matrix, precomputed=kind, n_clusters=3, preset=preset)
    assert accuracy(truth, result.labels) > 0.95
    assert "120 objects in 3" in result.summary()
    centers = srmvec.decision_chart(matrix, n_clusters=3).centers
    assert accuracy(truth, srmvec.credal_partition(matrix, centers).labels) > 0.95
    with pytest.raises(ValueError, match="no views"):
        srmvec.predict(result, views)
    with pytest.raises(ValueError, match="no views"):
        result.view_support()


@pytest.mark.slow
def test_landmarks(preset, monkeypatch):
    views, truth = planted(600)
    result = srmvec.cluster(views, n_clusters=3, max_landmarks=200, preset=preset)
    check_valid(result)
    assert (result.approximations, len(result.chart.ranking)) == (("landmarks",), 200)
    assert accuracy(truth, result.labels) > 0.98

    others = np.setdiff1d(np.arange(600), result.chart.ranking)
    placed = srmvec.predict(result, {name: view[others] for name, view in views.items()})
    np.testing.assert_allclose(placed.masses, result.partition.masses[others], atol=1e-4)

    centers = [others[truth[others] == k][0] for k in range(3)]
    chosen = srmvec.cluster(result.affinity, centers=centers)
    check_valid(chosen)
    assert np.mean(chosen.labels == truth) > 0.98
    monkeypatch.setattr("srmvec._graph.landmarks.BATCH", 70)
    batched = srmvec.cluster(result.affinity, centers=centers)
    np.testing.assert_allclose(batched.partition.masses, chosen.partition.masses, atol=1e-5)


@pytest.mark.parametrize("left_out", [(), ("words",), ("narrow", "wide")])
def test_predict_with_views_left_out(result, left_out):
    views, truth = planted(60, seed=1)
    by_name = {name: views[name] for name in reversed(views) if name not in left_out}
    predicted = srmvec.predict(result, by_name)
    assert np.mean(predicted.labels == result.labels[truth]) > 0.95
    in_order = srmvec.predict(result, [by_name.get(name) for name in views])
    np.testing.assert_array_equal(in_order.masses, predicted.masses)
    if left_out:
        assert predicted.ignorance.mean() > srmvec.predict(result, views).ignorance.mean()


def test_predict_places_each_object_on_its_own(result, monkeypatch):
    views, _ = planted(20, seed=1)
    views["narrow"][::3] = np.nan
    together = srmvec.predict(result, views).masses
    monkeypatch.setattr("srmvec._graph.landmarks.BATCH", 1)
    np.testing.assert_allclose(srmvec.predict(result, views).masses, together, atol=1e-5)


def test_predict_refuses_other_views(result):
    views, _ = planted(6)
    for wrong, message in [
        ({"other": views["wide"]}, "has no view"),
        ([views["narrow"]], "3 views"),
        ({"wide": views["narrow"]}, "'wide' has 3 columns, but was fitted with 18"),
        ({"words": -views["words"]}, "'words': counts cannot be negative"),
    ]:
        with pytest.raises(ValueError, match=message):
            srmvec.predict(result, wrong)
    with pytest.raises(TypeError, match="not CredalPartition"):
        srmvec.predict(result.partition, views)


def test_tables_keep_their_ids_and_match_columns_by_name():
    ids = [f"s{i}" for i in range(60)]
    table = pd.DataFrame(planted(60)[0]["narrow"], index=ids, columns=list("xyz"))
    result = srmvec.cluster(table, n_clusters=3)
    frame = result.to_frame()
    assert frame.index.tolist() == ids
    np.testing.assert_array_equal(frame["label"], result.labels)
    assert np.flatnonzero(frame["is_center"]).tolist() == sorted(result.centers)
    assert result.summary().endswith(ids[result.centers[-1]])

    turned = srmvec.predict(result, table[list("zxy")].assign(extra=1.0))
    assert turned.ids.tolist() == ids
    np.testing.assert_array_equal(turned.masses, srmvec.predict(result, table).masses)
    with pytest.warns(UserWarning, match=r"lacks 1 of the 3 fitted columns, such as \['y'\]"):
        srmvec.predict(result, table.rename(columns={"y": "w"}))
    with pytest.raises(ValueError, match=r"lacks 2 of the 3 .* rename its columns"):
        srmvec.predict(result, table.rename(columns={"y": "w", "x": "v"}))


def test_summary(result):
    lines = result.summary().splitlines()
    assert lines[0].startswith(f"120 objects in {result.n_clusters} cluster")
    assert f"words {result.view_weights[2]:.2f} (counts)" in result.summary()
    table = np.array([line.split() for line in lines[-result.n_clusters :]])
    assert table[:, 1].astype(int).tolist() == np.bincount(result.labels).tolist()
    assert table[:, -1].astype(int).tolist() == result.centers.tolist()


def test_view_support_finds_the_view_that_dissents():
    views, _ = planted(120)
    views["wide"][0], views["wide"][1] = views["wide"][2], np.nan
    result = srmvec.cluster(views, n_clusters=3)
    support = result.view_support()
    assert support[0, 1] < 0.2 < 0.8 < support[0, [0, 2]].min()
    assert np.argwhere(np.isnan(support)).tolist() == [[1, 1]]
    for rows in (0, -1, [5, 1], [], result.labels == 0):
        np.testing.assert_array_equal(result.view_support(rows), support[rows])
    with pytest.raises(ValueError, match="row 120 is out of range"):
        result.view_support([0, 120])
    with pytest.raises(TypeError, match="row numbers"):
        result.view_support("s1")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_used_result_can_be_copied(result, clone):
    views, _ = planted(9, seed=1)
    expected = srmvec.predict(result, views).masses
    twin = clone(result)
    np.testing.assert_array_equal(srmvec.predict(twin, views).masses, expected)
    np.testing.assert_array_equal(srmvec.cluster(twin.affinity).labels, result.labels)
