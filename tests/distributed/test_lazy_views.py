"""Every kind of lazy view gives the same bits. These tests run on Dask's threads."""

import anndata
import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray
import zarr
from scipy import sparse

import srmvec
from srmvec import distributed
from srmvec.distributed._sources import open_views
from srmvec.metrics import ari

OPTIONS = {"max_landmarks": 400}


def chunked(views, rows=3000):
    return {name: da.from_array(view, chunks=(rows, -1)) for name, view in views.items()}


def unreadable(shape):
    return da.from_delayed(dask.delayed(pytest.fail)("a chunk was read"), shape, float)


@pytest.fixture(scope="module")
def big(planted):
    return distributed.cluster(chunked(planted[0]), **OPTIONS)


@pytest.fixture(scope="module")
def masses(big):
    return big.masses.compute()


def test_the_lazy_arrays_are_one_partition(big, masses, planted):
    labels, margin, stored = dask.compute(big.labels, big.margin, big.sparse_masses)
    assert ari(planted[1], labels) > 0.99 and repr(big).endswith("(13000 objects, 5 clusters)")
    assert (big.labels.shape, big.masses.shape) == (labels.shape, masses.shape)
    whole = srmvec.CredalPartition(masses, big.result.partition.focal_sets, 0, (1, 0), [], True)
    np.testing.assert_array_equal(labels, whole.labels)
    np.testing.assert_array_equal(margin, whole.margin)
    np.testing.assert_array_equal(stored.toarray(), masses)


def test_the_result_is_of_the_landmarks(big, masses, tmp_path):
    assert len(big.rows) == 400 and big.result.ids.tolist() == big.rows.tolist()
    np.testing.assert_array_equal(masses[big.rows], big.result.partition.masses)
    np.testing.assert_array_equal(masses[big.centers, 1:6], np.eye(5))
    srmvec.io.save(big.result, tmp_path / "fit.srmvec")
    assert srmvec.io.load(tmp_path / "fit.srmvec").at(2).n_clusters == 2


