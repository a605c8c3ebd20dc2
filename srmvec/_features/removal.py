"""Check the user's batches and covariates, and replace the views by components without them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from statistics import median
from typing import Any

import numpy as np

from .._input import match_columns, respell
from .._utils import (
    Message,
    Option,
    Rows,
    in_threads,
    most_similar,
    shared_slices,
    side_by_side,
    warn,
)
from .batches import (
    REFERENCE,
    TINY,
    Batches,
    add_batches,
    balanced_sample,
    fit_effects,
    fit_slopes,
    leading_axes,
)
from .features import Features, Matched, Removal, View, scale_new
from .sample import FEWEST, OBJECTS_PER_NEIGHBOR, PANEL, RARE
from .scaler import flattened
from .scaling import scale_view

_FARTHEST = 10  # typical radii; an object further out is drawn in, or it would set the components


def check_batches(
    batch: Any, ids: np.ndarray | None, n: int, covariates: Any = None, indexed: bool = False
) -> Batches | None:
    """Match `batch` and `covariates` to the objects to be fitted. Return None if nothing differs.

    A covariate of words, or of two values, is removed as a column of batches is.
    """
    groups = _columns(batch, ids, n, "batch", indexed)
    numbers = _columns(covariates, ids, n, "covariates", indexed)
    if shared := sorted(groups.keys() & numbers.keys()):
        raise ValueError(f"{shared[0]!r} is both a batch and a covariate: give it once")
    for title, values in list(numbers.items()):
        distinct = set(values) - {None}
        if len(distinct) <= 2 or not all(isinstance(value, Real) for value in distinct):
            groups[title] = numbers.pop(title)
    batches = _numbered(groups, numbers, n, [()] * len(groups))
    return batches if numbers or (batches.codes > 0).any() else None


def check_new_batches(
    batch: Any,
    ids: np.ndarray | None,
    n: int,
    fitted: Batches | None,
    covariates: Any = None,
    indexed: bool = False,
) -> Batches | None:
    """Match `batch` and `covariates` to new objects, in the fitted columns, if the fit had any."""
    groups = _columns(batch, ids, n, "batch", indexed)
    numbers = _columns(covariates, ids, n, "covariates", indexed)
    old = fitted or _numbered({}, {}, 0, ())
    groups |= {title: numbers.pop(title) for title in old.titles if title in numbers}
    groups = _in_columns(groups or dict.fromkeys(old.titles, [None] * n), old.titles, "batch")
    numbers = _in_columns(numbers, old.covariates, "covariates")
    return fitted and _numbered(groups, numbers, n, old.names)


def remove_batches(measured: Features, batches: Batches, n_threads: int) -> Features:
    """Fit the effects of the batches and the covariates, and remove them."""
    if not ((batches.codes > 0).any() or batches.covariates):  # only one batch has any data
        return measured
    return of_components(*corrected_components(measured, batches, n_threads))


def corrected_components(
    measured: Features, batches: Batches | None, n_threads: int
) -> tuple[Removal, np.ndarray]:
    """Return the removal of any batches and covariates, and the objects' components after it."""
    batches = batches or _numbered({}, {}, len(measured.views[0].rows), ())
    is_varied = batches.codes.max(axis=0) > 0
    shuffled = measured.shuffled()
    sample = shuffled[balanced_sample(batches.codes[shuffled][:, is_varied])]
    codes = batches.codes[sample]
    rows = _joined(measured, measured.rows(sample))
    axes = leading_axes(rows)
    if (len(np.unique(codes, axis=0)) == len(codes) and not batches.covariates) or not axes.size:
        raise ValueError(
            "no batch holds two different objects, so removing the batches would leave nothing"
        )
    x = rows.along(axes)
    known = np.ma.masked_invalid(batches.values[sample])
    origin = known.mean(axis=0).filled(0)
    spreads = known.std(axis=0).filled(0) + 1e-30
    values = ((known - origin) / spreads).filled(0).astype(np.float32)
    slopes = fit_slopes(x, values, codes[:, is_varied])
    effects = fit_effects(x - values @ slopes, codes)
    removal = Removal(measured, batches, axes, origin, slopes / spreads[:, None], effects)
    design = batches.design

    def correct(block: slice) -> np.ndarray:
        return _corrected(removal, measured.rows(block), design[block])

    return removal, np.vstack(list(in_threads(correct, shared_slices(len(design)), n_threads)))


def of_components(removal: Removal, x: np.ndarray) -> Features:
    """Return features whose one view is x."""
    scaled = scale_view(x, np.ones(len(x), dtype=bool), "spread", missing=[])
    view = View("corrected components", 0, None, *scaled)
    return Features((view,), np.ones(1), removal.measured.n_landmarks, False, removal)


