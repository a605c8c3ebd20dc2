"""The tutorials on real data run, and what they claim holds."""

import inspect
import re
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import pytest


@pytest.fixture
def follow(data_dir, tmp_path, monkeypatch):
    def follow(page, data):
        monkeypatch.chdir(tmp_path)
        Path(data).symlink_to(data_dir / "files" / data)
        text, names = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8"), {}
        plt.switch_backend("agg")
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
        plt.close("all")
        return SimpleNamespace(**names)

    return follow


def test_tumours(follow):
    page = follow("tumours.md", "breast-tcga")
    luminal = page.result.to_frame()["label"][page.subtype == "LumA"].mode()[0]
    assert "ER-alpha" in set(page.raised["feature"][page.raised["cluster"] == luminal])
    assert page.compared["score"].iloc[0] > 0.4
    assert "ER-alpha" in Path("tumours.html").read_text("utf-8")


def test_cells(follow, monkeypatch):
    scanpy = pytest.importorskip("scanpy")
    umap = scanpy.tl.umap
    if "use" not in inspect.signature(umap).parameters:  # do as the page says for an older scanpy
        monkeypatch.setattr(scanpy.tl, "umap", lambda data, use: umap(data, neighbors_key="srmvec"))
    page = follow("cells.md", "cite-seq.h5mu")
    truth, labels = page.mdata.obs["truth"].astype(str), page.result.labels
    assert page.compared.loc["truth", "score"] > 0.5
    assert page.mdata.obs["srmvec"].cat.codes.tolist() == labels.tolist()
    for kind, protein in (("B cells", "CD19-"), ("CD14+", "CD14-")):
        k = page.result.to_frame()["label"][truth.str.startswith(kind)].mode()[0]
        own = page.raised[page.raised["cluster"] == k]
        assert own.query("view == 'prot'")["feature"][:2].str.startswith(protein).any()
        genes = scanpy.get.rank_genes_groups_df(page.rna, str(k))["names"][:10]
        assert len(set(genes) & set(own.query("view == 'rna'")["feature"])) >= 9
