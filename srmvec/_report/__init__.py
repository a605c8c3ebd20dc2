"""A result as one HTML page that works offline. Its script draws the figures from plain data."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import __version__
from .._describe import (
    STABLE,
    adjusting_names,
    category_colors,
    labelled,
    matched_frame,
    named_columns,
    tables_of,
    tree_of,
)
from .._result import Clustering, batch_sentences, link_sentences, troubles
from .._utils import check_type, listed, require, resolve_threads
from .._wording import evidence_sentence, p_words
from .level import SIGNIFICANT, Level, Study, brief, shared_map

LIBRARIES = ("jinja2", "plotly")
_MOST_LEVELS = 4
# Each other level is a fit of its own, so a large result has fewer of them.
_MOST_REFITTED = 10_000  # objects, over all the other levels; but there is always room for one
_OWN_COLUMNS = (
    "label",
    "decision",
    "mass",
    "ignorance",
    "margin",
    "answer",
    "is_center",
    "probability",
    "second",
    "second_probability",
    "novelty",
)
_DISSOLVED = 0.5  # the stability below which a cluster is not found again
_CLOSE = 0.3  # the score of a technical column that deserves a warning
_TECHNICAL = re.compile(r"(?<![a-z])(batch|plate|lane|run|flowcell|chip)(?![a-z])", re.IGNORECASE)
_CITATION = (
    "Gong and You, “Sparse Reconstructive Evidential Clustering for Multi-View Data”, IEEE/CAA "
    "Journal of Automatica Sinica 11(2), 2024"
)


def report(
    result: Clustering,
    path: str | os.PathLike[str],
    *,
    views: Any = None,
    metadata: Any = None,
    survival: tuple[Any, Any] | None = None,
    sample: Any = None,
    condition: Any = None,
    adjust_for: Any = (),
    n_threads: int | None = None,
) -> None:
    """Write one HTML file that explains the result, and works offline. Needs the `report` extra.

    The objects are clustered again at up to three other `levels`, for the reader to switch to.

    Parameters
    ----------
    result : Clustering
    path : str or path
        The file to write. One that exists is replaced.
    views : optional
        As for `markers`. Without them, the report has no markers, text or heat map.
    metadata, survival, sample : optional
        As for `compare`. Columns that srmvec itself wrote are left out. With `survival`, the report
        has the curves and the `hazard_ratios`.
    condition : name, optional
        With `sample`, the report has the `abundance` of the clusters in each condition.
    adjust_for : name or list of names, optional
        The columns that the hazard ratios and the abundance are adjusted for.
    n_threads : int, optional
        As for `learn_affinity`.
    """
    from ..io._atomic import write_files  # `import srmvec` leaves the readers out

    check_type("result", result, Clustering)
    resolve_threads(n_threads)
    target = Path(path)
    if not target.absolute().parent.is_dir():
        raise FileNotFoundError(f"there is no folder {target.parent} to write the report in")
    if metadata is None and (survival is not None or sample or condition is not None):
        raise ValueError("survival, sample and condition name columns: pass metadata too")
    if condition is not None and sample is None:
        raise ValueError("condition needs sample too, the column of the donors or samples")
    study = Study(survival, sample, condition, adjusting_names(adjust_for))
    if study.adjust_for and survival is None and condition is None:
        raise ValueError("adjust_for has no effect without survival or condition")
    write_files({target: partial(write_report, result, views, metadata, study, n_threads)})


def write_report(
    result: Clustering, views: Any, metadata: Any, study: Study, n_threads: int | None, file: Any
) -> None:
    """Write the page in UTF-8."""
    jinja, _ = [require(name, "report") for name in LIBRARIES]
    objects = labelled(result)
    frame = pd.DataFrame()
    if metadata is not None:
        frame = _users_columns(matched_frame(objects, metadata, "metadata"))
        named_columns(frame, adjust_for=study.adjust_for or ())  # to refuse a wrong name
    tables, texts = ([], []) if views is None else tables_of(objects, views)
    results = [result, *_other_levels(result, n_threads)]
    levels = [Level(each, each is result, tables, texts, frame, study) for each in results]

    environment = jinja.Environment(
        loader=jinja.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    sentences = finding, details, cautions, survival_sentence, abundance_sentence
    figures = category_colors, plain, tree_of
    for function in (*sentences, *figures, methods, adjusted, brief, listed, p_words):
        environment.filters[function.__name__] = function
    page = environment.get_template("page.html").render(
        result=result,
        reasons=[view.scaler.reason for view in result.affinity._given_views],
        levels=levels,
        points=shared_map(levels),
        stable=STABLE,
        version=__version__,
        source=lambda name: files(__package__).joinpath(name).read_text("utf-8"),
        plotly=require("plotly.offline", "report").get_plotlyjs(),
    )
    file.write(page.encode("utf-8", "replace"))


def _other_levels(result: Clustering, n_threads: int | None) -> list[Clustering]:
    """Return the result's best other levels that can honour what is known."""
    room = np.clip(_MOST_REFITTED // len(result.labels), 1, _MOST_LEVELS - 1)
    levels: list[Clustering] = []
    for count in result.levels:
        if count == result.n_clusters or len(levels) == room:
            continue
        # What is known may not fit this count. The page itself says what else is wrong.
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            levels.append(result.at(count, n_threads=n_threads, progress=False))
    return levels


def _users_columns(frame: Any) -> Any:
    """Drop what srmvec wrote, which must go with the clusters, and number repeated names."""
    names = [str(name) for name in frame.columns]
    # `tl` puts its key in front of our columns' names, and `to_frame` puts nothing.
    prefixes = {name.removesuffix("ignorance") for name in names if name.endswith("ignorance")}
    prefixes = {"srmvec_", *(prefix for prefix in prefixes if f"{prefix}margin" in names)}
    own = {(prefix + column).rstrip("_") for prefix in prefixes for column in ("", *_OWN_COLUMNS)}
    frame.columns = [
        name if names.count(str(name)) == 1 else f"{name} ({j})" for j, name in enumerate(frame)
    ]
    return frame.loc[:, [name not in own for name in names]]


def plain(value: Any) -> Any:
    """Turn records and arrays into what JSON holds, with five figures to a number."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return float(f"{value:.5g}") if np.isfinite(value) else None
    value = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(value, dict):
        return {key: plain(own) for key, own in value.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


# The sentences


def finding(level: Level) -> list[str]:
    """Say in two sentences how many clusters there are, and whether they are real."""
    own = level.result
    count = f"fall into {own.n_clusters} clusters" if own.n_clusters > 1 else "form one cluster"
    how = origin(level)
    return [
        f"The {len(own.labels):,} objects {count}{how and f', a number that {how}'}.",
        evidence_sentence(own.valleys, own.p_value, level.titles),
    ]


def origin(level: Level) -> str:
    """Say how the number of clusters came about, unless it was simply found."""
    if not level.is_result:
        return "was chosen among the levels that the data support"
    if level.result.chart.clear_gap is None:
        return "was reached after editing" if level.result.edits else "was given"
    return ""


def details(level: Level) -> Iterator[str]:
    """Say how many objects are sure, what other counts there are, and how the batches mix."""
    result = level.result
    sizes = level.table["size"][result.labels >= 0]
    sure = (sizes == 1).sum()
    yield (
        f"{sure:,} objects ({100 * sure // len(sizes)}%) are sure of their cluster, with a "
        f"probability of at least 90%; {(sizes > 1).sum():,} are torn between clusters, and "
        f"{(sizes == 0).sum():,} fit none."
    )
    if others := [each for each in result.levels if each != result.n_clusters]:
        yield f"Other numbers of clusters that the data support: {listed(others)}."
    yield from batch_sentences(result)
    if level.followed is not None:
        yield survival_sentence(level)
    if level.abundance is not None:
        yield abundance_sentence(level)


def survival_sentence(level: Level) -> str:
    """Say whether survival differs between the clusters, by which test and on how many events."""
    row = level.compared.iloc[0]
    events = f"{level.followed.event.sum():,} events among {len(level.followed):,} objects"
    if np.isnan(row["p_value"]):
        return f"Survival cannot be compared without events and two clusters ({events})."
    verb = "differs" if row["p_value"] < SIGNIFICANT else "is not shown to differ"
    test = f"{row['test']}, {p_words(row['p_value'])}"
    return f"Survival {verb} between the clusters ({test}; {events})."


def abundance_sentence(level: Level) -> str:
    """Say which clusters' shares go with the condition, and among how many samples."""
    found = level.abundance
    basis = f"“{brief(level.study.condition)}”, among {len(found.shares):,} samples"
    if named := listed(level.titles[found.p_values < SIGNIFICANT]):
        return f"The shares of these clusters differ with {basis}: {named}."
    return f"No cluster's share is shown to differ with {basis}."


def adjusted(level: Level) -> str:
    """Say what the analyses are adjusted for, as the end of a sentence."""
    names = [f"“{name}”" for name in level.study.adjust_for or ()]
    return f", adjusted for {listed(names, None)}" if names else ""


def cautions(level: Level) -> Iterator[str]:
    """List what is wrong. Clusters that go with a known subtype, or that overlap, are not."""
    result = level.result
    if result.chart.imposed and not result.edits:
        yield f"The data do not support {result.n_clusters} as the number of clusters."
    if level.compared is not None:
        close = level.compared.query(f"score >= {_CLOSE} and p_value < {SIGNIFICANT}")
        technical = [name for name in close.index if _TECHNICAL.search(str(name))]
        if named := listed(
            f"“{brief(name)}”" for name in technical if name not in result.affinity._batches.titles
        ):
            yield (
                f"The clusters go with {named}, so they may show how the data were gathered. "
                "If so, cluster again with that as the batch."
            )
    if level.is_result and (named := listed(level.titles[result.stability < _DISSOLVED])):
        yield f"Resampling the objects dissolves cluster(s) {named}."
    views = zip(result.affinity.view_names, result.affinity.scalings, strict=True)
    if unused := [brief(name) for name, scaling in views if scaling == "unused"]:
        yield f"Views that could not be used: {listed(unused)}."
    yield from troubles(result)


def methods(level: Level) -> Iterator[str]:
    """Yield the sentences that a paper's methods would hold."""
    own = level.result
    params = own._params
    affinity = own.affinity
    batches = affinity._batches
    views = zip(affinity.view_names, affinity.scalings, own.view_weights, strict=True)
    each = [f"{name} (scaling “{scaling}”, weight {weight:.2f})" for name, scaling, weight in views]
    yield (
        f"We clustered {len(own.labels):,} objects with srmvec {__version__}, which is based "
        f"on sparse reconstructive multi-view evidential clustering ({_CITATION})."
    )
    yield f"The input was {listed(each, None) or 'a precomputed matrix'}."
    yield (
        f"We used the preset “{params.preset}”, {params.n_neighbors} neighbours and the "
        f"random seed {params.random_state}. The graph was of the kind “{affinity.kind}”."
    )
    if changed := [f"{name}={value!r}" for name, value in params.changed().items()]:
        yield f"We also set {listed(changed, None)}."
    yield from (*affinity._notes, *link_sentences(affinity))
    if batches.titles:
        yield f"The effects of {listed(batches.titles)} were removed as batches."
    if batches.covariates:
        yield f"The covariates {listed(batches.covariates, None)} were removed."
    if own._constraints:
        yield "Known labels or constraints guided the clustering."
    if "landmarks" in own.approximations:
        yield (
            f"A sample of {len(affinity._landmarks):,} objects was clustered and the others were "
            "placed among them, so rare groups may be missed."
        )
    yield f"The number of clusters, {own.n_clusters}, {origin(level) or 'was found from the data'}."
    if own.edits:
        yield from ["The result was edited as follows.", *own.edits]
    yield "An object was called sure if one cluster held 90% of its pignistic probability."
    if level.is_result:
        yield "Stability is a cluster's mean Jaccard index with its best match in resamples."
    if level.scores:
        within = " within batches" * bool(level.objects.batches)
        yield f"Markers were ranked by their AUROC against all other objects{within}."
    if level.compared is not None and (tests := set(level.compared["test"].dropna())):
        yield (
            f"Metadata were compared between the clusters ({'; '.join(sorted(tests))}). Except for "
            "any test of survival, p-values were adjusted by the Benjamini-Hochberg method."
        )
    if level.followed is not None:
        yield "Survival curves are Kaplan-Meier estimates."
    if level.hazards is not None:
        yield (
            "Hazard ratios and their 95% Wald intervals came from a Cox model with Efron's method "
            f"for ties{adjusted(level)}. Proportional hazards were checked by Schoenfeld residuals."
        )
    if level.abundance is not None:
        yield (
            f"Each cluster's share of each sample (“{level.study.sample}”) was the mean of its "
            "objects' pignistic probabilities. After the arcsine square-root transformation, "
            f"shares were regressed on “{level.study.condition}”{adjusted(level)}, and tested by "
            "moderated F-tests, with p-values adjusted over the clusters by the "
            "Benjamini-Hochberg method."
        )
