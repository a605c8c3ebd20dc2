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
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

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
_GCT = re.compile(r"#1\.[23]\s+(\d+)\t(\d+)(?:\t(\d+)\t(\d+))?\s*$")  # its version and its sizes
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
    with measured(path, request.budget) as stream, naming(contents.where):
        try:
            with io.TextIOWrapper(stream, request.encoding) as file:
                lines = list(file)
        except (UnicodeError, LookupError):
            lines = ["\0"]
        if any("\0" in line for line in lines):
            template = "it is damaged, or {} is not its encoding"
            problem = Message(template, Option("encoding", request.encoding))
            raise unsettled(problem, encoding=["utf-8", "cp1252", "utf-16"])
        sizes = _GCT.match("".join(lines[:2]))
        frame = _gct(lines, sizes, contents, request) if sizes else _parse(lines, contents, request)
        yield sort_table(frame, contents, request)


def _gct(lines: list[str], sizes: re.Match[str], contents: Contents, request: Request) -> Any:
    """Read a GCT file, which declares how many of its rows and columns are descriptions."""
    declared = int(sizes[1]), int(sizes[2])
    start = 1 + int(sizes[3] or 1)
    n_rows = int(sizes[4] or 0)
    lines[: 3 + n_rows] = *["\n"] * (2 + n_rows), lines[2]
    frame = _parse(lines, contents, replace(request, header=True)).dropna(how="all")
    if (found := (len(frame), frame.shape[1] - start)) != declared:
        raise ValueError(
            f"it declares {declared[0]} features and {declared[1]} samples, but holds {found}: "
            "it may have been cut short"
        )
    if request.objects_in == "rows":
        return frame.iloc[:, start:].set_axis(frame.iloc[:, 0].to_numpy())
    return turn(frame, range(start, frame.shape[1]), request, contents.roles)


def _parse(lines: list[str], contents: Contents, request: Request) -> Any:
    """Return the table in some lines of text. The list is emptied, to make room."""
    sep = _separator(_top(lines).values(), request.decimal)
    if sep == " ":
        lines[:] = (" ".join(line.split()) + "\n" for line in lines)
    before = csv.field_size_limit(2**31 - 1)  # which MaxQuant's lists of peptides exceed
    try:
        widths = _count_fields(lines, sep)
        start, names, contents.has_header = _find_header(lines, sep, request)
    finally:
        csv.field_size_limit(before)
    titles = [i for i in range(start - contents.has_header) if lines[i].strip(f"{sep} \n")]
    contents.roles |= {f"line {i + 1}": "skipped" for i in titles}

    # QIIME 2 states the columns' types, and a spreadsheet pads a note with empty cells.
    padded = re.compile(rf"#q2:|# [^{sep}]*{sep}+$| *$")
    ragged = re.compile(rf'!|#(\D|[^{sep}]*$)|[{sep}" ]*$')
    width = len(names)
    rows = []
    for i in range(start, len(lines)):
        if not (padded if widths[i] == width else ragged).match(lines[i]):
            rows.append(i)
            if widths[i] != width:  # pandas would pad a short row
                problem = f"line {i + 1} has {widths[i]} field(s) but most have {width}"
                remedy = "remove notes, complete short rows, and pass {} for decimal commas"
                raise ValueError(Message(f"{problem}: {remedy}", Option("decimal", ",")))
    while rows and _BELOW.match(lines[rows[-1]]):
        rows.pop()
    if not rows:
        raise unsettled("there are column names but no data", header=False)

    pandas = require("pandas", "io")
    data = io.BytesIO()
    data.writelines(lines[i].encode() for i in rows)
    lines.clear()
    frame = pandas.concat(_chunks(data, sep, names, request)).sort_index(axis=1)
    frame.columns = names
    frame.index = pandas.Index(rows, name="line") + 1
    # Below several rows of names, pandas gives the name of the index a row of its own.
    is_index_name = titles and not names[0] and width > 2 and frame.iloc[0, 1:].isna().all()
    return frame.iloc[1:] if is_index_name else frame


