"""Survival in each cluster: Kaplan-Meier curves, the log-rank test, and Cox's model."""

import re
import warnings
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import orth

from .._utils import listed, require, warn
from .objects import Labelled, as_codes, as_numbers, labelled, matched_frame, named_columns
from .significance import (
    NO_TEST,
    Test,
    adjusting_names,
    among_samples,
    design,
    deviance,
    known_rows,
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


class Curve(NamedTuple):
    """A cluster's estimate from each of `times` on, and whether an object was censored then.

    `at_risk` counts its objects that are still followed at a few round times.
    """

    cluster: int
    times: np.ndarray
    surviving: np.ndarray
    is_censored: np.ndarray
    at_risk: list[int]
    n_events: int


def survival_in(objects: Labelled, frame: Any, names: Any) -> Any:
    """Read the two columns that `survival=` names, in a frame that is matched to the objects."""
    if not isinstance(names, tuple | list) or len(names) != 2:
        raise TypeError("survival must be the names of two columns of the metadata: (time, event)")
    return survival_of(objects, *map(named_columns(frame, survival=names).get, names))


def survival_of(objects: Labelled, time: Any, event: Any) -> Any:
    """Tabulate, by row, the `time`, `event` and `cluster` of the objects that have all three."""
    followed = check_survival(time, event).assign(cluster=objects.labels)
    if n_negative := (followed.time < 0).sum():
        warn(f"{n_negative} object(s) with a negative time under {time.name!r} are left out")
    return followed[(followed >= 0).all(axis=1)].astype({"event": bool})


def check_survival(time: Any, event: Any) -> Any:
    """Return two Series as a table of floats, or say what is wrong with them."""
    if time.dtype.kind == "m":
        time = time.dt.total_seconds() / 86_400
    meaning = (
        "must hold 1 or True for an event, and 0 or False for a censored time; or words such as "
        "'Dead' and 'Alive'"
    )
    times = _floats(time, float, "must hold times of follow-up, as numbers")
    table = times.to_frame("time").assign(event=_floats(event, _status, meaning))
    if not (table >= 0).all(axis=1).any():
        raise ValueError(
            f"no object has both a time in {time.name!r} and a value in {event.name!r}"
        )
    return table


def _floats(column: Any, read: Any, meaning: str) -> Any:
    def number(cell: Any) -> float:
        with suppress(TypeError, ValueError):
            if not np.isinf(value := read(cell)):
                return value
        raise ValueError(f"{column.name!r} {meaning}, not {cell!r}")

    return column.dropna().astype(object).map(cache(number)).astype(float).reindex(column.index)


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


def curves(followed: Any) -> tuple[list[Curve], np.ndarray]:
    """Return the Kaplan-Meier curve of each cluster that has objects, and the few round times."""
    from scipy.stats import CensoredData, ecdf  # slow to import

    last = followed.time.max() or 1
    step = float(f"{last / 6:.1g}")
    ticks = step * np.arange(last // step + 1)
    found = []
    for k, own in followed.groupby("cluster"):
        estimate = ecdf(CensoredData.right_censored(own.time, ~own.event)).sf
        # Steps are dropped only where the eye could not tell.
        times = np.union1d(0, own.time.quantile(np.linspace(0, 1, _MOST_STEPS), "nearest"))
        is_censored = np.isin(times, own.time[~own.event])
        at_risk = [(own.time >= tick).sum() for tick in ticks]
        found.append(
            Curve(k, times, estimate.evaluate(times), is_censored, at_risk, own.event.sum())
        )
    return found, ticks


# The log-rank test


def survival_test(objects: Labelled, followed: Any, samples: dict[Any, np.ndarray]) -> Test:
    """Test whether the clusters differ in survival. If donors share it, test among the donors."""
    if not (found := shared_by_samples(objects, followed.time, samples)):
        return log_rank(followed)
    donors = followed.groupby(found[1].ngroup()).first()
    return among_samples(objects, *found, donors.event - _cumulative_hazards(donors))


def log_rank(followed: Any) -> Test:
    """Test whether the clusters differ in survival; by shuffling, if some expect few events."""
    labels, clusters = as_codes(followed.cluster)
    event = followed.event.to_numpy()
    if len(clusters) < 2 or not event.any():
        return NO_TEST
    hazards = _cumulative_hazards(followed)
    has_survivors = followed.time[event].min() < followed.time.max()  # or there is no variance
    if np.bincount(labels, hazards).min() >= _LEAST_EXPECTED and has_survivors:
        test = require("statsmodels.duration.survfunc", "report").survdiff
        return Test(test(followed.time, event, labels)[1], "log-rank")

    def statistic(own: np.ndarray) -> float:
        return deviance(np.bincount(own, event), np.bincount(own, hazards))

    rng = np.random.default_rng(0)

    def shuffled(count: int) -> list[float]:
        return [statistic(rng.permutation(labels)) for _ in range(count)]

    p_value = shuffled_p_value(statistic(labels), shuffled, len(clusters) - 1, len(labels))
    return Test(p_value, "log-rank by permutation")


def _cumulative_hazards(followed: Any) -> np.ndarray:
    """Return the events that each object expects by its own time (Nelson and Aalen)."""
    hazards = followed.event / followed.time.rank(method="max", ascending=False)
    return hazards.groupby(followed.time).sum().cumsum().loc[followed.time].to_numpy()


# Cox's model


def hazard_ratios(
    result: Any,
    metadata: Any,
    *,
    survival: tuple[Any, Any],
    adjust_for: Any = (),
    reference: Any = None,
    sample: Any = None,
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
    sample : name or False, optional
        As for `compare`. Objects that share their sample's time of survival are refused.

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
    table = cox_table(objects, metadata, survival, adjust_for, reference, sample)
    noted = zip(objects.titles, table["note"], strict=True)
    if flawed := [f"{title} ({note})" for title, note in noted if note not in ("", "reference")]:
        warn(f"see the column 'note' for {len(flawed)} cluster(s), such as {listed(flawed)}")
    return table


def cox_table(
    result: Any, metadata: Any, survival: Any, adjust_for: Any, reference: Any, sample: Any
) -> Any:
    """Do as `hazard_ratios` does, without a warning."""
    objects = labelled(result)
    frame = matched_frame(objects, metadata, "metadata")
    followed = survival_in(objects, frame, survival)
    if found := shared_by_samples(objects, followed.time, samples_in(objects, frame, sample)):
        raise ValueError(
            f"the objects of each {found[0]!r} share one time of survival, so they are no "
            "replicates: give one object for each, or use compare, which tests among them"
        )
    adjusted = named_columns(frame, adjust_for=adjusting_names(adjust_for))
    followed = followed.loc[known_rows(objects, adjusted.loc[followed.index]).index]
    table = followed.groupby("cluster").event.agg(n_objects="size", n_events="sum")
    table = table.reindex(range(len(objects.names)), fill_value=0)
    if np.count_nonzero(table.n_events) < 2:
        raise ValueError("hazard ratios need two clusters that each have an event")
    first = table.n_events.clip(upper=_LEAST_EVENTS).argmax()
    first = first if reference is None else objects.number_of("reference", reference)
    if not table.n_events[first]:
        raise ValueError(f"the reference, {objects.titles[first]}, has no events: choose another")

    # A group without events has a hazard of 0, and then says nothing of the others.
    categories = [column for _, column in adjusted.items() if as_numbers(column) is None]
    for groups in followed.cluster, *categories:
        followed = followed[followed.groupby(groups, observed=True).event.transform("any")]
    terms = design([column.loc[followed.index] for _, column in adjusted.items()])
    table = table.join(_cox(followed, first, terms))
    table.loc[first, ["hazard_ratio", "low", "high"]] = 1

    notes = {
        "reference": table.index == first,
        "too few events": table.n_events < _LEAST_EVENTS,
        "no finite estimate": table.hazard_ratio.isna(),
        "hazards are not proportional": table.pop("trend") < _PLAIN,
    }
    table["note"] = ["; ".join(note for note in notes if notes[note][k]) for k in table.index]
    return objects.by_cluster(table)


def _cox(followed: Any, reference: int, terms: list[np.ndarray]) -> Any:
    """Tabulate the clusters that have a finite ratio, with an adjusted p-value for its `trend`.

    The trend with time is that of the scaled Schoenfeld residuals (Grambsch and Therneau, 1994).
    """
    from scipy.stats import norm, zscore  # slow to import

    event = followed.event.to_numpy()
    members = pd.get_dummies(followed.cluster, dtype=float).drop(columns=reference)
    x = members.to_numpy()
    if terms:  # columns may repeat each other, and only their span matters
        centered = np.column_stack(terms) - np.mean(terms, axis=1)
        x = np.hstack([x, orth(centered, rcond=1e-8) * np.sqrt(len(x))])
    if x.shape[1] >= event.sum() or np.linalg.matrix_rank(x - x.mean(axis=0)) < x.shape[1]:
        raise ValueError(
            f"the clusters cannot be told apart from the columns of adjust_for in {event.sum()} "
            "events: adjust for fewer columns or categories, and for none that decides a cluster"
        )
    model = require("statsmodels.duration.hazard_regression", "report").PHReg
    with warnings.catch_warnings(action="ignore"):  # the table notes what did not converge
        fit = model(followed.time.to_numpy(), x, status=event, ties="efron").fit()
        ranks = np.asarray(zscore(followed.time[event].rank()))
        trends = ranks @ fit.schoenfeld_residuals[event] @ fit.cov_params() / fit.bse
        low, high = np.exp(fit.conf_int().T)
        table = pd.DataFrame(
            {
                "hazard_ratio": np.exp(fit.params),
                "low": low,
                "high": high,
                "p_value": fit.pvalues,
                "trend": 2 * norm.sf(abs(trends)) * members.shape[1],
            }
        )
    is_finite = fit.bse < _GREATEST_ERROR
    return table.loc[is_finite].reindex(range(members.shape[1])).set_axis(members.columns)
