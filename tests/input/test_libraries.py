"""The objects of other libraries mean here what they mean there."""

import pickle
from decimal import Decimal

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet
from scipy import sparse

import srmvec
from srmvec._graph import check_square
from srmvec._input import check_views, ids_to_index

TRUTH = np.arange(60) % 3
X = 6 * np.eye(3)[TRUTH] + np.random.default_rng(0).normal(size=(60, 3))
IDS = [f"s{i}" for i in range(60)]
FRAME = pd.DataFrame(X, IDS, list("abc"))


@pytest.fixture(scope="module")
def result():
    return srmvec.cluster(FRAME, n_clusters=3)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: pl.DataFrame(frame.to_dict("list")),
        lambda frame: pl.LazyFrame(frame.to_dict("list")),
        lambda frame: pa.table(frame.to_dict("list")),
        xr.DataArray,
    ],
)
def test_new_columns_are_matched_by_name(result, convert):
    placed = srmvec.predict(result, convert(FRAME[list("cab")]))
    assert_array_equal(placed.masses, srmvec.predict(result, FRAME).masses)


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_a_table_without_an_index_goes_by_position(make):
    table = make(FRAME.to_dict("list"))
    checked = check_views([table, FRAME[::-1]])
    assert checked.ids.tolist() == IDS[::-1]
    assert_array_equal(checked.matrices[0], X)
    assert not check_views(table).indexed


def test_xarray_is_joined_on_its_coordinates():
    first = xr.DataArray(FRAME, dims=["cell", "gene"])
    second = first[::-1].rename(gene="protein")
    for views in ([first, second], xr.Dataset({"a": first, "b": second.T.sel(cell=IDS)})):
        checked = check_views(views)
        assert checked.ids.tolist() == IDS
        assert_array_equal(checked.matrices[1], X)
    assert check_views(xr.DataArray(X)).ids is None


def test_index_levels_are_matched_by_name():
    index = pd.MultiIndex.from_product([range(10), range(6)], names=["patient", "visit"])
    checked = check_views([FRAME.set_axis(index), FRAME.set_axis(index).swaplevel()[::-1]])
    assert_array_equal(checked.matrices[1], X)
    pd.testing.assert_index_equal(ids_to_index(pickle.loads(pickle.dumps(checked.ids)), 60), index)


def test_anndata_default_names_are_row_numbers():
    whole = anndata.AnnData(X)
    checked = check_views([whole, pd.DataFrame(X)])
    assert (checked.ids, checked.columns) == (None, (None, None))
    with pytest.raises(ValueError, match="only row numbers"):
        check_views([whole, anndata.AnnData(X[9:])])
    assert check_views([whole, whole[9:]]).present[:, 1].tolist() == [False] * 9 + [True] * 51


def test_ids_that_barely_overlap_are_pointed_out():
    other = FRAME.set_axis(IDS[:3] + [f"t{i}" for i in range(57)])
    with pytest.warns(UserWarning, match="only 3 of its 60 IDs.*'s3'"):
        check_views([FRAME, other])


@pytest.mark.filterwarnings("error")
def test_a_small_view_within_a_large_one_overlaps_fully():
    assert check_views([FRAME, FRAME[:3]]).present.sum() == 63


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata_on_disk_or_in_dask(store, tmp_path):
    anndata.AnnData(store(X), FRAME[[]]).write_h5ad(tmp_path / "x.h5ad")
    backed = anndata.read_h5ad(tmp_path / "x.h5ad", backed="r")
    chunks = da.from_array(X, chunks=(25, 3)).map_blocks(store)
    rows = [7, 2, 30]
    for view, expected in [
        (backed, X),
        (backed.X, X),
        (backed[rows], X[rows]),
        (backed[5:9, 1:], X[5:9, 1:]),
        (anndata.AnnData(chunks), X),
        (chunks, X),
    ]:
        assert_array_equal(sparse.csr_array(check_views(view).matrices[0]).toarray(), expected)
    backed.file.close()
    assert_array_equal(sparse.csr_array(check_views(backed).matrices[0]).toarray(), X)
    backed.file.close()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_new_cell_may_lack_a_modality():
    mudata = pytest.importorskip("mudata")
    both = mudata.MuData({"rna": anndata.AnnData(FRAME), "protein": anndata.AnnData(FRAME[1:])})
    fitted = srmvec.cluster(both, n_clusters=3)
    placed = srmvec.predict(fitted, both[["s0"]])
    assert (placed.ids.tolist(), placed.labels[0]) == (["s0"], fitted.labels[0])


