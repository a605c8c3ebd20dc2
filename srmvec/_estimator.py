"""The method as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse as sp

from ._api import cluster, predict
from ._input import (
    Views,
    as_annotation,
    check_views,
    in_memory,
    is_columnar,
    is_instance,
    is_several,
    locate,
)
from ._masses import FocalKind
from ._result import CredalPartition
from ._utils import require

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data


class SRMVEC(ClusterMixin, BaseEstimator):
    """Evidential multi-view clustering, as a scikit-learn estimator around `srmvec.cluster`.

    `X` is a list or dict of views, as for `srmvec.cluster`; or one matrix or DataFrame, which
    `column_groups` splits into views. Only the second form can pass through other estimators.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters. It is found if not given.
    column_groups : list or dict, optional
        The columns of each view: a slice of positions, or a list of positions or of a DataFrame's
        column names. A dict names the views. Other columns are left out. By default, one matrix
        is one view.
    preset, scaling, view_weights, alpha, beta, ridge, delta, dimension_fraction, n_neighbors
        As for `srmvec.learn_affinity`.
    max_landmarks, max_sample, random_state, n_threads, progress
        As for `srmvec.learn_affinity`.
    min_cluster_size, support
        As for `srmvec.decision_chart`.
    focal_sets, solver, max_iter, tol
        As for `srmvec.credal_partition`.

    Attributes
    ----------
    result_ : Clustering
        The whole result, with its masses and chart.
    labels_ : ndarray of shape (n,)
        Each object's most plausible cluster.
    n_clusters_ : int
        The number of clusters.
    center_indices_ : ndarray of shape (n_clusters_,)
        The row of each cluster's centre.
    view_weights_ : ndarray of shape (p,)
        Each view's weight.
    n_iter_ : int
        The number of times that the credal partition's solver measured its objective.
    n_features_in_, feature_names_in_
        As in scikit-learn, if `X` was one matrix.

    Examples
    --------
    >>> import numpy as np, srmvec
    >>> noise = np.random.default_rng(0).normal(size=(150, 6))
    >>> X = np.tile(4 * np.eye(3).repeat(50, axis=0), 2) + noise
    >>> srmvec.SRMVEC(column_groups=[slice(3), slice(3, 6)]).fit(X).n_clusters_
    3
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        column_groups: Any = None,
        preset: str = "default",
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
        min_cluster_size: int | None = None,
        support: str | None = None,
        focal_sets: FocalKind | None = None,
        solver: str | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        random_state: int = 0,
        n_threads: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.column_groups = column_groups
        self.preset = preset
        self.scaling = scaling
        self.view_weights = view_weights
        self.alpha = alpha
        self.beta = beta
        self.ridge = ridge
        self.delta = delta
        self.dimension_fraction = dimension_fraction
        self.n_neighbors = n_neighbors
        self.max_landmarks = max_landmarks
        self.max_sample = max_sample
        self.min_cluster_size = min_cluster_size
        self.support = support
        self.focal_sets = focal_sets
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        batch: Any = None,
        known: Any = None,
        must_link: Any = None,
        cannot_link: Any = None,
    ) -> Self:
        """Cluster the objects.

        Parameters
        ----------
        X : list or dict of views, or one matrix
            The objects, in rows.
        y : ignored
        batch, known, must_link, cannot_link : optional
            What is known of the objects, as for `srmvec.cluster`. As in scikit-learn, a Series
            with a value for each row of `X` goes by position, unless both have the same IDs.

        Returns
        -------
        self
        """
        options = self.get_params()
        del options["column_groups"]
        views = check_views(self._views(X, fitting=True))
        known = _by_position(known, views)
        options |= {"known": known, "must_link": must_link, "cannot_link": cannot_link}
        self.result_ = result = cluster(views, batch=_columns_by_position(batch, views), **options)
        self.labels_ = result.labels
        self.n_clusters_ = result.n_clusters
        self.center_indices_ = result.centers
        self.view_weights_ = result.view_weights
        self.n_iter_ = len(result.partition.trace)
        return self

    def predict(self, X: Any, *, batch: Any = None) -> np.ndarray:
        """Find the most plausible cluster of new objects.

        Parameters
        ----------
        X : list or dict of views, or one matrix
            In the form that was fitted.
        batch : optional
            The objects' batches, as for `srmvec.predict`.

        Returns
        -------
        ndarray of shape (n,)
        """
        return self._predict(X, batch).labels

    def predict_proba(self, X: Any, *, batch: Any = None) -> np.ndarray:
        """Find the plausibility-probabilities of new objects. `srmvec.predict` gives the masses.

        Parameters
        ----------
        X : list or dict of views, or one matrix
            In the form that was fitted.
        batch : optional
            The objects' batches, as for `srmvec.predict`.

        Returns
        -------
        ndarray of shape (n, n_clusters_)
        """
        return self._predict(X, batch).plausibility_probability

    def _predict(self, X: Any, batch: Any) -> CredalPartition:
        check_is_fitted(self, "result_")
        views = check_views(self._views(X, fitting=False), fitting=False)
        batch = _columns_by_position(batch, views)
        return predict(
            self.result_, views, batch=batch, n_threads=self.n_threads, progress=self.progress
        )

    def _views(self, X: Any, fitting: bool) -> Any:
        """Pass views on as they are; check one matrix as scikit-learn does, and split it."""
        groups = self.column_groups
        if isinstance(X, list | tuple) and X and all(_is_row(each) for each in X):
            X = np.ma.array(X) if any(map(np.ma.is_masked, X)) else np.array(X)
        is_dict = isinstance(X, Mapping) and not sp.issparse(X)
        if is_dict or is_several(X) or hasattr(X, "obs_names"):
            if fitting and groups is not None:
                raise ValueError("column_groups splits one matrix, but X is already views")
            for stale in ("n_features_in_", "feature_names_in_") if fitting else ():
                if hasattr(self, stale):
                    delattr(self, stale)
            return X

        X = in_memory(X)
        if np.ma.is_masked(X) and X.dtype.kind in "biuf":  # scikit-learn would drop the mask
            X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
        elif hasattr(X, "indexes") and X.ndim == 2:  # and xarray's coordinates
            X = X.to_pandas()
        is_frame = hasattr(X, "iloc") and X.ndim == 2
        as_it_is = is_frame or is_columnar(X)
        checks = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}
        X = validate_data(self, X, reset=fitting, skip_check_array=as_it_is, **checks)
        if is_frame and (X.index.has_duplicates or X.index.to_frame().isna().any(axis=None)):
            X = X.reset_index(drop=True)  # one table needs no join, so its index need not be IDs
        if groups is None:
            return X
        if not isinstance(groups, Mapping | list | tuple):
            raise TypeError(f"column_groups must be a list or dict of groups, not {groups!r}")
        names = getattr(self, "feature_names_in_", ())
        keyed = groups if isinstance(groups, Mapping) else dict(enumerate(groups))
        views = {}
        for key, group in keyed.items():
            own = _positions(group, f"column_groups[{key!r}]", names, X.shape[1])
            if is_columnar(X):
                views[key] = X.select([names[j] for j in own])
            else:
                views[key] = (X.iloc if is_frame else X)[:, own]
        return views if isinstance(groups, Mapping) else list(views.values())


