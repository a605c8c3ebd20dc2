"""Refuse files that are too large or damaged."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._utils import Message, Option


class RefusedError(ValueError):
    """A file is refused for a reason that the message already gives in full."""


class Budget:
    """The number of decompressed bytes that may still be read."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = self.left = max_bytes

    def spend(self, n_bytes: int, path: Path) -> None:
        """Account for `n_bytes` that are about to be read from `path`."""
        self.left -= n_bytes
        if self.left < 0:
            raise RefusedError(
                Message(
                    "{}: the data take at least {} bytes once decompressed, over the limit of {}",
                    path,
                    self.max_bytes - self.left,
                    Option("max_bytes", self.max_bytes),
                )
            )


@contextmanager
def reporting_damage(path: Path, kind: str) -> Iterator[None]:
    """Turn the many errors that parsers raise on a damaged file into a one-line ValueError."""
    try:
        yield
    except (RefusedError, ImportError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ValueError(f"{path}: damaged, or not {kind} ({cause})") from error
