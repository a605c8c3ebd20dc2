"""Scaled views -> their weights, and the `Features` that every later step works on.

`build_features` also gives the `Order` in which all steps hold the objects.
`remove_batches` replaces the views by their components, without the batches.
`match_views` and `scale_new` bring new objects into fitted features.
"""

from .batches import (
    Batches,
    Effects,
    Round,
    check_batches,
    check_new_batches,
    lone_batches,
    warn_if_confounded,
)
from .features import Features, Removal, View, build_features, leading_components
from .new_objects import match_views, scale_new
from .order import Order, object_order
from .removal import correct_new, mixing_of, remove_batches, with_new_batches
from .scaling import (
    COUNTED,
    PROJECTED,
    SCALINGS,
    Scaler,
    bytes_for_scaling,
    scale_view,
    unprojected,
)
from .support import view_informativeness, view_support

__all__ = [
    "COUNTED",
    "PROJECTED",
    "SCALINGS",
    "Batches",
    "Effects",
    "Features",
    "Order",
    "Removal",
    "Round",
    "Scaler",
    "View",
    "build_features",
    "bytes_for_scaling",
    "check_batches",
    "check_new_batches",
    "correct_new",
    "leading_components",
    "lone_batches",
    "match_views",
    "mixing_of",
    "object_order",
    "remove_batches",
    "scale_new",
    "scale_view",
    "unprojected",
    "view_informativeness",
    "view_support",
    "warn_if_confounded",
    "with_new_batches",
]
