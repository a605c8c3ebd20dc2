"""The public functions: each validates its input once, and calls the stages in order."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse as sp

from ._affinity import check_square, given_graph, learn_graph, learn_grid, require_room_for_graph
from ._chart import check_count, count_clusters, draw_chart
from ._partition import (
    FocalKind,
    Model,
    check_centers,
    fit_distances,
    fit_partition,
    predict_masses,
    require_room_for_masses,
)
from ._result import Affinity, Clustering, CredalPartition, DecisionChart, fitted_state
from ._runtime import check_whole, resolve_threads, single_blas
from ._settings import affinity_settings, from_preset, override
from ._views import build_space, check_views


def cluster(
    views: Any,
    *,
    n_clusters: int | None = None,
    centers: Any = None,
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
    n_clusters : int, optional
        The number of clusters. It is found if neither this nor `centers` is given.
    centers : sequence of int, optional
        The rows of the centres, which are kept as given.
    focal_sets, solver, max_iter, tol
        As for `credal_partition`.
    support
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
    run: dict[str, Any] = {"n_threads": resolve_threads(n_threads), "progress": progress}
    solving: dict[str, Any] = {"solver": solver, "max_iter": max_iter, "tol": tol}
    focal_sets = list(focal_sets) if isinstance(focal_sets, Iterator) else focal_sets
    views = _check_request(
        views, n_clusters, centers, focal_sets, support, solving, affinity_options
    )

    # Algorithm 1: the graph W, the Sep-Pos chart and its centres, and then the masses.
    is_learned = isinstance(views, Affinity)
    affinity = views if is_learned else learn_affinity(views, **affinity_options, **run)
    if centers is not None:
        centers = check_centers(centers, affinity._learned.order.positions, affinity.ids)
        n_clusters = min(len(centers), affinity._learned.space.n_landmarks)
    chart = decision_chart(affinity, n_clusters=n_clusters, support=support, **run)
    centers = chart.select() if centers is None else centers
    return Clustering(
        centers, affinity, chart, *_fit(affinity, centers, focal_sets, solving, **run)
    )


def learn_affinity(
    views: Any,
    *,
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
    preset : {"default", "paper"}
        "paper" follows the published description wherever it speaks. Later steps inherit it.
    precomputed : {"affinity", "distances"}, optional
        `views` is instead a square matrix of non-negative similarities, or of distances.
    scaling : {"auto", "counts", "standard", "none"}, or a list or dict of these
        How each view becomes unit rows. With "none", similarity is the plain inner product.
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
        With more distinct objects than this, so many are drawn at random and clustered, and the
        rest are placed among them. None clusters all together, in quadratic time.
    max_sample : int or None
        The most objects used to weigh the views, as supporters in the "all" form of Pos, and to
        test for a single Gaussian. Twice as many are used to find the count. None uses all.
    random_state : int
        The seed of those samples.
    n_threads : int, optional
        By default, all that the process may use. The result does not depend on it.
    progress : bool, optional
        Whether long steps show a bar; by default, only on a terminal or in a notebook.

    Returns
    -------
    Affinity
    """
    settings = affinity_settings(
        preset,
        precomputed,
        scaling,
        view_weights,
        alpha=alpha,
        beta=beta,
        ridge=ridge,
        delta=delta,
        dimension_fraction=dimension_fraction,
        n_neighbors=n_neighbors,
        max_landmarks=max_landmarks,
        max_sample=max_sample,
        random_state=random_state,
    )
    threads = resolve_threads(n_threads)
    if precomputed is not None:
        matrix, ids = check_square(views, precomputed)
        return Affinity._of(given_graph(matrix, precomputed, settings), ids)
    given = check_views(views)
    require_room_for_graph(given, settings)
    with single_blas():
        space, order = build_space(given, scaling, view_weights, settings, threads)
        return Affinity._of(learn_graph(space, order, settings, threads, progress), given.ids)


