"""Evidential clustering of multi-view data: the count, the centres and the doubt."""

import importlib
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from ._api import cluster, credal_partition, decision_chart, learn_affinity, predict
from ._describe import compare, markers
from ._partition import focal_sets
from ._report import report
from ._result import Affinity, Clustering, CredalPartition, DecisionChart
from ._runtime import ConvergenceWarning, show_config

if TYPE_CHECKING:
    from . import io as io
    from . import metrics as metrics
    from . import plot as plot
    from . import tl as tl
    from ._estimator import SRMVEC as SRMVEC

__version__ = version("srmvec")
__all__ = [
    "Affinity",
    "Clustering",
    "ConvergenceWarning",
    "CredalPartition",
    "DecisionChart",
    "cluster",
    "compare",
    "credal_partition",
    "decision_chart",
    "focal_sets",
    "learn_affinity",
    "markers",
    "predict",
    "report",
    "show_config",
]


def __getattr__(name: str) -> Any:
    """Import the edges on first use, since they need extras."""
    if name in ("io", "metrics", "plot", "tl"):
        return importlib.import_module(f"{__name__}.{name}")
    if name == "SRMVEC":
        return importlib.import_module(f"{__name__}._estimator").SRMVEC
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "SRMVEC", "__version__", "io", "metrics", "plot", "tl"])
