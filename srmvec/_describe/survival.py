"""Survival in each cluster: Kaplan-Meier curves, and the log-rank test."""

from typing import Any, NamedTuple

import numpy as np

from .._utils import require, warn
from .labels import Labelled
from .matching import has_data
from .significance import NO_TEST, Test, shuffled_p_value

# With fewer events expected in some cluster, the chi-squared tail gives too small a p-value.
_LEAST_EXPECTED = 10


class Survival(NamedTuple):
    """The objects that were followed: for how long, whether to the event, and their clusters."""

    time: np.ndarray
    event: np.ndarray
    labels: np.ndarray


class Curve(NamedTuple):
    """A cluster's estimate from each of `times` on, and whether an object was censored then."""

    cluster: int
    times: np.ndarray
    surviving: np.ndarray
    is_censored: np.ndarray


def survival_in(result: Labelled, frame: Any, names: Any) -> Survival:
    """Read the two columns that `survival=` names, in a frame that is matched to the objects."""
    if not isinstance(names, tuple | list) or len(names) != 2 or any(map(np.ndim, names)):
        raise TypeError("survival must be the names of two columns of the metadata: (time, event)")
    for name in names:
        if list(frame.columns).count(name) != 1:
            known = ", ".join(map(repr, frame.columns[:20]))
            raise ValueError(f"survival names {name!r}, which is not one column among {known}")
    return survival_of(result, frame[names[0]], frame[names[1]])


def survival_of(result: Labelled, time: Any, event: Any) -> Survival:
    """Keep the objects that have both a time and an event, of two Series matched to them."""
    times, events = check_survival(time, event)
    if n_negative := (times < 0).sum():
        warn(f"{n_negative} object(s) with a negative time under {time.name!r} are left out")
    kept = (times >= 0) & ~np.isnan(events) & has_data(result)
    return Survival(times[kept], events[kept] == 1, result.labels[kept])


def check_survival(time: Any, event: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return two Series as floats, or say what is wrong with them. Durations become days."""
    if time.dtype.kind == "m":
        time = time.dt.total_seconds() / 86_400
    times = _floats(time, "must hold times of follow-up, as numbers")
    meaning = "must hold 1 or True for an event, and 0 or False for a censored time"
    events = _floats(event, meaning)
    if (strange := events[~np.isin(events, [0, 1]) & ~np.isnan(events)]).size:
        raise ValueError(f"{event.name!r} {meaning}, not {strange[0]:g}")
    if not ((times >= 0) & ~np.isnan(events)).any():
        raise ValueError(
            f"no object has both a time in {time.name!r} and a value in {event.name!r}"
        )
    return times, events


def _floats(column: Any, meaning: str) -> np.ndarray:
    cells = column.astype(object).where(column.notna(), np.nan)
    numbers = np.full(len(cells), np.nan)
    for i, cell in enumerate(cells):
        try:
            numbers[i] = float(cell)
        except (TypeError, ValueError):
            raise ValueError(f"{column.name!r} {meaning}, not {cell!r}") from None
    if np.isinf(numbers).any():
        raise ValueError(f"{column.name!r} {meaning}, not infinity")
    return numbers


def log_rank(followed: Survival) -> Test:
    """Test whether the clusters differ in survival; by shuffling, if some expect few events.

    The shuffled statistic is the sum of (O - E)² / E over the clusters, where O counts a cluster's
    events and E sums its members' cumulative hazards.
    """
    survdiff = require("statsmodels.duration.survfunc", "report").survdiff
    time, event, labels = followed
    clusters, labels = np.unique(labels, return_inverse=True)
    u = len(clusters)
    if u < 2 or not event.any():
        return NO_TEST
    hazards = _cumulative_hazards(time, event)
    if np.bincount(labels, hazards).min() >= _LEAST_EXPECTED and np.ptp(time[event]) > 0:
        return Test(float(survdiff(time, event.astype(int), labels)[1]), "log-rank")

    def statistic(rows: np.ndarray) -> np.ndarray:
        table = np.atleast_2d(rows).astype(np.intp)
        cells = table + u * np.arange(len(table))[:, None]
        observed = np.bincount(cells[:, event].ravel(), minlength=u * len(table))
        expected = np.bincount(cells.ravel(), np.tile(hazards, len(table)))
        terms = (observed - expected) ** 2 / np.where(expected > 0, expected, 1)
        return terms.reshape(*rows.shape[:-1], u).sum(axis=-1)

    def shuffled(count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.permuted(np.tile(labels, (count, 1)), axis=1)

    return Test(shuffled_p_value(labels, shuffled, statistic), "log-rank by permutation")


def _cumulative_hazards(time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """Return the Nelson-Aalen estimate of all the objects together, at each one's own time."""
    _, places, counts = np.unique(time, return_inverse=True, return_counts=True)
    n_at_risk = np.cumsum(counts[::-1])[::-1]
    return np.cumsum(np.bincount(places, event) / n_at_risk)[places]


def curves(followed: Survival) -> list[Curve]:
    """Return the Kaplan-Meier curve of each cluster that has objects, from time 0."""
    from scipy.stats import CensoredData, ecdf  # slow to import

    found = []
    for cluster in np.unique(followed.labels).tolist():
        time = followed.time[followed.labels == cluster]
        event = followed.event[followed.labels == cluster]
        estimate = ecdf(CensoredData.right_censored(time, ~event)).sf
        times = np.append(0, estimate.quantiles)
        is_censored = np.append(False, np.isin(estimate.quantiles, time[~event]))
        found.append(Curve(cluster, times, np.append(1, estimate.probabilities), is_censored))
    return found


def at_risk(followed: Survival, cluster: int, times: np.ndarray) -> np.ndarray:
    """Count a cluster's objects that are still followed at each of the times."""
    return (followed.time[followed.labels == cluster, None] >= times).sum(axis=0)


def round_times(followed: Survival) -> np.ndarray:
    """Return a few round times, from 0, at which to count the objects at risk."""
    last = followed.time.max() or 1
    steps = 10 ** np.floor(np.log10(last / 7)) * np.array([1, 2, 5, 10])
    step = steps[steps >= last / 7][0]
    return step * np.arange(last // step + 1)
