"""Score srmvec beside k-means and Leiden on the corpus, and print Markdown tables.

One set's score can move by 0.1 with the seed. So each figure is a mean over seeds, and a change
from an earlier run is taken set by set, and shown with its standard error. A change of under two
standard errors is no reason to prefer the less simple of two designs.
"""

import argparse
import json
import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from suite import ablations, corpus, datasets, scores
from suite.commands import figures, print_table

Board = dict[str, dict[str, Any]]  # each set's figures, by name

_BY_SET = ("classes", "count", "ARI, untold", "ARI, told", "ARI between seeds")


def score_set(entry: corpus.Entry, arguments: argparse.Namespace) -> dict[str, Any]:
    """Measure one set with each seed. The peers are run only if the cache lacks them."""
    warnings.simplefilter("ignore")
    views, truth = datasets.load(entry.path, 0)
    runs = []
    untold = []
    for seed in arguments.seeds:
        options = {"preset": arguments.preset, "random_state": seed}
        task = scores.Task(views, truth, options, arguments.without)
        runs.append(dict(item for part in arguments.only for item in scores.PARTS[part](task)))
        untold.append(task.untold.labels)
    cached = arguments.cache / f"{entry.name}.json"
    if not cached.exists():
        cached.write_text(json.dumps(dict(scores.peers(task))))
    return {
        "classes": task.u,
        **{measure: over_seeds([run[measure] for run in runs]) for measure in runs[0]},
        **dict(scores.between_seeds(untold)),
        **json.loads(cached.read_text()),
    }


def over_seeds(values: list[Any]) -> Any:
    """Average a figure, or join the digests of the results' bits."""
    return "".join(values) if isinstance(values[0], str) else mean(np.array(values, float))


def run(sets: list[corpus.Entry], arguments: argparse.Namespace) -> Board:
    """Score the sets, the largest first, on processes of one thread each."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    arguments.cache.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(arguments.processes, multiprocessing.get_context("spawn")) as pool:
        by_size = sorted(sets, key=lambda entry: -entry.path.stat().st_size)
        jobs = {entry.name: pool.submit(score_set, entry, arguments) for entry in by_size}
        return {entry.name: jobs[entry.name].result() for entry in sets}


def column(board: Board, names: list[str], measure: str) -> np.ndarray:
    """Return a measure of each set, or NaN for a set that lacks it."""
    return np.array([board.get(name, {}).get(measure, np.nan) for name in names], float)


def mean(values: np.ndarray) -> float:
    """Average the values that are not NaN."""
    return np.nan if np.isnan(values).all() else float(np.nanmean(values))


def cell(board: Board, earlier: Board, names: list[str], measure: str) -> str:
    """Format a mean, and its paired change from the earlier run, with the standard error."""
    digits = 0 if measure in ("classes", "count") else 3
    now = column(board, names, measure)
    changes = now - column(earlier, names, measure)
    changes = changes[~np.isnan(changes)]
    text = figures(mean(now), digits)
    if not changes.any():
        return text
    if len(changes) == 1:
        return f"{text} ({changes[0]:+.{digits}f})"
    error = changes.std(ddof=1) / np.sqrt(len(changes))
    return f"{text} ({changes.mean():+.{digits}f} ± {error:.{digits}f})"


def print_means(groups: dict[str, list[str]], board: Board, earlier: Board) -> None:
    """Print each measure's mean in each group of sets, with a peer's row under ours."""
    measures = dict.fromkeys(name for row in board.values() for name in row)
    ours = [m for m in measures if m not in ("classes", "count") and not m.startswith("bits")]
    ordered = [m for own in ours for m in measures if m.partition(":")[0] == own]
    print_table(
        "By kind",
        "Means over sets. A count is off if it is wrong by a factor of two or more.",
        ["measure", *(f"{group} ({len(names)})" for group, names in groups.items())],
        [[m, *(cell(board, earlier, names, m) for names in groups.values())] for m in ordered],
    )


def print_sets(board: Board, earlier: Board) -> None:
    """Print the main measures of each set."""
    shown = [m for m in _BY_SET if any(m in row for row in board.values())]
    rows = [[name, *(cell(board, earlier, [name], m) for m in shown)] for name in board]
    print_table("By set", "Changes from the earlier run are in brackets.", ["set", *shown], rows)


def print_changed_bits(board: Board, earlier: Board) -> None:
    """Name the sets whose labels or masses differ in any bit from the earlier run's."""
    changed = [
        name
        for name, row in board.items()
        if any(earlier.get(name, {}).get(m, row[m]) != row[m] for m in row if m.startswith("bits"))
    ]
    print(f"Other bits than in the earlier run: {', '.join(changed) or 'none'}")


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="a folder of labelled .mat files, with more in corpus/KIND/")
    add("--sets", nargs="+", metavar="NAME", help="only these sets, or these kinds")
    add("--only", nargs="+", choices=scores.PARTS, default=["told", "untold"], help="the parts")
    add("--preset", default="default", choices=("default", "paper"))
    add("--without", nargs="+", choices=[*ablations.STEPS, "stress"], default=[], help="ablations")
    add("--seeds", nargs="+", type=int, default=[0, 1, 2], help="the values of random_state")
    add("--processes", type=int, help="by default, one for each core")
    add("--save", type=Path, metavar="FILE", help="keep this run's figures as JSON")
    add("--against", type=Path, metavar="FILE", help="show the changes from a run that was saved")
    add("--cache", type=Path, default=Path(".scoreboard"), help="the folder of the peers' scores")
    arguments = parser.parse_args()

    sets = corpus.entries(arguments.folder)
    if unknown := set(arguments.sets or ()) - {word for entry in sets for word in entry[:2]}:
        sys.exit(f"no set or kind is called {', '.join(sorted(unknown))}")
    if arguments.sets:
        sets = [entry for entry in sets if {entry.name, entry.kind} & set(arguments.sets)]
    if not sets:
        sys.exit(f"{arguments.folder} has no .mat files")
    earlier = json.loads(arguments.against.read_text()) if arguments.against else {}
    board = run(sets, arguments)
    if arguments.save:
        arguments.save.write_text(json.dumps(board, indent=1))

    print_sets(board, earlier)
    kinds = {e.kind: [own.name for own in sets if own.kind == e.kind] for e in sets}
    print_means({"all": list(board), **kinds}, board, earlier)
    if earlier:
        print_changed_bits(board, earlier)


if __name__ == "__main__":
    main()
