"""The option `batch`, from every entry point to the saved file."""

import json
import tracemalloc
import zipfile

import numpy as np
import pytest
from scipy import sparse as sp

import srmvec
from srmvec._features.batches import fit_shifts
from srmvec._result import answer_sizes, batch_sentences
from srmvec.metrics import ari


def draw(sizes, width=15, seed=0):
    """Return two views, classes and batches, with sizes[b][k] objects of class k in batch b."""
    rng = np.random.default_rng(seed)
    n_batches, n_classes = np.shape(sizes)
    groups = rng.permutation(np.repeat(np.arange(np.size(sizes)), np.ravel(sizes)))
    batch, classes = np.divmod(groups, n_classes)
    x = rng.normal(size=(len(groups), 2 * width))
    x += 1.5 * rng.normal(size=(n_classes, 2 * width))[classes]
    x += 1.5 * rng.normal(size=(n_batches, 2 * width))[batch]
    return {"a": x[:, :width], "b": x[:, width:]}, classes, batch


def take(views, rows):
    return {name: view[rows] for name, view in views.items()}


VIEWS, CLASSES, BATCH = draw([[40, 40, 40]] * 4)
OLD = BATCH < 3


@pytest.fixture(scope="module")
def result():
    return srmvec.cluster(take(VIEWS, OLD), batch=BATCH[OLD])


def fitted_labels(result):
    """Return the cluster that each object's class has in the fit."""
    return result.labels[np.unique(CLASSES[OLD], return_index=True)[1]][CLASSES]


def test_the_result_has_the_classes_and_speaks_of_the_users_views(result):
    assert ari(CLASSES[OLD], srmvec.cluster(take(VIEWS, OLD)).labels) < 0.6
    assert ari(CLASSES[OLD], result.labels) == 1
    assert result.evidence == "distinct"
    assert result.affinity.view_names == ("a", "b")
    assert result.view_weights.shape == (2,)
    assert result.view_support().shape == (OLD.sum(), 2)


def test_the_summary_and_the_facts_give_the_mixing(result):
    batches = result.affinity._batches
    np.testing.assert_array_equal(batches.codes, BATCH[OLD, None])
    assert batches.names == (("0", "1", "2"),)
    (sentence,) = batch_sentences(result)
    assert sentence.startswith("Removed 3 batch(es) of 'batch': mixing went from 0.00 to ")
    assert float(sentence.partition(" to ")[2][:4]) > 0.9
    assert sentence in result.summary()
    plain = srmvec.cluster(VIEWS)
    assert plain.affinity._batches.titles == ()
    assert list(batch_sentences(plain)) == []


def test_a_class_of_one_batch_stays_and_is_named():
    views, classes, batch = draw([[50, 50, 0], [50, 50, 40]])
    found = srmvec.cluster(views, batch={"site": np.array(["x", "y"])[batch]})
    assert ari(classes, found.labels) == 1
    lone = found.labels[classes == 2][0]
    assert f"cluster {lone} (in 'y') is all, or nearly all, from one batch" in found.summary()


@pytest.mark.parametrize("width", [1, 3, 15])
def test_batches_of_one_cloud_are_one_cluster(width):
    views, _, batch = draw([[150]] * 3, width, seed=1)
    assert srmvec.cluster(np.hstack(list(views.values())), batch=batch).n_clusters == 1


@pytest.mark.parametrize("width", [1, 2, 3])
def test_overlapping_batches_are_shifted_all_the_way_in_few_dimensions(width):
    left = []
    for seed in range(20):
        views, _, batch = draw([[150]] * 3, width, seed)
        x = np.hstack(list(views.values())).astype(np.float32)
        moved = x + fit_shifts(x, batch)[batch]
        left.append(np.ptp([moved[batch == k].mean(axis=0) for k in range(3)], axis=0).max())
    assert np.quantile(left, 0.9) < 0.5  # of the cloud's deviation


def test_a_split_finds_no_batches(result):
    part = result.split(0)
    assert part.n_clusters == 1
    np.testing.assert_array_equal(
        part.affinity._batches.codes[:, 0], BATCH[OLD][result.labels == 0]
    )


def test_row_order_batch_names_and_threads_change_nothing(result):
    order = np.random.default_rng(0).permutation(OLD.sum())
    batch = np.array(["z", "x", "y"])[BATCH[OLD][order]]
    other = srmvec.cluster(take(take(VIEWS, OLD), order), batch=batch, n_threads=2)
    np.testing.assert_allclose(other.partition.masses, result.partition.masses[order], atol=1e-4)


