import anndata
import mudata
import numpy as np
import pytest

import srmvec


@pytest.fixture
def adata(blobs):
    return anndata.AnnData(blobs.views["a"], obsm={"X_b": blobs.views["b"].to_numpy()})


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