def decision_chart(
    affinity: Any,
    *,
    n_clusters: int | None = None,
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
        The number of centres to suggest, which also sets the chart's scale. Found if not given.
    support : {"graph", "all", "best"}, optional
        Whose evidence makes Pos: the objects that draw on this one (the paper's preset), all
        objects, or whichever gives the better partition (the default preset).
    n_threads, progress
        As for `learn_affinity`.

    Returns
    -------
    DecisionChart
    """
    affinity, threads = _as_affinity(affinity), resolve_threads(n_threads)
    learned, bases = affinity._learned, affinity._bases
    support = override(learned.settings, support=support).support
    with single_blas():
        scores: dict[int, float] = {}
        if n_clusters is None:
            u, scores, clear = count_clusters(learned, bases, threads, progress)
        else:
            u, clear = check_count(n_clusters, learned.space.n_landmarks), None
        pos, sep, ranking = draw_chart(learned, bases.serving(u, threads), u, support, threads)
    return DecisionChart(pos, sep, ranking[:u].copy(), ranking, scores, clear, affinity.ids)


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
        See `focal_sets`. "auto", the default, has all pairs of up to 10 clusters, and beyond that
        the pairs that overlap. The paper's preset has "full" up to 10 clusters, then "pairs".
    solver : {"projected", "softmax"}, optional
        Projected gradient, anchored to the starting masses (the default); or the paper's softmax
        parameters with a step size each.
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
    threads = resolve_threads(n_threads)
    solving: dict[str, Any] = {"solver": solver, "max_iter": max_iter, "tol": tol}
    if isinstance(affinity, Affinity) or sp.issparse(affinity):
        affinity = _as_affinity(affinity)
        rows = check_centers(centers, affinity._learned.order.positions, affinity.ids)
        return _fit(affinity, rows, focal_sets, solving, threads, progress)[0]
    settings = override(from_preset("default"), **solving)
    matrix, ids = check_square(affinity, "distances")
    with single_blas():
        fit = fit_distances(matrix, centers, focal_sets, settings, threads, progress)
    return CredalPartition._of(*fit, ids)


def predict(
    result: Clustering,
    new_views: Any,
    *,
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
        None, and single objects may lack views. Named columns are matched by name.
    n_threads, progress
        As for `learn_affinity`.

    Returns
    -------
    CredalPartition
        Over the result's clusters and focal sets. Its stress, rho and trace are those of the fit.
    """
    (learned, model), threads = fitted_state(result), resolve_threads(n_threads)
    if not learned.space.views:
        raise ValueError("a result from a precomputed matrix has no views to compare objects in")
    given = check_views(new_views)
    with single_blas():
        masses = predict_masses(learned, model, given, threads, progress)
    return replace(result.partition, masses=masses, ids=given.ids)


def relearn(
    affinity: Affinity, penalties: Iterable[tuple[float, float]], n_threads: int
) -> Iterator[Affinity]:
    """Learn the affinity again for each (alpha, beta)."""
    for learned in learn_grid(affinity._learned, penalties, n_threads):
        yield Affinity._of(learned, affinity.ids)


def _as_affinity(source: Any) -> Affinity:
    """Take a sparse matrix for an affinity graph, and a dense one for distances."""
    if isinstance(source, Affinity):
        return source
    return learn_affinity(source, precomputed="affinity" if sp.issparse(source) else "distances")


def _fit(
    affinity: Affinity,
    rows: np.ndarray,
    kind: FocalKind | None,
    solving: dict[str, Any],
    n_threads: int,
    progress: bool | None,
) -> tuple[CredalPartition, Model]:
    learned, settings = affinity._learned, override(affinity._learned.settings, **solving)
    if isinstance(kind, str):
        n, m = len(learned.order.positions), learned.space.n_landmarks
        require_room_for_masses(n, m, len(rows), kind, settings)
    with single_blas():
        basis = affinity._bases.serving(len(rows), n_threads)
        solution, model = fit_partition(learned, basis, rows, kind, settings, n_threads, progress)
    return CredalPartition._of(solution, model.focal, affinity.ids), model


def _check_request(
    views: Any,
    n_clusters: int | None,
    centers: Any,
    kind: FocalKind | None,
    support: str | None,
    solving: dict[str, Any],
    options: dict[str, Any],
) -> Any:
    """Refuse what can be refused before any work is done, and return the checked views."""
    if unknown := options.keys() - signature(learn_affinity).parameters.keys():
        raise TypeError(f"cluster() got an unexpected keyword argument {min(unknown)!r}")
    settings = override(from_preset(options.get("preset", "default")), support=support, **solving)
    if n_clusters is not None:
        if centers is not None:
            raise ValueError("give n_clusters or centers, not both")
        check_whole("n_clusters", n_clusters, 1)
    if isinstance(views, Affinity):
        if options:
            names = ", ".join(options)
            raise ValueError(f"{names} cannot change an affinity that is learned: pass the views")
        learned = views._learned
        settings, n, m = learned.settings, len(learned.order.positions), learned.space.n_landmarks
    elif options.get("precomputed") is None:
        views = check_views(views)
        settings = override(
            settings, max_landmarks=options.get("max_landmarks", settings.max_landmarks)
        )
        n = len(views.present)
        m = min(n, settings.max_landmarks or n)
    else:
        return views
    if centers is not None:
        n_clusters = len(check_centers(centers, np.arange(n), views.ids))
    elif n_clusters is not None:
        n_clusters = check_count(n_clusters, m)
    if n_clusters is not None or isinstance(kind, str):
        require_room_for_masses(n, m, n_clusters or 1, kind, settings)
    return views
