"""The chart's and the stress's inner loops, beside GEMM, beside NumPy and on more threads."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import srmvec
from srmvec._kernels.pairwise import TILE
from srmvec._masses.stress import SLOPES, pairwise_stress
from srmvec._paper.peaks import dempster_all, separation
from srmvec._utils.threads import resolve_threads, single_blas

from .measure import best_in_turn, peak_gib

GEMM_SIDE = 2_000


class Race(NamedTuple):
    """Our seconds, the other side's seconds, and the peak memory of both in GiB."""

    ours: float
    theirs: float
    peak: float


def embedding(n: int, u: int) -> np.ndarray:
    """Return n unit rows, each near one of u axes."""
    rng = np.random.default_rng(0)
    z = np.eye(u)[rng.integers(u, size=n)] + 0.2 * rng.random((n, u))
    return z / np.linalg.norm(z, axis=1, keepdims=True)


def random_masses(n: int, f: int) -> np.ndarray:
    """Return n mass functions on f focal sets."""
    return np.random.default_rng(0).dirichlet(np.full(f, 0.3), n)


def stress_problem(n: int, u: int, kind: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return masses, focal sets and a dense matrix of distances."""
    z, focal = embedding(n, u), srmvec.focal_sets(u, kind)
    distances = 1 - z @ z.T
    np.fill_diagonal(distances, 0)
    return random_masses(n, len(focal)), focal, distances


class NumpyStress:
    """The gradient of the pairwise stress in NumPy, with all that can be done ahead done ahead.

    With p_ij = m_i E m_j, the residual is slope (1 - p_ij) + intercept - d_ij.
    """

    def __init__(self, focal: np.ndarray, distances: np.ndarray) -> None:
        self.meets, self.distances = (focal @ focal.T).astype(float), distances
        self.pairs = len(distances) * (len(distances) - 1)
        self.mean_distance = distances.sum() / self.pairs
        self.buffer = np.empty_like(distances)

    def pair_by_pair(self, masses: np.ndarray) -> np.ndarray:
        """Form every residual, as the fused kernel does: two products, and two passes in place."""
        meeting = masses @ self.meets
        p = np.matmul(meeting, masses.T, out=self.buffer)
        np.fill_diagonal(p, 0)
        slope, level = self._line(masses, meeting, np.vdot(p, p), np.vdot(p, self.distances))
        p *= slope
        p += self.distances
        return self._gradient(meeting, slope, level, p @ meeting)

    def expanded(self, masses: np.ndarray) -> np.ndarray:
        """Multiply the square out, which leaves one product with the distances and no residual."""
        meeting = masses @ self.meets
        own, moments = np.einsum("ij,ij->i", masses, meeting), masses.T @ meeting
        pulled = self.distances @ meeting
        sum_pp = np.vdot(moments, moments.T) - own @ own
        slope, level = self._line(masses, meeting, sum_pp, np.vdot(pulled, masses))
        pulled += slope * (meeting @ moments - own[:, None] * meeting)
        return self._gradient(meeting, slope, level, pulled)

    def _line(
        self, masses: np.ndarray, meeting: np.ndarray, sum_pp: float, sum_pd: float
    ) -> tuple[float, float]:
        """Return the best slope, and that plus the best intercept."""
        mean = (masses.sum(axis=0) @ meeting.sum(axis=0) - np.vdot(masses, meeting)) / self.pairs
        covariance = mean * self.mean_distance - sum_pd / self.pairs
        slope = np.clip(covariance / (sum_pp / self.pairs - mean**2), *SLOPES)
        return slope, self.mean_distance + slope * mean

    def _gradient(
        self, meeting: np.ndarray, slope: float, level: float, pulled: np.ndarray
    ) -> np.ndarray:
        return -4 * slope / self.pairs * (level * (meeting.sum(axis=0) - meeting) - pulled)


def executed_flops(n: int, f: int) -> int:
    """Count the flops in the fused kernel's GEMM calls, for one gradient on dense distances.

    That kernel serves large f, such as the power set of 8 clusters. It visits the tiles on and
    above the diagonal. Each takes four products: the conflicts to fit the line, the conflicts
    again, and the residuals times the masses of either side.
    """
    on_diagonal = n // TILE * TILE**2 + (n % TILE) ** 2
    return 4 * 2 * f * (n * n + on_diagonal) // 2


def nominal_flops(n: int, f: int) -> int:
    """Count the flops in the plain formula: all the conflicts, then residuals times masses."""
    return 2 * 2 * f * n * n


def stress_call(
    masses: np.ndarray, focal: np.ndarray, distances: np.ndarray, n_threads: int
) -> Callable[[], np.ndarray]:
    """Return a call that gives the kernel's gradient."""
    stress = pairwise_stress(distances=distances, focal=focal, n_threads=n_threads)
    out = np.empty_like(masses)
    return single_blas()(lambda: stress(masses, out).gradient)


def beside_gemm(n: int = 4_000, u: int = 8) -> Race:
    """Time the gradient on the power set, and as many flops at the rate of a square GEMM."""
    threads = resolve_threads(None)
    ours = stress_call(*stress_problem(n, u, "full"), threads)
    a, b, out = np.random.default_rng(0).random((3, GEMM_SIDE, GEMM_SIDE))
    with threadpool_limits(threads, "blas"):
        seconds, gemm = best_in_turn(ours, lambda: np.matmul(a, b, out=out))
    return Race(seconds, gemm * executed_flops(n, 1 << u) / (2 * GEMM_SIDE**3), peak_gib())


def beside_numpy(form: str, n: int = 4_000, u: int = 5) -> Race:
    """Time SRMsim's gradient and a method of `NumpyStress`, once they are seen to agree."""
    masses, focal, distances = stress_problem(n, u, "pairs")
    ours = stress_call(masses, focal, distances, resolve_threads(None))
    theirs = partial(getattr(NumpyStress(focal, distances), form), masses)
    np.testing.assert_allclose(theirs(), ours(), rtol=0, atol=1e-8 * np.abs(ours()).max())
    return Race(*best_in_turn(ours, theirs), peak_gib())


def on_two_threads(kernel: str) -> Race:
    """Time "stress" (n = 4,000, u = 8), or "pos" or "sep" (n = 20,000), on 2 threads and on 1."""
    call: Callable[[int], Any]
    if kernel == "stress":
        problem = stress_problem(4_000, 8, "full")
        works = [stress_call(*problem, threads) for threads in (2, 1)]
    else:
        z = embedding(20_000, 10).astype(np.float32)
        call = {"pos": partial(dempster_all, z, 0.01), "sep": partial(separation, z)}[kernel]
        works = [partial(call, threads) for threads in (2, 1)]
    with single_blas():
        return Race(*best_in_turn(*works, repeats=5), peak_gib())
