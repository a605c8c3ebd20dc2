"""Read the views and the tables that the flags name, and line the tables up with the objects."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._describe import abundance, check_survival
from .._input import (
    GAPS,
    LABELS,
    Views,
    check_views,
    is_named,
    locate,
    missing_codes,
    parse_numbers,
    rows_of_objects,
)
from .._result import Clustering
from .._utils import listed
from ..io import load
from ..io._dataset import read_files, read_tables
from .flags import TABLE_FLAGS, VIEW_FLAGS, Arguments, as_cell, flag

Columns = dict[str, Any]

_OF_THE_FIT = ("batch", "covariates", "spatial")
_COLUMN_FLAGS = (*_OF_THE_FIT, "survival", "sample", "condition", "adjust_for")
_NEEDS = {
    "condition": ["sample"],
    "adjust_for": ["condition", "survival"],
    "reference": ["survival"],
}


class Study(NamedTuple):
    """What a command has read. A saved result has no views.

    `metadata` are compared with the clusters, `annotations` are further arguments of `cluster`,
    `notes` say what in the files was not read as a plain feature, and `saved` is any saved result.
    """

    views: Views | None
    metadata: Columns
    annotations: dict[str, Any]
    notes: list[str]
    saved: Any


def read_study(args: Arguments) -> Study:
    """Read the files. New objects' views get the names of those in the saved result."""
    saved = args.result and load(args.result, **args.given("max_bytes"))
    if not args.files:
        return Study(None, *_read_tables(args, {}, object_names(saved)), [], saved)
    reading = args.given(*TABLE_FLAGS, *VIEW_FLAGS)
    data = read_files(args.files, _fitted_columns(saved), aside=_named_columns(args), **reading)
    given = data.views
    if saved and saved.affinity.view_names:
        given = _as_fitted(given, args.views, saved.affinity.view_names)
    # Arrays carry neither their files' IDs nor their texts.
    texts = {name: column.to_numpy(object, na_value=None) for name, column in data.texts.items()}
    views = replace(
        check_views(given, fitting=args.command != "predict"), ids=data.ids, texts=texts
    )
    metadata, annotations = _read_tables(args, data._aside, object_names(views))
    if data.labels is not None:
        metadata.setdefault(args.labels or "labels", pd.Categorical(data.labels))
    return Study(
        views, metadata, annotations, [_roles(*each) for each in data.roles.items()], saved
    )


def _named_columns(args: Arguments) -> dict[str, str]:
    """Return each column that a flag names, and that is therefore no feature, with that flag."""
    given = args.given(*_COLUMN_FLAGS)
    return {column: name for name in given for column in np.atleast_1d(given[name]).tolist()}


def _fitted_columns(fitted: Clustering | None) -> set[str]:
    """Return the names of the fitted features, whose role a few new rows might not show."""
    views = fitted.affinity._given_views if fitted else ()
    names = {name for view in views if view.columns is not None for name in view.columns.tolist()}
    return names | {name.partition("=")[0] for name in names}


def _as_fitted(
    views: dict[str, Any], names: list[str] | None, fitted: tuple[str, ...]
) -> dict[str, Any]:
    if names is None:
        names = list(fitted if len(views) == len(fitted) == 1 else views)
    if not len(names) == len(set(names) & set(fitted)) == len(views):
        raise ValueError(
            f"the files hold the views {list(views)}, and the result has {list(fitted)}: pass "
            "--views with the result's name for each of the first, in order"
        )
    named = dict(zip(names, views.values(), strict=True))
    return {name: named.get(name) for name in fitted}


def _roles(file: str, roles: dict[str, str]) -> str:
    parts = [
        f"{listed((name for name in roles if roles[name] == role), 20)} ({role})"
        for role in dict.fromkeys(roles.values())
    ]
    return f"In {file}: {'; '.join(parts)}"


def _read_tables(args: Arguments, aside: Columns, objects: Any) -> tuple[Columns, dict[str, Any]]:
    """Return the metadata, with the columns that the views' files set `aside`; and annotations."""
    cells = aside | (_matched_table(args, args.metadata, objects) if args.metadata else {})
    for name, option in _named_columns(args).items():
        if name not in cells:
            others = f": there are {listed(cells, 20)}" if cells else ""
            raise ValueError(f"{flag(option)} names {name!r}, which is a column of no file{others}")
    as_text = {*(args.batch or ()), args.sample}  # in which "01" and "1" differ
    metadata = {
        name: own if name in as_text else _as_numbers(own, args.decimal)
        for name, own in cells.items()
    }
    _check_analyses(args, metadata, len(objects))
    annotations: dict[str, Any] = {
        option: {name: metadata[name] for name in names}
        for option, names in args.given(*_OF_THE_FIT).items()
    }
    if args.links:
        annotations["links"] = _read_links(args, objects)
    if args.known:
        annotations["known"] = _read_known(args, objects)
    return metadata, annotations


