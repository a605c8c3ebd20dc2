"""Threads, memory, progress, messages and extras: nothing about clustering."""

from .checks import check_choice, check_real, check_type, check_whole
from .config import show_config
from .extras import require
from .memory import require_memory
from .messages import Message, Option, Row, spelled
from .progress import progress_bar
from .threads import (
    even_slices,
    in_threads,
    inner_threads,
    resolve_threads,
    shared_slices,
    short_slices,
    single_blas,
    two_at_a_time,
)
from .warnings import ConvergenceWarning, warn

__all__ = [
    "ConvergenceWarning",
    "Message",
    "Option",
    "Row",
    "check_choice",
    "check_real",
    "check_type",
    "check_whole",
    "even_slices",
    "in_threads",
    "inner_threads",
    "progress_bar",
    "require",
    "require_memory",
    "resolve_threads",
    "shared_slices",
    "short_slices",
    "show_config",
    "single_blas",
    "spelled",
    "two_at_a_time",
    "warn",
]
