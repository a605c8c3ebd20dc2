"""Pictures of a result, on matplotlib. Each takes `ax`, and none calls ``show``."""

# ruff: noqa: E402
from .._utils import require as _require

_require("matplotlib", "plot")  # first, so that the error names the extra

from ._chart import chart, choose_centers, convergence, counts, overlaps, tree, view_weights
from ._clusters import abundance, hazard_ratios, heatmap, markers, survival
from ._grid import chart_grid
from ._maps import embedding, spatial

__all__ = [
    "abundance",
    "chart",
    "chart_grid",
    "choose_centers",
    "convergence",
    "counts",
    "embedding",
    "hazard_ratios",
    "heatmap",
    "markers",
    "overlaps",
    "spatial",
    "survival",
    "tree",
    "view_weights",
]
