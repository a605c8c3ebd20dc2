"""Measure `update`, `novelty` and the cost of an edit, on short texts with new topics.

    python benchmarks/updating.py clinc150-22500.npz --draws 5

The file has the embeddings `X` and the intents `y` of CLINC150 (Larson et al., 2019). Each draw
fits two thirds of the texts of some intents, without their number. The new objects are the other
third, and all the texts of a tenth more intents.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import srmvec
from srmvec.metrics import ari

OLD_SHARE = 2 / 3


def timed(step: Callable[[], Any]) -> tuple[Any, float]:
    """Return what a step returns, and the CPU seconds that it took."""
    start = time.process_time()
    return step(), time.process_time() - start


def measure(x: np.ndarray, y: np.ndarray, n_topics: int, seed: int) -> dict[str, float]:
    """Score one draw of the topics and of the texts."""
    rng = np.random.default_rng(seed)
    topics = rng.permutation(np.unique(y))
    is_usual = np.isin(y, topics[:n_topics])
    is_unseen = np.isin(y, topics[n_topics : n_topics + n_topics // 10])
    is_old = is_usual & (rng.random(len(y)) < OLD_SHARE)
    old = rng.permutation(np.flatnonzero(is_old))
    new = rng.permutation(np.flatnonzero((is_usual | is_unseen) & ~is_old))
    both = np.append(old, new)

    result, fitting = timed(lambda: srmvec.cluster(x[old], n_threads=1))
    predicted = srmvec.predict(result, x[new], n_threads=1)
    grown = srmvec.update(result, x[both], n_threads=1)
    is_appended = grown.labels >= result.n_clusters
    largest = int(np.bincount(result.labels).argmax())
    return {
        "kept": np.mean(grown.labels[: len(old)] == result.labels),
        "new found": is_appended[is_unseen[both]].mean(),
        "others taken": is_appended[~is_unseen[both]].mean(),
        "AUROC": roc_auc_score(is_unseen[new], predicted.novelty),
        "appended": grown.n_clusters - result.n_clusters,
        "ARI": ari(y[both], grown.labels),
        "merge/fit": timed(lambda: result.merge([0, 1]))[1] / fitting,
        "divide/fit": timed(lambda: result.subdivide(largest, n_clusters=2))[1] / fitting,
    }


def main() -> None:
    """Print each draw's scores, and their means."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path")
    parser.add_argument("--topics", type=int, default=60, help="how many the first fit has")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0, help="of the first draw")
    options = parser.parse_args()
    with np.load(options.path) as file:
        x = file["X"].astype(np.float32)
        y = file["y"].ravel()
    rows = []
    for seed in range(options.seed, options.seed + options.draws):
        scores = measure(x, y, options.topics, seed)
        if not rows:
            print("draw", *(f"{name:>12}" for name in scores))
        rows.append(list(scores.values()))
        print(f"{seed:4}", *(f"{value:12.3f}" for value in rows[-1]), flush=True)
    print("mean", *(f"{value:12.3f}" for value in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
