"""The stress of a credal partition and its gradient, in three exact forms.

With conflict kappa_ij = 1 - m_i E m_j, the stress is the mean over i != j of
(rho1 kappa_ij + rho2 - d_ij)^2. Unless it is held fixed, rho is the best line for the masses at
hand, so its own change adds nothing to the gradient.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._kernels import factored, pairwise
from .._utils import in_threads, shared_slices, short_slices
from .focal import meeting_flops, meeting_mass, meets_of

Rho = tuple[float, float]

# A free slope could undo any shift of mass towards the empty set or the whole frame.
SLOPES = (0.25, 1.0)
# Up to this many focal sets, one product with given distances is faster than a visit to each pair.
_FEW_SETS = 64


class Evaluation(NamedTuple):
    """The stress at some masses, the line that it used, and its gradient in the masses."""

    value: float
    rho: Rho
    gradient: np.ndarray


class Stress(ABC):
    """The stress for fixed distances and focal sets. One thread at a time may call it."""

    def __init__(self, n: int, focal: np.ndarray, n_threads: int, rho: Rho | None) -> None:
        self.shape = (n, len(focal))
        self.n_threads = n_threads
        self._meets = meets_of(focal)
        self._rho = rho
        self._pairs = max(n * (n - 1), 1)

    def __call__(self, masses: np.ndarray, out: np.ndarray | None = None) -> Evaluation:
        """Evaluate at `masses`, writing the gradient to `out` if it is given."""
        out = np.empty(self.shape) if out is None else out
        if not masses.shape == out.shape == self.shape:
            raise ValueError(f"masses and their gradient must have shape {self.shape}")
        if len(masses) == 1:
            out.fill(0)
            return Evaluation(0.0, self._rho or (1.0, 0.0), out)
        return self._evaluate(np.ascontiguousarray(masses, dtype=float), out)

    @abstractmethod
    def _evaluate(self, masses: np.ndarray, out: np.ndarray) -> Evaluation: ...

    def _means(self, masses: np.ndarray) -> np.ndarray:
        """Stack the mean mass function and its product with E."""
        means = np.empty((2, self.shape[1]))
        means[0] = np.ones(len(masses)) @ masses / len(masses)
        self._meets.apply(means[:1], means[1:], 1)
        return means

    def _fit(self, conflict: float, distance: float, sums: np.ndarray) -> tuple[float, Rho]:
        """Find the stress and rho from sums over i != j of k, d, k k, k d and d d.

        Here k and d are measured from `conflict` and `distance`. Those are near their means, so
        the variances do not cancel even when the masses are all but equal.
        """
        k, d, kk, kd, dd = (sums / self._pairs).tolist()
        kk, kd, dd = kk - k * k, kd - k * d, dd - d * d
        k, d = k + conflict, d + distance
        best = min(max(kd / max(kk, 1e-24), SLOPES[0]), SLOPES[1])
        slope, intercept = self._rho or (best, d - best * k)
        value = slope * (slope * kk - 2 * kd) + dd + (slope * k + intercept - d) ** 2
        return max(value, 0.0), (slope, intercept)


class _Expanded(Stress):
    """Multiplies the square out, so the conflict enters by moments of the centred masses C.

    Measured from its value at the mean, m_i E m_j = (c_i + c_j) . b + c_i E c_j, with b the mean
    of M E. Sums run over all pairs, and then shed the pairs i = j. A subclass brings the
    distances, and columns Y whose moments with C it needs.
    """

    _distance: float  # what the distances are measured from
    _own_z: np.ndarray | float  # by how much they fall short of it at i = j
    _sum_d: float
    _sum_dd: float

    def __init__(self, y: np.ndarray, focal: np.ndarray, n_threads: int, rho: Rho | None) -> None:
        super().__init__(len(y), focal, n_threads, rho)
        (n, r), f = y.shape, len(focal)
        self._y = y
        self._slices = short_slices(n, 2 * f * (f + r) + meeting_flops(self._meets))
        # A block costs a pass over its layer to clear and merge, so it must have many rows.
        blocks = min(max(self._slices[0].stop // max(2 * f, 128), 2), 32)
        self._layers = np.empty((1 << blocks.bit_length() - 1, f + r, f))
        self._upper = ~np.tri(f, dtype=bool)

    @abstractmethod
    def _cross(
        self, masses: np.ndarray, means: np.ndarray, me: np.ndarray, yc: np.ndarray, yce: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray | float]:
        """From M E, Y'C and Y'C E, find the sum of k d, and D M E as weights on Y and on 1."""

    def _evaluate(self, masses: np.ndarray, out: np.ndarray) -> Evaluation:
        n, f = self.shape
        y, meets, threads = self._y, self._meets, self.n_threads
        mean, meeting = means = self._means(masses)
        own, layers = np.empty(n), self._layers
        layers.fill(0)
        for rows in self._slices:
            factored.moments(
                masses[rows], means, y[rows], meets, layers, out[rows], own[rows], threads
            )
        moments = layers.sum(axis=0)
        np.copyto(moments[:f], moments[:f].T, where=self._upper)
        products = meeting_mass(moments, meets, threads)
        cc, yc, cce, yce = moments[:f], moments[f:], products[:f], products[f:]
        ecc = np.ascontiguousarray(cce.T)

        sum_kk = 2 * n * (meeting @ cc @ meeting) + np.vdot(cce, ecc) - own @ own
        sum_kd, on_y, constant = self._cross(masses, means, out, yc, yce)
        sum_kd -= (own * self._own_z).sum()
        conflict, distance = float(1 - mean @ meeting), self._distance
        sums = np.array([own.sum(), self._sum_d, sum_kk, sum_kd, self._sum_dd])
        value, (slope, intercept) = self._fit(conflict, distance, sums)

        # Row i of the gradient is -4 slope / pairs times the sum over j != i of residual_ij m_j E.
        # With j = i left in, that is an affine function of m_i and y_i.
        offset = distance - slope * conflict - intercept
        on_masses = slope * (meeting_mass(ecc, meets, threads) + np.outer(n * meeting, meeting))
        constant = constant + n * offset * meeting + slope * (meeting @ cce) - mean @ on_masses
        scale = 4 * slope / self._pairs
        weights = scale * np.vstack([on_masses, on_y, constant])
        own = scale * (slope * own - self._own_z + offset)
        for rows in self._slices:
            factored.gradient(masses[rows], y[rows], weights, own[rows], out[rows], threads)
        return Evaluation(value, (slope, intercept), out)


class _Factored(_Expanded):
    """Takes the centred embedding for Y, and expands z_i . z_j likewise, so is linear in n."""

    def __init__(self, z: np.ndarray, focal: np.ndarray, n_threads: int, rho: Rho | None) -> None:
        n, r = z.shape
        z = np.ascontiguousarray(z, dtype=float)
        self._centre = centre = z.mean(axis=0)
        y = z - centre
        super().__init__(y, focal, n_threads, rho)
        self._distance = float(1 - centre @ centre)
        self._own_z = own = np.einsum("ij,ij->i", y, y) + 2 * (y @ centre)
        gram = sum(y[rows].T @ y[rows] for rows in short_slices(n, r * r))
        self._sum_d = own.sum()
        self._sum_dd = 2 * n * (centre @ gram @ centre) + np.vdot(gram, gram) - own @ own

    def _cross(
        self, masses: np.ndarray, means: np.ndarray, me: np.ndarray, yc: np.ndarray, yce: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray | float]:
        n, centre, meeting = len(masses), self._centre, means[1]
        sum_kd = 2 * n * (centre @ yc @ meeting) + np.vdot(yc, yce)
        return sum_kd, -yce - np.outer(n * centre, meeting), -centre @ yce


class _Given(_Expanded):
    """Multiplies given distances once a call, for D C E.

    D is centred and has no diagonal, though it is never stored so. Y holds its row sums.
    """

    def __init__(
        self, distances: np.ndarray, focal: np.ndarray, n_threads: int, rho: Rho | None
    ) -> None:
        n = len(distances)
        self._distances = np.ascontiguousarray(distances, dtype=float)
        self._distance = float(self._distances[0, 1:].sum()) / max(n - 1, 1)
        self._own_z = self._sum_dd = 0.0
        row_sums = np.empty((n, 1))
        for i, row in enumerate(self._distances):
            centred = row - self._distance
            centred[i] = 0
            row_sums[i] = centred.sum()
            self._sum_dd += float(centred @ centred)
        super().__init__(row_sums, focal, n_threads, rho)
        self._sum_d = row_sums.sum()

    def _cross(
        self, masses: np.ndarray, means: np.ndarray, me: np.ndarray, yc: np.ndarray, yce: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray | float]:
        mean, meeting = means
        self._pulled = self._times(me - meeting)
        return -2 * (yc[0] @ meeting) - np.vdot(masses - mean, self._pulled), meeting, 0.0

    def _times(self, columns: np.ndarray) -> np.ndarray:
        """Return D times `columns`."""
        given = self._distances
        parts = shared_slices(len(given))
        products = in_threads(lambda rows: given[rows] @ columns, parts, self.n_threads)
        diagonal = (given.diagonal() - self._distance)[:, None] * columns
        return np.vstack(list(products)) - self._distance * columns.sum(axis=0) - diagonal

    def _evaluate(self, masses: np.ndarray, out: np.ndarray) -> Evaluation:
        found = super()._evaluate(masses, out)
        # D C E is the part of D M E that is no function of Y.
        self._pulled *= 4 * found.rho[0] / self._pairs
        out += self._pulled
        return found


class _Pairwise(Stress):
    """Visits each pair twice: to fit rho, and then to spread its residual."""

    def __init__(
        self, source: np.ndarray, embedded: bool, focal: np.ndarray, n_threads: int, rho: Rho | None
    ) -> None:
        super().__init__(len(source), focal, n_threads, rho)
        self._source = source = np.ascontiguousarray(source, dtype=float)
        self._embedded = embedded
        self._n_blocks = -(-len(source) // pairwise.TILE)
        self._tile_flops = pairwise.TILE**2 * (6 * len(focal) + 2 * embedded * source.shape[1] + 50)
        self._centre = float(-(source.mean(axis=0) ** 2).sum() if embedded else source[0].mean())

    def _evaluate(self, masses: np.ndarray, out: np.ndarray) -> Evaluation:
        threads = self.n_threads
        problem = masses, meeting_mass(masses, self._meets, threads), self._source, self._embedded
        # The kernels see conflicts less 1, and the distances of an embedding less 1.
        centre, missing = -float(np.dot(*self._means(masses))), float(self._embedded)
        sums = np.zeros((self._n_blocks, 5))
        for turn, blocks in _turns(self._n_blocks, self._tile_flops):
            pairwise.moments(*problem, turn, blocks, centre, self._centre, sums, threads)
        value, rho = self._fit(centre + 1, self._centre + missing, 2 * sums.sum(axis=0))

        slope, intercept, scale = rho[0], sum(rho) - missing, -4 * rho[0] / self._pairs
        out.fill(0)
        for turn, blocks in _turns(self._n_blocks, self._tile_flops):
            pairwise.gradient(*problem, turn, blocks, slope, intercept, scale, out, threads)
        return Evaluation(value, rho, out)


def _turns(n_blocks: int, tile_flops: int) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each turn with the blocks i whose tile (i, turn - i) is on or above the diagonal."""
    every = np.arange(n_blocks, dtype=np.intp)
    for turn in range(n_blocks):
        blocks = every[every <= (turn - every) % n_blocks]
        for part in short_slices(len(blocks), tile_flops):
            yield turn, blocks[part]


