"""Awkward input gives a valid and sensible result, or an error that names the cause."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.spatial.distance import cdist

import srmvec

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
presets = st.sampled_from(["default", "paper"])
seeds = st.integers(0, 10_000)


def blobs(size=20, count=3, seed=0):
    rng, truth = np.random.default_rng(seed), np.arange(count).repeat(size)
    return [12 * np.eye(count)[truth] + rng.normal(size=(len(truth), count)) for _ in "ab"], truth


def fit(views, **options):
    """Cluster, and check what must hold of every result."""
    result = srmvec.cluster(views, n_threads=1, **options)
    masses, chart = result.partition.masses, result.chart
    assert masses.min() >= 0
    np.testing.assert_allclose(masses.sum(axis=1), 1)
    assert result.labels[result.centers].tolist() == list(range(result.n_clusters))
    assert 0 <= chart.pos.min() <= chart.pos.max() <= 1
    assert 0 <= chart.sep.min() <= chart.sep.max() <= 2
    return result


def same_groups(left, right):
    return len(set(zip(left, right, strict=True))) == len(set(left)) == len(set(right))


@given(st.integers(1, 18), seeds, presets)
@example(1, 0, "default")
@example(2, 0, "paper")
def test_few_objects_in_one_cluster_or_one_each(n, seed, preset):
    views = list(np.random.default_rng(seed).normal(size=(2, n, 3)))
    affinity = fit(views, preset=preset).affinity
    assert not fit(affinity, n_clusters=1).labels.any()
    assert len(set(fit(affinity, n_clusters=n, focal_sets="singletons").labels)) == n


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("size", [3, 7, 8, 9])
def test_groups_smaller_than_the_neighbourhood(size, preset):
    views, truth = blobs(size, 2)
    assert same_groups(fit(views, n_clusters=2, preset=preset).labels, truth)


@given(st.data(), st.integers(1, 25), presets)
def test_any_small_table_of_few_values(data, n, preset):
    values = st.sampled_from([0.0, 0.0, 1.0, 2.0, -1.0, 1e12, 1e-12])
    first = data.draw(arrays(float, (n, data.draw(st.sampled_from([1, 2, 12]))), elements=values))
    second = data.draw(arrays(float, (n, 11), elements=values, fill=st.just(0.0)))
    views = [first, sparse.csr_array(second)]
    try:
        result = fit(views, preset=preset)
    except ValueError as error:
        assert "no object has data both in" in str(error)
        return
    _, firsts, twins = np.unique(np.c_[first, second], True, True, axis=0)
    masses = result.partition.masses
    np.testing.assert_array_equal(masses, masses[firsts][twins.ravel()])
    np.testing.assert_allclose(srmvec.predict(result, views).masses.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_clusters": 0}, ValueError, "at least 1"),
        ({"n_clusters": 61}, ValueError, "at most 60 distinct"),
        ({"n_clusters": 2.5}, TypeError, "integer"),
        ({"n_clusters": 2, "centers": [0, 1]}, ValueError, "not both"),
        ({"centers": []}, ValueError, "one or more"),
        ({"centers": 3}, ValueError, "one or more"),
        ({"centers": [4, 4]}, ValueError, "4 is repeated"),
        ({"centers": [0, 60]}, ValueError, "60 is out of range"),
        ({"centers": [-1, 3]}, ValueError, "-1 is out of range"),
        ({"centers": [0.5, 3]}, TypeError, "integer"),
        ({"focal_sets": "ful"}, ValueError, "unknown focal sets"),
        ({"n_clusters": 3, "focal_sets": [(0, 3)]}, ValueError, "from 0 to 2"),
        ({"preset": "fast"}, ValueError, "preset must be"),
        ({"alpha": np.nan}, ValueError, "alpha must be"),
        ({"delta": 3}, ValueError, "delta= has no effect"),
        ({"dimension_fraction": 0.5}, ValueError, "while beta is 0"),
        ({"view_weights": [0, 0]}, ValueError, "all zero"),
        ({"view_weights": [1, -1]}, ValueError, "view weight"),
        ({"view_weights": [1]}, ValueError, "1 entries"),
        ({"view_weights": {"a": 1, "b": 1}}, ValueError, "the views are"),
        ({"scaling": "counts"}, ValueError, "'view0': counts cannot be negative"),
        ({"max_landmarks": "all"}, TypeError, "max_landmarks"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        srmvec.cluster(blobs()[0], **options)


@pytest.mark.parametrize(("count", "copies"), [(3, 4), (3, 30), (25, 20)])
def test_repeated_categories_are_the_clusters(count, copies):
    truth = np.arange(count).repeat(copies)
    view = np.eye(count)[truth]
    assert same_groups(fit(view).labels, truth)
    with pytest.raises(ValueError, match=f"at most {count} distinct"):
        srmvec.cluster(view, n_clusters=count + 1)
    with pytest.raises(ValueError, match="1 is identical to centre 0"):
        srmvec.cluster(view, centers=[0, 1])


def test_repeating_every_object_changes_nothing():
    views, truth = blobs()
    assert same_groups(fit([view.repeat(20, axis=0) for view in views]).labels, truth.repeat(20))


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("count", [8, 60])
def test_more_components_than_clusters_stay_whole(count, preset):
    graph = sparse.block_diag([np.ones((12, 12))] * count)
    labels = fit(graph, precomputed="affinity", n_clusters=3, preset=preset).labels
    assert (np.ptp(labels.reshape(count, 12), axis=1) == 0).all()


@pytest.mark.parametrize("size", [15, 60])
def test_unlinked_nodes_are_not_clusters(size):
    graph = sparse.block_diag([np.ones((size, size))] * 3 + [np.eye(4)])
    result = fit(graph, precomputed="affinity")
    assert result.n_clusters == 3
    assert same_groups(result.labels[:-4], np.arange(3).repeat(size))
    assert not result.partition.lower_approximation[-4:].any()


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("value", [0, 0.1, np.nan])
def test_constant_columns_and_views_are_ignored(value, preset):
    (first, second), truth = blobs()
    padded = np.c_[first, np.full(60, np.nan_to_num(value))]
    result = fit([padded, np.full((60, 20), value), second], preset=preset)
    assert (result.view_weights[1], result.affinity.scalings[1]) == (0, "unused")
    np.testing.assert_array_equal(result.labels, fit([first, second], preset=preset).labels)
    assert same_groups(result.labels, truth)


@pytest.mark.parametrize(
    "view", [np.ones((9, 3)), sparse.csr_array((9, 30)), np.eye(30)[[4] * 9], np.eye(9) * 1e-320]
)
def test_objects_that_cannot_be_told_apart_are_one_cluster(view):
    assert fit(view).n_clusters == 1


@given(seeds, presets)
def test_one_view_of_one_column(seed, preset):
    truth = np.arange(3).repeat(20)
    column = 20 * truth + np.random.default_rng(seed).uniform(size=60)
    assert same_groups(fit(column[:, None], n_clusters=3, preset=preset).labels, truth)


@pytest.mark.parametrize("wild", [1e3, 1e8, 1e30, 1e300])
def test_one_wild_value_is_an_outlier_and_does_not_flatten_the_rest(wild):
    (view, _), truth = blobs()
    view[0, 0] = wild
    result = fit(view, n_clusters=3)
    assert same_groups(result.labels[1:], truth[1:])
    assert np.flatnonzero(result.partition.outliers).tolist() == [0]
    assert srmvec.predict(result, view[:2]).outliers.tolist() == [True, False]


def test_an_empty_document_is_all_ignorance():
    truth = np.arange(3).repeat(20)
    counts = np.random.default_rng(0).poisson(0.5 * np.eye(3).repeat(30, axis=1)[truth])
    counts[0] = 0
    result = fit(counts, n_clusters=3)
    assert result.partition.ignorance[0] == 1
    assert same_groups(result.labels[1:], truth[1:])
    for unit in (1e-300, 1e300):
        placed = srmvec.predict(result, unit * counts[1:])
        np.testing.assert_array_equal(placed.labels, result.labels[1:])
    with pytest.raises(ValueError, match="centre 0 has no data"):
        srmvec.cluster(result.affinity, centers=[0, 30])


@given(st.integers(0, 59), st.sampled_from([np.inf, -np.inf]), st.booleans())
def test_infinities_and_absent_objects_are_located(row, infinity, store_sparse):
    views, _ = blobs()
    store = sparse.csr_array if store_sparse else np.asarray
    views[1][row, 2] = infinity
    with pytest.raises(
        ValueError, match=f"'view1': it has an infinite value in row {row}, column 2"
    ):
        srmvec.cluster([store(view) for view in views])
    views[0][row] = views[1][row] = np.nan
    with pytest.warns(UserWarning, match=f"absent from every view.*row {row}$"):
        srmvec.cluster([store(view) for view in views])


def test_views_with_no_object_in_common():
    views, _ = blobs()
    views[0][::2] = views[1][1::2] = np.nan
    with pytest.raises(ValueError, match=r"no object has data both in \['view.'\] and in"):
        srmvec.cluster(views)


@pytest.mark.parametrize("unit", [1e-30, 1e14])
def test_unscaled_views_must_suit_single_precision(unit):
    views, truth = blobs()
    assert same_groups(fit([view * 1e7 for view in views], scaling="none").labels, truth)
    with pytest.raises(ValueError, match="'view1': its largest magnitude"):
        srmvec.cluster([views[0], views[1] * unit], scaling="none")


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ((2, 5), 99, r"not symmetric, as at \(2, 5\)"),
        ((2, 5), -1, r"negative entry at \(2, 5\)"),
        ((3, 3), 1, "object 3 to itself"),
        ((2, 5), np.inf, "infinite"),
        ((2, 5), np.nan, "every pair needs a value"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*scattered NaN")
def test_bad_distances(place, value, message):
    points = blobs()[0][0]
    distances = cdist(points, points)
    distances[place] = value
    with pytest.raises(ValueError, match=message):
        srmvec.cluster(distances, precomputed="distances")
    with pytest.raises(ValueError, match=message):
        srmvec.credal_partition(distances, [0, 20])


@pytest.mark.parametrize(
    ("matrix", "kind", "error", "message"),
    [
        (np.ones((4, 3)), "affinity", ValueError, "must be square"),
        (sparse.eye_array(4), "affinity", ValueError, "links no two objects"),
        (-sparse.eye_array(4), "affinity", ValueError, "negative entry"),
        (sparse.eye_array(4), "distances", TypeError, "pass it dense"),
    ],
)
def test_bad_precomputed_matrices(matrix, kind, error, message):
    with pytest.raises(error, match=message):
        srmvec.cluster(matrix, precomputed=kind)


@pytest.mark.parametrize("unit", [1e-290, 1, 1e301])
def test_one_far_object_does_not_swamp_a_distance_matrix(unit):
    views, truth = blobs()
    points = np.r_[views[0], [[1e6] * 3]]
    partition = srmvec.credal_partition(unit * cdist(points, points), [0, 20, 40])
    np.testing.assert_array_equal(partition.labels[:-1], truth)
    assert np.flatnonzero(partition.outliers).tolist() == [60]
