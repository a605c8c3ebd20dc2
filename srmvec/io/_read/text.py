"""Have pandas parse a table of text in batches, once its top has given each column a role."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TextIO

import numpy as np

from ..._utils import Message, require, warn
from .cells import MISSING, Sample, to_numbers
from .columns import FEATURE, sort_columns
from .header import has_header
from .records import Record, Shape, find_table, records
from .roles import Contents, Request
from .table import Parsed, fill_table, refuse_totals
from .turned import names_features, orientation_hint, sample_columns

_BATCH_CELLS, _BATCH_CHARACTERS = 2**21, 2**25
_TURNED_SAMPLE = 40  # objects
_NA = [*MISSING, *map(str.upper, MISSING), "NaN", "None"]


def read_text(source: Callable[[], TextIO], table: Contents, request: Request) -> Contents:
    """Fill `table` from the text that each call of `source` opens."""
    shape = find_table(source, request, table.roles)

    def filled() -> Iterator[Record]:
        return (each for each in records(source, shape) if not each.is_blank)

    n_sampled = np.clip(2**18 // shape.width, 21, 200)
    top = [shape.split(each.text) for each in islice(filled(), n_sampled)]
    if request.objects_in == "columns" or (shape.described and request.objects_in is None):
        return _read_turned(filled, shape, top, table, replace(request, objects_in="columns"))

    header, columns = _columns(top, shape, request)
    hint = orientation_hint(columns) if request.objects_in is None else None
    try:
        parsed = _with_roles(header, columns, table, request)
        body = records(source, shape)
        if header:
            next(each for each in body if not each.is_blank)
        for batch in _batches(body, shape.width):
            parsed.extend(
                _parse(batch, shape, dict(enumerate(parsed.names)), parsed.texts, request)
            )
            parsed.places += [each.line for each in batch]
            parsed.blank += [each.is_blank and shape.width > 1 for each in batch]
        fill_table(table, parsed, request)
    except ValueError as error:
        if hint is None or isinstance(error, UnicodeError):
            raise
        raise ValueError(Message("{} (as it is, {})", hint, error)) from None
    if hint:
        warn(Message("{}: {}", table.where, hint))
    return table


def _read_turned(
    filled: Callable[[], Iterator[Record]],
    shape: Shape,
    top: list[list[str]],
    table: Contents,
    request: Request,
) -> Contents:
    """Read a table that has a line for each feature, and a column for each object."""
    if shape.described:
        n_columns, n_rows = shape.described
        names = [*top[0][1 : 1 + n_columns], *(row[0] for row in top[1 : 1 + n_rows])]
        request = replace(request, ignore=(*request.ignore, *names))
    corner = top[0][0]
    if request.ids is None and names_features(corner) and not request.names(corner):
        request = replace(request, ids=corner)  # samples may be called 101.1 and 101.2
    kept = [0, *sample_columns(top[0], top[1:], table, request)]

    # Roles are judged on the first objects. Only so much of each line is split.
    first, lines, starts = kept[:_TURNED_SAMPLE], [], []
    for record in filled():
        fields = record.text.split(shape.sep, first[-1] + 200)[: first[-1] + 200]
        cells = shape.split(shape.sep.join(fields))
        starts.append([cells[j] for j in first if j < len(cells)])
        lines.append(record.line)
    rows = [row for row in zip(*starts, strict=False) if any(row)]
    header, columns = _columns(rows, shape, request)
    for column, line in zip(columns[1:], lines[1:], strict=True):
        column.name = column.name or f"line {line}"
    parsed = _with_roles(header, columns, table, request)

    objects = kept[header:]
    titles = {j: top[0][j] if 0 in parsed.texts else f"column {j + 1}" for j in objects}
    parsed.numbers = np.empty((0, len(objects)))

    def feature_rows() -> Iterator[Record]:
        for i, record in enumerate(filled()):
            if i in parsed.texts:
                cells = shape.split(record.text)
                parsed.texts[i] = [cells[j] for j in objects]
            else:
                yield record

    for batch in _batches(feature_rows(), shape.width):
        parsed.extend(_parse(batch, shape, titles, {}, request))
    refuse_totals(parsed.numbers[:, :100])
    return fill_table(table, parsed.turned([j + 1 for j in objects]), request)


def _columns(
    rows: Sequence[Sequence[str]], shape: Shape, request: Request
) -> tuple[bool, list[Sample]]:
    """Return whether the first row holds names, and the top of each column."""
    blanked = [request.blanked(row) for row in rows]
    header = has_header(blanked, request, shape.names is not None)
    names = rows[0] if header else [str(j + 1) for j in range(len(rows[0]))]
    if len(rows) == header:
        raise ValueError("there are column names but no data")
    cells = zip(names, zip(*blanked[header:], strict=True), strict=True)
    return header, [Sample(*each, request.decimal) for each in cells]


def _with_roles(header: bool, columns: list[Sample], table: Contents, request: Request) -> Parsed:
    roles = sort_columns(columns, table, request)
    texts: dict[int, list[str]] = {j: [] for j, role in enumerate(roles) if role != FEATURE}
    return Parsed([column.name for column in columns], header, roles, texts)


def _batches(body: Iterator[Record], width: int) -> Iterator[list[Record]]:
    batch, characters = [], 0
    for record in body:
        batch.append(record)
        characters += len(record.text)
        if characters > _BATCH_CHARACTERS or len(batch) * width > _BATCH_CELLS:
            yield batch
            batch, characters = [], 0
    yield from [batch] if batch else []


def _parse(
    batch: list[Record],
    shape: Shape,
    names: dict[int, str],
    texts: dict[int, list[str]],
    request: Request,
) -> np.ndarray:
    """Of the columns in `names`, add those in `texts` to it, and return the others as numbers."""
    pandas = require("pandas", "io")
    # Before pandas 3.1, getting the last bit right is an option, and doubles the time.
    is_old = np.lib.NumpyVersion(pandas.__version__) < "3.1.0"
    frame = pandas.read_csv(
        io.BytesIO(b"".join(each.text.encode() for each in batch)),
        **{"sep": shape.sep, "decimal": shape.decimal, "header": None, "skipinitialspace": True},
        **{"na_values": _NA, "keep_default_na": False, "skip_blank_lines": False},
        names=range(shape.width),
        usecols=list(names),
        low_memory=False,
        converters=dict.fromkeys(texts, "'{}".format),  # or pandas 3 would lose an ID "NA"
        **({"float_precision": "round_trip"} if is_old and shape.is_small else {}),
    )
    for j, cells in texts.items():
        cells += [cell[1:].strip() for cell in frame.pop(j)]

    def place(i: int) -> tuple[str, str | None]:
        feature = shape.split(batch[i].text)[0] if request.objects_in == "columns" else None
        return f"line {batch[i].line}", feature

    for j, dtype in frame.dtypes.items():
        if dtype.kind == "O":
            cells = request.blanked(frame[j].fillna("").map(str))
            frame[j] = to_numbers(cells, shape.decimal, names[j], place)
    return frame.to_numpy(float)
