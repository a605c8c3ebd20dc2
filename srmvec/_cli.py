"""The command line."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import srmvec

from ._demo import against_truth, digit_views
from ._extras import require
from .io._atomic import write_files


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    parser = argparse.ArgumentParser(prog="srmvec", description=srmvec.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"srmvec {srmvec.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    demo = commands.add_parser("demo", help="cluster handwritten digits", allow_abbrev=False)
    demo.add_argument("-o", "--output", type=Path, default="srmvec-demo.png", metavar="PNG")
    output = parser.parse_args(argv).output
    try:
        figure = require("matplotlib.figure", "all").Figure(layout="constrained")
        views, digits = digit_views()
        result = srmvec.cluster(views)
        print(result.summary(), against_truth(result, digits), sep="\n")
        srmvec.plot.chart(result, ax=figure.subplots())
        write_files({output: lambda file: figure.savefig(file, format="png", dpi=150)})
    except (ValueError, OSError, ImportError) as error:
        print(f"srmvec: error: {error}", file=sys.stderr)
        return 1
    print(f"Wrote {output}")
    return 0
