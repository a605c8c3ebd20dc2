"""The dimension term: alike dimensions of a view should stay alike after reconstruction."""

from dataclasses import replace

import numpy as np
from scipy import sparse as sp

from .._features import COUNTED, PROJECTED, Features, Scaler
from .._params import Params
from .._utils import Rows, most_similar, unit_rows, weighted_links

_LINKS = 10  # per dimension, which keeps the graph sparse however wide the view


def dimension_metric(
    view: Rows, scaler: Scaler, beta: float, fraction: float, seed: int, n_threads: int
) -> sp.csr_array:
    """Return I + beta L, for the Laplacian L of the similarity between the view's dimensions.

    Columns that only centre the view or project it are left out of L, and sparse dimensions are
    compared uncentred.
    """
    split, rng = view.dense.shape[1], np.random.default_rng(seed)
    features = np.arange(
        split if scaler.kind in COUNTED else 2 * (view.signs < 0).sum(),
        split - (scaler.kind in PROJECTED),
    )
    lengths = np.sqrt(view.sparse.power(2).sum(axis=0))
    sparse = sp.csr_array(view.sparse.T.multiply(1 / np.maximum(lengths, 1e-18)[:, None]))
    parts = (
        (features, Rows.of(unit_rows(view.dense[:, features].T))),
        (np.arange(split, view.width), Rows.of(sparse)),
    )
    graph = sp.csr_array((view.width, view.width))
    for columns, dimensions in parts:
        chosen = np.sort(rng.permutation(len(columns))[: round(fraction * len(columns))])
        some = dimensions[chosen]
        near, cosines = most_similar(some, some, _LINKS, n_threads, in_pool=True)
        links = weighted_links(near, np.maximum(cosines, 0), len(chosen)).tocoo()
        where = columns[chosen][links.row], columns[chosen][links.col]
        graph += sp.csr_array((links.data, where), graph.shape)
    graph = graph.maximum(graph.T)
    degrees = graph.sum(axis=1)
    scale = sp.diags_array(1 / np.sqrt(np.maximum(degrees, 1e-18)))
    metric = sp.diags_array(1 + beta * (degrees > 0)) - beta * scale @ graph @ scale
    return sp.csr_array(metric, dtype=np.float32)


def with_dimension_term(features: Features, params: Params, n_threads: int) -> Features:
    """Give each view the metric that the settings' beta calls for."""
    if not params.beta and all(view.metric is None for view in features.views):
        return features
    term = params.beta, params.dimension_fraction, params.random_state, n_threads
    views = []
    for view, rows in zip(features.views, features.rows(slice(features.n_landmarks)), strict=True):
        metric = dimension_metric(rows, view.scaler, *term) if params.beta and rows.width else None
        views.append(replace(view, metric=metric))
    return replace(features, views=tuple(views))
