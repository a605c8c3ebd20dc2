"""Make the views, IDs and labels of a file's table, by the roles that `_input` gives."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from .._input import (
    CATEGORIES,
    FREE_TEXT,
    IDS,
    LABELS,
    NUMBERS,
    TEXT,
    VECTORS,
    Frame,
    Options,
    arrange,
    check_features,
    is_named,
    level_name,
    naming,
    other_features,
    refuse_totals,
    sort_columns,
    stack_vectors,
    suspects,
    take_apart,
)
from .._utils import Message, Option, require
from ._limits import Budget

_MAYBE_TEXT = re.compile(r"(.* )?(text|sentence|utterance|query|question|message|request|title)s?")


@dataclass(frozen=True, kw_only=True)
class Request(Options):
    """The options of `read_views`, beside those that say what a table's columns are.

    `words` and `codes` are the caller's own marks of a missing value. `levels` keeps the order in
    which the first file had the levels of its index. With `as_written`, every cell stays text.
    """

    encoding: str
    use_rep: str | Mapping[str, str] | None
    column_groups: dict[str, tuple[str, ...]]
    words: frozenset[str]
    codes: tuple[float, ...]
    budget: Budget
    levels: dict[frozenset[str], list[str]] = field(default_factory=dict)
    as_written: bool = False

    def ignores(self, name: str) -> bool:
        """Whether `ignore` names this file, sheet, modality or type of feature."""
        return self.given.get(name) == "ignored" and bool(self.role_of(name))


@dataclass(eq=False)
class Contents:
    """What a file holds, or the `part` of it that is one sheet or modality, sorted by role.

    `columns` are the labels, the free text and whatever else is set aside. `roles` tells the user
    of all that is not a feature. `blank` marks the empty rows of a table without IDs. `stated` has
    the options that the file's format settles.
    """

    path: Path
    name: str
    part: str | None = None
    views: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    ids: np.ndarray | None = None
    has_header: bool = True
    has_row_numbers: bool = False
    is_grouped: bool = False
    roles: dict[str, str] = field(default_factory=dict)
    blank: np.ndarray | None = None
    stated: dict[str, Any] = field(default_factory=dict)

    @property
    def where(self) -> str:
        """The file and the part, for messages."""
        return str(self.path) if self.part is None else f"{self.path}[{self.part}]"

    @property
    def advice(self) -> str:
        """What to add to an error, if the table is one of several sheets."""
        template = " ({} leaves the sheet out)"
        return Message(template, Option("ignore", self.name)) if self.name == self.part else ""


def sort_table(table: Any, contents: Contents, request: Request) -> Contents:
    """Fill `contents` from a DataFrame whose index is the IDs, or if it has a name, the lines."""
    request = replace(request, **contents.stated)
    if table.index.name is not None:
        table = arrange(table, request, contents.roles)
    is_turned = table.index.name is None
    request = replace(request, objects_in="columns") if is_turned else request
    frame = take_apart(table, request.gaps, request.decimal)
    columns = suspects(frame, request)
    has_ids = is_turned and request.ids is not False and contents.has_header
    roles = sort_columns(frame, columns, request, has_ids)
    free = [j for j in range(len(frame.names)) if j not in roles]
    roles |= _labels_by_file(frame, free, roles, contents.name, request)
    found = other_features(frame.names, None, lambda j: frame.column(j).values)
    roles = {j: role for j, role in found.items() if frame.names[j] not in request.features} | roles
    groups = (
        _groups({j: frame.names[j] for j in free if j not in roles}, request)
        if request.column_groups
        else {}
    )
    if groups:
        roles = dict.fromkeys(set(free).difference(*groups.values()), "in no group") | roles
    has_ids = has_ids or IDS in roles.values()
    kept = {j: column for j, column in columns.items() if j not in roles}
    check_features(frame, kept, request, has_ids, table.index)

    contents.ids = table.index.to_numpy(object) if is_turned and has_ids else None
    worded = {j: CATEGORIES for j, column in frame.others.items() if column.kind != NUMBERS}
    for j, role in sorted((worded | roles).items()):
        name = frame.names[j]
        if role == IDS:
            contents.ids = as_text(table.iloc[:, j])
            contents.has_row_numbers = name in ("", "Unnamed: 0") and frame.column(j).is_counting
            if is_named(name, _MAYBE_TEXT) and frame.column(j).is_prose():
                contents.columns[name] = contents.ids
        elif role == VECTORS:
            with naming("its vectors", Message(": pass {}", Option("ignore", name))):
                contents.views[name] = type(table)(stack_vectors(frame.column(j)), copy=False)
        elif role in ("labels", FREE_TEXT, *request.given.values()) and role != "ignored":
            contents.columns[name] = as_text(table.iloc[:, j])
        if role not in ("empty", VECTORS):
            contents.roles[name or f"column {j + 1}"] = role

    features = [j for j in free if j not in roles]
    contents.is_grouped = bool(groups)
    groups = groups or ({contents.name: features} if features else {})
    has_names = table.columns.dtype.kind != "i" if is_turned else contents.has_header
    views = {name: _as_view(frame, own, has_names) for name, own in groups.items()} | contents.views
    is_alone = len(views) == 1 and not contents.is_grouped
    contents.views = dict.fromkeys([contents.name], *views.values()) if is_alone else views
    _check_rows(table, contents)
    return contents


def _labels_by_file(
    frame: Frame, free: list[int], roles: dict[int, str], name: str, request: Request
) -> dict[int, str]:
    """Take a file's only column of data for labels, if it is words or `labels` names the file."""
    if "labels" in roles.values() or request.labels is False:
        if request.labels == name:
            request.found.add(name)
        return {}
    others = [j for j, role in roles.items() if role == "other labels"]
    if request.labels == name:
        if len(free + others) != 1:
            template = "it has {} columns: pass {} for one of them"
            raise ValueError(Message(template, len(free + others), Option("labels")))
        request.found.add(name)
        return dict.fromkeys(free + others, "labels")
    if (
        len(free) != 1
        or others
        or VECTORS in roles.values()
        or frame.names[free[0]] in request.features
    ):
        return {}
    column = frame.column(free[0])
    if column.kind in (TEXT, CATEGORIES) or (column.is_whole and is_named(name, LABELS)):
        return {free[0]: "labels" if request.labels is None else "other labels"}
    if request.labels is None and column.is_whole and not column.is_distinct:
        problem = f"{name!r} could be labels or a feature"
        request.refuse(problem, "", Option("labels", name), Option("labels", False))
    return {}


