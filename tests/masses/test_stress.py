import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from srmvec._masses.focal import focal_sets
from srmvec._masses.stress import _Pairwise, cheapest_stress, factored_stress, pairwise_stress
from srmvec._utils import threads as _threads

FORMS = {
    "factored": factored_stress,
    "embedded": lambda z, focal, n_threads, **options: pairwise_stress(
        z=z, focal=focal, n_threads=n_threads, **options
    ),
    "fused": lambda z, focal, n_threads, rho=None: _Pairwise(
        1 - z @ z.T, False, focal, n_threads, rho
    ),
    "dense": lambda z, focal, n_threads, **options: pairwise_stress(
        distances=1 - z @ z.T, focal=focal, n_threads=n_threads, **options
    ),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@pytest.fixture(autouse=True)
def _single_blas():
    with _threads.single_blas():
        yield


def problem(n, u, kind, spread=0.7):
    """Masses, and an embedding that follows them: the slope grows with `spread`."""
    rng = np.random.default_rng(n)
    focal = focal_sets(u, kind)
    masses = 0.3 * rng.dirichlet([0.3] * len(focal), size=n)
    masses[np.arange(n), 1 + np.arange(n) % u] += 0.7
    z = spread * np.hstack([masses @ focal, 0.1 * rng.normal(size=(n, 3))])
    masses.flags.writeable = z.flags.writeable = False
    return masses, z, focal


def plain_stress(masses, z, focal, rho=None):
    sets = [set(np.flatnonzero(row)) for row in focal]
    disjoint = np.array([[a.isdisjoint(b) for b in sets] for a in sets])
    apart = ~np.eye(len(z), dtype=bool)
    conflict, distance = (masses @ disjoint @ masses.T)[apart], (1 - z @ z.T)[apart]
    if rho is None:
        slope = np.clip(np.polyfit(conflict - conflict.mean(), distance, 1)[0], 0.25, 1)
        rho = slope, np.mean(distance - slope * conflict)
    return np.mean((rho[0] * conflict + rho[1] - distance) ** 2), rho


@every_form
@pytest.mark.parametrize(("spread", "rho"), [(0.2, None), (0.7, None), (2, None), (0.7, (2, -0.3))])
@pytest.mark.parametrize(
    ("n", "u", "kind"), [(7, 2, "full"), (128, 4, "full"), (257, 5, "pairs"), (400, 4, [(0, 1, 2)])]
)
def test_value_and_gradient_match_the_definition(form, n, u, kind, spread, rho):
    masses, z, focal = problem(n, u, kind, spread)
    found = form(z, focal, 2, rho=rho)(masses)
    value, line = plain_stress(masses, z, focal, rho)
    assert found.value == pytest.approx(value, rel=1e-10)
    assert found.rho == pytest.approx(line, rel=1e-10)

    nudge = np.random.default_rng(1).normal(size=masses.shape)
    nudge = 1e-6 * (nudge - nudge.mean(axis=1, keepdims=True))
    up, down = (plain_stress(masses + step, z, focal, rho)[0] for step in (nudge, -nudge))
    assert np.vdot(found.gradient, nudge) == pytest.approx((up - down) / 2, rel=1e-5, abs=1e-16)


@every_form
def test_forms_agree_in_short_calls_on_any_number_of_threads(form, monkeypatch):
    masses, z, focal = problem(700, 5, "pairs")
    expected = factored_stress(z, focal, 1)(masses)
    assert 0.25 < expected.rho[0] < 1
    monkeypatch.setattr(_threads, "_FLOPS_PER_CALL", 1e6 if form is factored_stress else 5e6)
    one, *others = (form(z, focal, threads)(masses) for threads in (1, 2, 3))
    assert one.value == pytest.approx(expected.value, rel=1e-11)
    assert_allclose(one.gradient, expected.gradient, rtol=0, atol=1e-16)
    for other in others:
        assert other[:2] == one[:2]
        assert_array_equal(other.gradient, one.gradient)


@every_form
def test_slope_survives_nearly_vacuous_masses(form):
    masses, z, focal = problem(60, 3, "full")
    share = 1e-4  # conflicts shrink by its square, and their variance to 1e-17
    vacuous = share * masses
    vacuous[:, 0] = 0
    vacuous[:, -1] += 1 - vacuous.sum(axis=1)
    slope = plain_stress(vacuous, share * z, focal)[1][0]
    assert 0.25 < slope < 1
    assert form(share * z, focal, 1)(vacuous).rho[0] == pytest.approx(slope, rel=1e-5)


@every_form
@pytest.mark.parametrize("n", [1, 2])
def test_so_few_objects_fit_exactly(form, n):
    masses, z, focal = problem(n, 1, "full")
    found = form(z, focal, 2)(masses)
    assert found.value == pytest.approx(0, abs=1e-14)
    assert_allclose(found.gradient, 0, atol=1e-14)


@every_form
def test_wrong_shape_is_refused(form):
    masses, z, focal = problem(9, 3, "full")
    with pytest.raises(ValueError, match=r"shape \(9, 8\)"):
        form(z, focal, 1)(masses[:5])


@pytest.mark.parametrize(("n", "u", "form"), [(500, 3, "factored"), (20, 8, "embedded")])
def test_cheapest_form_follows_the_shape(n, u, form):
    _, z, focal = problem(n, u, "full")
    assert type(cheapest_stress(z, focal, 1)) is type(FORMS[form](z, focal, 1))


@pytest.mark.parametrize(("u", "kind", "fused"), [(5, "pairs", False), (8, "full", True)])
def test_given_distances_are_multiplied_only_for_few_sets(u, kind, fused):
    _, z, focal = problem(20, u, kind)
    assert isinstance(FORMS["dense"](z, focal, 1), _Pairwise) == fused


@pytest.mark.parametrize("n", [119, 2001])
def test_given_distances_match_every_residual(n):
    masses, _, focal = problem(n, 5, "pairs")
    meeting = masses @ (focal @ focal.T)
    conflict, apart = 1 - meeting @ masses.T, ~np.eye(n, dtype=bool)
    noise = np.random.default_rng(0).random((n, n))
    distances = (0.6 * conflict + noise + noise.T).astype(np.float32)
    distances = np.maximum(distances, distances.T)
    slope, intercept = np.polyfit(conflict[apart], distances[apart].astype(float), 1)
    residuals = (slope * conflict + intercept - distances) * apart

    stress = pairwise_stress(distances=distances, focal=focal, n_threads=2)
    stress(masses[::-1])  # an earlier call must leave nothing behind
    found = stress(masses)
    assert found.value == pytest.approx(np.mean(residuals[apart] ** 2), rel=1e-12)
    expected = -4 * slope / apart.sum() * residuals @ meeting
    assert_allclose(found.gradient, expected, rtol=0, atol=1e-15)
