"""Fit users' text to the page. The template escapes what is not for Plotly."""

import html
from collections.abc import Iterable
from typing import Any

_LONGEST_NAME = 48
_LONGEST_TEXT = 140
_MOST_LISTED = 6


def brief(name: Any) -> str:
    """Cut a long name in the middle, since names mostly differ at one end."""
    text = str(name)
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def opening(text: str) -> str:
    """Cut long free text at its end."""
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"


def for_plotly(name: Any) -> str:
    """Keep a name from being read as Plotly's markup, which includes links."""
    return html.escape(brief(name), quote=False)


def listed(items: Iterable[str], joint: str = "and", most: int = _MOST_LISTED) -> str:
    """Join some words, and only count those beyond the first few."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return "".join(words) if len(words) < 2 else f"{', '.join(words[:-1])} {joint} {words[-1]}"
