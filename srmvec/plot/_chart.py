"""The Sep-Pos chart, the scores of the counts, and the choice of centres with the mouse."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseButton
from matplotlib.backends.backend_webagg_core import FigureCanvasWebAggCore
from matplotlib.ticker import LogLocator

from .._result import Clustering, DecisionChart, provenance_of
from .._utils import check_type
from ._style import ACCENT, MAIN, MOST_AS_VECTORS, MUTED, Names, axes_or_new, counted, set_title

_SLIP = 4  # points that the mouse may move in a click
_REACH = 8  # points by which a click may miss its object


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
        self.decision = decision
        self.ax = ax
        self.points = np.column_stack([decision.sep, decision.pos])
        x, y = self.points[decision.ranking].T
        ax.scatter(x, y, 12, MUTED, alpha=0.5, lw=0, rasterized=len(x) > MOST_AS_VECTORS)
        self._marks = ax.scatter(
            [], [], (2 * self.MARK_RADIUS) ** 2, ACCENT, edgecolors="white", lw=0.5, label="centres"
        )
        self._names = Names(ax)
        ax.margins(0.08)
        ax.set_xlabel("Sep (distance to an object of higher Pos)")
        ax.set_ylabel("Pos (evidence of being a centre)")

    def mark(self, centers: np.ndarray, *, named: bool = True) -> None:
        """Mark those of `centers` that are on the chart, in place of any marked before."""
        ranking = self.decision.ranking
        ids = self.decision.ids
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
    scores = dict(sorted(decision.all_scores.items()))
    ax = axes_or_new(ax)
    levels = [level for level in decision.levels if level in scores]
    ax.plot(list(scores), list(scores.values()), ".-", color=MUTED, lw=1, label="counts tried")
    ax.axvline(len(centers), color=ACCENT, lw=1, label="count in use")
    if levels:
        ax.scatter(levels, [scores[level] for level in levels], 45, MAIN, zorder=3, label="levels")
    for level in levels:
        ax.annotate(str(level), (level, scores[level]), (4, 5), textcoords="offset points")
    ax.set(xscale="log", xlim=(0.9, 1.3 * max([*scores, len(centers), 2])))
    ax.margins(y=0.15)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()
    ax.set(xlabel="Number of clusters", ylabel="Score of the best partition")
    ax.legend(fontsize="small", frameon=False)
    set_title(ax, headline(decision, centers, "cluster"), levels_line(decision))
    return ax


class CenterPicker:
    """The centres now chosen on a chart. Made by `choose_centers`."""

    def __init__(self, drawing: Drawing, centers: np.ndarray, hint: str) -> None:
        self._drawing = drawing
        self._centers = centers.copy()
        self._hint = hint
        self._pressed_at: np.ndarray | None = None
        self._dragging = False
        (self._corner,) = self.ax.plot([], [], "s--", color=MAIN, lw=1, markevery=[], ms=5)
        self._show()
        canvas: Any = self.ax.figure.canvas
        for name, handler in {
            "button_press_event": self._press,
            "motion_notify_event": self._move,
            "button_release_event": self._release,
            "figure_leave_event": self._finish,  # a browser sends no release from outside
        }.items():
            # A figure holds a method weakly, but a function strongly: this keeps us alive.
            canvas.mpl_connect(name, lambda event, call=handler: call(event))

    def __repr__(self) -> str:
        return f"CenterPicker({counted(len(self._centers), 'centre')})"

    @property
    def centers(self) -> np.ndarray:
        """The chosen rows, shape (u,), to pass to `srmvec.cluster`."""
        return self._centers.copy()

    @property
    def ax(self) -> Axes:
        """The Axes of the chart."""
        return self._drawing.ax

    def _press(self, event: Any) -> None:
        self._finish(event)
        ours = event.inaxes is self.ax and self._corner in self.ax.lines  # unless it was cleared
        zooming = event.canvas.widgetlock.locked()
        # A browser's double click is a further press, with no release.
        if ours and event.button == MouseButton.LEFT and not (zooming or event.dblclick):
            self._pressed_at = np.array([event.x, event.y])

    def _move(self, event: Any) -> None:
        if self._pressed_at is None:
            return
        ax = self.ax
        mouse = np.array([event.x, event.y])
        self._dragging |= bool(self._points_between(mouse, self._pressed_at) > _SLIP)
        if self._dragging:
            corner = ax.transData.inverted().transform(np.clip(mouse, ax.bbox.min, ax.bbox.max))
            ranking = self._drawing.decision.ranking
            points = self._drawing.points
            self._centers = ranking[(points[ranking] >= corner).all(axis=1)]
            sep, pos = corner
            right, top = np.maximum(ax.viewLim.max, points.max(axis=0))
            self._corner.set(data=([sep, sep, right], [top, pos, pos]), markevery=[1])
            self._hint = f"Corner at Sep {sep:.3g} and Pos {pos:.3g}"
            self._show()

    def _release(self, event: Any) -> None:
        self._move(event)
        if self._pressed_at is not None and not self._dragging:
            self._toggle(self._pressed_at)
        self._finish(event)

    def _finish(self, _event: Any) -> None:
        if self._pressed_at is not None:
            self._pressed_at = None
            self._dragging = False
            self._show()

    def _toggle(self, mouse: np.ndarray) -> None:
        ranking = self._drawing.decision.ranking
        spots = self.ax.transData.transform(self._drawing.points[ranking])
        misses = self._points_between(spots, mouse)
        # A centre is drawn over its neighbours, so a click on its marker is meant for it.
        covered = np.isin(ranking, self._centers) & (misses <= Drawing.MARK_RADIUS)
        nearest = np.lexsort((misses, ~covered))[0]
        if misses[nearest] <= _REACH:
            row = ranking[nearest]
            centers = self._centers
            self._centers = centers[centers != row] if row in centers else np.append(centers, row)

    def _points_between(self, pixels: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.linalg.norm(pixels - others, axis=-1) * 72 / self.ax.figure.dpi

    def _show(self) -> None:
        self._drawing.mark(self._centers, named=not self._dragging)  # names would slow a drag
        set_title(self.ax, headline(self._drawing.decision, self._centers), self._hint)
        self.ax.figure.canvas.draw_idle()


def choose_centers(result: Clustering | DecisionChart, *, ax: Axes | None = None) -> CenterPicker:
    """Draw the Sep-Pos chart, and let the mouse choose the centres on it.

    Drag anywhere to place a corner: the objects above it and to its right become the centres.
    Click an object to add or remove it. Neither acts while the toolbar's zoom or pan is on.

    Parameters
    ----------
    result : Clustering or DecisionChart
        The choice starts from its centres. It is not changed.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    CenterPicker
        Its `centers` are the rows now chosen, even after the window is closed, for
        ``srmvec.cluster(result.affinity, centers=picker.centers)``. Its `ax` is the Axes.

    Warns
    -----
    UserWarning
        If the figure cannot receive the mouse.
    """
    decision, centers = chart_and_centers(result)
    ax = axes_or_new(ax)
    canvas = ax.figure.canvas
    hint = "Drag a corner, or click an object to add or remove it"
    if not (canvas.required_interactive_framework or isinstance(canvas, FigureCanvasWebAggCore)):
        hint = "This figure is not interactive"
        warnings.warn(
            "this figure is not interactive, so the mouse cannot choose centres: in a notebook, "
            "install ipympl and run %matplotlib widget; in a script, use a backend with windows, "
            "such as TkAgg; or call result.chart.select(min_pos=..., min_sep=...)",
            stacklevel=2,
        )
    return CenterPicker(Drawing(decision, ax), centers, hint)