def _chunks(data: io.BytesIO, sep: str, names: list[str], request: Request) -> Iterator[Any]:
    """Parse rows of data, a few at a time, and then close them to make room."""
    pandas = require("pandas", "io")
    # Whatever may be IDs or labels is kept as it is written: 007 is not 7, and NA may be an ID.
    written = [
        j
        for j, name in enumerate(names)
        if request.as_written
        or not (j and name)
        or name in request.given
        or (j < _COLUMNS_JUDGED and is_named(name, ID, MAYBE_ID, LABELS))
    ]
    # Before pandas 3.1, getting the last bit right is an option, and doubles the time.
    is_small = data.tell() < _SMALL
    is_exact = is_small and np.lib.NumpyVersion(pandas.__version__) < "3.1.0"
    positions = range(len(names))
    data.seek(0)
    with data:
        chunks = pandas.read_csv(
            data,
            sep=sep,
            decimal=request.decimal,
            names=positions,
            skipinitialspace=True,
            skip_blank_lines=False,
            na_values=dict.fromkeys(positions, _NA) | dict.fromkeys(written, ("",)),
            keep_default_na=False,
            converters=dict.fromkeys(written, lambda cell: cell or None),
            low_memory=False,
            chunksize=min(1 + _CHUNK_CELLS // len(names), _CHUNK_ROWS),
            **({"float_precision": "round_trip"} if is_exact else {}),
        )
        yield from chunks if is_small else map(_compact, chunks)


def _compact(chunk: Any) -> Any:
    """Put a chunk's numbers in one block, of the shortest type that holds them exactly."""
    words = chunk.select_dtypes(exclude="number")
    columns = chunk.columns.difference(words.columns)
    block = chunk[columns].to_numpy(float)
    with np.errstate(all="ignore"):
        dtype = next(x for x in ("u1", "f4", "f8") if np.array_equal(block.astype(x), block, True))
    return words.join(type(chunk)(block.astype(dtype), chunk.index, columns, copy=False))


def _top(lines: list[str]) -> dict[int, str]:
    """Return the first lines that are neither empty nor marked as notes, by their positions."""
    plain = (
        (i, line)
        for i, line in enumerate(lines)
        if line.strip('\t;," \n') and not _ABOVE.match(line)
    )
    if top := dict(islice(plain, _ROWS_JUDGED)):
        return top
    raise ValueError("it is empty, but for any notes that begin with # or !")


def _separator(lines: Iterable[str], decimal: str) -> str:
    """Return the mark that is in most lines, or a space if that gives a table of numbers."""
    top = [_QUOTED.sub("0", line) for line in lines]
    marks = {mark: sum(mark in line for line in top) for mark in "\t;,".replace(decimal, "")}
    sep = max(marks, key=marks.__getitem__)
    last = [line.split()[:_COLUMNS_JUDGED] for line in top[len(top) // 2 :]]
    if 2 * marks[sep] > len(top) or len(set(map(len, last))) > 1 or len(last[0]) < 2:
        return sep
    # One column of "John Smith" or of "type 1" is no table.
    are_words = parse_numbers(last, decimal)[1]
    names = np.array(last)[are_words[:, 0], 0]
    return sep if are_words.all(axis=1).any() or len(set(names)) < len(names) else " "


def _count_fields(lines: list[str], sep: str) -> list[int]:
    """Return each line's number of fields. A record of several lines is moved to its first."""
    widths = []
    for i, line in enumerate(lines):
        bare = _QUOTED.sub("", line) if '"' in line else line
        if '"' in bare and not _ABOVE.match(line):
            reader = _split(map(lines.__getitem__, range(i, len(lines))), sep, strict=True)
            try:
                bare = sep * (len(next(reader)) - 1)
            except csv.Error as error:
                raise ValueError(f"line {i + 1} has broken quoting ({error})") from None
            own = slice(i, i + reader.line_num)
            lines[own] = "".join(lines[own]), *[""] * (reader.line_num - 1)
        widths.append(bare.count(sep) + 1)
    return widths


def _split(lines: Iterable[str], sep: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)


def _find_header(lines: list[str], sep: str, request: Request) -> tuple[int, list[str], bool]:
    """Return the first line of data, the columns' names, and whether the file gave them."""
    rows = {
        i: [cell.strip()[:_LONGEST_NAME] for cell in next(_split([line], sep))]
        for i, line in _top(lines).items()
    }
    width = mode(sorted(map(len, rows.values()), reverse=True))
    is_last_filled = any(row[-1] for row in rows.values() if len(row) == width)

    # Above a row of names, anything may be a title: a row of another width, or a half-empty one.
    n_filled = {
        i: sum(map(bool, row)) + (len(row) == 2 and not row[0])  # an empty corner counts
        for i, row in rows.items()
        if width - len(row) in (0, 1) and lines[i][0] != "#"
    }
    below_titles = next(
        (i for i, n in n_filled.items() if 2 * n > max(n_filled.values())), min(rows)
    )
    for k in below_titles, min(rows):
        head = rows[k]
        is_quoted = '"' in lines[k]
        are_words = (width > 2 or sep in " \t") and parse_numbers(head, request.decimal)[1].all()
        if len(head) == width - 1 and (is_quoted or are_words):
            # Either R left out the name of the row names, or only the data end in a separator.
            head = ["", *head] if is_last_filled else [*head, ""]
        body = [row for i, row in rows.items() if i > k and len(row) == width]
        is_header = len(head) == width and _is_header([head, *body], request)
        if is_header is not False:
            break

    # Without a row of names, the last note may hold them.
    start = next(i for i, line in enumerate(lines) if not _ABOVE.match(line))
    noted = [name.strip() for name in lines[start - 1].removeprefix("# ").split(sep)]
    if request.header is not False:
        if not is_header and start and len(noted) == width < 2 * sum(map(bool, noted)):
            return start, noted, True
        if is_header or (request.header and len(head) == width):
            return k + 1, head, True
        if is_header is None:
            problem = f"the first row ({head[:4]}...) could be column names or an object"
            raise unsettled(problem, header=[True, False])
    return start, [*map(str, range(1, width)), str(width) if is_last_filled else ""], False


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
    with path.open("rb") as file, reporting_damage(path, "an .xlsx file"):
        with zipfile.ZipFile(file) as archive:
            request.budget.spend(sum(member.file_size for member in archive.infolist()), path)
        with warnings.catch_warnings(action="ignore"):  # of styles that openpyxl cannot keep
            formulas = openpyxl.load_workbook(file, read_only=True)
            for sheet in openpyxl.load_workbook(file, data_only=True).worksheets:
                if request.ignores(sheet.title):
                    left_out.roles[sheet.title] = "ignored"
                elif sheet.sheet_state != "visible":
                    left_out.roles[sheet.title] = "hidden"
                elif lines := _sheet_as_lines(sheet, path, request):
                    sheets[sheet.title] = lines
                    _refuse_formulas(sheet, formulas[sheet.title], path, request)
    yield left_out
    for title, lines in sheets.items():
        is_alone = len(sheets) == 1 and not left_out.roles and title != request.labels
        contents = Contents(path, path.stem if is_alone else title, part=title)
        advice = "" if is_alone else Message(" ({} leaves the sheet out)", Option("ignore", title))
        with naming(contents.where, advice):
            yield sort_table(_parse(lines, contents, request), contents, request)


def _sheet_as_lines(sheet: Any, path: Path, request: Request) -> list[str]:
    # iter_rows would make a cell for every place up to the farthest that has a style.
    filled = [cell for cell in sheet._cells.values() if cell.value not in (None, "")]
    if not filled:
        return []
    height = max(cell.row for cell in filled)
    width = max(cell.column for cell in filled)
    request.budget.spend(8 * height * width, path)  # one far cell is few bytes in the file
    rows = np.full((height, width + 1), "", object)  # a tab at the end marks even one column
    for cell in filled:
        text = str(cell.value).removesuffix(" 00:00:00")
        if isinstance(cell.value, float):
            text = text.replace(".", request.decimal)
        elif type(cell.value) is int and not cell.number_format.strip("0"):  # shown as 007
            text = text.zfill(len(cell.number_format))
        rows[cell.row - 1, cell.column - 1] = text
    for merged in sheet.merged_cells.ranges:  # a value that is merged downwards holds for each row
        cells = rows[merged.min_row - 1 : merged.max_row, merged.min_col - 1 : merged.min_col]
        cells[:] = cells[:1]
    margin = min(cell.column for cell in filled) - 1
    written = io.StringIO()
    writer = csv.writer(written, delimiter="\t", lineterminator="\n")
    writer.writerows(rows[:, margin : max(width, margin + 2)])
    return io.StringIO(written.getvalue()).readlines()


def _refuse_formulas(values: Any, formulas: Any, path: Path, request: Request) -> None:
    """Refuse a formula that has no result, as none has in a workbook that a script has saved."""
    if all(cell.value is not None for cell in values._cells.values()):
        return
    cells = values._cells.values()
    ignored = {cell.column for cell in cells if request.given.get(cell.value) == "ignored"}
    formulas.reset_dimensions()  # which many programs write wrongly
    for cell in (cell for row in formulas.iter_rows() for cell in row if cell.data_type == "f"):
        result = values[cell.coordinate]
        if result.value is None and result.data_type == "n" and cell.column not in ignored:
            template = (
                "{}[{}]: the formula in {} was never calculated: open the workbook and save it "
                "again, or leave its column out with {}"
            )
            raise RefusedError(
                Message(template, path, values.title, cell.coordinate, Option("ignore"))
            )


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
    arrow = require("pyarrow", "parquet")
    parquet = require("pyarrow.parquet", "parquet")
    dataset = require("pyarrow.dataset", "parquet")
    path.stat()  # a missing file is not a damaged one
    parts = [str(part) for part in (parquet_parts(path) if path.is_dir() else [path])]
    with reporting_damage(path, "a Parquet file"):
        for layout in map(parquet.read_metadata, parts):
            for group in map(layout.row_group, range(layout.num_row_groups)):
                for chunk in map(group.column, range(group.num_columns)):
                    size = max(chunk.total_uncompressed_size, 8 * chunk.num_values)
                    request.budget.spend(size, path)
        # As dictionaries, long texts that repeat take no more room than they do in the file.
        texts = [each.path for each in layout.schema if each.physical_type == "BYTE_ARRAY"]
        options = {"format": dataset.ParquetFileFormat(dictionary_columns=texts)}
        if path.is_dir():
            options |= {"partitioning": "hive", "partition_base_dir": str(path)}
        whole = dataset.dataset(parts, **options).to_table(use_threads=False)
        frame = whole.to_pandas(use_threads=False, integer_object_nulls=True)
        schema = parquet.read_schema(parts[0])
    if not len(frame):
        raise ValueError(f"{path}: there are column names but no data")
    # Only pandas' own notes tell of categories that are numbers, or that have an order.
    noted = {each["name"]: each for each in (schema.pandas_metadata or {}).get("columns", ())}
    stated = {each.name for each in schema if arrow.types.is_dictionary(each.type)}
    for j, name in enumerate(frame.columns):
        if (note := noted.get(name, {})).get("pandas_type") == "categorical":
            column = frame.iloc[:, j].astype("category")
            frame.isetitem(j, column.cat.as_ordered() if note["metadata"]["ordered"] else column)
        elif name in texts and name not in stated:
            frame.isetitem(j, _stated_text(frame.iloc[:, j]))
    index = _stored_index(frame.index, request)
    if index.name is not None or list(index) != list(range(len(frame))):
        name = "" if index.name is None else str(index.name)
        frame.insert(0, name, index, allow_duplicates=True)
        if name and request.ids is None and not request.names(name):
            request = replace(request, given={**request.given, name: IDS})
    frame.index = range(1, len(frame) + 1)
    frame.index.name = "row"
    with naming(str(path)):
        request = replace(request, gaps=request.words | {""})
        yield sort_table(frame, Contents(path, path.stem), request)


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
    if column.dtype != "category":  # decimals are stored as bytes too
        return column
    column = column.cat.rename_categories(
        lambda x: x.decode(errors="replace") if isinstance(x, bytes) else x
    )
    return column if column.cat.categories.str.isdecimal().all() else column.astype(object)
