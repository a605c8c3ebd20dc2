"""The paper's own distance, chart and solver: a short pipeline on the shared kernels."""

from .pipeline import (
    FEWEST_WITH_PAIRS,
    choose_centers,
    embedding,
    find_chart,
    fit,
    fit_distances,
    fit_masses,
    require_room,
)

__all__ = [
    "FEWEST_WITH_PAIRS",
    "choose_centers",
    "embedding",
    "find_chart",
    "fit",
    "fit_distances",
    "fit_masses",
    "require_room",
]
