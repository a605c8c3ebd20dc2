"""What the pictures hold, whether matplotlib draws them or the report's script does."""

from collections.abc import Sequence
from colorsys import hls_to_rgb
from math import log
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp

from .._result import Clustering, provenance_of
from .._utils import Rows, most_similar, resolve_threads, single_blas
from .markers import Scores
from .objects import Labelled, as_codes, as_numbers

BLANK = "#d9d9d9"
LIMIT = 2.5  # standard deviations, beyond which a heat map's colours stay the same
STABLE = 0.75  # the least mean Jaccard index of a stable cluster (Hennig, 2007)
# The heights in `linkage` at which two branches have so many links, against what chance gives.
LINK_HEIGHTS = {"as by chance": log(2), "a tenth": log(11), "a hundredth": log(101), "none": 7.3}

_TABLEAU = "1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 7f7f7f bcbd22 17becf"
# Paul Tol's muted colours, so that a category is not taken for a cluster.
_TOL = "332288 ddcc77 44aa99 882255 88ccee 999933 cc6677 117733 aa4499"
_GOLDEN_TURN = 0.381966  # of the circle of hues, which keeps any run of them far apart
_FEW_NUMBERS = 6  # distinct values, which are shown as categories

# Of the map, chosen by eye on tumours, cells and topics. They change no result.
_NEIGHBORS = 15
_STEPS = 400
_PULLS = 3
_PUSHES = 8
_START_SPREAD = 5
_REPULSION = 12
_SOFTENING = 0.1  # bounds the push between two objects that meet


class Shown(NamedTuple):
    """A column as floats, with NaN for blanks. If it has `levels`, the values are their numbers."""

    name: str
    values: np.ndarray
    levels: list[str] | None = None
    colors: list[str] | None = None

    def at(self, rows: np.ndarray) -> "Shown":
        """Keep some of the objects."""
        return self._replace(values=self.values[rows])


class Block(NamedTuple):
    """A view's markers, and their standard scores, of shape (markers, objects)."""

    view: str
    features: list[str]
    values: np.ndarray


class Heatmap(NamedTuple):
    """Objects by markers, under `bars` for the cluster, its probability and the metadata.

    The clusters with these `titles` run from one of the `borders` to the next.
    """

    bars: list[Shown]
    blocks: list[Block]
    titles: list[str]
    borders: np.ndarray


def shorten(name: Any, longest: int = 24) -> str:
    """Cut a long name in the middle, since names mostly differ at one end."""
    text = str(name)
    half = longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"


def cluster_colors(count: int) -> list[str]:
    """Return a colour for each cluster. It depends on the cluster's number alone."""
    return _extended(_TABLEAU, count, saturation=0.7)


def category_colors(count: int) -> list[str]:
    """Return a colour for each category of a column."""
    return _extended(_TOL, count, saturation=0.45)


def _extended(first: str, count: int, saturation: float) -> list[str]:
    colors = first.split()[:count]
    for k in range(count - len(colors)):
        lightness = (0.72, 0.3, 0.55)[k % 3]
        rgb = hls_to_rgb(k * _GOLDEN_TURN % 1, lightness, saturation)
        colors.append(bytes(round(255 * part) for part in rgb).hex())
    return [f"#{color}" for color in colors]


def shown_column(column: Any, most_levels: int = 200) -> Shown:
    """Return a Series as numbers, or as its commonest categories. Dates become days."""
    name = str(column.name)
    numbers = as_numbers(column)
    codes, levels = as_codes(column)
    if numbers is not None and len(levels) > _FEW_NUMBERS:
        name += ", in days after the first" * (column.dtype.kind in "mM")
        return Shown(name, np.where(np.isinf(numbers), np.nan, numbers))
    kept = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:most_levels])
    values = np.where(np.isin(codes, kept), np.searchsorted(kept, codes), np.nan)
    names = [f"{each:.15g}" if isinstance(each, float) else str(each) for each in levels]
    return Shown(name, values, [names[k] for k in kept], category_colors(len(kept)))


