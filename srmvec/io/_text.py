"""Read a table of text, a workbook or a Parquet file.

A reader only finds the table among titles and notes, and hands it to `sort_table` as a DataFrame
that is indexed by the number of each line, for messages.
"""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, takewhile, tee
from pathlib import Path
from statistics import mode
from typing import Any, TextIO

import numpy as np
import pandas as pd

from .._input import (
    GAPS,
    ID,
    IDS,
    LABELS,
    MAYBE_ID,
    is_named,
    is_whole,
    naming,
    parse_numbers,
    turn,
    unsettled,
)
from .._utils import Message, Option, require
from ._limits import RefusedError, measured, plain_name, reporting_damage
from ._tables import Contents, Request, sort_table

# Notes above a table, with the line in which Excel names the separator, and notes below it.
# "#1" may be an ID, as may "#A1" if a number follows; and "#N/A" is a gap.
_NAME_AND_NUMBER = r'[^\s,;]+[,;\t] ?"?[-+]?\.?\d[\d.,eE+-]*"?([,;\t]|\s*$)'
_ABOVE = re.compile(rf"!|#(?!\d|N/A|{_NAME_AND_NUMBER})|sep=|\s*$")
_BELOW = re.compile(r"!|#( |#|$)")
_QUOTED = re.compile(r'"[^"]*"')
_GCT = re.compile(r"#1\.[23]\s+(\d+)\s+(\d+)(?:\s+(\d+)\s+(\d+))?\s*$")  # its version and sizes
_EMPTY = re.compile(r'[\s;,"]*$')
_NA = [*GAPS, *map(str.upper, GAPS), "NaN"]
_ROWS_JUDGED = 60
_COLUMNS_JUDGED = 200
_LONGEST_NAME = 1000  # characters
_CHUNK_CELLS = 2**20
_CHUNK_ROWS = 2**13  # which keeps a narrow table in the cache
_SMALL = 2**22  # bytes


def read_text(path: Path, request: Request) -> Iterator[Contents]:
    """Yield the one table of a text file, which may be compressed."""
    contents = Contents(path, plain_name(path).stem)
    with measured(path, request.budget) as stream:
        before = csv.field_size_limit(2**31 - 1)  # which MaxQuant's lists of peptides exceed
        try:
            file = io.TextIOWrapper(stream, request.encoding)
            sizes = _GCT.match(file.readline() + file.readline())
            table = (
                _gct(file, sizes, contents, request) if sizes else _table(file, contents, request)
            )
        except (UnicodeError, LookupError):
            template = "it is damaged, or {} is not its encoding"
            problem = Message(template, Option("encoding", request.encoding))
            raise unsettled(problem, encoding=["utf-8", "cp1252", "utf-16"]) from None
        finally:
            csv.field_size_limit(before)
    yield sort_table(table, contents, request)


def _gct(file: TextIO, sizes: re.Match[str], contents: Contents, request: Request) -> Any:
    """Read a GCT file, which declares how many of its rows and columns are descriptions."""
    declared = int(sizes[1]), int(sizes[2])
    first = 1 + int(sizes[3] or 1)
    names = _cells(file.readline(), "\t")
    width = len(names) - (not names[-1])  # the rows, and the names too, may end in a tab
    names += [""] * (len(_cells(file.readline(), "\t")) - len(names))
    table = _body(file, "\t", names, 3 + int(sizes[4] or 0), request).dropna(how="all")
    if (found := (len(table), width - first)) != declared:
        raise ValueError(
            f"it declares {declared[0]} features and {declared[1]} samples, but holds {found}: "
            "it may have been cut short"
        )
    turned = turn(table, range(first, width), request, contents.roles)
    return turned.T if request.objects_in == "rows" else turned


def _table(file: TextIO, contents: Contents, request: Request) -> Any:
    """Return the table in a text, without the titles and notes around it."""
    file.seek(0)
    sep = _separator(islice(filter(_is_plain, file), _ROWS_JUDGED), request.decimal)
    plain = ((number, line) for number, line, _ in _records(file, sep) if _is_plain(line))
    top = dict(islice(plain, _ROWS_JUDGED))
    notes = list(takewhile(_ABOVE.match, (line for _, line, _ in _records(file, sep))))
    n_above, names, contents.has_header = _find_header(top, notes, sep, request)
    titles = {f"line {number}": "skipped" for number in top if number < n_above}
    contents.roles |= titles
    table = _body(file, sep, names, n_above, request)
    # Below several rows of names, pandas gives the name of the index a row of its own.
    is_index_name = titles and not names[0] and len(names) > 2 and table.iloc[0].count() == 1
    return table.iloc[1:] if is_index_name else table