def test_equal_rows_of_two_batches_are_two_objects():
    x = VIEWS["a"].copy()
    rows = [np.flatnonzero(number == BATCH)[0] for number in (0, 1)]
    x[rows[1]] = x[rows[0]]
    np.testing.assert_array_equal(
        srmvec.cluster(x, batch=BATCH).affinity._batches.codes[:, 0], BATCH
    )


def test_a_missing_view_is_still_ignorance_and_a_far_object_an_outlier():
    views = take(VIEWS, np.arange(len(BATCH)))
    views["b"][:10] = np.nan
    views["a"][10] += 40
    views["b"][10] -= 40
    partition = srmvec.cluster(views, batch=BATCH).partition
    assert partition.masses[:10, -1].min() > partition.masses[11:, -1].max()
    assert answer_sizes(partition)[10] == 0


@pytest.mark.parametrize(
    "options", [{"max_landmarks": 150}, {"preset": "paper", "n_clusters": 3}], ids=str
)
@pytest.mark.slow
def test_other_options_go_with_batches(options):
    assert ari(CLASSES, srmvec.cluster(VIEWS, batch=BATCH, **options).labels) > 0.95


def test_sparse_counts_are_corrected():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(3, 400))[CLASSES] + rng.normal(size=(4, 400))[BATCH]
    counts = sp.csr_array(rng.poisson(np.exp(logs - 3)))
    assert ari(CLASSES, srmvec.cluster(counts, batch=BATCH).labels) > 0.95


def test_batches_are_matched_by_id_and_may_be_missing():
    pd = pytest.importorskip("pandas")
    ids = [f"cell{row}" for row in range(len(BATCH))]
    donor = pd.Series(BATCH, ids, name="donor").iloc[:19:-1]
    with pytest.warns(UserWarning, match=r"20 object\(s\) have no batch in 'donor'"):
        found = srmvec.cluster(pd.DataFrame(np.hstack(list(VIEWS.values())), ids), batch=donor)
    assert ari(CLASSES, found.labels) == 1
    assert "20 object(s) had no batch" in found.summary()
    assert (found.affinity._batches.codes[:20] == -1).all()


def test_one_batch_is_no_batch():
    with pytest.warns(UserWarning, match="fewer than two batches"):
        found = srmvec.cluster(VIEWS, batch=0 * BATCH)
    np.testing.assert_array_equal(found.labels, srmvec.cluster(VIEWS).labels)


def test_a_blank_column_beside_another_changes_nothing(result):
    batch = {"blank": [None] * OLD.sum(), "donor": BATCH[OLD]}
    with pytest.warns(UserWarning, match="'blank' has fewer than two batches"):
        found = srmvec.cluster(take(VIEWS, OLD), batch=batch)
    np.testing.assert_array_equal(found.partition.masses, result.partition.masses)


def test_labels_that_follow_the_batches_get_a_warning(result):
    known = dict(enumerate(np.where(BATCH[OLD][:30] == 0, "ill", "well")))
    with pytest.warns(UserWarning, match="label") as caught:
        srmvec.cluster(result.affinity, known=known)
    assert "confounded with 'batch'" in str(caught[0].message)
    guided = srmvec.cluster(result.affinity, known=dict(enumerate(CLASSES[OLD][:30])))
    np.testing.assert_array_equal(guided.labels, CLASSES[OLD])


def test_what_cannot_be_done_is_refused(result):
    with pytest.raises(ValueError, match="480 values for 480 objects"):
        srmvec.cluster(VIEWS, batch=np.arange(len(BATCH)))
    with pytest.raises(ValueError, match="batch has 5 rows"):
        srmvec.cluster(VIEWS, batch=BATCH[:5])
    with pytest.raises(ValueError, match="no batch holds two different objects"):
        srmvec.cluster(np.eye(4)[BATCH], batch=BATCH)
    with pytest.raises(ValueError, match="affinity that is learned"):
        srmvec.cluster(result.affinity, batch=BATCH[OLD])
    with pytest.raises(ValueError, match="precomputed"):
        srmvec.cluster(np.ones((4, 4)), precomputed="affinity", batch=[0, 0, 1, 1])
    with pytest.raises(ValueError, match="the result was fitted with none"):
        srmvec.predict(srmvec.cluster(VIEWS), VIEWS, batch=BATCH)
    with pytest.raises(ValueError, match="has the columns"):
        srmvec.predict(result, VIEWS, batch={"donor": BATCH, "run": BATCH})


