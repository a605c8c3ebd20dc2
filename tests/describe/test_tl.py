import warnings
from pathlib import Path

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import srmvec


@pytest.fixture
def adata(blobs):
    return anndata.AnnData(blobs.views["a"], obsm={"X_b": blobs.views["b"].to_numpy()})


@pytest.mark.slow
def test_scanpy_works_on_what_is_written(blobs, adata, tmp_path):
    scanpy = pytest.importorskip("scanpy")
    assert srmvec.tl.cluster(adata, use_rep=["X", "X_b"], key_added="k", n_clusters=3) is None
    adata.write(tmp_path / "a.h5ad")
    adata = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert srmvec.metrics.accuracy(blobs.truth, adata.obs["k"].cat.codes) == 1
    graph = adata.obsp["k_connectivities"]
    assert abs(graph - graph.T).max() < 1e-6 and graph.max() == pytest.approx(1)
    scanpy.tl.rank_genes_groups(adata, "k", method="wilcoxon")
    assert adata.uns["rank_genes_groups"]["names"][adata.obs["k"].iloc[0]][0] == "x"
    scanpy.tl.umap(adata, neighbors_key="k")
    gaps = np.linalg.norm(adata.obsm["X_umap"][:, None] - adata.obsm["X_umap"], axis=2)
    assert (blobs.truth[gaps.argsort()[:, 1]] == blobs.truth).all()


def test_a_copy_takes_a_layer_and_known_labels_whatever_the_cells_are_called(blobs, adata):
    adata.layers["good"], adata.X = adata.X.copy(), np.zeros(adata.shape)
    adata.obs["type"] = ["B", "T", "NK", *[None] * 87]
    adata.obs_names = ["same"] * 90
    copied = srmvec.tl.cluster(adata, layer="good", known="type", n_clusters=3, copy=True)
    assert copied.obs["srmvec"].tolist() == ["B", "T", "NK"] * 30
    assert "srmvec" not in adata.obs and not adata.uns


def test_modalities_may_lack_cells(blobs, adata, tmp_path):
    mdata = mudata.MuData({"a": adata[5:].copy(), "b": adata[::-1].copy()})
    srmvec.tl.cluster(mdata, use_rep={"b": "X_b"}, n_clusters=3)
    mdata.write(tmp_path / "m.h5mu")
    obs = mudata.read(tmp_path / "m.h5mu").obs.loc[blobs.ids]
    assert srmvec.metrics.accuracy(blobs.truth, obs["srmvec"].cat.codes) == 1
    assert obs["srmvec_ignorance"][:5].min() > obs["srmvec_ignorance"][5:].median()
    with pytest.raises(ValueError, match="'c' in use_rep= is none of the modalities"):
        srmvec.tl.cluster(mdata, use_rep={"c": "X_b"})


def test_errors_name_their_cause(adata):
    with pytest.raises(ValueError, match=r"use_rep='X_pca' is not in .* \['X_b'\]"):
        srmvec.tl.cluster(adata, use_rep="X_pca")
    with pytest.raises(ValueError, match="give only one"):
        srmvec.tl.cluster(adata, use_rep="X_b", layer="counts")


def test_tags_and_modalities_without_x_are_not_views(blobs, adata):
    extra = anndata.AnnData(obs=adata.obs[:5].rename({blobs.ids[0]: "only here"}))
    mdata = mudata.MuData({"rna": adata, "hto": adata.copy(), "airr": extra})
    with pytest.warns(UserWarning) as said:
        srmvec.tl.cluster(mdata, n_clusters=3)
    text = " ".join(str(each.message) for each in said)
    assert "'hto' holds sample tags" in text and "'airr' has no X" in text
    assert mdata.uns["srmvec"]["view_names"].tolist() == ["rna"]
    assert mdata.obs["srmvec"].notna().all() and mdata.obs["srmvec_ignorance"]["only here"] == 1


def test_raw_a_joint_embedding_and_the_labels_of_one_modality(blobs, adata):
    adata.raw = adata.copy()
    adata.obs["type"] = ["B", "T", "NK", *[None] * 87]
    mdata = mudata.MuData({"rna": adata})
    mdata.obs = mdata.obs[[]]
    mdata.obsm["X_joint"] = adata.X.copy()
    adata.X = np.zeros(adata.shape)
    for rep in ("raw", "X_joint"):
        srmvec.tl.cluster(mdata, use_rep=rep, known="rna:type", n_clusters=3)
        assert mdata.obs["srmvec"].tolist() == ["B", "T", "NK"] * 30


