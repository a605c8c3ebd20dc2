"""Scaled views -> their weights, and the `Features` that every later step works on.

`build_features` also gives the `Order` in which all steps hold the objects.
`match_views` and `scale_new` bring new objects into fitted features.
"""

from .features import Features, View, build_features, leading_components
from .new_objects import match_views, scale_new
from .order import Order, object_order
from .support import telling_shares, view_support

__all__ = [
    "Features",
    "Order",
    "View",
    "build_features",
    "leading_components",
    "match_views",
    "object_order",
    "scale_new",
    "telling_shares",
    "view_support",
]
