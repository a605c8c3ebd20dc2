"""Make the views, IDs and labels of one table out of its parsed columns."""

import re
import unicodedata
from collections.abc import Set
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._input import id_like_columns, is_prose
from ..._utils import Message, Option, require, warn
from .cells import GAPS
from .columns import CATEGORIES, EMPTY, FEATURE, TEXT
from .roles import MAYBE_TEXT, ROW_NUMBERS, Contents, Request, is_counting, is_named

_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)
_LARGE = 2**21  # numbers
_MOST_LEVELS = 100


@dataclass
class Parsed:
    """A table's features as one matrix, and its other columns as text, by position.

    `places` numbers each object's `unit` in the file, and `blank` marks the empty ones. `gaps`
    are the words for a missing category.
    """

    names: list[str]
    header: bool
    roles: list[str]
    texts: dict[int, list[str]]
    numbers: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    unit: str = "line"
    places: list[int] = field(default_factory=list)
    blank: list[bool] = field(default_factory=list)
    gaps: Set[str] = GAPS

    def extend(self, block: np.ndarray) -> None:
        """Append rows in place. A large table is kept in float32 for as long as that is exact."""
        n = len(self.numbers)
        if not n:
            self.numbers = np.empty((0, block.shape[1]), "f4" if block.size > _LARGE / 2 else "f8")
        with np.errstate(over="ignore"):
            if self.numbers.dtype == "f4" and (abs(block.astype("f4") - block) > 0).any():
                self.numbers = self.numbers.astype(float)
        self.numbers.resize((n + len(block), block.shape[1]), refcheck=False)
        self.numbers[n:] = block

    def turned(self, places: list[int]) -> "Parsed":
        """Return the table whose features were read as rows, and its objects from these columns."""
        return replace(self, numbers=self.numbers.T, unit="column", places=places, blank=[])


def fill_table(table: Contents, parsed: Parsed, request: Request) -> Contents:
    """Sort the parsed columns into `table`."""
    names, roles, numbers = parsed.names, parsed.roles, parsed.numbers
    texts = {
        j: np.array([unicodedata.normalize("NFC", cell) for cell in cells], dtype=object)
        for j, cells in parsed.texts.items()
        if roles[j] in ("ids", "labels", CATEGORIES, EMPTY, TEXT, *request.aside.values())
    }
    for j, cells in texts.items():  # the top of a sorted table repeats more than the whole
        is_ungrouped = roles[j] == CATEGORIES and not table.groups and not request.names(names[j])
        if is_ungrouped and len(set(cells)) > _MOST_LEVELS + 1 and is_prose(cells):
            roles[j] = TEXT
    for j in parsed.texts:
        if roles[j] != EMPTY:
            table.roles[names[j] or f"column {j + 1}"] = roles[j]
        elif any(texts.pop(j)):
            raise ValueError(f"column {j + 1} has values, but none at the top: name it")
    if "ids" in roles:
        name, ids = names[roles.index("ids")], texts[roles.index("ids")]
        for i in np.flatnonzero(ids == ""):
            if not np.isnan(numbers[i]).all() or any(cells[i] for cells in texts.values()):
                place = f"{parsed.unit} {parsed.places[i]}"
                raise ValueError(f"{place} has no ID under {name!r}: add it, or remove the row")
        if not (named := ids != "").all():
            numbers, texts = numbers[named], {j: cells[named] for j, cells in texts.items()}
        table.ids = ids = ids[named]
        table.ids_are_row_numbers = name in ROW_NUMBERS and is_counting(ids)
        if _SUMMARY.fullmatch(ids[-1]):
            raise ValueError(f"the last row, {ids[-1]!r}, is a summary and no object: remove it")
    elif parsed.blank:
        table.blank = np.array(parsed.blank)
    for j in (j for j in texts if roles[j] == "labels"):
        table.labels[names[j] if parsed.header else table.name] = texts[j]
    for j, cells in texts.items():
        is_also_text = roles[j] == "ids" and is_named(names[j], MAYBE_TEXT) and is_prose(cells)
        if is_also_text or roles[j] in (TEXT, *request.aside.values()):
            table.labels[names[j]] = cells
            table.aside[names[j]] = TEXT if is_also_text else roles[j]

    data = [j for j, role in enumerate(roles) if role in (FEATURE, CATEGORIES)]
    refuse_totals(numbers[:, :1000])
    if request.ids is not False and request.objects_in != "columns":
        features = [names[j] for j in data if roles[j] == FEATURE]
        for name in sorted(set(id_like_columns(numbers, features)) - request.features):
            template = "{}: column {!r} looks like IDs, but is read as a feature: see {} and {}"
            warn(Message(template, table.where, name, Option("ids", name), Option("ignore", name)))
    frame = require("pandas", "io").DataFrame(numbers, copy=False)
    for position, j in enumerate(data):
        if roles[j] == CATEGORIES:
            frame.insert(position, f"{j}", _as_categories(texts[j], names[j], parsed.gaps))
    frame.columns = [names[j] for j in data] if parsed.header else range(len(data))
    for name, group in table.groups.items():
        table.views[name] = frame.iloc[:, np.searchsorted(data, group)]
    if data and not table.groups:
        table.views[table.name] = frame
    return table


def _as_categories(cells: np.ndarray, name: str, gaps: Set[str]) -> Any:
    values = require("pandas", "io").Categorical(
        [c if c.lower() not in gaps else None for c in cells]
    )
    if len(values.categories) > _MOST_LEVELS:
        template = "column {!r} has {} different words, too many for categories: pass {}"
        raise ValueError(Message(template, name, len(values.categories), Option("ignore", name)))
    spellings: dict[str, str] = {}
    for level in values.categories:
        if (other := spellings.setdefault(level.casefold().rstrip("."), level)) != level:
            warn(f"{other!r} and {level!r} under {name!r} are read as two categories")
    return values


def refuse_totals(values: np.ndarray) -> None:
    """Refuse a last row that is the sum of those above, in more rows than chance would give."""
    if len(values) < 6 or not np.isfinite(values[-1]).any():
        return
    with np.errstate(all="ignore"):
        above, last = values[:-1], values[-1]
        sums = above.sum(axis=0, dtype=float, where=~np.isnan(above))
        agree = np.isclose(last, sums, rtol=1e-6, atol=0) | np.isnan(last)
    if agree.all() and (np.count_nonzero(above[:, np.isfinite(last)], axis=0) > 3).any():
        raise ValueError("the last row is the total of the others: remove it")
