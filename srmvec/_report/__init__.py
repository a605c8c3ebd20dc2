"""A result as one HTML page that works offline."""

from .page import LIBRARIES, render, report

__all__ = ["LIBRARIES", "render", "report"]
