import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse as sp

import srmvec
from srmvec.io import load, save
from srmvec.metrics import ari

MEANS = 1.5 * np.random.default_rng(0).normal(size=(6, 24))


def draw(sizes, seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return MEANS[truth] + rng.normal(size=(len(truth), 24)), truth


OLD, KINDS = draw([60, 50, 40], 1)


@pytest.fixture(scope="module")
def result():
    return srmvec.cluster(OLD).rename({1: "B"})


@pytest.mark.parametrize(
    "sizes", [[], [20, 20, 20], [900, 0, 0], [10, 10, 10, 30], [0, 0, 0, 300], [300] * 3 + [40] * 3]
)
def test_only_new_kinds_are_appended(sizes, result):
    new, kinds = draw(sizes or [0], 2)
    grown = srmvec.update(result, np.vstack([OLD, new]))
    assert_array_equal(grown.labels[:150], result.labels)
    assert ari(np.append(KINDS, kinds), grown.labels) > 0.99
    assert grown.cluster_names.tolist() == [None, "B", *[None] * (max(len(sizes), 3) - 2)]
    assert ("No new cluster" in grown.summary()) == (len(sizes) <= 3)
    assert "0 of the 150 old objects moved" in grown.edits[-1]


@pytest.mark.parametrize(("least", "count"), [(3, 4), (20, 3)])
def test_a_new_kind_must_reach_the_least_size(least, count):
    result = srmvec.cluster(OLD, min_cluster_size=least)
    assert srmvec.update(result, np.vstack([OLD, draw([0, 0, 0, 12], 2)[0]])).n_clusters == count


def test_edits_last_through_an_update(result, tmp_path):
    edited = result.merge([0, 2]).subdivide("B", n_clusters=2)
    grown = srmvec.update(edited, np.vstack([OLD, draw([20, 20, 20, 40], 2)[0]]))
    assert grown.n_clusters == 4 and np.mean(grown.labels[:150] == edited.labels) > 0.95
    save(grown, tmp_path / "a")
    assert load(tmp_path / "a").summary() == grown.summary() and len(grown.edits) == 4


def test_objects_are_matched_by_id_and_what_was_known_is_kept():
    table = pd.DataFrame(np.vstack([OLD, draw([20, 20, 20, 40], 2)[0]])).rename("o{}".format)
    result = srmvec.cluster(table[:150], known={"o7": "seven"}, max_landmarks=100)
    grown = srmvec.update(result, table[3:].sample(frac=1, random_state=0))
    assert grown.n_clusters == 4 and "landmarks" in grown.approximations
    assert_array_equal(grown.to_frame()["label"][result.ids[3:]], result.labels[3:])
    assert "dropped 3" in grown.edits[-1]
    assert grown.at(4).to_frame()["name"]["o7"] == "seven"
    with pytest.raises(ValueError, match="only 0 of the result's 150"):
        srmvec.update(result, table[150:])


def test_a_new_batch_is_not_a_new_kind(result):
    new, kinds = draw([50, 50, 50], 2)
    both = np.vstack([OLD, new + MEANS[5]])
    grown = srmvec.update(result, both, batch=np.arange(300) // 150)
    assert grown.n_clusters == 3 and ari(np.append(KINDS, kinds), grown.labels) > 0.99
    with pytest.raises(ValueError, match="give batch="):
        srmvec.update(grown, both)


@pytest.mark.parametrize(
    "options",
    [{"preset": "paper"}, {"view_weights": [3, 1], "n_neighbors": 9, "scaling": "cosine"}],
)
def test_the_options_of_the_fit_are_used_again(options):
    both = np.vstack([OLD, draw([20, 20, 20, 40], 2)[0]])
    result = srmvec.cluster(np.hsplit(OLD, 2), n_clusters=3, **options)
    grown = srmvec.update(result, np.hsplit(both, 2))
    chosen = {name: own for name, own in result.options.items() if name in ("alpha", "beta")}
    chosen["scaling"] = list(result.affinity.scalings)
    fresh = srmvec.learn_affinity(np.hsplit(both, 2), **options | chosen)
    np.testing.assert_allclose(grown.affinity.graph.toarray(), fresh.graph.toarray(), atol=1e-5)
    assert grown.n_clusters == 4


def test_slips_are_named(result):
    with pytest.raises(ValueError, match="old objects first"):
        srmvec.update(result, OLD[:50])
    with pytest.raises(ValueError, match="same views"):
        srmvec.update(result, [OLD, OLD])
    new_first = np.vstack([draw([20, 20, 20], 2)[0], OLD])
    with pytest.raises(ValueError, match="in other rows"):
        srmvec.update(result, new_first)
    with pytest.raises(ValueError, match="scattered"):
        srmvec.update(result, 2 * new_first + 1)


@pytest.mark.parametrize("moved", [[0, 1], [10, 140, 75], range(75, 150)])
def test_old_objects_that_have_moved_are_refused(result, moved):
    order = np.arange(150)
    order[list(moved)] = np.roll(moved, 1)
    with pytest.raises(ValueError, match="in their order"):
        srmvec.update(result, OLD[order])


def test_corrected_values_are_no_move(result):
    corrected = OLD + 0.1 * (np.arange(150) % 7 == 0)[:, None]
    assert_array_equal(srmvec.update(result, corrected).labels, result.labels)


def test_other_columns_are_refused():
    table = pd.DataFrame(OLD).rename(columns="gene{}".format)
    with pytest.raises(ValueError, match="only 0 of its"):
        srmvec.update(srmvec.cluster(table), table.rename(columns="other_{}".format))


def test_novelty_is_the_share_of_fitted_objects_that_fit_better(result):
    own = result.partition.novelty
    assert_array_equal(own, (own < own[:, None]).mean(axis=1))
    assert own.max() > 0.98
    new, kinds = draw([100, 100, 100, 50], 2)
    placed = srmvec.predict(result, new)
    assert placed.novelty[kinds < 3].mean() == pytest.approx(0.5, abs=0.1)
    assert placed.novelty[kinds == 3].min() > 0.95
    assert placed.novelty[placed.outliers].min() >= placed.novelty[~placed.outliers].max()


def test_lazy_objects_have_the_same_novelty(result):
    array = pytest.importorskip("dask.array")
    new = draw([30, 30, 30, 30], 2)[0]
    lazy = srmvec.distributed.predict(result, array.from_array(new, chunks=(50, -1)))
    assert_array_equal(lazy.novelty.compute(), srmvec.predict(result, new).novelty)


def test_one_off_requests_are_outliers_of_the_fit(data_dir):
    table = pd.read_parquet(data_dir / "files" / "requests.parquet")
    is_one_off = table["intent"].isna().to_numpy()
    partition = srmvec.cluster(np.stack(table["embedding"])).partition
    assert partition.outliers[is_one_off].mean() > 0.5
    assert partition.outliers[~is_one_off].mean() < 0.03


@pytest.mark.parametrize("is_sparse", [False, True])
def test_absent_columns_are_missing_values(is_sparse):
    anndata = pytest.importorskip("anndata")
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(-1, 1, (3, 200))[np.arange(150) % 3]).astype(float)
    adata = anndata.AnnData(sp.csr_matrix(counts) if is_sparse else counts)
    adata.var_names = [f"g{j}" for j in range(200)]
    result = srmvec.cluster(adata)
    with pytest.warns(UserWarning, match="lacks 60 of the 200 fitted columns"):
        placed = srmvec.predict(result, adata[:, rng.permutation(200)[:140]].copy())
    assert_array_equal(placed.labels, result.labels)
    assert placed.outliers.mean() < 0.05
