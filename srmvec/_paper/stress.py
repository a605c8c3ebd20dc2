"""The paper's stress over all pairs of objects, and its solver.

With the conflict kappa_ij = 1 - m_i E m_j, the stress is the mean over i != j of

    (rho1 kappa_ij + rho2 - d_ij)^2

rho is the best line for the masses at hand, so its own change adds nothing to the gradient.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._kernels import pairwise
from .._kernels.softmax import softmax_step
from .._masses import Solution, meeting_mass, meets_of
from .._params import Params
from .._utils import gram, progress_bar, row_shares, short_slices

BYTES_PER_MASS = 88  # for the copies that the solver holds, and its distances
# A free slope could undo any shift of mass towards the empty set or the set of all clusters.
_SLOPES = (0.25, 1.0)
_START_DOUBT = 0.02  # no cluster starts quite possible or impossible: a softmax cannot leave 0
_LEAST_MASS = 1e-9
_NEGLIGIBLE = 1e-5  # a mass that is left out of the result
_WINDOW = 10  # iterations, over which the fall of the stress is averaged


class Distances(NamedTuple):
    """The distances, as `left @ right.T`; or as `left` itself, if `right` is None."""

    left: np.ndarray
    right: np.ndarray | None
    diagonal: np.ndarray
    mean: float
    variance: float

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> "Distances":
        """Take a symmetric matrix as it is."""
        return cls._of(
            matrix, None, matrix.diagonal().copy(), matrix.sum(), np.vdot(matrix, matrix)
        )

    @classmethod
    def of_rows(cls, z: np.ndarray) -> "Distances":
        """Take d_ij = 1 - z_i . z_j, without forming it."""
        ones = np.ones((len(z), 1))
        left = np.hstack([ones, z])
        right = np.hstack([ones, -z])
        moments = gram(left, right)
        diagonal = np.einsum("ij,ij->i", left, right)
        total = left.sum(axis=0) @ right.sum(axis=0)
        return cls._of(left, right, diagonal, total, np.vdot(moments, moments.T))

    @classmethod
    def _of(
        cls,
        left: np.ndarray,
        right: np.ndarray | None,
        diagonal: np.ndarray,
        total: float,
        squares: float,
    ) -> "Distances":
        pairs = _pairs(len(left))
        mean = (total - diagonal.sum()) / pairs
        return cls(left, right, diagonal, mean, (squares - diagonal @ diagonal) / pairs - mean**2)


class Evaluation(NamedTuple):
    """The stress at some masses, the line that it used, and its gradient in the masses."""

    value: float
    rho: tuple[float, float]
    gradient: np.ndarray


class Stress:
    """The stress for fixed distances and focal sets. A call costs O(n f min(n, f))."""

    def __init__(self, distances: Distances, focal: np.ndarray, n_threads: int) -> None:
        self.distances = distances
        self.focal = focal
        self.n_threads = n_threads
        self._meets = meets_of(focal)

    def __call__(self, masses: np.ndarray) -> Evaluation:
        """Evaluate the stress. With p = 1 - kappa, a residual is level - slope p_ij - d_ij."""
        d = self.distances
        n, f = masses.shape
        meeting = meeting_mass(masses, self._meets, self.n_threads)
        own = np.einsum("ij,ij->i", masses, meeting)
        if f <= n:
            factors = masses, gram(meeting, meeting)
        else:
            factors = np.empty((n, n)), meeting
            for rows in short_slices(n, 2 * n * f):
                pairwise.inner_products(masses[rows], meeting, factors[0][rows], self.n_threads)
        gradient, mean_pp = self._pull(*factors, own, masses, meeting)
        right = meeting if d.right is None else gram(d.right, meeting)
        by_distance, mean_pd = self._pull(d.left, right, d.diagonal, masses, meeting)

        total = meeting.sum(axis=0)
        mean_p = (masses.sum(axis=0) @ total - own.sum()) / _pairs(n)
        variance = mean_pp - mean_p**2
        covariance = mean_p * d.mean - mean_pd
        slope, intercept = self.line(1 - mean_p, variance, covariance)
        level = slope + intercept
        offset = level - slope * mean_p - d.mean
        value = slope * (slope * variance - 2 * covariance) + d.variance + offset**2
        scale = 2 * 2 * slope / _pairs(n)  # each pair appears twice, and squared
        pairwise.assemble(
            meeting, total, by_distance, level, slope, scale, gradient, self.n_threads
        )
        return Evaluation(max(value, 0.0), (slope, intercept), gradient)

    def line(self, conflict: float, variance: float, covariance: float) -> tuple[float, float]:
        """Fit rho, from the conflicts' mean and variance and their covariance with d."""
        slope = float(np.clip(covariance / max(variance, 1e-24), *_SLOPES))
        return slope, float(self.distances.mean - slope * conflict)

    def _pull(
        self,
        left: np.ndarray,
        right: np.ndarray,
        diagonal: np.ndarray,
        masses: np.ndarray,
        meeting: np.ndarray,
    ) -> tuple[np.ndarray, float]:
        """Return X M E, given as two factors, and the mean of x_ij p_ij. Both leave out i = j."""
        out = np.empty(masses.shape)
        sums = np.empty(len(masses))
        for rows in short_slices(len(masses), 2 * right.size):
            own = diagonal[rows], masses[rows], meeting[rows], out[rows], sums[rows]
            pairwise.pull(left[rows], right, *own, self.n_threads)
        return out, sums.sum() / _pairs(len(masses))


