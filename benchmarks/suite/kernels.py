"""Each compiled kernel, through the thinnest Python that calls it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import srmvec
from srmvec._kernels.elastic_net import descend
from srmvec._kernels.simplex import projected_step
from srmvec._kernels.softmax import softmax_step
from srmvec._masses.focal import meeting_mass, meets_of
from srmvec._masses.stress import factored_stress, pairwise_stress
from srmvec._paper.peaks import dempster_all, dempster_graph, separation
from srmvec._utils.eigenpairs import lowest_eigenpairs
from srmvec._utils.neighbors import local_grams, most_similar
from srmvec._utils.rows import Rows, side_by_side, weighted_links

from .base import Workload, views_of
from .races import embedding, random_masses

Call = Callable[[], Any]

K = 15
THREADS = (1, 2)


def _rows(storage: str, n: int) -> Rows:
    return side_by_side([Rows.of(view) for view in views_of(storage, n)], np.full(3, 1 / 3))


def _random_neighbours(n: int) -> np.ndarray:
    return np.random.default_rng(0).integers(n, size=(n, K), dtype=np.intp)


class Neighbours(Workload):
    """The search for each object's most similar objects."""

    param_names = ("storage", "threads")
    params = (("dense", "sparse"), THREADS)

    def prepare(self, storage: str, threads: int) -> Call:
        """Search 5,000 objects."""
        rows = _rows(storage, 5_000)
        return partial(most_similar, rows, rows, K, threads, in_pool=True)


class LocalGrams(Workload):
    """The inner products among each object's neighbours."""

    param_names = ("storage",)
    params = (("dense", "sparse"),)

    def prepare(self, storage: str, n: int = 5_000) -> Call:
        """Use random neighbours."""
        rows = _rows(storage, n)
        return partial(local_grams, rows, rows, _random_neighbours(n), 1)


class ElasticNet(Workload):
    """Coordinate descent on the reconstruction weights."""

    def prepare(self, n: int = 10_000) -> Call:
        """Start from zero, with neighbours that resemble each other."""
        near = embedding(n * K, 3).reshape(n, K, 3)
        gram, pull = near @ near.transpose(0, 2, 1), near.mean(axis=2)
        w, change = np.zeros((n, K)), np.zeros(n)
        return partial(descend, gram, pull, np.zeros(n), np.ones(n), False, 100, 1e-5, w, change, 1)


class Eigenvectors(Workload):
    """Subspace iteration with the Chebyshev filter."""

    param_names = ("threads",)
    params = (THREADS,)

    def prepare(self, threads: int) -> Call:
        """Find 40 modes of a learned graph."""
        edges = srmvec.learn_affinity(views_of("dense", 5_000))._learned.graph.edges
        return partial(lowest_eigenpairs, edges, 40, threads)


class Peaks(Workload):
    """Both forms of Pos, and Sep."""

    param_names = ("kernel", "threads")
    params = (("pos_all", "pos_graph", "sep"), THREADS)

    def prepare(self, kernel: str, threads: int, n: int = 20_000) -> Call:
        """Use an embedding of 10 clusters."""
        z = embedding(n, 10).astype(np.float32)
        graph = weighted_links(_random_neighbours(n), np.full((n, K), 1 / K), n)
        return {
            "pos_all": partial(dempster_all, z, 0.01, threads),
            "pos_graph": partial(dempster_graph, graph, z, threads),
            "sep": partial(separation, z, threads),
        }[kernel]


class MeetingMass(Workload):
    """The product of the masses with the table of which focal sets meet."""

    param_names = ("focal_sets",)
    params = (("full", "pairs", "triples"),)

    def prepare(self, kind: str, u: int = 8) -> Call:
        """Use each kind of family that has its own product."""
        triples = [range(first, first + 3) for first in range(u - 2)]
        focal = srmvec.focal_sets(u, triples if kind == "triples" else kind)
        return partial(meeting_mass, random_masses(20_000, len(focal)), meets_of(focal), 1)


class StressGradient(Workload):
    """One evaluation of the stress and its gradient."""

    param_names = ("form", "focal_sets", "threads")
    params = (("pairwise", "factored"), ("full", "pairs"), THREADS)

    def prepare(self, form: str, kind: str, threads: int, n: int = 4_000, u: int = 8) -> Call:
        """Use random masses."""
        make = pairwise_stress if form == "pairwise" else factored_stress
        focal = srmvec.focal_sets(u, kind)
        stress = make(z=embedding(n, u), focal=focal, n_threads=threads)
        return partial(stress, random_masses(n, len(focal)))


class SolverStep(Workload):
    """One move of the masses, by either solver."""

    param_names = ("solver",)
    params = (("projected", "softmax"),)

    def prepare(self, solver: str, n: int = 20_000, f: int = 64) -> Call:
        """Use random masses and a random gradient."""
        masses, out, pinned = random_masses(n, f), np.empty((n, f)), np.zeros(n, np.uint8)
        gradient = np.random.default_rng(1).normal(scale=0.01, size=(n, f))
        if solver == "softmax":
            steps, signs = np.ones((n, f)), np.zeros((n, f), np.int8)
            return partial(softmax_step, masses, gradient, pinned, False, steps, signs, out, 1)
        points = masses, gradient, masses, gradient, masses, pinned
        return partial(projected_step, *points, 0.5, 1.0, 0.0, out, np.empty(n), np.empty(n), 1)
