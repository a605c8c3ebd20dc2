"""The features that set each cluster apart."""

import re
import unicodedata
import warnings
from collections import Counter
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse as sp

from .._features import COUNTED, Scaler, given_codes, recoded, scale_view
from .._input import UNSPACED, Matrix, check_views, rows_of_objects
from .._masses import indicators
from .._utils import (
    Message,
    Option,
    check_real,
    check_type,
    check_whole,
    per_entry,
    with_entries,
)
from .objects import Labelled, labelled

_BLOCK_ENTRIES = 1 << 20
_ROWS_JUDGED = 1000
_COORDINATE = re.compile(r"(e|emb|embed|embedding|dim|vec|v|x)?[ _.]?\d+", re.IGNORECASE)
_LENGTH_TOLERANCE = 0.02  # of unit rows that were rounded
_GREATEST_LOG = 40  # no logarithm of an amount is greater
_LEAST_PROFILE = 50  # columns, in a table of expression
_MOST_WORDS = 20_000
_LEAST_TEXTS = 2
# An informative word is so many times as common in a cluster as outside it. "The" and "my" seldom
# are, so no language needs a list of them. Among many clusters, some use such words more by habit.
_LEAST_RATIO = 3
_MOST_RATIO = 10


class Table(NamedTuple):
    """The values of a view that are compared, with a row for each of `objects`.

    `scale` is "linear", "signed", "log2", or "words" for their presence in free text. Logged counts
    are "linear" once unlogged, by the `log_base` that their `Scaler` has.
    """

    name: str
    features: list[Any]
    matrix: Matrix
    objects: np.ndarray
    scale: str
    log_base: float = 0.0

    def values(self, columns: Any, rows: np.ndarray) -> np.ndarray:
        """Return some features of some of the result's rows, with NaN for one without this view."""
        places = np.searchsorted(self.objects, rows).clip(max=len(self.objects) - 1)
        block = self.matrix[:, columns][places]
        block = block if isinstance(block, np.ndarray) else block.toarray()
        return np.where((self.objects[places] == rows)[:, None], block, np.nan)

    def title(self, column: int) -> str:
        """Call a feature by its name, or else by its position."""
        feature = self.features[column]
        return feature if isinstance(feature, str) else f"column {feature}"


class Scores(NamedTuple):
    """A view, and its statistics as `markers` names them, each of shape (clusters, features)."""

    view: Table
    auroc: np.ndarray
    mean_in: np.ndarray
    mean_out: np.ndarray
    log2_fold_change: np.ndarray
    fraction_in: np.ndarray
    fraction_out: np.ndarray

    def best(
        self, cluster: int, most: int | None, sign: int = 1, fraction: float = 0
    ) -> np.ndarray:
        """Return the most raised columns, or for a sign of -1 the most lowered, best first."""
        strength = sign * (self.auroc[cluster] - 0.5)
        detected = (self.fraction_in if sign > 0 else self.fraction_out)[cluster]
        columns = np.flatnonzero((strength > 0) & (detected >= fraction))
        return columns[np.argsort(-strength[columns], kind="stable")[:most]]

    def leading(self, most: int) -> list[int]:
        """Return the most raised columns of each cluster in turn, and none twice."""
        return list(dict.fromkeys(j for k in range(len(self.auroc)) for j in self.best(k, most)))


