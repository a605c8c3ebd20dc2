"""The demonstration: scikit-learn's handwritten digits, seen in three ways."""

import numpy as np

from .. import metrics
from .._result import Clustering
from .._runtime import require

_MOST_AMBIGUOUS = 5


def digit_views(seed: int = 0) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return three views of the 1,797 digits in a shuffled order, and the true digits."""
    digits = require("sklearn.datasets", "all").load_digits()
    order = np.random.default_rng(seed).permutation(len(digits.target))
    images = digits.images[order]
    views = {
        "pixels": images.reshape(len(images), -1),
        "profiles": np.hstack([images.sum(axis=2), images.sum(axis=1)]),
        "fourier": np.abs(np.fft.rfft2(images)).reshape(len(images), -1),
    }
    return views, digits.target[order]


def against_truth(result: Clustering, digits: np.ndarray) -> str:
    """Score the result, and list the objects that are most torn between two clusters."""
    labels, ranked = result.labels, np.argsort(-result.partition.plausibility, kind="stable")
    usual = [np.bincount(digits[labels == k]).argmax() for k in range(result.n_clusters)]
    lines = [
        f"Against the true digits: ACC {metrics.accuracy(digits, labels):.3f}, "
        f"NMI {metrics.nmi(digits, labels):.3f}",
        "Most ambiguous objects:",
    ]
    for row in np.argsort(result.partition.margin, kind="stable")[:_MOST_AMBIGUOUS]:
        rivals = " and ".join(f"{k} (mostly {usual[k]}s)" for k in ranked[row, :2])
        lines.append(f"  row {row:4}, digit {digits[row]}: between clusters {rivals}")
    return "\n".join(lines)
