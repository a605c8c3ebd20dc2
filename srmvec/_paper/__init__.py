"""The paper's own distance, chart and solver: a short pipeline on the shared kernels."""

from .pipeline import choose_centers, embedding, find_chart, fit

__all__ = ["choose_centers", "embedding", "find_chart", "fit"]
