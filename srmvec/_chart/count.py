"""Find the counts that the data support, by how far unlike routes agree on a partition."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._affinity import Learned
from .._distance import Bases
from .._linalg import agreement, modularity, normalised_cut
from .._runtime import in_threads, progress_bar
from .gaussian import looks_gaussian
from .routes import MOST_SPECTRAL, Routes
from .small_clusters import set_apart, without_crumbs

# A partition's score is its mean ARI with the other routes', plus these shares of three terms.
# They were fitted together, on folds that keep each family of data sets whole.
_MODULARITY = 0.64
_EIGENGAP = 0.28
_TREE_GAP = 0.28
_CHANCE_GAP = 1.2  # of the log density in the tree, which featureless data also reach
_BULK_EDGE = (2.0, 4.0)  # an eigengap over the next three, from nothing to a sure edge
TEMPERATURE = 0.11  # of the softmax over scores
_SHARED_Z = 0.2  # of the disagreement: beyond the eigenvectors, more routes share one z
# Confidence is the expected ARI with all the partitions, under that softmax.
_SUPPORTING, _CLEAR, _BEYOND_GAUSSIAN = 0.64, 0.72, 0.8
CLEAR_SCORE = 1.45
_NO_STRUCTURE = 0.3  # agreement
_REPRODUCED = 0.75  # agreement
_LEVEL_MARGIN = 0.35  # below the best score
_LEVEL_RATIO = 1.3  # closer counts are the same level
_MOST_LEVELS = 4
_ALWAYS_TRIED, _FURTHEST = 100, 2  # a count, and times the best: beyond both, scores must rise


class Candidate(NamedTuple):
    """A partition of the landmarks, its score, and its mean ARI with the other routes'."""

    labels: np.ndarray
    score: float
    agreement: float

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1


class Verdict(NamedTuple):
    """The supported counts and each count's score, best first; and how far to trust the first."""

    levels: tuple[int, ...]
    scores: dict[int, float]
    confidence: float
    clear: bool

    def at_least(self, count: int) -> "Verdict":
        """Drop the levels that have no room for so many known classes."""
        levels = tuple(level for level in self.levels if level >= count) or (count,)
        return self._replace(levels=levels, clear=self.clear and levels[0] == self.levels[0])

    def supports(self, count: int) -> bool:
        """Say whether a count is within a tenth of a level that the routes agree on."""
        is_near = any(abs(count - level) <= level / 10 for level in self.levels)
        return is_near and self.confidence >= _SUPPORTING


