"""Prepare columns of metadata to be shown in colour."""

from typing import Any, NamedTuple

import numpy as np

from .metadata import as_numbers

_OWN_COLUMNS = (
    "label",
    "decision",
    "mass",
    "ignorance",
    "margin",
    "answer",
    "is_center",
    "probability",
    "second",
    "second_probability",
    "novelty",
)
_MOST_LEVELS = 200
_FEW_NUMBERS = 6  # distinct values, which are shown as categories


class Shown(NamedTuple):
    """A column as floats, with NaN for blanks. If it has `levels`, the values are their numbers."""

    name: str
    values: np.ndarray
    levels: list[str] | None


def shown_column(column: Any) -> Shown:
    """Return a Series as numbers, or as its commonest categories. Dates become days."""
    name = str(column.name)
    numbers = as_numbers(column)
    if numbers is not None and column.nunique() > _FEW_NUMBERS:
        numbers[np.isinf(numbers)] = np.nan
        if column.dtype.kind in "mM":
            return Shown(f"{name}, in days after the first", numbers / 86_400, None)
        return Shown(name, numbers, None)
    texts = column.astype(object).map(_level, na_action="ignore")
    levels = sorted(texts.value_counts().index[:_MOST_LEVELS])
    codes = texts.map({level: k for k, level in enumerate(levels)})
    return Shown(name, codes.to_numpy(float, na_value=np.nan), levels)


def without_own_columns(frame: Any) -> Any:
    """Drop what `tl.cluster` or `to_frame` wrote, which goes with the clusters by construction."""
    names = [str(name) for name in frame.columns]
    keys = [name for name in names if {f"{name}_ignorance", f"{name}_margin"} <= set(names)]
    own = {"srmvec", *keys}
    own |= {f"{key}_{column}" for key in own for column in _OWN_COLUMNS}
    if {"decision", "ignorance", "margin"} <= set(names):
        own |= set(_OWN_COLUMNS)
    return frame.loc[:, [name not in own for name in names]]


def _level(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
