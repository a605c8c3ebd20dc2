"""Score srmvec with and without batch correction, beside Harmony and scanpy, as Markdown tables."""

import argparse
import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.io import loadmat
from suite import baselines, batch_peers, datasets
from suite.commands import figures, print_table

import srmvec
from srmvec.io import read_views
from srmvec.metrics import ari

Scores = Iterator[tuple[str, list[float]]]

_RESOLUTION = 0.5
_COLUMNS = ("uncorrected", "corrected", "Harmony", "scanpy", "scanpy with Harmony", "mixing")
_NOTE = (
    "ARI untold / told the number of classes, and mixing before / after. Harmony is followed by "
    f"Leiden at {_RESOLUTION} / by k-means. scanpy runs Leiden at {_RESOLUTION} on the RNA."
)


class Study(NamedTuple):
    """A shuffled set: its views by name, its classes and its batches."""

    views: dict[str, Any]
    truth: np.ndarray
    batch: np.ndarray


def load(path: Path, seed: int) -> Study:
    """Read a file that has `batch` and `view_names` beside its labels, and shuffle its rows."""
    data = read_views(path, ignore=["batch"])
    truth = np.unique(data.labels, return_inverse=True)[1]
    stored = loadmat(path, variable_names=["batch", "view_names"])
    names = [name.item() for name in stored["view_names"].ravel()]
    batch = np.unique(stored["batch"].ravel(), return_inverse=True)[1]
    order = np.random.default_rng(seed).permutation(len(truth))
    views, truth = datasets.take((list(data.views.values()), truth), order)
    return Study(dict(zip(names, views, strict=True)), truth, batch[order])


def ours(study: Study, seed: int) -> Scores:
    """Cluster the views without their batches, and with them."""
    counts = (None, int(study.truth.max()) + 1)
    for name, batch in (("uncorrected", None), ("corrected", study.batch)):
        affinity = srmvec.learn_affinity(study.views, batch=batch, random_state=seed)
        results = [srmvec.cluster(affinity, n_clusters=count) for count in counts]
        yield name, [ari(study.truth, result.labels) for result in results]
    yield "mixing", list(affinity._mixing[0])


def peers(study: Study) -> Scores:
    """Score Harmony on every set, and scanpy on those that have the RNA of cells."""
    corrected = batch_peers.harmony(baselines.features(list(study.views.values())), study.batch)
    untold = baselines.leiden(corrected, _RESOLUTION)
    told = baselines.kmeans(corrected, study.truth.max() + 1)
    yield "Harmony", [ari(study.truth, untold), ari(study.truth, told)]
    for name in study.views.keys() & {"RNA counts", "RNA log"}:
        components = batch_peers.scanpy_components(study.views[name], name == "RNA counts")
        corrected = batch_peers.harmony(components, study.batch)
        for peer, each in (("scanpy", components), ("scanpy with Harmony", corrected)):
            yield peer, [ari(study.truth, batch_peers.scanpy_leiden(each, _RESOLUTION))]


def score_set(path: Path, seeds: list[int], cache: Path) -> dict[str, np.ndarray]:
    """Average each figure over the seeds. The peers are run only if the cache lacks them."""
    print(path.stem, file=sys.stderr)
    runs = []
    for seed in seeds:
        study = load(path, seed)
        cached = cache / f"batch-{path.stem}-{seed}.json"
        if not cached.exists():
            cached.write_text(json.dumps(dict(peers(study))))
        runs.append(dict(ours(study, seed)) | json.loads(cached.read_text()))
    return {name: np.mean([run[name] for run in runs], axis=0) for name in runs[0]}


def _row(title: str, sets: list[dict[str, np.ndarray]]) -> list[str]:
    """Format the means of the figures that all these sets have."""
    cells = [title]
    for name in _COLUMNS:
        is_complete = all(name in scores for scores in sets)
        mean = np.mean([scores[name] for scores in sets], axis=0) if is_complete else np.nan
        cells.append(figures(mean))
    return cells


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="a folder of labelled .mat files, with `batch` and `view_names`")
    add("--sets", nargs="+", metavar="NAME", help="only these files, without .mat")
    add("--seeds", nargs="+", type=int, default=[0], help="of the shuffles and fits to average")
    add("--cache", type=Path, default=Path(".scoreboard"), help="the folder of the peers' scores")
    arguments = parser.parse_args()

    paths = {path.stem: path for path in sorted(arguments.folder.glob("*.mat"))}
    if not paths:
        sys.exit(f"{arguments.folder} has no .mat files")
    if unknown := set(arguments.sets or ()) - set(paths):
        sys.exit(f"no set is called {', '.join(sorted(unknown))}: choose from {', '.join(paths)}")
    warnings.simplefilter("ignore")
    arguments.cache.mkdir(parents=True, exist_ok=True)
    names = arguments.sets or paths
    board = {name: score_set(paths[name], arguments.seeds, arguments.cache) for name in names}

    rows = [_row(name, [scores]) for name, scores in board.items()]
    rows.append(_row(f"mean of all {len(board)}", list(board.values())))
    if cells := [scores for scores in board.values() if "scanpy" in scores]:
        rows.append(_row(f"mean of the {len(cells)} with RNA of cells", cells))
    print_table("Batches", _NOTE, ["set", *_COLUMNS], rows)


if __name__ == "__main__":
    main()
