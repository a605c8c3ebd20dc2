"""How things are written: one spelling for labels, names and IDs, and the numbers in text."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from .._utils import Message, Option

GAPS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null"])
# "None" is a gap only among numbers. Among words it is a category, like "some" and "all".
_SPELLED = dict.fromkeys([*GAPS, "none"], math.nan) | {"true": 1.0, "false": 0.0}
_GENOTYPE = re.compile(r"(([a-z])/?\2 ?)+")  # AA, Aa and aa differ by their case alone


def normal_form(value: Any) -> Any:
    """Return text without its case, spare spaces, variants of Unicode or final full stop."""
    if isinstance(value, tuple):
        return tuple(map(normal_form, value))
    if not isinstance(value, str):
        return value
    text = " ".join(unicodedata.normalize("NFKC", value).split()).removesuffix(".")
    return text if _GENOTYPE.fullmatch(text.casefold()) else text.casefold()


def respell(values: Iterable[Any], like: Iterable[Any] = ()) -> list[Any]:
    """Return labels or categories as Python objects, each in one spelling, with None for a blank.

    The spelling is that in `like`, such as the fitted names, or else the commonest. Two that
    `like` keeps apart stay apart.
    """
    plain = plain_values(values)
    kept = list(like)
    counts = Counter(value for value in plain if isinstance(value, str))
    commonest = sorted(counts, key=lambda text: (-counts[text], len(text), text))
    chosen = {normal_form(text): text for text in reversed(kept + commonest)}
    spelled = {text: chosen[normal_form(text)] for text in counts.keys() - kept}
    return [spelled.get(value, value) if isinstance(value, str) else value for value in plain]


def as_labels(values: Iterable[Any], like: Iterable[Any] = ()) -> list[Any]:
    """Do as `respell` does, and take -1 for no label, as scikit-learn does."""
    return [None if label in (-1, "-1") else label for label in respell(values, like)]


def plain_values(column: Any) -> list[Any]:
    """Return a column's values as Python objects, with None for each kind of blank."""
    import pandas as pd

    def is_blank(value: Any) -> bool:
        if isinstance(value, str):
            return not value.strip()
        return value is np.ma.masked or pd.isna(value) is True  # for a list, it is an array

    values = (each.item() if isinstance(each, np.generic) else each for each in column)
    return [None if is_blank(value) else value for value in values]


def near_match(first: Iterable[Any], second: Iterable[Any]) -> tuple[Any, Any] | None:
    """Return an ID from each side that a program may have made out of the same one."""
    by_core = {_core(key): key for key in first}
    by_head = {head: key for core, key in by_core.items() for head in _heads(core)} | by_core
    for key in second if by_core else ():
        core = _core(key)
        for found in by_head.get(core), *map(by_core.get, _heads(core)):
            if found is not None and found != key:
                return found, key
    return None


def _core(key: Any) -> str:
    """Return what is left of an ID however R or a spreadsheet has rewritten it.

    R puts X before a digit and turns punctuation into dots. Spreadsheets turn 007 into 7 or 7.0.
    """
    dotted = re.sub(r"[\W_]", ".", normal_form(str(key)))
    return re.sub(r"^x(?=\d)0*|^0+|\.0$", "", dotted)


def _heads(core: str) -> list[str]:
    """Return the shorter IDs that this one may extend, as P1-1 and P1A do P1, and P10 does not."""
    return [core[: cut.start()] for cut in re.finditer(r"(?<=\w)\.|(?<=\d)[a-z](?=\.|$)", core)]


def parse_number(cell: Any, decimal: str = ".") -> float | None:
    """Return the number in a cell: NaN if it is marked as missing, None if it holds a word."""
    if not isinstance(cell, str):
        return math.nan if cell is None else float(cell)
    if (number := _SPELLED.get(cell.strip().lower())) is not None:
        return number
    # float() would read 1_2 as 12, and beside decimal commas a point separates thousands.
    if "_" in cell or (decimal == "," and "." in cell):
        return None
    try:
        return float(cell.replace(decimal, ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def parse_numbers(cells: Any, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a list or an array of cells as floats, and which of them hold words instead."""
    parsed = np.frompyfunc(parse_number, 2, 1)(np.asarray(cells, object), decimal)
    return parsed.astype(float), parsed == np.array(None)


def missing_codes(given: Any, decimal: str = ".") -> tuple[frozenset[str], tuple[float, ...]]:
    """Sort the codes for a missing value into words, in lower case, and numbers."""
    words = set()
    numbers = []
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    for code in () if given is None else [given] if is_one else given:
        if isinstance(code, bool) or not isinstance(code, str | Real):
            raise TypeError(Message("{} must be words or numbers", Option("missing", given)))
        text = str(code).strip().lower()
        number = parse_number(text.replace(decimal, "."))
        if number is None or text in _SPELLED:
            words.add(text)
        else:
            numbers.append(number)
    return frozenset(words), tuple(numbers)
