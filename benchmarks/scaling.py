"""Measure the time and peak memory of an untold fit against n, as a table and a picture."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from suite.fits import ours, stages
from suite.measure import machine, print_table

SIZES = [1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000]


def draw(sizes: list[int], path: Path) -> None:
    """Plot time, whole and by stage, beside peak memory."""
    fits, steps = [ours(n) for n in sizes], [stages(n) for n in sizes]
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    time, memory = figure.subplots(1, 2, sharex=True)
    time.loglog(sizes, [fit.seconds for fit in fits], "o-", color="black", label="whole fit")
    for stage, marker in zip(steps[0], "s^v", strict=True):
        time.loglog(sizes, [step[stage] for step in steps], f"{marker}--", ms=4, lw=1, label=stage)
    time.set(title="Time", ylabel="seconds")
    time.yaxis.set_major_formatter("{x:g}")
    time.yaxis.set_minor_formatter(NullFormatter())
    time.legend(frameon=False)
    memory.plot(sizes, [fit.peak for fit in fits], "o-", color="black")
    memory.set(title="Peak memory, data included", ylabel="GiB")
    memory.set_ylim(0, 1.1 * max(fit.peak for fit in fits))
    for ax in (time, memory):
        ax.set_xlabel("objects (3 views of 32 columns, 10 clusters)")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.xaxis.set_minor_formatter(NullFormatter())
        ax.grid(alpha=0.3)
        ax.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)


def main() -> None:
    """Measure each size, print the table, and save the picture if asked to."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, help="where to save the picture")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="numbers of objects")
    args = parser.parse_args()
    sizes = sorted(args.sizes)

    def row(n: int) -> list[str]:
        fit = ours(n)
        figures = fit.seconds, *stages(n).values(), fit.peak
        return [f"{n:,}", *(f"{figure:.2f}" for figure in figures), f"{fit.nmi:.3f}"]

    header = ["n", "whole fit, s", "affinity, s", "chart, s", "partition, s", "peak GiB", "NMI"]
    print_table(header, map(row, sizes))
    print(machine())
    if args.output:
        draw(sizes, args.output)


if __name__ == "__main__":
    main()
