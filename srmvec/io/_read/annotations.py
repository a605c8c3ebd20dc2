"""Read a table that describes the objects, and is no view: every column is kept as text."""

from pathlib import Path
from typing import Any

from .._limits import Budget
from .dataset import _read, read_views
from .roles import Contents, Request


class _AllLabels(Request):
    """Gives every column the role of labels, which the readers leave as they are written."""

    def given_to(self, *names: str) -> str:
        return "labels"


def read_annotations(path: Path, **options: Any) -> list[Contents]:
    """Return each sheet's or modality's columns as its `labels`. The file must name its columns.

    The options are `decimal`, `encoding` and `max_bytes`, as for `read_views`.
    """
    options = (read_views.__kwdefaults__ or {}) | options
    text = options["decimal"], options["encoding"]
    request = _AllLabels(None, None, (), "rows", True, *text, {}, None, frozenset())
    return [table for table in _read(path, request, Budget(options["max_bytes"])) if table.labels]
