"""Rebuild each object from a few landmarks, with one set of weights for all the views.

Each object has a fixed number of candidates, and an elastic net chooses among them. Over all the
landmarks, idle candidates then give way to those that the residual calls for, until it calls for
none. That is the optimum of the whole problem, unless an object needs more than its candidates.

Clusters may be subspaces.
One face under many lights fills a subspace, and its nearest pictures are of other faces under the
same light. The directions that vary most are then those that the clusters share. Ridge regression
on all the objects turns them down, and its weights are inner products in softly whitened
components: so those are what the objects are rebuilt in.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse as sp

from .._features import Features
from .._kernels.elastic_net import descend
from .._params import Params
from .._utils import (
    Components,
    Rows,
    cluster_means,
    local_grams,
    louvain,
    modularity,
    most_similar,
    principal_components,
    progress_bar,
    random_start,
    row_shares,
    shuffled_louvain,
    side_by_side,
    similarities,
    unit_rows,
    weighted_links,
)

_SPARE = {"neighbors": 1, "subspaces": 2, "all": 4}
_TOL = 1e-5  # on a reconstruction weight, a view weight or a slope
_MOST_ROUNDS = 200
_MOST_SWEEPS = 512
_GRAM_ENTRIES = 1 << 20  # that are held at a time
_NEAREST = 5  # candidates, whose distance sets a local ridge
_LEAST_RESIDUAL = 0.015  # below this the ridge is so weak that a curve's graph falls apart
_SPREADING = 5  # times the ridge, or near-copies take all the weight and a subspace falls apart
_BELOW_TIES = 0.99  # so that an object keeps its links where all its candidates are as similar

# For subspaces, and the evidence of them.
_COMPONENTS = 248  # room for some dozens of subspaces
_FEWEST_COMPONENTS = 6  # with fewer, any symmetric layout would pass for subspaces
_ROOM_FOR_DETAIL = 30  # components; with fewer, faint ones are columns that were scaled down
_SAMPLE = 800  # objects, which choose the graph
_LINKS = 5  # for each of them: few, since a cluster may have only ten members in the sample
_TIGHTER = 1.03  # times the triangles; two graphs of the same groups differ by less
_CLEAR = 2 / 3  # a modularity, which a single cloud does not reach with so many links
_REGROUPED = 0.8  # of the variance that the former groups explain
_RUNS = 8  # of Louvain's method, since that variance differs by a tenth from one to the next
_PLAIN = 0.25  # as a share of the links, and as a modularity; without subspaces it is about 0
_LOWER = 4  # each resolution than the last: a subspace of few dimensions is whole only at a low one


class Rule(NamedTuple):
    """What differs among the kinds of graph.

    Attributes
    ----------
    spare
        Candidates for each of `n_neighbors`. With more than 1, they are drawn from all landmarks.
    is_signed
        Weights may be negative. The l1 term is raised to leave about `n_neighbors` of them, and
        the ridge to keep those even.
    is_local
        The ridge grows with the distance to the neighbours, and long links are discounted.
    """

    spare: int
    is_signed: bool
    is_local: bool

    @classmethod
    def of(cls, kind: str, params: Params) -> "Rule":
        """Return the rule for "neighbors", for "subspaces", or for the paper's "all"."""
        is_local = kind == "neighbors" and params.preset == "default"
        return cls(_SPARE[kind], kind == "subspaces", is_local)


@dataclass(frozen=True, eq=False)
class Pool:
    """The landmarks of one view, or of all side by side, and the same rows times I + beta L."""

    rows: Rows
    with_metric: Rows

    def grams(self, near: np.ndarray, n_threads: int) -> np.ndarray:
        """Return the inner products, under the metric, among each object's candidates."""
        if len(self.rows) > near.shape[1] ** 2:
            return local_grams(self.with_metric, self.rows, near, n_threads)
        return self._gram.take(len(self.rows) * near[:, :, None] + near[:, None])

    @cached_property
    def _gram(self) -> np.ndarray:
        """All the products, for a pool so small that they are fewer than its candidates'."""
        left = self.with_metric
        dense = left.dense * left.signs @ self.rows.dense.T
        return (dense + left.sparse @ self.rows.sparse.T).astype(float)


class Reconstruction(NamedTuple):
    """The candidates and their weights, the views' weights, and the objective after each round."""

    near: np.ndarray
    w: np.ndarray
    view_weights: np.ndarray
    trace: np.ndarray
    converged: bool


def joined(pools: Sequence[Pool], weights: np.ndarray) -> Pool:
    """Set the views side by side, so that the error is the weighted sum of theirs."""
    rows = side_by_side([pool.rows for pool in pools], weights)
    if all(pool.with_metric is pool.rows for pool in pools):
        return Pool(rows, rows)
    return Pool(rows, side_by_side([pool.with_metric for pool in pools], weights))


def powers_of(view_weights: np.ndarray, params: Params) -> np.ndarray:
    """Return how much each view's error counts under learned view weights."""
    powers = view_weights**params.delta
    return powers / powers.sum()