def _is_row(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.ndim == 1


def _by_position(known: Any, views: Views) -> Any:
    """Drop the index of a full column of labels, unless it holds the views' own IDs.

    A pipeline passes `known` on as it is, while its steps drop or reset the index of X.
    """
    if known is None or isinstance(known, Mapping):
        return known
    ((_, column),), keys, length = as_annotation(known, "known")
    n = len(views.present)
    if length != n:
        return known
    if views.ids is not None and keys is not None and (locate(keys, views.ids, n) >= 0).all():
        return known
    return list(column)


def _columns_by_position(batch: Any, views: Views) -> Any:
    """Do as `_by_position` to each Series among one or several columns."""
    if is_instance(batch, "pandas", "Series"):
        batch = {"batch" if batch.name is None else batch.name: batch}
    if not (isinstance(batch, Mapping) or is_instance(batch, "pandas", "DataFrame")):
        return batch
    return {
        name: _by_position(column, views) if is_instance(column, "pandas", "Series") else column
        for name, column in batch.items()
    }


def _positions(group: Any, what: str, names: Any, width: int) -> np.ndarray:
    """Return the positions of one group's columns."""
    if not isinstance(group, slice):
        if np.ndim(group) != 1:
            raise TypeError(f"{what} must be a slice or a list of columns, not {group!r}")
        if all(isinstance(column, str) for column in group):
            places = {name: place for place, name in enumerate(names)}
            if unknown := [column for column in group if column not in places]:
                raise ValueError(f"{what} names {unknown[:5]}, but X has no such column names")
            group = [places[column] for column in group]
        group = list(group)
    try:
        positions = np.arange(width)[group]
    except (IndexError, TypeError) as error:
        raise ValueError(
            f"{what} must be all names, or positions among X's {width} columns ({error})"
        ) from None
    if not positions.size:
        raise ValueError(f"{what} selects none of X's {width} columns")
    return positions
