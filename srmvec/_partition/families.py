"""Choose the family of focal sets for a fit, and refuse one that cannot fit in memory."""

import numpy as np

from .._runtime import Message, Option, require_memory
from .._settings import Settings
from .focal import USE_PAIRS, FocalKind, count_focal_sets, focal_sets
from .initial_masses import overlapping_pairs

_MOST_WITH_POWER_SET = 10  # clusters, in the paper's preset
_WORKING_COPIES = 7  # of the masses, while a solver runs


def choose_focal(
    kind: FocalKind | None, possibility: np.ndarray, n: int, settings: Settings, linkage: np.ndarray
) -> np.ndarray:
    """Return the focal sets for n objects, of which those fitted have these possibilities."""
    n_fitted, u = possibility.shape
    kind = _preset_focal(u, settings) if kind is None else kind
    if _is_auto(kind):
        pairs = overlapping_pairs(possibility)
        kind = np.vstack([focal_sets(u, pairs), _branches(linkage, u)])
    elif not isinstance(kind, str):
        kind = focal_sets(u, kind)
    require_room_for_masses(n, n_fitted, u, kind, settings)
    return focal_sets(u, kind)


def require_room_for_masses(
    n: int, n_fitted: int, u: int, kind: FocalKind | None, settings: Settings
) -> None:
    """Refuse focal sets whose masses cannot fit."""
    kind = _preset_focal(u, settings) if kind is None else kind
    f = u + 2 if _is_auto(kind) else count_focal_sets(u, kind)
    remedy = (
        Message("use {}", Option("focal_sets", "singletons"))
        if f > u + 2
        else "ask for fewer clusters"
    )
    if isinstance(kind, str) and kind == "full":
        remedy = USE_PAIRS
    what = f"A credal partition of {n} objects into {u} clusters"
    require_memory(8 * f * (2 * n + _WORKING_COPIES * n_fitted), what, remedy)


def _branches(linkage: np.ndarray, u: int) -> np.ndarray:
    """Return the clusters under each merge of the tree."""
    under = np.eye(u + len(linkage), u, dtype=bool)
    for step, children in enumerate(linkage[:, :2].astype(np.intp)):
        under[u + step] = under[children].any(axis=0)
    return under[u:]


def _preset_focal(u: int, settings: Settings) -> str:
    if settings.departures.auto_focal_sets:
        return "auto"
    return "full" if u <= _MOST_WITH_POWER_SET else "pairs"


def _is_auto(kind: FocalKind) -> bool:
    return isinstance(kind, str) and kind == "auto"