def unsmoothed(features: Features, count: int) -> Features:
    """Return the features of at least the first `count` objects, as before any smoothing."""
    removal = features.removal
    if not (removal and features.link_say):
        return features
    if not removal.batches.design.size:
        return removal.measured
    x = _corrected(removal, removal.measured.rows(slice(count)), removal.batches.design[:count])
    return of_components(removal, x)


def correct_new(features: Features, views: list[Rows], design: np.ndarray) -> list[Rows]:
    """Turn new objects' scaled views into the one view of features that have batches removed.

    `design` is that of their `Batches`, once those have the fitted names.
    """
    assert features.removal is not None
    x = _corrected(features.removal, views, design)
    if features.smoothing and features.link_say:
        x = features.smoothing.expected(x)
    return [features.views[0].scaler.apply(x, np.ones(len(x), dtype=bool))[0]]


def with_new_batches(
    removal: Removal, matched: Matched, batches: Batches, n_threads: int
) -> Removal:
    """Extend a removal to those batches of new objects that it has not seen."""

    def project(block: slice) -> tuple[np.ndarray, np.ndarray]:
        views, present = scale_new(removal.measured, matched, block, 1)
        return _components(removal, views, batches.values[block]), present

    parts = in_threads(project, shared_slices(len(batches.codes)), n_threads)
    x, present = map(np.vstack, zip(*parts, strict=True))
    # Sorted first, so that the sample does not depend on the order of the rows.
    rising = np.argsort(x[:, 0])
    objects = np.random.default_rng(0).permutation(rising[present[rising].any(axis=1)])
    found = batches.among(objects)
    pairs = zip(removal.batches.names, found.names, strict=True)
    names = tuple(tuple(dict.fromkeys(old + new)) for old, new in pairs)
    codes = found.renamed(names).codes
    sample = balanced_sample(codes)
    effects = add_batches(x[objects[sample]], codes[sample], removal.effects)
    return replace(removal, batches=removal.batches._replace(names=names), effects=effects)


def mixing_of(features: Features, column: int) -> tuple[float, float]:
    """Return how mixed the batches of one column are, before and after their removal."""
    assert features.removal is not None
    batch = features.removal.batches.codes[:, column]
    sample = np.flatnonzero(batch >= 0)[:REFERENCE]
    both = features.measured, unsmoothed(features, sample.max() + 1)
    before, after = (mixing(own.joined(sample), batch[sample]) for own in both)
    return before, after


