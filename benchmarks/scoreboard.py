"""Score srmvec beside k-means and Leiden on the corpus, and print Markdown tables."""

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

_FOLDS = 5
_BY_SET = ("classes", "count", "ARI, untold", "ARI, told", "NMI, told", "NMI over the best view")


def score_set(entry: corpus.Entry, arguments: argparse.Namespace) -> dict[str, Any]:
    """Measure one set. The peers are run only if the cache lacks them."""
    warnings.simplefilter("ignore")
    views, truth = datasets.load(entry.path, arguments.seed)
    task = scores.Task(views, truth, {"preset": arguments.preset})
    cached = arguments.cache / f"{entry.name}-{arguments.seed}.json"
    if not cached.exists():
        cached.write_text(json.dumps(dict(scores.peers(task))))
    ours = {name: value for part in arguments.only for name, value in scores.PARTS[part](task)}
    return {"classes": task.u, **ours, **json.loads(cached.read_text())}


def run(sets: list[corpus.Entry], arguments: argparse.Namespace) -> Board:
    """Score the sets, the largest first, on a process of one thread for each core."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    arguments.cache.mkdir(parents=True, exist_ok=True)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(None, context, ablations.switch_off, [arguments.without]) as pool:
        by_size = sorted(sets, key=lambda entry: -entry.path.stat().st_size)
        jobs = {entry.name: pool.submit(score_set, entry, arguments) for entry in by_size}
        return {entry.name: jobs[entry.name].result() for entry in sets}


def mean(board: Board, names: list[str], measure: str) -> float:
    """Average a measure over the sets that have it."""
    values = np.array([board.get(name, {}).get(measure, np.nan) for name in names], dtype=float)
    return np.nan if np.isnan(values).all() else float(np.nanmean(values))


def cell(board: Board, earlier: Board, names: list[str], measure: str) -> str:
    """Format a mean, and its change from the earlier run if that shows."""
    digits, now = 0 if measure in ("classes", "count") else 3, mean(board, names, measure)
    change = round(now - mean(earlier, names, measure), digits)
    return figures(now, digits) + (f" ({change:+.{digits}f})" if abs(change) > 0 else "")


def print_means(title: str, groups: dict[str, list[str]], board: Board, earlier: Board) -> None:
    """Print each measure's mean in each group of sets, with a peer's row under ours."""
    measures = dict.fromkeys(name for row in board.values() for name in row)
    ours = [m for m in measures if m not in ("classes", "count") and not m.startswith("bits")]
    ordered = [m for own in ours for m in measures if m.partition(":")[0] == own]
    print_table(
        title,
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
    add("--without", nargs="+", choices=ablations.NAMES, default=[], help="parts to switch off")
    add("--seed", type=int, default=0, help="of the shuffle")
    add("--folds", action="store_true", help="also print the means in folds of whole families")
    add("--save", type=Path, metavar="FILE", help="keep this run's figures as JSON")
    add("--against", type=Path, metavar="FILE", help="show the changes from a run that was saved")
    add("--cache", type=Path, default=Path(".scoreboard"), help="the folder of the peers' scores")
    arguments = parser.parse_args()

    sets = every = corpus.entries(arguments.folder)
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
    print_means("By kind", {"all": list(board), **kinds}, board, earlier)
    if arguments.folds:
        dealt = enumerate(corpus.folds(every, _FOLDS), 1)
        folds = {f"fold {k}": [e.name for e in fold if e.name in board] for k, fold in dealt}
        print_means("By fold", folds, board, earlier)
    if earlier:
        print_changed_bits(board, earlier)


if __name__ == "__main__":
    main()
