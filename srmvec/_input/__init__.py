"""What a user passes -> plain matrices and IDs.

`check_views` validates anything that may be passed as views, and joins it into `Views`.
`match_rows` matches any other table to their objects, and `match_columns` returns its values so.
"""

from .annotations import as_annotation, as_annotations, match_columns
from .cells import (
    SAMPLE_TAGS,
    choose_entries,
    entries,
    entry_table,
    find_entry,
    is_joint,
    kept_features,
)
from .columns import absent_columns, fitted_columns
from .frames import id_like_columns
from .ids import ids_to_index, near_match
from .join import join_tables
from .libraries import in_memory, is_columnar, is_counted, is_instance, is_mudata
from .matching import Keys, key_at, locate, match_rows, rows_of_objects
from .spelling import as_labels, normal_form, plain_values, respell
from .table import LabelledSparse, Table
from .texts import UNSPACED, is_prose
from .vectors import stack_vectors, vector_columns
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
    "SAMPLE_TAGS",
    "UNSPACED",
    "Keys",
    "LabelledSparse",
    "Matrix",
    "Table",
    "Views",
    "absent_columns",
    "as_annotation",
    "as_annotations",
    "as_labels",
    "by_name",
    "canonical_csr",
    "check_values",
    "check_views",
    "choose_entries",
    "entries",
    "entry_table",
    "find_entry",
    "fitted_columns",
    "id_like_columns",
    "ids_to_index",
    "in_memory",
    "is_columnar",
    "is_counted",
    "is_instance",
    "is_joint",
    "is_mudata",
    "is_prose",
    "is_several",
    "join_tables",
    "kept_features",
    "key_at",
    "locate",
    "match_columns",
    "match_rows",
    "near_match",
    "normal_form",
    "plain_values",
    "report_absent",
    "report_gaps",
    "respell",
    "rows_of_objects",
    "scatter_rows",
    "stack_vectors",
    "vector_columns",
]
