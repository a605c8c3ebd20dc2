"""Read a table of text, a workbook or a Parquet file into a pandas DataFrame.

A reader only finds the table among titles and notes. Its frame is indexed by the number of each
line, for messages; what the columns mean is left to `_input`.
"""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress, islice
from pathlib import Path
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
    parse_number,
    parse_numbers,
    turn,
)
from .._utils import Message, Option, require
from ._limits import RefusedError, measured, plain_name, reporting_damage
from ._tables import Contents, Request

Tables = Iterator[tuple[Contents, Any]]

_MARKS = ("#", "!")  # of notes
_NOTE = re.compile(r"!|#( |#|$)")
_QUOTED = re.compile(r'"[^"]*"')
_GCT = re.compile(r"#1\.[23]\s+(\d+)\t(\d+)(?:\t(\d+)\t(\d+))?\s*$")  # its version and its sizes
_NA = [*GAPS, *map(str.upper, GAPS), "NaN"]
_ROWS_JUDGED = 60
_COLUMNS_JUDGED = 200
_LONGEST_NAME = 1000  # characters
_CHUNK_CELLS = 2**21
_CHUNK_ROWS = 2**13  # which keeps a narrow table in the cache
_SMALL = 2**22  # bytes


def read_text(path: Path, request: Request) -> Tables:
    """Yield the one table of a text file, which may be compressed."""
    contents = Contents(path, plain_name(path).stem)
    source = measured(path, request.budget)
    with naming(contents.where):
        try:
            with io.TextIOWrapper(source(), request.encoding) as file:
                lines = file.readlines()
        except UnicodeError:
            lines = ["\0"]
        if any("\0" in line for line in lines):
            template = (
                "it is damaged, or not in the encoding that was expected: save it as UTF-8, or "
                "pass its encoding, such as {} or {}"
            )
            raise ValueError(
                Message(template, Option("encoding", "cp1252"), Option("encoding", "utf-16"))
            )
        sizes = _GCT.match("".join(lines[:2]))
        frame = _gct(lines, sizes, contents, request) if sizes else _parse(lines, contents, request)
    yield contents, frame


def _gct(lines: list[str], sizes: re.Match[str], contents: Contents, request: Request) -> Any:
    """Read a GCT file, which declares how many of its rows and columns are descriptions."""
    n_features, n_samples = int(sizes[1]), int(sizes[2])
    n_columns, n_rows = int(sizes[3] or 1), int(sizes[4] or 0)
    del lines[3 : 3 + n_rows]
    lines[:3] = "\n", "\n", *["\n"] * n_rows, lines[2]
    frame = _parse(lines, contents, replace(request, header=True)).dropna(how="all")
    contents.roles |= dict.fromkeys(frame.columns[1 : 1 + n_columns], "annotation")
    request.found.update(frame.columns[: 1 + n_columns])
    samples = frame.iloc[:, 1 + n_columns :]
    if samples.shape != (n_features, n_samples):
        raise ValueError(
            f"it declares {n_features} features and {n_samples} samples, but holds "
            f"{len(samples)} and {samples.shape[1]}: it may have been cut short"
        )
    samples = samples.drop(columns=list(filter(request.ignores, samples.columns)))
    if request.objects_in == "rows":
        return samples.set_axis(frame.iloc[:, 0].to_numpy())
    return turn(frame.iloc[:, 0], samples, request)