def markers(
    result: Any,
    views: Any,
    *,
    cluster: Any = None,
    against: Any = None,
    n_markers: int | None = 10,
    min_fraction: float = 0.0,
    normalize: bool = True,
) -> Any:
    """Find the features that set each cluster apart.

    There are no p-values: the clusters came from the same data, so any test would flatter them.
    If the result was made with `batch`, objects are compared only with others of their own batch.

    Parameters
    ----------
    result : Clustering, CredalPartition, or a column of labels
        A column, such as one of `obs` that you edited, may have blanks or -1, which are left out.
    views : list or dict of matrices, or one matrix
        As for `cluster`, though they need not be the views that were clustered. Rows are matched
        by ID, or else by position. Missing objects and values are left out, and so are codes such
        as -999, or those of the result's `missing`. A column of free text gives its informative
        words, whose means are the fractions of the texts that hold them. The unnamed columns of an
        embedding are not listed.
    cluster : int or name, optional
        The one cluster to describe; by default, each.
    against : int or name, optional
        The cluster to compare it with; by default, all the rest.
    n_markers : int or None
        How many features to keep for each cluster, view and direction. None keeps all that differ.
    min_fraction : float from 0 to 1
        Keep only features that are detected in this fraction of the objects on their higher side:
        the cluster's members if "up", and the others if "down".
    normalize : bool
        Whether raw counts and amounts are first scaled to the same total for each object (the
        median). Other values are always compared as they are.

    Returns
    -------
    DataFrame
        By cluster and view, the strongest first. The columns are `cluster`, `view`, `feature` (its
        name, or else its position), `direction` ("up" or "down"), `auroc` (the chance that a member
        has a higher value than another object, ties counting half), `mean_in`, `mean_out`,
        `log2_fold_change`, and `fraction_in` and `fraction_out` (of the objects in which it is not
        0); and the cluster's `name` if clusters have names. For a column of labels, `cluster` is
        the label. The fold change is that of the means. Logged counts are first unlogged, a table
        of logged expression is taken to be in base 2, and other values have none if any is
        negative. It is infinite if one side has only zeros.
    """
    objects = labelled(result)
    check_type("normalize", normalize, bool)
    min_fraction = check_real("min_fraction", min_fraction, 0, True, 1)
    if n_markers is not None:
        check_whole("n_markers", n_markers, 1)
    clusters = list(range(len(objects.names)))
    if cluster is not None:
        clusters = [objects.number_of("cluster", cluster)]
    if against is not None:
        other = objects.number_of("against", against)
        if other in clusters:
            template = "{} needs another cluster to compare with it: name that in {}"
            raise ValueError(Message(template, Option("against", against), Option("cluster")))
        is_compared = np.isin(objects.labels, [*clusters, other])
        objects = objects._replace(labels=np.where(is_compared, objects.labels, -1))

    scores = [score(objects, view) for view in tables_of(objects, views, normalize)[0]]
    rows = []
    for k, own in product(clusters, scores):
        view, *statistics = own
        best = [j for sign in (1, -1) for j in own.best(k, n_markers, sign, min_fraction)]
        for j in sorted(best, key=abs(own.auroc[k] - 0.5).item, reverse=True):
            direction = "up" if own.auroc[k, j] > 0.5 else "down"
            rows.append((k, view.name, view.features[j], direction, *(x[k, j] for x in statistics)))
    names = Scores._fields[1:]
    table = pd.DataFrame(rows, columns=["cluster", "view", "feature", "direction", *names])
    return objects.with_names(table.astype({"cluster": int} | dict.fromkeys(names, float)))


# What is compared


