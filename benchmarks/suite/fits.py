"""Whole fits, ours and the peers'. Each runs in a fresh process, which also reads its own data."""

import os
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import srmvec
from srmvec.metrics import nmi

from . import datasets, peers
from .measure import best_after, in_fresh_process, longest_wait, peak_gib, timed

DATA = Path(os.environ.get("SRMVEC_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))

Source = Path | int | str  # a file, the number of synthetic objects, or TEXT
TEXT = "text-like"
BETA = 0.1  # the paper's weight for the dimension term
LIBRARIES = {
    "spectral": "sklearn.cluster",
    "coreg": "mvlearn.cluster",
    "neighbours": "sklearn.neighbors",
}


class Fit(NamedTuple):
    """A method's best time, and what its first run gave. Peak memory is in GiB, data included."""

    seconds: float
    peak: float
    labels: np.ndarray | None
    nmi: float | None
    wait: float | None = None
    waited_in: str = ""


def read(source: Source) -> datasets.Labelled:
    """Load or draw the data."""
    if source == TEXT:
        return datasets.text_like(20_000, 5, 25_000, 10, 0)
    return datasets.synthetic(source) if isinstance(source, int) else datasets.load(source, 0)


@cache
def ours(source: Source, told: bool = False, **options: Any) -> Fit:
    """Measure `srmvec.cluster` on the raw views, so that scaling them counts in its time."""
    return in_fresh_process(_ours, source, told, options)


@cache
def theirs(source: Source, peer: str) -> Fit:
    """Measure a peer of `LIBRARIES`. The views are scaled beforehand, if it needs that."""
    return in_fresh_process(_theirs, source, peer)


@cache
def stages(source: Source) -> dict[str, float]:
    """Return the best seconds of each stage of an untold fit."""
    return in_fresh_process(_stages, source)


def _ours(source: Source, told: bool, options: dict[str, Any]) -> Fit:
    views, truth = read(source)
    count = len(np.unique(truth)) if told else None

    def fit() -> np.ndarray:
        return srmvec.cluster(views, n_clusters=count, progress=False, **options).labels

    with longest_wait() as wait:
        first, labels = timed(fit)
    peak = peak_gib()
    seconds = best_after(first, fit)
    return Fit(seconds, peak, labels, nmi(truth, labels), wait.seconds, wait.place)


def _theirs(source: Source, peer: str) -> Fit:
    views, truth = read(source)
    work = _peer_call(views, len(np.unique(truth)), peer)
    first, labels = timed(work)
    peak = peak_gib()
    if peer == "neighbours":
        return Fit(best_after(first, work), peak, None, None)
    return Fit(best_after(first, work), peak, labels, nmi(truth, labels))


def _peer_call(views: list[Any], n_clusters: int, peer: str) -> Callable[[], Any]:
    library = import_module(LIBRARIES[peer])  # now, so that the import is not timed
    if peer == "neighbours":
        return partial(library.kneighbors_graph, np.hstack(views), 15, n_jobs=-1)
    return partial(getattr(peers, peer), peers.scaled_views(views), n_clusters)


def _stages(source: Source) -> dict[str, float]:
    views = read(source)[0]
    runs = []

    def run() -> None:
        first, affinity = timed(lambda: srmvec.learn_affinity(views, progress=False))
        second, chart = timed(lambda: srmvec.decision_chart(affinity, progress=False))
        third, _ = timed(lambda: srmvec.credal_partition(affinity, chart.centers, progress=False))
        runs.append((first, second, third))

    best_after(timed(run)[0], run)
    return dict(zip(("affinity", "chart", "partition"), min(runs, key=sum), strict=True))
