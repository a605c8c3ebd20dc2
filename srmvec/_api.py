"""The public functions: each validates its input once, and calls the stages in order."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse as sp

from ._affinity import (
    Cover,
    check_square,
    cover,
    given_graph,
    learn_graph,
    learn_grid,
    require_room_for_graph,
)
from ._chart import check_count
from ._features import build_features
from ._input import Views, check_views
from ._knowledge import NO_KNOWLEDGE, Knowledge, check_knowledge, reweigh
from ._partition import (
    FocalKind,
    check_centers,
    fit_distances,
    fit_partition,
    is_solved,
    predict_masses,
    require_room_for_masses,
)
from ._pipeline import plan_around, plan_for, plan_with, suggest_centers
from ._result import Affinity, Clustering, CredalPartition, DecisionChart, fitted_state
from ._runtime import check_whole, resolve_threads, single_blas, warn
from ._settings import Settings, affinity_settings, from_preset, override
from ._wording import object_words


def cluster(
    views: Any,
    *,
    n_clusters: int | None = None,
    centers: Any = None,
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
    threads, focal_sets = resolve_threads(n_threads), _listed(focal_sets)
    solving: dict[str, Any] = {"solver": solver, "max_iter": max_iter, "tol": tol}
    views = _check_request(
        views, n_clusters, centers, focal_sets, support, solving, affinity_options
    )
    knowledge = _check_knowledge(views, centers, known, must_link, cannot_link)

    with single_blas():
        # 1. One sparse graph W for all the views.
        affinity = (
            views
            if isinstance(views, Affinity)
            else _learn(views, knowledge, threads, progress, **affinity_options)
        )
        work, settings = (
            affinity._work,
            override(affinity._learned.settings, support=support, **solving),
        )
        # 2. Distances from W, the counts that they support, and the Sep-Pos chart.
        verdict, chart = (
            work.search(threads, progress).verdict,
            work.chart(settings.support, threads),
        )
        # 3. The centres.
        given, contradicted = n_clusters is not None or centers is not None, np.empty(0, np.intp)
        if knowledge:
            plan, contradicted = plan_with(
                work, chart, knowledge, _count(affinity, n_clusters), threads
            )
        elif centers is None:
            count = _count(affinity, n_clusters) or verdict.levels[0]
            plan = plan_for(work, chart, count, threads)
        else:
            plan = plan_around(work, _rows(affinity, centers), threads, progress)
        # 4. Masses whose conflict matches the distances.
        solution, model = fit_partition(work.learned, plan, focal_sets, settings, threads, progress)

    _report(contradicted, affinity.ids)
    verdict = verdict.at_least(len(knowledge.names))
    decision = DecisionChart._of(affinity, chart, verdict, plan.centers, given=given)
    names = knowledge.cluster_names(len(plan.centers))
    partition = CredalPartition._of(solution, model.focal, affinity.ids, names)
    return Clustering(
        plan.centers, affinity, decision, partition, model, knowledge, contradicted, plan.linkage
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
    scaling : str, or a list or dict of them
        How each view becomes unit rows: "standard", "spread", "cosine", "selected", "mixed", "log",
        "logratio", "counts", "depth", or "none" for the plain inner product. "auto" chooses from
        the view's own values, and the summary says why.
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
        clustered, and the rest are placed among them. None clusters all, in quadratic time.
    max_sample : int or None
        The most objects used to weigh the views, as supporters in the "all" form of Pos, and to
        test for a single Gaussian. None uses all.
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
    options = {name: value for name, value in locals().items() if name in _AFFINITY_OPTIONS}
    return _learn(views, NO_KNOWLEDGE, resolve_threads(n_threads), progress, **options)


_AFFINITY_OPTIONS = {
    name: parameter.default
    for name, parameter in signature(learn_affinity).parameters.items()
    if name not in ("views", "n_threads", "progress")
}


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
        The number of centres to suggest; found if not given. Pos and Sep do not depend on it.
    support : {"graph", "all", "best"}, optional
        Whose evidence makes Pos: the objects that draw on this one (the paper's preset), all
        objects, or whichever has peaks in more clusters (the default preset).
    n_threads, progress
        As for `learn_affinity`.

    Returns
    -------
    DecisionChart
    """
    affinity, threads = _as_affinity(affinity), resolve_threads(n_threads)
    work, count = affinity._work, _count(affinity, n_clusters)
    support = override(work.learned.settings, support=support).support
    with single_blas():
        verdict, chart = work.search(threads, progress).verdict, work.chart(support, threads)
        centers = suggest_centers(work, chart, count or verdict.levels[0], threads)
    return DecisionChart._of(affinity, chart, verdict, centers, given=count is not None)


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
        Projected gradient, anchored to the starting masses (the default); or the paper's softmax
        parameters with a step size each. With more than 24 clusters, the default preset keeps the
        starting masses, which the projected gradient would hardly move.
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
    threads, kind = resolve_threads(n_threads), _listed(focal_sets)
    solving: dict[str, Any] = {"solver": solver, "max_iter": max_iter, "tol": tol}
    if not (isinstance(affinity, Affinity) or sp.issparse(affinity)):
        settings = override(from_preset("default"), **solving)
        matrix, ids = check_square(affinity, "distances")
        with single_blas():
            return CredalPartition._of(
                *fit_distances(matrix, centers, kind, settings, threads, progress), ids
            )
    affinity = _as_affinity(affinity)
    _check_request(affinity, None, rows := _rows(affinity, centers), kind, None, solving, {})
    work, settings = affinity._work, override(affinity._learned.settings, **solving)
    with single_blas():
        plan = plan_around(work, rows, threads, progress)
        solution, model = fit_partition(work.learned, plan, kind, settings, threads, progress)
    return CredalPartition._of(solution, model.focal, affinity.ids)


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
    (learned, model, *_), threads = fitted_state(result), resolve_threads(n_threads)
    if not learned.features.views:
        raise ValueError("a result from a precomputed matrix has no views to compare objects in")
    given = check_views(new_views, fitting=False)
    with single_blas():
        masses = predict_masses(learned, model, given, threads, progress)
    return replace(result.partition, masses=masses, ids=given.ids)


