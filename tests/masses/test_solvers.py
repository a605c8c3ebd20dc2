from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from srmvec._kernels.simplex import projected_step
from srmvec._kernels.softmax import softmax_step
from srmvec._masses.focal import focal_sets
from srmvec._masses.solvers import adaptive_steps, projected_gradient
from srmvec._masses.stress import factored_stress
from srmvec._utils import threads as _threads

SOLVERS = {
    "free": partial(projected_gradient, anchor_weight=0, progress=False),
    "anchored": partial(projected_gradient, anchor_weight=0.01, progress=False),
    "softmax": partial(adaptive_steps, progress=False),
}
every_solver = pytest.mark.parametrize("solve", SOLVERS.values(), ids=SOLVERS)
CENTERS = np.arange(3)


@pytest.fixture(autouse=True)
def _single_blas():
    with _threads.single_blas():
        yield


def problem(n=300, n_threads=1):
    rng = np.random.default_rng(0)
    z = np.eye(3)[np.arange(n) % 3] + 0.15 * rng.normal(size=(n, 3))
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    start = rng.dirichlet([5] * 8, size=n) * 0.8
    start[np.arange(n), 1 + np.arange(n) % 3] += 0.2
    start[CENTERS] = np.eye(8)[1:4]
    start.flags.writeable = False
    return factored_stress(z, focal_sets(3, "full"), n_threads), start


def onto_simplex(v):
    ranked = -np.sort(-v, axis=1)
    thresholds = (ranked.cumsum(axis=1) - 1) / np.arange(1, v.shape[1] + 1)
    return np.maximum(v - thresholds.max(axis=1, keepdims=True), 0)


@given(st.integers(1, 20).flatmap(lambda f: arrays(float, (5, 4, f), elements=st.floats(-9, 9))))
def test_projected_step_matches_sorting(points):
    m, g, old_m, old_g, start = points
    out, change, drift = np.empty_like(m), np.empty(4), np.empty(4)
    pinned = np.array([0, 0, 1, 0], dtype=np.uint8)
    projected_step(*points, pinned, 0.5, 0.1, 0.3, out, change, drift, 2)
    new, old = m - 0.1 * (g + 0.3 * (m - start)), old_m - 0.1 * (old_g + 0.3 * (old_m - start))
    expected = onto_simplex(new + 0.5 * (new - old))
    expected[2] = start[2]
    assert_allclose(out, expected, atol=1e-12)
    assert_allclose(change, abs(expected - m).max(axis=1), atol=1e-12)
    assert_allclose(drift, ((expected - start) ** 2).sum(axis=1), atol=1e-12)


@pytest.mark.parametrize("retry", [False, True])
def test_softmax_step_matches_explicit_parameters(retry):
    rng = np.random.default_rng(0)
    masses, gradient = rng.dirichlet([1] * 6, size=9), rng.normal(size=(9, 6))
    steps, signs = rng.uniform(1, 2, (9, 6)), rng.choice(np.int8([-1, 1]), (9, 6))
    slope = np.array(
        [(np.diag(m) - np.outer(m, m)) @ g for m, g in zip(masses, gradient, strict=True)]
    )
    new_steps = steps * (0.5 if retry else np.where(slope * signs > 0, 1.2, 0.8))
    expected = np.exp(np.log(masses) - new_steps * slope)
    out = np.empty((9, 6))
    softmax_step(masses, gradient, np.zeros(9, np.uint8), retry, steps, signs, out, 2)
    assert_allclose(out, expected / expected.sum(axis=1, keepdims=True))
    assert_allclose(steps, new_steps)
    assert_array_equal(signs, np.sign(slope))


@every_solver
def test_solution_is_a_valid_and_better_partition(solve):
    stress, start = problem()
    found = solve(stress, start, CENTERS, max_iter=2000, tol=1e-4)
    assert found.converged
    assert found.masses.min() >= 0
    assert_allclose(found.masses.sum(axis=1), 1, atol=1e-12)
    assert_array_equal(found.masses[CENTERS], start[CENTERS])
    assert_array_equal((found.masses @ focal_sets(3, "full")).argmax(axis=1), np.arange(300) % 3)
    assert (np.diff(found.trace) <= 0).all()
    assert found.trace[0] == stress(start).value > 5 * found.stress
    assert (found.stress, found.rho) == stress(found.masses)[:2]


def test_anchored_solution_is_stationary():
    stress, start = problem()
    found = SOLVERS["anchored"](stress, start, CENTERS, max_iter=2000, tol=1e-7)
    away = found.masses - start
    assert found.trace[-1] == pytest.approx(found.stress + 0.01 * (away**2).sum() / 300)
    # No mass may sit on a focal set whose derivative is above its row's least.
    slope = (300 * stress(found.masses).gradient + 2 * 0.01 * away)[3:]
    assert (found.masses[3:] * (slope - slope.min(axis=1, keepdims=True))).max() < 1e-5


@every_solver
@pytest.mark.parametrize("max_iter", [0, 3])
def test_running_out_of_iterations_is_reported(solve, max_iter):
    found = solve(*problem(), CENTERS, max_iter=max_iter, tol=1e-6)
    assert not found.converged
    assert len(found.trace) == max_iter + 1


@every_solver
def test_same_bits_on_any_number_of_threads(solve, monkeypatch):
    monkeypatch.setattr(_threads, "_FLOPS_PER_CALL", 3e5)
    one, two, three = (solve(*problem(700, t), CENTERS, max_iter=8, tol=0) for t in (1, 2, 3))
    assert_array_equal(one.masses, two.masses)
    assert_array_equal(one.masses, three.masses)


@every_solver
def test_all_rows_pinned(solve):
    stress, start = problem(3)
    found = solve(stress, start, CENTERS, max_iter=200, tol=1e-4)
    assert found.converged
    assert_array_equal(found.masses, start)
