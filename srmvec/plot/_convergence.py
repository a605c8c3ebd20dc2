"""How the two solvers converged."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._result import Clustering
from .._utils import check_type
from ._style import ACCENT, MAIN, axes_or_new, counted, set_title


def convergence(result: Clustering, *, ax: Axes | None = None) -> Axes:
    """Draw the objectives of the affinity and the credal partition, each over its first value.

    Parameters
    ----------
    result : Clustering
        If it is from a precomputed matrix, only the partition has a trace.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_type("result", result, Clustering)
    ax, affinity, partition = axes_or_new(ax), result.affinity, result.partition
    # The partition's trace begins before its first iteration, and the affinity's after it.
    for name, trace, converged, first, color, marker in (
        ("affinity", affinity.trace, affinity.converged, 1, MAIN, "s"),
        ("credal partition", partition.trace, partition.converged, 0, ACCENT, "o"),
    ):
        if not len(trace):
            continue
        steps = first + np.arange(len(trace))
        values = f"{trace[0]:.3g}" + (f" to {trace[-1]:.3g}" if len(trace) > 1 else "")
        ending = "converged in" if converged else "not converged after"
        label = f"{name}: {values}, {ending} {counted(steps[-1], 'iteration')}"
        shares = trace / trace[0] if trace[0] else np.ones(len(trace))
        ax.plot(steps, shares, color=color, marker=marker, ms=4, markevery=[0, -1], label=label)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="Iteration", ylabel="Objective, as a share of its first value")
    ax.legend(fontsize="small")
    set_title(ax, "Convergence")
    return ax
