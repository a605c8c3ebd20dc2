"""Hand a credal partition to the evclust package."""

from typing import Any

import numpy as np

from .._result import Clustering, CredalPartition
from .._utils import check_type


def to_evclust(result: Clustering | CredalPartition) -> dict[str, Any]:
    """Make the dict that evclust's methods return, for its summaries and plots.

    evclust itself is not needed.

    Parameters
    ----------
    result : Clustering or CredalPartition
        From `srmvec.cluster`, `srmvec.credal_partition` or `srmvec.predict`.

    Returns
    -------
    dict
        With the keys of ``evclust.utils.extractMass``, and arrays of its own. `crit` is the
        stress, and there are no prototypes. The normalised values of an object whose mass is all
        on the empty set are 0.
    """
    check_type("result", result, Clustering, CredalPartition)
    partition = result.partition if isinstance(result, Clustering) else result
    masses, best, nondominated = partition.masses, partition.best_sets, partition.nondominated
    belief, plausibility = partition.belief, partition.plausibility
    kept = masses[:, 1:].sum(axis=1, keepdims=True)
    divisor, pignistic = np.where(kept > 0, kept, 1), partition.pignistic * kept
    return {
        "method": "srmvec",
        "F": partition.focal_sets.astype(float),
        "mass": masses.copy(),
        "mass_n": masses[:, 1:] / divisor,
        "conf": masses[:, 0].copy(),
        "pl": plausibility,
        "pl_n": plausibility / divisor,
        "bel": belief,
        "bel_n": belief / divisor,
        "betp": pignistic,
        "betp_n": pignistic / divisor,
        "p": partition.plausibility_probability,
        "y_pl": plausibility.argmax(axis=1),
        "y_bel": belief.argmax(axis=1),
        "Y": best.astype(float),
        "Ynd": nondominated.astype(float),
        "lower_approx": _members(partition.lower_approximation),
        "upper_approx": _members(best),
        "lower_approx_nd": _members(nondominated & (nondominated.sum(axis=1, keepdims=True) == 1)),
        "upper_approx_nd": _members(nondominated),
        "outlier": np.flatnonzero(partition.outliers),
        "N": float(partition.nonspecificity.mean()),
        "crit": partition.stress,
        "trace": partition.trace.copy(),
        **dict.fromkeys(("g", "S", "Kmat", "D", "W", "J", "param")),
    }


def _members(belongs: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(cluster) for cluster in belongs.T]