def test_what_cannot_be_annotated_is_refused_before_the_fit(adata, tmp_path, monkeypatch):
    monkeypatch.setattr("srmvec._api.cluster", None)
    with pytest.raises(ValueError, match="axis=1"):
        srmvec.tl.cluster(mudata.MuData({"a": adata, "b": adata.copy()}, axis=1))
    adata.write(tmp_path / "a.h5ad")
    with pytest.raises(ValueError, match="copy=True"):
        srmvec.tl.cluster(anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")[:50])


def test_a_mudata_on_disk_is_copied_into_memory(blobs, adata, tmp_path):
    mdata = mudata.MuData({"a": adata})
    mdata.obs["note"] = "kept"
    mdata.write(tmp_path / "m.h5mu")
    copy = srmvec.tl.cluster(mudata.read_h5mu(tmp_path / "m.h5mu", backed="r"), copy=True)
    assert not copy.isbacked and set(copy.obs["note"]) == {"kept"}
    assert srmvec.metrics.accuracy(blobs.truth, copy.obs["srmvec"].cat.codes) == 1


KINDS = np.arange(120) % 3


@pytest.fixture
def cells():
    """Counts of three kinds of cell, from two donors."""
    rng = np.random.default_rng(0)
    rates = rng.lognormal(0, 0.7, (120, 1)) * rng.lognormal(0, 1, (3, 150))[KINDS]
    obs = pd.DataFrame(
        {"donor": ["Ann"] * 60 + ["Zofia"] * 60}, [f"cell{i:03}" for i in range(120)]
    )
    return anndata.AnnData(sparse.csr_matrix(rng.poisson(rates), dtype=np.float32), obs)


def test_the_result_that_comes_back_is_the_fit(cells, tmp_path):
    known = {"cell000": "B", "cell001": "T"}
    given = {"known": known, "must_link": [("cell002", "cell005")], "n_neighbors": 10}
    cells.obs["mito"] = np.random.default_rng(1).random(120).astype(np.float32)
    removed = {"batch": cells.obs["donor"], "covariates": cells.obs[["mito"]]}
    fitted = srmvec.cluster({"X": cells}, **removed, **given)
    srmvec.tl.cluster(cells, batch_key="donor", covariates=["mito"], **given)
    assert not {"srmvec_donor", "srmvec_mito"} & set(cells.obs)
    cells.write(tmp_path / "a.h5ad")
    found = srmvec.tl.result(anndata.read_h5ad(tmp_path / "a.h5ad"))
    assert found.summary() == fitted.summary() and found.options == fitted.options
    assert_array_equal(found.at(4).partition.masses, fitted.at(4).partition.masses)
    placed = [srmvec.predict(each, cells, **removed) for each in (found, fitted)]
    assert_array_equal(placed[0].masses, placed[1].masses)


def test_nothing_of_a_removed_cell_stays_behind(cells, tmp_path):
    srmvec.tl.cluster(cells, batch_key="donor", known={"cell060": "B"})
    twice = anndata.concat([cells, cells], index_unique="-")
    srmvec.tl.cluster(twice, known={"cell060-0": "B"})
    sizes = [sum(np.size(each) for each in own.uns["srmvec"].values()) for own in (cells, twice)]
    assert max(sizes) < 100 and len(cells.uns["srmvec"]["record"]) < 200

    cells[:60].copy().write(tmp_path / "shared.h5ad")
    stored = (tmp_path / "shared.h5ad").read_bytes()
    assert b"cell059" in stored and b"Zofia" not in stored
    assert not [name for name in cells.obs_names[60:] if name.encode() in stored]


@pytest.mark.parametrize("names", ["own", "counted", "repeated"])
@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_the_result_follows_cells_that_move_or_leave(cells, names):
    if names != "own":
        cells.obs_names = [str(i) if names == "counted" else f"c{i % 60}" for i in range(120)]
    srmvec.tl.cluster(cells, n_clusters=3)
    is_center = cells.obs["srmvec_is_center"].to_numpy()
    for rows in np.argsort(KINDS), np.flatnonzero(~is_center), np.flatnonzero(KINDS != 1)[::-1]:
        part = cells[rows].copy()
        found = srmvec.tl.result(part)
        assert_array_equal(found.labels, part.obs["srmvec"].cat.codes)
        assert_array_equal(found.labels[found.centers], range(found.n_clusters))
        srmvec.tl.cluster(part, result=found.rename({0: "B"}))
        assert_array_equal(part.obs["srmvec"] == "B", found.labels == 0)


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_a_result_is_not_written_to_repeated_barcodes_that_have_moved(cells):
    cells.obs_names = [f"c{i % 60}" for i in range(120)]
    srmvec.tl.cluster(cells)
    with pytest.raises(ValueError, match="names repeat"):
        srmvec.tl.cluster(cells[::-1].copy(), result=srmvec.tl.result(cells))


def test_values_that_were_clustered_are_found_in_a_layer(cells):
    counts = cells.copy()
    fitted = srmvec.cluster(cells, batch={"site": np.arange(120) // 40})
    srmvec.tl.cluster(cells, result=fitted)
    assert cells.obs["srmvec_site"].nunique() == 3
    cells.layers["counts"] = cells.X
    cells.X = cells.X.log1p()
    assert srmvec.tl.result(cells).summary() == fitted.summary()

    del cells.layers["counts"]
    embedding = cells.obsm["X_srmvec"].copy()
    with pytest.warns(UserWarning, match="stands in for the views"):
        found = srmvec.tl.result(cells)
    assert_array_equal(found.labels, fitted.labels)
    with pytest.raises(ValueError, match="150 columns"):
        srmvec.predict(found, counts)
    srmvec.tl.cluster(cells, result=found.merge([0, 1]))
    assert cells.obs["srmvec"].nunique() == fitted.n_clusters - 1
    assert_array_equal(cells.obsm["X_srmvec"], embedding)


@pytest.mark.parametrize("how", ["spatial_key", "obsp", "pairs"])
def test_places_and_links_are_used_and_found_again(cells, how):
    cells.obsm["spatial"] = np.column_stack([9 * KINDS + np.arange(120) / 60, np.arange(120) % 7])
    cells.obsp["spatial_connectivities"] = sparse.eye(120, k=3, format="csr")
    given = {
        "spatial_key": {"spatial_key": "spatial"},
        "obsp": {"links": "spatial_connectivities"},
        "pairs": {"links": list(zip(cells.obs_names[3:], cells.obs_names, strict=False))},
    }
    srmvec.tl.cluster(cells, **given[how])
    found = srmvec.tl.result(cells)
    assert found.affinity.link_say > 0 and found.chart.clear_gap is not None
    del cells.obsm["spatial"], cells.obsp["spatial_connectivities"]  # the result has its own
    srmvec.tl.cluster(cells, result=found.rename({0: "B"}))
    assert srmvec.tl.result(cells).affinity.link_say == found.affinity.link_say


def test_a_file_with_a_saved_result_in_uns_opens_and_can_shed_it():
    old = anndata.read_h5ad(Path(__file__).parents[1] / "data/version4.h5ad")
    for data in old, old[::-2].copy():
        found = srmvec.tl.result(data)
        assert found.ids.tolist() == data.obs_names.tolist() and found.cluster_names[0] == "B"
        assert_array_equal(found.labels, data.obs["srmvec"].cat.codes)
        assert_array_equal(srmvec.predict(found, data).labels, found.labels)
        srmvec.tl.cluster(data, result=found)
        assert "result" not in data.uns["srmvec"]


def test_cells_without_data_are_in_no_cluster(cells):
    is_empty = np.arange(120) < 5
    cells.X = np.where(is_empty[:, None], np.nan, cells.X.toarray())
    with pytest.warns(UserWarning, match="absent from every view"):
        srmvec.tl.cluster(cells)
    assert_array_equal(cells.obs["srmvec"] == "no data", is_empty)
    assert_array_equal(srmvec.tl.result(cells).labels < 0, is_empty)


def test_words_for_a_missing_value_are_read_and_remembered(blobs, adata):
    table = adata.obsm["table"] = blobs.views["a"].astype(object)
    table.iloc[::9, 1] = "lod"
    srmvec.tl.cluster(adata, use_rep="table", missing="lod")
    expected = srmvec.cluster(table, missing="lod")
    assert_array_equal(adata.obsm["srmvec_masses"], expected.partition.masses)
    srmvec.tl.cluster(adata, result=srmvec.tl.result(adata))
    assert srmvec.tl.result(adata).affinity.view_names == ("table",)


def test_the_result_needs_no_column_of_obs_and_names_an_entry_that_is_gone(cells):
    srmvec.tl.cluster(cells)
    centers = srmvec.tl.result(cells).centers
    cells.obs = cells.obs[[]]
    assert_array_equal(srmvec.tl.result(cells).centers, centers)
    cells.X = cells.X.log1p()
    for entry in "X_srmvec", "srmvec_state", "srmvec_masses":
        del cells.obsm[entry]
        with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match=entry):
            srmvec.tl.result(cells)
