"""One method's run in the race on large data, with no count given."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

import srmvec
from srmvec._utils import most_similar, neighbors_of
from srmvec.metrics import ari

from . import batch_peers, datasets, peers
from .measure import best_after, best_in_turn, peak_gib, timed

PEERS = {"faiss + Leiden": peers.faiss_leiden, "EVoC": peers.evoc}
_RECALLED = 2_000  # objects, whose neighbours are also found exactly
_WARM_UP = 5_000  # objects, on which EVoC is compiled


class Outcome(NamedTuple):
    """Seconds, the ARI, the classes found, the clusters returned, and peak GiB with the data."""

    seconds: float
    ari: float
    n_found: int
    n_clusters: int
    peak: float

    def __str__(self) -> str:
        counts = f"{self.n_found} of {self.n_clusters}"
        return f"{self.seconds:.1f} s, {self.ari:.3f}, {counts}, {self.peak:.1f} GiB"


def enter(source: Path | dict[str, Any], method: str) -> Outcome | str:
    """Run "srmvec" or one of `PEERS`, on a file or on synthetic data. A peer may refuse them."""
    is_file = isinstance(source, Path)
    views, truth = datasets.load(source, 0) if is_file else datasets.synthetic(**source)
    if method in PEERS:
        scaled = peers.scaled_views(views) if is_file else views
        views = [np.hstack([_dense(view) for view in scaled], dtype=np.float32)]
        del scaled

    def fit(rows: slice = slice(None)) -> np.ndarray:
        if method in PEERS:
            return PEERS[method](views[0][rows])
        return srmvec.cluster([view[rows] for view in views], progress=False).labels

    try:
        fit(slice(_WARM_UP))
        first, labels = timed(fit)
    except ValueError as error:
        if method not in PEERS:
            raise
        return f"raises {type(error).__name__}"
    peak, labels = peak_gib(), np.unique(labels, return_inverse=True)[1]
    counts = classes_found(truth, labels), int(labels.max()) + 1
    return Outcome(best_after(first, fit), ari(truth, labels), *counts, peak)


def _dense(view: Any) -> np.ndarray:
    return view.toarray() if sp.issparse(view) else view


def enter_cells(path: Path, method: str) -> Outcome:
    """Run "srmvec" or "scanpy" on the first view of a set of cells, from counts to labels."""
    (counts, *_), truth = datasets.load(path, 0)

    def fit() -> np.ndarray:
        if method == "srmvec":
            return srmvec.cluster(counts, progress=False).labels
        return batch_peers.scanpy_leiden(batch_peers.scanpy_components(counts, True), 0.5)

    fit()  # scanpy compiles some steps when they are first used
    first, labels = timed(fit)
    found = classes_found(truth, labels), int(labels.max()) + 1
    return Outcome(best_after(first, fit), ari(truth, labels), *found, peak_gib())


def classes_found(truth: np.ndarray, labels: np.ndarray) -> int:
    """Count the classes that have a Jaccard index above a half with some cluster."""
    table = sp.csr_array((np.ones(len(truth)), (truth, labels))).tocoo()
    unions = np.bincount(truth)[table.row] + np.bincount(labels)[table.col] - table.data
    return int(np.count_nonzero(table.data > unions / 2))


def on_one_thread_and_two(path: Path) -> list[float]:
    """Time a whole fit on one thread and on two, once their masses are seen to be the same."""
    views = datasets.load(path, 0)[0]
    fits = [partial(srmvec.cluster, views, n_threads=count, progress=False) for count in (1, 2)]
    one, two = (fit().partition.sparse_masses for fit in fits)
    if (one != two).nnz:
        raise AssertionError(f"the masses of {path.stem} depend on the number of threads")
    return best_in_turn(*fits, repeats=2)


def fit_and_report(path: Path) -> tuple[float, float, float]:
    """Time a fit, a first report, which imports the plotting libraries, and a later one."""
    views = datasets.load(path, 0)[0]
    fits, reports = [], []
    with TemporaryDirectory() as folder:
        for _ in range(3):
            seconds, result = timed(partial(srmvec.cluster, views, progress=False))
            fits.append(seconds)
            write = partial(srmvec.report, result, Path(folder, "report.html"), views=views)
            reports.append(timed(write)[0])
    return min(fits), reports[0], min(reports[1:])


def shortlist_recall(path: Path) -> float:
    """Return the share of the exact neighbours that a fit finds."""
    learned = srmvec.learn_affinity(datasets.load(path, 0)[0], progress=False)._learned
    pool = learned.features.joint
    with_self = most_similar(pool[:_RECALLED], pool, learned.params.n_neighbors + 1, 1)[0]
    projections = learned.features.components().projections
    found = neighbors_of(pool, projections, learned.params.n_neighbors, 1)[:_RECALLED]
    return float((found[:, :, None] == with_self[:, None, 1:]).any(axis=2).mean())


def enter_batches(n: int, n_batches: int, is_told_of_them: bool) -> Outcome:
    """Cluster made-up objects whose batches are shifted, with or without `batch`."""
    views, truth = datasets.synthetic(n, 20)
    rng = np.random.default_rng(1)
    batch = rng.integers(n_batches, size=n)
    for view in views:
        view += 0.3 * rng.standard_normal((n_batches, view.shape[1]), np.float32)[batch]
    given = batch if is_told_of_them else None
    seconds, result = timed(lambda: srmvec.cluster(views, batch=given, progress=False))
    found = classes_found(truth, result.labels), result.n_clusters
    return Outcome(seconds, ari(truth, result.labels), *found, peak_gib())
