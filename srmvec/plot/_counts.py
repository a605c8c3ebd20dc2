"""The score of each count that was tried."""

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from .._result import Clustering, DecisionChart
from ._chart import chart_and_centers, headline, levels_line
from ._style import ACCENT, MAIN, MUTED, axes_or_new, set_title


def counts(result: Clustering | DecisionChart, *, ax: Axes | None = None) -> Axes:
    """Draw each count's score, with the levels that the data support and the count in use.

    One high peak is a clear count. A flat line says that no count is better than another.

    Parameters
    ----------
    result : Clustering or DecisionChart
        The scores are the same whether or not its count was given.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    decision, centers = chart_and_centers(result)
    scores, ax = dict(sorted(decision.all_scores.items())), axes_or_new(ax)
    levels = [level for level in decision.levels if level in scores]
    ax.plot(list(scores), list(scores.values()), ".-", color=MUTED, lw=1, label="counts tried")
    ax.axvline(len(centers), color=ACCENT, lw=1, label="count in use")
    if levels:
        ax.scatter(levels, [scores[level] for level in levels], 45, MAIN, zorder=3, label="levels")
    for level in levels:
        ax.annotate(str(level), (level, scores[level]), (4, 5), textcoords="offset points")
    highest = max([*scores, len(centers), 2])
    ticks = [
        tick for tick in (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 2000) if tick <= highest
    ]
    ax.set(xscale="log", xlim=(0.9, 1.3 * highest))
    ax.margins(y=0.15)
    ax.set_xticks(ticks, map(str, ticks))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set(xlabel="Number of clusters", ylabel="Score of the best draw")
    ax.legend(fontsize="small", frameon=False)
    set_title(ax, headline(decision, centers, "cluster"), levels_line(decision))
    return ax
