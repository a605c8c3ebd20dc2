"""Find the number of clusters, by scoring the partition that each count's chart suggests."""

from typing import NamedTuple

import numpy as np

from .._affinity import Learned, on_sample
from .._distance import Bases, Basis, embed, modularity
from .._linalg import kmeans
from .._runtime import progress_bar
from .gaussian import looks_gaussian
from .trials import highest_peaks, hubert_gamma, log_complement

_FIRST_LIMIT = 19  # the most clusters that the smallest basis serves
_MANY = 20  # beyond this a count pays a little, or text would split into single stories
_FEWEST_SAMPLED = 20  # objects per cluster, for a count on a sample to stand
_PLAIN = 0.3
_NO_STRUCTURE = 0.1
_BEYOND_DOUBT = 0.9  # no Gaussian cloud scores this
_CONVINCING = 0.6
_ROOM = 0.1  # below this eigenvalue, the graph may hold many more clusters
_CLEAR_LEAD = 1.1


class Count(NamedTuple):
    """The number chosen, the score of each number tried, and whether the choice is clear."""

    n_clusters: int
    scores: dict[int, float]
    clear: bool


def count_clusters(learned: Learned, bases: Bases, n_threads: int, progress: bool | None) -> Count:
    """Choose the count of highest score, or 1 if the data show no clusters."""
    m, settings = learned.space.n_landmarks, learned.settings
    copies = np.bincount(learned.order.positions + 1)[1:]
    repeated = np.median(copies) > 2
    if repeated and m <= settings.n_neighbors:  # too few values for a graph to say more
        return Count(m, {}, True)

    size, scores = 2 * (settings.max_sample or m), {}
    if size < m:
        sample = on_sample(learned, size, n_threads) if learned.space.views else learned
        scores = _search(sample, Bases(sample), n_threads, progress)
    if next(iter(scores), size) * _FEWEST_SAMPLED > size:
        scores = _search(learned, bases, n_threads, progress)
    best, top = next(iter(scores.items()), (1, 0.0))
    if top < _NO_STRUCTURE and repeated:  # as with one categorical variable
        return Count(m, {}, True)
    space = learned.space
    if top < _NO_STRUCTURE or (
        top < _BEYOND_DOUBT and space.views and looks_gaussian(space, settings.max_sample)
    ):
        return Count(1, scores, True)
    return Count(best, scores, top > _CLEAR_LEAD * max(rivals(scores, best).values(), default=0))


def rivals(scores: dict[int, float], chosen: int) -> dict[int, float]:
    """Keep the counts, best first, that are not within a tenth of a better one."""
    kept = [chosen]
    for count in scores:
        if all(abs(count - better) > better / 10 for better in kept):
            kept.append(count)
    return {count: scores[count] for count in kept[1:]}


def _search(
    learned: Learned, bases: Bases, n_threads: int, progress: bool | None
) -> dict[int, float]:
    """Score ever wider ranges of counts, and return the scores best first."""
    scores: dict[int, float] = {}
    low, high, most, top = 2, _FIRST_LIMIT, learned.space.n_landmarks // 2, 0.0
    while low <= most:
        high = min(high, most)
        basis = bases.serving(high, n_threads)
        for count in progress_bar(_ladder(low, high), "Counting", progress):
            scores[count] = _score(learned, basis, count, n_threads)
        best = max(scores, key=scores.__getitem__)
        if best >= low:
            step = best // 20
            for count in set(range(best - step, min(best + step, high) + 1)) - set(scores):
                scores[count] = _score(learned, basis, count, n_threads)
        if not _may_be_more(scores, basis.values[: high + 1], scores[best] > _CLEAR_LEAD * top):
            break
        low, high, top = high + 1, 9 * (high + 5) // 4 - 5, scores[best]
    return dict(sorted(scores.items(), key=lambda item: (-item[1], item[0])))


def _may_be_more(scores: dict[int, float], values: np.ndarray, improved: bool) -> bool:
    """Say whether to look beyond the counts tried, given as many eigenvalues and one more."""
    high, last = max(scores), values[-1]
    unsure = max(scores.values()) < _CONVINCING
    # Many equal clusters keep the spectrum flat until the last of them; a curve does not.
    flat = last < 1.6 * values[len(values) // 3] + 0.003
    # If they overlap, the spectrum is higher, and each wider range has to earn the next.
    room = (last < _ROOM and (flat or improved)) or (last < 3 * _ROOM and flat and improved)
    late = max((count for count in scores if count > high / 3), key=scores.__getitem__)
    return bool(last == 0 or (unsure and room) or (improved and late > 0.9 * high))


def _ladder(low: int, high: int) -> list[int]:
    """List counts in steps of about 5%."""
    counts = [high]
    while (lower := counts[-1] - 1 - counts[-1] // 20) >= low:
        counts.append(lower)
    return counts[::-1]


def _score(learned: Learned, basis: Basis, count: int, n_threads: int) -> float:
    """Reward clusters that cut few links, are compact in z, and are followed by a spectral gap.

    Without such a gap, uneven sizes count against a partition: they mostly mean that cliques of
    near-duplicates have taken centres for themselves.
    """
    z = embed(basis, count, 1.0).z
    centers = highest_peaks(
        z, log_complement(learned, z, count, "graph", n_threads), count, n_threads
    )
    labels = kmeans(z, centers, learned.settings.departures.kmeans)
    # Modularity beyond 0.6 says little, and nothing of a curve, which can be cut anywhere.
    worth = 0, 1, 1 + 0.2 * basis.mixing(count)
    cut = np.interp(modularity(learned.graph.edges, labels), (0, 0.6, 1), worth)
    compact = max(hubert_gamma(z, labels), 0) ** 2
    evenness = 1 / (count * np.sum((np.bincount(labels) / len(labels)) ** 2))
    even = max(evenness ** basis.eigenvalue_ratio(count), 0.25)
    gap = np.diff(basis.values[count - 1 : count + 1]).sum()
    merit = cut * even * (1 + gap) * min(_MANY / count, 1) ** 0.25
    # A rare cluster has next to no modularity, however plainly it stands apart.
    return float(compact * max(merit, _PLAIN * basis.has_wide_gap(count)))
