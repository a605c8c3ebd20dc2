"""Favour the views in which what goes together is alike."""

from dataclasses import replace

import numpy as np

from .._features import Features, Order
from .._utils import similarities
from .given import Constraints

_MOST_TRUST = 4.0
_PAIRS = 2048  # compared at a time


def reweigh(features: Features, order: Order, constraints: Constraints, n_threads: int) -> Features:
    """Scale each view's weight by how well it ranks the pairs, the more so the more there are."""
    pairs, together = constraints.pairs()
    pairs, scores = order.positions[pairs], np.full(len(features.views), np.nan)
    for s, view in enumerate(features.views):
        own = ((pairs >= 0) & view.present[pairs]).all(axis=1)
        yes, no = together[own].sum(), (~together[own]).sum()
        if yes and no:
            first = pairs[own, 0]
            alike = np.empty(len(first))
            for start in range(0, len(first), _PAIRS):
                part = slice(start, start + _PAIRS)
                alike[part] = similarities(
                    view.rows[first[part]], view.rows, pairs[own, 1:][part], n_threads
                )[:, 0]
            scores[s] = (
                2 * (alike.argsort().argsort()[together[own]].mean() - (yes - 1) / 2) / no - 1
            )
    if np.isnan(scores).all():
        return features
    trust = min(_MOST_TRUST, np.sqrt(min(together.sum(), (~together).sum())))
    weights = features.weights * np.exp(trust * np.nan_to_num(scores - np.nanmean(scores)))
    return replace(features, weights=weights / weights.sum())
