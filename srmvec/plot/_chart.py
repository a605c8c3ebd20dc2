"""The Sep-Pos chart."""

import numpy as np
from matplotlib.axes import Axes

from .._result import Clustering, DecisionChart, provenance_of
from .._utils import check_type
from ._names import Names
from ._style import ACCENT, MUTED, axes_or_new, counted, set_title

_MOST_AS_VECTORS = 5000  # more points than this make a PDF or SVG slow to open


def chart(result: Clustering | DecisionChart, *, ax: Axes | None = None) -> Axes:
    """Draw the Sep-Pos chart, with the centres named and the supported counts above it.

    Centres are named by ID, or else by row, as far as there is room: zoom in to see more names.

    Parameters
    ----------
    result : Clustering or DecisionChart
        A Clustering shows its own centres, and a DecisionChart those that it suggests.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    decision, centers = chart_and_centers(result)
    drawing = Drawing(decision, axes_or_new(ax))
    drawing.mark(centers)
    set_title(drawing.ax, headline(decision, centers), levels_line(decision))
    return drawing.ax


class Drawing:
    """The objects of a chart on an Axes, and the marks that show which are centres."""

    MARK_RADIUS = 3.2  # in points

    def __init__(self, decision: DecisionChart, ax: Axes) -> None:
        self.decision, self.ax = decision, ax
        self.points = np.column_stack([decision.sep, decision.pos])
        x, y = self.points[decision.ranking].T
        ax.scatter(x, y, 12, MUTED, alpha=0.5, lw=0, rasterized=len(x) > _MOST_AS_VECTORS)
        self._marks = ax.scatter(
            [], [], (2 * self.MARK_RADIUS) ** 2, ACCENT, edgecolors="white", lw=0.5, label="centres"
        )
        self._names = Names(ax)
        ax.margins(0.08)
        ax.set_xlabel("Sep (distance to an object of higher Pos)")
        ax.set_ylabel("Pos (evidence of being a centre)")

    def mark(self, centers: np.ndarray, *, named: bool = True) -> None:
        """Mark those of `centers` that are on the chart, in place of any marked before."""
        ranking, ids = self.decision.ranking, self.decision.ids
        rows = ranking[np.isin(ranking, centers)]
        self._marks.set_offsets(self.points[rows])
        rows = rows if named else rows[:0]
        self._names.show(self.points[rows], rows if ids is None else ids[rows])


def chart_and_centers(result: Clustering | DecisionChart) -> tuple[DecisionChart, np.ndarray]:
    """Return the chart and the centres. A repeat of an object stands where the first does."""
    check_type("result", result, Clustering, DecisionChart)
    if isinstance(result, DecisionChart):
        return result, result.centers
    return result.chart, provenance_of(result).first_copy[result.centers]


def headline(decision: DecisionChart, centers: np.ndarray, noun: str = "centre") -> str:
    """Count the centres, and say how far to trust the count, or if some cannot be shown."""
    text = counted(len(centers), noun)
    if noun == "centre" and (absent := np.isin(centers, decision.ranking, invert=True).sum()):
        text += f" ({absent} not on the chart)"
    if decision.imposed:
        return f"{text}, imposed"
    return text + (", no clear gap" if decision.clear_gap is False else "")


def levels_line(decision: DecisionChart) -> str:
    """Say which counts the data support."""
    if decision.levels == (1,):
        return "The data show no clusters"
    return f"Levels, best first: {', '.join(map(str, decision.levels))}" if decision.levels else ""
