"""Write each object's cluster as CSV that a spreadsheet shows as it is."""

import csv
import re
from typing import Any, BinaryIO

# Quotes do not stop a spreadsheet from running these. Leading apostrophes count as part of the
# pattern, so that two IDs never come out alike.
_FORMULA = re.compile(r"['\s]*[-+=@＝＋－＠]|'*[\t\r\n]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def as_cell(name: Any) -> str:
    """Return an ID as text, with an apostrophe in front if it would be taken for a formula."""
    text = str(name)
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def write_assignments(source: Any, file: BinaryIO) -> None:
    """Write the table of a Clustering or a CredalPartition."""
    frame = source.to_frame().round(6).reset_index(drop=True)
    # Without braces, "1, 2" is a number or a date in some locales, and "(1,)" is an amount owed.
    frame["decision"] = [f"{{{', '.join(map(str, clusters))}}}" for clusters in frame["decision"]]
    if source.ids is None:
        frame.insert(0, "row", frame.index)
    else:
        frame.insert(0, "id", [as_cell(name) for name in source.ids])
    # Excel needs the byte-order mark to read UTF-8.
    frame.to_csv(file, index=False, quoting=csv.QUOTE_NONNUMERIC, encoding="utf-8-sig")
