"""Progress bars that stay out of sight on short work."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

_Item = TypeVar("_Item")
_DELAY_SECONDS = 2.0


def progress_bar(
    iterable: Iterable[_Item], description: str, enabled: bool | None, total: int | None = None
) -> Iterable[_Item]:
    """Wrap `iterable` in a bar; with `enabled=None`, only on a terminal or in a notebook."""
    if enabled is None:
        enabled = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not enabled:
        return iterable
    return tqdm(iterable, description, total, leave=False, delay=_DELAY_SECONDS)
