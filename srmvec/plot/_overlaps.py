"""Which clusters overlap."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .._result import Clustering, CredalPartition
from .._utils import check_type
from .._wording import cluster_words
from ._style import counted, draw_bars, set_title

_MOST_PAIRS = 15
_LEAST_OVERLAP = 0.001  # below this, it is the solver's noise


def overlaps(result: Clustering | CredalPartition, *, ax: Axes | None = None) -> Axes:
    """Draw the pairs of clusters that overlap most, as bars; at most 15, and none below 0.1%.

    Two clusters' overlap is the lesser of an object's plausibilities for them, summed over the
    objects, as a share of the greater, summed likewise. So it counts mass on sets that hold both
    and mass that is split between them, whatever the focal sets. With more than two clusters,
    mass on the set of all is left out, as it says nothing about any one pair.

    Parameters
    ----------
    result : Clustering or CredalPartition
        Clusters are called by their known names, or else by number.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_type("result", result, Clustering, CredalPartition)
    partition = result if isinstance(result, CredalPartition) else result.partition
    first, second = np.triu_indices(partition.n_clusters, 1)
    shares = _overlap(partition)[first, second]
    order = np.argsort(-shares, kind="stable")[:_MOST_PAIRS]
    order = order[shares[order] >= _LEAST_OVERLAP]

    words = cluster_words(partition.cluster_names, partition.n_clusters)
    ax = draw_bars(
        ax, (f"{words[first[k]]} and {words[second[k]]}" for k in order), shares[order], "{:.1%}"
    )
    # A floor on the scale keeps slight overlaps from looking large.
    ax.set_xlim(0, max(1.15 * shares.max(initial=0), 0.1))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    ax.set(
        xlabel="Overlap (plausible in both, as a share of plausible in either)", ylabel="Clusters"
    )
    if not len(order):
        set_title(ax, "No clusters overlap" if len(shares) else "One cluster, so no overlap")
    elif len(order) < len(shares):
        set_title(ax, f"Greatest overlaps: {len(order)} of {counted(len(shares), 'pair')}")
    else:
        set_title(ax, "Overlap between clusters")
    return ax


def _overlap(partition: CredalPartition) -> np.ndarray:
    """Return the Jaccard index of each two clusters' plausibilities, shape (u, u)."""
    plausible = partition.plausibility
    if partition.n_clusters > 2:
        plausible -= partition.ignorance[:, None]
    both = np.array(
        [np.minimum(plausible[own > 0], own[own > 0, None]).sum(0) for own in plausible.T]
    )
    either = both.diagonal() + both.diagonal()[:, None] - both
    return np.divide(both, either, out=np.zeros_like(both), where=either > 0)
