"""Fit masses to the memberships, in time that does not grow with the number of clusters.

Objects with the memberships p are parted with the chance d_ij = 1 - p_i . p_j. They should conflict
as far as they are more often parted than not, so the stress is the mean of

    (kappa_ij - max(2 d_ij - 1, 0))^2

As in k-EVCLUS, an object is compared with a sample: a few references from each cluster in which it
has a membership. Only sets of those clusters can carry its mass.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._kernels.own_stress import minimise_own
from .._params import Params
from .._utils import (
    ConvergenceWarning,
    greatest_entries,
    kernel_parts,
    progress_bar,
    row_shares,
    short_slices,
    warn,
)
from .memberships import indicators, likeliest, with_rows

_REFERENCES = 12  # in each cluster
_STEP = 0.6  # of the way. With all of it, the references would swing between sure and vague
_RIDGE = 4e-3  # picks the most even of the mass functions that fit equally well
_SUM_TO_ONE = 10  # the weight of the penalty that holds an object's masses to a sum of 1
_MOST_STEPS = 200  # for one object, which takes a few
_LEAST_MOVE = 1e-9  # of a mass, below which an object takes no further step
FLOPS_PER_ENTRY = 2000  # of a sparse product, in what BLAS would do in that time


class References(NamedTuple):
    """A few landmarks of each cluster, in order, with their memberships and masses."""

    starts: np.ndarray
    memberships: sp.csr_array
    masses: sp.csr_array


class Solution(NamedTuple):
    """Where a solver stopped. `trace` has the stress at the start and after each iteration."""

    masses: sp.csr_array
    rho: tuple[float, float]
    trace: np.ndarray
    converged: bool
    references: References | None = None

    def warn_if_unfinished(self) -> None:
        """Warn if the solver stopped at its limit."""
        if not self.converged:
            message = f"the credal partition did not converge in {len(self.trace) - 1} iterations"
            warn(f"{message}: raise max_iter or tol", ConvergenceWarning)


def reference_rows(memberships: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return a few landmarks of each cluster, cluster by cluster, and where each begins.

    They are its surest, and the first that are so sure that no two of them should conflict. Vaguer
    ones cannot tell the clusters apart, so masses that fit them could favour any cluster.
    """
    members = sp.csc_array(memberships > np.sqrt(1 / 2))
    first = [
        np.union1d(own[:_REFERENCES], surest)
        for own, surest in zip(
            np.split(members.indices, members.indptr[1:-1]), memberships.argmax(axis=0), strict=True
        )
    ]
    return np.concatenate(first), np.cumsum([0, *map(len, first)], dtype=np.intp)


def fit_memberships(
    memberships: sp.csr_array,
    focal: np.ndarray,
    params: Params,
    n_threads: int,
    progress: bool | None,
) -> Solution:
    """Minimise the stress, from masses that are sure of each object's likeliest cluster.

    The references are fitted to each other. Every object then takes the masses that fit them best.
    """
    references, solution = fit_references(memberships, focal, params, n_threads, progress)
    problem = OwnStress(memberships, focal)
    masses = problem.minimise(references, problem.start, n_threads)[1]
    return solution._replace(masses=masses, references=references)


def fit_references(
    memberships: sp.csr_array,
    focal: np.ndarray,
    params: Params,
    n_threads: int,
    progress: bool | None,
) -> tuple[References, Solution]:
    """Move each reference towards the masses that best fit the others' last ones, again and again.

    The solver stops when no mass would move by `tol`, or the stress falls by less than that share.
    """
    rows, starts = reference_rows(memberships)
    memberships = memberships[rows]
    problem = OwnStress(memberships, focal)

    def sweep(masses: sp.csr_array) -> tuple[float, sp.csr_array]:
        return problem.minimise(References(starts, memberships, masses), masses, n_threads)

    masses = problem.start
    stress, proposed = sweep(masses)
    trace = [stress]
    converged = False
    for _ in progress_bar(range(params.max_iter), "Credal partition", progress):
        trial = masses + _STEP * (proposed - masses)
        stress, following = sweep(trial)
        fall = trace[-1] - stress
        trace.append(min(stress, trace[-1]))
        if fall >= 0:
            masses, proposed = trial, following
        is_still = abs(proposed - masses).max() < params.tol
        if converged := bool(is_still or fall < params.tol * stress):
            break
    solution = Solution(masses, (1.0, 0.0), np.array(trace), converged)
    return References(starts, memberships, masses), solution


class OwnStress:
    """The stress of some objects, each taken alone against references that are held still."""

    def __init__(self, memberships: sp.csr_array, focal: np.ndarray) -> None:
        self._memberships = memberships
        self._focal = np.ascontiguousarray(focal).view(np.uint8)
        self._depths = np.diff(memberships.indptr)
        self._torn = np.flatnonzero(self._depths > 1)  # the others have only one set to choose
        self._listed = _listed(memberships[self._torn])
        self._slots = _sets_within(memberships[self._torn], focal)

    @property
    def start(self) -> sp.csr_array:
        """Masses that are sure of each object's likeliest cluster, if it has one."""
        f = len(self._focal)
        sets = np.where(self._depths > 0, 1 + likeliest(self._memberships), f - 1)
        return indicators(sets, f)

    def minimise(
        self, references: References, masses: sp.csr_array, n_threads: int
    ) -> tuple[float, sp.csr_array]:
        """Return the mean stress of `masses`, and the masses of least stress."""
        torn = self._torn
        if not torn.size:
            return 0.0, masses
        starts, sets, _ = kernel_parts(self._slots)
        widths = np.diff(starts)
        values = masses[np.repeat(torn, widths), sets]
        theirs = *_listed(references.memberships), *kernel_parts(references.masses, float)
        fixed = self._focal, references.starts, *theirs
        solver = _SUM_TO_ONE, _RIDGE, _MOST_STEPS, _LEAST_MOVE
        clusters, memberships = self._listed
        stress = np.empty(len(torn))
        for part in short_slices(len(torn), FLOPS_PER_ENTRY * widths.max() ** 2):
            own = (
                clusters[part],
                memberships[part],
                starts[part.start : part.stop + 1],
                sets,
                values,
            )
            minimise_own(*own, *fixed, *solver, stress[part], n_threads)
        found = sp.csr_array((values, sets, starts), self._slots.shape, copy=True)
        found.eliminate_zeros()
        mean = stress @ (1 / self._depths[torn]) / len(self._depths)
        return float(mean), with_rows(masses, torn, row_shares(found))


def _sets_within(memberships: sp.csr_array, focal: np.ndarray) -> sp.csr_array:
    """Mark, for each object, the focal sets that hold only clusters that it may be in."""
    sets, clusters = np.divmod(np.flatnonzero(focal), focal.shape[1])  # faster than `nonzero`
    sizes = np.bincount(sets, minlength=len(focal))
    is_small = sizes[sets] <= np.diff(memberships.indptr).max(initial=0)
    entries = np.ones(is_small.sum(), np.intc), (clusters[is_small], sets[is_small])
    held = sp.csr_array(memberships > 0, dtype=np.intc) @ sp.csr_array(entries, focal.T.shape)
    held.data = held.data == sizes[held.indices]
    held.eliminate_zeros()
    return held.sorted_indices()


def _listed(memberships: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    return greatest_entries(memberships, np.diff(memberships.indptr).max(initial=1))
