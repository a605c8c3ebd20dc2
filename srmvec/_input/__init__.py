"""What a user passes -> plain matrices and IDs.

`check_views` validates anything that may be passed as views, and joins it into `Views`.
"""

from .columns import fitted_columns
from .join import ids_to_index, join_tables
from .tables import LabelledSparse, Table, is_columnar, is_counted, is_instance, is_mudata
from .views import (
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

__all__ = [
    "LabelledSparse",
    "Matrix",
    "Table",
    "Views",
    "by_name",
    "canonical_csr",
    "check_values",
    "check_views",
    "fitted_columns",
    "ids_to_index",
    "is_columnar",
    "is_counted",
    "is_instance",
    "is_mudata",
    "is_several",
    "join_tables",
    "report_absent",
    "report_gaps",
    "scatter_rows",
]
