"""The report's sentences: the finding, what is wrong, and the methods."""

import re
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import numpy as np

from .._describe import p_words, shorten
from .._result import provenance_of
from .._wording import evidence_sentence
from .level import SIGNIFICANT, Level

_DISSOLVED = 0.5  # the stability below which a cluster is not found again
_CLOSE = 0.3  # the score of a technical column that deserves a warning
_TECHNICAL = re.compile(r"(?<![a-z])(batch|plate|lane|run|flowcell|chip)(?![a-z])", re.IGNORECASE)
_CITATION = (
    "Gong and You, “Sparse Reconstructive Evidential Clustering for Multi-View Data”, IEEE/CAA "
    "Journal of Automatica Sinica 11(2), 2024"
)


def brief(name: Any) -> str:
    """Fit a user's name to the page."""
    return shorten(name, 48)


def listed(items: Iterable[str], most: int = 6) -> str:
    """Join some words, and only count those beyond the first few."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return "".join(words) if len(words) < 2 else f"{', '.join(words[:-1])} and {words[-1]}"


def finding(level: Level) -> list[str]:
    """Say in two sentences how many clusters there are, and whether they are real."""
    own = level.result
    u = own.n_clusters
    count = f"The {len(own.labels):,} objects "
    count += f"fall into {u} clusters" if u > 1 else "form one cluster"
    if not level.is_result:
        count += f" at this level, where the result has {level.original.n_clusters}"
    elif own.edits and own.chart.clear_gap is None:
        count += ", after editing"
    elif own.chart.clear_gap is None:
        count += ", a number that was given"
    names = np.array(level.titles, object)
    return [f"{count}.", evidence_sentence(own.valleys, own.p_value, names)]


def details(level: Level) -> list[str]:
    """Say how many objects are sure, what other counts there are, and how the batches mix."""
    result = level.result
    sizes = level.table["size"][level.objects.labels >= 0]
    sure = (sizes == 1).sum()
    sentences = [
        f"{sure:,} objects ({100 * sure // len(sizes)}%) are sure of their cluster, with a "
        f"probability of at least 90%; {(sizes > 1).sum():,} are torn between clusters, and "
        f"{(sizes == 0).sum():,} fit none."
    ]
    if others := [str(each) for each in result.levels if each != result.n_clusters]:
        sentences.append(f"Other numbers of clusters that the data support: {listed(others)}.")
    sentences += [f"{sentence.strip().rstrip('.')}." for sentence in provenance_of(result).mixing]
    if level.followed is not None:
        sentences.append(survival_sentence(level))
    if level.abundance is not None:
        sentences.append(abundance_sentence(level))
    return sentences


def survival_sentence(level: Level) -> str:
    """Say whether survival differs between the clusters, by which test and on how many events."""
    row = level.compared.iloc[0]
    events = f"{level.followed.event.sum():,} events among {len(level.followed.event):,} objects"
    if np.isnan(row["p_value"]):
        return f"Survival cannot be compared without events and two clusters ({events})."
    verb = "differs" if row["p_value"] < SIGNIFICANT else "is not shown to differ"
    test = f"{row['test']}, {p_words(row['p_value'])}"
    return f"Survival {verb} between the clusters ({test}; {events})."


def abundance_sentence(level: Level) -> str:
    """Say which clusters' shares go with the condition, and among how many samples."""
    found = level.abundance
    basis = f"“{brief(level.study.condition)}”, among {len(found.shares):,} samples"
    if named := listed(level.titles[k] for k in np.flatnonzero(found.p_values < SIGNIFICANT)):
        return f"The shares of these clusters differ with {basis}: {named}."
    return f"No cluster's share is shown to differ with {basis}."


def adjusted(level: Level) -> str:
    """Say what the analyses are adjusted for, as the end of a sentence."""
    names = [f"“{name}”" for name in level.study.adjust_for]
    return f", adjusted for {listed(names, len(names))}" if names else ""


def cautions(level: Level) -> list[str]:
    """List what is wrong. Clusters that go with a known subtype, or that overlap, are not."""
    result = level.result
    provenance = provenance_of(result)
    found = []
    if result.chart.imposed and not result.edits:
        found.append(f"The data do not support {result.n_clusters} as the number of clusters.")
    if level.compared is not None:
        close = level.compared.query(f"score >= {_CLOSE} and p_value < {SIGNIFICANT}")
        technical = [name for name in close.index if _TECHNICAL.search(str(name))]
        if named := listed(
            f"“{brief(name)}”" for name in technical if name not in provenance.batch_titles
        ):
            found.append(
                f"The clusters go with {named}, so they may show how the data were gathered. "
                "If so, cluster again with that as the batch."
            )
    if level.is_result and (dissolved := np.flatnonzero(result.stability < _DISSOLVED)).size:
        named = listed(level.titles[k] for k in dissolved)
        found.append(f"Clusters that dissolve when the objects are resampled: {named}.")
    views = zip(result.affinity.view_names, result.affinity.scalings, strict=True)
    if unused := [brief(name) for name, scaling in views if scaling == "unused"]:
        found.append(f"Views that could not be used: {listed(unused)}.")
    if empty := (level.objects.labels < 0).sum():
        found.append(f"Objects with no data, which are in no cluster: {empty:,}.")
    if provenance.contradicted.size:
        named = listed(level.names(provenance.contradicted))
        found.append(f"Objects whose known label the data contradict: {named}.")
    if not (result.affinity.converged and result.partition.converged):
        found.append("A solver stopped before it converged.")
    return found


