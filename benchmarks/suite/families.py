"""Families of made-up data whose truth is plain. Each seed draws other sizes, widths and gaps."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

Labelled = tuple[list[np.ndarray], np.ndarray]


def between(rng: Generator, low: int, high: int) -> int:
    """Draw a whole number, evenly on a log scale."""
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def rotation(rng: Generator, width: int) -> np.ndarray:
    """Draw a random rotation."""
    return np.linalg.qr(rng.normal(size=(width, width)))[0]


def groups(rng: Generator, count: int) -> np.ndarray:
    """Draw the labels of groups of 30 to 300 objects."""
    return np.repeat(np.arange(count), [between(rng, 30, 300) for _ in range(count)])


def around(rng: Generator, y: np.ndarray, width: int, gap: float) -> np.ndarray:
    """Return unit Gaussians whose two nearest means are `gap` apart."""
    count = y.max() + 1
    means = np.eye(count, width) if width >= count else rng.normal(size=(count, width))
    nearest = np.linalg.norm(means[:, None] - means, axis=2)[~np.eye(count, dtype=bool)].min()
    return (gap / nearest * means @ rotation(rng, width))[y] + rng.normal(size=(len(y), width))


# Plain clusters.


def apart(rng: Generator) -> Labelled:
    """Draw round groups, 8 to 14 deviations apart."""
    y = groups(rng, rng.integers(2, 9))
    return [around(rng, y, between(rng, 2, 100), rng.uniform(8, 14))], y


def in_a_line(rng: Generator) -> Labelled:
    """Draw groups along one of a few columns."""
    y = groups(rng, rng.integers(2, 7))
    x = rng.normal(size=(len(y), rng.integers(1, 4)))
    x[:, 0] += rng.uniform(7, 12) * y
    return [x], y


def one_rare_group(rng: Generator) -> Labelled:
    """Draw ten to 24 objects far from many."""
    y = np.repeat([0, 1], [between(rng, 300, 2000), rng.integers(10, 25)])
    return [around(rng, y, between(rng, 2, 50), rng.uniform(12, 20))], y


def unequal_spread(rng: Generator) -> Labelled:
    """Draw groups of which some are five times as wide as others."""
    y = groups(rng, rng.integers(2, 6))
    width = between(rng, 2, 30)
    spread = rng.uniform(0.2, 1, y.max() + 1)[y, None]
    noise = rng.normal(size=(len(y), width))
    return [around(rng, y, width, 1e4) / 1e3 + spread * noise], y


def a_few_telling_columns(rng: Generator) -> Labelled:
    """Draw groups in one or two columns, among many of noise."""
    y = groups(rng, rng.integers(2, 5))
    telling = rng.integers(1, 3)
    x = rng.normal(size=(len(y), between(rng, 15, 100)))
    x[:, :telling] = around(rng, y, telling, between(rng, 8, 100))
    return [x], y


def one_view_beside_factors(rng: Generator) -> Labelled:
    """Draw groups in one view, beside views that share smooth factors."""
    y = groups(rng, rng.integers(2, 6))
    factors = rng.normal(size=(len(y), rng.integers(1, 4)))
    others = [
        factors @ rng.normal(size=(factors.shape[1], 20)) + rng.normal(size=(len(y), 20))
        for _ in range(rng.integers(1, 5))
    ]
    return [around(rng, y, 10, rng.uniform(8, 12)), *others], y


def cell_types(rng: Generator) -> Labelled:
    """Draw counts of genes in a few types of cell."""
    y = groups(rng, rng.integers(2, 7))
    changed = rng.random((y.max() + 1, 600)) < 0.15
    rates = rng.lognormal(0, 1, 600) * np.exp(changed * rng.normal(0, 1.2, changed.shape))
    return [counts(rng, rates[y])], y


def elongated(rng: Generator) -> Labelled:
    """Draw groups that are three times as long as they are wide, each in its own direction."""
    y = groups(rng, rng.integers(2, 6))
    width = between(rng, 3, 30)
    lengthwise = rotation(rng, width)[y % width] * rng.normal(size=(len(y), 1))
    return [around(rng, y, width, rng.uniform(20, 28)) + np.sqrt(8) * lengthwise], y


def two_views_of_unlike_groups(rng: Generator) -> Labelled:
    """Draw four groups, of which each view tells only two pairs apart."""
    y = groups(rng, 4)
    return [around(rng, halves, between(rng, 5, 30), 12) for halves in (y // 2, y % 2)], y


def subspaces(rng: Generator) -> Labelled:
    """Draw groups that each fill a subspace of a few dimensions, in one view or in two."""
    sizes = rng.integers(60, 201, rng.integers(3, 11))
    views = []
    for _ in range(rng.integers(1, 3)):
        rank = rng.integers(3, 9)
        width = between(rng, 30, 200)
        x = np.vstack([rng.normal(size=(n, rank)) @ rotation(rng, width)[:rank] for n in sizes])
        views.append(x + rng.uniform(0.02, 0.1) * np.sqrt(rank / width) * rng.normal(size=x.shape))
    return views, np.repeat(np.arange(len(sizes)), sizes)


def curves(rng: Generator) -> Labelled:
    """Draw two or three rings or half rings, one inside another."""
    y = np.arange(between(rng, 600, 2000)) % rng.integers(2, 4)
    angles = rng.uniform(0, np.pi * rng.integers(1, 3), len(y))
    x = (1 + y)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return [x + rng.uniform(0.03, 0.08) * rng.normal(size=x.shape)], y


def counts(rng: Generator, rates: np.ndarray) -> np.ndarray:
    """Draw overdispersed counts at uneven depths."""
    depth = rng.lognormal(0, 0.5, (len(rates), 1))
    return rng.poisson(depth * rates * rng.gamma(4, 1 / 4, rates.shape))


# No clusters. These return views alone.


def gaussian(rng: Generator, n: int) -> list[np.ndarray]:
    """Draw one Gaussian of any shape."""
    width = between(rng, 1, 300)
    spread = np.arange(1, width + 1) ** -rng.uniform(0, 1)
    return [spread * rng.normal(size=(n, width)) @ rotation(rng, width)]


def one_cell_type(rng: Generator, n: int) -> list[np.ndarray]:
    """Draw counts of genes in one type of cell."""
    return [counts(rng, np.tile(rng.lognormal(0, 1, 600), (n, 1)))]


def coin_flips(rng: Generator, n: int) -> list[np.ndarray]:
    """Draw independent answers of yes and no."""
    width = between(rng, 6, 40)
    return [rng.random((n, width)) < rng.uniform(0.3, 0.7, width)]


def uniform(rng: Generator, n: int) -> list[np.ndarray]:
    """Draw a cube."""
    return [rng.random((n, between(rng, 1, 10)))]


def skewed(rng: Generator, n: int) -> list[np.ndarray]:
    """Draw log-normal columns."""
    return [rng.lognormal(0, rng.uniform(0.5, 1), (n, between(rng, 1, 30)))]


def heavy_tails(rng: Generator, n: int) -> list[np.ndarray]:
    """Draw a cloud of Student's, with three degrees of freedom."""
    return [rng.normal(size=(n, between(rng, 2, 50))) / np.sqrt(rng.chisquare(3, (n, 1)) / 3)]


