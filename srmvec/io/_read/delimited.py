"""Parse a CSV or TSV file into a table of numbers, its IDs and its labels."""

import csv
import re
import unicodedata
from array import array
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from ..._runtime import Message, Option, require
from .columns import Sample, has_header, is_counting, is_text, parse_number, sort_columns
from .roles import ROW_NUMBERS, Contents, Roles

_SAMPLE_ROWS = 200
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)

# Where a record stands in the file, as "line 3", and its fields.
Record = tuple[str, list[str]]


def read_delimited(
    path: Path, roles: Roles, *, header: bool | None, decimal: str, encoding: str, turn: bool
) -> Contents:
    """Read one table, whose objects are in columns if `turn`."""
    try:
        with path.open(encoding=encoding, newline="") as file:
            records = _rectangular(_split(file, decimal), decimal)
            if turn:
                columns = zip(*(fields for _, fields in records), strict=True)
                records = ((f"column {j}", list(fields)) for j, fields in enumerate(columns, 1))
            return _read_table(records, path, roles, header, decimal)
    except UnicodeError as error:
        raise ValueError(
            Message(
                "{}: not {} text: save it as UTF-8, or pass its encoding, such as {} or {}",
                path,
                encoding,
                Option("encoding", "cp1252"),
                Option("encoding", "utf-16"),
            )
        ) from error
    except ValueError as error:
        raise ValueError(Message("{}: {}", path, error)) from None


