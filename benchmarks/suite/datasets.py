"""Labelled data to measure on. Each function returns a list of views and the labels."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse as sp
from scipy.io import whosmat

from srmvec.io import read_views

Labelled = tuple[list[Any], np.ndarray]

_BLOCK = 1 << 16  # rows that are shifted at a time
_DOCUMENT_LENGTH = 100
_ON_TOPIC = 0.3  # share of a document's words; the rest are common to all topics


def load(path: str | Path, seed: int) -> Labelled:
    """Read a file and shuffle its rows, since most files are sorted by label."""
    names = np.load(path).files if Path(path).suffix == ".npz" else [x[0] for x in whosmat(path)]
    others = [name for name in names if name in ("y_fine", "batch")]
    data = read_views(path, ignore=others)
    if data.labels is None:
        raise ValueError(f"{path} has no labels to score against")
    labels = np.unique(data.labels, return_inverse=True)[1]
    order = np.random.default_rng(seed).permutation(len(labels))
    return take((list(data.views.values()), labels), order)


def take(data: Labelled, rows: np.ndarray) -> Labelled:
    """Keep some objects, in the order given."""
    views, labels = data
    return [(view.tocsr() if sp.issparse(view) else view)[rows] for view in views], labels[rows]


def synthetic(n: int, n_clusters: int = 10, seed: int = 0, *, zipf: bool = False) -> Labelled:
    """Draw 3 float32 views of 32 columns, with centres 0.7 N(0, 1) and noise N(0, 1).

    The clusters are equal, or with `zipf` their sizes fall as 1/rank.
    """
    rng = np.random.default_rng(seed)
    centres = 0.7 * rng.standard_normal((3, n_clusters, 32), np.float32)
    labels = rng.permutation(n) % n_clusters
    if zipf:
        shares = 1 / np.arange(1, n_clusters + 1)
        labels = rng.choice(n_clusters, n, p=shares / shares.sum())
    views = [rng.standard_normal((n, 32), np.float32) for _ in centres]
    for view, own in zip(views, centres, strict=True):
        for first in range(0, n, _BLOCK):
            view[first : first + _BLOCK] += own[labels[first : first + _BLOCK]]
    return views, labels


def text_like(n: int, n_views: int, n_words: int, n_topics: int, seed: int = 0) -> Labelled:
    """Draw sparse word counts. Frequencies follow Zipf's law, in an order that each topic sets."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(n) % n_topics
    zipf = 1 / np.arange(10, n_words + 10)
    views = []
    for _ in range(n_views):
        rows = np.repeat(np.arange(n, dtype=np.int32), rng.poisson(_DOCUMENT_LENGTH, n))
        words = rng.choice(n_words, len(rows), p=zipf / zipf.sum()).astype(np.int32)
        vocabularies = np.array([rng.permutation(n_words) for _ in range(n_topics)])
        on_topic = rng.random(len(rows)) < _ON_TOPIC
        words[on_topic] = vocabularies[labels[rows[on_topic]], words[on_topic]]
        views.append(sp.csr_array((np.ones(len(rows), np.float32), (rows, words)), (n, n_words)))
    return views, labels
