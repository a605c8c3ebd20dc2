"""What the quality commands share: their arguments, their scores and their Markdown tables."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from srmvec.metrics import accuracy, nmi

MOST_WITH_PAIRS = 20  # clusters; the paper too keeps only singletons on its set of 101 classes


def make_parser(description: str | None, parts: Sequence[str]) -> argparse.ArgumentParser:
    """Make a parser for the data folder, the sets in it, and the parts of the command to run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="a folder of labelled .mat files")
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="only these files, without .mat")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="only these parts")
    return parser


def data_sets(arguments: argparse.Namespace) -> Iterator[tuple[str, Path]]:
    """Check the choice of sets at once, and then report each as its turn comes."""
    paths = {path.stem: path for path in sorted(arguments.folder.glob("*.mat"))}
    if not paths:
        sys.exit(f"{arguments.folder} has no .mat files")
    if unknown := set(arguments.sets or ()) - set(paths):
        sys.exit(f"no set is called {', '.join(sorted(unknown))}: choose from {', '.join(paths)}")

    def announce(name: str) -> tuple[str, Path]:
        print(name, file=sys.stderr)
        return name, paths[name]

    return map(announce, arguments.sets or paths)


def nmi_acc(truth: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Score labels both ways."""
    return nmi(truth, labels), accuracy(truth, labels)


def is_near(found: Any, true: Any) -> np.ndarray:
    """Say whether counts are within one, or a tenth, of the true ones."""
    return np.abs(np.subtract(found, true)) <= np.maximum(1, np.divide(true, 10))


def figures(values: Any, digits: int = 3) -> str:
    """Format one number, or several with slashes between. NaN is a dash."""
    return " / ".join("–" if np.isnan(x) else f"{x:z.{digits}f}" for x in np.ravel(values))


def print_table(title: str, note: str, header: Sequence[str], rows: Iterable[Sequence]) -> None:
    """Print a Markdown section that holds one table."""
    print(f"### {title}\n\n{note}\n")
    for row in (header, ["---"] + ["---:"] * (len(header) - 1), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
