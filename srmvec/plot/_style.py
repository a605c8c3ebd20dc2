"""What all the pictures share: their Axes, colours and words."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._utils import check_type, require

MAIN, ACCENT, MUTED = "#0072b2", "#d55e00", "#8c8c8c"  # distinct to colour-blind readers too
_LONGEST_NAME = 24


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
    ax.set_title("\n".join(filter(None, lines)), fontsize="medium")


def counted(number: int, noun: str) -> str:
    """Write "1 centre" or "2 centres"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shorten(name: Any) -> str:
    """Cut a long name in the middle, since names mostly differ at one end."""
    text, half = str(name), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def draw_bars(ax: Axes | None, names: Iterable[str], lengths: np.ndarray, form: str) -> Axes:
    """Draw named bars from the top down, each with its length written in the format `form`."""
    ax, places = axes_or_new(ax, (6.4, 1.5 + 0.25 * len(lengths))), np.arange(len(lengths))
    ax.bar_label(ax.barh(places, lengths, color=MAIN), fmt=form, padding=3, fontsize="small")
    ax.set_yticks(places, [shorten(name) for name in names], parse_math=False)
    ax.set_ylim(len(lengths), -1)
    ax.margins(x=0.15)
    return ax