def relearn(
    affinity: Affinity, penalties: Iterable[tuple[float, float]], n_threads: int
) -> Iterator[Affinity]:
    """Learn the affinity again for each (alpha, beta)."""
    for learned in learn_grid(affinity._learned, penalties, n_threads):
        yield Affinity._of(learned, affinity.ids)


def cluster_landmarks(
    pool: Views, names: np.ndarray, **options: Any
) -> tuple[Clustering, np.ndarray]:
    """Cluster only the landmarks of a pool, under these names. Also return their rows in it."""
    learning = {name: options.pop(name) for name in options.keys() & _AFFINITY_OPTIONS.keys()}
    threads, progress = resolve_threads(options.get("n_threads")), options.get("progress")
    settings = affinity_settings(**_AFFINITY_OPTIONS | learning)
    with single_blas():
        features, order, near = _landmarks_first(pool, NO_KNOWLEDGE, threads, learning)
        m = features.n_landmarks
        features = features.among(np.arange(m), m, threads)
        learned = learn_graph(features, order.first(m), settings, threads, progress, near)
    rows = order.rows_of_first(m)
    return cluster(Affinity._of(learned, names[rows]), **options), rows


def check_options(options: dict[str, Any]) -> Settings:
    """Refuse what is wrong with options of `cluster` whatever the data, and return the settings."""
    if unknown := options.keys() - _AFFINITY_OPTIONS.keys() - signature(cluster).parameters.keys():
        raise TypeError(f"cluster() got an unexpected keyword argument {min(unknown)!r}")
    if options.get("n_clusters") is not None:
        check_whole("n_clusters", options["n_clusters"], 1)
    learning = {name: options.get(name, default) for name, default in _AFFINITY_OPTIONS.items()}
    later = {name: options.get(name) for name in ("support", "solver", "max_iter", "tol")}
    return override(affinity_settings(**learning), **later)


