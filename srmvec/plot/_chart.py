"""Pictures of the fit: the chart and its centres, the counts, tree, overlaps and weights."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseButton
from matplotlib.backends.backend_webagg_core import FigureCanvasWebAggCore
from matplotlib.ticker import PercentFormatter

from .._describe import LINK_HEIGHTS, STABLE, labelled, shorten, tree_of
from .._result import Affinity, Clustering, CredalPartition, DecisionChart, provenance_of
from .._utils import check_type
from .._wording import cluster_words
from ._style import (
    ACCENT,
    MAIN,
    MOST_AS_VECTORS,
    MUTED,
    Names,
    add_key,
    axes_or_new,
    counted,
    log_scale,
    name_ticks,
    set_title,
)

_SLIP = 4  # points that the mouse may move in a click
_REACH = 8  # points by which a click may miss its object
_MOST_NAMED = 40  # clusters
_MOST_PAIRS = 15
_LEAST_OVERLAP = 0.001  # below this, it is the solver's noise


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
        self.rows = decision.ranking
        self.points = np.column_stack([decision.sep, decision.pos])[self.rows]
        x, y = self.points.T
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
        is_center = np.isin(self.rows, centers)
        self._marks.set_offsets(self.points[is_center])
        is_named = is_center & named
        rows = self.rows[is_named]
        ids = self.decision.ids
        self._names.show(self.points[is_named], rows if ids is None else ids[rows])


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
    levels = {level: scores[level] for level in decision.levels if level in scores}
    ax.plot(list(scores), list(scores.values()), ".-", color=MUTED, lw=1, label="counts tried")
    ax.axvline(len(centers), color=ACCENT, lw=1, label="count in use")
    ax.scatter(list(levels), list(levels.values()), 45, MAIN, zorder=3, label="levels")
    for point in levels.items():
        ax.annotate(str(point[0]), point, (4, 5), textcoords="offset points")
    log_scale(ax)
    ax.margins(0.05, 0.15)
    ax.set(xlabel="Number of clusters", ylabel="Score of the best partition")
    ax.legend(fontsize="small", frameon=False)
    set_title(ax, headline(decision, centers, "cluster"), levels_line(decision))
    return ax


class CenterPicker:
    """The centres now chosen on the chart in `ax`. Made by `choose_centers`."""

    def __init__(self, drawing: Drawing, centers: np.ndarray, hint: str) -> None:
        self.ax = drawing.ax
        self._drawing = drawing
        self._centers = centers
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
            points = self._drawing.points
            self._centers = self._drawing.rows[(points >= corner).all(axis=1)]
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
        ranking = self._drawing.rows
        spots = self.ax.transData.transform(self._drawing.points)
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


def tree(result: Clustering, *, ax: Axes | None = None) -> Axes:
    """Draw the clusters' dendrogram, with each cluster's size and its stability under resampling.

    Clusters that join on the left share many links; those that join on the right share none.

    Parameters
    ----------
    result : Clustering
        Clusters are called by their known names, or else by number.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_type("result", result, Clustering)
    u = result.n_clusters
    stability = result.stability
    leaves, places, heights = tree_of(result)
    is_named = u <= _MOST_NAMED
    ax = axes_or_new(ax, (7.6, 2.2 + 0.2 * min(u, _MOST_NAMED)))
    ax.plot(heights.T, places.T, color=MUTED, lw=1 if is_named else 0.5)
    colors = np.where(stability[leaves] >= STABLE, MAIN, ACCENT)
    ax.scatter(np.zeros(u), range(u), 36 if is_named else 8, colors, lw=0, zorder=3)
    words = labelled(result).titles
    sizes = np.bincount(result.labels[result.labels >= 0], minlength=u)
    names = [f"{shorten(words[k])}  ({sizes[k]:,}; {stability[k]:.2f})" for k in leaves]
    name_ticks(ax.yaxis, names if is_named else [])
    ax.set(xlim=(-0.2, 8.2), ylim=(u - 0.4, -0.6), xlabel="Links between the two branches")
    ax.set_ylabel("Cluster (objects; stability)" if is_named else "Clusters")
    ax.set_xticks(list(LINK_HEIGHTS.values()), list(LINK_HEIGHTS))
    add_key(ax, [("stable", MAIN), ("unstable", ACCENT)])
    set_title(ax, headline(result.chart, result.centers, "cluster"), levels_line(result.chart))
    return ax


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
    ax = _draw_bars(
        ax, (f"{words[first[k]]} and {words[second[k]]}" for k in order), shares[order], "{:.1%}"
    )
    # A floor on the scale keeps slight overlaps from looking large.
    ax.set_xlim(0, max(1.15 * shares.max(initial=0), 0.1))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.locator_params("x", steps=[1, 2, 5])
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
    ax = _draw_bars(ax, names, affinity.view_weights, "{:.2f}")
    ax.set_xlabel("Weight")
    set_title(ax, "View weights")
    return ax


def _draw_bars(ax: Axes | None, names: Iterable[str], lengths: np.ndarray, form: str) -> Axes:
    """Draw named bars from the top down, each with its length written in the format `form`."""
    ax = axes_or_new(ax, (6.4, 1.5 + 0.25 * len(lengths)))
    places = np.arange(len(lengths))
    ax.bar_label(ax.barh(places, lengths, color=MAIN), fmt=form, padding=3, fontsize="small")
    name_ticks(ax.yaxis, list(names))
    ax.set_ylim(len(lengths), -1)
    ax.margins(x=0.15)
    return ax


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
    ax = axes_or_new(ax)
    # The partition's trace begins before its first iteration, and the affinity's after it.
    solvers: Any = [("affinity", result.affinity, 1), ("credal partition", result.partition, 0)]
    for name, solver, first in solvers:
        if not len(trace := solver.trace):
            continue
        steps = first + np.arange(len(trace))
        values = f"{trace[0]:.3g}" + (f" to {trace[-1]:.3g}" if len(trace) > 1 else "")
        ending = "converged in" if solver.converged else "not converged after"
        label = f"{name}: {values}, {ending} {counted(steps[-1], 'iteration')}"
        shares = trace / trace[0] if trace[0] else np.ones(len(trace))
        ax.plot(steps, shares, "o-", ms=4, markevery=[0, -1], label=label)
    ax.locator_params("x", integer=True, min_n_ticks=1)
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="Iteration", ylabel="Objective, as a share of its first value")
    ax.legend(fontsize="small")
    set_title(ax, "Convergence")
    return ax
