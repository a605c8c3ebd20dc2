"""The public functions: each validates its input once, and calls the stages in order."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse as sp

from ._constraints import NO_CONSTRAINTS
from ._features import Batches, check_batches
from ._graph import check_square, given_graph, learn_graph, learn_grid
from ._input import Views, check_views
from ._masses import FocalKind, fit_distances
from ._params import AFFINITY_OPTIONS, Params, affinity_settings, from_preset, override
from ._pipeline import choose_centers, landmarks_first, learn, read_chart, run
from ._request import SETTINGS, check_request, listed, refuse_unknown
from ._result import (
    Affinity,
    Clustering,
    CredalPartition,
    DecisionChart,
    known_in,
    options_of,
    predictor,
    rows_of_old,
    updated,
)
from ._utils import Message, Option, check_type, check_whole, resolve_threads, single_blas


def cluster(
    views: Any,
    *,
    batch: Any = None,
    n_clusters: int | None = None,
    centers: Any = None,
    min_cluster_size: int | None = None,
    known: Any = None,
    must_link: Any = None,
    cannot_link: Any = None,
    focal_sets: FocalKind | None = None,
    support: str | None = None,
    solver: str | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
    **affinity_options: Any,
) -> Clustering:
    """Cluster objects that are described by several views.

    This is `learn_affinity`, `decision_chart` and `credal_partition` in turn.

    Parameters
    ----------
    views : list or dict of matrices, one matrix, or Affinity
        As for `learn_affinity`. An Affinity, such as ``result.affinity``, is used as it is.
    batch : Series, DataFrame, dict, list or array, optional
        As for `learn_affinity`: the donors, runs or sites whose effects are to be removed.
    n_clusters : int, optional
        The number of clusters. It is found if neither this nor `centers` is given.
    centers : sequence of int, optional
        The rows of the centres, which are kept as given.
    known : dict, Series or list, optional
        Labels of some objects, by ID, or by row if they have no IDs. Blanks are ignored. Each
        class becomes a cluster, and classes that nobody labelled are still found.
    must_link, cannot_link : list of pairs, optional
        Objects, named likewise, that belong together or apart.
    focal_sets, solver, max_iter, tol
        As for `credal_partition`.
    min_cluster_size, support
        As for `decision_chart`.
    n_threads, progress
        As for `learn_affinity`.
    **affinity_options
        Any other option of `learn_affinity`, such as `preset`, `view_weights`, `precomputed` or
        `random_state`.

    Returns
    -------
    Clustering

    Examples
    --------
    >>> import numpy as np, srmvec
    >>> rng = np.random.default_rng(0)
    >>> shift = 4 * np.eye(3).repeat(50, axis=0)
    >>> srmvec.cluster([shift + rng.normal(size=(150, 3)) for _ in range(2)])
    Clustering(150 objects, 3 clusters)
    """
    options = {
        "n_clusters": n_clusters,
        "centers": centers,
        "min_cluster_size": min_cluster_size,
        "known": known,
        "must_link": must_link,
        "cannot_link": cannot_link,
        "focal_sets": listed(focal_sets),
        "support": support,
        "solver": solver,
        "max_iter": max_iter,
        "tol": tol,
        "n_threads": n_threads,
        "progress": progress,
    }
    if isinstance(views, Affinity):
        if batch is not None:
            raise ValueError("batch cannot change an affinity that is learned: pass the views")
        return Clustering._of(views, options | affinity_options)
    params = check_options(options | affinity_options)
    if affinity_options.get("precomputed") is not None:
        return Clustering._of(learn_affinity(views, batch=batch, **affinity_options), options)

    # Whatever can be refused is refused before any work is done.
    views = check_views(views)
    n = len(views.present)
    n_landmarks = min(n, params.max_landmarks or n)
    request = check_request(options, params, np.arange(n), n_landmarks, views.ids)
    batches = check_batches(batch, views.ids, n)
    learning = AFFINITY_OPTIONS | affinity_options
    with single_blas():
        learned = learn(views, batches, learning, request.constraints, request.n_threads, progress)
    return Clustering._of(
        Affinity._of(learned, views.ids), options | {"known": request.constraints}
    )


def learn_affinity(
    views: Any,
    *,
    batch: Any = None,
    preset: str = "default",
    precomputed: str | None = None,
    scaling: Any = "auto",
    view_weights: Any = None,
    alpha: float | None = None,
    beta: float | None = None,
    ridge: float | None = None,
    delta: float | None = None,
    dimension_fraction: float | None = None,
    n_neighbors: int | None = None,
    max_landmarks: int | None = 20_000,
    max_sample: int | None = 2_000,
    random_state: int = 0,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> Affinity:
    """Learn one sparse affinity by reconstructing each object from others in all views at once.

    Options that are None take the preset's value.

    Parameters
    ----------
    views : list or dict of matrices, or one matrix
        Arrays, sparse matrices, DataFrames or AnnData, or a MuData, with objects in rows. A row
        of NaN, or an ID that a table lacks, means that the object lacks that view.
    batch : Series, DataFrame, dict, list or array, optional
        Each object's batch, such as its donor, run or site; or several such columns. They are
        matched by ID, or by row if either side has no IDs. The batches are removed from the
        views' leading components, and all later steps see only what is left.
    preset : {"default", "paper"}
        "paper" follows the published description wherever it speaks. Later steps inherit it.
    precomputed : {"affinity", "distances"}, optional
        `views` is instead a square matrix of non-negative similarities, or of distances.
    scaling : str, or a list or dict of them
        How each view becomes unit rows: "standard", "spread", "cosine", "selected", "mixed", "log",
        "arcsinh", "levelled", "logratio", "counts", "depth", or "none" for the plain inner product.
        "auto" chooses from the view's own values, and the summary says why.
    view_weights : {"agreement", "learned", "equal"}, or a list or dict of numbers, optional
        Agreement between views by default; learned with the affinity in the paper's preset.
    alpha : float in [0, 1), optional
        The l1 penalty, as a share of each object's greatest similarity; 0.1 in both presets.
    beta : float, optional
        The weight of the dimension term: 0 by default, 0.1 in the paper's preset.
    ridge : float, optional
        The l2 penalty: 2 times each object's distance to its neighbours by default, and a
        constant 1.5 in the paper's preset.
    delta : float above 1, optional
        The power of learned view weights; 2 in both presets.
    dimension_fraction : float in (0, 1], optional
        The share of each view's dimensions that the dimension term compares; 1 in both presets.
    n_neighbors : int, optional
        How many objects each may draw on; 15 in both presets.
    max_landmarks : int or None
        With more distinct objects than this, so many are chosen to cover the data and are
        clustered, and the rest are placed among them. None clusters all, with exact
        neighbours, in quadratic time.
    max_sample : int or None
        The most objects used to weigh the views, and as supporters in the paper's chart with
        support="all". None uses all.
    random_state : int
        The seed of those samples, and of the resampling that finds the count.
    n_threads : int, optional
        By default, all that the process may use. The result does not depend on it.
    progress : bool, optional
        Whether long steps show a bar; by default, only on a terminal or in a notebook.

    Returns
    -------
    Affinity
    """
    options = {name: value for name, value in locals().items() if name in AFFINITY_OPTIONS}
    threads = resolve_threads(n_threads)
    params = affinity_settings(**options)
    if precomputed is not None:
        if batch is not None:
            raise ValueError("batches cannot be removed from a precomputed matrix: pass the views")
        matrix, ids = check_square(views, precomputed)
        return Affinity._of(given_graph(matrix, precomputed, params), ids)
    views = check_views(views)
    batches = check_batches(batch, views.ids, len(views.present))
    with single_blas():
        learned = learn(views, batches, options, NO_CONSTRAINTS, threads, progress)
    return Affinity._of(learned, views.ids)


def decision_chart(
    affinity: Any,
    *,
    n_clusters: int | None = None,
    min_cluster_size: int | None = None,
    support: str | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> DecisionChart:
    """Chart each object's claim to be a centre, and suggest the centres.

    Parameters
    ----------
    affinity : Affinity, sparse matrix or square array
        From `learn_affinity`; or a sparse affinity graph; or a dense matrix of distances.
    n_clusters : int, optional
        The number of centres to suggest; found if not given. Pos and Sep do not depend on it.
    min_cluster_size : int, optional
        How many objects must follow a centre, itself included; 3 by default. It applies only if
        the number of clusters is to be found.
    support : {"graph", "all", "best"}, optional
        Whose evidence makes Pos: the objects that draw on this one (the paper's preset), or all
        objects. "best", the default, is the same as "all".
    n_threads, progress
        As for `learn_affinity`.

    Returns
    -------
    DecisionChart
    """
    affinity = _as_affinity(affinity)
    request = affinity._request(
        n_clusters=n_clusters,
        min_cluster_size=min_cluster_size,
        support=support,
        n_threads=n_threads,
        progress=progress,
    )
    with single_blas():
        reading = read_chart(affinity._work, request)
        centers = choose_centers(affinity._work, reading, request)
    return DecisionChart._of(affinity, reading.chart, reading.counts, centers, request.is_told)


def credal_partition(
    affinity: Any,
    centers: Any,
    *,
    focal_sets: FocalKind | None = None,
    solver: str | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> CredalPartition:
    """Give each object a mass function whose conflict with the others matches their distance.

    Options that are None take the value of the affinity's preset.

    Parameters
    ----------
    affinity : Affinity, sparse matrix or square array
        From `learn_affinity`; or a sparse affinity graph; or a dense matrix of distances, which
        is rescaled and then matched pair by pair.
    centers : sequence of int
        The rows of the centres. Cluster k is the cluster of ``centers[k]``.
    focal_sets : {"auto", "full", "pairs", "singletons"} or a list of sets of clusters, optional
        See `focal_sets`. "auto", the default, has the branches of the clusters' tree, and all
        pairs of up to 10 clusters, or else those that overlap. The paper's preset
        has "full" up to 10 clusters, then "pairs".
    solver : {"projected", "softmax"}, optional
        "projected", the default, keeps the masses valid as it lowers the stress. "softmax" is the
        paper's: it has a parameter for every object and focal set, each with its own step size.
    max_iter : int, optional
        The most iterations; 1,000 in both presets.
    tol : float, optional
        The solver stops when a step would move no mass by this much ("projected"), or the stress
        falls by less than this share ("softmax"); 1e-4 in both presets.
    n_threads, progress
        As for `learn_affinity`.

    Returns
    -------
    CredalPartition

    Warns
    -----
    ConvergenceWarning
        If `max_iter` is reached first.
    """
    solving: dict[str, Any] = {"solver": solver, "max_iter": max_iter, "tol": tol}
    if not (isinstance(affinity, Affinity) or sp.issparse(affinity)):
        params = override(from_preset("default"), **solving)
        matrix, ids = check_square(affinity, "distances")
        threads = resolve_threads(n_threads)
        with single_blas():
            fitted = fit_distances(matrix, centers, listed(focal_sets), params, threads, progress)
        return CredalPartition._of(*fitted, ids)
    affinity = _as_affinity(affinity)
    request = affinity._request(
        centers=() if centers is None else centers,
        focal_sets=focal_sets,
        n_threads=n_threads,
        progress=progress,
        **solving,
    )
    with single_blas():
        fit = run(affinity._work, request)
    return CredalPartition._fitted(fit, affinity)


def predict(
    result: Clustering,
    new_views: Any,
    *,
    batch: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> CredalPartition:
    """Find the masses of new objects without refitting. Each is placed on its own.

    Parameters
    ----------
    result : Clustering
        From `cluster`, on views.
    new_views : list or dict of matrices, or one matrix
        The fitted views, in their order or by name. A dict may leave views out, a list may hold
        None, and single objects may lack views. Named columns are matched by name, and
        fewer than half of them may be absent.
    batch : Series, DataFrame, dict, list or array, optional
        The new objects' batches, if the result was fitted with some. A fitted batch is removed as
        it was then. The effect of a new batch is first learned from all of its objects here.
    n_threads, progress
        As for `learn_affinity`.

    Returns
    -------
    CredalPartition
        Over the result's clusters and focal sets. Its stress, rho and trace are those of the fit.
    """
    place = predictor(result)
    threads = resolve_threads(n_threads)
    given = check_views(new_views, fitting=False)
    batches = place.check_batches(batch, given.ids, len(given.present))
    place = place.with_batches(given, batches, threads)
    masses, novelty = place(given, place.codes_of(batches), threads, progress)
    return replace(result.partition, masses=masses, ids=given.ids, _novelty=novelty)


def update(
    result: Clustering,
    views: Any,
    *,
    batch: Any = None,
    focal_sets: FocalKind | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> Clustering:
    """Cluster old and new objects together, and keep the old clusters' numbers and names.

    Clusters of new kinds are appended, and the summary says what appeared and what moved. The
    options of the first fit, its edits, and what was known are kept.

    Parameters
    ----------
    result : Clustering
        From `cluster` on views, or from an edit or an earlier update.
    views : list or dict of matrices, or one matrix
        The same views, with the old objects and the new ones. They are matched by ID; or, if
        either side has no IDs, the old objects must come first and in their order.
    batch : Series, DataFrame, dict, list or array, optional
        As for `learn_affinity`, for all the objects. It is needed if the result had batches.
    focal_sets
        As for `credal_partition`.
    n_threads, progress
        As for `learn_affinity`.

    Returns
    -------
    Clustering
        Of the objects in `views`, in their order.
    """
    check_type("result", result, Clustering)
    if not result.affinity.view_names:
        raise ValueError("a result from a precomputed matrix has no views to add objects to")
    if batch is None and result.affinity._batches is not None:
        template = "batches were removed from this result: give {} for the old and the new objects"
        raise ValueError(Message(template, Option("batch")))
    threads = resolve_threads(n_threads)
    views = check_views(views)
    rows = rows_of_old(result, views)
    learning = options_of(result, views)
    batches = check_batches(batch, views.ids, len(views.present))
    constraints = known_in(result, rows)
    with single_blas():
        learned = learn(views, batches, learning, constraints, threads, progress)
    options = {"focal_sets": listed(focal_sets), "n_threads": threads, "progress": progress}
    return updated(result, Affinity._of(learned, views.ids), rows, options)


def relearn(
    affinity: Affinity, penalties: Iterable[tuple[float, float]], n_threads: int
) -> Iterator[Affinity]:
    """Learn the affinity again for each (alpha, beta)."""
    for learned in learn_grid(affinity._learned, penalties, n_threads):
        yield Affinity._of(learned, affinity.ids)


def cluster_landmarks(
    pool: Views, batches: Batches | None, names: np.ndarray, **options: Any
) -> tuple[Clustering, np.ndarray]:
    """Cluster only the landmarks of a pool, under these names. Also return their rows in it."""
    learning = {name: options.pop(name, default) for name, default in AFFINITY_OPTIONS.items()}
    threads = resolve_threads(options.get("n_threads"))
    params = affinity_settings(**learning)
    with single_blas():
        features, order, near = landmarks_first(pool, batches, learning, NO_CONSTRAINTS, threads)
        m = features.n_landmarks
        features = features.among(np.arange(m), m, threads)
        progress = options.get("progress")
        learned = learn_graph(features, order.first(m), params, threads, progress, near)
    rows = order.rows_of_first(m)
    return cluster(Affinity._of(learned, names[rows]), **options), rows


def check_options(options: dict[str, Any]) -> Params:
    """Refuse what is wrong with options of `cluster` whatever the data, and return the settings."""
    refuse_unknown(options)
    if options.get("n_clusters") is not None:
        check_whole("n_clusters", options["n_clusters"], 1)
    learning = {name: options.get(name, default) for name, default in AFFINITY_OPTIONS.items()}
    later = {name: options.get(name) for name in SETTINGS}
    return override(affinity_settings(**learning), **later)


def _as_affinity(source: Any) -> Affinity:
    """Take a sparse matrix for an affinity graph, and a dense one for distances."""
    if isinstance(source, Affinity):
        return source
    return learn_affinity(source, precomputed="affinity" if sp.issparse(source) else "distances")
