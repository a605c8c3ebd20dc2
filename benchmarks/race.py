"""Race srmvec against faiss with Leiden, EVoC and scanpy, with no count given.

Each method runs in a fresh process, warmed up on a part of the data. Our time includes the scaling
of the views. The peers get several real views as srmvec scales them, and other data as they are.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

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
    "birch": Work("birch1", "large/birch1.mat"),
    "zipf": Work(
        "200,000 in 300, sizes as 1/rank", {"n": 200_000, "n_clusters": 300, "zipf": True}
    ),
    "1000": Work("1,000,000 in 1,000", {"n": 10**6, "n_clusters": 1000}),
    "100": Work("1,000,000 in 100", {"n": 10**6, "n_clusters": 100}, False),
    "10": Work("1,000,000 in 10", {"n": 10**6, "n_clusters": 10}, False),
}
CELLS = ("SNARE-cortex", "CITE-PBMC10k", "RNA-5-cell-lines")  # the most cells, of those with counts


def cell_rows(folder: Path) -> Iterator[list[str]]:
    """Measure each set of cells."""
    for name in CELLS:
        path = folder / "corpus" / "cell" / f"{name}.mat"
        ours, theirs = (in_fresh_process(enter_cells, path, own) for own in ("srmvec", "scanpy"))
        yield [name, str(ours), str(theirs), f"{ours.seconds / theirs.seconds:.2f}×"]


def rows(folder: Path, names: list[str]) -> Iterator[list[str]]:
    """Measure each work."""
    for title, source, is_raced in map(WORKS.get, names):
        data = folder / source if isinstance(source, str) else source
        ours = in_fresh_process(enter, data, "srmvec")
        theirs = [in_fresh_process(enter, data, peer) if is_raced else "" for peer in PEERS]
        times = [each.seconds for each in theirs if isinstance(each, Outcome)]
        ratio = f"{ours.seconds / min(times):.2f}×" if times else ""
        yield [title, *map(str, (ours, *theirs)), ratio]


def main() -> None:
    """Run the races that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the real sets, in large/")
    parts = [*WORKS, "cells", "batches"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    works = [name for name in args.only if name in WORKS]
    for name in works:
        if isinstance(source := WORKS[name].source, str) and not (args.folder / source).is_file():
            parser.error(f"{args.folder} has no {source}")
    header = ["work", "srmvec", *PEERS, "our time over the faster peer's"]
    print_table(header, rows(args.folder, works))
    if "cells" in args.only:
        header = ["cells", "srmvec", "scanpy", "our time over scanpy's"]
        print_table(header, cell_rows(args.folder))
    if "batches" in args.only:
        plain, removed = (in_fresh_process(enter_batches, 200_000, 20, x) for x in (False, True))
        row = [str(plain), str(removed), f"{removed.seconds / plain.seconds:.2f}×"]
        print_table(["200,000 in 20 batches", "with `batch`", "time over that without"], [row])
    print(machine())


if __name__ == "__main__":
    main()
