"""Choose centres on the chart with the mouse."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseButton
from matplotlib.backends.backend_webagg_core import FigureCanvasWebAggCore

from .._result import Clustering, DecisionChart
from ._chart import Drawing, chart_and_centers, headline
from ._style import MAIN, axes_or_new, counted, set_title

_SLIP = 4  # points that the mouse may move in a click
_REACH = 8  # points by which a click may miss its object


class CenterPicker:
    """The centres now chosen on a chart. Made by `choose_centers`."""

    def __init__(self, drawing: Drawing, centers: np.ndarray, hint: str) -> None:
        self._drawing, self._centers, self._hint = drawing, centers.copy(), hint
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
        ax, mouse = self.ax, np.array([event.x, event.y])
        self._dragging |= bool(self._points_between(mouse, self._pressed_at) > _SLIP)
        if self._dragging:
            corner = ax.transData.inverted().transform(np.clip(mouse, ax.bbox.min, ax.bbox.max))
            ranking, points = self._drawing.decision.ranking, self._drawing.points
            self._centers = ranking[(points[ranking] >= corner).all(axis=1)]
            (sep, pos), (right, top) = corner, np.maximum(ax.viewLim.max, points.max(axis=0))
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
            self._pressed_at, self._dragging = None, False
            self._show()

    def _toggle(self, mouse: np.ndarray) -> None:
        ranking = self._drawing.decision.ranking
        spots = self.ax.transData.transform(self._drawing.points[ranking])
        misses = self._points_between(spots, mouse)
        # A centre is drawn over its neighbours, so a click on its marker is meant for it.
        covered = np.isin(ranking, self._centers) & (misses <= Drawing.MARK_RADIUS)
        nearest = np.lexsort((misses, ~covered))[0]
        if misses[nearest] <= _REACH:
            row, centers = ranking[nearest], self._centers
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
    canvas, hint = ax.figure.canvas, "Drag a corner, or click an object to add or remove it"
    if not (canvas.required_interactive_framework or isinstance(canvas, FigureCanvasWebAggCore)):
        hint = "This figure is not interactive"
        warnings.warn(
            "this figure is not interactive, so the mouse cannot choose centres: in a notebook, "
            "install ipympl and run %matplotlib widget; in a script, use a backend with windows, "
            "such as TkAgg; or call result.chart.select(min_pos=..., min_sep=...)",
            stacklevel=2,
        )
    return CenterPicker(Drawing(decision, ax), centers, hint)