def object_map(result: Clustering, most: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return some landmarks, the centres among them, and their places in two dimensions.

    They are shuffled, so that no batch is drawn over another.
    """
    rng = np.random.default_rng(seed)
    provenance = provenance_of(result)
    landmarks = rng.permutation(provenance.landmarks)
    is_center = np.isin(landmarks, provenance.first_copy[result.centers])
    rows = rng.permutation(landmarks[np.argsort(~is_center, kind="stable")[:most]])
    with single_blas():
        return rows, layout(result.embedding[rows], rng)


def layout(z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Map unit rows by their graph of nearest neighbours.

    As in LargeVis and UMAP, each object is drawn towards a few of its neighbours and pushed from a
    few random objects, in ever smaller steps. It starts from the first two principal components,
    and never sees the labels.
    """
    left, spreads, _ = np.linalg.svd(z - z.mean(axis=0), full_matrices=False)
    start = np.pad(left * spreads, ((0, 0), (0, 2)))[:, :2]
    n = len(z)
    if n < 4:  # a map can hold three distances exactly
        return start
    start = _START_SPREAD * start / (start.std() or 1) + rng.normal(0, 0.01, start.shape)
    places = (start @ [1, 1j]).astype(np.complex64)
    rows = Rows.of(z)
    k = min(n // 4, _NEIGHBORS)
    nearest = most_similar(rows, rows, k, resolve_threads(None), in_pool=True)[0]
    graph = sp.csr_array((np.ones(n * k), nearest.ravel(), np.arange(n + 1) * k), (n, n))
    graph = graph + graph.T
    degrees = np.diff(graph.indptr)
    for progress in np.linspace(0, 1, _STEPS, endpoint=False).tolist():
        links = graph.indptr[:-1] + (rng.random((_PULLS, n)) * degrees).astype(np.intp)
        near = places[graph.indices[links]] - places
        far = places[rng.integers(n, size=(_PUSHES, n))] - places
        pull = near * (1 / (1 + np.abs(near)))
        squares = np.abs(far) ** 2
        push = far * (1 / ((_SOFTENING + squares) * (1 + squares)))
        # The push comes in slowly, so that groups can pass through each other to gather.
        strength = _REPULSION * min(2 * progress, 1) ** 2
        places += (1 - progress) * (pull.mean(axis=0) - strength * push.mean(axis=0))
    return np.column_stack([places.real, places.imag])


def heatmap_of(
    objects: Labelled,
    probability: np.ndarray,
    scores: list[Scores],
    columns: Sequence[Shown],
    n_markers: int,
    most: int,
) -> Heatmap:
    """Order the objects by cluster, the surest first. Of too many, take an even sample of each."""
    labels = objects.labels
    order = np.lexsort((-probability, labels))[(labels < 0).sum() :]
    clusters, starts = np.unique(labels[order], return_index=True)
    share = min(most / len(order), 1)
    samples = [
        own[np.linspace(0, len(own) - 1, max(int(share * len(own)), 1), dtype=int)]
        for own in np.split(order, starts[1:])
    ]
    rows = np.concatenate(samples)

    blocks = []
    for own in scores:
        if best := own.leading(n_markers):
            values = np.ma.masked_invalid(own.view.values(best, rows))
            spread = values.std(axis=0).filled(0)
            standard = values.anom(axis=0) / np.where(spread > 0, spread, 1)
            standard = standard.filled(np.nan).clip(-LIMIT, LIMIT)
            blocks.append(Block(own.view.name, list(map(own.view.title, best)), standard.T))
    titles = objects.titles
    bars = [
        Shown("cluster", labels, titles, cluster_colors(len(titles))),
        Shown("probability", probability),
        *columns,
    ]
    bars = [bar.at(rows) for bar in bars]
    return Heatmap(bars, blocks, [titles[k] for k in clusters], np.cumsum([0, *map(len, samples)]))


def tree_of(result: Clustering) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the clusters in the dendrogram's order, and each bracket's places and heights."""
    from scipy.cluster.hierarchy import dendrogram  # slow to import

    if result.n_clusters == 1:
        return np.zeros(1, int), np.empty((0, 4)), np.empty((0, 4))
    drawn = dendrogram(result.linkage, no_plot=True)
    places = (np.array(drawn["icoord"]) - 5) / 10  # SciPy puts the leaves at 5, 15, 25 and so on
    return np.array(drawn["leaves"]), places, np.array(drawn["dcoord"])


def sections_of(result: Clustering, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Divide some rows among the sections of a tissue, which are the result's batches."""
    provenance = provenance_of(result)
    if provenance.batches is None or not provenance.batch_titles:
        return {"": rows}
    sections, which = np.unique(provenance.batches[rows], axis=0, return_inverse=True)
    found = {}
    for k, codes in enumerate(sections):
        pairs = zip(provenance.batch_names, codes, strict=True)
        title = ", ".join(str(names[code]) if code >= 0 else "no batch" for names, code in pairs)
        found[title] = rows[which.ravel() == k]
    return found
