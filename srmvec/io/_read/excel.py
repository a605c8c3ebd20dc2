"""Read each sheet of a workbook as the table of text that it would be saved as."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._utils import require, warn
from .._limits import Budget, reporting_damage
from .roles import Contents, Request, naming
from .text import read_text


def read_workbook(path: Path, request: Request, budget: Budget) -> Iterator[Contents]:
    """Yield a table for each sheet that is visible and not empty."""
    openpyxl = require("openpyxl", "excel")
    with path.open("rb") as file, reporting_damage(path, "an .xlsx file"):
        with zipfile.ZipFile(file) as archive:
            budget.spend(sum(member.file_size for member in archive.infolist()), path)
        texts, left_out = {}, Contents(path, path.stem)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it cannot keep
            book = openpyxl.load_workbook(file, data_only=True)
            formulas = openpyxl.load_workbook(file, read_only=True)
            for sheet in book.worksheets:
                if sheet.title in request.ignore and request.given_to(sheet.title):
                    left_out.roles[sheet.title] = "ignore"
                elif sheet.sheet_state != "visible":
                    left_out.roles[sheet.title] = "hidden"
                elif text := _as_text(sheet, request.decimal, path, budget):
                    texts[sheet.title] = text
                    _warn_of_formulas(sheet, formulas[sheet.title], path)
    yield left_out
    for title, text in texts.items():
        is_alone = len(texts) == 1 and not left_out.roles and title != request.labels
        table = Contents(path, path.stem if is_alone else title, part=title)
        with naming(table, can_be_ignored=not is_alone):
            read_text(lambda: io.StringIO(text), table, request)  # noqa: B023
        yield table


def _as_text(sheet: Any, decimal: str, path: Path, budget: Budget) -> str:
    # iter_rows would make a cell for every place up to the farthest that has a style.
    filled = [cell for cell in sheet._cells.values() if cell.value not in (None, "")]
    if not filled:
        return ""
    height, width = max(cell.row for cell in filled), max(cell.column for cell in filled)
    budget.spend(8 * height * width, path)  # one far cell is few bytes in the file
    rows = [[""] * width for _ in range(height)]
    for cell in filled:
        rows[cell.row - 1][cell.column - 1] = _as_cell(cell, decimal)
    # A value that is merged downwards holds for each of its rows.
    for merged in sheet.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row] if merged.min_col <= width else ():
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    margin = min(cell.column for cell in filled) - 1
    # With a tab at the end, no sheet of one column can be taken for words between spaces.
    padding = [""] * (width - margin == 1)
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(row[margin:] + padding for row in rows)
    return text.getvalue()


def _as_cell(cell: Any, decimal: str) -> str:
    value = cell.value
    if isinstance(value, float):
        return str(value).replace(".", decimal)
    if type(value) is int and not cell.number_format.strip("0"):  # shown with leading zeros
        return str(value).zfill(len(cell.number_format))
    return str(value).removesuffix(" 00:00:00")


def _warn_of_formulas(values: Any, formulas: Any, path: Path) -> None:
    """Name a formula that has no result, as none has in a workbook that a script has saved."""
    if not any(cell.value is None for cell in values._cells.values()):
        return
    formulas.reset_dimensions()  # which many programs write wrongly
    for cell in (cell for row in formulas.iter_rows() for cell in row if cell.data_type == "f"):
        result = values[cell.coordinate]
        if result.value is None and result.data_type == "n":
            warn(
                f"{path}[{values.title}]: the formula in {cell.coordinate} was never calculated, "
                "so it and its like are read as blank: open the workbook, and save it again"
            )
            return
