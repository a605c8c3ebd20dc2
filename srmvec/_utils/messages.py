"""Messages that carry the options which they name as data, for each interface to spell."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self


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
