"""Pictures of a result, on matplotlib. Each takes `ax`, and none calls ``show``."""

from .._extras import require as _require

_require("matplotlib", "plot")

from ._chart import chart  # noqa: E402

__all__ = ["chart"]
