"""Other clustering methods. Each takes the output of `scaled_views` and returns labels."""

from typing import Any

import numpy as np

from srmvec._linalg.rows import Rows
from srmvec._views.input import check_views
from srmvec._views.scaling import Scaler, scale_view

_CHECKED = 200  # rows whose inner products are compared


def scaled_views(views: Any) -> list[np.ndarray]:
    """Return the views as srmvec scales them, as dense float32 arrays."""
    given = check_views(views)
    scaled = []
    for matrix, present in zip(given.matrices, given.present.T, strict=True):
        scaler, rows, _ = scale_view(matrix, present, "auto")
        if scaler.kind != "unused":
            scaled.append(_explicit(scaler, rows))
    return scaled


def kmeans(scaled: list[np.ndarray], n_clusters: int, seed: int = 0) -> np.ndarray:
    """Run k-means, from 10 starts, on the views side by side."""
    from sklearn.cluster import KMeans

    return KMeans(n_clusters, n_init=10, random_state=seed).fit_predict(np.hstack(scaled))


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


def leiden(scaled: list[np.ndarray], seed: int = 0) -> np.ndarray:
    """Maximise modularity by Leiden's method on the directed graph of 15 nearest neighbours."""
    import igraph
    import leidenalg
    from sklearn.neighbors import kneighbors_graph

    near = kneighbors_graph(np.hstack(scaled), 15)
    graph = igraph.Graph(near.shape[0], np.column_stack(near.nonzero()).tolist(), directed=True)
    found = leidenalg.find_partition(graph, leidenalg.ModularityVertexPartition, seed=seed)
    return np.array(found.membership)


def hdbscan(scaled: list[np.ndarray], seed: int = 0) -> np.ndarray:
    """Run scikit-learn's HDBSCAN, which needs no seed. Noise has the label -1."""
    from sklearn.cluster import HDBSCAN

    joint = np.hstack(scaled)
    # Its default, a tree, is far slower than BLAS at these widths.
    return HDBSCAN(algorithm="brute", copy=True).fit_predict(joint)


def count_found(labels: np.ndarray) -> int:
    """Count the clusters. Noise is scored as one more, but is not counted."""
    return len(np.unique(labels[labels >= 0]))


TOLD = {"k-means": kmeans, "spectral": spectral, "CoReg": coreg}
UNTOLD = {"Leiden": leiden, "HDBSCAN": hdbscan}


def _explicit(scaler: Scaler, rows: Rows) -> np.ndarray:
    """Carry out the centring that the first two dense columns of a sparse view stand for."""
    if not (rows.signs < 0).any():
        return rows.dense
    mean = scaler.mean if scaler.kind == "counts" else scaler.mean * scaler.factor
    mean = mean[~scaler.is_dense & (scaler.factor > 0)].astype(np.float32)
    shrink = rows.dense[:, :2].sum(axis=1) / np.float32(np.sqrt(2))
    explicit = np.hstack([rows.sparse.toarray() - np.outer(shrink, mean), rows.dense[:, 2:]])

    some, same = rows[:_CHECKED], explicit[:_CHECKED]
    gram = (some.dense * some.signs) @ some.dense.T + some.sparse @ some.sparse.T
    np.testing.assert_allclose(same @ same.T, gram, atol=1e-4)
    return explicit
