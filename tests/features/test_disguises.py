"""Values that are not what they seem are named with their remedy; honest ones are left alone."""

import numpy as np
import pytest

import srmvec

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*scattered NaN")
TRUTH = np.arange(120) % 3


def ratings(rng):
    leanings = rng.choice([-1.2, 0, 1.2], (3, 15))[TRUTH]
    return rng.normal(3 + leanings, 0.8).round().clip(1, 5)


def log_intensities(rng):
    return rng.normal(rng.normal(25, 1.5, 400), 0.5, (120, 400))


def scattered(rng, view, value):
    return np.where(rng.random(view.shape) < 0.04, value, view)


def absent_from_groups(rng):
    return np.where((rng.random((3, 400)) < 0.1)[TRUTH], np.nan, log_intensities(rng))


def packed_bits(rng):
    embedding = rng.normal(0.8 * rng.normal(size=384) + 0.5 * rng.normal(size=(3, 384))[TRUTH])
    return np.packbits(embedding > 0, axis=1)


def counts(rng):
    return rng.poisson(rng.lognormal(size=200) * rng.lognormal(0, 0.5, (120, 1)))


DISGUISED = {
    "often has 99, .*missing=": lambda rng: scattered(rng, ratings(rng), 99),
    "often has -9, .*missing=": lambda rng: scattered(rng, ratings(rng), -9),
    "has zeros far from .* NaN": lambda rng: scattered(rng, log_intensities(rng), 0),
    "lack the same columns.* undetected": absent_from_groups,
    "bits packed .*unpackbits": packed_bits,
    "are negative and are read as unknown": lambda rng: scattered(rng, counts(rng), -1),
}
HONEST = {
    "ratings": ratings,
    "ratings with an outlier": lambda rng: np.vstack([ratings(rng), [99] + [3] * 14]),
    "scattered gaps": lambda rng: scattered(rng, log_intensities(rng), np.nan),
    "counts": counts,
    "logged counts": lambda rng: np.log1p(50 * counts(rng)),
    "amounts that are often none": lambda rng: (
        rng.lognormal(size=(120, 8)) * (rng.random((120, 8)) < 0.5)
    ),
    "pixels": lambda rng: (
        rng.normal(rng.uniform(80, 170, (120, 1)), 25, (120, 64)).clip(0, 255) // 1
    ),
}


@pytest.mark.parametrize("words", DISGUISED)
@pytest.mark.parametrize("seed", range(3))
def test_a_disguise_is_named(words, seed):
    with pytest.warns(UserWarning, match=f"view 'panel' .*{words}"):
        srmvec.learn_affinity({"panel": DISGUISED[words](np.random.default_rng(seed))})


@pytest.mark.parametrize("name", HONEST)
@pytest.mark.parametrize("seed", range(3))
def test_honest_values_raise_no_warning(name, seed, recwarn):
    srmvec.learn_affinity(HONEST[name](np.random.default_rng(seed)))
    assert [str(each.message) for each in recwarn if "scattered" not in str(each.message)] == []
