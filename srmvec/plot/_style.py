"""What all the pictures share: their Axes, colours, keys and names."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator

from .._describe import BLANK, shorten
from .._utils import check_type, require

# These are distinct to colour-blind readers too.
MAIN = "#0072b2"
ACCENT = "#d55e00"
MUTED = "#8c8c8c"
MOST_AS_VECTORS = 5000  # more points than this make a PDF or SVG slow to open

_MOST_NAMES = 300  # more could not be read, and would make each draw slow
_MARKER = 3.5  # its radius, in points
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)])


def new_figure(size: tuple[float, float] | None = None) -> Any:
    """Open a figure. Nothing else here uses pyplot, so a given Axes never involves it."""
    return require("matplotlib.pyplot", "plot").figure(figsize=size, layout="constrained")


def axes_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """Return `ax`, or the Axes of a new figure."""
    if ax is None:
        return new_figure(size).add_subplot()
    check_type("ax", ax, Axes)
    return ax


def set_title(ax: Axes, *lines: str) -> None:
    """Put the lines that are not empty above the Axes, where they hide no data."""
    ax.set_title("\n".join(filter(None, lines)), fontsize="medium", parse_math=False)


def counted(number: int, noun: str) -> str:
    """Write "1 centre" or "2 centres"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float, _: Any) -> str:
    """Write a tick as a percentage, with only the decimals that it needs."""
    return f"{100 * share:g}%"


def name_ticks(axis: Any, names: Sequence[Any], places: Any = None, most: int = 60) -> None:
    """Write users' names along an axis, by default at 0, 1, 2 and so on. Of many, write some."""
    step = max(-(-len(names) // most), 1)
    places = range(len(names)) if places is None else places
    texts = [shorten(name, 40) for name in names[::step]]
    is_upright = axis.axis_name == "x" and max(map(len, texts), default=0) > 2
    size = "small" if len(texts) < 30 else "x-small"
    axis.set_ticks(places[::step], texts, parse_math=False, size=size, rotation=90 * is_upright)


def log_scale(ax: Axes, subs: tuple[int, ...] = (1, 2, 5)) -> None:
    """Make the x axis logarithmic, with plain numbers at these multiples of each power of ten."""
    ax.set_xscale("log")
    ax.xaxis.set(major_locator=LogLocator(subs=subs), major_formatter="{x:g}")
    ax.minorticks_off()


def add_key(ax: Axes, entries: Iterable[Any], title: Any = "", left: float = 1.01) -> None:
    """List names and their colours to the right of the Axes."""
    names, colors = zip(*entries, strict=True)
    legend = Legend(
        ax,
        [Patch(facecolor=color, edgecolor=BLANK) for color in colors],
        [" "] * len(names),  # before 3.10, a legend drops a label that begins with "_"
        title=shorten(title, 48),
        loc="upper left",
        bbox_to_anchor=(left, 1),
        ncols=1 + len(names) // 25,
        frameon=False,
        fontsize="small",
    )
    legend.get_title().set_parse_math(False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=shorten(name, 48), parse_math=False)
    ax.add_artist(legend).set_clip_on(False)  # beside any legend of the Axes' own


class Names(Artist):
    """Places each name by its point, clear of the other names and points, or hides it."""

    zorder = -1  # so that this is drawn, and has placed the names, before they are

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self._ax = ax
        self._points = np.empty((0, 2))
        self._texts: list[Any] = []
        self.set_in_layout(False)
        ax.add_artist(self)

    def show(self, points: np.ndarray, names: Iterable[Any]) -> None:
        """Replace the names. Earlier ones have the first claim to room."""
        for text in self._texts:
            text.remove()
        self._points = points
        self._texts = [
            self._ax.annotate(
                shorten(name),
                tuple(point),
                (0, 0),
                textcoords="offset points",
                ha="center",
                va="center",
                fontsize="small",
                parse_math=False,
                in_layout=False,
                bbox={"pad": 0.5, "fc": self._ax.get_facecolor(), "lw": 0, "alpha": 0.7},
            )
            for point, name in islice(zip(points, names, strict=True), _MOST_NAMES)
        ]

    def draw(self, renderer: Any) -> None:
        """Give each name the first free side. Boxes are held as middles and half sizes."""
        frame = self._ax.bbox
        pixels = renderer.points_to_pixels(1)
        middles = self._ax.transData.transform(self._points)
        halves = np.full(middles.shape, _MARKER * pixels)
        for text, spot in zip(self._texts, middles, strict=False):
            text.set_visible(True)
            half = text.get_window_extent(renderer).size / 2 + pixels
            places = spot + _SIDES * (half + _MARKER * pixels + 1)
            is_free = (abs(places[:, None] - middles) >= halves + half).any(axis=2).all(axis=1)
            is_free &= ((places - half >= frame.min) & (places + half <= frame.max)).all(axis=1)
            text.set_visible(is_free.any() and frame.contains(*spot))
            if text.get_visible():
                place = places[is_free.argmax()]
                text.set_position((place - spot) / pixels)
                middles = np.vstack([middles, place])
                halves = np.vstack([halves, half])
