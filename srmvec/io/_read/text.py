"""Have pandas parse a table of text in batches, once its top has given each column a role."""

import io
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TextIO

import numpy as np

from ..._runtime import require
from .cells import MISSING, Sample, to_numbers
from .columns import FEATURE, sort_columns
from .header import has_header
from .records import Record, Shape, find_table, records
from .roles import Contents, Request
from .table import Parsed, fill_table

_BATCH_CELLS, _BATCH_CHARACTERS = 2**21, 2**25
_NA = [*MISSING, *map(str.upper, MISSING), "NaN", "None"]


def read_text(source: Callable[[], TextIO], table: Contents, request: Request) -> Contents:
    """Fill `table` from the text that each call of `source` opens."""
    turn, shape = request.objects_in == "columns", find_table(source, request, table.roles)
    filled = (each for each in records(source, shape) if not each.is_blank)
    rows: list[Sequence[str]]
    if turn:
        starts = (shape.split(each.text[:4000])[:40] for each in filled)
        rows = [row for row in zip(*starts, strict=False) if any(row)]
    else:
        n_sampled = np.clip(2**18 // shape.width, 21, 200)
        rows = [shape.split(each.text) for each in islice(filled, n_sampled)]
    header = has_header(rows, request, shape.names is not None)
    names = list(rows.pop(0)) if header else [str(j + 1) for j in range(len(rows[0]))]
    if not rows:
        raise ValueError("there are column names but no data")
    cells = zip(names, zip(*rows, strict=True), strict=True)
    roles = sort_columns([Sample(*each, request.decimal) for each in cells], table, request)
    parsed = Parsed(names, header, roles, {j: [] for j, r in enumerate(roles) if r != FEATURE})

    body = records(source, shape)
    if turn:
        body, parsed.numbers = (
            _feature_rows(body, shape, parsed),
            np.empty((0, shape.width - header)),
        )
    elif header:
        next(each for each in body if not each.is_blank)
    for batch in _batches(body, shape.width):
        texts: dict[int, list[str]] = ({0: []} if header else {}) if turn else parsed.texts
        parsed.extend(_parse(batch, shape, texts, [] if turn else names, request.decimal))
        parsed.places += [each.line for each in batch]
        parsed.blank += [each.is_blank and shape.width > 1 for each in batch]
    return fill_table(table, parsed.turned() if turn else parsed)


def _feature_rows(body: Iterator[Record], shape: Shape, parsed: Parsed) -> Iterator[Record]:
    for j, record in enumerate(each for each in body if not each.is_blank):
        if j in parsed.texts:
            parsed.texts[j] = shape.split(record.text)[parsed.header :]
        else:
            yield record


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
    batch: list[Record], shape: Shape, texts: dict[int, list[str]], names: list[str], decimal: str
) -> np.ndarray:
    """Add the batch's cells to the columns in `texts`, and return the others as numbers."""
    pandas = require("pandas", "io")
    # Before pandas 3.1, getting the last bit right is an option, and doubles the time.
    is_old = np.lib.NumpyVersion(pandas.__version__) < "3.1.0"
    frame = pandas.read_csv(
        io.BytesIO(b"".join(each.text.encode() for each in batch)),
        **{"sep": shape.sep, "decimal": decimal, "header": None, "skipinitialspace": True},
        **{"na_values": _NA, "keep_default_na": False, "skip_blank_lines": False},
        names=range(shape.width),
        low_memory=False,
        converters=dict.fromkeys(texts, "'{}".format),  # or pandas 3 would lose an ID "NA"
        **({"float_precision": "round_trip"} if is_old and shape.is_small else {}),
    )
    for j, cells in texts.items():
        cells += [cell[1:].strip() for cell in frame.pop(j)]
    for j, dtype in frame.dtypes.items():
        if dtype.kind == "O":
            frame[j] = to_numbers(
                frame[j].fillna("").map(str),
                decimal,
                lambda i: f"line {batch[i].line}",
                lambda i: names[j] if names else shape.split(batch[i].text)[0],  # noqa: B023
            )
    return frame.to_numpy(float)