class Search:
    """The candidates for every count that was tried on one graph, and the verdict on them."""

    def __init__(
        self, learned: Learned, bases: Bases, n_threads: int, progress: bool | None
    ) -> None:
        self.routes = Routes(learned, bases, n_threads)
        self._gaps = self.routes.gaps()
        self.tried: dict[int, list[Candidate]] = {}
        self.apart = np.empty(0, np.intp)  # the members of small clusters that no route isolates
        for counts in progress_bar(self._rounds(), "Counting", progress):
            counts = [count for count in counts if count not in self.tried]
            self.tried |= zip(counts, in_threads(self._score, counts, n_threads), strict=True)
        self.verdict = self._decide(learned)

    def candidates(self, count: int) -> list[Candidate]:
        """Return the partitions into `count` clusters, best first."""
        return self.tried.get(count) or self._score(count)

    def ranked(self) -> list[Candidate]:
        """Return all that the search tried, best first."""
        top = self.routes.most / 2
        # Near the leaves of the trees the routes have had few choices, and so agree by default.
        found = (
            each
            for count, own in self.tried.items()
            for each in own
            if count <= max(top, 2) or each.agreement >= _REPRODUCED
        )
        return sorted(found, key=lambda each: (-each.score, each.n_clusters))

    def _rounds(self) -> Iterator[list[int]]:
        """Yield counts to try: the low ones, higher ones while they score well, and the gaps."""
        most = min(self.routes.most, len(self.routes.coordinates) // 2)
        if most < 2:
            return
        yield [
            count for count in (*range(2, 11), *range(12, MOST_SPECTRAL + 1, 2)) if count <= most
        ]
        count = MOST_SPECTRAL
        while count < most and self._is_promising(count):
            yield (counts := [min(count * 5 // 4, most), min(count * 8 // 5, most)])[
                : 1 + (counts[0] < most)
            ]
            count = counts[1]
        if len(gaps := self._gaps[11 : most + 1]):
            yield [
                11 + int(k)
                for k in np.argsort(-gaps, kind="stable")[:2]
                if gaps[k] > _CHANCE_GAP / 3
            ]
        best = self.ranked()[0].n_clusters
        yield [count for count in (best - 1, best + 1) if 2 <= count <= most]

    def _is_promising(self, count: int) -> bool:
        """Say whether counts beyond this one might yet make a level."""
        best = self.ranked()[0]
        before, last = (self.tried[k][0].score for k in sorted(self.tried)[-2:])
        is_far = count > max(_ALWAYS_TRIED, _FURTHEST * best.n_clusters)
        return last > best.score - _LEVEL_MARGIN and (last > before or not is_far)

    def _score(self, count: int) -> list[Candidate]:
        if count == 1:
            return [Candidate(np.zeros(len(self.routes.coordinates), np.intp), 0.0, 1.0)]
        partitions, values = self.routes.partitions(count), self.routes.basis.values
        agreements = np.zeros((len(partitions),) * 2)
        for i, j in zip(*np.triu_indices(len(partitions), 1), strict=True):
            agreements[i, j] = agreements[j, i] = agreement(partitions[i], partitions[j])
        eigengap = np.diff(values[count - 1 : count + 1]).sum()
        shared = _EIGENGAP * eigengap
        shared += _TREE_GAP * np.clip(self._gaps[count : count + 1].sum() - _CHANCE_GAP, 0, 2)
        mean = agreements.sum(axis=1) / max(len(partitions) - 1, 1)
        full = [i for i, labels in enumerate(partitions) if labels.max() + 1 == count]
        graphs = self.routes.edges, self.routes.coarse
        own, other = np.array(
            [[modularity(graph, partitions[i]) for i in full] for graph in graphs]
        )
        # The trees agree with each other on cliques of near-duplicates, which cut off little.
        lag = (own + other).max() - own - other
        # Eigenvalues that stand apart from a flat bulk count the clusters, however small. That
        # vouches for the partition of least normalised cut, though routes that favour even sizes
        # all differ from it.
        edge = 0.0
        if count + 3 < len(values):
            edge = np.interp(
                eigengap / (values[count + 3] - values[count] + 0.01), _BULK_EDGE, (0, 1)
            )
        cuts = np.array([normalised_cut(graphs[0], partitions[i]) for i in full]) if edge else own
        # By Ky Fan's bound, only a cut this near the eigenvalues' sum is the one that they show.
        vouched = edge * (cuts == cuts.min()) * (cuts < values[:count].sum() + eigengap)
        mean[full] += (1 - mean[full]) * vouched
        lag *= 1 - vouched
        scores = mean[full] + _MODULARITY * (own - lag + vouched) + shared
        scores -= _SHARED_Z * (1 - mean[full]) * (count > MOST_SPECTRAL)
        found = [
            Candidate(partitions[i], float(score), float(mean[i]))
            for i, score in zip(full, scores, strict=True)
        ]
        return sorted(found, key=lambda each: -each.score)

    def _decide(self, learned: Learned) -> Verdict:
        m, ranked = learned.features.n_landmarks, self.ranked()
        copies = np.bincount(learned.order.positions + 1)[1 : m + 1]
        if np.median(copies) > 2 and (
            m <= learned.settings.n_neighbors or not ranked or ranked[0].agreement < _NO_STRUCTURE
        ):
            return Verdict((m,), {}, 1.0, True)  # a few values, as of one categorical variable
        if not ranked:
            return Verdict((1,), {}, 1.0, True)
        best, scores = ranked[0], {each.n_clusters: each.score for each in reversed(ranked)}
        weights = np.exp((np.array([each.score for each in ranked]) - best.score) / TEMPERATURE)
        close = [agreement(best.labels, each.labels) for each in ranked[: (weights > 0.001).sum()]]
        confidence = float(np.average(close, weights=weights[: len(close)]))
        clear = confidence >= _CLEAR and best.score >= CLEAR_SCORE
        levels = self._levels(scores)
        if confidence < _BEYOND_GAUSSIAN:
            is_gaussian = bool(learned.features.views) and looks_gaussian(
                learned.features, learned.settings.max_sample
            )
            if is_gaussian or best.agreement < _NO_STRUCTURE:
                (best,), levels, confidence, clear = self._score(1), [1], 1.0, is_gaussian

        whole = without_crumbs(self.routes, best.labels)
        labels = set_apart(learned, self.routes, whole, copies, is_clean=best.agreement > 0.9)
        if not np.array_equal(labels, best.labels):
            self.apart, count = np.flatnonzero(labels > whole.max()), int(labels.max()) + 1
            # The mended partition stands for the winner, and so takes its score and its rank.
            mended = best._replace(labels=labels, score=ranked[0].score + 1e-6)
            self.tried[count], scores[count] = [mended, *self.candidates(count)], mended.score
            levels = [count, *(level for level in levels if level != count)][:_MOST_LEVELS]
        return Verdict(
            tuple(levels),
            dict(sorted(scores.items(), key=lambda item: (-item[1], item[0]))),
            confidence,
            clear,
        )

    def _levels(self, scores: dict[int, float]) -> list[int]:
        """List the counts that score near the best, or that are clear in their own right."""
        least = min(max(scores.values()) - _LEVEL_MARGIN, CLEAR_SCORE)
        good = sorted(
            (count for count in scores if scores[count] >= least), key=lambda k: (-scores[k], k)
        )
        return distinct_counts(good, _LEVEL_RATIO)[:_MOST_LEVELS]


def distinct_counts(counts: Iterable[int], ratio: float) -> list[int]:
    """Keep each count that differs by more than `ratio` from all that were kept before it."""
    kept: list[int] = []
    for count in counts:
        if all(max(count, other) > ratio * min(count, other) for other in kept):
            kept.append(count)
    return kept
