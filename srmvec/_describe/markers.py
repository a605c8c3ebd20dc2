"""The features that set each cluster apart."""

import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from .._features import COUNTED, scale_view
from .._input import Matrix, Views, check_views
from .._result import Clustering, provenance_of
from .._utils import Message, Option, check_type, check_whole, require
from .auroc import group_statistics, statistics_within
from .labels import LabelColumn, Labelled, check_labelled
from .matching import has_data, rows_in
from .words import telling, word_matrix

_COLUMNS = ["cluster", "view", "feature", "direction", "auroc", "mean_in", "mean_out"]
_COORDINATE = re.compile(r"(e|emb|embed|embedding|dim|vec|v|x)?[ _.]?\d+", re.IGNORECASE)
_LENGTH_TOLERANCE = 0.02  # of unit rows that were rounded


class Scores(NamedTuple):
    """A view's features, and their statistics in each cluster, of shape (u, features).

    `matrix` holds the values that were compared, with a row for each of `objects`.
    """

    view: str
    features: np.ndarray
    auroc: np.ndarray
    mean_in: np.ndarray
    mean_out: np.ndarray
    matrix: Matrix
    objects: np.ndarray
    is_text: bool

    def values(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return some features of some of the result's rows, with NaN for one without this view."""
        places = np.searchsorted(self.objects, rows).clip(max=len(self.objects) - 1)
        block = self.matrix[:, columns][places]
        block = block if isinstance(block, np.ndarray) else block.toarray()
        return np.where((self.objects[places] == rows)[:, None], block, np.nan)

    def strongest(self, cluster: int, most: int, *, raised: bool = False) -> np.ndarray:
        """Return the columns that differ most in a cluster, or are most raised, best first."""
        strength = self.auroc[cluster] - 0.5
        strength = strength if raised else np.abs(strength)
        columns = np.flatnonzero(strength > 0)
        return columns[np.argsort(-strength[columns], kind="stable")[:most]]

    def name(self, column: int) -> str:
        """Call a feature by its name, or else by its position."""
        feature = self.features[column]
        return str(feature) if isinstance(feature, str) else f"column {feature}"


def markers(
    result: Any,
    views: Any,
    *,
    cluster: Any = None,
    against: Any = None,
    n_markers: int | None = 10,
    normalize: bool = True,
) -> Any:
    """Find the features that set each cluster apart. Needs pandas.

    There are no p-values: the clusters came from the same data, so any test would flatter them.
    If the result was made with `batch`, objects are compared only with others of their own batch.

    Parameters
    ----------
    result : Clustering, or a column of labels
        A column, such as one of `obs` that you edited, may have blanks, which are left out.
    views : list or dict of matrices, or one matrix
        As for `cluster`, though they need not be the views that were clustered. Rows are matched
        by ID, or else by position. Missing values and missing objects are left out. A column of
        free text gives its telling words, whose means are the shares of the texts that hold them.
        The unnamed columns of an embedding are not listed.
    cluster : int or name, optional
        The one cluster to describe; by default, each.
    against : int or name, optional
        The cluster to compare it with; by default, all the rest.
    n_markers : int or None
        How many features to keep for each cluster, view and direction. None keeps all that differ.
    normalize : bool
        Whether raw counts, in a view that was clustered as counts, are first scaled to the same
        total for each object (the median). Other values are always compared as they are.

    Returns
    -------
    DataFrame
        By cluster and view, the strongest first. The columns are `cluster`, `view`, `feature` (its
        name, or else its position), `direction` ("up" or "down"), `auroc` (the chance that a member
        has a higher value than another object, ties counting half), `mean_in` and `mean_out`; and
        the cluster's `name` if clusters have names. For a column of labels, `cluster` is the label.
    """
    result = check_labelled(result)
    check_type("normalize", normalize, bool)
    require("pandas", "io")
    if n_markers is not None:
        check_whole("n_markers", n_markers, 1)
    chosen = None if cluster is None else _cluster_number(result, "cluster", cluster)
    among = None
    if against is not None:
        other = _cluster_number(result, "against", against)
        if chosen in (None, other):
            template = "{} needs another cluster to compare with it: name that in {}"
            raise ValueError(Message(template, Option("against", against), Option("cluster")))
        among = np.isin(result.labels, [chosen, other])
    (scores,) = score_views([result], views, normalize=normalize, among=among)
    table = marker_table(result, scores, n_markers)
    if chosen is not None:
        table = table[table["cluster"] == chosen].reset_index(drop=True)
    if isinstance(result, LabelColumn):
        table["cluster"] = result.cluster_names[table["cluster"]].tolist()
    return table


def describing_views(views: Any) -> Views:
    """Check views that are only to describe the clusters."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they speak of fitting
        return check_views(views)


def texts_of(result: Labelled, given: Views) -> dict[str, np.ndarray]:
    """Return each column of free text in the result's order, with None where an object has none."""
    rows = rows_in(result, given.keys, len(given.present), "views")
    return {
        name: np.where(rows >= 0, cells[rows], np.array(None))
        for name, cells in given.texts.items()
    }


def score_views(
    results: Sequence[Labelled],
    views: Any,
    *,
    normalize: bool = True,
    among: np.ndarray | None = None,
) -> list[list[Scores]]:
    """Score each view for each clustering of the same objects, ranking every column only once."""
    batches = provenance_of(results[0]).batches if isinstance(results[0], Clustering) else None
    if batches is not None:  # of several columns, each combination is a batch
        batches = np.unique(batches, axis=0, return_inverse=True)[1].ravel()
    starts = np.cumsum([each.n_clusters for each in results])[:-1]
    scores: list[list[Scores]] = [[] for _ in results]
    tables = _feature_tables(results[0], describing_views(views), normalize)
    for name, features, matrix, objects, is_text in tables:
        if among is not None:
            matrix = matrix[among[objects]]
            objects = objects[among[objects]]
        if 0 in matrix.shape:
            continue
        groups = sp.vstack([_membership(each, objects) for each in results], format="csr")
        if batches is None:
            statistics = group_statistics(matrix, groups)
        else:
            statistics = statistics_within(matrix, groups, batches[objects])
        parts = np.split(statistics, starts, axis=1)
        sizes = np.split(groups.sum(axis=1), starts)
        for own, (auroc, inside, outside), size in zip(scores, parts, sizes, strict=True):
            if is_text:
                auroc = np.where(telling(inside, outside, size), auroc, 0.5)
            own.append(Scores(name, features, auroc, inside, outside, matrix, objects, is_text))
    return scores


def _feature_tables(
    result: Labelled, given: Views, normalize: bool
) -> Iterator[tuple[str, np.ndarray, Matrix, np.ndarray, bool]]:
    """Yield each view's name, features and values, the objects in it, and whether it is text."""
    for name, cells in texts_of(result, given).items():
        objects = np.flatnonzero(cells.astype(bool) & has_data(result))
        yield name, *word_matrix(cells[objects]), objects, True

    rows = rows_in(result, given.keys, len(given.present), "views")
    for s, (name, columns) in enumerate(
        zip(_view_names(result, given), given.columns, strict=True)
    ):
        objects = np.flatnonzero((rows >= 0) & given.present[rows, s] & has_data(result))
        if not objects.size:
            continue
        matrix = given.matrices[s][rows[objects]]
        if _is_embedding(matrix, columns, bool(given.texts)):
            continue
        # Most columns of a hashed vocabulary are empty.
        used = np.arange(matrix.shape[1])
        if not isinstance(matrix, np.ndarray):
            used = np.flatnonzero(np.bincount(matrix.indices))
            matrix = matrix[:, used]
        if normalize and _scaling(result, given, s, name) in (*COUNTED, "logratio"):
            matrix = _at_equal_depth(matrix)
        yield name, used if columns is None else columns[used], matrix, objects, False


def _scaling(result: Labelled, given: Views, s: int, name: str) -> str | None:
    """Return how a view was scaled for a result, or else how it would be."""
    if isinstance(result, LabelColumn):
        return scale_view(given.matrices[s], given.present[:, s], "auto", given.variables[s])[
            0
        ].kind
    return dict(zip(result.affinity.view_names, result.affinity.scalings, strict=True)).get(name)


def _is_embedding(matrix: Matrix, columns: np.ndarray | None, has_text: bool) -> bool:
    """Whether the columns are signed coordinates, which mean nothing one by one.

    Unnamed measurements may have either sign too, so rows must also be of one length, unless
    they came with free text.
    """
    is_unnamed = columns is None or all(map(_COORDINATE.fullmatch, columns))
    if not (is_unnamed and isinstance(matrix, np.ndarray) and (matrix < 0).any()):
        return False
    lengths = np.linalg.norm(matrix[:1000].astype(float), axis=1)
    are_equal = (
        np.ptp(lengths) < _LENGTH_TOLERANCE * lengths.max() and np.ptp(np.abs(matrix[0])) > 0
    )
    return has_text or bool(are_equal)


def marker_table(result: Labelled, scores: list[Scores], n_markers: int | None) -> Any:
    """Tabulate the strongest features of each cluster, view and direction."""
    parts = []
    for k in range(result.n_clusters):
        for view, features, auroc, mean_in, mean_out, *_ in scores:
            order = np.argsort(-np.abs(auroc[k] - 0.5), kind="stable")
            sides = (np.flatnonzero(side[order]) for side in (auroc[k] > 0.5, auroc[k] < 0.5))
            best = order[np.sort(np.concatenate([side[:n_markers] for side in sides]))]
            parts += [
                (k, view, feature, "up" if auroc[k, j] > 0.5 else "down", *values)
                for j, feature, *values in zip(
                    best,
                    features[best].tolist(),
                    *(each[k, best] for each in (auroc, mean_in, mean_out)),
                    strict=True,
                )
            ]
    table = require("pandas", "io").DataFrame(parts, columns=_COLUMNS)
    table = table.astype({"cluster": int} | dict.fromkeys(_COLUMNS[4:], float))
    if isinstance(result, Clustering) and result.partition.cluster_names is not None:
        table["name"] = result.cluster_names[table["cluster"]]
    return table


def _view_names(result: Labelled, given: Views) -> list[str]:
    """Call an unnamed view after the fitted one that has its columns, or else its position."""
    if given.named or isinstance(result, LabelColumn):
        return list(given.names)
    fitted = result.affinity.view_names
    names = list(fitted if len(fitted) == len(given.names) else given.names)
    views = zip(fitted, provenance_of(result).columns, strict=True)
    fitted_columns = {name: set(columns) for name, columns in views if columns is not None}
    for s, columns in enumerate(given.columns):
        if columns is not None:
            owners = [name for name, own in fitted_columns.items() if own.issuperset(columns)]
            names[s] = owners[0] if len(owners) == 1 else names[s]
    return names if len(set(names)) == len(names) else list(given.names)


def _cluster_number(result: Labelled, option: str, given: Any) -> int:
    names = result.cluster_names.tolist()
    if isinstance(result, LabelColumn) and given not in names:
        raise ValueError(Message("{} is none of the labels {}", Option(option, given), names))
    if (isinstance(given, str) or isinstance(result, LabelColumn)) and given in names:
        return names.index(given)
    if isinstance(given, str) or check_whole(option, given, 0) >= len(names):
        known = "".join(f", {name!r}" for name in names if isinstance(name, str))
        template = "{} is no cluster: choose from 0 to {}{}"
        raise ValueError(Message(template, Option(option, given), len(names) - 1, known))
    return int(given)


def _membership(result: Labelled, objects: np.ndarray) -> sp.csr_array:
    where = result.labels[objects], np.arange(len(objects))
    return sp.csr_array((np.ones(len(objects)), where), (result.n_clusters, len(objects)))


def _at_equal_depth(matrix: Matrix) -> Matrix:
    """Scale raw counts to one total, or every feature would mark the most deeply counted objects.

    Fractions have been normalised already, and 0 or 1 is presence, not a count.
    """
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if not (values > 1).any() or (values < 0).any() or (values > np.floor(values)).any():
        return matrix
    if isinstance(matrix, np.ndarray):
        totals = np.nansum(matrix, axis=1, dtype=float, keepdims=True)
        return matrix / np.maximum(totals, 1) * np.median(totals[totals > 0])
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    totals = np.bincount(rows, np.nan_to_num(values))
    shares = values / np.maximum(totals, 1)[rows] * np.median(totals[totals > 0])
    return sp.csr_array((shares, matrix.indices, matrix.indptr), matrix.shape)
