"""The tutorials on real data run, and what they claim holds."""

import re
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import pytest

import srmvec
from srmvec.metrics import ari

pytestmark = pytest.mark.slow


@pytest.fixture
def follow(data_dir, tmp_path, monkeypatch):
    def follow(page, data):
        source = data_dir / data
        if not source.exists():
            pytest.skip(f"the tutorial's data are not distributed: {data} is absent")
        monkeypatch.chdir(tmp_path)
        Path(source.name).symlink_to(source)
        text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
        names = {}
        plt.switch_backend("agg")
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
        plt.close("all")
        return SimpleNamespace(**names)

    return follow


def test_tumours(follow):
    page = follow("tumours.md", "files/glioma")
    assert page.result.evidence in ("partial", "weak")
    assert page.compared.loc[["survival", "histology", "age", "grade"], "p_value"].max() < 0.001
    assert page.compared["score"].max() < 0.4
    died_early = (page.clinical["os_event"] == 1) & (page.clinical["os_days"] < 1000)
    assert died_early.groupby(page.patients["label"]).mean().max() > 2 * died_early.mean()
    assert ((page.ratios["low"] > 1) | (page.ratios["high"] < 1)).any()
    assert page.doubtful["answer"].str.contains(" or ").all()
    assert page.raised["feature"].iloc[0] in Path("glioma.html").read_text("utf-8")


def test_cells(follow):
    page = follow("cells.md", "batch/pancreas-Wang-Xin.mat")
    types = page.adata.obs["type"]
    assert ari(types, page.result.labels) > 0.85
    assert set(page.types) <= set(page.named.cluster_names)
    assert page.finer.n_clusters == page.named.n_clusters + 1
    is_endocrine = page.merged.to_frame()["name"].str.contains("+", regex=False, na=False)
    assert (is_endocrine == types.isin(["alpha", "beta", "gamma", "delta"])).mean() > 0.95
    shares = page.shares.set_index("name")
    assert (shares["patient"] - shares["control"]).abs().idxmax() == "beta"
    assert shares.loc["beta", "p_value"] < 0.01
    assert page.adata.obs["srmvec"].cat.codes.tolist() == page.named.labels.tolist()


def test_topics(follow):
    page = follow("topics.md", "files/requests.parquet")
    assert 22 <= page.result.n_clusters <= 36
    assert page.placed.novelty[page.is_new].mean() > 0.9
    assert 0.4 < page.placed.novelty[~page.is_new].mean() < 0.65
    assert page.kept.mean() > 0.9
    on_new_topics = page.is_new_topic[page.added.index]
    assert on_new_topics.mean() > 0.5
    assert on_new_topics.sum() > 0.8 * page.is_new_topic.sum()


def test_markers_of_real_cells_are_the_known_ones_and_scanpys(data_dir):
    scanpy = pytest.importorskip("scanpy")
    mdata = pytest.importorskip("mudata").read_h5mu(data_dir / "files/cite-seq.h5mu")
    result = srmvec.cluster(mdata)
    assert srmvec.compare(result, mdata.obs).loc["truth", "score"] > 0.5

    rna = mdata["rna"].copy()
    rna.obs["cluster"] = result.labels.astype(str)
    scanpy.pp.normalize_total(rna)
    scanpy.pp.log1p(rna)
    scanpy.tl.rank_genes_groups(rna, "cluster", method="wilcoxon")
    raised = srmvec.markers(result, mdata).query("direction == 'up'")
    truth = mdata.obs["truth"].astype(str)
    for kind, protein in (("B cells", "CD19-"), ("CD14+", "CD14-")):
        k = result.to_frame()["label"][truth.str.startswith(kind)].mode()[0]
        own = raised[raised["cluster"] == k]
        assert own.query("view == 'prot'")["feature"][:2].str.startswith(protein).any()
        genes = scanpy.get.rank_genes_groups_df(rna, str(k))["names"][:10]
        assert len(set(genes) & set(own.query("view == 'rna'")["feature"])) >= 9