def test_predict_takes_fitted_and_new_batches_in_any_order(result):
    placed = srmvec.predict(result, VIEWS, batch=BATCH.astype(float))
    np.testing.assert_array_equal(placed.labels, fitted_labels(result))
    assert (answer_sizes(placed)[~OLD] == 1).mean() > 0.95
    backwards = srmvec.predict(result, take(VIEWS, slice(None, None, -1)), batch=BATCH[::-1])
    np.testing.assert_allclose(backwards.masses[::-1], placed.masses, atol=1e-3)
    assert result.affinity._batches.names == (("0", "1", "2"),)


def test_predict_without_batches_warns_and_goes_by_neighbours(result):
    with pytest.warns(UserWarning, match="have no batch in"):
        placed = srmvec.predict(result, take(VIEWS, OLD))
    np.testing.assert_array_equal(placed.labels, result.labels)


@pytest.mark.slow
def test_a_saved_result_predicts_and_summarises_alike(tmp_path):
    batch = {"donor": BATCH, "run": np.arange(len(BATCH)) % 2}
    fitted = srmvec.cluster(take(VIEWS, OLD), batch=take(batch, OLD))
    srmvec.io.save(fitted, tmp_path / "fit.srmvec")
    loaded = srmvec.io.load(tmp_path / "fit.srmvec")
    assert loaded.summary() == fitted.summary()
    np.testing.assert_array_equal(loaded.at(2).labels, fitted.at(2).labels)
    np.testing.assert_array_equal(
        srmvec.predict(loaded, VIEWS, batch=dict(reversed(batch.items()))).masses,
        srmvec.predict(fitted, VIEWS, batch=batch).masses,
    )


def test_a_file_whose_batches_do_not_add_up_is_refused(result, tmp_path):
    srmvec.io.save(result, tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        manifest = json.loads(good.read("srmvec.json"))
        manifest["batches/names"][0].pop()
        for name in good.namelist():
            bad.writestr(name, json.dumps(manifest) if name == "srmvec.json" else good.read(name))
    with pytest.raises(ValueError, match="batches/codes"):
        srmvec.io.load(tmp_path / "bad")


@pytest.mark.slow
def test_the_estimator_takes_a_series_by_position():
    pd = pytest.importorskip("pandas")
    pytest.importorskip("sklearn")
    x = np.hstack(list(VIEWS.values()))
    batch = pd.Series(BATCH, np.arange(len(x))[::-1], name="donor")
    model = srmvec.SRMVEC()
    assert ari(CLASSES, model.fit_predict(x, batch=batch)) == 1
    np.testing.assert_array_equal(model.predict(x, batch=batch.to_frame()), model.labels_)
    assert model.predict_proba(x, batch=BATCH).shape == (len(x), 3)


@pytest.mark.slow
def test_tl_takes_columns_of_obs():
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(np.hstack(list(VIEWS.values())))
    data.obs["donor"] = BATCH
    srmvec.tl.cluster(data, batch_key="donor")
    assert ari(CLASSES, data.obs["srmvec"].cat.codes) == 1
    assert srmvec.tl.result(data).affinity._batches.titles == ("donor",)
    with pytest.raises(ValueError, match="batch_key='run' is not in the obs"):
        srmvec.tl.cluster(data, batch_key=["donor", "run"])


@pytest.mark.slow
def test_distributed_fits_and_predicts_with_batches(result):
    da = pytest.importorskip("dask.array")
    from srmvec import distributed

    lazy = {name: da.from_array(view, chunks=100) for name, view in VIEWS.items()}
    found = distributed.cluster(lazy, batch=da.from_array(BATCH), max_landmarks=100)
    assert ari(CLASSES, found.labels.compute()) == 1
    placed = distributed.predict(result, lazy, batch=BATCH)
    expected = srmvec.predict(result, VIEWS, batch=BATCH)
    np.testing.assert_allclose(placed.masses.compute(), expected.masses, atol=1e-3)


@pytest.mark.slow
def test_distributed_gives_each_block_its_own_batches(result):
    da = pytest.importorskip("dask.array")
    from srmvec import distributed
    from srmvec._graph import BATCH as BLOCK

    rows = np.random.default_rng(0).choice(np.flatnonzero(OLD), BLOCK + 50)
    lazy = {name: da.from_array(view[rows], chunks=100) for name, view in VIEWS.items()}
    placed = distributed.predict(result, lazy, batch=BATCH[rows])
    assert placed.labels.npartitions == 2
    np.testing.assert_array_equal(placed.labels.compute(), fitted_labels(result)[rows])


@pytest.mark.resource
@pytest.mark.slow
def test_memory_is_of_the_order_that_it_is_without_batches():
    views, _, batch = draw([[4000] * 3] * 4)
    peaks = []
    for given in (None, batch):
        tracemalloc.start()
        srmvec.learn_affinity(views, batch=given, max_landmarks=1000, n_threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]
