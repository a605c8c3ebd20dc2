"""Find the table in a text file, and cut it into records of one width."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import NamedTuple, TextIO

from ..._utils import Message, Option
from .cells import is_text
from .header import MARKS, count_notes, is_remark
from .roles import Request

_QUOTED = re.compile(r'"[^"]*"')
_MAY_BE_NOTE = re.compile(r"[!\n]|#\D")
_GCT = re.compile(r"#1\.[23]\s+\d+\t\d+(?:\t(\d+)\t(\d+))?\s*$")  # its version and its sizes


class Record(NamedTuple):
    """A row of a table as text, the line on which it begins, and whether its cells are empty."""

    line: int
    text: str
    is_blank: bool


class Shape(NamedTuple):
    """A table's separator and width, the lines above it, and its header if that was mended.

    `described` is how many columns describe a GCT file's features, and how many rows its samples.
    """

    sep: str
    width: int
    n_above: int
    names: str | None
    is_small: bool
    described: tuple[int, int] | None
    decimal: str

    def split(self, text: str) -> list[str]:
        """Return the cells of a record."""
        fields = next(csv.reader([text], delimiter=self.sep, skipinitialspace=True))
        return [field.strip() for field in fields]


@contextmanager
def long_fields() -> Iterator[None]:
    """Lift the csv module's limit on a field, which MaxQuant's lists of peptides exceed."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def find_table(source: Callable[[], TextIO], request: Request, roles: dict[str, str]) -> Shape:
    """Work out the table's shape from the first lines, and say in `roles` what is skipped."""
    with source() as file:
        lines, is_small = _first_lines(file)
    described = None
    if gct := _GCT.match("".join(lines[:2])):
        described = int(gct[1] or 1), int(gct[2] or 0)
        lines[:2] = "\n", "\n"
    lines = ["\n" if re.fullmatch(r"sep=.\s*", line) else line for line in lines]  # Excel's
    sep = _separator([line for line in lines if line.strip()], request.decimal)
    lines = [" ".join(line.split()) + "\n" for line in lines] if sep == " " else lines
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    cells = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    starts = [end for (end, _), (_, row) in zip([(0, []), *cells], cells, strict=False) if any(row)]
    if not (rows := [row for _, row in cells if any(row)]):
        raise ValueError("the file is empty")
    widths = Counter(len(row) for row in [row for row in rows if row[0][:1] not in MARKS] or rows)
    width = max(widths, key=lambda each: (widths[each], each))
    n_notes, is_commented = count_notes(rows, width, sep, request)
    roles |= {f"line {start + 1}": "skipped" for start in starts[:n_notes]}

    top, first = rows[n_notes], starts[n_notes]
    names = lines[first].removeprefix("# " * (sep == " ")) if is_commented else None
    is_short = len(top) == width - 1 and (width > 2 or '"' in lines[first] or sep in " \t")
    if (
        is_short
        and not is_commented
        and all(is_text(c, request.decimal) or '"' in lines[first] for c in top)
    ):
        # Either R left out the name of the row names, or only the data end in a separator.
        is_from_r = any(row[-1] for row in rows[n_notes + 1 :])
        names = f'""{sep}{lines[first]}' if is_from_r else f"{lines[first].rstrip()}{sep}\n"
    n_above = first if n_notes or names or lines[0] == "\n" else 0
    return Shape(sep, width, n_above, names, is_small, described, request.decimal)


def _first_lines(file: TextIO) -> tuple[list[str], bool]:
    """Return the notes at the top and up to 200 more lines, and whether the file is small."""
    notes = []
    while _MAY_BE_NOTE.match(line := file.readline()):
        is_open = line.count('"') % 2  # such a quote would swallow the lines below
        notes.append(line.replace('"', "") if is_open else line)
    lines, rest = [line, *file.readlines(2**22)], list(islice(file, 3))
    return notes + [line for line in lines + rest if line][:200], not rest


def _separator(lines: list[str], decimal: str) -> str:
    """Return the mark that is in most lines, or a space if that gives a table of numbers."""
    lines = _QUOTED.sub("_", "".join([x for x in lines if x[0] not in MARKS] or lines)).splitlines()
    marks = {mark: sum(mark in line for line in lines) for mark in "\t;,".replace(decimal, "")}
    sep, last = max(marks, key=marks.__getitem__), [line.split() for line in lines[-18:]]
    last = last[len(last) // 2 :]
    if 2 * marks[sep] > len(lines) or len({len(row) for row in last}) != 1 or len(last[0]) < 2:
        return sep
    # One column of "John Smith" or of "type 1" is no table.
    words = [row[0] for row in last if row[0] != "_" and is_text(row[0], decimal)]
    is_data = all(any(cell == "_" or not is_text(cell, decimal) for cell in row) for row in last)
    return " " if is_data and len(set(words)) == len(words) else sep


def _is_comment(line: str, sep: str, fits: bool) -> bool:
    if line.startswith("#q2:"):  # QIIME 2 states the columns' types below their names
        return True
    if fits:  # a spreadsheet pads a comment with empty cells
        return line[:2] == "# " and not line.partition(sep)[2].strip(f"{sep}\n")
    is_plain = line[1:2] in f" #{sep}" or sep == " " or sep not in line
    return line[0] == "!" or (line[0] == "#" and (is_plain or line[1].isalpha()))


def records(source: Callable[[], TextIO], shape: Shape) -> Iterator[Record]:
    """Yield the table's records, without the notes below it that are as wide as it is."""
    held: list[Record] = []
    n_unmarked = 0
    for record in _records(source, shape):
        is_marked = record.text.startswith(MARKS)
        if is_marked and is_remark(shape.split(record.text), shape.width, shape.decimal):
            held.append(record)
        elif held and record.is_blank:
            continue
        else:
            yield from [*held, record]
            held, n_unmarked = [], n_unmarked + 1
    if n_unmarked < 2:  # then the marks are a part of the IDs
        yield from held


def _records(source: Callable[[], TextIO], shape: Shape) -> Iterator[Record]:
    """Yield records of one width, or stop: pandas pads a short one, which would hide damage."""
    sep, width, mended = shape.sep, shape.width, shape.names
    with source() as file:
        lines = islice(enumerate(file, 1), shape.n_above, None)
        for number, line in lines:
            line, mended = mended or (" ".join(line.split()) + "\n" if sep == " " else line), None
            fits = _QUOTED.sub("", line).count(sep) == width - 1 and line.count('"') % 2 == 0
            if _is_comment(line, sep, fits) or (line.isspace() and sep not in line):
                continue
            if "\0" in line:
                raise UnicodeError
            if not fits:
                more = chain([line], (line for _, line in lines))
                try:
                    cells = next(
                        csv.reader(more, delimiter=sep, skipinitialspace=True, strict=True)
                    )
                except csv.Error as error:
                    raise ValueError(f"line {number} has broken quoting ({error})") from None
                if len(cells) != width and "".join(cells).strip():
                    problem = f"line {number} has {len(cells)} field(s) but most have {width}"
                    remedy = "remove notes, complete short rows, and pass {} for decimal commas"
                    raise ValueError(Message(f"{problem}: {remedy}", Option("decimal", ",")))
                if len(cells) != width:
                    continue
                line = sep.join('"{}"'.format(cell.replace('"', '""')) for cell in cells) + "\n"
            yield Record(number, line, not line.lstrip(f'{sep}" \n'))
