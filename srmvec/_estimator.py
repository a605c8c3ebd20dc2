"""The method as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse as sp

from ._api import cluster, predict
from ._input import Views, check_views, in_memory, is_several, locate, naming
from ._params import DEFAULTS, takes_options
from ._result import CredalPartition
from ._utils import require

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags, _safe_indexing
from sklearn.utils.validation import check_is_fitted, validate_data

_NOT_OF_VIEWS = ("precomputed",)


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
    n_threads, progress, **options
        As for `srmvec.cluster`. Every option but `precomputed` is a parameter of the estimator.

    Attributes
    ----------
    result_ : Clustering
        The whole result, with its masses and chart.
    labels_ : ndarray of shape (n,)
        Each object's most probable cluster.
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

    @takes_options(but=_NOT_OF_VIEWS)
    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        column_groups: Any = None,
        n_threads: int | None = None,
        progress: bool | None = None,
        **options: Any,
    ) -> None:
        for name in DEFAULTS.keys() - _NOT_OF_VIEWS:
            setattr(self, name, options.get(name, DEFAULTS[name]))
        self.n_clusters = n_clusters
        self.column_groups = column_groups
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
        covariates: Any = None,
        links: Any = None,
        spatial: Any = None,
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
        batch, covariates, links, spatial, known, must_link, cannot_link : optional
            What is known of the objects, as for `srmvec.cluster`. As in scikit-learn, a Series
            with a value for each row of `X` goes by position, unless both have the same IDs.

        Returns
        -------
        self
        """
        options = self.get_params()
        del options["column_groups"]
        views = check_views(self._views(X, fitting=True), missing=options["missing"])
        columns = {"batch": batch, "covariates": covariates, "spatial": spatial, "known": known}
        pairs = {"links": links, "must_link": must_link, "cannot_link": cannot_link}
        result = cluster(views, **_by_position(columns, views), **pairs, **options)
        self.result_ = result
        self.labels_ = result.labels
        self.n_clusters_ = result.n_clusters
        self.center_indices_ = result.centers
        self.view_weights_ = result.view_weights
        self.n_iter_ = len(result.partition.trace)
        return self

    def predict(self, X: Any, *, batch: Any = None, covariates: Any = None) -> np.ndarray:
        """Find the most probable cluster of new objects.

        Parameters
        ----------
        X : list or dict of views, or one matrix
            In the form that was fitted.
        batch, covariates : optional
            As for `srmvec.predict`.

        Returns
        -------
        ndarray of shape (n,)
        """
        return self._predict(X, batch=batch, covariates=covariates).labels

    def predict_proba(self, X: Any, *, batch: Any = None, covariates: Any = None) -> np.ndarray:
        """Find each cluster's probability for new objects. `srmvec.predict` gives the masses.

        The greatest is that of the label: they are `pignistic`, or in the paper's preset the
        `plausibility_probability`.

        Parameters
        ----------
        X : list or dict of views, or one matrix
            In the form that was fitted.
        batch, covariates : optional
            As for `srmvec.predict`.

        Returns
        -------
        ndarray of shape (n, n_clusters_)
        """
        placed = self._predict(X, batch=batch, covariates=covariates)
        return placed.plausibility_probability if placed._by_plausibility else placed.pignistic

    def _predict(self, X: Any, **given: Any) -> CredalPartition:
        check_is_fitted(self, "result_")
        views = check_views(
            self._views(X, fitting=False),
            fitting=False,
            missing=self.result_.options.get("missing"),
        )
        return predict(
            self.result_,
            views,
            **_by_position(given, views),
            n_threads=self.n_threads,
            progress=self.progress,
        )

    def _views(self, X: Any, fitting: bool) -> Any:
        """Pass views on as they are; check one matrix as scikit-learn does, and split it."""
        groups = self.column_groups
        if (
            isinstance(X, list | tuple)
            and X
            and all(isinstance(x, np.ndarray) and x.ndim == 1 for x in X)
        ):
            X = np.ma.array(X)
        is_dict = isinstance(X, Mapping) and not sp.issparse(X)
        if is_dict or is_several(X) or hasattr(X, "obs_names"):
            if fitting and groups is not None:
                raise ValueError("column_groups splits one matrix, but X is already views")
            for stale in ("n_features_in_", "feature_names_in_") if fitting else ():
                self.__dict__.pop(stale, None)
            return X

        X = in_memory(X)
        if hasattr(X, "indexes") and X.ndim == 2:  # scikit-learn would drop xarray's coordinates
            X = X.to_pandas()
        is_frame = hasattr(X, "iloc") and X.ndim == 2
        as_it_is = is_frame or np.ma.is_masked(X)  # and a mask
        X = validate_data(
            self,
            X,
            reset=fitting,
            skip_check_array=as_it_is,
            accept_sparse="csr",
            ensure_all_finite="allow-nan",
        )
        if is_frame and (X.index.has_duplicates or X.index.to_frame().isna().any(axis=None)):
            X = X.reset_index(drop=True)  # one table needs no join, so its index need not be IDs
        if groups is None:
            return X
        if not isinstance(groups, Mapping | list | tuple):
            raise TypeError(f"column_groups must be a list or dict of groups, not {groups!r}")
        views = {}
        for key, group in groups.items() if isinstance(groups, Mapping) else enumerate(groups):
            with naming(f"column_groups[{key!r}]"):
                views[key] = _columns(X, group)
        return views if isinstance(groups, Mapping) else list(views.values())


def _columns(X: Any, group: Any) -> Any:
    """Select columns as scikit-learn's ColumnTransformer does."""
    if not isinstance(group, slice) and np.ndim(group) != 1:
        raise TypeError(f"a group must be a slice or a list of columns, not {group!r}")
    try:
        return _safe_indexing(X, group if isinstance(group, slice) else list(group), axis=1)
    except LookupError as error:
        raise ValueError(f"not all are among X's {X.shape[1]} columns: {error}") from None


def _by_position(given: Any, views: Views) -> Any:
    """Drop the index of each table or column that has a row for every object, unless it is theirs.

    A pipeline passes such arguments on as they are, while its steps drop or reset the index of X.
    """
    if isinstance(given, Mapping) and not sp.issparse(given):
        return {name: _by_position(own, views) for name, own in given.items()}
    n = len(views.present)
    if not hasattr(given, "iloc") or len(given) != n:
        return given
    is_found = locate(given.index.to_numpy(), views.ids, n) >= 0
    # Numbers may be common to two indexes by chance, but names are not.
    if views.indexed and (is_found.all() if given.index.dtype.kind in "iu" else is_found.any()):
        return given
    return given.reset_index(drop=True) if views.ids is None else given.set_axis(views.ids)
