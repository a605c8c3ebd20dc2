"""Decide from the top of a table what each of its columns is for."""

import re

import numpy as np

from ..._input import is_prose
from ..._utils import Message, Option, warn
from .cells import MISSING, Sample
from .roles import (
    COUNTER,
    ID,
    LABELS,
    MAYBE_ID,
    MAYBE_LABELS,
    ROW_NUMBERS,
    Contents,
    Request,
    is_counting,
    is_named,
    is_whole,
)

FEATURE, CATEGORIES, EMPTY = "feature", "categories", "empty"
TEXT = "free text"
# Also a gene, an enzyme and a voltage.
_HOMONYMS = re.compile(r"IDS|Ids|GT\d*|GND\d*|[Gg]nd\d*")


def sort_columns(columns: list[Sample], table: Contents, request: Request) -> list[str]:
    """Return each column's role, and name in `table.groups` the features of each view."""
    roles = {j: role for j, c in enumerate(columns) if (role := request.given_to(c.name))}
    for j, column in enumerate(columns):
        is_trailing = column.name == str(j + 1) == str(len(columns))  # and there is no header
        if j not in roles and (not column.name or is_trailing) and not any(column.cells):
            roles[j] = EMPTY

    def free() -> dict[int, Sample]:
        return {j: c for j, c in enumerate(columns) if j not in roles and c.name not in kept}

    kept = request.features
    leading = next((j for j in range(len(columns)) if roles.get(j) != EMPTY), 0)
    if "ids" not in roles.values() and request.ids is not False:
        roles |= dict.fromkeys(_find_ids(free()), "ids")
    ids = [columns[j] for j, role in roles.items() if role == "ids"]
    if len(ids) > 1:
        first, second = (column.name for column in ids[:2])
        template = "both {!r} and {!r} could hold the IDs: pass {} and {}, or the reverse"
        options = Option("ids", first), Option("ignore", second)
        raise ValueError(Message(template, first, second, *options))
    for j, column in free().items():
        if not column.name and j > leading:
            raise ValueError(f"column {j + 1} has no name: name it, or remove rows above the names")
        if not column.name or re.fullmatch(r"Unnamed: 0(\.\d)?", column.name):
            roles[j] = "row names"
        elif ids and is_named(column.name, COUNTER) and is_counting(column.cells):
            roles[j] = "row numbers"
        elif ids and request.ids is None and _is_second_id(column, j == leading):
            template = "column {!r} could be a second ID or a feature: pass {}, or {} to keep it"
            options = Option("ignore", column.name), Option("ids", ids[0].name)
            raise ValueError(Message(template, column.name, *options))

    left, is_given = free(), "labels" in roles.values()
    if request.labels == table.name and not is_given:
        if len(left) != 1:
            template = "it has {} columns: pass {} for one of them"
            raise ValueError(Message(template, len(left), Option("labels")))
        roles |= dict.fromkeys(left, "labels")
        request.found.add(table.name)
    elif request.labels is not False:
        n_data = len(columns) - len(roles)
        alone = table.name if n_data == 1 and not is_given else None
        found = [j for j, column in left.items() if _holds_labels(column, alone, request)]
        roles |= dict.fromkeys(found, "labels" if request.labels is None else "other labels")

    data = [j for j in range(len(columns)) if j not in roles]
    table.groups = request.group({j: columns[j].name for j in data})
    grouped = {j for group in table.groups.values() for j in group}
    for j in data:
        are_categories = _holds_categories(columns[j], columns[j].name in kept)
        if j not in grouped and not are_categories and _holds_text(columns[j]):
            roles[j] = TEXT
        elif table.groups and j not in grouped:
            roles[j] = "in no group"
        elif are_categories:
            roles[j] = CATEGORIES
    return [roles.get(j, FEATURE) for j in range(len(columns))]


