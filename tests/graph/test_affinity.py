"""The affinity against a dense statement of its objective."""

import numpy as np
import pytest
from scipy import sparse

import srmvec
from srmvec._graph import graph as _graph
from srmvec._graph import reconstruction as _reconstruction

pytestmark = pytest.mark.filterwarnings("error")
N, ALPHA, RIDGE = 40, 0.2, 0.7


@pytest.fixture
def views():
    """Two dense views and a sparse one, with unit rows so that they need no scaling."""
    rng = np.random.default_rng(0)
    raw = [
        rng.normal(size=(N, 3)) @ rng.normal(size=(3, d)) + rng.normal(size=(N, d)) for d in (4, 9)
    ]
    raw.append(
        rng.random((N, 30)) * (np.eye(N, 30) + np.eye(N, 30, -10) + (rng.random((N, 30)) < 0.08))
    )
    return [x / np.linalg.norm(x, axis=1, keepdims=True) for x in raw]


def laplacian(x, chosen):
    """Of the graph that links each chosen dimension to its most similar chosen ones."""
    columns = x / np.linalg.norm(x, axis=0) * chosen
    cosines = np.maximum(columns.T @ columns, 0) * (1 - np.eye(len(chosen)))
    ranks = np.argsort(np.argsort(-cosines, axis=1), axis=1)
    graph = cosines * ((ranks < _graph._DIMENSION_LINKS) | (ranks.T < _graph._DIMENSION_LINKS))
    degrees = graph.sum(axis=1)
    return np.diag(degrees > 0) - graph / np.sqrt(np.maximum(np.outer(degrees, degrees), 1e-30))


@pytest.mark.parametrize(("graph", "k"), [("neighbors", 6), ("neighbors", N - 1), ("auto", 6)])
@pytest.mark.parametrize(
    "options",
    [
        {"view_weights": [1, 2, 5], "beta": 0},
        {"view_weights": "equal", "beta": 0.5},
        {"view_weights": "learned", "beta": 0.5, "delta": 2},
        {"view_weights": "learned", "beta": 0.5, "delta": 4, "dimension_fraction": 0.5},
    ],
    ids=["given", "equal", "learned", "half the dimensions"],
)
def test_the_objective_is_the_stated_one_and_is_minimised(views, options, graph, k):
    fixed = {"preset": "paper", "scaling": "none", "alpha": ALPHA, "ridge": RIDGE}
    affinity = srmvec.learn_affinity(views, n_neighbors=k, graph=graph, **fixed, **options)
    w, beta, delta = affinity.graph.toarray(), options["beta"], options.get("delta", 1)
    start = np.array([1, 2, 5]) / 8 if not beta else np.full(3, 1 / 3)
    similarity = sum(a * x @ x.T for a, x in zip(start, views, strict=True))
    np.fill_diagonal(similarity, -np.inf)
    allowed = similarity >= np.sort(similarity, axis=1)[:, [-k]]
    lasso = ALPHA * similarity.max(axis=1, keepdims=True)
    if graph == "auto":  # all the objects, though each has only 24 candidates at a time
        lasso = ALPHA * similarity.clip(0).mean(axis=1, where=allowed, keepdims=True)
        allowed = ~np.eye(N, dtype=bool)
    assert w.min() >= 0
    assert not w[~allowed].any()

    losses, slopes = [], []
    for x, view in zip(views, affinity._given_views, strict=True):
        chosen = np.ones(x.shape[1], dtype=bool)
        if "dimension_fraction" in options:
            # Which were drawn is the package's choice, as is the order of the columns.
            chosen = (view.metric.diagonal() > 1)[np.argsort(view.scaler.order)]
            assert chosen.sum() <= round(x.shape[1] / 2)
        smooth = x @ laplacian(x, chosen) @ x.T
        error = ((x - w @ x) ** 2).sum() + beta * np.trace(w @ smooth @ w.T)
        losses.append(error + 2 * (lasso * w).sum() + RIDGE * (w * w).sum())
        slopes.append((w @ x - x) @ x.T + beta * w @ smooth + lasso + RIDGE * w)
    powers, losses = affinity.view_weights**delta, np.array(losses)
    assert affinity.trace[-1] == pytest.approx(powers @ losses / N, rel=1e-5)
    assert (np.diff(affinity.trace) <= 1e-12).all()

    slope = np.tensordot(powers / powers.sum(), slopes, 1)
    np.testing.assert_allclose(np.minimum(slope, w)[allowed], 0, atol=2e-4)
    best = losses ** (-1 / (delta - 1)) if delta > 1 else start
    np.testing.assert_allclose(affinity.view_weights, best / best.sum(), atol=1e-5)


def test_a_fraction_of_the_dimensions_is_compared():
    x = np.random.default_rng(0).normal(size=(N, 1)) + np.random.default_rng(1).random((N, 20))
    (view,) = srmvec.learn_affinity(x, beta=1, dimension_fraction=0.3)._learned.features.views
    assert (view.metric.diagonal() > 1).sum() == 6


def test_more_l1_gives_fewer_links(views):
    links = [srmvec.learn_affinity(views, alpha=alpha).graph.nnz for alpha in (0, 0.5, 0.9)]
    assert links[0] > links[1] > links[2] >= N


def test_a_view_of_no_weight_is_as_if_absent(views):
    named = dict(zip("abc", views, strict=True))
    affinity = srmvec.learn_affinity(named, view_weights={"c": 3, "b": 0, "a": 1})
    np.testing.assert_allclose(affinity.view_weights, [0.25, 0, 0.75])
    without = srmvec.learn_affinity([views[0], views[2]], view_weights=[1, 3])
    np.testing.assert_allclose(affinity.graph.toarray(), without.graph.toarray(), atol=1e-4)


def test_copies_share_a_row_and_only_the_first_has_a_column(views):
    graph = srmvec.learn_affinity([np.r_[x, x[:1]] for x in views]).graph.toarray()
    np.testing.assert_array_equal(graph[0], graph[N])
    assert graph[:, 0].any()
    assert not graph[:, N].any()


def test_other_objects_draw_on_landmarks_alike_in_any_batches(monkeypatch):
    x = np.random.default_rng(0).normal(size=(350, 5))
    whole = srmvec.learn_affinity(x, max_landmarks=100).graph
    assert np.unique(whole.indices).size <= 100
    assert (whole.sum(axis=1) > 0).all()
    monkeypatch.setattr(_reconstruction, "_GRAM_ENTRIES", 1)
    assert (whole != srmvec.learn_affinity(x, max_landmarks=100).graph).nnz == 0


def test_a_given_graph_is_kept_but_for_its_diagonal_and_unit():
    rng = np.random.default_rng(0)
    given = rng.random((N, N)) * (rng.random((N, N)) < 0.2)
    kept = srmvec.learn_affinity(sparse.csr_array(given), precomputed="affinity").graph.toarray()
    np.fill_diagonal(given, 0)
    np.testing.assert_allclose(kept, given / given.max())
