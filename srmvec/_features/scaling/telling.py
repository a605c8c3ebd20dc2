"""Weigh z-scored columns by what they tell: by their valleys, and by their ties to each other."""

import numpy as np

from .modes import PANEL, deviations_within
from .sample import PROBES, Sample

_MANY = 50  # columns, among which noise drowns a few that go together
_FEWEST_TIED = 3  # columns, since any two may be one thing measured twice
_MOST_TIED = 0.25  # the share of the columns that is still a few
_FALSE_TIES = 1e-4  # the chance that a view of noise has two columns that count as tied
_NOISE_EDGE = 1.2  # times Marchenko and Pastur's edge, to allow for a finite sample
_MOST_STRETCH = 300  # of a column; with more, single precision would blur each group
_FALSE_CATEGORY = 0.05  # the chance that a category passes for tied by luck
_UNTIED = 0.02  # the weight of a categorical variable that goes with no other column


def telling_radii(sample: Sample, deviations: np.ndarray) -> np.ndarray:
    """Return each column's radius, which is 1 for a plain z-score.

    A column in which groups lie apart is wide because of them. Dividing by its whole deviation
    would squeeze the groups together, so it is divided by its deviation within them.
    """
    radii = np.ones(sample.d)
    is_parted = _is_parted(sample)
    if is_parted.any():
        within = deviations_within(sample.values[:, is_parted], sample.groups)
        whole = np.maximum(deviations[is_parted], 1e-300)
        radii[is_parted] = whole / within.clip(whole / _MOST_STRETCH, whole)
    if (noise := noise_columns(sample)).any():
        radii[noise] = min(np.sqrt(PANEL / noise.sum()), 1) if _is_few(~noise) else 0
    return radii


def noise_columns(sample: Sample) -> np.ndarray:
    """Mark all but a few telling columns, if those others pass for independent noise."""
    nothing = np.zeros(sample.d, dtype=bool)
    d = int(np.count_nonzero(sample.steps))
    if d <= PANEL:
        return nothing
    chance = 2 * np.log(d * min(d, PROBES) / _FALSE_TIES) / sample.n
    is_tied = sample.correlations[1] > -np.expm1(-chance)
    if is_tied.sum() > _MOST_TIED * d:
        return nothing
    is_parted = _is_parted(sample)
    is_telling = is_tied | is_parted
    has_evidence = is_parted.any() or (d >= _MANY and not _is_few(is_telling))
    if not has_evidence or is_telling.sum() > _MOST_TIED * d:
        return nothing
    return ~is_telling if passes_for_noise(sample.scores[~is_telling]) else nothing


def passes_for_noise(scores: np.ndarray) -> bool:
    """Say whether centred unit rows share no more than independent ones would."""
    d = np.count_nonzero(scores.any(axis=1))
    n = scores.shape[1]
    top = np.linalg.eigvalsh(scores.T @ scores if len(scores) > n else scores @ scores.T)[-1]
    return bool(top < _NOISE_EDGE * (1 + np.sqrt(d / n)) ** 2)


def category_radii(sample: Sample, variables: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Return the levels' radii, by which each categorical variable is one column times its tie.

    Its tie is its greatest correlation with another variable. At full weight, its levels would be
    split apart whether or not they meant anything.
    """
    is_level = variables >= 0
    numbered = np.where(is_level, variables, -1 - np.arange(sample.d))
    owner = np.unique(numbered, return_inverse=True)[1]
    cosines = np.abs(sample.scores[is_level] @ sample.scores.T) * (owner[is_level, None] != owner)
    tie = np.zeros(owner.max() + 1)
    np.maximum.at(tie, owner[is_level], cosines.max(axis=1, initial=0))
    is_tied = tie > np.sqrt(2 * np.log(sample.d**2 / _FALSE_CATEGORY) / sample.n)
    has_other_evidence = is_tied.any() or not is_level.all()
    trust = np.where(is_tied, tie, _UNTIED if has_other_evidence else 1)
    whole = np.sqrt(np.bincount(owner, np.where(is_level, deviations, 1) ** 2) + 1e-300)
    return (deviations * (trust / whole)[owner])[is_level]


def _is_few(is_telling: np.ndarray) -> bool:
    return bool(is_telling.sum() < _FEWEST_TIED)


def _is_parted(sample: Sample) -> np.ndarray:
    """Mark the columns that have most of their variance between the sample's groups."""
    if not sample.groups.any():
        return np.zeros(sample.d, dtype=bool)
    whole = deviations_within(sample.values, np.zeros_like(sample.groups))
    return np.sqrt(2) * deviations_within(sample.values, sample.groups) < whole
