"""A user's tables -> scaled views, their weights, and the objects' order.

`check_views` validates anything that may be passed as views, and joins it into `Views`.
`build_space` turns those into a `Space`, and the `Order` in which all stages hold the objects.
`match_views` and `scale_new` bring new objects into a fitted space.
"""

from .input import (
    Matrix,
    Views,
    by_name,
    canonical_csr,
    check_values,
    check_views,
    is_several,
    report_absent,
    report_gaps,
    scatter_rows,
)
from .join import ids_to_index, join_tables
from .new_objects import match_views, scale_new
from .order import Order, object_order
from .scaler import COUNTED, PROJECTED, SCALINGS, Scaler, unprojected
from .scaling import bytes_for_scaling
from .space import Space, View, build_space
from .support import telling_shares, view_support
from .tables import LabelledSparse, Table, is_columnar, is_counted, is_instance, is_mudata

__all__ = [
    "COUNTED",
    "PROJECTED",
    "SCALINGS",
    "LabelledSparse",
    "Matrix",
    "Order",
    "Scaler",
    "Space",
    "Table",
    "View",
    "Views",
    "build_space",
    "by_name",
    "bytes_for_scaling",
    "canonical_csr",
    "check_values",
    "check_views",
    "ids_to_index",
    "is_columnar",
    "is_counted",
    "is_instance",
    "is_mudata",
    "is_several",
    "join_tables",
    "match_views",
    "object_order",
    "report_absent",
    "report_gaps",
    "scale_new",
    "scatter_rows",
    "telling_shares",
    "unprojected",
    "view_support",
]
