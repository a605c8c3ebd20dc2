"""What all the pictures share: their Axes, colours, keys and names."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgba_array
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator
from matplotlib.transforms import Bbox

from .._describe import BLANK, Shown, shorten
from .._utils import check_type, require

# These are distinct to colour-blind readers too.
MAIN = "#0072b2"
ACCENT = "#d55e00"
MUTED = "#8c8c8c"
MOST_AS_VECTORS = 5000  # more points than this make a PDF or SVG slow to open

_MOST_NAMES = 300  # more could not be read, and would make each draw slow
_MARKER = 3  # pixels around a point that no name may cover
_SIDES = [  # of its point, where a name may stand
    {"position": (x, y), "ha": ha, "va": va}
    for y, va in [(0, "center"), (5, "bottom"), (-5, "top")]
    for x, ha in [(5, "left"), (-5, "right")]
]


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


def colors_and_key(column: Shown, n_shades: int = 5) -> tuple[np.ndarray, list[tuple[Any, Any]]]:
    """Return a colour for each value, and a key to the categories or to some shades of a number."""
    values = np.ma.masked_invalid(column.values)
    if column.levels is not None:
        key = list(zip(column.levels, column.colors, strict=True))
        return to_rgba_array([*column.colors, BLANK])[values.filled(-1).astype(int)], key
    scale = ScalarMappable(cmap=colormaps["viridis"].with_extremes(bad=BLANK))
    colors = np.asarray(scale.to_rgba(values))
    marks = np.linspace(*scale.get_clim(), n_shades)
    return colors, [(f"{mark:.4g}", scale.to_rgba(mark)) for mark in marks]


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
        self._texts: list[Any] = []
        self.set_in_layout(False)
        ax.add_artist(self)

    def show(self, points: np.ndarray, names: Iterable[Any]) -> None:
        """Replace the names. Earlier ones have the first claim to room."""
        for text in self._texts:
            text.remove()
        self._texts = [
            self._ax.annotate(
                shorten(name),
                tuple(point),
                (0, 0),
                textcoords="offset points",
                fontsize="small",
                parse_math=False,
                in_layout=False,
                bbox={"pad": 0.5, "fc": self._ax.get_facecolor(), "lw": 0, "alpha": 0.7},
            )
            for point, name in islice(zip(points, names, strict=True), _MOST_NAMES)
        ]

    def draw(self, renderer: Any) -> None:
        """Give each name the first side that is free, and within the Axes."""
        frame = self._ax.bbox
        spots = [self._ax.transData.transform(text.xy) for text in self._texts]
        taken = [Bbox([spot, spot]).padded(_MARKER) for spot in spots]
        for text in self._texts:
            for side in _SIDES:
                text.set(visible=True, **side)
                box = text.get_window_extent(renderer).padded(1)
                if frame.count_contains([box.min, box.max]) == 2 and not box.count_overlaps(taken):
                    taken.append(box)
                    break
            else:
                text.set_visible(False)
