"""Two ways to minimise the stress over mass functions. Each evaluates it once an iteration."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._kernels.simplex import projected_step
from .._kernels.softmax import softmax_step
from .._utils import ConvergenceWarning, progress_bar, short_slices, warn
from .stress import Rho, Stress

_FLOPS_PER_MASS = 300  # what BLAS would do in the time that a step takes
DESCRIPTION = "Credal partition"


class Solution(NamedTuple):
    """Where a solver stopped. `trace` has its objective at the start and after each iteration."""

    masses: np.ndarray | sp.csr_array
    stress: float
    rho: Rho
    trace: np.ndarray
    converged: bool


def report_convergence(solution: Solution, max_iter: int) -> None:
    """Warn if the solver stopped at its limit."""
    if not solution.converged:
        message = f"the credal partition did not converge in {max_iter} iterations"
        warn(f"{message}: raise max_iter or tol", ConvergenceWarning)


def projected_gradient(
    stress: Stress,
    start: np.ndarray,
    pinned_rows: np.ndarray,
    *,
    anchor_weight: float,
    max_iter: int,
    tol: float,
    progress: bool | None,
) -> Solution:
    """Minimise stress + anchor_weight * mean |m_i - start_i|^2, with momentum and restarts.

    The gradient at the look-ahead point is extrapolated from the last two, so the stress is only
    evaluated at valid masses. A step that raises the objective is undone. The masses have converged
    when a plain step of the first length would move none of them by `tol`.
    """
    start = np.ascontiguousarray(start, dtype=float)
    n, f = start.shape
    pinned, slices = _mask(pinned_rows, n), short_slices(n, _FLOPS_PER_MASS * f)
    masses, spare = start.copy(), start.copy()
    best = stress(masses)
    spare_gradient = best.gradient.copy()
    change, drift = np.empty(n), np.empty(n)

    def move(momentum: float, step: float, out: np.ndarray | None) -> float:
        old, old_gradient = (spare, spare_gradient) if momentum else (masses, best.gradient)
        for rows in slices:
            points = masses[rows], best.gradient[rows], old[rows], old_gradient[rows], start[rows]
            rates = momentum, step, 2 * anchor_weight / n
            results = None if out is None else out[rows], change[rows], drift[rows]
            projected_step(*points, pinned[rows], *rates, *results, stress.n_threads)
        return float(change.max())

    step = first_step = n / (4 + 2 * anchor_weight)
    trace, speed = [best.value], 1.0
    for _ in progress_bar(range(max_iter), DESCRIPTION, progress):
        faster = (1 + math.sqrt(1 + 4 * speed**2)) / 2
        moved = move((speed - 1) / faster, step, spare)
        trial = stress(spare, spare_gradient)
        objective = trial.value + anchor_weight * float(drift.mean())
        if objective <= trace[-1]:
            masses, spare, spare_gradient, best = spare, masses, best.gradient, trial
            speed, step = faster, min(1.05 * step, 1e6 * first_step)
        else:
            speed, step = 1.0, step / 2
        trace.append(min(trace[-1], objective))
        # The test costs a projection, so it waits until the steps themselves are small.
        if moved < 30 * tol and move(0, first_step, None) < tol:
            break
    converged = move(0, first_step, None) < tol
    return Solution(masses, best.value, best.rho, np.array(trace), converged)


def adaptive_steps(
    stress: Stress,
    start: np.ndarray,
    pinned_rows: np.ndarray,
    *,
    max_iter: int,
    tol: float,
    progress: bool | None,
) -> Solution:
    """Minimise the stress over softmax parameters, each with its own step size.

    A step that raises the stress is undone, and all step sizes are halved. The masses have
    converged when a running mean of the stress's relative change, which starts at 1, is below
    `tol`. A mass that starts at zero stays there.
    """
    masses = np.array(start, dtype=float, order="C")
    n, f = masses.shape
    pinned, slices = _mask(pinned_rows, n), short_slices(n, _FLOPS_PER_MASS * f)
    best = stress(masses)
    spare, spare_gradient = np.empty((n, f)), np.empty((n, f))
    steps, signs = np.full((n, f), float(n)), np.zeros((n, f), dtype=np.int8)
    trace, change, retry = [best.value], 1.0, False
    for _ in progress_bar(range(max_iter), DESCRIPTION, progress):
        for rows in slices:
            point = masses[rows], best.gradient[rows], pinned[rows]
            softmax_step(*point, retry, steps[rows], signs[rows], spare[rows], stress.n_threads)
        trial = stress(spare, spare_gradient)
        retry = not trial.value <= best.value
        if not retry:
            masses, spare, spare_gradient, best = spare, masses, best.gradient, trial
        trace.append(best.value)
        change += 0.1 * ((trace[-2] - trace[-1]) / (trace[-2] + 1e-9) - change)
        if change < tol:
            break
    return Solution(masses, best.value, best.rho, np.array(trace), change < tol)


def _mask(rows: np.ndarray, n: int) -> np.ndarray:
    mask = np.zeros(n, dtype=np.uint8)
    mask[np.asarray(rows, dtype=np.intp)] = 1
    return mask