def factored_stress(
    z: np.ndarray, focal: np.ndarray, n_threads: int, *, rho: Rho | None = None
) -> Stress:
    """Make the stress for d_ij = 1 - z_i . z_j that costs O(n f (f + r)) a call."""
    return _Factored(z, focal, n_threads, rho)


def pairwise_stress(
    *,
    z: np.ndarray | None = None,
    distances: np.ndarray | None = None,
    focal: np.ndarray,
    n_threads: int,
    rho: Rho | None = None,
) -> Stress:
    """Make the stress that costs O(n^2 f) a call, from z or from symmetric distances."""
    if z is not None and distances is None:
        return _Pairwise(z, True, focal, n_threads, rho)
    if z is not None or distances is None or distances.shape != (len(distances),) * 2:
        raise ValueError("give either an embedding or a square matrix of distances")
    if len(focal) <= _FEW_SETS:
        return _Given(distances, focal, n_threads, rho)
    return _Pairwise(distances, False, focal, n_threads, rho)


def cheapest_stress(
    z: np.ndarray, focal: np.ndarray, n_threads: int, *, rho: Rho | None = None
) -> Stress:
    """Make whichever form of the stress takes fewer operations."""
    (n, r), f = z.shape, len(focal)
    if f * (3 * f + 4 * r) <= n * (4 * f + 2 * r):
        return factored_stress(z, focal, n_threads, rho=rho)
    return pairwise_stress(z=z, focal=focal, n_threads=n_threads, rho=rho)
