"""Make the views, IDs and labels of a file's table, by the roles that `_input` gives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._input import (
    CATEGORIES,
    FREE_TEXT,
    IDS,
    LABELS,
    NUMBERS,
    TEXT,
    VECTORS,
    Column,
    LabelledSparse,
    Options,
    Roles,
    arrange,
    as_text,
    check_features,
    is_named,
    level_name,
    naming,
    other_features,
    refuse_totals,
    select,
    sort_columns,
    stack_vectors,
    take_rows,
    unsettled,
)
from .._utils import Message, Option
from ._limits import Budget

_MAYBE_TEXT = re.compile(r"(.* )?(text|sentence|utterance|query|question|message|request|title)s?")


@dataclass(frozen=True, kw_only=True)
class Request(Options):
    """The options of `read_views`, beside those that say what a table's columns are.

    `words` and `codes` are the caller's own marks of a missing value. `levels` keeps the order in
    which the first file had the levels of its index. With `as_written`, every cell stays text.
    """

    decimal: str = "."
    encoding: str
    use_rep: str | Mapping[str, str] | None
    column_groups: dict[str, tuple[str, ...]]
    words: frozenset[str]
    codes: tuple[float, ...]
    budget: Budget
    levels: dict[frozenset[str], list[str]] = field(default_factory=dict)
    as_written: bool = False


@dataclass(eq=False)
class Contents:
    """What a file holds, or the `part` of it that is one sheet or modality, sorted by role.

    `columns` are the labels, the free text and whatever else is set aside, by role and name.
    `roles` tells the user of all that is not a feature. `filled` marks the rows that are not empty
    in a table without IDs.
    """

    path: Path
    name: str
    part: str | None = None
    views: dict[str, Any] = field(default_factory=dict)
    columns: dict[tuple[str, str], Any] = field(default_factory=dict)
    ids: Any = None
    has_arrays: bool = False
    has_header: bool = True
    has_row_numbers: bool = False
    is_grouped: bool = False
    roles: Roles = field(default_factory=dict)
    filled: Any = None

    @property
    def where(self) -> str:
        """The file and the part, for messages."""
        return str(self.path) if self.part is None else f"{self.path}[{self.part}]"

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each array, and the length of everything else."""
        parts = {IDS: self.ids, **{name: x for (_, name), x in self.columns.items()}, **self.views}
        return {
            f"{name!r} in {self.where}": part.shape[: 1 + self.has_arrays]
            for name, part in parts.items()
            if part is not None
        }

    def take(self, rows: np.ndarray) -> None:
        """Keep only some rows, in their order. Row -1 stands for an object that the file lacks."""
        self.columns = {key: np.append(x, [None])[rows] for key, x in self.columns.items()}
        for name, view in self.views.items():
            if isinstance(view, LabelledSparse):
                taken = LabelledSparse(take_rows(view, rows))
                taken.columns = view.columns
                taken.absent = rows < 0
            else:
                taken = view.reindex(rows)
                taken.index = range(len(rows))
            self.views[name] = taken


