"""The removal of batches: each step on its own, and the whole before a clustering."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse as sp
from scipy.linalg import subspace_angles

import srmvec
from srmvec._features import batches, lone_batches
from srmvec._features.batches import (
    add_batches,
    balanced_sample,
    fit_effects,
    fit_rounds,
    fit_shifts,
    leading_axes,
    members,
)
from srmvec._features.removal import mixing
from srmvec._utils import Rows, unit_rows
from srmvec.metrics import ari

WIDTH = 30
EVEN = [[50, 50, 50, 50]] * 3


class Study(NamedTuple):
    x: np.ndarray
    classes: np.ndarray
    batch: np.ndarray

    @property
    def batches(self):
        return self.batch[:, None]

    def take(self, objects):
        return Study(*(part[objects] for part in self))


def draw(sizes, shift=1.5, local=0.0, seed=0):
    """Draw sizes[b][k] objects of class k in batch b. `local` moves each class of each batch."""
    rng = np.random.default_rng(seed)
    n_batches, n_classes = np.shape(sizes)
    groups = rng.permutation(np.repeat(np.arange(np.size(sizes)), np.ravel(sizes)))
    batch, classes = np.divmod(groups, n_classes)
    x = rng.normal(size=(len(groups), WIDTH))
    x += 1.5 * rng.normal(size=(n_classes, WIDTH))[classes]
    x += shift * rng.normal(size=(n_batches, WIDTH))[batch]
    x += local * rng.normal(size=(np.size(sizes), WIDTH))[groups]
    return Study(x.astype(np.float32), classes, batch)


def without_effects(x, codes, effects):
    for own in effects:
        x = own.removed(x, codes)
    return x


def corrected(x, codes):
    return without_effects(x, codes, fit_effects(x, codes))


def score(x, classes, batch=None):
    return ari(classes, srmvec.cluster([x], batch=batch, scaling="spread").labels)


def class_means(x, classes):
    return np.array([x[classes == k].mean(axis=0) for k in np.unique(classes)])


def widest_gap(x, study):
    """Return the greatest distance between two batches' means of one class."""
    return max(
        np.linalg.norm(means[:, None] - means, axis=2).max()
        for own in members(study.classes).values()
        for means in [class_means(x[own], study.batch[own])]
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("sizes", "local"),
    [
        pytest.param(EVEN, 0, id="even"),
        pytest.param(EVEN, 0.6, id="classes move unequally"),
        pytest.param([[150, 25, 10], [10, 30, 150], [20, 150, 20]], 0, id="unequal shares"),
        pytest.param([[60, 60, 60, 0], [60, 60, 60, 40]], 0, id="a class in one batch"),
        pytest.param([[60, 60, 60, 0], [60, 60, 0, 60]], 0, id="a class of its own in each"),
        pytest.param([[4, 4, 4]] * 3, 0, id="few objects"),
        pytest.param([[2, 2, 2]] * 30, 0, id="many small batches"),
    ],
)
@pytest.mark.slow
def test_the_clusters_are_the_classes(sizes, local, seed):
    shift = 2 if len(sizes) > 10 else 1.5  # or so many batches would not hide the classes
    study = draw(sizes, shift, local, seed)
    assert score(study.x, study.classes) < 0.8
    assert score(study.x, study.classes, study.batch) > 0.95


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_batches_of_one_class_join_that_class(seed):
    study = draw([[200, 0], [0, 150], [60, 60]], shift=0.7, seed=seed)
    assert score(study.x, study.classes, study.batch) > 0.95


@pytest.mark.parametrize("sizes", [[[30, 30, 0], [30, 30, 25]], [[50, 15, 5], [5, 15, 50]]])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_a_small_study_keeps_classes_that_lean_to_one_batch(sizes, seed):
    study = draw(sizes, shift=0.7, seed=seed)
    assert score(study.x, study.classes, study.batch) > 0.95


def test_batches_of_a_few_objects_join_their_classes():
    study = draw([[50, 50, 50], [1, 0, 0], [1, 1, 0], [0, 2, 1], [0, 0, 4]], shift=0.7)
    with pytest.warns(UserWarning, match=r"4 batch\(es\) of 'batch' have fewer than 5 objects"):
        assert score(study.x, study.classes, study.batch) == 1


@pytest.mark.parametrize("sizes", [EVEN, [[80, 80, 80, 0], [80, 80, 0, 80]]])
def test_mixed_batches_are_left_nearly_alone(sizes):
    study = draw(sizes, shift=0)
    moves = corrected(study.x, study.batches) - study.x
    assert moves.var(axis=0).sum() < 0.01 * study.x.var(axis=0).sum()


@pytest.mark.slow
def test_crossed_columns_are_both_removed_in_either_order():
    study = draw([[80] * 4] * 3)
    rng = np.random.default_rng(1)
    run = rng.integers(3, size=len(study.x))
    x = study.x + 1.5 * rng.normal(size=(3, WIDTH))[run]
    codes = np.column_stack([study.batch, run])
    both = corrected(x, codes)
    assert score(corrected(x, study.batches), study.classes) < 0.8
    assert score(both, study.classes) > 0.95
    np.testing.assert_array_equal(corrected(x, codes[:, ::-1]), both)


def test_a_column_of_one_batch_changes_nothing():
    study = draw(EVEN)
    idle = np.column_stack([0 * study.batch, study.batch, 0 * study.batch - 1])
    np.testing.assert_array_equal(corrected(study.x, idle), corrected(study.x, study.batches))


