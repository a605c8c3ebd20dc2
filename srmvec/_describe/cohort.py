"""Whether the clusters are found again in a second cohort."""

import warnings
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from .._api import learn_affinity, predict
from .._features import match_views, scale_new
from .._input import check_views
from .._result import Clustering, CredalPartition, predictor
from .._utils import (
    Rows,
    check_type,
    cluster_means,
    most_similar,
    resolve_threads,
    side_by_side,
    single_blas,
)
from .objects import labelled

_MOST_TESTED = 2000  # objects
_NULL_CLOUDS = (99, 499)  # of each shape: the fewest and the most
_MOST_PAIRS = 3e8  # of objects, in all the clouds of one shape
_NEIGHBORS = 5
_SHIFTED = 0.55  # the lower quartile of novelty in a cohort that fits badly; a like one has 0.25
_ROUNDS = 10


def validate(
    result: Clustering | CredalPartition,
    new_views: Any,
    *,
    batch: Any = None,
    covariates: Any = None,
    n_threads: int | None = None,
) -> Any:
    """Say whether each cluster is there in a second cohort too.

    The cohort is placed by `predict`; or, if it fits badly as a whole, as a new batch does, by the
    nearest centroid after removing its shift.

    A cluster's in-group proportion is the share of its new members whose nearest neighbour in that
    cohort is also a member (Kapp and Tibshirani, 2007). It is compared with that of a like slice of
    featureless clouds with the cohort's covariance, both Gaussian and uniform. Ties are broken by
    the five nearest neighbours.

    Parameters
    ----------
    result : Clustering, or what `predict` returned for these views
    new_views
        As for `predict`, so some columns or views may be missing. Of more than 2,000 objects, a
        sample is tested.
    batch, covariates : optional
        As for `predict`. If the result has batches and none are given, the cohort is one new batch.
    n_threads : int, optional
        As for `learn_affinity`.

    Returns
    -------
    DataFrame
        A row for each cluster: the `n_objects` placed in it, their `in_group_proportion`, and a
        `p_value` that is adjusted for the number of clusters (Benjamini-Hochberg). It is 1 for a
        cluster with none of the objects, or with all. Outliers are not tested as members, unless
        the whole cohort fits badly. A `name` follows if clusters have names.
    """
    from scipy.stats import false_discovery_control  # slow to import

    check_type("result", result, Clustering, CredalPartition)
    threads = resolve_threads(n_threads)
    missing = getattr(result, "options", {}).get("missing")
    # The cohort's own space owes nothing to the fit, which would lend it the clusters' structure.
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they speak of fitting
        shared = {"covariates": covariates, "n_threads": threads}
        own = learn_affinity(
            new_views,
            batch=batch,
            missing=missing,
            graph="neighbors",
            max_landmarks=_MOST_TESTED,
            **shared,
        )
        n = own.graph.shape[0]
        placed = result
        if isinstance(placed, Clustering):
            if batch is None and (titles := placed.affinity._batches.titles):
                batch = dict.fromkeys(titles, ["second cohort"] * n)
            placed = predict(placed, new_views, batch=batch, **shared)
    labels = placed.labels
    if len(labels) != n or np.any(placed.ids != own.ids):
        raise ValueError("the prediction is not of these views' objects, in their order")
    if (labels >= 0).sum() <= _NEIGHBORS:
        raise ValueError(f"a cohort needs more than {_NEIGHBORS} objects with data to be tested")
    u = placed.n_clusters
    is_shifted = np.quantile(placed.novelty, 0.25) > _SHIFTED
    with single_blas():
        if is_shifted and batch is None and isinstance(result, Clustering):
            labels = np.where(labels < 0, -1, _shifted_labels(result, new_views, threads))
        # A kind that was never seen is tight too, wherever it is placed.
        typical = labels if is_shifted else np.where(placed.outliers, -1, labels)
        proportions, p_values = _in_group_test(own._points(), typical[own._landmarks], u, threads)
    columns = {
        "n_objects": np.bincount(labels[labels >= 0], minlength=u),
        "in_group_proportion": proportions,
        "p_value": false_discovery_control(p_values),
    }
    return labelled(placed).by_cluster(columns)


def _shifted_labels(result: Clustering, new_views: Any, n_threads: int) -> np.ndarray:
    """Place each object at the nearest centroid, and move the cohort onto those, in turn."""
    features = predictor(result).learned.features.measured
    given = check_views(new_views, fitting=False)
    everyone = slice(0, len(given.present))
    views, _ = scale_new(features, match_views(features, given), everyone, n_threads)
    axes = features.components(n_threads).axes * np.sqrt(features.components().variances)
    x = side_by_side(views, features.weights).along(axes)
    fitted = features.joint.along(axes)
    x -= x.mean(axis=0)
    x *= fitted.std() / (x.std() or 1)  # rows are scaled to one length, so a shift shrinks the rest
    labels = result._landmark_labels()
    centroids = cluster_means(fitted, labels)
    for _ in range(_ROUNDS):
        labels = cdist(x + centroids[labels].mean(axis=0), centroids).argmin(axis=1)
    return labels


def _in_group_test(
    x: np.ndarray, labels: np.ndarray, u: int, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cluster's in-group proportion, and the greater of its two p-values."""
    members = labels[:, None] == np.arange(u)
    sizes = members.sum(axis=0)
    left, spreads, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    x = left * spreads
    observed = _count_in_group(x, members, n_threads)
    directions = x.T @ members

    rng = np.random.default_rng(0)
    n_clouds = int(np.clip(_MOST_PAIRS / len(x) ** 2, *_NULL_CLOUDS))
    n_as_great = np.zeros((2, u))
    for _ in range(n_clouds):
        for shape, noise in enumerate((rng.normal(size=x.shape), rng.uniform(-1, 1, x.shape))):
            # A flat cut has the shortest border that a slice of this size and direction can have.
            cloud = noise * spreads
            slices = np.argsort(np.argsort(-cloud @ directions, axis=0), axis=0) < sizes
            n_as_great[shape] += _count_in_group(cloud, slices, n_threads) >= observed
    proportions = np.floor(observed) / np.where(sizes, sizes, np.nan)
    return proportions, (n_as_great.max(axis=0) + 1) / (n_clouds + 1)


def _count_in_group(x: np.ndarray, members: np.ndarray, n_threads: int) -> np.ndarray:
    """Count each group's members whose nearest neighbour is one. A fraction breaks the ties."""
    x = x / (np.abs(x).max() or 1)
    halves = (x**2).sum(axis=1) / 2
    # The greatest of these inner products is at the least distance. The object itself is first.
    queries = Rows.of(np.column_stack([x, np.ones(len(x))]))
    near = most_similar(queries, Rows.of(np.column_stack([x, -halves])), _NEIGHBORS + 1, n_threads)
    is_shared = members[near[0][:, 1:]] & members[:, None]
    return is_shared[:, 0].sum(axis=0) + is_shared.mean(axis=(0, 1)) / 2
