"""The partition depends on the values in the views, and not on how they are ordered or stored."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import srmvec
from srmvec.metrics import ari

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = st.integers(0, 10_000)
few = settings(max_examples=10)
options = st.fixed_dictionaries(
    {
        "preset": st.sampled_from(["default", "paper"]),
        "n_clusters": st.sampled_from([4, 4, None]),
        "max_landmarks": st.sampled_from([None, 100]),
    }
)


def tied_views(seed):
    """Whole numbers with weak groups, copies and many ties, so that any tie-break would show."""
    rng = np.random.default_rng(seed)
    member = np.eye(3)[rng.integers(3, size=130)]
    views = [
        rng.integers(3, size=(130, 3)) + 2 * member,
        rng.integers(2, size=(130, 3)) + member,
        rng.poisson(0.05 + 0.2 * member.repeat(15, axis=1)).astype(float),
    ]
    return [np.r_[view, view[:10]] for view in views]


def fit(views, **options):
    before = pickle.dumps(views)
    result = srmvec.cluster(views, n_threads=1, **options)
    assert pickle.dumps(views) == before
    return result


def assert_same(result, other, rows=slice(None)):
    """Compare up to the names of the clusters."""
    names = result.labels[rows][other.centers]
    assert sorted(names) == list(range(result.n_clusters))
    np.testing.assert_array_equal(names[other.labels], result.labels[rows])
    expected = result.partition.plausibility[rows][:, names]
    np.testing.assert_allclose(other.partition.plausibility, expected, atol=0.01)


@pytest.mark.slow
@few
@given(seeds, options)
def test_order_of_rows_and_views(seed, options):
    rng, views = np.random.default_rng(seed), tied_views(seed)
    views[1][rng.random(140) < 0.1] = np.nan
    rows, order = rng.permutation(140), rng.permutation(3)
    result, other = fit(views, **options), fit([views[s][rows] for s in order], **options)
    assert_same(result, other, rows)
    np.testing.assert_allclose(other.view_weights, result.view_weights[order], atol=1e-6)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("layout", ["lattice", "one per view"])
def test_row_order_on_a_lattice_where_everything_ties(layout, preset):
    points = np.argwhere(np.ones((9, 9)))
    views = [points] if layout == "lattice" else [points[:, :1], points[:, 1:]]
    rows = np.random.default_rng(0).permutation(81)
    result = fit(views, n_clusters=3, preset=preset)
    assert_same(result, fit([view[rows] for view in views], n_clusters=3, preset=preset), rows)


@pytest.mark.slow
@few
@given(seeds, options, st.lists(st.floats(-14, 14), min_size=3, max_size=3))
def test_units(seed, options, powers):
    views = tied_views(seed)
    rescaled = [view * 10**power for view, power in zip(views, powers, strict=True)]
    rescaled[0] *= [1e-14, 1, 1e14]  # a z-scored view may have a unit for each column
    options = {**options, "solver": "projected"}  # the softmax solver amplifies rounding
    assert_same(fit(views, **options), fit(rescaled, **options))


@pytest.mark.slow
@few
@given(seeds, st.sampled_from(["default", "paper"]))
def test_rounding_to_single_precision(seed, preset):
    rng = np.random.default_rng(seed)
    views = 2 * np.eye(3)[np.arange(90) % 3] + rng.normal(size=(2, 90, 3))
    options = {"preset": preset, "n_clusters": 3, "solver": "projected"}
    # Rounding can move an object between communities, and so change one partition's vote.
    assert_same(*(fit(list(x), **options) for x in (views, views.astype(np.float32))))


@pytest.mark.slow
def test_real_cells_keep_their_clusters_with_another_seed_or_fewer_rows(data_dir):
    data = srmvec.io.read_views(data_dir / "corpus/cell/Patchseq-M1.mat", ignore="y_fine")
    views = list(data.views.values())
    labels = srmvec.cluster(views).labels
    assert ari(labels, srmvec.cluster(views, random_state=1).labels) > 0.9
    rows = np.flatnonzero(np.arange(len(labels)) % 20)
    assert ari(labels[rows], srmvec.cluster([view[rows] for view in views]).labels) > 0.9


def read_only(view):
    view = view.copy()
    view.flags.writeable = False
    return view


def unsorted_64_bit(view):
    flipped = sparse.csr_array(view[:, ::-1])
    matrix = sparse.csr_array(
        (flipped.data, view.shape[1] - 1 - flipped.indices, flipped.indptr), view.shape
    )
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    for part in (matrix.data, matrix.indices, matrix.indptr):
        part.flags.writeable = False
    return matrix


STORES = {
    **{code: lambda view, code=code: view.astype(code) for code in ("u1", "i8", "f2", "f4", ">f8")},
    "fortran": np.asfortranarray,
    "strided": lambda view: view[::-1].repeat(2, axis=1)[::-1, ::2],
    "read-only": read_only,
    "lists": np.ndarray.tolist,
    "csr": sparse.csr_matrix,
    "csc": lambda view: sparse.csc_array(view.astype(np.int8)),
    "coo": sparse.coo_array,
    "unsorted": unsorted_64_bit,
}


@pytest.fixture(scope="module", params=["default", "paper"])
def reference(request):
    options = {"preset": request.param, "n_clusters": 4}
    return fit(tied_views(0), **options), options


@pytest.mark.parametrize("store", STORES)
def test_storage_changes_no_bit(store, reference):
    result, options = reference
    other = fit([STORES[store](view) for view in tied_views(0)], **options)
    np.testing.assert_array_equal(other.partition.masses, result.partition.masses)


def test_memory_mapped_views(reference, tmp_path):
    result, options = reference
    for s, view in enumerate(tied_views(0)):
        np.save(tmp_path / f"{s}.npy", view)
    mapped = [np.load(tmp_path / f"{s}.npy", mmap_mode="r") for s in range(3)]
    np.testing.assert_array_equal(fit(mapped, **options).partition.masses, result.partition.masses)


@pytest.mark.slow
@few
@given(seeds, st.sampled_from(["affinity", "distances"]), st.floats(-14, 14))
def test_order_and_unit_of_a_precomputed_matrix(seed, kind, power):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(60, 3))
    matrix = cdist(points, points) if kind == "distances" else np.exp(-(cdist(points, points) ** 2))
    rows, options = rng.permutation(60), {"precomputed": kind, "n_clusters": 3}
    other = fit(matrix[np.ix_(rows, rows)] * 10**power, **options)
    assert_same(fit(matrix, **options), other, rows)
