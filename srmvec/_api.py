"""The public functions: each validates its input once, and calls the stages in order."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse as sp

from ._annotations import Annotations, for_graph, for_views
from ._ensemble import Ensemble
from ._features import Batches, check_new_batches
from ._graph import Cover, check_square, given_graph, learn_grid
from ._input import Views, check_views
from ._paper import fit_distances
from ._params import Params, options_of, takes_options
from ._pipeline import chart_and_centers, landmarks_first, learn, learn_from
from ._result import Affinity, Clustering, CredalPartition, DecisionChart, predictor
from ._update import check_removed_again, earlier_of, options_for, rows_of_old
from ._utils import Message, Option, check_type, resolve_threads, single_blas
from ._wording import updated_sentence


@takes_options()
def cluster(
    views: Any,
    *,
    batch: Any = None,
    covariates: Any = None,
    links: Any = None,
    spatial: Any = None,
    centers: Any = None,
    known: Any = None,
    must_link: Any = None,
    cannot_link: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Clustering:
    """Cluster objects that are described by several views.

    This is `learn_affinity`, `decision_chart` and `credal_partition` in turn. An option that is
    None takes the preset's value, unless it says otherwise. The result remembers every option.

    Parameters
    ----------
    views : list or dict of matrices, one matrix, or Affinity
        Arrays, sparse matrices, DataFrames or AnnData, or a MuData, with objects in rows. A row
        of NaN, or an ID that a table lacks, means that the object lacks that view. An Affinity,
        such as ``result.affinity``, is used as it is, with no further options for the graph.
    batch : Series, DataFrame, dict, list or array, optional
        Each object's batch, such as its donor, run or site; or several such columns. They are
        matched by ID, or by row if either side has no IDs. The batches are removed from the
        views' leading components, and all later steps see only what is left.
    covariates : Series, DataFrame, dict or array, optional
        Numbers whose effect is to be removed likewise, such as a score for stress. The effect is
        measured among alike objects, so kinds that merely differ in a covariate stay apart.
    links : square matrix, or table of pairs, optional
        Links, such as citations, whose ends tend to share a cluster. A table has a row for each:
        two objects, by ID or else by row, and perhaps a weight. A link counts both ways. Objects
        are averaged with those that they link to, as far as linked objects prove to be alike.
    spatial : array or DataFrame of shape (n, 2) or (n, 3), optional
        Each object's place in a tissue. It is linked to the nearest in its own batch, so that the
        clusters are regions of the tissue, and not types of cell.
    centers : sequence of int, optional
        The rows of the centres, which are kept as given.
    known : dict, Series or list, optional
        Labels of some objects, by ID, or by row if they have no IDs. Blanks are ignored. Each
        class becomes a cluster, and classes that nobody labelled are still found.
    must_link, cannot_link : list of pairs, optional
        Objects, named likewise, that belong together or apart.
    n_threads : int, optional
        By default, all that the process may use. The result does not depend on it.
    progress : bool, optional
        Whether long steps show a bar; by default, only on a terminal or in a notebook.
    **options
        Any of the other parameters. Those up to `random_state` shape the graph, the next four the
        chart, and the last four the masses.

    Other Parameters
    ----------------
    preset : {"default", "paper"}
        "paper" keeps close to the published description. Later steps inherit it.
    precomputed : {"affinity", "distances"}, optional
        `views` is instead a square matrix of non-negative similarities, or of distances.
    scaling : str, or a list or dict of them
        How each view becomes unit rows: "standard", "spread", "cosine", "selected", "mixed", "log",
        "arcsinh", "levelled", "logratio", "counts", "depth", or "none" for the plain inner product.
        "auto", the default, chooses from the view's own values, and the summary says why.
    missing : number, text, or a list of them, optional
        Codes that stand for no value, such as 99 or "n.d.". By default plain ones are found, and
        the summary names them. ``missing=()`` takes all values as real.
    view_weights : {"agreement", "learned", "equal"}, or a list or dict of numbers, optional
        Agreement between views by default; learned with the affinity in the paper's preset.
    graph : {"auto", "neighbors", "subspaces"}
        Whether each object is rebuilt from its nearest ones, or from any of the others with weights
        of either sign. "auto", the default, chooses, and the summary says why.
    n_neighbors : int, optional
        How many objects each may draw on; 15 by default. In the paper's preset an object may keep
        up to four times as many.
    alpha : float in [0, 1), optional
        The l1 penalty, as a share of each object's greatest similarity; 0.1 by default. Over all
        the objects, as in the paper's preset, it is a share of the mean of `n_neighbors` greatest.
    beta : float, optional
        The weight of the dimension term; 0 by default. The paper's preset takes the `alpha` and
        `beta` whose chart is clearest, unless they are given.
    ridge : float, optional
        The l2 penalty: 2 times each object's distance to its neighbours by default, and a
        constant 1.5 in the paper's preset.
    delta : float above 1, optional
        The power of learned view weights; 2 in both presets.
    dimension_fraction : float in (0, 1], optional
        The share of each view's dimensions that the dimension term compares; 1 in both presets.
    max_landmarks : int or None, default 20,000
        With more distinct objects than this, so many are chosen to cover the data and are
        clustered, and the rest are placed among them. None clusters all, with exact
        neighbours, in quadratic time.
    max_sample : int or None, default 2,000
        The most objects used to weigh the views; and, in the paper's preset, to choose `alpha` and
        `beta` and for ``support="all"``. None uses all.
    random_state : int, generator or None, default 0
        The seed. From None or a generator a seed is drawn, and ``result.options`` records it.
    n_clusters : int, optional
        The number of clusters. It is found if neither this nor `centers` is given.
    resolution : float, default 1
        Above 1 more clusters are found, and below it fewer: four times the resolution gives about
        twice as many. The count never falls as it rises.
    min_cluster_size : int, optional
        How many objects must follow a centre, itself included; 3 by default. It applies only if
        the number of clusters is to be found.
    support : {"graph", "all", "best"}, optional
        Whose evidence makes Pos: only the objects that draw on this one, or all objects. "best",
        the default, is "graph" in the paper's preset, and otherwise "all".
    focal_sets : {"auto", "full", "pairs", "singletons"} or a list of sets of clusters, optional
        See `focal_sets`. "auto", the default, has the branches of the clusters' tree, and all
        pairs of up to 10 clusters, or else those that overlap. The paper's preset
        has "full" below 10 clusters, and "pairs" (SRMsim) from 10.
    solver : {"projected", "softmax"}, optional
        "projected", the default, keeps the masses valid as it lowers the stress. "softmax" is the
        paper's: it has a parameter for every object and focal set, each with its own step size.
    max_iter : int, optional
        The solver's most iterations; 1,000 in both presets.
    tol : float, optional
        The solver stops when a step would move no mass by this much ("projected"), or the stress
        falls by less than this share ("softmax"); 1e-4 in both presets.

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
    of_graph = {"batch": batch, "covariates": covariates, "links": links, "spatial": spatial}
    if options.get("precomputed") is not None and not isinstance(views, Affinity):
        learning = {name: options.pop(name) for name in options_of("graph") if name in options}
        views = learn_affinity(views, **of_graph, **learning)
    options |= {**of_graph, "centers": centers}
    options |= {"known": known, "must_link": must_link, "cannot_link": cannot_link}
    if isinstance(views, Affinity):
        return Clustering._of(
            views, views._learned.params, n_threads=n_threads, progress=progress, **options
        )
    views = check_views(views, missing=options.get("missing"))
    params, given = for_views(views, options)
    return Clustering._fit(views, params, given, n_threads, progress)


