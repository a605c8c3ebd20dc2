"""Compare the time and memory that read_views and pandas take to read CSV files.

Usage: python benchmarks/reading.py [--mib 100] [--columns 5000] [--kinds counts rounded full]

The files are wide ones of each kind of number, and then 100,000 probes by 20 samples. Each reading
is a fresh process, and the quickest of three counts. Time is CPU time, and memory is the rise of
the peak resident size over that after the imports. It needs Linux.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from srmvec.io import read_views

KINDS = {
    "counts": lambda rng, n: rng.poisson(0.5, n),
    "rounded": lambda rng, n: rng.normal(size=n).round(3),
    "full": lambda rng, n: rng.normal(size=n),
}
READERS = {
    "pandas": lambda path: pd.read_csv(path, index_col=0),
    "srmvec": read_views,
    "srmvec, objects in columns": lambda path: read_views(path, objects_in="columns"),
}


def write(path: Path, kind: str, n_columns: int, n_bytes: int) -> None:
    """Write a table with IDs and names, whose rows repeat so that it is quick to make."""
    rng = np.random.default_rng(0)
    rows = [",".join(map(str, KINDS[kind](rng, n_columns).tolist())) for _ in range(16)]
    with path.open("w") as file:
        print("", *(f"g{j}" for j in range(n_columns)), sep=",", file=file)
        for i in range(n_bytes // len(rows[0])):
            print(f"s{i}", rows[i % 16], sep=",", file=file)


def write_probes(path: Path) -> None:
    """Write a long table with a row for each probe, and a column for each sample."""
    probes = pd.Index([f"cg{j:08}" for j in range(100_000)], name="ID_REF")
    values = np.random.default_rng(0).random((len(probes), 20)).round(3)
    pd.DataFrame(values, probes).add_prefix("s").to_csv(path)


def peak_bytes() -> int:
    """Return the greatest resident size so far; getrusage would count the parent's too."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(reader: str, path: Path) -> tuple[float, int]:
    """Return the seconds and the bytes that one reading takes."""
    before, start = peak_bytes(), time.process_time()
    READERS[reader](path)
    return time.process_time() - start, peak_bytes() - before


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=100)
    parser.add_argument("--columns", type=int, default=5000)
    parser.add_argument(
        "--kinds", nargs="+", choices=[*KINDS, "probes"], default=[*KINDS, "probes"]
    )
    args = parser.parse_args()
    print("| Numbers | Reader | Seconds | Of pandas' time | Memory / file |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for kind in args.kinds:
            path = Path(folder, "table.csv")
            readers = list(READERS)
            if kind == "probes":
                write_probes(path)
                readers.remove("srmvec")  # which would ask which way the table lies
            else:
                write(path, kind, args.columns, args.mib << 20)
            seconds = {}
            for reader in readers:
                with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                    runs = [pool.apply(measure, (reader, path)) for _ in range(3)]
                seconds[reader], memory = min(runs)
                ratios = seconds[reader] / seconds["pandas"], memory / path.stat().st_size
                row = [kind, reader, *(f"{x:.1f}" for x in (seconds[reader], *ratios))]
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
