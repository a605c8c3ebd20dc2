"""Survival in each cluster: Kaplan-Meier curves, the log-rank test, and Cox's model."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import orth

from .._utils import require, warn
from .objects import Labelled, as_codes, as_numbers, labelled, matched_frame, named_column
from .significance import (
    NO_TEST,
    Test,
    adjusting_columns,
    among_samples,
    are_known,
    design,
    deviance,
    samples_in,
    shared_by_samples,
    shuffled_p_value,
)

# With fewer events expected in some cluster, the chi-squared tail gives too small a p-value.
_LEAST_EXPECTED = 10
_MOST_STEPS = 500  # of a curve
_LEAST_EVENTS = 5  # in a cluster, for Wald's interval to hold
_GREATEST_ERROR = 10  # of a log hazard ratio; beyond it, the likelihood has no maximum
_PLAIN = 0.01  # the level at which hazards are called not proportional, over all the clusters
_CODED = re.compile(r"\s*([01])\s*:.*")  # as cBioPortal writes "1:DECEASED"
_EVENTS = (
    "dead|deceased|died|death|expired|event|yes|y|true|relapse|relapsed|recurred|recurrence"
    "|progressed|progression|recurred progressed|failed|failure"
)
_CENSORED = (
    "alive|living|censored|censor|survived|no|n|false|lost|lost to follow up|(disease ?|event )free"
    f"|(no|not) ({_EVENTS})"
)
_UNKNOWN = "unknown|not reported|not available|na|n a|nan|"


class Survival(NamedTuple):
    """The objects that were followed: how long, whether to the event, their clusters and rows."""

    time: np.ndarray
    event: np.ndarray
    labels: np.ndarray
    rows: np.ndarray

    def among(self, kept: np.ndarray) -> "Survival":
        """Keep some of the objects."""
        return Survival(*(each[kept] for each in self))


class Curve(NamedTuple):
    """A cluster's estimate from each of `times` on, and whether an object was censored then.

    `at_risk` counts its objects that are still followed at a few round times.
    """

    cluster: int
    times: np.ndarray
    surviving: np.ndarray
    is_censored: np.ndarray
    at_risk: np.ndarray
    n_events: int


def survival_in(objects: Labelled, frame: Any, names: Any) -> Survival:
    """Read the two columns that `survival=` names, in a frame that is matched to the objects."""
    if not isinstance(names, tuple | list) or len(names) != 2 or any(map(np.ndim, names)):
        raise TypeError("survival must be the names of two columns of the metadata: (time, event)")
    return survival_of(objects, *(named_column(frame, "survival", name) for name in names))


def survival_of(objects: Labelled, time: Any, event: Any) -> Survival:
    """Keep the objects that have both a time and an event, of two Series matched to them."""
    times, events = check_survival(time, event)
    if n_negative := (times < 0).sum():
        warn(f"{n_negative} object(s) with a negative time under {time.name!r} are left out")
    everyone = Survival(times, events == 1, objects.labels, np.arange(len(times)))
    return everyone.among((times >= 0) & ~np.isnan(events) & (objects.labels >= 0))


def check_survival(time: Any, event: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return two Series as floats, or say what is wrong with them. Durations become days."""
    if time.dtype.kind == "m":
        time = time.dt.total_seconds() / 86_400
    times = _floats(time, float, "must hold times of follow-up, as numbers")
    meaning = (
        "must hold 1 or True for an event, and 0 or False for a censored time; or words such as "
        "'Dead' and 'Alive'"
    )
    events = _floats(event, _status, meaning)
    if not ((times >= 0) & ~np.isnan(events)).any():
        raise ValueError(
            f"no object has both a time in {time.name!r} and a value in {event.name!r}"
        )
    return times, events


def _floats(column: Any, read: Any, meaning: str) -> np.ndarray:
    codes, cells = as_codes(column)
    numbers = np.full(len(cells) + 1, np.nan)  # the last is for blanks
    for i, cell in enumerate(cells):
        try:
            numbers[i] = read(cell)
        except (TypeError, ValueError):
            raise ValueError(f"{column.name!r} {meaning}, not {cell!r}") from None
    if np.isinf(numbers).any():
        raise ValueError(f"{column.name!r} {meaning}, not infinity")
    return numbers[codes]


def _status(cell: Any) -> float:
    if isinstance(cell, str):
        words = " ".join(re.findall(r"[^\W_]+", cell.lower()))
        for pattern, status in ((_EVENTS, 1), (_CENSORED, 0), (_UNKNOWN, np.nan)):
            if re.fullmatch(pattern, words):
                return status
        cell = coded[1] if (coded := _CODED.fullmatch(cell)) else cell
    if float(cell) not in (0, 1):
        raise ValueError(cell)
    return float(cell)