@pytest.mark.parametrize("chunks", [-1, (777, 3), ((1, 0, 8191, 4808), -1)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.slow
def test_any_chunks(planted, masses, chunks, store):
    views = {name: da.from_array(view, chunks=chunks) for name, view in planted[0].items()}
    views["counts"] = views["counts"].map_blocks(store)
    np.testing.assert_array_equal(distributed.cluster(views, **OPTIONS).masses.compute(), masses)


@pytest.mark.slow
def test_zarr(planted, masses, tmp_path):
    group = zarr.open_group(path := tmp_path / "views.zarr", mode="w")
    for name, view in planted[0].items():
        group.create_array(name, shape=view.shape, dtype=view.dtype, chunks=(5000, 7))[:] = view
    for views in group, path, {"dense": group["dense"], "counts": str(path / "counts")}:
        found = distributed.cluster(views, **OPTIONS).masses.compute()
        np.testing.assert_array_equal(found, masses)


@pytest.mark.parametrize("how", ["zarr", "h5ad", "lazy", "backed"])
@pytest.mark.slow
def test_anndata(planted, big, masses, tmp_path, how):
    ids, views = pd.Index([f"cell{i}" for i in range(13_000)], dtype=object), {}
    for name, view in planted[0].items():
        values = sparse.csr_matrix(view) if name == "counts" else view
        adata = anndata.AnnData(values, obs=pd.DataFrame(index=ids))
        views[name] = path = tmp_path / f"{name}.{'zarr' if how == 'zarr' else 'h5ad'}"
        (adata.write_zarr if how == "zarr" else adata.write_h5ad)(path)
        if how == "lazy":
            views[name] = anndata.experimental.read_lazy(path)
        elif how == "backed":
            views[name] = anndata.read_h5ad(path, backed="r")
    found = distributed.cluster(views, **OPTIONS)
    np.testing.assert_array_equal(found.masses.compute(), masses)
    assert found.result.ids.tolist() == ids[big.rows].tolist()


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_packed_numbers_are_unpacked(planted, tmp_path, zarr_format):
    values = planted[0]["dense"][:300].astype(float)
    values[7] = np.nan
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 5, "_FillValue": -9999}
    dataset = xarray.Dataset({"a": (("cell", "feature"), values)})
    dataset.to_zarr(path := tmp_path / "a.zarr", encoding={"a": packing}, zarr_format=zarr_format)
    for source in path, path / "a", zarr.open_group(path)["a"]:
        np.testing.assert_allclose(open_views(source).arrays[0], values, atol=0.01)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_sample_tags_are_left_out_as_in_memory(planted, tmp_path, store):
    counts = planted[0]["counts"][:300]
    kinds = ["Multiplexing Capture"] * 4 + ["Gene Expression"] * 56
    var = pd.DataFrame({"feature_types": kinds}, pd.Index([f"f{j}" for j in range(60)], object))
    anndata.AnnData(store(counts), var=var).write_h5ad(path := tmp_path / "a.h5ad")
    for source in path, anndata.read_h5ad(path, backed="r"):
        lazy = open_views(source)
        assert lazy.template.columns[0].tolist() == var.index[4:].tolist()
        assert "sample tags" in lazy.template.notes[0]
        np.testing.assert_array_equal(
            sparse.csr_array(lazy.arrays[0].compute()).toarray(), counts[:, 4:]
        )


@pytest.mark.parametrize("names", [("dense", "counts"), ("counts",)])
def test_predict_is_as_in_memory(planted, names):
    result = srmvec.cluster({name: view[:900] for name, view in planted[0].items()}, **OPTIONS)
    views = {name: planted[0][name] for name in names}
    expected = srmvec.predict(result, views).masses
    for lazy in chunked(views), [chunked(views, 9000).get(name) for name in planted[0]]:
        np.testing.assert_array_equal(distributed.predict(result, lazy).masses.compute(), expected)


def test_covariates_are_removed_as_in_memory(planted):
    stress = np.random.default_rng(1).uniform(-1, 1, 2000)
    x = planted[0]["dense"][:2000] + 6 * stress[:, None]
    found = distributed.cluster(da.from_array(x), covariates={"stress": stress}, **OPTIONS)
    assert ari(planted[1][:2000], found.labels.compute()) > 0.95
    lazy = distributed.predict(found, da.from_array(x), covariates={"stress": stress})
    expected = srmvec.predict(found.result, x, covariates={"stress": stress})
    np.testing.assert_array_equal(lazy.masses.compute(), expected.masses)


def test_predict_matches_columns_by_name(planted):
    adata = anndata.AnnData(planted[0]["dense"][:600], var=pd.DataFrame(index=list("abcdefgh")))
    result = srmvec.cluster(adata)
    turned = distributed.predict(result, adata[:, ::-1].copy())
    np.testing.assert_array_equal(turned.labels.compute(), srmvec.predict(result, adata).labels)


def test_predict_reads_nothing_until_asked(big):
    assert len(distributed.predict(big.result, {"dense": unreadable((10**9, 8))}).labels) == 10**9
    with pytest.raises(ValueError, match="'dense' has 9 columns, but was fitted with 8"):
        distributed.predict(big.result, {"dense": unreadable((10, 9))})


def test_missing_values_are_counted_over_all_the_rows(planted):
    dense = planted[0]["dense"].copy()
    dense[4096:8192] = dense[[0, 12_000], 0] = np.nan
    with pytest.warns(UserWarning) as caught:
        found = distributed.cluster(chunked({"dense": dense}), **OPTIONS)
    said = " ".join(str(each.message) for each in caught)
    assert "scattered NaN in 2 object" in said and "4096 object(s)" in said and "row 4096, " in said
    assert (found.masses[4096:8192, -1].compute() == 1).all()
    assert ari(planted[1][8192:], found.labels[8192:].compute()) > 0.99


def test_an_infinity_is_found_wherever_it_is(planted):
    dense = planted[0]["dense"].copy()
    dense[12_345, 6] = np.inf
    with pytest.raises(
        ValueError, match="'dense': it has an infinite value in row 12345, column 6"
    ):
        distributed.cluster(chunked({"dense": dense}), **OPTIONS)


def test_packed_bits_are_refused_as_in_memory():
    rng = np.random.default_rng(0)
    bits = rng.normal(size=(6, 256))[np.arange(360) % 6] + rng.normal(size=(360, 256)) > 0
    with pytest.raises(ValueError, match="packed eight"):
        distributed.cluster(da.from_array(np.packbits(bits, axis=1)))


def named_rows(names):
    return anndata.AnnData(np.eye(2), obs=pd.DataFrame(index=list(names)))


@pytest.mark.parametrize(
    ("views", "options", "message"),
    [
        ([unreadable((9, 2)), unreadable((8, 2))], {}, "'view0' has 9, 'view1' has 8"),
        ([named_rows("ab"), named_rows("ba")], {}, "differ in their IDs"),
        (unreadable((np.nan, 2)), {}, "compute_chunk_sizes"),
        (unreadable((9,)), {}, "is 2-D"),
        (pd.DataFrame(np.eye(2)), {}, "of type DataFrame"),
        ([], {}, "no views"),
        (unreadable((9, 2)), {"known": {0: "a"}}, "known needs objects that are in memory"),
        (unreadable((9, 2)), {"spatial": np.eye(9, 2)}, "spatial needs objects that are in memory"),
        (unreadable((9, 2)), {"max_landmarks": None}, "every row"),
        (unreadable((9, 2)), {"n_cluster": 3}, "unexpected keyword argument 'n_cluster'"),
        (unreadable((9, 2)), {"alpha": 3}, "alpha"),
    ],
)
def test_refusals_come_before_any_reading(views, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        distributed.cluster(views, **options)