def trajectory(rng: Generator, n: int) -> list[np.ndarray]:
    """Draw a bent curve."""
    curve = np.sin(rng.random((n, 1)) * rng.uniform(1, 4, 20) + rng.uniform(0, 6, 20))
    return [2 * curve + 0.5 * rng.normal(size=(n, 20))]


def shared_factor(rng: Generator, n: int) -> list[np.ndarray]:
    """Draw two views of one smooth factor."""
    factor = 3.5 * rng.random((n, 1))
    return [factor * rng.normal(size=width) + rng.normal(size=(n, width)) for width in (20, 30)]


def ratings(rng: Generator, n: int) -> list[np.ndarray]:
    """Draw answers from 1 to 5 that follow one Gaussian trait."""
    width = between(rng, 4, 30)
    answers = 3 + 0.7 * rng.normal(size=(n, 1)) + rng.normal(size=(n, width))
    return [answers.round().clip(1, 5)]


def mixture(rng: Generator) -> Labelled:
    """Draw Gaussians that overlap, in one view or in two."""
    count = rng.integers(2, 7)
    y = rng.integers(count, size=rng.choice([600, 1500]))
    n_views = rng.integers(1, 3)
    gap = rng.uniform(2.2, 4) / np.sqrt(n_views)
    width = max(rng.choice([2, 5, 10, 30]), count)
    return [around(rng, y, width, gap) for _ in range(n_views)], y


CLUSTERED = [
    apart,
    in_a_line,
    one_rare_group,
    unequal_spread,
    a_few_telling_columns,
    one_view_beside_factors,
    cell_types,
    elongated,
    two_views_of_unlike_groups,
]
SHAPED = [subspaces, curves]  # no straight line need cross a valley between these
FEATURELESS = [gaussian, one_cell_type, coin_flips]
CONTINUOUS = [uniform, skewed, heavy_tails, trajectory, shared_factor, ratings]


def draw(family: Callable, seed: int) -> Labelled:
    """Draw one member of a family. Those without clusters have 60 to 1,500 objects."""
    rng = np.random.default_rng(seed)
    if family not in FEATURELESS + CONTINUOUS:
        return family(rng)
    n = between(rng, 60, 1500)
    return family(rng, n), np.zeros(n, int)
