"""The command line. This module imports nothing slow, so that Ctrl-C is caught from the start."""

import os
import signal
import sys
from collections.abc import Sequence

_INTERRUPTED = 130  # what a shell reports after Ctrl-C
_TERMINATED = 143  # and after SIGTERM


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    try:
        from .commands import run

        return run(argv)
    except KeyboardInterrupt:
        return _INTERRUPTED


def start() -> None:
    """Be the program: load the commands, run one, and exit."""
    # A compiled library that is interrupted as it loads reports an ImportError, or hides it.
    before = signal.getsignal(signal.SIGINT)
    if before is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(_INTERRUPTED))
    from . import commands  # noqa: F401

    signal.signal(signal.SIGINT, before)
    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        # Unlike the default action, an exception lets the drafts of files be removed.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    sys.exit(main())
