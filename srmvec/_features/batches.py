"""Learn what batches and covariates do to the objects' components, and remove it from any object.

`fit_slopes` takes out the covariates. `fit_effects` then takes each column of batches in two steps:

1. Shift each batch as a whole onto the others, by pairs of mutual nearest neighbours (Haghverdi,
   Lun, Morgan and Marioni 2018). Unlike centring, that needs no equal shares of the kinds.
2. Remove what is left inside soft k-means cells, as Harmony does (Korsunsky et al. 2019). But no
   cell is made to hold every batch, so a kind that only one batch has stays where it is.

`codes` has a row per object and a column per kind of batch, such as donor and run. Each column
numbers its batches from 0, and has -1 where the batch is missing. Whatever is fitted takes the
objects in random order. `benchmarks/batches.py` measures a change to any of the constants.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from .._utils import (
    VALLEY_LEVEL,
    Rows,
    cluster_means,
    find_valley,
    k_means,
    nearest_prototypes,
    principal_components,
    random_start,
    squared_lengths,
)
from .sample import NEIGHBORS, OBJECTS_PER_NEIGHBOR, SAMPLE

TINY = 5  # objects, below which a batch cannot show a kind of its own
REFERENCE = 2_000  # objects among which a batch looks for partners
_SAMPLE = 20_000  # objects that are fitted, shared equally among the batches
_COMPONENTS = 40  # more add noise, which blurs the pairs
_SHIFT_COST = 0.2  # a shift as long as the data's radius must bring objects this much nearer
_NARROW = 0.2  # a batch with this share of the variance that tells kinds apart holds only one
_ROUNDS = 4  # each has other cells, to leave no seam; more wear away a kind of one batch
_SLOPE_ROUNDS = 24  # enough for an effect that is a hundred times the noise
_CELL = 40  # objects in a cell, and the most cells. With fewer, each batch gets cells of its own
_SOFTNESS = 0.6  # of a cell's border, as a share of the median squared distance to a centre
_UNUSUAL = 4  # times a usual squared gap, beyond which one is more likely between two kinds


class Batches(NamedTuple):
    """Each column's title and its batches' names, and the objects' `codes` among those.

    `values` has the objects' numbers, or NaN, in each of the columns that `covariates` names.
    """

    titles: tuple[str, ...]
    names: tuple[tuple[str, ...], ...]
    codes: np.ndarray
    covariates: tuple[str, ...]
    values: np.ndarray

    @property
    def design(self) -> np.ndarray:
        """The codes and the values side by side."""
        return np.hstack([self.codes, self.values])

    def of(self, objects: np.ndarray) -> "Batches":
        """Return the rows of some objects."""
        return self._replace(codes=self.codes[objects], values=self.values[objects])

    def among(self, objects: np.ndarray) -> "Batches":
        """Return the rows of some objects, without the names that none of them has."""
        some = self.of(objects)
        pairs = zip(self.names, some.codes.T, strict=True)
        return some.renamed(
            tuple(tuple(names[k] for k in np.unique(own[own >= 0])) for names, own in pairs)
        )

    def renamed(self, names: tuple[tuple[str, ...], ...]) -> "Batches":
        """Return the batches numbered by other names, with -1 for one that those lack."""
        codes = np.empty_like(self.codes)
        for column, (own, wanted) in enumerate(zip(self.names, names, strict=True)):
            number = {name: k for k, name in enumerate(wanted)}
            codes[:, column] = np.array([*(number.get(name, -1) for name in own), -1])[
                self.codes[:, column]
            ]
        return self._replace(names=names, codes=codes)


class Round(NamedTuple):
    """One division into cells, and each batch's offset in each cell.

    An object's membership of a cell falls as exp(-squared distance to the centre / softness).
    `means` are the cells' means by those. `offsets` has shape (batches, cells, components).
    """

    centers: np.ndarray
    softness: float
    means: np.ndarray
    offsets: np.ndarray

    def memberships(self, x: np.ndarray) -> np.ndarray:
        """Return each object's membership of each cell."""
        return softmax(_squared_distances(x, self.centers) / -self.softness, axis=1)


