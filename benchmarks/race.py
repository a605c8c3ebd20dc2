"""Race srmvec against faiss with Leiden, EVoC and scanpy, with no count given.

Each method runs in a fresh process, warmed up on a part of the data. Our time includes the scaling
of the views. The peers get real data as srmvec scales them, and made-up data as they are.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from suite import entrants
from suite.entrants import PEERS, Outcome, enter, enter_batches, enter_cells
from suite.measure import in_fresh_process, machine, print_table


class Work(NamedTuple):
    """A title, a file or the arguments of `datasets.synthetic`, and whether the peers run too."""

    title: str
    source: str | dict[str, Any]
    is_raced: bool = True


WORKS = {
    "hdigit": Work("Hdigit", "large/Hdigit.mat"),
    "clinc": Work("clinc150-22500", "large/clinc150-22500.npz"),
    "mibi": Work("MIBI-breast-DCIS", "large/MIBI-breast-DCIS.mat"),
    "hashtags": Work("hashtags-BAL", "large/hashtags-BAL.mat"),
    "birch": Work("birch1", "large/birch1.mat"),
    "zipf": Work(
        "200,000 in 300, sizes as 1/rank", {"n": 200_000, "n_clusters": 300, "zipf": True}
    ),
    "1000": Work("1,000,000 in 1,000", {"n": 10**6, "n_clusters": 1000}),
    "100": Work("1,000,000 in 100", {"n": 10**6, "n_clusters": 100}, False),
    "10": Work("1,000,000 in 10", {"n": 10**6, "n_clusters": 10}, False),
}
REAL = [work.source for work in WORKS.values() if isinstance(work.source, str)]
CELLS = ("SNARE-cortex", "CITE-PBMC10k", "RNA-5-cell-lines")  # the most cells, of those with counts


def cells_in(folder: Path, name: str) -> Path:
    """Return the path of a set of cells."""
    return folder / "corpus" / "cell" / f"{name}.mat"


def cell_rows(folder: Path) -> Iterator[list[str]]:
    """Measure each set of cells."""
    for name in CELLS:
        path = cells_in(folder, name)
        ours, theirs = (in_fresh_process(enter_cells, path, own) for own in ("srmvec", "scanpy"))
        yield [name, str(ours), str(theirs), f"{ours.seconds / theirs.seconds:.2f}×"]


def thread_rows(folder: Path) -> Iterator[list[str]]:
    """Measure each real set on one thread and on two."""
    for path in (folder / source for source in REAL):
        one, two = in_fresh_process(entrants.on_one_thread_and_two, path)
        yield [path.stem, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}×"]


def report_rows(folder: Path) -> Iterator[list[str]]:
    """Measure the report on the set of 10,000 objects."""
    fit, *reports = in_fresh_process(entrants.fit_and_report, folder / REAL[0])
    yield [Path(REAL[0]).stem, f"{fit:.1f} s", *(f"{x:.1f} s, {x / fit:.1f}×" for x in reports)]


def recall_rows(folder: Path) -> Iterator[list[str]]:
    """Measure the shortlist on each real set, and on a set of cells."""
    for path in (*(folder / source for source in REAL), cells_in(folder, CELLS[0])):
        yield [path.stem, f"{entrants.shortlist_recall(path):.1%}"]


def rows(folder: Path, names: list[str], with_peers: bool) -> Iterator[list[str]]:
    """Measure each work."""
    for title, source, is_raced in map(WORKS.get, names):
        data = folder / source if isinstance(source, str) else source
        ours = in_fresh_process(enter, data, "srmvec")
        runs = is_raced and with_peers
        theirs = [in_fresh_process(enter, data, peer) if runs else "" for peer in PEERS]
        times = [each.seconds for each in theirs if isinstance(each, Outcome)]
        ratio = f"{ours.seconds / min(times):.2f}×" if times else ""
        yield [title, *map(str, (ours, *theirs)), ratio]


def batch_rows(_: Path) -> Iterator[list[str]]:
    """Measure made-up objects with and without their batches."""
    plain, removed = (in_fresh_process(enter_batches, 200_000, 20, x) for x in (False, True))
    yield [str(plain), str(removed), f"{removed.seconds / plain.seconds:.2f}×"]


TABLES = {
    "cells": (["cells", "srmvec", "scanpy", "our time over scanpy's"], cell_rows),
    "batches": (["200,000 in 20 batches", "with `batch`", "time over that without"], batch_rows),
    "threads": (["work", "one thread", "two", "gain"], thread_rows),
    "report": (["work", "fit", "first report", "a later report"], report_rows),
    "recall": (["work", "exact neighbours that the shortlist finds"], recall_rows),
}


def main() -> None:
    """Run the races that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the real sets, in large/")
    parts = [*WORKS, *TABLES]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--alone", action="store_true", help="leave out faiss and EVoC")
    args = parser.parse_args()
    works = [name for name in args.only if name in WORKS]
    for name in works:
        if isinstance(source := WORKS[name].source, str) and not (args.folder / source).is_file():
            parser.error(f"{args.folder} has no {source}")
    header = ["work", "srmvec", *PEERS, "our time over the faster peer's"]
    if works:
        print_table(header, rows(args.folder, works, not args.alone))
    for name, (header, measure) in TABLES.items():
        if name in args.only:
            print_table(header, measure(args.folder))
    print(machine())


if __name__ == "__main__":
    main()