def sort_table(table: Any, contents: Contents, request: Request) -> Contents:
    """Fill `contents` from a DataFrame whose index is the IDs, or if it has a name, the lines."""
    if request.as_written:
        return replace(contents, views={contents.name: table})
    if table.index.name:
        table = arrange(table, request, contents.roles)
    if not table.index.name:  # it has been turned
        request = replace(request, objects_in="columns")
        if contents.has_header and request.ids is not False:
            contents.ids = as_text(table.index)
    names = list(map(str, table.columns))
    columns, roles = sort_columns(table, request, contents.ids is not None)
    for j, role in other_features(names, (), lambda j: request.read(table, j).values).items():
        if names[j] not in request.features:
            roles.setdefault(j, role)
    _find_lone_labels(table, roles, contents.name, request)
    features = {j: name for j, name in enumerate(names) if j not in roles}
    if groups := _groups(features, request) if request.column_groups else {}:
        contents.is_grouped = True
        roles |= dict.fromkeys(set(features).difference(*groups.values()), "in no group")
    elif features:
        groups = {contents.name: list(features)}
    kept = {j: column for j, column in columns.items() if j not in roles}
    check_features(table, kept, request)

    typed = table.copy(deep=False)
    for j, column in kept.items():
        if column.dtype.kind not in "biuf":
            typed.isetitem(j, column.values if column.kind == NUMBERS else _as_categories(column))
    for name, positions in groups.items():
        view = contents.views[name] = select(typed, positions)
        view.index = range(len(view))
        if table.index.name and not contents.has_header:
            view.columns = range(len(positions))
    categories = {j: CATEGORIES for j, column in kept.items() if column.kind != NUMBERS}
    for j, role in sorted((categories | roles).items()):
        name = names[j]
        if role == IDS:
            column = request.read(table, j)
            contents.ids = as_text(table.iloc[:, j])
            contents.has_row_numbers = name in ("", "Unnamed: 0") and column.is_counting
            if is_named(name, _MAYBE_TEXT) and column.is_prose():
                contents.columns[FREE_TEXT, name] = contents.ids
        elif role == VECTORS:
            is_alone = not groups and list(roles.values()).count(VECTORS) == 1
            with naming("its vectors", Message(": pass {}", Option("ignore", name))):
                vectors = type(table)(stack_vectors(columns[j]), copy=False)
            contents.views[contents.name if is_alone else name] = vectors
        elif role in ("labels", FREE_TEXT, *request.given.values()) and role != "ignored":
            contents.columns[role, name] = as_text(table.iloc[:, j])
        if role not in ("empty", VECTORS):
            contents.roles[name or f"column {j + 1}"] = role
    _check_rows(table, contents)
    return contents


def _find_lone_labels(table: Any, roles: dict[int, str], name: str, request: Request) -> None:
    """Take a file's only column of data for labels, if it is words or `labels` names the file."""
    kinds = None, "labels", "other labels", VECTORS
    data = [j for j in range(table.shape[1]) if roles.get(j) in kinds]
    if len(data) != 1 or request.labels is False:
        return
    (j,) = data
    column = request.read(table, j)
    if request.labels == name:
        roles[j] = request.role_of(name)
    elif j in roles or column.name in request.features:
        return
    elif column.kind in (TEXT, CATEGORIES) or (column.is_whole and is_named(name, LABELS)):
        roles[j] = "labels" if request.labels is None else "other labels"
    elif request.labels is None and column.is_whole and not column.is_distinct:
        raise unsettled(f"{name!r} could be labels or a feature", labels=[name, False])


def _groups(names: dict[int, str], request: Request) -> dict[str, list[int]]:
    """Return the positions of the columns in each group that has some among `names`."""
    groups: dict[str, list[int]] = {}
    positions = {name: j for j, name in names.items()}
    for view, patterns in request.column_groups.items():
        for pattern in patterns:
            first, _, last = pattern.partition(":")
            if first in positions and last in positions and pattern not in positions:
                own = [j for j in names if positions[first] <= j <= positions[last]]
            else:  # a name in full may hold the signs of a pattern
                matches = eq if pattern in positions else fnmatchcase
                own = [j for j, name in names.items() if matches(name, pattern)]
            if own:
                request.found.add(pattern)
                groups[view] = list(dict.fromkeys(groups.get(view, []) + own))
    return groups


def _as_categories(column: Column) -> Any:
    cells = [level_name(cell).strip() or None for cell in column.values]
    return pd.Categorical(cells, column.order or None, bool(column.order))


def _check_rows(table: Any, contents: Contents) -> None:
    """Deal with the rows that are empty, that lack an ID, or that sum up the others."""
    if contents.ids is None:
        contents.filled = table.notna().any(axis=1).to_numpy() | (table.shape[1] == 1)
    elif not (has_id := contents.ids != "").all():
        for line in table[~has_id].dropna(how="all").index:
            raise ValueError(f"{table.index.name or 'column'} {line} has no ID: add or remove it")
        contents.ids = contents.ids[has_id]
        contents.take(np.flatnonzero(has_id))
    for view in contents.views.values():
        numbers = view.iloc[:, :100].select_dtypes("number")
        refuse_totals(numbers.to_numpy(float, na_value=np.nan), contents.ids)
