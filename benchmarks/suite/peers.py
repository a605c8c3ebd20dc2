"""Other clustering methods. Each takes `scaled_views`, or those joined, and returns labels."""

from typing import Any

import numpy as np
from scipy import sparse as sp

from srmvec._features import Scaler, scale_view
from srmvec._input.views import check_views
from srmvec._utils.rows import Rows

_CHECKED = 200  # rows whose inner products are compared


def scaled_views(views: Any) -> list[np.ndarray]:
    """Return the views as srmvec scales them, as dense float32 arrays."""
    given = check_views(views)
    scaled = []
    for matrix, present in zip(given.matrices, given.present.T, strict=True):
        scaler, rows, _ = scale_view(matrix, present, "auto")
        if scaler.kind == "depth":  # which leaves a direction out, as no explicit rows can
            scaler, rows, _ = scale_view(matrix, present, "counts")
        if scaler.kind != "unused":
            scaled.append(_explicit(scaler, rows))
    return scaled


def spectral(scaled: list[np.ndarray], n_clusters: int, seed: int = 0) -> np.ndarray:
    """Run scikit-learn's spectral clustering on the graph of 10 nearest neighbours."""
    from sklearn.cluster import SpectralClustering

    model = SpectralClustering(
        n_clusters, affinity="nearest_neighbors", n_neighbors=10, random_state=seed
    )
    return model.fit_predict(np.hstack(scaled))


def coreg(scaled: list[np.ndarray], n_clusters: int, seed: int = 0) -> np.ndarray:
    """Run mvlearn's co-regularised spectral clustering. It needs two views, so one is repeated."""
    from mvlearn.cluster import MultiviewCoRegSpectralClustering

    model = MultiviewCoRegSpectralClustering(int(n_clusters), random_state=seed)
    return model.fit_predict(scaled if len(scaled) > 1 else scaled * 2)


def faiss_leiden(joined: np.ndarray) -> np.ndarray:
    """Run igraph's Leiden at a resolution of 1, on the 15 neighbours that faiss's HNSW finds."""
    import faiss
    import igraph

    index = faiss.IndexHNSWFlat(joined.shape[1], 16)
    index.hnsw.efSearch = 32
    index.add(joined)
    near = index.search(joined, 16)[1]
    n, own = len(near), np.broadcast_to(np.arange(len(near))[:, None], near.shape)
    kept = (near >= 0) & (near != own)
    links = sp.csr_array((np.ones(kept.sum(), bool), (own[kept], near[kept])), (n, n))
    graph = igraph.Graph(n, np.column_stack(sp.triu(links + links.T).nonzero()))
    return np.array(graph.community_leiden("modularity", resolution=1).membership)


def evoc(joined: np.ndarray) -> np.ndarray:
    """Run EVoC with its defaults. Its noise, labelled -1, counts as one cluster."""
    from evoc import EVoC

    return EVoC().fit_predict(joined)


def _explicit(scaler: Scaler, rows: Rows) -> np.ndarray:
    """Carry out the centring that the first two dense columns of a sparse view stand for."""
    if not (rows.signs < 0).any():
        return rows.dense[:, rows.signs > 0]
    mean = scaler.mean if scaler.kind == "counts" else scaler.mean * scaler.factor
    mean = mean[scaler.used[scaler.n_dense :]].astype(np.float32)
    shrink = rows.dense[:, :2].sum(axis=1) / np.float32(np.sqrt(2))
    explicit = np.hstack([rows.sparse.toarray() - np.outer(shrink, mean), rows.dense[:, 2:]])

    some, same = rows[:_CHECKED], explicit[:_CHECKED]
    gram = (some.dense * some.signs) @ some.dense.T + some.sparse @ some.sparse.T
    np.testing.assert_allclose(same @ same.T, gram, atol=1e-4)
    return explicit