def _parse(lines: list[str], contents: Contents, request: Request) -> Any:
    """Return the table in some lines of text. The list is emptied, to make room."""
    decimal = request.decimal or "."
    if lines and re.fullmatch(r"sep=.\s*", lines[0]):  # Excel's
        lines[0] = "\n"
    sep = _separator(lines, decimal)
    if sep == " ":
        lines[:] = (" ".join(line.split()) + "\n" for line in lines)
    before = csv.field_size_limit(2**31 - 1)  # which MaxQuant's lists of peptides exceed
    try:
        widths = _count_fields(lines, sep)
        start, names, top = _find_header(lines, sep, request)
    finally:
        csv.field_size_limit(before)
    contents.has_header = names is not None
    width = len(top[0])
    skipped = [f"line {i + 1}" for i in range(start - bool(names)) if lines[i].strip(f"{sep} \n")]
    contents.roles |= dict.fromkeys(skipped, "skipped")
    is_data = _data_rows(lines, widths == width, start, sep)
    for i in np.flatnonzero(is_data & (widths != width))[:1]:  # pandas would pad a short row
        problem = f"line {i + 1} has {widths[i]} field(s) but most have {width}"
        remedy = "remove notes, complete short rows, and pass {} for decimal commas"
        raise ValueError(Message(f"{problem}: {remedy}", Option("decimal", ",")))
    if not is_data.any():
        raise ValueError("there are column names but no data")

    # Whatever may be IDs or labels is kept as it is written: 007 is not 7, and NA may be an ID.
    names = names or [
        str(j + 1) if any(row[j] for row in top) or j < width - 1 else "" for j in range(width)
    ]
    first = next((j for j in range(width) if any(row[j] for row in top)), 0)
    written = [
        j
        for j, name in enumerate(names)
        if request.as_written
        or j == first
        or name in request.given
        or (j < _COLUMNS_JUDGED and is_named(name, ID, MAYBE_ID, LABELS))
    ]
    data = b"".join(map(str.encode, compress(lines, is_data.tolist())))
    lines.clear()
    pandas = require("pandas", "io")
    # Before pandas 3.1, getting the last bit right is an option, and doubles the time.
    is_small = len(data) < _SMALL
    is_exact = is_small and np.lib.NumpyVersion(pandas.__version__) < "3.1.0"
    chunks = pandas.read_csv(
        io.BytesIO(data),
        sep=sep,
        decimal=decimal,
        names=range(width),
        skipinitialspace=True,
        skip_blank_lines=False,
        na_values=dict.fromkeys(range(width), _NA) | dict.fromkeys(written, ("",)),
        keep_default_na=False,
        dtype=dict.fromkeys(written, object),
        low_memory=False,
        chunksize=min(1 + _CHUNK_CELLS // width, _CHUNK_ROWS),
        **({"float_precision": "round_trip"} if is_exact else {}),
    )
    frame = pandas.concat(chunks if is_small else map(_compact, chunks))
    if not frame.columns.is_monotonic_increasing:
        frame = frame.sort_index(axis=1)
    frame.columns = names
    frame.index = pandas.Index(np.flatnonzero(is_data) + 1, name="line")
    # Below several rows of names, pandas gives the name of the index a row of its own.
    is_index_name = skipped and not names[0] and width > 2 and frame.iloc[0, 1:].isna().all()
    return frame.iloc[1:] if is_index_name else frame


def _compact(chunk: Any) -> Any:
    """Put a chunk's numbers in one block, in single precision if that holds them exactly."""
    pandas = require("pandas", "io")
    words = chunk.select_dtypes(exclude="number")
    columns = chunk.columns.difference(words.columns)
    block = chunk[columns].to_numpy(float)
    with np.errstate(over="ignore"):
        block = block if (abs(block.astype("f4") - block) > 0).any() else block.astype("f4")
    return pandas.concat([words, pandas.DataFrame(block, chunk.index, columns, copy=False)], axis=1)


def _separator(lines: list[str], decimal: str) -> str:
    """Return the mark that is in most lines, or a space if that gives a table of numbers."""
    top = list(islice((x for x in lines if x.strip() and not x.startswith(_MARKS)), _ROWS_JUDGED))
    top = _QUOTED.sub("_", "".join(top or lines[:_ROWS_JUDGED])).splitlines()
    marks = {mark: sum(mark in line for line in top) for mark in "\t;,".replace(decimal, "")}
    sep = max(marks, key=marks.__getitem__)
    last = [line.split()[:_COLUMNS_JUDGED] for line in top[len(top) // 2 :] if line.strip()]
    is_spaced = len({len(row) for row in last}) == 1 and len(last[0]) > 1
    # One column of "John Smith" or of "type 1" is no table.
    words = [row[0] for row in last if row[0] != "_" and _is_word(row[0], decimal)]
    is_data = all(any(cell == "_" or not _is_word(cell, decimal) for cell in row) for row in last)
    is_table = is_spaced and is_data and len(set(words)) == len(words)
    return " " if is_table and 2 * marks[sep] <= len(top) else sep


def _is_word(cell: str, decimal: str) -> bool:
    """Whether a cell holds text, as opposed to a number however badly written."""
    is_numeral = re.fullmatch(r"[\W\d]*\d([eE]?[\W\d])*", cell)
    return not is_numeral and parse_number(cell, decimal) is None


def _count_fields(lines: list[str], sep: str) -> np.ndarray:
    """Return each line's number of fields. A record of several lines is moved to its first."""
    widths = np.array([line.count(sep) + 1 for line in lines], int)
    for i in [i for i, line in enumerate(lines) if '"' in line and not line.startswith(_MARKS)]:
        if '"' in (bare := _QUOTED.sub("", lines[i])):
            reader = _split(map(lines.__getitem__, range(i, len(lines))), sep, strict=True)
            try:
                bare = sep * (len(next(reader)) - 1)
            except csv.Error as error:
                raise ValueError(f"line {i + 1} has broken quoting ({error})") from None
            own = slice(i, i + reader.line_num)
            lines[own] = "".join(lines[own]), *[""] * (reader.line_num - 1)
        widths[i] = bare.count(sep) + 1
    return widths


def _split(lines: Iterable[str], sep: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)


def _find_header(
    texts: list[str], sep: str, request: Request
) -> tuple[int, list[str] | None, list[list[str]]]:
    """Return the first record of data, the columns' names if there are any, and the top rows."""
    decimal = request.decimal or "."
    n_marked = next((i for i, text in enumerate(texts) if text[:1] not in "#!\n"), 0)
    split = (next(_split([text], sep)) for text in texts)
    filled = (
        (i, [cell.strip()[:_LONGEST_NAME] for cell in row])
        for i, row in enumerate(split)
        if any(row)
    )
    rows = dict(islice(filled, n_marked + _ROWS_JUDGED))
    if not rows:
        raise ValueError("the file is empty")
    counts = Counter(len(row) for i, row in rows.items() if i >= n_marked)
    width = max(counts, key=lambda each: (counts[each], each))
    most = max(sum(map(bool, row)) for i, row in rows.items() if i >= n_marked)

    def are_words(row: list[str]) -> bool:
        return all(_is_word(cell, decimal) for cell in row[:_COLUMNS_JUDGED] if cell)

    def is_note(row: list[str]) -> bool:
        """Tell a note from "#1,2.5" and "#N/A,2.5"."""
        is_data = len(row) == width and not are_words(row) and not _NOTE.match(row[0])
        return row[0].startswith(_MARKS) and not is_data

    def is_title(row: list[str]) -> bool:
        is_sparse = 2 * sum(map(bool, row)) <= most and not (len(row) == 2 and not row[0])
        return row[0].startswith(_MARKS) or is_sparse or len(row) not in (width - 1, width)

    # Above a row of names, anything may be a title. With none, the last note may hold the names.
    k = next((i for i, row in rows.items() if not is_title(row)), min(rows))
    below = [row for i, row in rows.items() if i > k]
    is_repeated = any(
        row[-1] == rows[k][-1] != "" or _stem(row[0]) == _stem(rows[k][0]) for row in below
    )
    if rows[k][0] and not is_named(rows[k][0], ID) and (is_repeated or not are_words(rows[k])):
        k = next((i for i, row in rows.items() if not is_note(row)), min(rows))
        if k - 1 in rows and request.header is not False:
            names = [name.strip() for name in texts[k - 1].removeprefix("# ").split(sep)]
            if len(names) == width and 2 * sum(map(bool, names)) > width:
                return k, names, [names]

    head = rows[k]
    body = [row for i, row in rows.items() if i > k and len(row) == width and not is_note(row)]
    is_quoted = '"' in texts[k]
    is_short = len(head) == width - 1 and (width > 2 or is_quoted or sep in " \t")
    if is_short and (is_quoted or are_words(head)):
        # Either R left out the name of the row names, or only the data end in a separator.
        head = ["", *head] if any(row[-1] for row in body) else [*head, ""]
    if len(head) != width:
        return k, None, [[""] * width]  # which is refused for its width
    has_header = _has_header(head, body, request) if request.header is None else request.header
    return (k + 1, head, body or [head]) if has_header else (k, None, [head, *body])


def _stem(cell: str) -> str:
    return re.sub(r"\d+", "", cell)


def _has_header(head: list[str], body: list[list[str]], request: Request) -> bool:
    """Whether the first row names the columns; stop if it could as well be an object."""
    decimal = request.decimal or "."
    cells = np.array([row[:_COLUMNS_JUDGED] for row in [head, *body]], object)
    cells = cells[:, (cells != "").any(axis=0)]
    top = cells[0]
    are_words = np.vectorize(lambda x: x.lower() not in request.gaps and _is_word(x, decimal))(
        cells[:10]
    )
    if not body:
        return bool(are_words[0].all())
    stems = np.vectorize(_stem)(cells)
    is_new = ~(stems[1:] == stems[0]).any(axis=0)  # as "label 1" above "label 2" is not
    for name in top[are_words[0] & is_new]:
        if (
            name in request.given
            or name in request.features
            or is_named(name, ID, MAYBE_ID, LABELS)
        ):
            return True
    is_numeric = (cells[1:] != "").any(axis=0) & (are_words[1:].mean(axis=0) <= 0.5)
    if not is_numeric.any():
        return not ((cells[1:] == top) & (top != "")).any()
    numbers = parse_numbers(cells[:, is_numeric].ravel(), decimal)[0].reshape(len(cells), -1)
    is_default = len(top) > 2 and np.array_equal(numbers[0], range(len(top)))  # pandas' 0, 1, 2
    n_names = are_words[0, is_numeric].sum()
    if (
        2 * n_names > (top[is_numeric] != "").sum()
        or (len(top) > 1 and not top[0] and all(cells[1:, 0]))
        or (is_default and not is_whole(numbers[1:]))
    ):
        return True
    is_odd = is_new[0] and 2 * len(set(stems[1:, 0])) <= len(
        set(cells[1:, 0])
    )  # "Mouse", "m1", "m2"
    if n_names or is_default or (is_odd and not is_numeric[0]) or _is_unlike_the_rest(numbers):
        template = "the first row ({!r}...) could be column names or an object: pass {} or {}"
        options = Option("header", True), Option("header", False)
        raise ValueError(Message(template, ", ".join(top[:4])[:60], *options))
    return False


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


def _data_rows(lines: list[str], fits: np.ndarray, start: int, sep: str) -> np.ndarray:
    """Mark the lines from `start` on that are neither empty nor notes."""
    end = len(lines)
    while end > start and (_NOTE.match(lines[end - 1]) or lines[end - 1] == "\n"):
        end -= 1
    is_data = np.zeros(len(lines), bool)
    is_data[start : end if end > start else None] = True
    # QIIME 2 states the columns' types, and a spreadsheet pads a note with empty cells.
    padded = re.compile(rf"#q2:|# [^{sep}]*{sep}+$| *$")
    ragged = re.compile(rf'!|#(\D|[^{sep}]*$)|[{sep}" ]*$')
    for i in np.flatnonzero(~fits | [line[:1] in "# \n" for line in lines]).tolist():
        is_data[i] &= not (padded if fits[i] else ragged).match(lines[i])
    return is_data


def read_workbook(path: Path, request: Request) -> Tables:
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
    yield left_out, None
    for title, lines in sheets.items():
        is_alone = len(sheets) == 1 and not left_out.roles and title != request.labels
        contents = Contents(path, path.stem if is_alone else title, part=title)
        with naming(contents.where, contents.advice):
            frame = _parse(lines, contents, request)
        yield contents, frame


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
            text = text.replace(".", request.decimal or ".")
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


def read_parquet(path: Path, request: Request) -> Tables:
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
    contents = Contents(path, path.stem, stated={"gaps": request.words | {""}})
    yield contents, _index_as_column(frame, contents, request)


def _stated_text(column: Any) -> Any:
    """Return a column that Parquet says is text. Digits stay categories, as "1.5" does not."""
    if column.dtype != "category":  # decimals are stored as bytes too
        return column
    column = column.cat.rename_categories(
        lambda x: x.decode(errors="replace") if isinstance(x, bytes) else x
    )
    return column if column.cat.categories.str.isdecimal().all() else column.astype(object)


def _index_as_column(frame: Any, contents: Contents, request: Request) -> Any:
    """Make a first column of the index that pandas stored. Its levels are matched by name."""
    pandas = require("pandas", "io")
    index = frame.index
    if index.name == "__null_dask_index__":  # Dask's name for an index that has none
        index = index.rename(None) if index.is_unique else pandas.RangeIndex(len(frame))
    if index.nlevels > 1:
        if len(names := frozenset(index.names)) == index.nlevels:
            index = index.reorder_levels(request.levels.setdefault(names, index.names))
        index = index.map(lambda key: "/".join(map(str, key)))
    if index.name is not None or not index.equals(pandas.RangeIndex(len(frame))):
        name = "" if index.name is None else str(index.name)
        frame.insert(0, name, index, allow_duplicates=True)
        if name and request.ids is None and name not in {*request.given, *request.features}:
            contents.stated["given"] = {**request.given, name: IDS}
    return frame.set_axis(pandas.RangeIndex(1, len(frame) + 1, name="row"))
