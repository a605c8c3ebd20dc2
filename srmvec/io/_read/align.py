"""Bring the views, IDs and labels of several files into one order of objects."""

import re
import warnings
from typing import Any

import numpy as np

from ..._runtime import Message, Option, require
from ..._views import Table, join_tables
from .roles import Contents


def is_frame(view: Any) -> bool:
    """Whether a view came from a text file."""
    return hasattr(view, "iloc")


def drop_trailing_blanks(tables: list[Contents]) -> None:
    """Drop the empty rows that spreadsheets leave below tables without IDs.

    An empty row stays where another file has an object, which then lacks this view.
    """
    n = 0
    for table in tables:
        filled = [view.notna().any(axis=1) for view in table.views.values()]
        for mask in filled + [labels != "" for labels in table.labels.values()]:
            n = max(n, np.flatnonzero(mask).max(initial=-1) + 1)
        n = max(n, 0 if table.ids is None else len(table.ids))
    for table in tables:
        table.views = {name: view.iloc[:n] for name, view in table.views.items()}
        table.labels = {name: labels[:n] for name, labels in table.labels.items()}


def align(files: list[Contents]) -> np.ndarray | None:
    """Put the views and labels of all files in one order, in place, and return its IDs."""
    for file in files:
        _check_lengths([file])
    with_views = [file for file in files if file.views]
    with_ids = [file for file in with_views if file.ids is not None]
    with_ids = with_ids or [file for file in files if file.ids is not None]
    by_position = [
        file for file in files if file.ids is None or not all(map(is_frame, file.views.values()))
    ]
    if not with_ids:
        _check_lengths(files)
        return None
    ids = _join(with_ids)
    if by_position:
        if not all(ids.equals(_index(file)) for file in with_ids):
            raise ValueError(
                Message(
                    "{}: its rows can only be matched by position, but the files' IDs differ in"
                    " order or content: give every view an ID column ({})",
                    by_position[0].path,
                    Option("ids"),
                )
            )
        _check_lengths(by_position + with_ids)
    for file in files:
        own = ids if file.ids is None else _index(file)
        if file.ids is not None and not file.views:
            _join([*with_ids, file])
        rows = own.get_indexer(ids)
        file.views = {
            name: view.set_axis(own).reindex(ids) if is_frame(view) else view
            for name, view in file.views.items()
        }
        if not own.equals(ids):
            file.labels = {
                name: np.where(rows < 0, "", labels.astype(object)[rows])
                for name, labels in file.labels.items()
            }
    return ids.to_numpy()


def _index(file: Contents) -> Any:
    return require("pandas", "io").Index(np.asarray(file.ids).astype(str).tolist(), dtype=object)


def _check_lengths(files: list[Contents]) -> None:
    lengths = {}
    for file in files:
        for name, part in {"IDs": file.ids, **file.labels, **file.views}.items():
            if part is not None:
                lengths[f"{name!r} in {file.path}"] = part.shape[0]
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{where} has {n}" for where, n in lengths.items())
        raise ValueError(
            Message(
                "the numbers of objects differ ({}): check {} and {}, or give every file an"
                " ID column ({})",
                listed,
                Option("objects_in"),
                Option("header"),
                Option("ids"),
            )
        )


def _join(files: list[Contents]) -> Any:
    indexes = {str(file.path): _index(file) for file in files}
    if all(file.ids_are_row_numbers for file in files):
        _check_lengths(files)
    try:
        ids = join_tables({path: Table(None, index) for path, index in indexes.items()})
    except ValueError as error:
        raise ValueError(
            Message(
                "{} ({} and {} say where the IDs are)", error, Option("ids"), Option("objects_in")
            )
        ) from None
    if all(len(index) < len(ids) for index in indexes.values()):
        # Spreadsheets turn 007 into 7, which would make two objects of one.
        spellings: dict[str, str] = {}
        for key in ids:
            other = spellings.setdefault(re.sub(r"^0+|\.0$", "", key.casefold()), key)
            if other != key and not any(key in own and other in own for own in indexes.values()):
                warnings.warn(f"IDs {other!r} and {key!r} are read as two objects", stacklevel=4)
                break
    return ids


def merge_labels(files: list[Contents]) -> np.ndarray | None:
    """Return the one labelling that the aligned files agree on, with None where it is unknown."""
    found = [(name, file.path, labels) for file in files for name, labels in file.labels.items()]
    if not found:
        return None
    first, first_path, _ = found[0]
    merged = np.full(len(found[0][2]), None)
    for name, path, labels in found:
        values = _typed(labels)
        known, earlier = (np.not_equal(x, np.array(None)) for x in (values, merged))
        if (values != merged)[known & earlier].any():
            remedy = (
                Message("pass {} or {}", Option("labels", first), Option("labels", name))
                if name != first
                else Message("correct them, or pass {}", Option("ignore", name))
            )
            raise ValueError(
                Message(
                    "the labels {!r} in {} and {!r} in {} differ: {}",
                    first,
                    first_path,
                    name,
                    path,
                    remedy,
                )
            )
        merged[known] = values[known]
    return np.array(merged.tolist())


def _typed(labels: np.ndarray) -> np.ndarray:
    """Return labels as Python objects: None if missing, integers if all are written as such."""
    values = [None if label == "" or label != label else label for label in labels.tolist()]
    written = {label for label in values if label is not None}
    if all(re.fullmatch(r"(0|-?[1-9]\d*)(\.0+)?", str(label)) for label in written):
        values = [None if label is None else int(str(label).split(".")[0]) for label in values]
    elif all(re.fullmatch(r"-?\d\.\d+e\+\d+", str(label)) for label in written):  # from savetxt
        return _typed(np.array(values, dtype=float))
    return np.array(values, dtype=object)