def _groups(names: dict[int, str], request: Request) -> dict[str, list[int]]:
    """Return the positions of the columns in each group that has some among `names`."""
    groups: dict[str, list[int]] = {}
    positions = {name: j for j, name in names.items()}
    for view, patterns in request.column_groups.items():
        for pattern in patterns:
            first, _, last = pattern.partition(":")
            if pattern in positions:
                own = [j for j, name in names.items() if name == pattern]
            elif first in positions and last in positions:
                own = [j for j in names if positions[first] <= j <= positions[last]]
            else:
                own = [j for j, name in names.items() if fnmatchcase(name, pattern)]
            if own:
                request.found.add(pattern)
                groups[view] = list(dict.fromkeys(groups.get(view, []) + own))
    return groups


def _as_view(frame: Frame, positions: list[int], has_names: bool) -> Any:
    """Return some columns as a DataFrame of floats and categories."""
    pandas = require("pandas", "io")
    worded = {j for j, column in frame.others.items() if column.kind != NUMBERS}
    numbers = frame.matrix([j for j in positions if j not in worded] if worded else positions)
    view = pandas.DataFrame(numbers.astype(np.result_type(numbers, "f4"), copy=False), copy=False)
    for k, j in enumerate(positions if worded else ()):
        if j in worded:
            column = frame.others[j]
            cells = [level_name(cell).strip() or None for cell in column.values]
            order = [level_name(level) for level in column.order] or None
            view.insert(k, f"{j}", pandas.Categorical(cells, order, ordered=bool(order)))
    view.columns = [frame.names[j] for j in positions] if has_names else range(len(positions))
    return view


def _check_rows(table: Any, contents: Contents) -> None:
    """Deal with the rows that are empty, that lack an ID, or that sum up the others."""
    if contents.ids is None:
        contents.blank = table.isna().all(axis=1).to_numpy() & (table.shape[1] > 1)
    elif not (has_id := contents.ids != "").all():
        if (filled := table[~has_id].dropna(how="all").index).size:
            place = f"{filled.name or 'column'} {filled[0]}"
            raise ValueError(f"{place} has no ID: add it, or remove the row")
        contents.ids = contents.ids[has_id]
        contents.views = {name: view[has_id] for name, view in contents.views.items()}
        contents.columns = {name: cells[has_id] for name, cells in contents.columns.items()}
    for view in contents.views.values():
        refuse_totals(view.iloc[:, :100].select_dtypes("number").to_numpy(), contents.ids)


def as_text(column: Any) -> np.ndarray:
    """Write a pandas column as a text file would have it: a day has no time, and NaN is blank."""
    shown = column.astype(str) if column.dtype.kind == "M" else column.astype(object)
    cells = np.where(column.isna(), "", shown)
    return np.array([unicodedata.normalize("NFC", str(cell).strip()) for cell in cells], object)
