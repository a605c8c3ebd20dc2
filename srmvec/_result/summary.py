"""The summary of a `Clustering`, and the sentences that the report shares with it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._features import lone_batches
from .._paper import FEWEST_WITH_PAIRS
from .._utils import listed
from .._wording import (
    MOST_LISTED,
    cluster_words,
    evidence_sentence,
    object_words,
    some_objects,
)
from .affinity import Affinity
from .partition import answer_sizes


def summary_of(result: Any) -> Iterator[str]:
    """Yield the lines of the summary."""
    chart, affinity, params = result.chart, result.affinity, result._params
    labels, u = result.labels, result.n_clusters
    how = {None: " (as given)", True: "", False: " (no clear gap)"}[chart.clear_gap]
    if result.edits and chart.clear_gap is None:
        how = " (as edited)"
    elif chart.imposed:
        how = " (imposed: the data do not support that number)"
    finding = evidence_sentence(result.valleys, result.p_value, result.cluster_names)
    yield f"{len(labels)} objects in {u} cluster(s){how}. {finding}"
    for number, edit in enumerate(result.edits, 1):
        yield f"Edit {number}: {edit}"
    if chart.levels not in ((), (u,)):
        yield f"Levels: {', '.join(map(str, chart.levels))}"

    views = zip(affinity.view_names, result.view_weights, affinity.scalings, strict=True)
    if weights := ", ".join(f"{name} {weight:.2f} ({scaling})" for name, weight, scaling in views):
        yield f"View weights: {weights}"
    for view in affinity._given_views:
        if view.scaler.reason:
            yield f"  {view.name}: '{view.scaler.kind}' ({view.scaler.reason})"
    is_papers = params.preset == "paper"
    if is_papers and weights:
        yield f"Penalties: alpha = {params.alpha:g}, beta = {params.beta:g}"
    if reason := affinity._learned.graph.reason:
        yield f"Graph: {affinity.kind}, because {reason}."
    yield from (*affinity._notes, *batch_sentences(result), *link_sentences(affinity))

    sizes = answer_sizes(result.partition)[labels >= 0]
    sure = np.bincount(labels[labels >= 0], sizes == 1, u).astype(int)
    yield f"Sure: {sure.sum()}, ambiguous: {(sizes > 1).sum()}, outliers: {(sizes == 0).sum()}"
    if is_papers and params.focal_sets is None and u >= FEWEST_WITH_PAIRS:
        yield (
            f"From {FEWEST_WITH_PAIRS} clusters the paper uses SRMsim, as was done here: mass goes "
            "only to single clusters, pairs and the set of all. focal_sets='full' allows every set."
        )
    if result.approximations:
        yield f"Approximations: {', '.join(result.approximations)}"
    yield from troubles(result)

    words = cluster_words(result.cluster_names)[:MOST_LISTED]
    width = max(map(len, ["cluster", *words]))
    centers = object_words(result.centers, result.ids)
    yield f"{'cluster':>{width}}  objects     sure  stability  centre"
    for k, word in enumerate(words):
        figures = f"{(labels == k).sum():7}  {sure[k]:7}  {result.stability[k]:9.2f}"
        yield f"{word:>{width}}  {figures}  {centers[k]}"
    if u > MOST_LISTED:
        yield f"and {u - MOST_LISTED} more"


def troubles(result: Any) -> Iterator[str]:
    """Name the objects without data, a solver that stopped early, and contradicted labels."""
    if n_empty := (result.labels < 0).sum():
        yield f"{n_empty} object(s) have no data, and are in no cluster."
    if not (result.affinity.converged and result.partition.converged):
        yield "Did not converge: a solver stopped at its limit of iterations."
    if named := some_objects(result._contradicted, result.ids):
        yield f"Known labels that the data contradict ({len(result._contradicted)}): {named}"


def batch_sentences(result: Any) -> Iterator[str]:
    """Say how mixed the batches were and are, and which clusters are of one batch."""
    titles, names, codes, covariates, _ = result.affinity._batches
    words = cluster_words(result.cluster_names)
    if covariates:
        removed = ", ".join(map(repr, covariates))
        yield f"Removed the effect of {removed}, as measured among alike objects."
    for column, (before, after) in sorted(result.affinity._mixing.items()):
        batch = codes[:, column]
        missing = np.count_nonzero(batch < 0)
        yield (
            f"Removed {len(np.unique(batch[batch >= 0]))} batch(es) of {titles[column]!r}: mixing "
            f"went from {before:.2f} to {after:.2f} (0 is apart, and 1 is as mixed as by chance)."
            + (f" {missing} object(s) had no batch." if missing else "")
        )
        if lone := lone_batches(result.labels, batch):
            named = listed(f"{words[k]} (in {names[column][own]!r})" for k, own in lone.items())
            subject = f"cluster {named} is" if len(lone) == 1 else f"clusters {named} are each"
            yield (
                f"Warning: {subject} all, or nearly all, from one batch of {titles[column]!r}. "
                "That may be a kind that only this batch has, or an effect of the batch that is "
                "left."
            )


def link_sentences(affinity: Affinity) -> Iterator[str]:
    """Say how much any links counted."""
    subject = "The links" if affinity.spatial is None else "Neighbours in the tissue"
    if say := affinity.link_say:
        yield f"{subject} had a say of {say:.2f}, and each object's own values {1 - say:.2f}."
    elif affinity._learned.features.smoothing:
        yield f"{subject} had no say, since linked objects are not plainly alike."
