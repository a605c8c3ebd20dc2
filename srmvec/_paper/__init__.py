"""The paper's own distance, chart and solver: a short pipeline on the shared kernels."""

from .chart import clarities
from .pipeline import (
    ALPHAS,
    BETAS,
    FEWEST_WITH_PAIRS,
    choose_centers,
    embedding,
    find_chart,
    fit,
    fit_distances,
    fit_masses,
    learn,
    require_room,
)
