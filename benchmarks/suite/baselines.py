"""The scoreboard's peers, on the features that their users give them. No srmvec code is used."""

from typing import Any

import numpy as np
from scipy import sparse as sp

_COMPONENTS = 30
_NEIGHBORS = 15


def features(views: list[Any]) -> np.ndarray:
    """Join the leading principal components of each view, each scaled to unit total variance."""
    from sklearn.decomposition import PCA

    parts = []
    for view in map(_scaled, views):
        if min(view.shape) > _COMPONENTS:
            solver = "arpack" if sp.issparse(view) else "randomized"
            view = PCA(_COMPONENTS, svd_solver=solver, random_state=0).fit_transform(view)
        view = view.toarray() if sp.issparse(view) else view
        parts.append(view / max(np.sqrt(view.var(axis=0).sum()), 1e-12))
    return np.hstack(parts)


def kmeans(joined: np.ndarray, n_clusters: int) -> np.ndarray:
    """Run k-means from 10 starts."""
    from sklearn.cluster import KMeans

    return KMeans(n_clusters, n_init=10, random_state=0).fit_predict(joined)


def leiden(joined: np.ndarray, resolution: float) -> np.ndarray:
    """Maximise modularity by Leiden's method on the graph of 15 nearest neighbours."""
    import igraph
    import leidenalg
    from sklearn.neighbors import kneighbors_graph

    near = kneighbors_graph(joined, _NEIGHBORS)
    graph = igraph.Graph(len(joined), np.column_stack(sp.triu(near + near.T).nonzero()).tolist())
    kind = leidenalg.RBConfigurationVertexPartition
    found = leidenalg.find_partition(graph, kind, resolution_parameter=resolution, seed=0)
    return np.array(found.membership)


def _scaled(view: Any) -> Any:
    """Put counts through log1p and tf-idf, and z-score anything else."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.preprocessing import StandardScaler

    values = view.data if sp.issparse(view) else view
    is_whole = np.array_equal(values, np.round(values))
    if view.shape[1] >= 10 and values.min() >= 0 and (sp.issparse(view) or is_whole):
        counts = TfidfTransformer().fit_transform(sp.csr_array(view, dtype=float).log1p())
        return counts if sp.issparse(view) else counts.toarray()
    return StandardScaler().fit_transform(view.toarray() if sp.issparse(view) else view)
