"""One spelling for labels, categories, column names and IDs."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

_GENOTYPE = re.compile(r"(([a-z])/?\2 ?)+")  # AA, Aa and aa differ by their case alone


def normal_form(value: Any) -> Any:
    """Return text without its case, its spare spaces and its variants of Unicode."""
    if isinstance(value, tuple):
        return tuple(map(normal_form, value))
    if not isinstance(value, str):
        return value
    text = " ".join(unicodedata.normalize("NFKC", value).split())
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
    chosen: dict[Any, Any] = {}
    for text in [*kept, *commonest]:
        chosen.setdefault(normal_form(text), text)
    spelled = {text: chosen[normal_form(text)] for text in counts.keys() - set(kept)}
    return [spelled.get(value, value) if isinstance(value, str) else value for value in plain]


def as_labels(values: Iterable[Any], like: Iterable[Any] = ()) -> list[Any]:
    """Do as `respell` does, and take -1 for no label, as scikit-learn does."""
    return [None if label in (-1, "-1") else label for label in respell(values, like)]


def plain_values(column: Any) -> list[Any]:
    """Return a column's values as Python objects, with None for each kind of blank."""
    values = (each.item() if isinstance(each, np.generic) else each for each in column)
    return [None if _is_blank(value) else value for value in values]


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if value is np.ma.masked or not isinstance(value, Hashable):
        return value is np.ma.masked
    unequal = value != value  # true of NaN and NaT; for pandas' NA it is NA, which is no boolean
    return value is None or not isinstance(unequal, bool | np.bool_) or bool(unequal)
