"""Made-up views of each kind, in which `TRUTH` or the labels that they return are the groups."""

import numpy as np
from scipy.special import expit

TRUTH = np.arange(360) % 3


def gaussian(rng, width, gap):
    return gap * rng.normal(size=(3, width))[TRUTH] + rng.normal(size=(360, width))


def counts(rng, width, rate):
    """Half of the objects are read six times as deeply."""
    depth = np.where(rng.random((360, 1)) < 0.5, 1, 6)
    rates = rng.lognormal(size=width) * rng.lognormal(0, 0.6, (3, width))
    return rng.poisson(rate * depth * rates[TRUTH])


def words(rng):
    rates = 0.01 * rng.lognormal(0, 1.2, (3, 1500))
    return rng.poisson(rates[TRUTH])


def closed(x):
    return x / x.sum(axis=1, keepdims=True)


def components(rng):
    x = gaussian(rng, 300, 0.6)
    left, spread, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    return (left * spread)[:, :40]


def embedding(rng):
    x = gaussian(rng, 100, 0.6)
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def flat_columns(rng):
    steps = np.float32(0.7) + np.spacing(np.float32(0.7)) * rng.integers(2, size=(360, 40))
    return np.c_[gaussian(rng, 5, 4) * [1, 100, 1, 1, 1], steps]


def log_intensities(rng, loading):
    change = rng.normal(size=(3, 400)) * (rng.random((3, 400)) < 0.15)
    profile = rng.normal(25, 2.5, 400) + change[TRUTH]
    return profile + rng.normal(0, 0.5, (360, 400)) + rng.normal(0, loading, (360, 1))


def beta_values(rng):
    """Methylation, which each array's background pulls away from 0 and 1."""
    base = rng.choice([-3, 3, 0], 1000, p=[0.45, 0.4, 0.15]) + rng.normal(0, 0.5, 1000)
    change = -2.5 * np.sign(base) * (rng.random((3, 1000)) < 0.03)
    background = rng.uniform(0, 0.08, (360, 1))
    methylated = expit(base + change[TRUTH] + rng.normal(0, 0.6, (360, 1000)))
    return background + (1 - 2 * background) * methylated


def fluorescence(rng):
    """Each marker stains one group, and the others scatter around zero."""
    is_stained = TRUTH[:, None] == np.arange(9) % 3
    signal = is_stained * rng.lognormal(np.log(rng.choice([1500, 20000], 9)), 0.7, (360, 9))
    return signal + rng.normal(0, 80, signal.shape)


def bulk_counts(rng, groups, size):
    truth = np.arange(groups * size) % groups
    change = rng.normal(size=(groups, 2000)) * (rng.random((groups, 2000)) < 0.1)
    mean = rng.lognormal(4, 2, 2000) * np.exp(change[truth])
    mean *= rng.lognormal(0, 0.3, (len(truth), 1))
    return rng.poisson(mean * rng.gamma(20, 0.05, mean.shape)), truth


def ratings(rng):
    leanings = rng.choice([-1.2, 0, 1.2], (3, 15))[TRUTH]
    return np.clip(np.round(3 + leanings + rng.normal(0, 0.8, (360, 15))), 1, 5)


# The scalings that suit each view, and how to draw it.
KINDS = {
    "words": ({"counts"}, words),
    "dense counts": ({"depth"}, lambda rng: counts(rng, 150, 1)),
    "sparse counts": ({"depth"}, lambda rng: counts(rng, 1500, 0.03)),
    "peaks": ({"depth"}, lambda rng: 1 * (counts(rng, 1500, 0.03) > 0)),
    "normalised counts": ({"depth"}, lambda rng: np.log2(1 + 1e4 * closed(counts(rng, 800, 0.1)))),
    "panel": ({"logratio"}, lambda rng: counts(rng, 20, 30)),
    "composition": ({"logratio"}, lambda rng: closed(np.exp(gaussian(rng, 30, 1.2)))),
    "uneven intensities": ({"logratio"}, lambda rng: 2 ** log_intensities(rng, 0.7)),
    "uneven log intensities": ({"levelled"}, lambda rng: log_intensities(rng, 0.7)),
    "beta values": ({"levelled"}, beta_values),
    "fluorescence": ({"arcsinh"}, fluorescence),
    "intensities": ({"log"}, lambda rng: np.exp(2 * gaussian(rng, 30, 1.2))),
    "components": ({"spread", "cosine"}, components),
    "embedding": ({"cosine"}, embedding),
    "unlike units": ({"standard"}, lambda rng: gaussian(rng, 12, 1) * np.logspace(-3, 3, 12)),
    "few telling": (
        {"selected"},
        lambda rng: np.c_[gaussian(rng, 10, 3), rng.standard_t(2, (360, 600))],
    ),
    "one telling": ({"selected"}, lambda rng: rng.normal(size=(360, 60)) + np.outer(12 * TRUTH, np.eye(60)[0])),
    "flat columns": ({"selected"}, flat_columns),
    "in a line": ({"spread"}, lambda rng: np.c_[8 * TRUTH, 0 * TRUTH] + rng.normal(size=(360, 2))),
}