def chart_note(level: Level) -> str:
    """Say how the centres relate to the chart."""
    provenance = provenance_of(level.result)
    if level.result.chart.clear_gap is None or provenance.is_constrained:
        return "These centres follow from what was given, so some may lie among the grey objects."
    if provenance.preset == "paper":
        return "The centres are the objects that stand apart in the top right corner."
    return "The centres are the objects with a Sep above a half and enough Pos."


def methods(level: Level) -> str:
    """Write the paragraph that a paper's methods would hold."""
    own = level.result
    provenance = provenance_of(own)
    affinity = own.affinity
    source = "a precomputed matrix"
    if affinity.view_names:
        views = zip(affinity.view_names, affinity.scalings, own.view_weights, strict=True)
        each = [
            f"{name} (scaling “{scaling}”, weight {weight:.2f})" for name, scaling, weight in views
        ]
        source = f"{len(each)} view{'s' * (len(each) > 1)}: {listed(each, most=len(each))}"
    sentences = [
        f"We clustered {len(own.labels):,} objects with srmvec {version('srmvec')}, which is based "
        f"on sparse reconstructive multi-view evidential clustering ({_CITATION}).",
        f"The input was {source}.",
        f"We used the preset “{provenance.preset}”, {provenance.n_neighbors} neighbours and the "
        f"random seed {provenance.random_state}. The graph was of the kind “{affinity.kind}”.",
    ]
    if changed := [f"{name}={value!r}" for name, value in provenance.changed.items()]:
        sentences.append(f"We also set {listed(changed, most=len(changed))}.")
    sentences += provenance.notes
    if provenance.batch_titles:
        sentences.append(
            f"The effects of {listed(provenance.batch_titles)} were removed as batches."
        )
    if provenance.covariates:
        sentences.append(f"The covariates {listed(provenance.covariates, 100)} were removed.")
    if provenance.is_constrained:
        sentences.append("Known labels or constraints guided the clustering.")
    if "landmarks" in own.approximations:
        sentences.append(
            f"A sample of {len(provenance.landmarks):,} objects was clustered and the others were "
            "placed among them, so rare groups may be missed."
        )
    how = "was given" if own.chart.clear_gap is None else "was found from the data"
    if own.edits and own.chart.clear_gap is None:
        how = "follows from the edits"
    if not level.is_result:
        how = "was chosen among the levels that the data support"
    sentences.append(f"The number of clusters, {own.n_clusters}, {how}.")
    if own.edits:
        sentences += ["The result was edited as follows.", *own.edits]
    sentences.append(
        "An object was called sure if one cluster held 90% of its pignistic probability."
    )
    if level.is_result:
        sentences.append(
            "Stability is a cluster's mean Jaccard index with its best match in resamples."
        )
    return " ".join(sentences + _description_methods(level))


def _description_methods(level: Level) -> list[str]:
    sentences = []
    if level.scores:
        within = " within batches" * bool(level.objects.batches)
        sentences.append(f"Markers were ranked by their AUROC against all other objects{within}.")
    if level.compared is None:
        return sentences
    tests = level.compared.dropna(subset=["p_value"])
    is_survival = tests["kind"] == "survival"
    if names := sorted(set(tests["test"][~is_survival])):
        sentences.append(
            f"Metadata were compared between the clusters ({'; '.join(names)}), with p-values "
            "adjusted by the Benjamini-Hochberg method."
        )
    for name in tests["test"][is_survival]:
        sentences.append(
            f"Kaplan-Meier curves of survival were compared between the clusters ({name})."
        )
    if level.hazards is not None:
        sentences.append(
            "Hazard ratios and their 95% Wald intervals came from a Cox model with Efron's method "
            f"for ties{adjusted(level)}. Proportional hazards were checked by Schoenfeld residuals."
        )
    if level.abundance is not None:
        sentences.append(
            f"Each cluster's share of each sample (“{level.study.sample}”) was the mean of its "
            "objects' pignistic probabilities. After the arcsine square-root transformation, "
            f"shares were regressed on “{level.study.condition}”{adjusted(level)}, and tested by "
            "moderated F-tests, with p-values adjusted over the clusters by the "
            "Benjamini-Hochberg method."
        )
    return sentences
