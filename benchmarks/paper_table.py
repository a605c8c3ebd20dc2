"""Make the paper's kind of table from a folder of labelled .mat files, in CSV and in LaTeX.

ACC, NMI, ARI and the credal Rand index are of a fit that is told the number of classes. The count
is the one that is found untold. The time is that of the told fit, from the views to the masses.
Each seed shuffles the rows, and is the fit's `random_state`.
"""

import argparse
import csv
import re
import time
from pathlib import Path

import numpy as np
from suite import commands, datasets

import srmvec
from srmvec.metrics import accuracy, ari, credal_rand_index, nmi

COLUMNS = {"ACC": 3, "NMI": 3, "ARI": 3, "CRI": 3, "count": 1, "seconds": 1}  # with their digits
MOST_WITH_PAIRS = 20  # clusters; the paper too keeps only single clusters on its set of 101 classes


def measure(path: Path, preset: str, seed: int) -> tuple[int, list[float]]:
    """Return the number of classes, and a value for each of the `COLUMNS`."""
    views, truth = datasets.load(path, seed)
    u = int(truth.max()) + 1
    sets = "singletons" if preset == "paper" and u > MOST_WITH_PAIRS else None
    start = time.perf_counter()
    result = srmvec.cluster(views, preset=preset, n_clusters=u, focal_sets=sets, random_state=seed)
    seconds = time.perf_counter() - start
    scores = [score(truth, result.labels) for score in (accuracy, nmi, ari)]
    count = len(srmvec.decision_chart(result.affinity).centers)
    return u, [*scores, credal_rand_index(truth, result.partition), count, seconds]


def write_csv(path: Path, rows: list[tuple[str, int, np.ndarray]]) -> None:
    """Write a mean and a deviation for each column."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        names = [f"{name}_{part}" for name in COLUMNS for part in ("mean", "sd")]
        writer.writerow(["set", "classes", *names])
        writer.writerows([name, u, *values.ravel().round(4)] for name, u, values in rows)


def latex(rows: list[tuple[str, int, np.ndarray]]) -> str:
    """Return a tabular environment that needs no package."""
    lines = [" & ".join(["set", "classes", *COLUMNS]) + r" \\ \hline"]
    for name, u, values in rows:
        pairs = zip(values, COLUMNS.values(), strict=True)
        cells = [rf"${mean:.{digits}f} \pm {sd:.{digits}f}$" for (mean, sd), digits in pairs]
        text = re.sub(r"[#$%&_{}]", r"\\\g<0>", re.sub(r"[\\^~]", " ", name))
        lines.append(" & ".join([text, str(u), *cells]) + r" \\")
    begin = r"\begin{tabular}{l" + "r" * (len(COLUMNS) + 1) + r"} \hline"
    return "\n".join([begin, *lines, r"\hline \end{tabular}", ""])


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="a folder of labelled .mat files")
    add("--sets", nargs="+", metavar="NAME", help="only these files, without .mat")
    add("--seeds", type=int, default=5, help="how many seeds to run")
    add("--preset", choices=("paper", "default"), default="paper")
    add("--out", default="paper-table", help="the files' name, before .csv and .tex")
    arguments = parser.parse_args()
    if arguments.seeds < 2:
        parser.error("a deviation needs at least 2 seeds")
    rows = []
    for name, path in commands.data_sets(arguments):
        runs = [measure(path, arguments.preset, seed) for seed in range(arguments.seeds)]
        values = np.array([own for _, own in runs])
        summary = np.column_stack([values.mean(axis=0), values.std(axis=0, ddof=1)])
        rows.append((name, runs[0][0], summary))
    write_csv(Path(f"{arguments.out}.csv"), rows)
    Path(f"{arguments.out}.tex").write_text(latex(rows), encoding="utf-8")
    print(f"Wrote {arguments.out}.csv and {arguments.out}.tex")


if __name__ == "__main__":
    main()