def _as_affinity(source: Any) -> Affinity:
    """Take a sparse matrix for an affinity graph, and a dense one for distances."""
    if isinstance(source, Affinity):
        return source
    return learn_affinity(source, precomputed="affinity" if sp.issparse(source) else "distances")


def _learn(
    views: Any, knowledge: Knowledge, n_threads: int, progress: bool | None, **given: Any
) -> Affinity:
    options = _AFFINITY_OPTIONS | given
    settings = affinity_settings(**options)
    if (kind := options["precomputed"]) is not None:
        matrix, ids = check_square(views, kind)
        return Affinity._of(given_graph(matrix, kind, settings), ids)
    views = check_views(views)
    with single_blas():
        features, order, near = _landmarks_first(views, knowledge, n_threads, given)
        learned = learn_graph(features, order, settings, n_threads, progress, near)
    return Affinity._of(learned, views.ids)


def _landmarks_first(
    views: Views, knowledge: Knowledge, n_threads: int, given: dict[str, Any]
) -> Cover:
    options = _AFFINITY_OPTIONS | given
    settings = affinity_settings(**options)
    require_room_for_graph(views, settings)
    features, order = build_features(
        views, options["scaling"], options["view_weights"], settings, n_threads
    )
    if knowledge and settings.weighting == "agreement":
        features = reweigh(features, order, knowledge, n_threads)
    return cover(features, order, settings.n_neighbors, n_threads)


def _listed(kind: FocalKind | None) -> FocalKind | None:
    return list(kind) if isinstance(kind, Iterator) else kind  # it is read more than once


def _count(affinity: Affinity, n_clusters: Any) -> int | None:
    m = affinity._learned.features.n_landmarks
    return None if n_clusters is None else check_count(n_clusters, m)


def _rows(affinity: Affinity, centers: Any) -> np.ndarray:
    return check_centers(centers, affinity._learned.order.positions, affinity.ids)


def _report(contradicted: np.ndarray, ids: np.ndarray | None) -> None:
    if contradicted.size:
        named = ", ".join(object_words(contradicted[:10], ids))
        warn(f"the data contradict {len(contradicted)} known label(s), which are kept: {named}")


def _check_knowledge(views: Affinity | Views, centers: Any, *given: Any) -> Knowledge:
    n = len(views._learned.order.positions if isinstance(views, Affinity) else views.present)
    known, must_link, cannot_link = given
    knowledge = check_knowledge(known, must_link, cannot_link, n, views.ids)
    if knowledge and centers is not None:
        raise ValueError("give centers, or what is known, not both: a centre can be given a label")
    return knowledge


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
    if unknown := options.keys() - _AFFINITY_OPTIONS.keys():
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
        settings, n, m = (
            learned.settings,
            len(learned.order.positions),
            learned.features.n_landmarks,
        )
    elif options.get("precomputed") is None:
        views = check_views(views)
        settings = override(
            settings, max_landmarks=options.get("max_landmarks", settings.max_landmarks)
        )
        n = len(views.present)
        m = min(n, settings.max_landmarks or n)
    else:  # a precomputed matrix takes little work, and only its graph says who is distinct
        return _check_request(
            learn_affinity(views, **options), n_clusters, centers, kind, support, solving, {}
        )
    if centers is not None:
        n_clusters = len(check_centers(centers, np.arange(n), views.ids))
    elif n_clusters is not None:
        n_clusters = check_count(n_clusters, m)
    if n_clusters is not None or isinstance(kind, str):
        require_room_for_masses(
            n, m, u := n_clusters or 1, kind, settings, solved=is_solved(u, settings)
        )
    return views
