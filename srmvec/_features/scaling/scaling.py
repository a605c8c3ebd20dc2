"""Choose a view's scaling, fit it and apply it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse as sp

from ..._input import Matrix
from ..._utils import Rows, require_memory
from .blocks import as_csr, count_nonzero
from .disguises import disguises
from .rules import rule_for
from .sample import SAMPLE, RawView
from .scaler import COUNTED, PROJECTED, WITHOUT_RADIUS, Scaler, unprojected

_SPARSE_BELOW = 0.2  # share of entries that are not zero
_FAR = 100  # times the median squared radius; at most one object in as many counts as far
# Bytes for each column, and for each entry: of a dense view, of its sample, and of a sparse view,
# kept and at the peak.
_COLUMN, _DENSE, _SAMPLED, _SPARSE, _SPARSE_PEAK = 64, 8, 56, 36, 64


def bytes_for_scaling(matrices: Sequence[Matrix]) -> int:
    """Estimate the most memory that it takes to scale the views and to put their rows in order."""
    kept = passing = 0
    for matrix in matrices:
        n, d = matrix.shape
        if sp.issparse(matrix):
            kept += _COLUMN * d + _SPARSE * matrix.size
            passing = max(passing, (_SPARSE_PEAK - _SPARSE) * matrix.size)
        else:
            kept += _COLUMN * d + _DENSE * matrix.size
            passing = max(passing, _SAMPLED * min(n, SAMPLE) * d)
    return kept + passing


def scale_view(
    matrix: Matrix,
    present: np.ndarray,
    kind: str,
    variables: np.ndarray | None = None,
    report: Callable[[str], None] | None = None,
) -> tuple[Scaler, Rows, np.ndarray]:
    """Return a view's fitted scaling, its scaled rows, and which objects have it.

    `variables` numbers the categorical variable that each column indicates, or has -1 for it.
    `report` is told of values that seem to be something else, such as a code for no answer.
    """
    d = matrix.shape[1]
    nothing = np.zeros(d)
    unused = Scaler("unused", nothing, nothing, np.zeros(d, dtype=bool))
    if kind == "unused" or not present.any():
        return unused, *unused.apply(matrix, present)
    if variables is None or kind not in ("auto", "mixed"):
        variables = np.broadcast_to(-1, d)
    view = _raw_view(matrix, present, variables)
    rule = rule_for(view, kind)
    if report:
        for suspicion in disguises(view, rule.kind):
            report(suspicion)
    if rule.kind in COUNTED:  # which have no more use for the dense sample
        view = replace(view, matrix=_as_sparse(view.matrix))
    scaler = rule.fit(rule.kind, view)
    rows, has_view = scaler.apply(view.matrix, present)
    if not (scaler.factor.any() and has_view.any()):
        return replace(unused, reason="constant"), *unused.apply(matrix, present)
    if rule.kind in PROJECTED and (far := _far_out(scaler, rows, present)).any():
        view = replace(view, present=present & ~far)
        robust = rule.fit(rule.kind, view)
        scaler = replace(robust, factor=np.where(robust.factor > 0, robust.factor, scaler.factor))
        rows, has_view = scaler.apply(view.matrix, present)
    return replace(scaler, reason=rule.reason), rows, has_view


def _raw_view(matrix: Matrix, present: np.ndarray, variables: np.ndarray) -> RawView:
    is_sparse = count_nonzero(matrix) < _SPARSE_BELOW * present.sum() * matrix.shape[1]
    return RawView(_as_sparse(matrix) if is_sparse else matrix, present, variables, is_sparse)


def _as_sparse(matrix: Matrix) -> sp.csr_array:
    size = count_nonzero(matrix)
    what = f"Scaling {size} entries that are not zero"
    require_memory(_SPARSE_PEAK * size, what, "use fewer objects or columns")
    return as_csr(matrix) if isinstance(matrix, np.ndarray) else matrix


def _far_out(scaler: Scaler, rows: Rows, present: np.ndarray) -> np.ndarray:
    """Mark the few objects so far out that they would squeeze all the others into a point."""
    shrink = unprojected(scaler, rows)[1]
    squares = shrink**-2 if scaler.kind in WITHOUT_RADIUS else 2 / shrink - 1
    far = present & (squares > max(_FAR * np.median(squares[present]), 1))
    return far & (far.sum() <= max(1, present.sum() // _FAR))
