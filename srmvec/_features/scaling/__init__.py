"""Matrices -> scaled views.

`scale_view` chooses a view's scaling from its own values, and fits it as a `Scaler`.
"""

from .scaler import COUNTED, PROJECTED, SCALINGS, Scaler, flattened, unprojected
from .scaling import bytes_for_scaling, scale_view

__all__ = [
    "COUNTED",
    "PROJECTED",
    "SCALINGS",
    "Scaler",
    "bytes_for_scaling",
    "flattened",
    "scale_view",
    "unprojected",
]
