"""Name as many points as there is room for, afresh at each draw, so that zooming shows more."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text

from ._style import shorten

_MOST_NAMES = 300  # more could not be read, and would make each draw slow
_MARKER = 3.5  # its radius, in points
_MOST_WITH_LINES = 20  # among more names than this, lines would be a tangle
# The places to try: four beside the point, and then others at the end of a line. No line is level,
# or it would read as a minus sign.
_BESIDE = 4
_ANGLES = np.radians([0, 180, 90, 270, *np.tile(np.arange(15, 360, 30), 3)])
_HEADINGS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SIDES = _HEADINGS / abs(_HEADINGS).max(axis=1, keepdims=True)
_GAPS = np.repeat([4, 12, 22, 34], [_BESIDE, 12, 12, 12])  # in points
# Spots along the way to each place, from just outside the marker to where the name begins.
_LINES = np.linspace(np.minimum(_GAPS, 7), _GAPS, 6, axis=1)[:, :, None] * _HEADINGS[:, None]


class Names(Artist):
    """Places each name by its point, clear of the other names and points, or hides it."""

    zorder = -1  # so that this is drawn, and has placed the names, before they are

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self._ax, self._points = ax, np.empty((0, 2))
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
                arrowprops={"arrowstyle": "-", "lw": 0.5, "shrinkA": 0, "shrinkB": _MARKER},
                bbox={"pad": 0.5, "fc": self._ax.get_facecolor(), "lw": 0, "alpha": 0.7},
            )
            for point, name in islice(zip(points, names, strict=True), _MOST_NAMES)
        ]

    def draw(self, renderer: Any) -> None:
        """Give each name the first free place. Boxes are held as middles and half sizes."""
        ax, pixels = self._ax, renderer.points_to_pixels(1)
        spots = ax.transData.transform(self._points)
        middles, halves = spots, np.full(spots.shape, _MARKER * pixels)
        crowded = ax.bbox.count_contains(spots) > _MOST_WITH_LINES
        for text, spot in zip(self._texts, spots, strict=False):
            text.set_visible(ax.bbox.contains(*spot))
            if not text.get_visible():
                continue
            half = np.array(Text.get_window_extent(text, renderer).size) / 2 + pixels
            lines = spot + _LINES * pixels
            places = lines[:, -1] + _SIDES * half
            free = ((places - half >= ax.bbox.min) & (places + half <= ax.bbox.max)).all(axis=1)
            free &= _clear(places, middles, halves + half) & _clear(lines, middles, halves).all(1)
            free[_BESIDE:] &= not crowded
            text.set_visible(free.any())
            if free.any():
                best = free.argmax()
                text.set_position(tuple((places[best] - spot) / pixels))
                text.arrow_patch.set_visible(best >= _BESIDE)
                middles = np.vstack([middles, places[best], lines[best]])
                halves = np.vstack([halves, half, np.full(lines[best].shape, pixels)])


def _clear(spots: np.ndarray, middles: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Say whether each spot is outside all the boxes."""
    return (abs(spots[..., None, :] - middles) >= halves).any(axis=-1).all(axis=-1)
