"""Pictures of the fit: the chart and its centres, the counts, tree, overlaps and weights."""

from dataclasses import replace
from math import dist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseButton
from matplotlib.backends.backend_webagg_core import FigureCanvasWebAggCore
from matplotlib.ticker import PercentFormatter
from scipy.spatial.distance import pdist

from .._describe import STABLE, labelled, shorten, tree_of
from .._result import Affinity, Clustering, CredalPartition, DecisionChart
from .._utils import check_type, warn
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

_SLIP = 6  # pixels that the mouse may move in a click
_REACH = 11  # pixels by which a click may miss its object
_HINT = "Drag a corner, or click an object to add or remove it"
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
    decision = chart_of(result)
    ax = axes_or_new(ax)
    Drawing(decision, ax).mark(decision.centers)
    _title_with_levels(ax, decision, "centre")
    return ax


class Drawing:
    """The objects of a chart on an Axes, and the marks that show which are centres."""

    def __init__(self, decision: DecisionChart, ax: Axes) -> None:
        self.rows = decision.ranking
        self.points = np.column_stack([decision.sep, decision.pos])[self.rows]
        self._ids = self.rows if decision.ids is None else decision.ids[self.rows]
        x, y = self.points.T
        ax.scatter(x, y, 12, MUTED, alpha=0.5, lw=0, rasterized=len(x) > MOST_AS_VECTORS)
        self._marks = ax.scatter([], [], 40, ACCENT, ec="white", lw=0.5, label="centres")
        self._names = Names(ax)
        ax.margins(0.08)
        ax.set_xlabel("Sep (distance to an object of higher Pos)")
        ax.set_ylabel("Pos (evidence of being a centre)")

    def mark(self, centers: np.ndarray, *, named: bool = True) -> None:
        """Mark those of `centers` that are on the chart, in place of any marked before."""
        is_center = np.isin(self.rows, centers)
        self._marks.set_offsets(self.points[is_center])
        self._names.show(self.points[is_center & named], self._ids[is_center & named])


def chart_of(result: Clustering | DecisionChart) -> DecisionChart:
    """Return the chart of the centres in use, on which a repeat stands where its first does."""
    check_type("result", result, Clustering, DecisionChart)
    if isinstance(result, DecisionChart):
        return result
    return replace(result.chart, centers=result.affinity._first_copy[result.centers])


def headline(decision: DecisionChart, centers: np.ndarray, noun: str = "centre") -> str:
    """Count the centres, and say how far to trust the count, or if some cannot be shown."""
    text = counted(len(centers), noun)
    if noun == "centre" and (absent := np.isin(centers, decision.ranking, invert=True).sum()):
        text += f" ({absent} not on the chart)"
    return text + decision._caveat


def _title_with_levels(ax: Axes, decision: DecisionChart, noun: str) -> None:
    levels = ", ".join(map(str, decision.levels))
    line = "The data show no clusters" if levels == "1" else f"Levels, best first: {levels}"
    set_title(ax, headline(decision, decision.centers, noun), levels and line)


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
    decision = chart_of(result)
    tried, scores = np.reshape(sorted(decision.all_scores.items()), (-1, 2)).T
    is_level = np.isin(tried, decision.levels)
    ax = axes_or_new(ax)
    ax.plot(tried, scores, ".-", color=MUTED, lw=1, label="counts tried")
    ax.axvline(len(decision.centers), color=ACCENT, lw=1, label="count in use")
    ax.scatter(tried[is_level], scores[is_level], 45, MAIN, zorder=3, label="levels")
    log_scale(ax)
    ax.margins(0.05, 0.15)
    ax.set(xlabel="Number of clusters", ylabel="Score of the best partition")
    ax.legend(fontsize="small", frameon=False)
    _title_with_levels(ax, decision, "cluster")
    return ax


