"""Sep-Pos charts over a grid of the penalties alpha and beta."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._api import decision_chart, relearn
from .._paper import ALPHAS, BETAS, clarities
from .._result import Affinity, Clustering, DecisionChart
from .._utils import check_type, progress_bar, resolve_threads
from ._chart import Drawing, headline
from ._style import ACCENT, new_figure, set_title


def chart_grid(
    result: Clustering | Affinity,
    *,
    alphas: Sequence[float] = ALPHAS,
    betas: Sequence[float] = BETAS,
    n_clusters: int | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
    ax: Any = None,
) -> np.ndarray:
    """Draw a chart for each alpha and beta, and mark the one whose centres stand clearest.

    The affinity is learned again for each chart. The clearest has the widest gap in Pos x Sep
    below its centres. The paper's preset chooses from the default grid
    in the same way, if it is given no alpha and no beta.

    Parameters
    ----------
    result : Clustering or Affinity
        Gives the views, and all the affinity's other options.
    alphas, betas : sequence of float
        The values for the rows and for the columns; see `srmvec.learn_affinity`.
    n_clusters : int, optional
        The number of centres in every chart. By default each finds its own.
    n_threads, progress
        As for `srmvec.learn_affinity`.
    ax : array of Axes, optional
        Where to draw, with a row for each alpha; by default, in a new figure.

    Returns
    -------
    ndarray of Axes, shape (len(alphas), len(betas))
    """
    check_type("result", result, Clustering, Affinity)
    for name, values in (("alphas", alphas), ("betas", betas)):
        if np.ndim(values) != 1 or not len(values):
            raise ValueError(f"{name} must list one or more numbers, not {values!r}")
    rows, columns = shape = len(alphas), len(betas)
    axes: Any = None if ax is None else _check_axes(ax, shape)

    penalties, threads = list(product(alphas, betas)), resolve_threads(n_threads)
    learned = relearn(
        result if isinstance(result, Affinity) else result.affinity, penalties, threads
    )
    charts = [
        decision_chart(next(learned), n_clusters=n_clusters, n_threads=threads, progress=False)
        for _ in progress_bar(penalties, "Charts", progress)
    ]
    if axes is None:
        figure = new_figure((0.4 + 3 * columns, 0.3 + 2.6 * rows))
        axes = figure.subplots(*shape, sharex=True, sharey=True, squeeze=False)
    clearest = max(charts, key=_clarity)
    for (i, j), decision in zip(np.ndindex(shape), charts, strict=True):
        panel = axes[i, j]
        Drawing(decision, panel).mark(decision.centers, named=False)
        panel.set(xlabel="Sep" if i == rows - 1 else "", ylabel="Pos" if j == 0 else "")
        title = f"α = {alphas[i]:g}, β = {betas[j]:g}"
        set_title(panel, title, headline(decision, decision.centers))
        if decision is clearest:
            panel.set_facecolor((ACCENT, 0.08))
            panel.annotate("clearest", (0.97, 0.04), xycoords=panel, ha="right", color=ACCENT)
    return axes


def _clarity(chart: DecisionChart) -> float:
    heights = np.append((chart.pos * chart.sep)[chart.ranking], 0)
    return float(clarities(heights)[len(chart.centers) - 1])


def _check_axes(ax: Any, shape: tuple[int, int]) -> np.ndarray:
    """Take one row or column also in the flat form that ``subplots`` returns."""
    axes = np.asarray(ax, dtype=object)
    if axes.shape not in (shape, tuple(size for size in shape if size > 1)):
        raise ValueError(f"ax must have shape {shape}, alphas by betas, not {axes.shape}")
    for panel in axes.flat:
        check_type("each item of ax", panel, Axes)
    return axes.reshape(shape)
