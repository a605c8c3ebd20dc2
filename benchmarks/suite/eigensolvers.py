"""Our eigensolver beside SciPy's, on the graph of a real set and to the same residual."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.sparse.linalg import eigsh, lobpcg

import srmvec
from srmvec._utils import lowest_eigenpairs, resolve_threads, single_blas

from . import datasets
from .measure import best_in_turn, peak_gib

_COUNT = 48  # eigenpairs, as in a default fit


class Race(NamedTuple):
    """Our seconds, the other side's seconds, and the peak memory of both in GiB."""

    ours: float
    theirs: float
    peak: float


def beside_scipy(path: Path, solver: str) -> tuple[Race, float]:
    """Race "eigsh" or "lobpcg". Also return the most by which its eigenvalues are above ours."""
    edges = srmvec.learn_affinity(datasets.load(path, 0)[0], progress=False)._learned.graph.edges
    scale = sp.diags_array(np.maximum(edges.sum(axis=1), 1e-30) ** -0.5)
    walk = sp.csr_array(scale @ edges @ scale, dtype=np.float32)
    ours = single_blas()(lambda: lowest_eigenpairs(edges, _COUNT, resolve_threads(None)))
    values, vectors = ours()
    residual = float(np.linalg.norm(walk @ vectors - vectors * (1 - values), axis=0).max())
    start = np.random.default_rng(0).standard_normal(vectors.shape, np.float32)
    solvers: dict[str, Callable[[], tuple[np.ndarray, np.ndarray]]] = {
        "eigsh": lambda: eigsh(walk, _COUNT, which="LA", tol=residual, v0=start[:, 0]),
        "lobpcg": lambda: lobpcg(walk, start.copy(), tol=residual, maxiter=500),
    }
    theirs = solvers[solver]
    with warnings.catch_warnings(action="ignore"):  # lobpcg's, of stopping short
        missed = float((np.sort(1 - theirs()[0]) - values).max())
        on_one = single_blas()(theirs)  # small products can be faster so
        seconds, *others = best_in_turn(ours, theirs, on_one, repeats=2)
    return Race(seconds, min(others), peak_gib()), missed