class Effects(NamedTuple):
    """How the batches of one column are removed: by a shift of each, and then by rounds of offsets.

    `reference` is a sample of objects before their shifts, and `reference_batch` has their batches.
    """

    column: int
    shifts: np.ndarray
    rounds: tuple[Round, ...]
    reference: np.ndarray
    reference_batch: np.ndarray

    def removed(self, x: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Move each object on its own. One without a batch moves as its nearest reference does."""
        batch = codes[:, self.column].copy()
        nearest = nearest_prototypes(x[batch < 0], self.reference, euclidean=True)
        batch[batch < 0] = self.reference_batch[nearest]
        x = x + self.shifts[batch]
        groups = members(batch)
        for fitted in self.rounds:
            memberships = fitted.memberships(x)
            for number, own in groups.items():
                x[own] -= memberships[own] @ fitted.offsets[number]
        return x


def fit_effects(x: np.ndarray, codes: np.ndarray) -> tuple[Effects, ...]:
    """Learn the effects of each column that has several batches: sites before their donors."""

    def coarseness(column: int) -> tuple[int, list[list[int]]]:
        groups = members(codes[:, column])
        return len(groups), [own.tolist() for own in groups.values()]

    effects = []
    for column in sorted(np.flatnonzero(codes.max(axis=0) > 0).tolist(), key=coarseness):
        known = x[codes[:, column] >= 0]
        batch = codes[codes[:, column] >= 0, column]
        shifts = fit_shifts(known, batch)
        # The batches that stay, which are the first and any kind of its own, count as one.
        moves = np.any(shifts, axis=1)
        hosts = np.where(moves, np.arange(len(moves)), moves.argmin())
        rounds = fit_rounds(known + shifts[batch], batch, hosts)
        effects.append(
            Effects(column, shifts, rounds, known[:REFERENCE].copy(), batch[:REFERENCE].copy())
        )
        x = effects[-1].removed(x, codes)
    return tuple(effects)


def add_batches(
    x: np.ndarray, codes: np.ndarray, effects: tuple[Effects, ...]
) -> tuple[Effects, ...]:
    """Lay each batch whose number is new on the fitted objects, which do not move."""
    extended = []
    for own in effects:
        batch = codes[:, own.column]
        n_fitted = len(own.shifts)
        more = (0, max(batch.max(initial=0) + 1 - n_fitted, 0))
        shifts = np.pad(own.shifts, (more, (0, 0)))
        rounds = [r._replace(offsets=np.pad(r.offsets, (more, (0, 0), (0, 0)))) for r in own.rounds]
        reference = own.reference + own.shifts[own.reference_batch]
        for number, rows in members(np.where(batch >= n_fitted, batch, -1)).items():
            shifts[number] = _shift_onto(x[rows], reference, own.shifts)
            moved = x[rows] + shifts[number]
            for fitted in rounds if shifts[number].any() else ():
                memberships = fitted.memberships(moved)
                fitted.offsets[number] = _offsets(moved, memberships, fitted.means, 1.0)
                moved -= memberships @ fitted.offsets[number]
        extended.append(own._replace(shifts=shifts, rounds=tuple(rounds)))
        x = extended[-1].removed(x, codes)
    return tuple(extended)


def fit_slopes(x: np.ndarray, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return each covariate's effect on the components, among alike objects of one batch.

    So one that only differs between kinds has none. Cells that are cut along an effect hide part
    of it, so they are found again as it goes.
    """
    slopes = np.zeros((values.shape[1], x.shape[1]), np.float32)
    rng = np.random.default_rng(0)
    x, values, codes = (own[: 2 * REFERENCE] for own in (x, values, codes))
    for _ in range(_SLOPE_ROUNDS if slopes.size else 0):
        cells = _cells(x - values @ slopes, min(len(x) // _CELL, _CELL), rng)
        groups = np.unique(np.column_stack([cells, codes]), axis=0, return_inverse=True)[1].ravel()
        within = values - cluster_means(values, groups)[groups]
        # A cell that spans two kinds has too wide a range of values, and would lead the fit.
        widths = cluster_means(within**2, groups).sum(axis=1)[groups, None]
        weights = 1 / np.maximum(widths, np.median(widths) + 1e-12)
        residuals = x - cluster_means(x, groups)[groups]
        slopes = np.linalg.lstsq(weights * within, weights * residuals, rcond=1e-5)[0]
    return slopes


def fit_shifts(x: np.ndarray, batch: np.ndarray) -> np.ndarray:
    """Return each batch's shift onto those before it.

    The most varied batch comes first, as it is the likeliest to share a kind with every other. A
    tiny one counts as less varied than it seems.
    """
    shifts = np.zeros((batch.max() + 1, x.shape[1]), np.float32)
    placed, *others = sorted(
        members(batch).values(),
        key=lambda own: -x[own].var(axis=0).sum() / (1 + 2 * TINY / len(own)),
    )
    for own in others:
        # Small batches need few partners, and there may be thousands of them.
        placed = placed[: min(_CELL * len(own) + SAMPLE, REFERENCE)]
        shifts[batch[own[0]]] = _shift_onto(x[own], x[placed] + shifts[batch[placed]], shifts)
        placed = np.union1d(placed, own)
    return shifts


def fit_rounds(x: np.ndarray, batch: np.ndarray, hosts: np.ndarray) -> tuple[Round, ...]:
    """Find and remove the batches' offsets several times over, each time in other cells."""
    rng = np.random.default_rng(0)
    groups = members(hosts[batch])
    # More cells than a batch has objects would tell nothing, and swell the record.
    count = min(len(x) // _CELL, len(x) // len(groups), _CELL)
    x = x.copy()
    rounds = []
    for _ in range(_ROUNDS):
        centers = cluster_means(x, _cells(x, count, rng))
        softness = float(_SOFTNESS * np.median(_squared_distances(x, centers).min(axis=1)) + 1e-12)
        offsets = np.zeros((len(hosts), *centers.shape), np.float32)
        memberships = Round(centers, softness, centers, offsets).memberships(x)
        sizes = memberships.sum(axis=0)
        means = memberships.T @ x / sizes[:, None]
        for number, own in groups.items():
            of_others = 1 - memberships[own].sum(axis=0) / sizes
            offsets[number] = _offsets(x[own], memberships[own], means, of_others)
            x[own] -= memberships[own] @ offsets[number]
        rounds.append(Round(centers, softness, means, offsets[hosts]))
    return tuple(rounds)


def leading_axes(rows: Rows) -> np.ndarray:
    """Return the unit principal axes. They keep the batches' offsets, as one may be a kind's."""
    count = min(_COMPONENTS, len(rows) // 2)
    rough = principal_components(rows, random_start(len(rows), count))
    refined = principal_components(rows, rough.scores[:, :count])
    return (refined.axes * np.sqrt(refined.variances))[:, :count]


def balanced_sample(codes: np.ndarray) -> np.ndarray:
    """Return the first objects of each batch: all of a small one, and a part of a large one."""
    chosen = np.arange(len(codes)) < _SAMPLE * (codes < 0).all()
    for groups in map(members, codes.T):
        for own in groups.values():
            chosen[own[: max(_SAMPLE // len(groups), TINY * _CELL)]] = True
    return np.flatnonzero(chosen)


def members(batch: np.ndarray) -> dict[int, np.ndarray]:
    """Return each batch's objects, rising, with the batches in the order of their first objects."""
    known = np.flatnonzero(batch >= 0)
    by_batch = known[np.argsort(batch[known], kind="stable")]
    groups = np.split(by_batch, np.unique(batch[by_batch], return_index=True)[1])[1:]
    return {int(batch[own[0]]): own for own in sorted(groups, key=lambda own: own[0])}


def _shift_onto(x: np.ndarray, reference: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the shift that lays the objects of one batch on their like in `reference`.

    Pairs only find a shift near the one they start from, so they start twice: from no shift,
    which suits a batch of other kinds, and from equal means, which suits a distant batch. A batch
    of one kind fits on any kind about as well, and then the shorter shift wins. A kind of its own,
    as judged beside the shifts of the `others`, gets none.
    """
    to_equal_means = reference.mean(axis=0) - x.mean(axis=0)
    x = x[:SAMPLE]
    k = int(np.clip(min(len(x), len(reference)) // OBJECTS_PER_NEIGHBOR, 1, NEIGHBORS))
    radius = np.sqrt(reference.var(axis=0).sum())
    tried = []
    for shift in (0 * to_equal_means, to_equal_means):
        for _ in range(2):  # with more, the shift drifts to where the reference is densest
            distances = _squared_distances(x + shift, reference)
            is_near = distances <= np.partition(distances, k - 1, axis=1)[:, k - 1, None]
            is_near &= distances <= np.partition(distances, k - 1, axis=0)[k - 1]
            own, partners = np.nonzero(is_near)
            # The pairs beyond the median distance often join two kinds.
            apart = distances[is_near] + 1e-12
            weights = np.minimum(np.median(apart) / apart, 1) ** 2
            shift = weights @ (reference[partners] - x[own]) / weights.sum()
        left = np.sqrt(_squared_distances(x + shift, reference).min(axis=1)).mean()
        # The cost is a ratio, since in few dimensions `left` is small even if the shift is wrong.
        tried.append((left * (radius + _SHIFT_COST * np.linalg.norm(shift)), shift))
    shift = min(tried, key=lambda each: each[0])[1]
    return shift * (not _is_kind_of_its_own(x, reference, shift, others))


def _is_kind_of_its_own(
    x: np.ndarray, reference: np.ndarray, shift: np.ndarray, others: np.ndarray
) -> bool:
    """Say whether a batch of one kind would move as far as kinds lie apart, and no other does.

    It varies little, both along the others' kinds and in any direction of its own. Such a batch
    fits on any kind, so the fit is no evidence that it belongs there.
    """
    moved = others[others.any(axis=1)]
    usual = np.median(squared_lengths(moved)) if moved.size else 0
    if 2 * len(x) < _CELL or shift @ shift <= _UNUSUAL * usual:
        return False
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(reference.T)))
    is_narrow = (x @ axes).var(axis=0) @ variances < _NARROW * variances @ variances
    is_narrow &= 2 * np.linalg.norm(x - x.mean(axis=0), 2) ** 2 < len(x) * variances[-1]
    is_far = shift @ shift > 2 * variances[-1]
    return bool(is_narrow and is_far and find_valley(reference).p_value < VALLEY_LEVEL)


def _cells(x: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Divide the objects into about so many compact cells, and at least two."""
    start = nearest_prototypes(x, x[rng.permutation(len(x))[: max(count, 2)]], euclidean=True)
    return k_means(x, np.unique(start, return_inverse=True)[1], rounds=2 * _ROUNDS, euclidean=True)


def _offsets(
    x: np.ndarray, memberships: np.ndarray, means: np.ndarray, of_others: np.ndarray | float
) -> np.ndarray:
    """Return one batch's shrunken offset from each cell's mean.

    `of_others` is the share of each cell that other batches hold. A gap far wider than the batch
    shows in its other cells is more likely one between two kinds, and is left open.
    """
    sizes = memberships.sum(axis=0)
    offsets = (memberships.T @ x - sizes[:, None] * means) / (sizes[:, None] + 1e-9)
    gaps = squared_lengths(offsets) / (of_others**2 + 1e-9)
    rising = np.argsort(gaps)
    overlap = np.cumsum((sizes * of_others)[rising])
    limit = _UNUSUAL * gaps[rising[np.argmax(overlap >= overlap[-1] / 2)]] + 1e-12
    return offsets * ((limit / np.hypot(limit, gaps)) ** 2 * sizes / (sizes + 2))[:, None]


def _squared_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    distances = left @ (-2 * right.T)
    distances += squared_lengths(left)[:, None]
    distances += squared_lengths(right)
    return np.maximum(distances, 0, out=distances)