def _check_analyses(args: Arguments, metadata: Columns, n: int) -> None:
    """Refuse, before the fit, an analysis that no clusters would allow."""
    for name, needs in _NEEDS.items():
        if args.given(name) and not args.given(*needs):
            raise ValueError(f"{flag(name)} needs {' or '.join(map(flag, needs))}")
    if args.survival:
        check_survival(*(pd.Series(metadata[name], name=name) for name in args.survival))
    if args.condition:
        any_labels = np.random.default_rng(0).integers(2, size=n)
        abundance(any_labels, metadata, **args.given("sample", "condition", "adjust_for"))


def cluster_named(result: Clustering, text: str) -> Any:
    """Read a cluster as the summary calls it: by its name, or else by its number."""
    text = text.strip()
    names = {str(name): name for name in result.cluster_names if name is not None}
    return names.get(text, int(text) if text.isdecimal() else text)


def object_names(source: Any) -> Any:
    """Name the objects of views or of a result as text, in an index called "id" or "row"."""
    if source.ids is not None:
        return pd.Index(map(str, source.ids), object, name="id")
    n = len(source.present if isinstance(source, Views) else source.labels)
    return pd.Index(map(str, range(n)), object, name="row")


def rows_named(cells: Any, objects: Any) -> np.ndarray:
    """Return the object that each cell names, as the assignments do or as its ID is; or -1."""
    return locate(_unescaped(cells, objects), objects, len(objects))


def _unescaped(cells: Any, objects: Any) -> np.ndarray:
    originals = {as_cell(name): name for name in objects if as_cell(name) not in objects}
    return np.array([originals.get(cell, cell) for cell in cells], dtype=object)


def _read_known(args: Arguments, objects: Any) -> list[str | None]:
    columns = _matched_table(args, args.known, objects, labels_only=True)
    labels, *others = columns.values()
    if others:
        raise ValueError(
            f"{args.known}: --known takes one column of labels, and this has {list(columns)}: "
            "remove the others, or name the right one 'label'"
        )
    if not any(labels):
        raise ValueError(f"{args.known}: every label is blank")
    return labels.tolist()


def _read_links(args: Arguments, objects: Any) -> Any:
    table = read_tables(args.links, **args.given("decimal", "encoding", "max_bytes"))[0]
    if (rows_named(table.columns[:2], objects) >= 0).all():
        raise ValueError(f"{args.links}: its first row must name the columns")
    return table.assign(
        **{name: _as_numbers(table[name], args.decimal) for name in table.columns[2:]}
    )


def _matched_table(args: Arguments, path: Path, objects: Any, labels_only: bool = False) -> Columns:
    """Return a file's columns as text, or None, in the objects' order.

    Metadata may describe other objects too, but a label that names no object is a mistake.
    """
    blanks = GAPS | missing_codes(args.missing)[0]
    columns: Columns = {}
    for sheet in read_tables(path, **args.given("decimal", "encoding", "max_bytes")):
        table = _indexed_by_object(sheet, path, objects)
        keys = _unescaped(table.index.astype(str), objects)
        rows = rows_of_objects(keys, len(keys), objects.to_numpy(), len(objects), str(path))
        wanted = [name for name in table if labels_only and is_named(name, LABELS)]
        for name in wanted or table:
            cells = np.where(table[name].str.lower().isin(blanks), None, table[name])
            if labels_only and (lost := np.setdiff1d(np.flatnonzero(cells), rows)).size:
                raise ValueError(f"{path}: labelled IDs name no object, such as {keys[lost[0]]!r}")
            if name or any(cells):
                columns.setdefault(name, np.append(cells, [None])[rows])
    if not columns:
        raise ValueError(f"{path}: it must be a table with named columns, beside any IDs")
    return columns


def _indexed_by_object(table: Any, path: Path, objects: Any) -> Any:
    """Index a table by the column that names the most objects, or by its rows."""
    if objects.name == "row":
        if "row" in table:
            return table.set_index("row")
        if len(table) != len(objects):
            raise ValueError(
                f"{path}: it has {len(table)} rows for {len(objects)} objects, which have no IDs: "
                "give a row for each, or a column 'row' that counts from 0"
            )
        return table
    counts = {name: (rows_named(table[name].unique(), objects) >= 0).sum() for name in table}
    name = max(counts, key=counts.__getitem__)
    if not counts[name]:
        raise ValueError(f"{path}: no column holds the objects' IDs, such as {objects[0]!r}")
    if rows_named([name], objects)[0] >= 0 and name not in set(table[name]):
        raise ValueError(f"{path}: its first row must name the columns")
    return table.set_index(name)


def _as_numbers(cells: np.ndarray, decimal: str | None) -> np.ndarray:
    """Return a column as numbers if all of its cells are numbers, or else as it is."""
    numbers, are_words = parse_numbers(cells, decimal or ".")
    return cells if are_words.any() else numbers
