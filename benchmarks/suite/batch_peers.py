"""What users run on data with batches: Harmony, and scanpy's pipeline. No srmvec code is used."""

from typing import Any

import numpy as np
from scipy import sparse as sp

_GENES = 2000
_COMPONENTS = 50


def harmony(components: np.ndarray, batch: np.ndarray) -> np.ndarray:
    """Run harmonypy with its defaults, on one thread."""
    import harmonypy

    table = {"batch": batch.astype(str)}
    return harmonypy.run_harmony(components, table, "batch", verbose=False, ncores=1).Z_corr


def scanpy_components(rna: Any, is_counts: bool) -> np.ndarray:
    """Normalise counts, take logarithms, keep the variable genes and run PCA, as scanpy does."""
    import scanpy as sc

    cells = sc.AnnData(sp.csr_matrix(rna, dtype=np.float32))
    if is_counts:
        sc.pp.normalize_total(cells)
        sc.pp.log1p(cells)
    if cells.n_vars > _GENES:
        sc.pp.highly_variable_genes(cells, n_top_genes=_GENES)
    sc.pp.pca(cells, n_comps=_COMPONENTS)
    return cells.obsm["X_pca"]


def scanpy_leiden(components: np.ndarray, resolution: float) -> np.ndarray:
    """Run scanpy's neighbours, and igraph's Leiden for two iterations."""
    import scanpy as sc

    cells = sc.AnnData(np.asarray(components, np.float32))
    # This exact search is scanpy's default below 8,192 cells. Its other one fails on SciPy 1.17.
    sc.pp.neighbors(cells, use_rep="X", transformer="sklearn")
    sc.tl.leiden(cells, resolution=resolution, flavor="igraph", n_iterations=2)
    return cells.obs["leiden"].cat.codes.to_numpy()
