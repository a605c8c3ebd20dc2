"""Fits with one part of the method left out, to see what that part earns.

Each takes an `Ensemble` that has computed nothing yet, does a step in another way, and returns one
from which the remaining steps go on.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

import srmvec
from srmvec._ensemble import BasePartition, Ensemble
from srmvec._ensemble.search import best_first, gaps_of, search_counts
from srmvec._graph import Graph


def weights(ensemble: Ensemble) -> Ensemble:
    """Give all of an object's links in W the same weight."""
    learned = ensemble.learned
    links = (learned.graph.links != 0).astype(np.float32)
    graph = Graph.of(links, learned.features, learned.params, learned.graph.kind)
    return Ensemble(replace(learned, graph=graph))


def agreement(ensemble: Ensemble) -> Ensemble:
    """Score the partitions without their agreement."""
    return _rescored(ensemble, lambda partition: partition.score - partition.agreement / 2)


def gap(ensemble: Ensemble) -> Ensemble:
    """Score the partitions without the gaps in the tree."""
    gaps = gaps_of(ensemble.forest(1))
    return _rescored(ensemble, lambda own: own.score - gaps.get(own.n_clusters, 0))


def corrections(ensemble: Ensemble) -> Ensemble:
    """Chart the partitions as they are, without the tests."""
    ranked = best_first(own for some in ensemble.search(1).values() for own in some)
    ensemble.once("tested", lambda: ranked)
    return ensemble


STEPS = {step.__name__: step for step in (weights, agreement, gap, corrections)}


def without(affinity: srmvec.Affinity, names: Sequence[str]) -> srmvec.Affinity:
    """Return an affinity from which `cluster` goes on without these parts."""
    ensemble = affinity._ensemble
    for name in filter(names.__contains__, STEPS):
        ensemble = STEPS[name](ensemble)
    return replace(affinity, _ensemble=ensemble)


def without_stress(partition: srmvec.CredalPartition) -> srmvec.CredalPartition:
    """Make each object sure of its likeliest cluster, as it is before the stress is lowered."""
    singletons = np.eye(partition.n_clusters, dtype=bool)
    return srmvec.CredalPartition.from_masses(1.0 * singletons[partition.labels], singletons)


def _rescored(ensemble: Ensemble, score: Callable[[BasePartition], float]) -> Ensemble:
    tried = {
        count: best_first(own._replace(score=score(own)) for own in partitions)
        for count, partitions in search_counts(ensemble.forest(1), 1, False).items()
    }
    ensemble.once("search", lambda: tried)
    return ensemble