def _find_ids(columns: dict[int, Sample]) -> list[int]:
    if not columns:
        return []
    j, first = next(iter(columns.items()))
    rest = {k: column for k, column in columns.items() if k != j}
    named = [k for k, column in columns.items() if _is_named_as_ids(column)]
    if is_counting(first.cells) and (first.name in ROW_NUMBERS or is_named(first.name, COUNTER)):
        if (others := named or _find_ids(rest)) or first.name in ROW_NUMBERS:
            return others or [j]
    elif first.name in ROW_NUMBERS or _holds_names(first):
        # Beside names, numbers under a name such as "ID" may be measurements.
        return [k for k in named if np.isnan(columns[k].numbers).all() or k == j] or [j]
    if certain := [k for k in named if not _is_doubtful_id(columns[k], k == j)]:
        return certain
    for k, column in columns.items():
        if k in named or _may_hold_ids(column, k == j):
            template = "column {!r} could be IDs or a feature: pass {}, or {} if there are no IDs"
            options = Option("ids", column.name), Option("ids", False)
            raise ValueError(Message(template, column.name, *options))
    return []


def _holds_names(column: Sample) -> bool:
    is_text = column.is_words and not column.is_boolean
    return is_text and column.is_distinct and not is_named(column.name, LABELS)


def _is_named_as_ids(column: Sample) -> bool:
    if not is_named(column.name, ID) or is_named(column.name, MAYBE_LABELS):
        return False
    if _HOMONYMS.fullmatch(column.name) and not np.isnan(column.numbers).all():
        return column.is_distinct and not column.is_fractional
    return column.is_distinct or not column.is_fractional


def _is_doubtful_id(column: Sample, is_first: bool) -> bool:
    if _HOMONYMS.fullmatch(column.name) and is_whole(column.numbers):
        return not (is_first and is_counting(column.cells))
    return column.is_fractional and (column.name.isupper() or not is_first)


def _may_hold_ids(column: Sample, is_first: bool) -> bool:
    n, named = len(column.cells), is_named(column.name, MAYBE_ID)
    if n >= 20 and is_counting(column.cells):
        return True
    if not (is_first or named) or not column.is_distinct or not is_whole(column.numbers):
        return False
    padded = any(re.fullmatch(r"0\d+", cell) for cell in column.cells)
    # Among few rows, a feature's whole numbers often differ by chance.
    return named or padded or n >= 20 or (n > 2 and np.ptp(column.numbers) == n - 1)


def _is_second_id(column: Sample, is_first: bool) -> bool:
    if _is_named_as_ids(column) and not _HOMONYMS.fullmatch(column.name):
        return is_whole(column.numbers)
    return len(column.cells) >= 20 and _may_hold_ids(column, is_first)


def _holds_labels(column: Sample, file_name: str | None, request: Request) -> bool:
    """Whether a column holds labels; `file_name` is given if it is its file's only data."""
    names = [column.name] if file_name is None else [column.name, file_name]
    if named := [name for name in names if is_named(name, LABELS)]:
        if column.is_words or (file_name and not column.is_fractional):
            return True
        is_varied = column.is_fractional or len(set(column.cells)) > max(10, len(column.cells) / 2)
        if is_varied and _HOMONYMS.fullmatch(named[0].upper()):
            return False
        if is_varied or request.labels is not None or _HOMONYMS.fullmatch(named[0]):
            template = "column {!r} is taken for labels by its name: if it is a feature, pass {}"
            warn(Message(template, column.name, Option("labels", False)))
        return True
    if file_name is None and not is_named(column.name, MAYBE_LABELS):
        return False
    if column.is_words:
        return True
    if request.labels is None and is_whole(column.numbers) and not column.is_distinct:
        name = file_name or column.name
        template = "{!r} could be labels or a feature: pass {}, or {} if there are no labels"
        raise ValueError(Message(template, name, Option("labels", name), Option("labels", False)))
    return False


def _holds_text(column: Sample) -> bool:
    return column.is_words and is_prose(c for c in column.cells if c.lower() not in MISSING)


def _holds_categories(column: Sample, is_kept: bool) -> bool:
    if not column.is_words or column.is_boolean:
        return False
    known = [c for c in column.cells if (c if column.kind else c.lower() not in MISSING)]
    # Remarks repeat too, but most rows have none.
    return (
        is_kept
        or column.kind == CATEGORIES
        or (len(known) > max(3, len(column.cells) / 2) and len(set(known)) <= len(known) / 2)
    )
