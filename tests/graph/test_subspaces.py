"""The graph over all objects with either sign, and the choice between it and the neighbours."""

import numpy as np
import pytest

import srmvec
from srmvec._graph import reconstruction
from srmvec._graph.reconstruction import Pool, Rule, reconstruct
from srmvec._params import Params
from srmvec._utils import Rows, most_similar, unit_rows
from srmvec.metrics import ari

pytestmark = pytest.mark.filterwarnings("error")


def union(seed, size=60, count=4, rank=4, widths=(30, 40)):
    """Return views in which each cluster fills a subspace of its own, and the clusters."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(count * size) % count
    loadings = rng.normal(size=(len(truth), rank))
    views = [
        np.einsum("ir,ird->id", loadings, rng.normal(size=(count, rank, width))[truth])
        + 0.1 * rng.normal(size=(len(truth), width))
        for width in widths
    ]
    return views, truth


def lit(seed, count=12, size=25, width=200):
    """Return objects whose cluster shows only faintly beside factors that all share, like light."""
    rng = np.random.default_rng(seed)
    truth = np.arange(count * size) % count
    light = rng.normal(size=(len(truth), 5)) @ rng.normal(size=(5, width))
    faces = 0.5 * rng.normal(size=(count, width))[truth]
    return light + faces + 0.2 * rng.normal(size=light.shape), truth


def full_solution(targets, rows, lasso, ridge, is_signed):
    """Solve for a dense W by proximal gradient steps. If `targets` is `rows`, its diagonal is 0."""
    w = np.zeros((len(targets), len(rows)))
    step = 1 / (np.linalg.norm(rows, 2) ** 2 + ridge)
    for _ in range(1500):
        w -= step * ((w @ rows - targets) @ rows.T + ridge * w)
        w = np.sign(w) * np.maximum(np.abs(w) - step * lasso[:, None], 0)
        w = w if is_signed else np.maximum(w, 0)
        if targets is rows:
            np.fill_diagonal(w, 0)
    return w


@pytest.fixture(scope="module")
def fitted():
    views, truth = union(0)
    return views, truth, srmvec.cluster(views)


@pytest.mark.parametrize("kind", ["subspaces", "all"])
@pytest.mark.parametrize("are_landmarks", [True, False])
def test_candidates_grow_to_the_optimum_of_the_full_problem(kind, are_landmarks, monkeypatch):
    monkeypatch.setattr(reconstruction, "_GRAM_ENTRIES", 20_000)  # so there are several blocks
    x = unit_rows(np.random.default_rng(0).normal(size=(120, 8))).astype(np.float32)
    rows = x[:90]
    targets = rows if are_landmarks else x[90:]
    ridge, n_neighbors = (0.06, 30) if kind == "subspaces" else (0.3, 1)
    params = Params(alpha=0.4, ridge=ridge, n_neighbors=n_neighbors)
    rule = Rule.of(kind, params)
    pool, queries = Rows.of(rows), Rows.of(targets)
    # The best candidate sets the l1 term. The others are no better than chance.
    ranked, products = most_similar(
        queries, pool, 90, 1, in_pool=are_landmarks, absolute=rule.is_signed
    )
    start = np.column_stack([ranked[:, 0], ranked[:, -19:]])
    others = None if are_landmarks else queries
    solved = reconstruct([Pool(pool, pool)], start, rule, params, 2, others=others)

    w = np.zeros((len(targets), 90))
    np.put_along_axis(w, solved.near, solved.w, axis=1)
    expected = full_solution(targets, rows, 0.4 * products[:, 0], 0.3, rule.is_signed)
    np.testing.assert_allclose(w, expected, atol=1e-3)
    assert (w.min() < -0.1) == rule.is_signed
    assert solved.converged
    assert (np.diff(solved.trace) <= 1e-9).all()


def test_the_graph_is_that_optimum_in_softly_whitened_components():
    x = unit_rows(union(1, size=30)[0][0])
    found = srmvec.learn_affinity(x, graph="subspaces", scaling="none").graph.toarray()
    scores, roots, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    usual = np.minimum(roots**2, np.mean(roots**2)).mean()
    white = unit_rows(scores * roots / np.sqrt(roots**2 + usual))
    rising = np.sort(np.abs(white @ white.T) * (1 - np.eye(len(x))), axis=1)
    lasso = np.maximum(0.1 * rising[:, -1], 0.99 * rising[:, -16])
    expected = full_solution(white, white, lasso, 10, True)
    np.testing.assert_allclose(found, np.abs(expected), atol=2e-4)


def test_a_union_of_subspaces_is_found_and_the_summary_says_why(fitted):
    _, truth, result = fitted
    assert result.affinity.kind == "subspaces"
    assert "most opposite" in result.summary()
    assert ari(truth, result.labels) > 0.95


def test_clusters_that_shared_factors_hide_are_found():
    x, truth = lit(0)
    result = srmvec.cluster(x, scaling="spread")
    assert "tighter groups" in result.summary()
    assert ari(truth, result.labels) > 0.95
    assert ari(truth, srmvec.cluster(x, scaling="spread", graph="neighbors").labels) < 0.5


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("layout", ["one cloud", "two", "five", "opposite pairs", "ratings"])
def test_ordinary_data_keep_the_neighbours(layout, seed):
    rng = np.random.default_rng(seed)
    means = 2 * rng.normal(size=(5, 12))
    means = {"two": means[:2], "five": means, "opposite pairs": np.r_[means, -means]}.get(
        layout, means[:1]
    )
    x = means[np.arange(300) % len(means)] + rng.normal(size=(300, 12))
    x = np.round(x + rng.normal(size=(300, 1))) if layout == "ratings" else x
    assert srmvec.learn_affinity(x).kind == "neighbors"


def test_the_same_objects_choose_for_any_seed(monkeypatch):
    monkeypatch.setattr(reconstruction, "_SAMPLE", 50)
    seen = []
    nearest = reconstruction._nearest

    def spy(*arguments):
        seen.append(nearest(*arguments))
        return seen[-1]

    monkeypatch.setattr(reconstruction, "_nearest", spy)
    views = union(2)[0]
    firsts = []
    for seed in (0, 1):
        seen.clear()
        srmvec.learn_affinity(views, random_state=seed)
        firsts.append(seen[0][1])
    np.testing.assert_allclose(*firsts, atol=1e-3)


def test_the_same_bits_on_any_number_of_threads(fitted):
    one, two = (srmvec.learn_affinity(fitted[0], n_threads=count).graph for count in (1, 2))
    assert (one != two).nnz == 0


def test_new_objects_join_their_subspace_also_after_saving(fitted, tmp_path):
    views, _, result = fitted
    new = [-view for view in views]
    placed = srmvec.predict(result, new)
    assert np.mean(placed.labels == result.labels) > 0.95
    assert np.mean(placed.masses[:, 0]) < 0.1  # they are no outliers
    srmvec.io.save(result, tmp_path / "fit.srmvec")
    loaded = srmvec.io.load(tmp_path / "fit.srmvec")
    np.testing.assert_allclose(srmvec.predict(loaded, new).masses, placed.masses, atol=1e-6)


@pytest.mark.parametrize("hardship", ["landmarks", "missing views", "batches", "learned weights"])
def test_subspaces_are_found_with(hardship):
    views, truth = union(3, size=120)
    options = {}
    if hardship == "landmarks":
        options["max_landmarks"] = 200
    elif hardship == "missing views":
        views[0][:60] = views[1][-60:] = np.nan
    elif hardship == "batches":
        options["batch"] = np.arange(len(truth)) % 2
        views = [view + 3 * options["batch"][:, None] for view in views]
    else:
        options |= {"view_weights": "learned", "beta": 0.1}
    assert ari(truth, srmvec.cluster(views, graph="subspaces", **options).labels) > 0.9


@pytest.mark.parametrize("n", [1, 2, 5])
@pytest.mark.parametrize("options", [{"graph": "subspaces"}, {"preset": "paper"}])
def test_a_handful_of_objects_and_identical_ones(n, options):
    x = np.random.default_rng(0).normal(size=(n, 8))
    for rows in x, np.tile(x[0], (n, 1)):
        assert srmvec.learn_affinity(rows, **options).graph.shape == (n, n)
