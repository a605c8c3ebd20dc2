"""Run a command, and report each error and warning in one line."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from .._utils import spelled
from .commands import COMMANDS
from .flags import as_typed, make_parser


def run(argv: Sequence[str] | None) -> int:
    """Run a command, and return the exit status."""
    args = make_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console can show every ID
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            print(COMMANDS[args.command](args), flush=True)
    except BrokenPipeError:  # as after `| head`; the files are written by now
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _report("error", f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1
    except (ValueError, TypeError, ImportError, MemoryError) as error:
        _report("error", error if str(error) else type(error).__name__)
        return 1
    return 0


def _report(kind: str, message: Exception | str) -> None:
    print(f"srmvec: {kind}:", *str(spelled(message, as_typed)).splitlines(), file=sys.stderr)