@takes_options("graph")
def learn_affinity(
    views: Any,
    *,
    batch: Any = None,
    covariates: Any = None,
    links: Any = None,
    spatial: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Affinity:
    """Learn one sparse affinity by reconstructing each object from others in all views at once.

    Parameters
    ----------
    views, batch, covariates, links, spatial, n_threads, progress
        As for `cluster`.
    **options
        The options of `cluster` that shape the graph, from `preset` to `random_state`.

    Returns
    -------
    Affinity
    """
    threads = resolve_threads(n_threads)
    of_graph = {"batch": batch, "covariates": covariates, "links": links, "spatial": spatial}
    if options.get("precomputed") is not None:
        if named := [name for name, value in of_graph.items() if value is not None]:
            raise ValueError(f"{named[0]} cannot change a precomputed matrix: pass the views")
        params = Params.of(**options)
        matrix, ids = check_square(views, options["precomputed"])
        return Affinity(Ensemble(given_graph(matrix, options["precomputed"], params)), ids)
    views = check_views(views, missing=options.get("missing"))
    params, given = for_views(views, options | of_graph)
    with single_blas():
        ensemble = learn(views, given, params, threads, progress)
    return Affinity(ensemble, views.ids, views.notes, given.coordinates)


@takes_options("chart")
def decision_chart(
    affinity: Any, *, n_threads: int | None = None, progress: bool | None = None, **options: Any
) -> DecisionChart:
    """Chart each object's claim to be a centre, and suggest the centres.

    Parameters
    ----------
    affinity : Affinity, sparse matrix or square array
        From `learn_affinity`; or a sparse affinity graph; or a dense matrix of distances.
    n_threads, progress
        As for `cluster`.
    **options
        `n_clusters`, `resolution`, `min_cluster_size` and `support`, as for `cluster`. Pos and Sep
        do not depend on `n_clusters`.

    Returns
    -------
    DecisionChart
    """
    affinity = _as_affinity(affinity)
    learned = affinity._learned
    params = for_graph(learned, affinity.ids, options, learned.params)[0]
    with single_blas():
        found = chart_and_centers(affinity._ensemble, params, resolve_threads(n_threads), progress)
    return DecisionChart._of(affinity, *found, is_told=params.n_clusters is not None)


@takes_options("masses")
def credal_partition(
    affinity: Any,
    centers: Any,
    *,
    n_threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> CredalPartition:
    """Give each object a mass function whose conflict with the others matches their distance.

    Parameters
    ----------
    affinity : Affinity, sparse matrix or square array
        From `learn_affinity`; or a sparse affinity graph; or a dense matrix of distances, which
        is rescaled and then matched pair by pair, always by the paper's solver.
    centers : sequence of int
        The rows of the centres. Cluster k is the cluster of ``centers[k]``.
    n_threads, progress
        As for `cluster`.
    **options
        `focal_sets`, `solver`, `max_iter` and `tol`, as for `cluster`.

    Returns
    -------
    CredalPartition

    Warns
    -----
    ConvergenceWarning
        If `max_iter` is reached first.
    """
    if isinstance(affinity, Affinity) or sp.issparse(affinity):
        options["centers"] = () if centers is None else centers  # None would find them
        found = cluster(_as_affinity(affinity), n_threads=n_threads, progress=progress, **options)
        return found.partition
    params = Params.of(**options)
    matrix, ids = check_square(affinity, "distances")
    with single_blas():
        fitted = fit_distances(matrix, centers, params, resolve_threads(n_threads), progress)
    return CredalPartition._of(*fitted, ids=ids)


def predict(
    result: Clustering,
    new_views: Any,
    *,
    batch: Any = None,
    covariates: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> CredalPartition:
    """Find the masses of new objects without refitting. Each is placed on its own.

    Parameters
    ----------
    result : Clustering
        From `cluster`, on views. If it used `links`, the new objects count as having none. The
        regions of a tissue cannot be predicted: give the new section to `update`.
    new_views : list or dict of matrices, or one matrix
        The fitted views, in their order or by name. A dict may leave views out, a list may hold
        None, and single objects may lack views. Named columns are matched by name, and
        fewer than half of them may be absent.
    batch : Series, DataFrame, dict, list or array, optional
        The new objects' batches, if the result was fitted with some. A fitted batch is removed as
        it was then. The effect of a new batch is first learned from all of its objects here.
    covariates : Series, DataFrame, dict or array, optional
        The new objects' covariates, if the result was fitted with some.
    n_threads, progress
        As for `cluster`.

    Returns
    -------
    CredalPartition
        Over the result's clusters and focal sets. Its stress, rho and trace are those of the fit.
    """
    place = predictor(result)
    threads = resolve_threads(n_threads)
    given = check_views(new_views, fitting=False, missing=result._params.missing)
    n = len(given.present)
    if batches := check_new_batches(batch, given.ids, n, place.fitted, covariates, given.indexed):
        place = place.with_batches(given, batches, threads)
    masses, novelty = place(given, place.codes_of(batches), threads, progress)
    return replace(result.partition, masses=masses, ids=given.ids, _novelty=novelty)


def update(
    result: Clustering,
    views: Any,
    *,
    batch: Any = None,
    covariates: Any = None,
    links: Any = None,
    spatial: Any = None,
    focal_sets: Any = None,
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
    batch, covariates, links, spatial
        As for `cluster`, for all the objects. They are needed if the result had them.
    focal_sets
        As for `cluster`; by default, as in the first fit.
    n_threads, progress
        As for `cluster`.

    Returns
    -------
    Clustering
        Of the objects in `views`, in their order.
    """
    check_type("result", result, Clustering)
    if not result.affinity.view_names:
        raise ValueError("a result from a precomputed matrix has no views to add objects to")
    views = check_views(views, missing=result._params.missing)
    learned = result.affinity._learned
    options, chosen = options_for(views, learned, result._params)
    if learned.features.smoothing and links is None and spatial is None:
        option = Option("links" if result.affinity.spatial is None else "spatial")
        template = "this result used links: give {} for the old and the new objects"
        raise ValueError(Message(template, option))
    of_graph = {"batch": batch, "covariates": covariates, "links": links, "spatial": spatial}
    params, given = for_views(views, options | of_graph)
    check_removed_again(result.affinity._batches, given.batches)
    with single_blas():
        rows = rows_of_old(learned, result.ids, views)
    earlier = earlier_of(learned, result._grouping, rows, len(views.present))
    is_kept = rows >= 0
    constraints = result._constraints.moved(rows)
    given = given._replace(constraints=constraints, earlier=earlier)
    params = params.updated(focal_sets=focal_sets)
    grown = Clustering._fit(views, replace(params, **chosen), given, n_threads, progress)

    before = np.full(len(grown.labels), -1)
    before[rows[is_kept]] = result.labels[is_kept]
    sentence = updated_sentence(before, grown.labels, result.cluster_names, int((~is_kept).sum()))
    contradicted = rows[result._contradicted]
    return replace(
        grown,
        partition=replace(
            grown.partition,
            masses=grown.partition.sparse_masses,
            cluster_names=result.cluster_names,
        ),
        _params=params,
        _contradicted=np.sort(contradicted[contradicted >= 0]),
        edits=(*result.edits, sentence),
    )


def relearn(
    affinity: Affinity, penalties: Iterable[tuple[float, float]], n_threads: int
) -> Iterator[Affinity]:
    """Learn the affinity again for each (alpha, beta)."""
    for learned in learn_grid(affinity._learned, penalties, n_threads):
        yield replace(affinity, _ensemble=Ensemble(learned))


def cluster_landmarks(
    pool: Views,
    batches: Batches | None,
    names: np.ndarray,
    params: Params,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> tuple[Clustering, np.ndarray]:
    """Cluster only the landmarks of a pool, under these names. Also return their rows in it."""
    threads = resolve_threads(n_threads)
    with single_blas():
        features, order, near = landmarks_first(pool, Annotations(batches), params, threads)
        m = features.n_landmarks
        features = features.among(np.arange(m), m, threads)
        ensemble = learn_from(Cover(features, order.first(m), near), params, threads, progress)
    rows = order.rows_of_first(m)
    affinity = Affinity(ensemble, names[rows], pool.notes)
    return Clustering._of(affinity, params, n_threads=threads, progress=progress), rows


def _as_affinity(source: Any) -> Affinity:
    """Take a sparse matrix for an affinity graph, and a dense one for distances."""
    if isinstance(source, Affinity):
        return source
    return learn_affinity(source, precomputed="affinity" if sp.issparse(source) else "distances")