def curves(followed: Survival) -> tuple[list[Curve], np.ndarray]:
    """Return the Kaplan-Meier curve of each cluster that has objects, and the few round times."""
    from scipy.stats import CensoredData, ecdf  # slow to import

    last = followed.time.max() or 1
    steps = 10 ** np.floor(np.log10(last / 7)) * np.array([1, 2, 5, 10])
    step = steps[steps >= last / 7][0]
    ticks = step * np.arange(last // step + 1)
    found = []
    for k in np.unique(followed.labels).tolist():
        own = followed.among(followed.labels == k)
        estimate = ecdf(CensoredData.right_censored(own.time, ~own.event)).sf
        # Steps are dropped only where the eye could not tell, and the last is kept.
        times = estimate.quantiles[:: -1 - len(estimate.quantiles) // _MOST_STEPS][::-1]
        points = times, estimate.evaluate(times), np.isin(times, own.time[~own.event])
        times, surviving, is_censored = np.column_stack([(0, 1, 0), points])
        at_risk = (own.time[:, None] >= ticks).sum(axis=0)
        found.append(Curve(k, times, surviving, is_censored > 0, at_risk, own.event.sum()))
    return found, ticks


# The log-rank test


def survival_test(objects: Labelled, followed: Survival, samples: dict[Any, np.ndarray]) -> Test:
    """Test whether the clusters differ in survival. If donors share it, test among the donors."""
    if (found := _donors_of(objects, followed, samples)) is None:
        return log_rank(followed)
    name, units, times = found
    donors = followed.among(np.searchsorted(followed.rows, times.index))
    scores = donors.event - _risk_sets(donors)[0]  # those of the log-rank test
    column = type(times)(np.append(scores, np.nan)[units])
    return among_samples(objects, column, {name: units}) or NO_TEST


def _donors_of(objects: Labelled, followed: Survival, samples: dict[Any, np.ndarray]) -> Any:
    time = require("pandas", "io").Series(followed.time, followed.rows)
    return shared_by_samples(objects, time.reindex(range(len(objects.labels))), samples)


def log_rank(followed: Survival) -> Test:
    """Test whether the clusters differ in survival; by shuffling, if some expect few events."""
    from scipy.stats import chi2  # slow to import

    event = followed.event
    clusters, labels = np.unique(followed.labels, return_inverse=True)
    u = len(clusters)
    if u < 2 or not event.any():
        return NO_TEST
    hazards, places, weights = _risk_sets(followed)
    observed = np.bincount(labels, event)
    expected = np.bincount(labels, hazards)
    if expected.min() < _LEAST_EXPECTED:
        rng = np.random.default_rng(0)

        def shuffled(count: int) -> list[float]:
            orders = (rng.permutation(labels) for _ in range(count))
            return [deviance(np.bincount(own, event), np.bincount(own, hazards)) for own in orders]

        p_value = shuffled_p_value(deviance(observed, expected), shuffled, u - 1, len(labels))
        return Test(p_value, "log-rank by permutation")

    # The covariance of two clusters sums, over the times, the product of their numbers at risk.
    # Summing over objects instead needs no table of times by clusters.
    products = np.empty((u, u))
    for k in range(u):
        own_at_risk = np.cumsum(np.bincount(places[labels == k], minlength=len(weights))[::-1])
        products[k] = np.bincount(labels, np.cumsum(weights * own_at_risk[::-1])[places])
    covariance = (np.diag(products.sum(axis=1)) - products)[1:, 1:]
    excess = (observed - expected)[1:]
    statistic = excess @ np.linalg.lstsq(covariance, excess, rcond=None)[0]
    return Test(float(chi2.sf(statistic, u - 1)), "log-rank")


def _risk_sets(followed: Survival) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each object's cumulative hazard and place among the times, and each time's weight."""
    _, places, counts = np.unique(followed.time, return_inverse=True, return_counts=True)
    n_at_risk = np.cumsum(counts[::-1])[::-1]
    hazards = np.bincount(places, followed.event) / n_at_risk
    return np.cumsum(hazards)[places], places, hazards * (1 - hazards) / (n_at_risk - 1).clip(1)


# Cox's model


def hazard_ratios(
    result: Any,
    metadata: Any,
    *,
    survival: tuple[Any, Any],
    adjust_for: Any = (),
    reference: Any = None,
) -> Any:
    """Compare each cluster's hazard with a reference cluster's. Needs the `report` extra.

    This is Cox's model of the labels, from statsmodels, with Efron's method for ties.

    Parameters
    ----------
    result : Clustering, CredalPartition, or a column of labels
    metadata : DataFrame or dict of columns
        As for `compare`. Objects with a blank in a column that is used are left out.
    survival : (time, event)
        The names of two columns, as for `compare`.
    adjust_for : name or list of names, optional
        Columns of numbers or categories to hold constant, such as age and stage.
    reference : int or name, optional
        The cluster to compare with; by default, the first that has five events.

    Returns
    -------
    DataFrame
        A row for each cluster: its `n_objects` and `n_events`, its `hazard_ratio`, the `low` and
        `high` ends of the 95% interval, and Wald's `p_value`. Like the interval, that is not
        adjusted for the number of clusters. The reference has a ratio of 1 and no p-value, and a
        cluster without events has neither. `note` says where a ratio cannot be trusted, and a
        `name` follows if clusters have names.

    Warns
    -----
    UserWarning
        If a cluster has under five events, or its ratio plainly changes with time.
    """
    objects = labelled(result)
    frame = matched_frame(objects, metadata, "metadata")
    table = cox_table(objects, frame, survival, adjust_for, reference, None)
    notes = zip(objects.titles, table["note"], strict=True)
    if flawed := [f"{title} ({note})" for title, note in notes if note not in ("", "reference")]:
        warn(f"see the column 'note' for {len(flawed)} cluster(s), such as {', '.join(flawed[:5])}")
    return table


def cox_table(
    objects: Labelled, frame: Any, survival: Any, adjust_for: Any, reference: Any, sample: Any
) -> Any:
    """Do as `hazard_ratios` does, in a frame that is matched to the objects, without a warning."""
    from scipy.stats import norm  # slow to import

    u = len(objects.names)
    followed = survival_in(objects, frame, survival)
    if found := _donors_of(objects, followed, samples_in(objects, frame, sample)):
        raise ValueError(
            f"the objects of each {found[0]!r} share one time of survival, so they are no "
            "replicates: give one object for each, or use compare, which tests among them"
        )
    adjusted = adjusting_columns(frame, adjust_for)
    if adjusted:
        followed = followed.among(are_known(adjusted)[followed.rows])
    n_objects = np.bincount(followed.labels, minlength=u)
    n_events = np.bincount(followed.labels[followed.event], minlength=u)
    if np.count_nonzero(n_events) < 2:
        raise ValueError("hazard ratios need two clusters that each have an event")
    first = int(n_events.clip(max=_LEAST_EVENTS).argmax())
    first = first if reference is None else objects.number_of("reference", reference)
    if not n_events[first]:
        raise ValueError(f"the reference, {objects.titles[first]}, has no events: choose another")

    # A group without events has a hazard of 0, and then says nothing of the others.
    groups = [as_codes(column)[0] for column in adjusted if as_numbers(column) is None]
    for codes in (objects.labels, *groups):
        own = codes[followed.rows]
        followed = followed.among(np.isin(own, own[followed.event]))
    others = np.setdiff1d(np.flatnonzero(n_events), first)
    logs, errors, trends = np.full((3, u), np.nan)
    terms = design([column.iloc[followed.rows] for column in adjusted])
    logs[others], errors[others], trends[others] = _cox(followed, others, terms)
    logs[~(errors < _GREATEST_ERROR)] = np.nan
    p_values = 2 * norm.sf(np.abs(logs / errors))
    logs[first] = errors[first] = 0

    notes = {
        "reference": np.arange(u) == first,
        "too few events": n_events < _LEAST_EVENTS,
        "no finite estimate": np.isnan(logs),
        "hazards are not proportional": 2 * norm.sf(np.abs(trends)) < _PLAIN / len(others),
    }
    reach = norm.ppf(0.975) * errors
    columns = {
        "n_objects": n_objects,
        "n_events": n_events,
        "hazard_ratio": np.exp(logs),
        "low": np.exp(logs - reach),
        "high": np.exp(logs + reach),
        "p_value": p_values,
        "note": ["; ".join(note for note in notes if notes[note][k]) for k in range(u)],
    }
    return objects.by_cluster(columns)


def _cox(followed: Survival, clusters: np.ndarray, terms: list[np.ndarray]) -> np.ndarray:
    """Return the clusters' log ratios, their errors, and the z-scores of their trends with time.

    The trend is that of the scaled Schoenfeld residuals (Grambsch and Therneau, 1994).
    """
    from scipy.stats import rankdata  # slow to import

    time, event, labels, _ = followed
    adjusting = np.empty((len(time), 0))
    if terms:  # columns may repeat each other, and only their span matters
        centered = np.column_stack(terms) - np.mean(terms, axis=1)
        adjusting = orth(centered, rcond=1e-8) * np.sqrt(len(time))
    x = np.column_stack([labels[:, None] == clusters, adjusting]).astype(float)
    if x.shape[1] >= event.sum() or np.linalg.matrix_rank(x - x.mean(axis=0)) < x.shape[1]:
        raise ValueError(
            f"the clusters cannot be told apart from the columns of adjust_for in {event.sum()} "
            "events: adjust for fewer columns or categories, and for none that decides a cluster"
        )
    model = require("statsmodels.duration.hazard_regression", "report").PHReg
    with warnings.catch_warnings(action="ignore"):  # the table notes what did not converge
        fit = model(time, x, status=event, ties="efron").fit()
        covariance = fit.cov_params()
        errors = np.sqrt(covariance.diagonal())
        ranks = rankdata(time[event]) - (event.sum() + 1) / 2
        slopes = ranks @ fit.schoenfeld_residuals[event] @ covariance
        trends = slopes / errors / np.sqrt(np.mean(ranks**2))
    return np.array([fit.params, errors, trends])[:, : len(clusters)]
