"""Evidential clustering of multi-view data: the count, the centres and the doubt."""

import importlib
from typing import TYPE_CHECKING, Any

from . import _process as _process

if TYPE_CHECKING:
    from . import distributed as distributed
    from . import io as io
    from . import metrics as metrics
    from . import plot as plot
    from . import tl as tl
    from ._api import cluster, credal_partition, decision_chart, learn_affinity, predict, update
    from ._describe import abundance, compare, hazard_ratios, validate
    from ._describe.markers import markers
    from ._estimator import SRMVEC as SRMVEC
    from ._masses import focal_sets
    from ._report import report
    from ._result import Affinity, Clustering, CredalPartition, DecisionChart
    from ._utils import ConvergenceWarning, show_config

    __version__: str

__all__ = [
    "Affinity",
    "Clustering",
    "ConvergenceWarning",
    "CredalPartition",
    "DecisionChart",
    "abundance",
    "cluster",
    "compare",
    "credal_partition",
    "decision_chart",
    "focal_sets",
    "hazard_ratios",
    "learn_affinity",
    "markers",
    "predict",
    "report",
    "show_config",
    "update",
    "validate",
]

_MODULES = ("distributed", "io", "metrics", "plot", "tl")
_HOMES = {
    "_api": (
        "cluster",
        "credal_partition",
        "decision_chart",
        "learn_affinity",
        "predict",
        "update",
    ),
    "_describe": ("abundance", "compare", "hazard_ratios", "markers", "validate"),
    "_estimator": ("SRMVEC",),
    "_masses": ("focal_sets",),
    "_report": ("report",),
    "_result": ("Affinity", "Clustering", "CredalPartition", "DecisionChart"),
    "_utils": ("ConvergenceWarning", "show_config"),
}


def __getattr__(name: str) -> Any:
    """Import on first use: the edges need extras, and the command line must first catch Ctrl-C."""
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_MODULES, "SRMVEC", "__version__"])
