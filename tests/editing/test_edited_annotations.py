import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import srmvec


@pytest.fixture
def adata():
    rng = np.random.default_rng(0)
    rates = rng.lognormal(0, 0.7, (120, 1)) * rng.lognormal(0, 1, (3, 150))[np.arange(120) % 3]
    adata = anndata.AnnData(rng.poisson(rates).astype(float))
    adata.obs_names = [f"c{i}" for i in range(120)]
    adata.var_names = [f"g{j}" for j in range(150)]
    adata.obs["site"] = ["a", "b", "b"] * 40
    return adata


@pytest.mark.parametrize("is_multimodal", [False, True])
def test_the_result_comes_back_from_a_file_and_takes_edits(is_multimodal, adata, tmp_path):
    data = mudata.MuData({"rna": adata}) if is_multimodal else adata
    srmvec.tl.cluster(data, key_added="k")
    path = tmp_path / ("a.h5mu" if is_multimodal else "a.h5ad")
    data.write(path)
    data = mudata.read(path)
    result = srmvec.tl.result(data, key="k")
    assert_array_equal(result.partition.masses, data.obsm["k_masses"])
    assert result.stability.min() > 0.8

    edited = result.merge([0, 2]).rename({0: "T"})
    srmvec.tl.cluster(data, result=edited, key_added="k")
    assert data.obs["k"].tolist() == [["T", "1"][k] for k in edited.labels]
    assert srmvec.tl.result(data, key="k").edits == edited.edits
    with pytest.raises(ValueError, match=r"keys that do are \['k'\]"):
        srmvec.tl.result(data)


@pytest.mark.parametrize("has_names", [True, False])
def test_a_result_is_matched_to_the_cells_that_are_left(has_names, adata):
    if not has_names:
        adata.obs_names = [str(i) for i in range(120)]
    srmvec.tl.cluster(adata)
    result = srmvec.tl.result(adata)
    part = adata[::-2].copy()
    srmvec.tl.cluster(part, result=result, key_added="again")
    assert_array_equal(part.obs["again"].cat.codes, result.labels[::-2])
    with pytest.raises(ValueError, match="n_clusters= has no effect"):
        srmvec.tl.cluster(adata, result=result, n_clusters=2)
    with pytest.raises(ValueError, match="lacks 80 of the cells"):
        srmvec.tl.cluster(adata, result=result.split(0, n_clusters=1))


def test_a_column_of_labels_is_described_as_its_result_is(adata):
    result = srmvec.cluster(adata).merge([0, 1]).rename({0: "a", 1: "b"})
    srmvec.tl.cluster(adata, result=result)
    column = adata.obs["srmvec"][::-1]
    expected = srmvec.markers(result, adata)
    expected["cluster"] = expected.pop("name")
    pd.testing.assert_frame_equal(srmvec.markers(column, adata), expected, check_dtype=False)
    site = adata.obs[["site"]]
    pd.testing.assert_frame_equal(srmvec.compare(column, site), srmvec.compare(result, site))


def test_blank_labels_are_left_out(adata):
    labels = [7, 3, None] * 40
    assert srmvec.compare(labels, adata.obs[["site"]]).loc["site", "n_objects"] == 80
    table = srmvec.markers(labels, adata, cluster=7, normalize=False)
    assert set(table["cluster"]) == {7}
    assert table["mean_out"][0] == pytest.approx(adata[1::3, table["feature"][0]].X.mean())
    with pytest.raises(ValueError, match=r"none of the labels \[3, 7\]"):
        srmvec.markers(labels, adata, cluster=0)


def test_the_report_lists_the_edits_as_text(adata, tmp_path):
    edited = srmvec.cluster(adata).subdivide(0, n_clusters=2).rename({3: "<i>x</i>"})
    srmvec.report(edited, tmp_path / "a.html", views=adata)
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "Divided cluster 0 into clusters 0 and 3." in page and "<i>x</i>" not in page