def test_sparse_columns_filled_with_nan():
    counts = np.diag([1.0, 1, 3, 4])
    gappy = pd.DataFrame(np.where(counts, counts, np.nan)).astype(pd.SparseDtype(float))
    assert_array_equal(check_views(gappy).matrices[0].toarray(), counts)
    with pytest.raises(ValueError, match=r"fillna\(0\).*to_dense"):
        check_views(gappy + 20.5)
    nearly_full = pd.DataFrame(np.where(counts, np.nan, 1)).astype(pd.SparseDtype(float))
    with pytest.warns(UserWarning, match="scattered NaN in 4 object"):
        assert_array_equal(check_views(nearly_full).matrices[0], np.where(counts, np.nan, 1))


def test_arrow_decimals():
    table = pa.table({"price": [Decimal("1.25"), None, Decimal("-3.50")], "n": [1, 2, 3]})
    for view in (table, pl.from_arrow(table), table.to_pandas(types_mapper=pd.ArrowDtype)):
        with pytest.warns(UserWarning, match="scattered NaN in 1 object"):
            assert_array_equal(check_views(view).matrices[0][:, 0], [1.25, np.nan, -3.5])


def test_the_estimator_keeps_coordinates():
    assert srmvec.SRMVEC(3).fit(xr.DataArray(FRAME)).result_.ids.tolist() == IDS


def test_the_estimator_keeps_a_mask():
    spoiled = X.copy()
    spoiled[::7, 1] = -999
    with pytest.warns(UserWarning, match="scattered NaN in 9 object"):
        masked = srmvec.SRMVEC(3).fit(np.ma.masked_equal(spoiled, -999))
        expected = srmvec.cluster(np.where(spoiled == -999, np.nan, X), n_clusters=3)
    assert_array_equal(masked.result_.partition.masses, expected.partition.masses)


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_the_estimator_splits_any_frame_with_its_categories(make):
    table = make(FRAME.to_dict("list") | {"site": [["n", "s", "e"][k] for k in TRUTH]})
    model = srmvec.SRMVEC(3, column_groups=[["a", "b"], ["c", "site"]]).fit(table)
    assert srmvec.metrics.accuracy(TRUTH, model.predict(table)) == 1


def test_distances_may_be_off_by_rounding():
    exact = np.linalg.norm(X[:, None] - X, axis=2)
    rounded = exact + np.random.default_rng(0).uniform(-1e-3, 1e-3, exact.shape)
    matrix, _ = check_square(rounded, "distances")
    assert matrix.min() == 0 > rounded.min()
    assert_array_equal(matrix, matrix.T)
    assert_allclose(matrix, exact, atol=1e-3)
    with pytest.raises(ValueError, match="negative entry"):
        check_square(exact - 0.5, "distances")


def test_ordered_categories_of_arrow_are_ranks(tmp_path):
    sizes = pa.DictionaryArray.from_arrays(TRUTH, ["S", "M", "L"], ordered=True)
    table = pa.table({"a": X[:, 0], "size": sizes})
    parquet.write_table(table, tmp_path / "x.parquet")
    for views in table, srmvec.io.read_views(tmp_path / "x.parquet").views:
        assert_array_equal(check_views(views).matrices[0][:, 1], TRUTH + 1)


def test_a_column_of_records_is_named():
    with pytest.raises(ValueError, match="'about' holds"):
        check_views(FRAME.assign(about=[{"age": 3}] * 60))
