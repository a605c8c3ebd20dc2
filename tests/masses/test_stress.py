"""The stress on the memberships, against a plain statement of it."""

import numpy as np
import pytest
from scipy import sparse

import srmvec
from srmvec._masses.stress import (
    _RIDGE,
    OwnStress,
    References,
    fit_memberships,
    reference_rows,
)
from srmvec._params import Params


def random_memberships(rng, n, u):
    memberships = rng.dirichlet(np.ones(u), n) * (rng.random((n, u)) < 0.5)
    memberships[np.arange(n), np.arange(n) % u] += 0.5
    return memberships / memberships.sum(axis=1, keepdims=True)


def own_stress(masses, memberships, focal, rows, starts, theirs):
    """Return each object's stress and its gradient, averaged over the object's clusters."""
    conflicts = theirs @ ~(focal @ focal.T)
    distances = 1 - memberships @ memberships[rows].T
    residuals = masses @ conflicts.T - np.maximum(2 * distances - 1, 0)
    sizes = np.diff(starts)
    weights = (
        np.repeat((memberships > 0) / sizes, sizes, axis=1) / (memberships > 0).sum(axis=1)[:, None]
    )
    return (weights * residuals**2).sum(axis=1), 2 * (weights * residuals) @ conflicts


@pytest.mark.parametrize(("u", "kind"), [(2, "full"), (4, "full"), (4, "singletons"), (6, "pairs")])
def test_each_object_takes_the_masses_of_least_stress(u, kind):
    rng, focal = np.random.default_rng(u), srmvec.focal_sets(u, kind)
    memberships = random_memberships(rng, 150, u)
    rows, starts = reference_rows(sparse.csr_array(memberships))
    theirs = rng.dirichlet(np.full(len(focal), 0.3), len(rows))
    references = References(starts, sparse.csr_array(memberships[rows]), sparse.csr_array(theirs))
    problem = OwnStress(sparse.csr_array(memberships), focal)
    start = problem.start.toarray()
    stress, found = problem.minimise(references, problem.start, 2)

    torn = (memberships > 0).sum(axis=1) > 1
    expected = own_stress(start, memberships, focal, rows, starts, theirs)[0]
    assert stress == pytest.approx((expected * torn).mean())
    masses = found.toarray()
    assert masses.min() >= 0
    np.testing.assert_allclose(masses.sum(axis=1), 1)
    # All mass must lie where the gradient is least, among the sets of the object's own clusters.
    allowed = ~((memberships == 0) @ focal.T) & focal.any(axis=1)
    gradient = own_stress(masses, memberships, focal, rows, starts, theirs)[1]
    gradient += 2 * _RIDGE * masses / (memberships > 0).sum(axis=1, keepdims=True)
    least = np.where(allowed, gradient, np.inf).min(axis=1)
    assert not masses[~allowed].any()
    # A penalty holds the sum near 1, and the masses are then rescaled, which leaves a small gap.
    assert ((masses * gradient).sum(axis=1) - least).max() < 3e-3
    assert np.abs(masses - start).max() > 0.01


def test_the_stress_falls_and_turns_an_even_membership_into_mass_on_the_pair():
    memberships = np.vstack([[[0.5, 0.5, 0], [0.8, 0, 0.2]], np.eye(3).repeat(20, axis=0)])
    focal = srmvec.focal_sets(3, "full")
    solution = fit_memberships(sparse.csr_array(memberships), focal, Params(), 1, False)
    masses = solution.masses.toarray()
    assert solution.converged and solution.trace[-1] < solution.trace[0] / 10
    assert focal[masses[0].argmax()].tolist() == [True, True, False]
    pignistic = masses[:, 1:] @ (focal[1:] / focal[1:].sum(axis=1, keepdims=True))
    np.testing.assert_allclose(pignistic, memberships, atol=0.01)


def test_placed_objects_get_masses_like_those_that_were_fitted():
    x = 2.5 * np.eye(3)[np.arange(600) % 3] + np.random.default_rng(0).normal(size=(600, 3))
    result = srmvec.cluster(x, n_clusters=3)
    placed = srmvec.predict(result, x)
    assert np.abs(placed.pignistic - result.partition.pignistic).mean() < 0.05
    assert (placed.answers().sum(axis=1) > 1).mean() > 0.05


@pytest.mark.parametrize(("u", "gap", "seed"), [(2, 0, 0), (2, 1, 1), (2, 1.4, 2), (3, 1.4, 3)])
def test_vague_clusters_keep_their_own_members(u, gap, seed):
    """The stress alone is the same if vague clusters are swapped, or if one takes all."""
    x = gap * np.eye(10)[np.arange(300) % u] + np.random.default_rng(seed).normal(size=(300, 10))
    result = srmvec.cluster(x, n_clusters=u)
    memberships = result._model.memberships.toarray()
    assert (result.labels[result.affinity._landmarks] == memberships.argmax(axis=1)).mean() > 0.9
    assert (srmvec.predict(result, x).labels == result.labels).mean() > 0.9