def _is_plain(line: str) -> bool:
    """Whether a line is neither empty nor marked as a note."""
    return not (_EMPTY.match(line) or _ABOVE.match(line))


def _separator(lines: Iterable[str], decimal: str) -> str:
    """Return the mark that is in most lines, or a space if that gives a table of numbers."""
    top = [_QUOTED.sub("0", line) for line in lines]
    if not top:
        raise ValueError("it is empty, but for any notes that begin with # or !")
    marks = {mark: sum(mark in line for line in top) for mark in "\t;,".replace(decimal, "")}
    sep = max(marks, key=marks.__getitem__)
    last = [line.split()[:_COLUMNS_JUDGED] for line in top[len(top) // 2 :]]
    if 2 * marks[sep] > len(top) or len(set(map(len, last))) > 1 or len(last[0]) < 2:
        return sep
    # One column of "John Smith" or of "type 1" is no table.
    are_words = parse_numbers(last, decimal)[1]
    names = np.array(last)[are_words[:, 0], 0]
    return sep if are_words.all(axis=1).any() or len(set(names)) < len(names) else " "


def _records(file: TextIO, sep: str) -> Iterator[tuple[int, str, int]]:
    """Yield each record, which quotes may carry over several lines, with its line and its width."""
    file.seek(0)
    numbered = enumerate(file, 1)
    for number, line in numbered:
        if "\0" in line:  # as UTF-16 has, and pandas would cut the cell short
            raise UnicodeError
        if sep == " ":
            line = " ".join(line.split()) + "\n"
        bare = _QUOTED.sub("", line) if '"' in line else line
        if '"' in bare and not _ABOVE.match(line):
            ahead, behind = tee(chain([line], (later for _, later in numbered)))
            reader = csv.reader(ahead, delimiter=sep, skipinitialspace=True, strict=True)
            try:
                bare = sep * (len(next(reader)) - 1)
            except csv.Error as error:
                raise ValueError(f"line {number} has broken quoting ({error})") from None
            line = "".join(islice(behind, reader.line_num))
        yield number, line, bare.count(sep) + 1


def _cells(line: str, sep: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=sep, skipinitialspace=True))
    return [cell.strip()[:_LONGEST_NAME] for cell in cells]


def _body(file: TextIO, sep: str, names: list[str], n_above: int, request: Request) -> Any:
    """Return the rows of data, which begin below `n_above` lines."""
    # QIIME 2 states the columns' types, and a spreadsheet pads a note with empty cells.
    # An empty row may keep the place of an object, but it is no feature.
    empty = rf'[{sep}" ]*$' if request.objects_in == "columns" else " *$"
    padded = re.compile(rf"#q2:|# [^{sep}]*{sep}+$|{empty}")
    ragged = re.compile(rf'!|#(\D|[^{sep}]*$)|[{sep}" ]*$')
    data = io.BytesIO()
    numbers = []
    n_rows = 0
    for number, line, width in _records(file, sep):
        if number <= n_above or (padded if width == len(names) else ragged).match(line):
            continue
        if width != len(names):  # pandas would pad a short row
            problem = f"line {number} has {width} field(s) but most have {len(names)}"
            remedy = "remove notes, complete short rows, and pass {} for decimal commas"
            raise ValueError(Message(f"{problem}: {remedy}", Option("decimal", ",")))
        data.write(line.encode())
        numbers.append(number)
        if not _BELOW.match(line):
            n_rows = len(numbers)
    if not n_rows:
        raise unsettled("there are column names but no data", header=False)
    table = _read_csv(data, sep, names, n_rows, request)
    table.columns = names
    table.index = np.array(numbers[:n_rows])
    table.index.name = "line"
    return table


def _read_csv(data: io.BytesIO, sep: str, names: list[str], n_rows: int, request: Request) -> Any:
    """Parse rows of data into floats and text. It is done in chunks, which takes less memory."""
    positions = range(len(names))
    # Whatever may be IDs or labels is kept as it is written: 007 is not 7, and NA may be an ID.
    written = [
        j
        for j, name in enumerate(names)
        if request.as_written
        or not (j and name)
        or name in request.given
        or (min(j, len(names) - j) < _COLUMNS_JUDGED and is_named(name, ID, MAYBE_ID, LABELS))
    ]
    # Before pandas 3.1, getting the last bit right is an option, and doubles the time.
    is_small = data.tell() < _SMALL
    is_exact = is_small and np.lib.NumpyVersion(pd.__version__) < "3.1.0"
    data.seek(0)
    chunks = pd.read_csv(
        data,
        sep=sep,
        decimal=request.decimal,
        names=positions,
        nrows=n_rows,
        skipinitialspace=True,
        skip_blank_lines=False,
        na_values=dict.fromkeys(positions, _NA) | dict.fromkeys(written, ("",)),
        keep_default_na=False,
        converters=dict.fromkeys(written, lambda cell: cell or None),
        low_memory=False,
        chunksize=min(1 + _CHUNK_CELLS // len(names), _CHUNK_ROWS),
        **({"float_precision": "round_trip"} if is_exact else {}),
    )
    with data:
        blocks, words = zip(*map(_compact, chunks), strict=True)
    dtype = np.result_type("f8" if is_small else "f4", *blocks)
    table = pd.DataFrame(np.concatenate(blocks, dtype=dtype), copy=False)
    for j in set().union(*words):
        parts = [own.get(j, block[:, j]) for own, block in zip(words, blocks, strict=True)]
        table.isetitem(j, np.concatenate(parts, dtype=object))
    return table


def _compact(chunk: Any) -> tuple[np.ndarray, Any]:
    """Return a chunk's numbers in the shortest type that holds them exactly, and its text apart."""
    words = chunk.select_dtypes(exclude="number")
    chunk[words.columns] = 0
    block = chunk.to_numpy(float)
    with np.errstate(all="ignore"):
        for short in map(block.astype, ["u1", "u2", "f4"]):
            if ((short == block) | np.isnan(short)).all():
                return short, words
    return block, words


def _find_header(
    top: dict[int, str], notes: list[str], sep: str, request: Request
) -> tuple[int, list[str], bool]:
    """Return the number of lines above the data, the columns' names, and whether they are given.

    `top` has the first plain lines by their numbers, and `notes` are all the lines above those.
    """
    rows = {number: _cells(line, sep) for number, line in top.items()}
    width = mode(sorted(map(len, rows.values()), reverse=True))
    full = {number: row for number, row in rows.items() if len(row) == width}
    is_last_filled = any(row[-1] for row in full.values())

    # Above a row of names, anything may be a title: a row of another width, or a half-empty one.
    n_filled = {
        number: sum(map(bool, row)) + (len(row) == 2 and not row[0])  # an empty corner counts
        for number, row in rows.items()
        if width - len(row) in (0, 1) and top[number][0] != "#"
    }
    below_titles = [number for number, n in n_filled.items() if 2 * n > max(n_filled.values())]
    for k in *below_titles[:1], min(rows):
        head = rows[k]
        are_words = (width > 2 or sep in " \t") and parse_numbers(head, request.decimal)[1].all()
        if len(head) == width - 1 and ('"' in top[k] or are_words):
            # Either R left out the name of the row names, or only the data end in a separator.
            head = ["", *head] if is_last_filled else [*head, ""]
        body = [row for number, row in full.items() if number > k]
        is_header = len(head) == width and _is_header([head, *body], request)
        if is_header is not False:
            break

    # Without a row of names, the last note may hold them.
    noted = [name.strip() for name in "".join(notes[-1:]).removeprefix("# ").split(sep)]
    if request.header is not False:
        if not is_header and len(noted) == width < 2 * sum(map(bool, noted)):
            return len(notes), noted, True
        if is_header or (request.header and len(head) == width):
            return k, head, True
        if is_header is None:
            problem = f"the first row ({head[:4]}...) could be column names or an object"
            raise unsettled(problem, header=[True, False])
    return len(notes), [*map(str, range(1, width)), str(width) if is_last_filled else ""], False


def _is_header(rows: list[list[str]], request: Request) -> bool | None:
    """Whether the first row names the columns, or None if it could as well be an object."""
    cells = np.array([row[:_COLUMNS_JUDGED] for row in rows], object)
    top = cells[0]
    numbers, are_words = parse_numbers(cells, request.decimal)
    stems = np.vectorize(lambda cell: re.sub(r"\d+", "", cell))(cells)
    is_new = (stems[1:] != stems[0]).all(axis=0)  # as "label 1" above "label 2" is not
    if any(
        request.names(x) or is_named(x, ID, MAYBE_ID, LABELS) for x in top[are_words[0] & is_new]
    ):
        return True
    if len(top) > 1 and not top[0] and len(rows) > 1 and all(cells[1:, 0]):  # an empty corner
        return True
    is_numeric = np.isfinite(numbers[1:]).sum(axis=0) > are_words[1:].sum(axis=0)
    if not is_numeric.any():
        return bool(are_words.any() and is_new[are_words[0]].all())
    numbers = numbers[:, is_numeric]
    is_default = len(top) > 2 and np.array_equal(numbers[0], range(len(top)))  # pandas' 0, 1, 2
    n_names = are_words[0, is_numeric].sum()
    if n_names > np.isfinite(numbers[0]).sum() or (is_default and not is_whole(numbers[1:])):
        return True
    # As "Mouse" above "m1" and "m2".
    is_odd = are_words[0, 0] and is_new[0] and 2 * len(set(stems[1:, 0])) <= len(set(cells[1:, 0]))
    return None if n_names or is_default or is_odd or _is_unlike_the_rest(numbers) else False


def _is_unlike_the_rest(numbers: np.ndarray) -> bool:
    """Whether the first row stands out as years or masses do: far off, or alone in order."""
    top = numbers[0]
    if len(top) < 2 or not np.isfinite(top).all() or len(set(top)) < len(top):
        return False
    body = np.nan_to_num(numbers[1:], posinf=0, neginf=0)
    beyond = np.maximum(top - body.max(axis=0), body.min(axis=0) - top)
    is_far = np.mean(beyond > np.ptp(body, axis=0)) > 0.5 and (len(body) >= 10 or is_whole(top))
    in_order = abs(np.sign(np.diff(numbers)).sum(axis=1)) == len(top) - 1
    return bool(is_far or (len(top) > 7 and in_order[0] and in_order.mean() < 0.5))


def read_workbook(path: Path, request: Request) -> Iterator[Contents]:
    """Yield each sheet that is visible and not empty, as the text that it would be saved as."""
    openpyxl = require("openpyxl", "excel")
    left_out = Contents(path, path.stem)
    sheets = {}
    with path.open("rb") as file, reporting_damage("an .xlsx file"):
        request.budget.spend(sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        with warnings.catch_warnings(action="ignore"):  # of styles that openpyxl cannot keep
            formulas = openpyxl.load_workbook(file, read_only=True)
            for sheet in openpyxl.load_workbook(file, data_only=True).worksheets:
                if request.ignores(sheet.title) or sheet.sheet_state != "visible":
                    left_out.roles[sheet.title] = request.role_of(sheet.title) or "hidden"
                elif text := _sheet_as_text(sheet, request):
                    sheets[sheet.title] = text
                    _refuse_formulas(sheet, formulas[sheet.title], request)
    yield left_out
    for title, text in sheets.items():
        is_alone = len(sheets) == 1 and not left_out.roles and title != request.labels
        contents = Contents(path, path.stem if is_alone else title, part=title)
        advice = "" if is_alone else Message(" ({} leaves the sheet out)", Option("ignore", title))
        with naming(f"sheet {title!r}", advice):
            yield sort_table(_table(text, contents, request), contents, request)


def _sheet_as_text(sheet: Any, request: Request) -> TextIO | None:
    # iter_rows would make a cell for every place up to the farthest that has a style.
    filled = {place: cell for place, cell in sheet._cells.items() if cell.value not in (None, "")}
    if not filled:
        return None
    height, width = np.max(list(filled), axis=0).tolist()
    request.budget.spend(8 * height * width)  # one far cell is few bytes in the file
    rows = np.full((height + 1, width + 2), "", object)  # openpyxl counts from 1
    for place, cell in filled.items():
        text = str(cell.value).removesuffix(" 00:00:00")
        if isinstance(cell.value, float):
            text = text.replace(".", request.decimal)
        elif type(cell.value) is int and not cell.number_format.strip("0"):  # shown as 007
            text = text.zfill(len(cell.number_format))
        rows[place] = text
    for merged in sheet.merged_cells.ranges:  # a value that is merged downwards holds for each row
        cells = rows[merged.min_row : merged.max_row + 1, merged.min_col :][:, :1]
        cells[:] = cells[:1]
    left = min(column for _, column in filled)
    file = io.StringIO()
    # A single column is followed by a tab, so that it is not split at spaces.
    csv.writer(file, "excel-tab", lineterminator="\n").writerows(
        rows[1:, left : max(width + 1, left + 2)]
    )
    return file


def _refuse_formulas(values: Any, formulas: Any, request: Request) -> None:
    """Refuse a formula that has no result, as none has in a workbook that a script has saved."""
    cells = values._cells.values()
    ignored = {cell.column for cell in cells if request.given.get(cell.value) == "ignored"}
    blank = {
        cell.coordinate
        for cell in cells
        if cell.value is None and cell.data_type == "n" and cell.column not in ignored
    }
    formulas.reset_dimensions()  # which many programs write wrongly
    for cell in chain.from_iterable(formulas.iter_rows() if blank else ()):
        if cell.data_type == "f" and cell.coordinate in blank:
            template = (
                "sheet {!r}: the formula in {} was never calculated: open the workbook and save it "
                "again, or leave its column out with {}"
            )
            raise RefusedError(Message(template, values.title, cell.coordinate, Option("ignore")))


def parquet_parts(path: Path) -> list[Path]:
    """Return the Parquet files in a folder, with part 2 before part 10, and without drafts."""
    parts = [
        part
        for part in path.rglob("*.parquet")
        if part.is_file() and not any(name[0] in "._" for name in part.relative_to(path).parts)
    ]
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


def read_parquet(path: Path, request: Request) -> Iterator[Contents]:
    """Yield the table in a Parquet file, or in a folder of parts. Its columns keep their types."""
    table = _load_parquet(path, request)
    if not len(table):
        raise ValueError("there are column names but no data")
    index = _stored_index(table.index, request)
    if index.name is not None or list(index) != list(range(len(table))):
        name = str(index.name or "")
        table.insert(0, name, index, allow_duplicates=True)
        if name and request.ids is None and not request.names(name):
            request = replace(request, given={**request.given, name: IDS})
    table.columns = table.columns.map(str)
    table.index = range(1, len(table) + 1)
    table.index.name = "row"
    yield sort_table(table, Contents(path, path.stem), replace(request, gaps=request.words | {""}))


def _load_parquet(path: Path, request: Request) -> Any:
    require("pyarrow", "parquet")
    from pyarrow import dataset, parquet, types

    path.stat()  # a missing file is not a damaged one
    parts = list(map(str, parquet_parts(path) or [path]))
    with reporting_damage("a Parquet file"):
        for layout in map(parquet.read_metadata, parts):
            for group in map(layout.row_group, range(layout.num_row_groups)):
                for chunk in map(group.column, range(group.num_columns)):
                    request.budget.spend(max(chunk.total_uncompressed_size, 8 * chunk.num_values))
        # As dictionaries, long texts that repeat take no more room than they do in the file.
        texts = [each.path for each in layout.schema if each.physical_type == "BYTE_ARRAY"]
        kind = dataset.ParquetFileFormat(dictionary_columns=texts)
        whole = dataset.dataset(
            parts, None, kind, partitioning="hive", partition_base_dir=str(path)
        )
        table = whole.to_table(use_threads=False).to_pandas(
            use_threads=False, integer_object_nulls=True
        )
        schema = parquet.read_schema(parts[0])
    # Whether each column of categories has an order. Only pandas' notes tell of those of numbers.
    notes = (schema.pandas_metadata or {}).get("columns", ())
    ordered = {x.name: x.type.ordered for x in schema if types.is_dictionary(x.type)} | {
        x["name"]: x["metadata"]["ordered"] for x in notes if x["pandas_type"] == "categorical"
    }
    for j, (name, column) in enumerate(table.items()):
        if name in ordered:
            table.isetitem(j, pd.Categorical(column, ordered=ordered[name]))
        elif name in texts and column.dtype == "category":
            table.isetitem(j, _stated_text(column))
    return table


def _stored_index(index: Any, request: Request) -> Any:
    """Return the index that pandas stored, with one level. Levels are matched by name."""
    if index.name == "__null_dask_index__":  # Dask's name for an index that has none
        return index.rename(None) if index.is_unique else type(index)(range(len(index)))
    if index.nlevels == 1:
        return index
    if len(names := frozenset(index.names)) == index.nlevels:
        index = index.reorder_levels(request.levels.setdefault(names, index.names))
    return index.map(lambda key: "/".join(map(str, key)))


def _stated_text(column: Any) -> Any:
    """Return a column that Parquet says is text. Digits stay categories, as "1.5" does not."""
    column = column.cat.rename_categories(
        lambda x: x.decode(errors="replace") if isinstance(x, bytes) else x
    )
    return column if column.cat.categories.str.isdecimal().all() else column.astype(object)