def reconstruct(
    pools: Sequence[Pool],
    near: np.ndarray,
    rule: Rule,
    params: Params,
    n_threads: int,
    progress: bool | None = False,
    others: Rows | None = None,
) -> Reconstruction:
    """Solve for the rows of W of the landmarks, or of `others`, from the candidates `near`.

    Several pools are views whose weights are learned, in turn with W. The penalties are set once,
    so that each step lowers one objective.
    """
    n, k = near.shape
    near = near.copy()
    w = np.zeros((n, k))
    weights = np.full(len(pools), 1 / len(pools))
    penalties = np.zeros((2, n))
    losses = np.zeros((len(pools), n))
    is_open = np.ones(n, dtype=bool)
    trace = []
    for turn in progress_bar(range(_MOST_ROUNDS), "Affinity", progress):
        powers = powers_of(weights, params)
        whole = joined(pools, powers)
        objects = np.flatnonzero(is_open)
        n_blocks = min(len(objects) * k * k // _GRAM_ENTRIES + 1, len(objects))
        for block in np.array_split(objects, n_blocks):
            targets = [(pool.rows if others is None else others)[block] for pool in pools]
            errors = [
                _Errors.of(*pair, near[block], n_threads)
                for pair in zip(targets, pools, strict=True)
            ]
            mixed = _Errors.mixed(errors, powers)
            if not turn:
                penalties[:, block] = _penalties(mixed, rule, params)
            lasso, ridge = penalties[:, block]
            found = w[block]
            moves = np.zeros(len(block))
            problem = mixed.gram, mixed.cross, lasso.copy(), ridge.copy(), rule.is_signed
            if k:
                descend(*problem, _MOST_SWEEPS, _TOL, found, moves, n_threads)
            penalty = 2 * lasso * np.abs(found).sum(axis=1) + ridge * np.square(found).sum(axis=1)
            losses[:, block] = [error.at(found) + penalty for error in errors]
            w[block] = found
            is_open[block] = moves >= _TOL
            if rule.spare > 1 and k < len(whole.rows) - (others is None):
                residuals = _residuals(side_by_side(targets, powers), whole, near[block], found)
                own = block if others is None else np.full(len(block), -1)
                better = _exchanged(
                    residuals, whole.rows, own, near[block], found, lasso, rule, n_threads
                )
                is_open[block] |= (better != near[block]).any(axis=1)
                near[block] = better

        means = np.maximum(losses.mean(axis=1), 1e-300)
        best = (means.min() / means) ** (1 / (params.delta - 1))
        best /= best.sum()
        is_open |= np.abs(best - weights).max() >= _TOL
        weights = best
        trace.append(weights**params.delta @ means)
        if not is_open.any():
            break
    return Reconstruction(near, w, weights, np.array(trace), not is_open.any())


class _Errors(NamedTuple):
    """The squared error own - 2 cross . w + w gram w of each object, dimension term included."""

    own: np.ndarray
    cross: np.ndarray
    gram: np.ndarray

    @classmethod
    def of(cls, targets: Rows, pool: Pool, near: np.ndarray, n_threads: int) -> "_Errors":
        cross = similarities(targets, pool.rows, near, n_threads)
        return cls(targets.squared_norms(), cross, pool.grams(near, n_threads))

    @classmethod
    def mixed(cls, parts: Sequence["_Errors"], powers: np.ndarray) -> "_Errors":
        if len(parts) == 1:
            return parts[0]
        weighted = (map(np.multiply, powers, terms) for terms in zip(*parts, strict=True))
        return cls(*(reduce(np.add, terms) for terms in weighted))

    def at(self, w: np.ndarray) -> np.ndarray:
        rebuilt = np.einsum("iab,ib->ia", self.gram, w)
        return self.own + np.einsum("ia,ia->i", rebuilt - 2 * self.cross, w)


def _penalties(errors: _Errors, rule: Rule, params: Params) -> tuple[np.ndarray, np.ndarray]:
    """Return each object's l1 and ridge coefficients. Its candidates must come best first."""
    strengths = np.abs(errors.cross) if rule.is_signed else errors.cross
    lasso = params.alpha * strengths.max(axis=1, initial=0)
    ridge = np.full(len(lasso), params.ridge)
    if rule.spare > 1 and not rule.is_signed and strengths.size:
        # Measured by the nearest alone, the l1 term would cut a pair of near-copies off the graph.
        lasso = params.alpha * np.maximum(strengths[:, : params.n_neighbors], 0).mean(axis=1)
    if rule.is_signed:
        surplus = strengths[:, params.n_neighbors :].max(axis=1, initial=0)
        lasso = np.maximum(lasso, _BELOW_TIES * surplus)
        ridge *= _SPREADING
    if rule.is_local and strengths.size:
        # Near neighbours are trusted to pick among themselves; far ones are averaged.
        residual = errors.own - strengths[:, :_NEAREST].mean(axis=1)
        ridge *= np.maximum(residual, 0) + _LEAST_RESIDUAL * errors.own
    return lasso, ridge


def _residuals(targets: Rows, pool: Pool, near: np.ndarray, w: np.ndarray) -> Rows:
    """Return rows whose product with a landmark is the slope of the error in its weight."""
    links = weighted_links(near, -w.astype(np.float32), len(pool.rows))
    return targets.plus(links, pool.with_metric)


def _exchanged(
    residuals: Rows,
    pool: Rows,
    own: np.ndarray,
    near: np.ndarray,
    w: np.ndarray,
    lasso: np.ndarray,
    rule: Rule,
    n_threads: int,
) -> np.ndarray:
    """Give idle candidates' places to the landmarks whose slopes most exceed the l1 term."""
    k = near.shape[1]
    found, slopes = most_similar(residuals, pool, k + 1, n_threads, absolute=rule.is_signed)
    is_wanted = (slopes > lasso[:, None] + _TOL) & (found != own[:, None])
    is_wanted &= (found[:, :, None] != near[:, None]).all(axis=2)
    is_idle = w[:, ::-1] == 0  # the last are the least likely to be needed again
    count = np.minimum(is_wanted.sum(axis=1), is_idle.sum(axis=1))[:, None]
    is_wanted &= is_wanted.cumsum(axis=1) <= count
    is_idle &= is_idle.cumsum(axis=1) <= count
    better = near.copy()
    better[:, ::-1][is_idle] = found[is_wanted]
    return better


def many_components(features: Features, n_threads: int) -> Components:
    """Return more components than a graph of neighbours needs."""
    start = random_start(features.n_landmarks, _COMPONENTS)
    return principal_components(features.joint, start, n_threads)


def whitened(rows: Rows, components: Components) -> Rows:
    """Return some objects in softly whitened components."""
    return _softly_white(components.coordinates_of(rows), components.variances)


def evidence_of_subspaces(features: Features, n_threads: int) -> str | None:
    """Say in a clause why the clusters seem to be subspaces; or return None if they do not.

    There are two signs, and ordinary clusters show neither. A subspace holds -x with x, whereas an
    ordinary cluster's opposites are in other clusters. And whitening finds other groups, whose
    neighbours agree better, whereas it blurs ordinary groups or leaves them as they are.
    """
    components = features.components(n_threads)
    if len(components.variances) < _FEWEST_COMPONENTS:
        return None
    sample = features.measured.shuffled()[:_SAMPLE]
    coordinates = components.coordinates_of(features.joined(sample))
    white = _softly_white(coordinates, components.variances)
    alike, likeness = _nearest(white, white, n_threads)
    opposite, unlikeness = _nearest(Rows.of(-white.dense), white, n_threads)
    if np.mean(unlikeness > likeness) > _PLAIN:
        partitions = (louvain(alike, 1 / 2 / _LOWER**step) for step in (0, 1, 2))
        if any(modularity(opposite, labels) > _PLAIN for labels in partitions):
            return "the objects most opposite to one another lie in the same groups"

    if len(components.variances) < _ROOM_FOR_DETAIL:
        return None
    plain = Rows.of(unit_rows(coordinates))
    before = _nearest(plain, plain, n_threads)[0]
    if _triangles(alike) > _TIGHTER * _triangles(before):
        is_other = _explained(plain.dense, alike) < _REGROUPED * _explained(plain.dense, before)
        if is_other and modularity(alike, louvain(alike, 1 / 2)) > _CLEAR:
            return "other and tighter groups appear once the greatest variation is turned down"
    return None


def _softly_white(coordinates: np.ndarray, variances: np.ndarray) -> Rows:
    """Shrink the components of more than the usual variance to about that, and return unit rows.

    The usual variance is a mean, in which a few great components count as no more than the mean.
    """
    count = max(len(variances), 1)
    usual = np.minimum(variances, variances.sum() / count).sum() / count
    return Rows.of(unit_rows(coordinates / np.sqrt(variances + usual)))


def _nearest(queries: Rows, pool: Rows, n_threads: int) -> tuple[sp.csr_array, np.ndarray]:
    """Return the symmetric graph of each query's most similar rows, and those similarities."""
    near, best = most_similar(queries, pool, _LINKS, n_threads, in_pool=queries is pool)
    links = weighted_links(near, np.ones_like(best), len(pool))
    return links + links.T, best


def _triangles(edges: sp.csr_array) -> float:
    """Sum, over the objects, the chance that a random walk is back after three steps."""
    step = row_shares(edges)
    return float((step @ step).multiply(step.T).sum())


def _explained(rows: np.ndarray, edges: sp.csr_array) -> float:
    """Return the sum of squares that the means of a graph's communities usually account for."""
    rng = np.random.default_rng(0)
    runs = (shuffled_louvain(edges, 1 / 2, rng) for _ in range(_RUNS))
    return float(np.mean([np.square(cluster_means(rows, own)[own]).sum() for own in runs]))
