"""Apply the caller's own codes for missing values."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..._utils import Message, Option
from .cells import parse_number
from .roles import Contents, Request


def missing_codes(given: Any, decimal: str = ".") -> tuple[frozenset[str], tuple[float, ...]]:
    """Sort the codes into words, in lower case, and numbers."""
    codes = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(code, str | Real) and not isinstance(code, bool) for code in codes):
        raise TypeError(Message("{} must be words or numbers", Option("missing", given)))
    texts = [str(code).strip().lower() for code in codes]
    parsed = {text: parse_number(text.replace(decimal, "."), ".") for text in texts}
    words = frozenset(code for code, x in parsed.items() if x is None or code.isalpha())
    return words, tuple(x for code, x in parsed.items() if x is not None and code not in words)


def mark_missing(file: Contents, request: Request) -> None:
    """Blank the codes in views, and those that are words in labels. IDs are left alone."""
    for name, labels in file.labels.items():
        if labels.dtype.kind in "OU":
            file.labels[name] = np.array(request.blanked(labels), dtype=object)
    for name, view in file.views.items():
        if sparse.issparse(view):
            if 0 in request.missing_numbers:
                template = "{}: it is sparse, so {} would make most of it unknown"
                raise ValueError(Message(template, file.where, Option("missing", 0)))
            view.data = _without_codes(view.data, request)
        elif hasattr(view, "iloc") and all(dtype.kind == "f" for dtype in view.dtypes):
            values = _without_codes(view.to_numpy(), request)
            file.views[name] = type(view)(values, view.index, view.columns)
        elif hasattr(view, "iloc"):
            file.views[name] = view.apply(_column_without_codes, args=(request,))
        else:
            file.views[name] = _without_codes(view, request)


def _without_codes(values: np.ndarray, request: Request) -> np.ndarray:
    codes = np.array(request.missing_numbers, np.result_type(values, np.float32))
    return np.where(np.isin(values, codes), np.nan, values)


def _column_without_codes(column: Any, request: Request) -> Any:
    if column.dtype != "category":
        return _without_codes(column.to_numpy(), request) if column.dtype.kind in "iuf" else column
    codes = request.missing_words | {f"{number:g}" for number in request.missing_numbers}
    levels = column.cat.categories
    return column.cat.remove_categories([x for x in levels if str(x).lower() in codes])
