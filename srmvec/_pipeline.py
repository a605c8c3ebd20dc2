"""The whole method in one call."""

from collections.abc import Iterator
from inspect import signature
from typing import Any

import numpy as np

from ._affinity import Affinity, learn_affinity
from ._chart import check_count, decision_chart
from ._clustering import Clustering
from ._credal import check_centers, fit_partition, require_room_for_masses
from ._focal import FocalKind
from ._settings import Settings, check_whole, from_preset, override
from ._threads import resolve_threads, single_blas
from ._views import check_views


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
    threads = resolve_threads(n_threads)
    options: dict[str, Any] = {"solver": solver, "max_iter": max_iter, "tol": tol}
    # What can be refused without the data is refused before any work is done on it.
    if unknown := affinity_options.keys() - signature(learn_affinity).parameters.keys():
        raise TypeError(f"cluster() got an unexpected keyword argument {min(unknown)!r}")
    override(from_preset("default"), support=support, **options)
    if n_clusters is not None:
        if centers is not None:
            raise ValueError("give n_clusters or centers, not both")
        n_clusters = check_whole("n_clusters", n_clusters, 1)
    if isinstance(focal_sets, Iterator):  # it is read more than once
        focal_sets = list(focal_sets)
    wanted = n_clusters, centers, focal_sets

    if not isinstance(views, Affinity):
        if affinity_options.get("precomputed") is None:
            views = check_views(views)
            settings = from_preset(affinity_options.get("preset", "default"))
            limit = affinity_options.get("max_landmarks", settings.max_landmarks)
            settings = override(settings, max_landmarks=limit)
            n = len(views.present)
            _refuse_early((n, min(n, settings.max_landmarks or n)), *wanted, settings)
        affinity = learn_affinity(views, **affinity_options, n_threads=threads, progress=progress)
    elif affinity_options:
        names = ", ".join(affinity_options)
        raise ValueError(f"{names} cannot change an affinity that is learned: pass the views")
    else:
        affinity = views
    settings = override(affinity._settings, **options)
    _refuse_early((len(affinity._slots), affinity._links.shape[1]), *wanted, settings)
    if centers is not None:
        centers = check_centers(centers, affinity._slots)
        n_clusters = min(len(centers), affinity._links.shape[1])
    with single_blas():
        chart = decision_chart(
            affinity, n_clusters=n_clusters, support=support, n_threads=threads, progress=progress
        )
        centers = chart.select() if centers is None else centers
        partition, model = fit_partition(affinity, centers, focal_sets, settings, threads, progress)
    return Clustering(centers, affinity, chart, partition, model)


def _refuse_early(
    sizes: tuple[int, int],
    n_clusters: int | None,
    centers: Any,
    kind: FocalKind | None,
    settings: Settings,
) -> None:
    """Refuse centres and focal sets that the numbers of objects and of landmarks rule out."""
    n, n_landmarks = sizes
    if centers is not None:
        n_clusters = len(check_centers(centers, np.arange(n)))
    elif n_clusters is not None:
        check_count(n_clusters, n_landmarks)
    if n_clusters is not None or isinstance(kind, str):
        require_room_for_masses(n, n_landmarks, n_clusters or 1, kind, settings)