def test_objects_without_a_batch_move_with_their_neighbours():
    study = draw(EVEN)
    gapped = study.batches.copy()
    gapped[::5] = -1
    effects = fit_effects(study.x, gapped)
    x = without_effects(study.x, gapped, effects)
    np.testing.assert_array_equal(x, without_effects(study.x, study.batches, effects))
    assert score(x, study.classes) > 0.95


@pytest.mark.parametrize("seed", range(20))
def test_tiny_tables_full_of_ties_give_finite_components(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(3, 30)
    x = rng.integers(2, size=(n, rng.integers(1, 4)))
    batch = rng.integers(-1, 4, size=n)
    x[:2, 0] = 0, 1
    batch[:3] = 0, 0, 1
    assert np.isfinite(corrected(x.astype(np.float32), batch[:, None])).all()


def test_new_objects_of_a_fitted_batch_are_corrected_each_on_its_own():
    study = draw([[80] * 4] * 3, local=0.5)
    old = study.take(slice(600))
    new = study.take(slice(600, None))
    effects = fit_effects(old.x, old.batches)
    together = without_effects(new.x, new.batches, effects)
    assert score(together, new.classes) > 0.95
    for i in range(5):
        alone = new.take([i])
        x = without_effects(alone.x, alone.batches, effects)
        np.testing.assert_allclose(x[0], together[i], atol=1e-4)


@pytest.mark.parametrize("cohort", [[50, 50, 50, 50], [80, 20, 0, 0]])
def test_a_new_batch_is_laid_on_the_fitted_ones_which_stay(cohort):
    study = draw([*EVEN, cohort], local=0.3)
    old = study.take(study.batch < 3)
    new = study.take(study.batch == 3)
    effects = fit_effects(old.x, old.batches)
    fitted = without_effects(old.x, old.batches, effects)
    extended = add_batches(new.x, new.batches, effects)
    x = without_effects(study.x, study.batches, extended)
    assert widest_gap(x, study) < 0.15 * widest_gap(study.x, study)
    np.testing.assert_array_equal(without_effects(old.x, old.batches, extended), fitted)
    assert len(effects[0].shifts) == 3


def test_a_class_that_only_a_new_batch_has_stays_apart():
    study = draw([[60, 60, 60, 0], [60, 60, 60, 0], [60, 60, 60, 60]])
    old = study.take(study.batch < 2)
    extended = add_batches(study.x, study.batches, fit_effects(old.x, old.batches))
    assert score(without_effects(study.x, study.batches, extended), study.classes) > 0.95


def test_the_sample_bounds_a_large_batch_and_keeps_a_small_one(monkeypatch):
    monkeypatch.setattr(batches, "_SAMPLE", 600)
    study = draw([[1000], [30]])
    sample = balanced_sample(study.batches)
    assert np.bincount(study.batch[np.unique(sample)]).tolist() == [300, 30]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_axes_are_the_principal_ones(form):
    study = draw(EVEN, shift=5)
    axes = leading_axes(Rows.of(form(study.x)))
    centred = study.x - study.x.mean(axis=0)
    expected = np.linalg.svd(centred, full_matrices=False)[2][:3].T
    assert subspace_angles(axes[:, :3], expected).max() < 0.01
    np.testing.assert_allclose(axes.T @ axes, np.eye(WIDTH), atol=0.01)


def test_shifts_follow_the_classes_and_not_their_shares():
    study = draw([[200, 40], [40, 200]])
    centred = study.x - class_means(study.x, study.batch)[study.batch]
    shifted = study.x + fit_shifts(study.x, study.batch)[study.batch]
    assert widest_gap(shifted, study) < 0.3 * widest_gap(centred, study)


def test_offsets_close_the_gaps_that_differ_between_classes():
    study = draw(EVEN, shift=0, local=0.5)
    x = study.x.copy()
    for fitted in fit_rounds(study.x, study.batch, np.arange(3)):
        for number, own in members(study.batch).items():
            x[own] -= fitted.memberships(x[own]) @ fitted.offsets[number]
    assert widest_gap(x, study) < 0.2 * widest_gap(study.x, study)


@pytest.mark.parametrize("sizes", [EVEN, [[2, 2, 2]] * 10, [[200, 200], [25, 25]]])
def test_mixing_runs_from_0_apart_to_1_by_chance(sizes):
    apart = draw(sizes, shift=5)
    mixed = draw(sizes, shift=0)
    assert mixing(Rows.of(unit_rows(apart.x)), apart.batch) == 0
    assert 0.85 < mixing(Rows.of(unit_rows(mixed.x)), mixed.batch) <= 1


def test_a_cluster_is_of_one_batch_only_where_chance_would_have_mixed_it():
    sizes = [[100, 100], [1, 99], [3, 0], [10, 40]]
    labels, batch = np.divmod(np.repeat(np.arange(8), np.ravel(sizes)), 2)
    assert lone_batches(labels, batch) == {1: 1}
    assert lone_batches(labels, np.full(len(batch), -1)) == {}


@pytest.mark.parametrize("n_mixed", [1, 4])
@pytest.mark.parametrize("n_own", [1, 2])
def test_a_class_that_had_runs_of_its_own_stays(n_mixed, n_own):
    study = draw([[40, 40, 40, 0]] * n_mixed + [[0, 0, 0, 50]] * n_own, shift=0.3)
    assert score(study.x, study.classes, study.batch) > 0.95


def test_a_new_batch_that_is_all_of_a_new_class_is_not_moved():
    study = draw([[40, 40, 40, 0]] * 2 + [[0, 0, 0, 50]], shift=0.3)
    old = study.take(study.batch < 2)
    new = study.take(study.batch == 2)
    extended = add_batches(new.x, new.batches, fit_effects(old.x, old.batches))
    np.testing.assert_array_equal(without_effects(new.x, new.batches, extended), new.x)
