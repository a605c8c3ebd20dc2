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
    unsettled,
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

    `columns` are the labels, the free text and whatever else is set aside. `roles` tells the user
    of all that is not a feature. `filled` marks the rows that are not empty in a table without IDs.
    """

    path: Path
    name: str
    part: str | None = None
    views: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    ids: Any = None
    has_arrays: bool = False
    has_header: bool = True
    has_row_numbers: bool = False
    is_grouped: bool = False
    roles: dict[str, str] = field(default_factory=dict)
    filled: Any = None

    @property
    def where(self) -> str:
        """The file and the part, for messages."""
        return str(self.path) if self.part is None else f"{self.path}[{self.part}]"

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each array, and the length of everything else."""
        parts = {IDS: self.ids, **self.columns, **self.views}
        return {
            f"{name!r} in {self.where}": part.shape[: 1 + self.has_arrays]
            for name, part in parts.items()
            if part is not None
        }

    def keep(self, rows: np.ndarray) -> None:
        """Keep only some rows of a table."""
        self.views = {name: x.iloc[rows].reset_index(drop=True) for name, x in self.views.items()}
        self.columns = {name: cells[rows] for name, cells in self.columns.items()}


def sort_table(table: Any, contents: Contents, request: Request) -> Contents:
    """Fill `contents` from a DataFrame whose index is the IDs, or if it has a name, the lines."""
    if request.as_written:
        return replace(contents, views={contents.name: table})
    if table.index.name is not None:
        table = arrange(table, request, contents.roles)
    has_names = contents.has_header
    if table.index.name is None:  # it has been turned
        request = replace(request, objects_in="columns")
        has_names = table.columns.dtype.kind != "i"
        if contents.has_header and request.ids is not False:
            contents.ids = as_text(table.index)
    frame = take_apart(table, request.gaps, request.decimal)
    columns = suspects(frame, request)
    roles = sort_columns(frame, columns, request, contents.ids is not None)
    roles |= _labels_by_file(frame, roles, contents.name, request)
    for j, role in other_features(frame.names, (), lambda j: frame.column(j).values).items():
        if frame.names[j] not in request.features:
            roles.setdefault(j, role)
    features = {j: name for j, name in enumerate(frame.names) if j not in roles}
    if groups := _groups(features, request):
        contents.is_grouped = True
        roles = dict.fromkeys(set(features).difference(*groups.values()), "in no group") | roles
    elif features:
        groups = {contents.name: list(features)}
    kept = {j: column for j, column in columns.items() if j not in roles}
    has_ids = contents.ids is not None or IDS in roles.values()
    check_features(frame, kept, request, has_ids, table.index)

    contents.views = {name: _as_view(frame, own, has_names) for name, own in groups.items()}
    for j, role in sorted((dict.fromkeys(frame.worded, CATEGORIES) | roles).items()):
        name = frame.names[j]
        if role == IDS:
            contents.ids = as_text(table.iloc[:, j])
            contents.has_row_numbers = name in ("", "Unnamed: 0") and frame.column(j).is_counting
            if is_named(name, _MAYBE_TEXT) and frame.column(j).is_prose():
                contents.columns[name] = contents.ids
        elif role == VECTORS:
            with naming("its vectors", Message(": pass {}", Option("ignore", name))):
                vectors = type(table)(stack_vectors(frame.column(j)), copy=False)
            is_alone = not groups and list(roles.values()).count(VECTORS) == 1
            contents.views[contents.name if is_alone else name] = vectors
        elif role in ("labels", FREE_TEXT, *request.given.values()) and role != "ignored":
            contents.columns[name] = as_text(table.iloc[:, j])
        if role not in ("empty", VECTORS):
            contents.roles[name or f"column {j + 1}"] = role
    _check_rows(table, contents)
    return contents


def _labels_by_file(
    frame: Frame, roles: dict[int, str], name: str, request: Request
) -> dict[int, str]:
    """Take a file's only column of data for labels, if it is words or `labels` names the file."""
    kinds = None, "labels", "other labels", VECTORS
    data = [j for j in range(len(frame.names)) if roles.get(j) in kinds]
    if len(data) != 1 or request.labels is False:
        return {}
    (j,) = data
    column = frame.column(j)
    if request.labels == name:
        request.found.add(name)
        return {j: "labels"}
    if j in roles or column.name in request.features:
        return {}
    if column.kind in (TEXT, CATEGORIES) or (column.is_whole and is_named(name, LABELS)):
        return {j: "labels" if request.labels is None else "other labels"}
    if request.labels is None and column.is_whole and not column.is_distinct:
        raise unsettled(f"{name!r} could be labels or a feature", labels=[name, False])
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
    worded = frame.worded
    numbers = frame.matrix(positions)
    view = pandas.DataFrame(numbers.astype(np.result_type(numbers, "f4"), copy=False), copy=False)
    for k, j in enumerate(positions):
        if j in worded:
            cells = [level_name(cell).strip() or None for cell in frame.others[j].values]
            order = list(map(level_name, frame.others[j].order))
            view.insert(k, str(j), pandas.Categorical(cells, order or None, bool(order)))
    view.columns = [frame.names[j] for j in positions] if has_names else range(len(positions))
    return view


def _check_rows(table: Any, contents: Contents) -> None:
    """Deal with the rows that are empty, that lack an ID, or that sum up the others."""
    if contents.ids is None:
        contents.filled = table.notna().any(axis=1).to_numpy() | (table.shape[1] == 1)
    elif not (has_id := contents.ids != "").all():
        for line in table[~has_id].dropna(how="all").index:
            raise ValueError(f"{table.index.name or 'column'} {line} has no ID: add or remove it")
        contents.ids = contents.ids[has_id]
        contents.keep(has_id)
    for view in contents.views.values():
        refuse_totals(view.iloc[:, :100].select_dtypes("number").to_numpy(), contents.ids)


def as_text(column: Any) -> np.ndarray:
    """Write a pandas column as a text file would have it: a day has no time, and NaN is blank."""
    shown = column.astype(str) if column.dtype.kind == "M" else column.astype(object)
    cells = np.where(column.isna(), "", shown)
    return np.array([unicodedata.normalize("NFC", str(cell).strip()) for cell in cells], object)
