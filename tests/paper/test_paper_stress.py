"""The stress over all pairs and its solver, against plain statements of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import srmvec
from srmvec._kernels.softmax import softmax_step
from srmvec._paper.stress import Distances, Stress, initial_masses, minimise
from srmvec._params import Params
from srmvec._utils import threads as _threads

FORMS = {"rows": Distances.of_rows, "matrix": lambda z: Distances.of_matrix(1 - z @ z.T)}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@pytest.fixture(autouse=True)
def _single_blas():
    with _threads.single_blas():
        yield


def problem(n, u, kind, spread=0.7):
    """Masses, and an embedding that follows them: the slope grows with `spread`."""
    rng = np.random.default_rng(n)
    focal = srmvec.focal_sets(u, kind)
    masses = 0.3 * rng.dirichlet([0.3] * len(focal), size=n)
    masses[np.arange(n), 1 + np.arange(n) % u] += 0.7
    z = spread * np.hstack([masses @ focal, 0.1 * rng.normal(size=(n, 3))])
    return masses, z, focal


def plain_stress(masses, z, focal):
    sets = [set(np.flatnonzero(row)) for row in focal]
    disjoint = np.array([[a.isdisjoint(b) for b in sets] for a in sets])
    apart = ~np.eye(len(z), dtype=bool)
    conflict, distance = (masses @ disjoint @ masses.T)[apart], (1 - z @ z.T)[apart]
    slope = np.clip(np.polyfit(conflict - conflict.mean(), distance, 1)[0], 0.25, 1)
    rho = slope, np.mean(distance - slope * conflict)
    return np.mean((rho[0] * conflict + rho[1] - distance) ** 2), rho


@every_form
@pytest.mark.parametrize("spread", [0.2, 0.7, 2])
@pytest.mark.parametrize(
    ("n", "u", "kind"), [(7, 2, "full"), (30, 6, "full"), (257, 5, "pairs"), (200, 4, [(0, 1, 2)])]
)
def test_value_and_gradient_match_the_definition(form, n, u, kind, spread):
    masses, z, focal = problem(n, u, kind, spread)
    found = Stress(form(z), focal, 2)(masses)
    value, line = plain_stress(masses, z, focal)
    assert found.value == pytest.approx(value, rel=1e-10)
    assert found.rho == pytest.approx(line, rel=1e-10)

    nudge = np.random.default_rng(1).normal(size=masses.shape)
    nudge = 1e-6 * (nudge - nudge.mean(axis=1, keepdims=True))
    up, down = (plain_stress(masses + step, z, focal)[0] for step in (nudge, -nudge))
    assert np.vdot(found.gradient, nudge) == pytest.approx((up - down) / 2, rel=1e-5, abs=1e-16)


@every_form
@pytest.mark.parametrize("n", [1, 2])
def test_so_few_objects_fit_exactly(form, n):
    masses, z, focal = problem(n, 1, "full")
    found = Stress(form(z), focal, 2)(masses)
    assert found.value == pytest.approx(0, abs=1e-14)
    assert_allclose(found.gradient, 0, atol=1e-14)


@pytest.mark.parametrize("retry", [False, True])
def test_a_step_moves_the_softmax_parameters_against_their_derivatives(retry):
    rng = np.random.default_rng(0)
    masses, gradient = rng.dirichlet([1] * 6, size=9), 0.01 * rng.normal(size=(9, 6))
    steps = rng.uniform(1, 2, (9, 6)) * rng.choice([-1, 1], (9, 6))
    pairs = zip(masses, gradient, strict=True)
    slope = np.array([(np.diag(m) - np.outer(m, m)) @ g for m, g in pairs])
    sizes = abs(steps) * (0.5 if retry else np.where(slope * steps > 0, 1.2, 0.8))
    expected = np.exp(np.log(masses) - sizes * slope / masses)
    out = np.empty((9, 6))
    softmax_step(masses, gradient, np.zeros(9, np.uint8), retry, 0, steps, out, 2)
    assert_allclose(out, expected / expected.sum(axis=1, keepdims=True), rtol=1e-4)
    assert_allclose(steps, sizes * np.sign(slope))


def test_initial_masses_take_the_clusters_to_be_independent():
    focal = srmvec.focal_sets(3, "full")
    chances = np.array([0.9, 0.5, 0.2])
    expected = np.where(focal, chances, 1 - chances).prod(axis=1)
    found = initial_masses(chances[None], focal)[0]
    assert_allclose(found[1:-1] / found[1], expected[1:-1] / expected[1])
    assert found.sum() == pytest.approx(1)


def solve(n=300, u=3, n_threads=1, **options):
    rng = np.random.default_rng(0)
    z = np.eye(u)[np.arange(n) % u] + 0.1 * rng.normal(size=(n, u))
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    focal = srmvec.focal_sets(u, "full")
    start = initial_masses(0.1 + 0.5 * np.eye(u)[np.arange(n) % u], focal)
    stress = Stress(Distances.of_rows(z), focal, n_threads)
    return minimise(stress, start, np.arange(u), Params(**options), False), stress


@pytest.mark.parametrize(("n", "u"), [(300, 3), (60, 7)])
def test_the_solution_is_a_valid_and_better_partition(n, u):
    found, stress = solve(n, u)
    masses = found.masses.toarray()
    assert found.converged and masses.min() >= 0
    assert_allclose(masses.sum(axis=1), 1, atol=1e-12)
    assert_array_equal(masses[:u], np.eye(u, 2**u, 1))
    assert_array_equal((masses @ stress.focal).argmax(axis=1), np.arange(n) % u)
    assert (np.diff(found.trace) <= 0).all() and found.trace[0] > 5 * found.trace[-1]
    assert found.trace[-1] == pytest.approx(stress(masses).value, rel=1e-3)
    assert found.rho == pytest.approx(stress(masses).rho, abs=1e-3)


@pytest.mark.parametrize("max_iter", [0, 3])
def test_running_out_of_iterations_is_reported(max_iter):
    found = solve(max_iter=max_iter)[0]
    assert not found.converged and len(found.trace) == max_iter + 1


@pytest.mark.parametrize(("n", "u"), [(700, 3), (200, 8)])
def test_same_bits_on_any_number_of_threads_in_short_calls(n, u, monkeypatch):
    whole = solve(n, u, max_iter=8)[0].masses.toarray()
    monkeypatch.setattr(_threads, "_FLOPS_PER_CALL", 3e4 * u**3 / 27)
    one, two, three = (solve(n, u, t, max_iter=8)[0].masses.toarray() for t in (1, 2, 3))
    assert_allclose(one, whole, atol=1e-4)
    assert_array_equal(one, two)
    assert_array_equal(one, three)


def test_all_objects_may_be_centres():
    found = solve(3)[0]
    assert found.converged
    assert_array_equal(found.masses.toarray(), np.eye(3, 8, 1))


def test_given_distances_leave_doubt_only_between_clusters():
    rng, truth = np.random.default_rng(0), np.arange(90) % 3
    x = np.vstack([10 * np.eye(3)[truth] + rng.normal(size=(90, 3)), [5, 5, 0]])
    partition = srmvec.credal_partition(cdist(x, x), [0, 1, 2])
    answers = partition.answers()
    assert_array_equal(partition.labels[:-1], truth)
    assert (answers[:-1].sum(axis=1) == 1).mean() > 0.8
    assert answers[-1].tolist() == [True, True, False]
