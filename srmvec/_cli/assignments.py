"""Write the assignments and the markers as CSV that a spreadsheet shows as it is."""

import csv
import re
from typing import Any, BinaryIO

# Quotes do not stop a spreadsheet from running these. Leading apostrophes count as part of the
# pattern, so that two IDs never come out alike.
_FORMULA = re.compile(r"['\s]*[-+=@＝＋－＠]|'*[\t\r\n]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def as_cell(name: Any) -> str:
    """Return a name as text, with an apostrophe in front if it would be taken for a formula."""
    text = str(name)
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def write_assignments(source: Any, file: BinaryIO) -> None:
    """Write the table of a Clustering or a CredalPartition."""
    frame = source.to_frame().round(6).reset_index(drop=True)
    # Without braces, "1, 2" is a number or a date in some locales, and "(1,)" is an amount owed.
    frame["decision"] = [f"{{{', '.join(map(str, clusters))}}}" for clusters in frame["decision"]]
    _keep_as_text(frame, "answer", "name")
    if source.ids is None:
        frame.insert(0, "row", frame.index)
    else:
        frame.insert(0, "id", [as_cell(name) for name in source.ids])
    _write_csv(frame, file)


def write_markers(table: Any, file: BinaryIO) -> None:
    """Write the table that `markers` made."""
    frame = table.round({"auroc": 6})
    _keep_as_text(frame, "view", "feature", "name")
    _write_csv(frame, file)


def _keep_as_text(frame: Any, *columns: str) -> None:
    for name in frame.columns.intersection(columns):
        frame[name] = frame[name].astype(object).map(as_cell, na_action="ignore")


def _write_csv(frame: Any, file: BinaryIO) -> None:
    # Excel needs the byte-order mark to read UTF-8.
    frame.to_csv(file, index=False, quoting=csv.QUOTE_NONNUMERIC, encoding="utf-8-sig")