class CenterPicker:
    """The `centers` now chosen on the chart in `ax`, as rows. Made by `choose_centers`."""

    def __init__(self, decision: DecisionChart, ax: Axes, hint: str) -> None:
        self.ax = ax
        self.centers = decision.centers
        self._decision = decision
        self._drawing = Drawing(decision, ax)
        self._pressed_at: Any = None
        self._is_dragging = False
        (self._corner,) = ax.plot([], [], "--", color=MAIN, lw=1)
        self._show(hint)
        canvas: Any = ax.figure.canvas
        # A browser sends no release from outside the figure.
        for name in "button_press", "motion_notify", "button_release", "figure_leave":
            # A figure holds a method weakly, but a function strongly: this keeps us alive.
            canvas.mpl_connect(f"{name}_event", lambda event: self._follow(event))

    def _follow(self, event: Any) -> None:
        mouse = event.x, event.y
        if event.name == "button_press_event":
            is_ours = event.inaxes is self.ax and self._corner.axes  # unless it was cleared
            # A browser's double click is a further press, with no release.
            is_other = event.dblclick or event.canvas.widgetlock.locked()
            is_left = event.button == MouseButton.LEFT
            self._pressed_at = mouse if is_ours and is_left and not is_other else None
            self._is_dragging = False
        elif self._pressed_at and event.name == "figure_leave_event":
            self._pressed_at = None
            self._show()
        elif self._pressed_at:
            self._is_dragging |= dist(mouse, self._pressed_at) > _SLIP
            if event.name == "button_release_event":
                self._pressed_at = None
            if self._is_dragging:
                self._place_corner(mouse)
            elif not self._pressed_at:
                self._toggle(mouse)

    def _place_corner(self, mouse: Any) -> None:
        ax = self.ax
        sep, pos = ax.transData.inverted().transform(np.clip(mouse, ax.bbox.min, ax.bbox.max))
        self.centers = self._drawing.rows[(self._drawing.points >= (sep, pos)).all(axis=1)]
        right, top = ax.viewLim.max
        self._corner.set_data([sep, sep, right], [top, pos, pos])
        self._show(f"Corner at Sep {sep:.3g} and Pos {pos:.3g}")

    def _toggle(self, mouse: Any) -> None:
        rows = self._drawing.rows
        misses = np.linalg.norm(self.ax.transData.transform(self._drawing.points) - mouse, axis=1)
        # A centre is drawn over its neighbours, so a click on its marker is meant for it.
        misses[np.isin(rows, self.centers) & (misses < _SLIP)] -= _SLIP
        if misses.min() <= _REACH:
            row = rows[misses.argmin()]
            others = self.centers[self.centers != row]
            self.centers = others if row in self.centers else np.append(others, row)
            self._show()

    def _show(self, hint: str = _HINT) -> None:
        self._drawing.mark(self.centers, named=not self._pressed_at)  # names would slow a drag
        set_title(self.ax, headline(self._decision, self.centers), hint)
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
    decision = chart_of(result)
    ax = axes_or_new(ax)
    canvas = ax.figure.canvas
    hint = _HINT
    if not (canvas.required_interactive_framework or isinstance(canvas, FigureCanvasWebAggCore)):
        hint = "This figure is not interactive"
        warn(
            "this figure is not interactive, so the mouse cannot choose centres: in a notebook, "
            "install ipympl and run %matplotlib widget; in a script, use a backend with windows, "
            "such as TkAgg; or call result.chart.select(min_pos=..., min_sep=...)"
        )
    return CenterPicker(decision, ax, hint)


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
    drawn = tree_of(result)
    places = 5 + 10 * np.arange(u)
    ax = axes_or_new(ax, (7.6, 2.2 + 0.2 * min(u, _MOST_NAMED)))
    ax.plot(drawn["dcoord"].T, drawn["icoord"].T, color=MUTED, lw=1)
    colors = np.where(result.stability[drawn["leaves"]] >= STABLE, MAIN, ACCENT)
    ax.scatter(np.zeros(u), places, min(36, 1000 / u), colors, lw=0, zorder=3)
    titles = labelled(result).titles
    names = [
        f"{shorten(titles[k])}  ({(result.labels == k).sum():,}; {result.stability[k]:.2f})"
        for k in drawn["leaves"]
    ]
    name_ticks(ax.yaxis, names, places, _MOST_NAMED)
    ax.set(xlim=(-0.2, 8.2), ylim=(10 * u, 0))
    ax.set(xlabel="Links between the two branches", ylabel="Cluster (objects; stability)")
    ax.set_xticks(list(drawn["scale"].values()), drawn["scale"])
    add_key(ax, [("stable", MAIN), ("unstable", ACCENT)])
    _title_with_levels(ax, chart_of(result), "cluster")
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
    u = partition.n_clusters
    plausible = partition.plausibility - partition.ignorance[:, None] * (u > 2)
    first, second = np.triu_indices(u, 1)
    # Bray and Curtis' distance is (greater - lesser) / (greater + lesser).
    shares = np.nan_to_num(2 / (1 + pdist(plausible.T.copy(), "braycurtis")) - 1)
    order = np.argsort(-shares, kind="stable")[:_MOST_PAIRS]
    order = order[shares[order] >= _LEAST_OVERLAP]

    words = labelled(partition).titles
    names = [f"{words[first[k]]} and {words[second[k]]}" for k in order]
    ax = _draw_bars(ax, names, shares[order], "{:.1%}")
    ax.set(
        xlim=(0, 1.15 * shares.max(initial=0.1)),  # so that slight overlaps do not look large
        xlabel="Overlap (plausible in both, as a share of plausible in either)",
        ylabel="Clusters",
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    title = f"Greatest overlaps: {len(names)} of {counted(len(shares), 'pair')}"
    set_title(ax, title if names else "No clusters overlap")
    return ax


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


def _draw_bars(ax: Axes | None, names: Any, lengths: np.ndarray, form: str) -> Axes:
    """Draw named bars from the top down, each with its length written in the format `form`."""
    ax = axes_or_new(ax, (6.4, 1.5 + 0.25 * len(lengths)))
    places = np.arange(len(lengths))
    ax.bar_label(ax.barh(places, lengths, color=MAIN), fmt=form, padding=3, fontsize="small")
    name_ticks(ax.yaxis, names)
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
        if len(trace := solver.trace):
            steps = first + np.arange(len(trace))
            ending = "converged in" if solver.converged else "not converged after"
            label = f"{name}: {trace[-1]:.3g}, {ending} {counted(steps[-1], 'iteration')}"
            ax.plot(steps, trace / (trace[0] or 1), ".-", label=label)
    ax.locator_params("x", integer=True, min_n_ticks=1)
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="Iteration", ylabel="Objective, as a share of its first value")
    ax.legend(fontsize="small")
    set_title(ax, "Convergence")
    return ax
