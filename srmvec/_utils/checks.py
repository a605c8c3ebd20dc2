"""Check one argument, and name it if it is wrong."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return str(value)


def check_whole(name: str, value: Any, least: int) -> int:
    """Return `value` if it is an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def check_real(
    name: str, value: Any, low: float = -math.inf, closed: bool = True, high: float = math.inf
) -> float:
    """Return `value` if it is a number from `low`, which counts if `closed`, to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not (low < number <= high or (closed and number == low)):
        raise ValueError(f"{name} must be in {'[' if closed else '('}{low}, {high}], not {value}")
    return number


def check_type(name: str, value: Any, *kinds: type) -> None:
    """Refuse a value of any other kind."""
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"{name} must be of type {wanted}, not {type(value).__name__}")