def mixing(rows: Rows, batch: np.ndarray) -> float:
    """Return the share of neighbours from another batch, over the share that chance would give.

    It is 0 if the batches lie apart, and 1 if they are as mixed as by chance. Batches that hold
    different kinds rightly stay below 1. Every object must have a batch.
    """
    sizes = np.bincount(batch)[batch]
    if (sizes == len(batch)).all():
        return 1.0
    # An object of a small batch would run out of neighbours in it, however far apart it lay.
    k = int(np.clip(np.median(sizes) // OBJECTS_PER_NEIGHBOR, 1, PANEL))
    near = most_similar(rows, rows, k, 1, in_pool=True)[0]
    by_chance = np.mean((len(batch) - sizes) / (len(batch) - 1))
    return float(min(np.mean(batch[near] != batch[:, None]) / by_chance, 1))


def lone_batches(labels: np.ndarray, batch: np.ndarray) -> dict[int, int]:
    """Return the clusters that are all, or nearly all, of one batch, each with that batch."""
    is_known = (batch >= 0) & (labels >= 0)
    shares = np.bincount(batch[is_known]) / max(is_known.sum(), 1)
    lone = {}
    for cluster in np.unique(labels[is_known]):
        counts = np.bincount(batch[is_known & (labels == cluster)])
        main = counts.argmax()
        expected = counts.sum() * (1 - shares[main])  # of other batches, by chance
        if expected >= TINY and counts.sum() - counts[main] <= RARE * expected:
            lone[int(cluster)] = int(main)
    return lone


def warn_if_confounded(titles: tuple[str, ...], codes: np.ndarray, classes: np.ndarray) -> None:
    """Warn of a column in which no batch holds two of the labelled objects' classes."""
    for title, batch in zip(titles, codes.T, strict=True):
        pairs = np.unique(np.column_stack([batch, classes])[batch >= 0], axis=0)
        n_batches, n_classes = (len(np.unique(own)) for own in pairs.T)
        if 1 < n_classes <= np.sum(batch >= 0) / FEWEST and len(pairs) == n_batches:
            warn(
                f"the known labels are confounded with {title!r}: no batch holds two of the "
                "classes, so what tells them apart may have been removed with the batches"
            )


def _columns(
    given: Any, ids: np.ndarray | None, n: int, what: str, indexed: bool
) -> dict[str, Any]:
    if given is None:
        return {}
    if not (columns := match_columns(given, ids, n, what, indexed=indexed)):
        raise ValueError(Message("{} has no columns", Option(what)))
    return {str(title): values for title, values in columns.items()}


def _in_columns(given: dict[str, Any], titles: tuple[str, ...], what: str) -> dict[str, Any]:
    """Match several columns by their titles. A single one may have any title."""
    if len(given) == len(titles) == 1:
        return dict.fromkeys(titles, *given.values())
    if sorted(given) != sorted(titles):
        template = "{} has the columns {}, but the result was fitted with {}"
        raise ValueError(Message(template, Option(what), list(given), list(titles) or "none"))
    return {title: given[title] for title in titles}


def _numbered(
    groups: dict[str, Any], numbers: dict[str, Any], n: int, fitted: Sequence[tuple[str, ...]]
) -> Batches:
    """Return the batches, spelled as any `fitted` ones are, with the covariates as numbers."""
    names = []
    codes = np.empty((n, len(groups)), np.intp)
    for column, (title, own) in enumerate(groups.items()):
        # One blank turns a column of integers into floats, so 1.0 is the batch "1".
        whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in own)
        words = respell([None if x is None else str(x) for x in whole], fitted[column])
        sizes = Counter(filter(None, words))
        _check_sizes(title, own, sizes, fitted[column])
        number = {name: k for k, name in enumerate(sorted(sizes))}
        names.append(tuple(number))
        codes[:, column] = [number.get(word, -1) for word in words]
    values = np.empty((n, len(numbers)))
    for column, (title, own) in enumerate(numbers.items()):
        if not all(x is None or (isinstance(x, Real) and math.isfinite(x)) for x in own):
            raise ValueError(f"the covariate {title!r} must hold finite numbers, or NaN if unknown")
        values[:, column] = own
    return Batches(tuple(groups), tuple(names), codes, tuple(numbers), values)


def _check_sizes(title: str, values: Any, sizes: Counter[str], fitted: tuple[str, ...]) -> None:
    """Refuse a measurement as a column of batches, and warn of blanks and of tiny new batches."""
    if len({*sizes, *fitted}) < 2:
        warn(f"{title!r} has fewer than two batches, so there is nothing to remove for it")
        return
    are_many = not fitted and len(sizes) ** 2 > sizes.total()
    is_fractional = any(isinstance(value, float) and value % 1 for value in values)
    if are_many and (is_fractional or median(sizes.values()) == 1):
        template = (
            "{!r} has {} values for {} objects, so removing them as batches would leave nothing: "
            "give groups, such as donors or runs, or give a continuous measurement as numbers in {}"
        )
        raise ValueError(Message(template, title, len(sizes), len(values), Option("covariates")))
    if missing := len(values) - sizes.total():
        warn(
            f"{missing} object(s) have no batch in {title!r}: each is corrected as the object with "
            "a batch that is most like it"
        )
    if tiny := sorted(name for name in sizes.keys() - fitted if sizes[name] < TINY):
        warn(
            f"{len(tiny)} batch(es) of {title!r} have fewer than {TINY} objects, such as "
            f"{tiny[:TINY]}: each is laid on the objects most like it, so a kind of its own would "
            "go unseen"
        )


def _corrected(removal: Removal, views: Sequence[Rows], design: np.ndarray) -> np.ndarray:
    codes, values = np.hsplit(design, [len(removal.batches.titles)])
    x = _components(removal, views, values)
    for effects in removal.effects:
        x = effects.removed(x, codes.astype(np.intp))
    return x


def _components(removal: Removal, views: Sequence[Rows], values: np.ndarray) -> np.ndarray:
    """Return the objects' components without the covariates. An unknown value is the usual one."""
    x = _joined(removal.measured, views).along(removal.axes)
    x -= np.nan_to_num(values - removal.origin) @ removal.slopes
    return x


def _joined(measured: Features, views: Sequence[Rows]) -> Rows:
    """Join the views off the sphere, on which one shift of a batch would be bent into many."""
    flat = [
        rows if view.scaler.kind == "cosine" else flattened(view.scaler, rows, _FARTHEST)
        for view, rows in zip(measured.views, views, strict=True)
    ]
    return side_by_side(flat, measured.weights)
