"""Name as many points as there is room for, afresh at each draw, so that zooming shows more."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

_LONGEST = 24  # characters
_REACH = 3.5  # of a marker, in points
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])


class Names(Artist):
    """Places each name beside its point, clear of the other names and points, or hides it."""

    zorder = -1  # so that this is drawn, and has placed the names, before they are

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self._ax = ax
        self._texts: list[Annotation] = []
        self.set_in_layout(False)
        ax.add_artist(self)

    def show(self, points: np.ndarray, names: Iterable[Any]) -> None:
        """Replace the names. Earlier ones have the first claim to room."""
        for text in self._texts:
            text.remove()
        self._texts = [
            self._ax.annotate(
                _shorten(str(name)),
                tuple(point),
                (0, 0),
                textcoords="offset points",
                ha="center",
                va="center",
                fontsize="small",
                parse_math=False,
                in_layout=False,
                path_effects=[withStroke(linewidth=2, foreground=self._ax.get_facecolor())],
            )
            for point, name in zip(points, names, strict=True)
        ]

    def draw(self, renderer: Any) -> None:
        """Give each name the first free side of its point."""
        ax, pixels = self._ax, renderer.points_to_pixels(1)
        spots = ax.transData.transform(np.reshape([text.xy for text in self._texts], (-1, 2)))
        taken = [Bbox([spot, spot]).padded(_REACH * pixels) for spot in spots]
        for text, spot in zip(self._texts, spots, strict=True):
            text.set_visible(ax.bbox.contains(*spot))
            if not text.get_visible():
                continue
            half = text.get_window_extent(renderer).size / 2
            for side in _SIDES:
                shift = side * (half + (_REACH + 1) * pixels)
                box = Bbox([spot + shift - half, spot + shift + half])
                if ax.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                    text.set_position(tuple(shift / pixels))
                    taken.append(box.padded(pixels))
                    break
            else:
                text.set_visible(False)


def _shorten(name: str) -> str:
    """Cut from the middle, since IDs mostly differ at one end."""
    half = _LONGEST // 2
    return name if len(name) <= _LONGEST else f"{name[: half - 1]}…{name[-half:]}"