def possibilities(to_centers: np.ndarray) -> np.ndarray:
    """Rate each cluster from 1, for the nearest centre, to 0, for one that is much further.

    The unit is how much further the second centre usually is, or diffuse data would be all doubt.
    """
    excess = to_centers - to_centers.min(axis=1, keepdims=True)
    usual = np.sort(excess, axis=1)[:, :2].sum(axis=1).mean() or 1.0
    return np.maximum(1 - excess / usual, 0) ** 2


def initial_masses(possibility: np.ndarray, focal: np.ndarray) -> np.ndarray:
    """Let each cluster be in an object's set with the chance that its `possibility` gives."""
    chances = np.clip(possibility.astype(float), _START_DOUBT / focal.shape[1], 1 - _START_DOUBT)
    masses = np.log(chances / (1 - chances)) @ focal.T
    masses -= masses.max(axis=1, keepdims=True)
    np.exp(masses, out=masses)
    masses[:, [0, -1]] += _START_DOUBT
    np.maximum(masses, _LEAST_MASS, out=masses)
    masses /= masses.sum(axis=1, keepdims=True)
    return masses


def minimise(
    stress: Stress, masses: np.ndarray, centers: np.ndarray, params: Params, progress: bool | None
) -> Solution:
    """Lower the stress from these masses, with all of each centre's on its own cluster.

    The masses are a softmax of parameters, each of which has its own step size. A step that raises
    the stress is undone, and all step sizes are halved. The solver stops when the stress falls by
    less than the share `tol` in an iteration, on average.
    """
    n, f = masses.shape
    u = stress.focal.shape[1]
    masses[centers] = np.eye(len(centers), f, 1)
    is_pinned = np.zeros(n, np.uint8)
    is_pinned[centers] = 1
    if u == 1:
        masses[:] = 0, 1
        is_pinned[:] = 1

    first_labels = masses[:, 1 : u + 1].argmax(axis=1)
    best = stress(masses)
    steps = np.full((n, f), float(n))
    trace = [best.value]
    converged = False
    retry = False
    for _ in progress_bar(range(params.max_iter), "Credal partition", progress):
        trial = np.empty(masses.shape)
        point = masses, best.gradient, is_pinned
        softmax_step(*point, retry, _LEAST_MASS, steps, trial, stress.n_threads)
        found = stress(trial)
        retry = not found.value <= best.value
        if not retry:
            masses = trial
            best = found
        trace.append(best.value)
        fall = (trace[-_WINDOW:][0] - best.value) / _WINDOW
        if converged := len(trace) > _WINDOW and fall < params.tol * (best.value + _NEGLIGIBLE):
            break

    is_dropped = masses < _NEGLIGIBLE
    masses[is_dropped] = 0
    # An outlier keeps a trace of the cluster that it started in, and so a label.
    is_blank = is_dropped[:, 1:-1].all(axis=1) & (u > 1)
    masses[is_blank, 1 + first_labels[is_blank]] = _NEGLIGIBLE
    return Solution(row_shares(sp.csr_array(masses)), best.rho, np.array(trace), converged)


def _pairs(n: int) -> int:
    return max(n * (n - 1), 1)
