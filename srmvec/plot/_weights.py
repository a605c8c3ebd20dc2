"""The weight of each view."""

from matplotlib.axes import Axes

from .._result import Affinity, Clustering
from .._utils import check_type
from ._style import draw_bars, set_title


def view_weights(result: Clustering | Affinity, *, ax: Axes | None = None) -> Axes:
    """Draw each view's weight as a bar, in the order that the views were given.

    Parameters
    ----------
    result : Clustering or Affinity
        It must come from views, not from a precomputed matrix.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_type("result", result, Clustering, Affinity)
    affinity = result if isinstance(result, Affinity) else result.affinity
    if not (names := affinity.view_names):
        raise ValueError("a result from a precomputed matrix has no views to weigh")
    ax = draw_bars(ax, names, affinity.view_weights, "{:.2f}")
    ax.set_xlabel("Weight")
    set_title(ax, "View weights")
    return ax
