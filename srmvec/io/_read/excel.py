"""Read each sheet of a workbook as the table of text that it would be saved as."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._runtime import require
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
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                if sheet.title in request.ignore and request.given_to(sheet.title):
                    left_out.roles[sheet.title] = "ignore"
                elif sheet.sheet_state != "visible":
                    left_out.roles[sheet.title] = "hidden"
                elif text := _as_text(sheet, request.decimal, path, budget):
                    texts[sheet.title] = text
    yield left_out
    for title, text in texts.items():
        is_alone = len(texts) == 1 and not left_out.roles and title != request.labels
        table = Contents(path, path.stem if is_alone else title, part=title)
        with naming(table, can_be_ignored=not is_alone):
            read_text(lambda: io.StringIO(text), table, request)  # noqa: B023
        yield table


def _as_text(sheet: Any, decimal: str, path: Path, budget: Budget) -> str:
    sheet.reset_dimensions()  # which many programs write wrongly
    rows = []
    for row in sheet.iter_rows(values_only=True):
        budget.spend(8 * len(row), path)  # one far cell is few bytes in the file
        cells = [_as_cell(value, decimal) for value in row]
        while cells and not cells[-1]:
            cells.pop()
        rows.append(cells)
    margin = min((next(j for j, cell in enumerate(row) if cell) for row in rows if row), default=0)
    rows = [row[margin:] for row in rows]
    width, text = max(map(len, rows), default=0), io.StringIO()
    budget.spend(8 * sum(width - len(row) for row in rows), path)
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    # With a tab at the end, no sheet of one column can be taken for words between spaces.
    writer.writerows(row + [""] * (max(width, 2) - len(row)) for row in rows)
    return text.getvalue() if width else ""


def _as_cell(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return str(value).replace(".", decimal)
    return "" if value is None else str(value)
