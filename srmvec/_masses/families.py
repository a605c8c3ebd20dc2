"""Choose the family of focal sets for a fit, and refuse one that cannot fit in memory."""

import numpy as np

from .._params import Params
from .._utils import Message, Option, require_memory
from .focal import USE_PAIRS, FocalKind, count_focal_sets, focal_sets
from .initial_masses import Ranked, overlapping_pairs

_MOST_WITH_POWER_SET = 10  # clusters, in the paper's preset
_WORKING_COPIES = 7  # of the masses, while a solver runs
_USUAL_SETS = 10  # with mass, for an object whose masses are fitted sparsely


def is_dense(params: Params) -> bool:
    """Say whether the solver holds a mass for every object and focal set."""
    return params.solver != "projected" or params.preset == "paper"


def choose_focal(
    kind: FocalKind | None, ranked: Ranked, params: Params, linkage: np.ndarray
) -> FocalKind:
    """Return the focal sets that suit objects with these possibilities, by name or as a table."""
    u = len(linkage) + 1
    kind = _preset_focal(u, params) if kind is None else kind
    if _is_auto(kind):
        return np.vstack([focal_sets(u, overlapping_pairs(ranked, u)), _branches(linkage, u)])
    return kind if isinstance(kind, str) else focal_sets(u, kind)


def bytes_per_object(f: int) -> int:
    """Estimate the room for one object's sparse masses, and for a copy as they are gathered."""
    return 2 * 12 * min(f, _USUAL_SETS)


def require_room_for_masses(
    n: int, n_fitted: int, u: int, kind: FocalKind | None, params: Params, *, is_dense: bool
) -> None:
    """Refuse focal sets whose masses cannot fit."""
    kind = _preset_focal(u, params) if kind is None else kind
    f = u + 2 if _is_auto(kind) else count_focal_sets(u, kind)
    remedy = (
        Message("use {}", Option("focal_sets", "singletons"))
        if f > u + 2
        else "ask for fewer clusters"
    )
    if isinstance(kind, str) and kind == "full":
        remedy = USE_PAIRS
    what = f"A credal partition of {n} objects into {u} clusters"
    # The table of sets is held in a few forms.
    working = 8 * f * (n_fitted * _WORKING_COPIES if is_dense else 2 * u)
    require_memory(working + n * bytes_per_object(f), what, remedy)


def _branches(linkage: np.ndarray, u: int) -> np.ndarray:
    """Return the clusters under each merge of the tree."""
    under = np.eye(u + len(linkage), u, dtype=bool)
    for step, children in enumerate(linkage[:, :2].astype(np.intp)):
        under[u + step] = under[children].any(axis=0)
    return under[u:]


def _preset_focal(u: int, params: Params) -> str:
    if params.preset == "default":
        return "auto"
    return "full" if u <= _MOST_WITH_POWER_SET else "pairs"


def _is_auto(kind: FocalKind) -> bool:
    return isinstance(kind, str) and kind == "auto"