def tables_of(
    objects: Labelled, views: Any, normalize: bool = True
) -> tuple[list[Table], list[np.ndarray]]:
    """Return the words of each column of free text, and each view that is no embedding.

    Also return those columns in the objects' order, with None where one has no text.
    """
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they speak of fitting
        given = check_views(views, missing=objects.missing, describing=True)
    rows = rows_of_objects(
        given.keys, len(given.present), objects.ids, len(objects.labels), "views"
    )
    rows = np.where(objects.labels >= 0, rows, -1)
    texts = [np.append(cells, np.array(None))[rows] for cells in given.texts.values()]
    tables = []
    for name, cells in zip(given.texts, texts, strict=True):
        own = np.flatnonzero(cells)
        words, presence = _word_matrix(cells[own])
        if words:
            tables.append(Table(name, words, presence, own, "words"))

    codes = given_codes(objects.missing)
    for s, columns in enumerate(given.columns):
        own = np.flatnonzero((rows >= 0) & given.present[rows, s])
        matrix = given.matrices[s][rows[own]]
        if not matrix.size or _is_embedding(matrix, columns, bool(texts)):
            continue
        sample = slice(None, None, 1 + len(own) // _ROWS_JUDGED)
        present = np.ones(len(own), bool)
        scaler = scale_view(matrix[sample], present[sample], "auto", given.variables[s], codes)[0]
        # A zero that was merely not detected still marks the objects in which it was.
        unknown = scaler.codes[bool(codes) | np.nan_to_num(scaler.codes).any(axis=1)]
        matrix = recoded(matrix, present, unknown, np.empty(0))[0]
        scale, log_base = _scale_of(matrix[sample], scaler)
        used = np.arange(matrix.shape[1])
        if not isinstance(matrix, np.ndarray):  # most columns of a hashed vocabulary are empty
            used = np.flatnonzero(np.bincount(matrix.indices))
            matrix = matrix[:, used]
        if scale == "counts":
            matrix = _at_equal_depth(matrix) if normalize else matrix
            scale = "linear"
        features = used if columns is None else columns[used]
        tables.append(Table(given.names[s], features.tolist(), matrix, own, scale, log_base))
    return tables, texts


def _scale_of(sample: Matrix, scaler: Scaler) -> tuple[str, float]:
    """Judge a scale and a base by the values alone. The totals of "counts" are mere depth."""
    values = sample[sample != 0] if isinstance(sample, np.ndarray) else sample.data
    values = values[~np.isnan(values)]
    plain = "signed" if (values < 0).any() else "linear"
    if not (values > 1).any():  # fractions have been normalised, and 0 or 1 is presence
        return plain, 0
    if values.max() > _GREATEST_LOG or np.mean(values % 1 > 0) < 0.5:
        has_depth = scaler.kind in (*COUNTED, "logratio") and plain == "linear"
        return "counts" if has_depth else plain, 0
    if sample.shape[1] < _LEAST_PROFILE:
        return plain, 0
    if scaler.kind in COUNTED:
        return plain, scaler.log_base or 1  # the natural logarithm is usual
    return "log2" if np.median(values) > 2 else plain, 0


def sum_known(matrix: Matrix) -> np.ndarray:
    """Sum each row, leaving out NaN."""
    if isinstance(matrix, np.ndarray):
        return matrix.sum(axis=1, dtype=float, where=~np.isnan(matrix))
    return with_entries(matrix, np.nan_to_num(matrix.data)).sum(axis=1)


def _at_equal_depth(matrix: Matrix) -> Matrix:
    """Scale counts to one total, or every feature would mark the most deeply counted objects."""
    totals = sum_known(matrix)
    factors = np.median(totals[totals > 0]) / np.where(totals > 0, totals, 1)
    return sp.diags_array(factors, format="csr") @ matrix


def _is_embedding(matrix: Matrix, columns: np.ndarray | None, has_text: bool) -> bool:
    """Whether the columns are signed coordinates, which mean nothing one by one.

    Unnamed measurements may have either sign too, so rows must also be of one length, unless
    they came with free text.
    """
    is_unnamed = columns is None or all(map(_COORDINATE.fullmatch, columns))
    if not (is_unnamed and isinstance(matrix, np.ndarray) and (matrix < 0).any()):
        return False
    lengths = np.linalg.norm(matrix[:_ROWS_JUDGED].astype(float), axis=1)
    are_equal = np.ptp(lengths) < _LENGTH_TOLERANCE * lengths.max()
    return has_text or bool(are_equal and np.ptp(np.abs(matrix[0])) > 0)


def _word_matrix(texts: np.ndarray) -> tuple[list[str], sp.csr_array]:
    """Return the commonest words that recur, in lower case, and which of the texts hold each."""
    lowered = [unicodedata.normalize("NFC", text).lower() for text in texts]
    # To `re`, vowel signs and accents are no letters, nor are the joiners of Persian or Sinhala.
    marks = "".join(c for c in set("".join(lowered)) if unicodedata.category(c).startswith("M"))
    letter = rf"[^\W_{UNSPACED}]"
    run = rf"{letter}(?:[\u200c\u200d'’]?{letter}|[\u200d{marks}])*"
    # Where words have no spaces between them, every two adjacent characters stand for one.
    word = re.compile(rf"(?=([{UNSPACED}]{{2}}))|({run})")
    found = [{"".join(parts) for parts in word.findall(text)} for text in lowered]
    counts = Counter(sorted(chain.from_iterable(found)))
    words = [word for word, count in counts.most_common(_MOST_WORDS) if count >= _LEAST_TEXTS]
    position = {word: j for j, word in enumerate(words)}
    matrix = sp.lil_array((len(texts), len(words)))
    for i, own in enumerate(found):
        matrix[i, [position[word] for word in own & position.keys()]] = 1
    return words, matrix.tocsr()


# The statistics


def score(objects: Labelled, view: Table) -> Scores:
    """Compare each cluster with the other objects, in each column of a view.

    Rows are compared within their batch, and batches are averaged with van Elteren's weights,
    n_in n_out / (n + 1), so one that lacks either side has no say. NaN entries are left out.
    """
    n_groups = len(objects.names)
    groups = indicators(objects.labels[view.objects], n_groups).T
    # Of several columns, each combination is a batch.
    codes = [np.zeros_like(objects.labels), *objects.batches.values()]
    batches = np.unique(codes, axis=1, return_inverse=True)[1].ravel()[view.objects]
    d = len(view.features)
    sums = np.zeros((8, n_groups, d))
    for batch in np.unique(batches):
        is_own = batches == batch
        own = view.matrix[is_own].T
        own = own if isinstance(own, np.ndarray) else own.tocsr()
        step = max(d * _BLOCK_ENTRIES // max(own.size, n_groups * d), 1)
        for start in range(0, d, step):
            block = sp.csr_array(own[start : start + step], dtype=float)
            sums[..., start : start + step] += _weighted_means(
                block, groups[:, is_own], view.log_base
            )

    with np.errstate(divide="ignore", invalid="ignore"):
        auroc, inside, outside, amount_in, amount_out, *fractions = sums[1:] / sums[0]
        ratio = np.log2(amount_in / amount_out)
    change = {"log2": inside - outside, "signed": ratio * np.nan}.get(view.scale, ratio)
    if view.scale == "words":
        recurs = np.round(inside * groups.sum(axis=1)[:, None]) >= _LEAST_TEXTS
        is_rarer = inside >= np.clip(n_groups / 3, _LEAST_RATIO, _MOST_RATIO) * outside
        auroc[~(recurs & is_rarer)] = 0.5
    # Rounding must not part equal AUROCs, nor move a fraction across `min_fraction`.
    return Scores(view, auroc.round(12), inside, outside, change, *np.round(fractions, 12))


def _weighted_means(block: sp.csr_array, groups: sp.csr_array, log_base: float) -> np.ndarray:
    """Compare the groups in one batch, whose features are the rows of `block`.

    Return a weight, and that times each of: the AUROC, and the mean value, amount and detection
    inside and outside.
    """

    def sides(entries: np.ndarray) -> np.ndarray:
        inside = (with_entries(block, entries) @ groups.T).T.toarray()
        return np.array([inside, inside.sum(axis=0) - inside])

    sizes = groups.sum(axis=1)[:, None]
    counts = np.array([sizes, sizes.sum() - sizes]) - sides(np.isnan(block.data))
    n = counts.sum(axis=0)
    values = np.nan_to_num(block.data)
    amounts = np.expm1(values * log_base) if log_base else values
    rank_in, rank_out, *means = np.vstack(
        [
            sides(entries) / counts.clip(1)
            for entries in (_ranks(block), values, amounts, values != 0)
        ]
    )
    auroc = 0.5 + (rank_in - rank_out) / n.clip(1)  # from Mann and Whitney's U
    weight = counts.prod(axis=0) / (n + 1)
    return np.array([weight, *(weight * [auroc, *means])])


def _ranks(block: sp.csr_array) -> np.ndarray:
    """Rank each entry in its row. Ranks count from that of 0, so they stay sparse; NaN has 0."""
    from scipy.stats import rankdata  # slow to import

    lengths = np.diff(block.indptr)
    row = per_entry(np.arange(len(lengths)), block)
    values = np.nan_to_num(block.data, nan=np.inf)
    # A float's bits are in the order of its size, so one sort of integers ranks all the rows.
    sizes = np.abs(values).astype(np.float32).view(np.int32)
    ranks = rankdata((row << 32) + np.where(values < 0, -sizes, sizes)) - block.indptr[row]
    n_zeros = block.shape[1] - lengths
    zero_rank = np.bincount(row, values < 0, len(lengths)) + (n_zeros + 1) / 2
    return (ranks + (values > 0) * n_zeros[row] - zero_rank[row]) * np.isfinite(values)
