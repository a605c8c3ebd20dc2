"""Pictures of a result, on matplotlib. Each takes `ax`, and none calls ``show``."""

# ruff: noqa: E402
from .._utils import require as _require

_require("matplotlib", "plot")  # first, so that the error names the extra

from ._chart import chart
from ._convergence import convergence
from ._counts import counts
from ._embedding import embedding
from ._grid import chart_grid
from ._heatmap import heatmap
from ._markers import markers
from ._overlaps import overlaps
from ._picker import choose_centers
from ._survival import survival
from ._tree import tree
from ._weights import view_weights

__all__ = [
    "chart",
    "chart_grid",
    "choose_centers",
    "convergence",
    "counts",
    "embedding",
    "heatmap",
    "markers",
    "overlaps",
    "survival",
    "tree",
    "view_weights",
]