def _split(file: TextIO, decimal: str) -> Iterator[Record]:
    """Yield the records, split at the separator that splits most of the first lines."""
    first = list(islice(file, 20))
    if first and re.fullmatch(r"sep=.\s*", first[0]):  # a note to Excel
        first[0] = "\n"
    if any("\0" in line for line in first):
        raise ValueError(
            Message(
                "it holds NUL characters: it is damaged, or needs {}", Option("encoding", "utf-16")
            )
        )
    unquoted = re.sub(r'"[^"]*"', "", "".join(first)).splitlines()
    separator = max(
        "\t;,".replace(decimal, ""), key=lambda mark: sum(mark in line for line in unquoted)
    )
    reader = csv.reader(chain(first, file), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for fields in reader:
            # A lone "" is how pandas writes a missing value in a table of one column.
            is_spaces = reader.line_num <= len(first) and first[reader.line_num - 1].isspace()
            if len(fields) > 1 or (fields and not is_spaces):
                yield f"line {reader.line_num}", fields
    except csv.Error as error:
        raise ValueError(
            Message("line {} has broken quoting ({})", reader.line_num, error)
        ) from None


def _rectangular(records: Iterator[Record], decimal: str) -> Iterator[Record]:
    """Yield records of one width, or stop: padding a short one would hide a damaged file."""
    head = list(islice(records, _SAMPLE_ROWS))
    if not head:
        raise ValueError("the file is empty")
    (top, names), body = head[0], [fields for _, fields in head[1:]]
    if (
        len(names) > 1
        and {len(fields) for fields in body} == {len(names) + 1}
        and all(is_text(name, decimal) for name in names)
    ):
        # Either R left out the name of the row names, or only the data end in a separator.
        names.insert(0 if any(fields[-1].strip() for fields in body) else len(names), "")
    for place, fields in chain(head, records):
        if len(fields) == len(names):
            yield place, fields
        elif "".join(fields).strip():
            raise ValueError(
                Message(
                    "{} has {} field(s) but {} has {}: remove titles and notes, complete short "
                    "rows, and pass {} for decimal commas",
                    place,
                    len(fields),
                    top,
                    len(names),
                    Option("decimal", ","),
                )
            )


def _read_table(
    records: Iterator[Record], path: Path, roles: Roles, header: bool | None, decimal: str
) -> Contents:
    head = list(islice(records, _SAMPLE_ROWS))
    filled = [i for i, (_, fields) in enumerate(head) if "".join(fields).strip()]
    if not filled:
        raise ValueError("the file is empty")
    rows = [[field.strip() for field in head[i][1]] for i in filled]
    if len(rows) > 1 and _is_under_title(rows[0], rows[1], decimal):
        raise ValueError(
            f"{head[filled[0]][0]} stands above the column names: remove titles, and keep one "
            "row of names"
        )
    if header is None:
        header = has_header(rows, roles, decimal)
    names = rows.pop(0) if header else [str(j + 1) for j in range(len(rows[0]))]
    if not rows:
        raise ValueError("there are column names but no data")
    columns = zip(names, zip(*rows, strict=True), strict=True)
    samples = [Sample(name, cells, decimal) for name, cells in columns]
    id_column, label_columns, features = sort_columns(samples, path.stem, roles)

    numbers = array("d")
    texts: dict[int, list[str]] = {j: [] for j in (id_column, *label_columns) if j is not None}
    for place, fields in chain(head[filled[0] + 1 :] if header else head, records):
        if id_column is not None and not fields[id_column].strip():
            if "".join(fields).strip():
                raise ValueError(
                    f"{place} has no ID under {names[id_column]!r}: add it, or remove the row"
                )
            continue
        numbers.extend(_parse_row(fields, features, names, decimal, place))
        for j, cells in texts.items():
            cells.append(unicodedata.normalize("NFC", fields[j].strip()))

    contents = Contents(path)
    for j in label_columns:
        contents.labels[names[j] if header else path.stem] = np.array(texts[j], dtype=object)
    if id_column is not None:
        ids = texts[id_column]
        if _SUMMARY.fullmatch(ids[-1]):
            raise ValueError(f"the last row, {ids[-1]!r}, is a summary and no object: remove it")
        contents.ids = np.array(ids, dtype=object)
        contents.ids_are_row_numbers = names[id_column] in ROW_NUMBERS and is_counting(ids)
    if features:
        values = np.frombuffer(numbers).reshape(-1, len(features))
        _refuse_totals(values)
        kept = [names[j] for j in features] if header else None
        contents.views[path.stem] = require("pandas", "io").DataFrame(values, columns=kept)
    return contents


def _is_under_title(first: list[str], second: list[str], decimal: str) -> bool:
    """Whether the second row has more names than the first, and neither has a number."""
    names = [[cell for cell in row if cell] for row in (first, second)]
    return len(names[1]) > len(names[0]) and all(is_text(cell, decimal) for cell in chain(*names))


def _parse_row(
    fields: list[str], features: list[int], names: list[str], decimal: str, place: str
) -> list[float]:
    cells = [fields[j] for j in features]
    if decimal == "." and "_" not in "".join(cells):
        try:
            return list(map(float, cells))
        except ValueError:
            pass
    row = []
    for j, cell in zip(features, cells, strict=True):
        number = parse_number(cell, decimal)
        if number is None:
            name = names[j]
            remedy = (
                Message(
                    "pass {} if that is a decimal comma, and remove thousands separators",
                    Option("decimal", ","),
                )
                if decimal == "." and re.fullmatch(r"[-+\d\s.]*,[-+\d.,eE]+", cell)
                else Message(
                    "correct it (empty if unknown), or pass {}, {} or {}",
                    Option("ids", name),
                    Option("labels", name),
                    Option("ignore", name),
                )
            )
            raise ValueError(
                Message("{}: {!r} under {!r} is not a number: {}", place, cell[:40], name, remedy)
            )
        row.append(number)
    return row


def _refuse_totals(values: np.ndarray) -> None:
    """Refuse a last row that is the sum of those above, in more rows than chance would give."""
    if len(values) < 6 or not np.isfinite(values[-1]).any():
        return
    with np.errstate(all="ignore"):
        last, sums = values[-1], np.nansum(values[:-1], axis=0)
        agree = np.isclose(last, sums, rtol=1e-6, atol=0) | np.isnan(last)
    if agree.all() and (np.count_nonzero(values[:-1, np.isfinite(last)], axis=0) > 3).any():
        raise ValueError("the last row is the total of the others and no object: remove it")
