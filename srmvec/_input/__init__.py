"""Anything that a user passes -> plain matrices and IDs.

`check_views` validates anything that may be passed as views, and joins it into `Views`.
`match_rows` matches any other table to their objects, and `match_columns` returns its values so.

A data frame, from a user or from a reader, is made a pandas one. It then goes through `formats`
(which way it lies, and what in it is no data), `columns` (what its cells hold) and `roles` (what
each column is for).
"""

from .columns import (
    CATEGORIES,
    NUMBERS,
    TEXT,
    UNSPACED,
    VECTORS,
    Column,
    Roles,
    as_text,
    is_whole,
    level_name,
    select,
    stack_vectors,
)
from .formats import (
    FEATURE_NAMES,
    arrange,
    other_features,
    refuse_raw_values,
    refuse_totals,
    turn,
)
from .libraries import (
    TAGS,
    LabelledSparse,
    Table,
    choose_entries,
    entries,
    entry_table,
    find_entry,
    in_memory,
    is_counted,
    is_instance,
    is_joint,
    is_mudata,
    unpack_view,
)
from .matching import (
    as_annotation,
    as_annotations,
    ids_to_index,
    join_keys,
    key_at,
    keys_of,
    level_names,
    locate,
    match_columns,
    match_rows,
    rows_of_objects,
    take_rows,
)
from .roles import (
    FREE_TEXT,
    ID,
    IDS,
    LABELS,
    MAYBE_ID,
    MAYBE_LABELS,
    Options,
    check_features,
    is_named,
    notes_on,
    sort_columns,
    unsettled,
)
from .spelling import (
    GAPS,
    as_labels,
    missing_codes,
    near_match,
    parse_numbers,
    plain_values,
    respell,
)
from .views import (
    READ,
    Matrix,
    Views,
    by_name,
    canonical_csr,
    check_values,
    check_views,
    fitted_columns,
    is_several,
    naming,
    report_absent,
    report_gaps,
    without_other_features,
)
