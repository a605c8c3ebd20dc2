"""What the user is told: errors about arguments, warnings and progress bars.

A `Message` carries the options that it names as data, for each interface to spell.
"""

import importlib
import inspect
import math
import sys
import warnings
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from types import ModuleType
from typing import Any, NamedTuple, Self, TypeVar

from tqdm import tqdm

_Item = TypeVar("_Item")
_DELAY_SECONDS = 2.0


class Option(NamedTuple):
    """An option that settles an error, with the value to give it if there is one."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class Row(NamedTuple):
    """An object, which Python names by its row and the command line by its ID."""

    number: int
    ids: Any = None

    def __str__(self) -> str:
        return str(self.number)


class Message(str):
    """The text of an error or a warning: ``template.format(*parts)``, which keeps its parts.

    A part may be an Option, a Row, another Message, or an error that was raised with one.
    """

    template: str
    parts: tuple[Any, ...]

    def __new__(cls, template: str, *parts: Any) -> Self:
        message = super().__new__(cls, template.format(*parts))
        message.template, message.parts = template, parts
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # a Row holds every ID, which no other process needs


def spelled(part: Any, spell: Callable[[Option | Row], str]) -> Any:
    """Rewrite a message, or an error's message, with `spell` for each of its options and rows."""
    if isinstance(part, Exception) and part.args and isinstance(part.args[0], Message):
        part = part.args[0]
    if isinstance(part, Message):
        return part.template.format(*(spelled(each, spell) for each in part.parts))
    return spell(part) if isinstance(part, Option | Row) else part


def listed(items: Iterable[Any], most: int | None = 5, joint: str = "and") -> str:
    """Join some words, and only count those beyond the first few."""
    words = list(map(str, items))
    if most and len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} others"]
    return f" {joint} ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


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


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra of srmvec provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {module}, which comes with srmvec's '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of srmvec'
        ) from error


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Attribute a warning to the nearest caller outside the package."""
    frame, level = inspect.currentframe(), 1
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] == "srmvec":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class ConvergenceWarning(UserWarning):
    """An optimisation stopped at its limit of iterations, short of its tolerance."""


def progress_bar(
    iterable: Iterable[_Item], description: str, enabled: bool | None, total: int | None = None
) -> Iterable[_Item]:
    """Wrap `iterable` in a bar; with `enabled=None`, only on a terminal or in a notebook."""
    if enabled is None:
        enabled = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not enabled:
        return iterable
    return tqdm(iterable, description, total, leave=False, delay=_DELAY_SECONDS)
