"""Bring the views, IDs and labels of several files into one order of objects."""

import re
from typing import Any

import numpy as np

from ..._input import LabelledSparse, Table, join_tables, locate, scatter_rows
from ..._utils import Message, Option, require
from .roles import Contents


def is_labelled(view: Any) -> bool:
    """Whether a view came from a table, so that it lies the right way and can be reordered."""
    return hasattr(view, "iloc") or isinstance(view, LabelledSparse)


def drop_blank_rows(files: list[Contents]) -> None:
    """Drop the empty rows that spreadsheets leave in and below tables without IDs.

    An empty row stays where another file has an object, which then lacks this view.
    """
    files = [file for file in files if file.views or file.labels or file.ids is not None]
    tables = [file for file in files if file.ids is None and _are_frames(file)]
    if not tables or not all(map(_are_frames, files)):
        return
    n = max(len(file.ids) if file.ids is not None else _count_to_last(file) for file in files)
    blanks = [np.zeros(n, bool) if file.blank is None else file.blank[:n] for file in files]
    lengths = [_length(file) for file in files]
    if min(lengths) >= n:
        blanks = [np.logical_and.reduce(blanks)] * len(files)
    for file, blank in zip(files, blanks, strict=True):
        if file in tables and (blank.any() or _length(file) > n):
            rows = np.flatnonzero(~blank[: _length(file)])
            file.views = {k: v.iloc[rows].reset_index(drop=True) for k, v in file.views.items()}
            file.labels = {name: labels[rows] for name, labels in file.labels.items()}
            if blank[: rows.max(initial=0)].any():
                file.roles["empty rows"] = "skipped"


def _are_frames(file: Contents) -> bool:
    return all(hasattr(view, "iloc") for view in file.views.values())


def _length(file: Contents) -> int:
    parts: list[Any] = [*file.views.values(), *file.labels.values(), file.ids]
    return len(parts[0])


def _count_to_last(file: Contents) -> int:
    filled = [view.notna().any(axis=1) for view in file.views.values()]
    filled += [labels.astype(object) != "" for labels in file.labels.values()]
    return max(np.flatnonzero(mask).max(initial=-1) + 1 for mask in filled)


def align(files: list[Contents]) -> np.ndarray | None:
    """Put the views and labels of all files in one order, in place, and return its IDs."""
    for file in files:
        _check_lengths([file])
    with_views = [file for file in files if file.views]
    with_ids = [file for file in with_views if file.ids is not None]
    with_ids = with_ids or [file for file in files if file.ids is not None]
    by_position = [
        file for file in files if file.ids is None or not all(map(is_labelled, file.views.values()))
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
                    by_position[0].where,
                    Option("ids"),
                )
            )
        _check_lengths(by_position + with_ids)
    for file in files:
        own = ids if file.ids is None else _index(file)
        if file.ids is not None and not file.views:
            _join([*with_ids, file])
        file.views = {name: _reindex(view, own, ids) for name, view in file.views.items()}
        if not own.equals(ids):
            rows = locate(ids.to_numpy(), own.to_numpy(), len(own))
            file.labels = {
                name: np.where(rows < 0, "", labels.astype(object)[rows])
                for name, labels in file.labels.items()
            }
    return ids.to_numpy()


def _reindex(view: Any, own: Any, ids: Any) -> Any:
    if isinstance(view, LabelledSparse):
        if not own.equals(ids):
            columns = view.columns
            view = LabelledSparse(
                scatter_rows(view, locate(own.to_numpy(), ids.to_numpy(), len(ids)), len(ids))
            )
            view.columns, view.absent = columns, ~ids.isin(own)
        view.index = ids
    elif is_labelled(view):
        view.index = own
        view = view if own.equals(ids) else view.reindex(ids)
    return view


def _index(file: Contents) -> Any:
    return require("pandas", "io").Index(np.asarray(file.ids).astype(str).tolist(), dtype=object)


def _check_lengths(files: list[Contents]) -> None:
    lengths = {}
    for file in files:
        for name, part in {"IDs": file.ids, **file.labels, **file.views}.items():
            if part is not None:
                lengths[f"{name!r} in {file.where}"] = part.shape[0]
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
    indexes = {file.where: _index(file) for file in files}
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
    return ids


def merge_labels(files: list[Contents]) -> np.ndarray | None:
    """Return the one labelling that the aligned files agree on, with None where it is unknown."""
    found = [(name, file.where, labels) for file in files for name, labels in file.labels.items()]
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
