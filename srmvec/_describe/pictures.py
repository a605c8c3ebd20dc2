"""What the pictures hold, whether matplotlib draws them or the report's script does."""

from collections import defaultdict
from colorsys import hls_to_rgb
from math import ceil, log
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from .._result import Clustering
from .._utils import Rows, most_similar, resolve_threads, single_blas, weighted_links
from .markers import Scores
from .objects import as_codes, as_numbers, labelled

BLANK = "#d9d9d9"
STABLE = 0.75  # the least mean Jaccard index of a stable cluster (Hennig, 2007)
# The heights in `linkage` at which two branches have so many links, against what chance gives.
_LINK_HEIGHTS = {"as by chance": log(2), "a tenth": log(11), "a hundredth": log(101), "none": 7.3}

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
    colors: Any = None

    def at(self, rows: np.ndarray) -> "Shown":
        """Keep some of the objects."""
        return self._replace(values=self.values[rows])


class Heatmap(NamedTuple):
    """Objects by markers, under `bars` for the cluster, its probability and the metadata.

    A block has a view's name, its markers' names, and a row of standard scores for each. Colours
    stay the same beyond the `limit`. The clusters with these `titles` lie between the `borders`.
    """

    bars: list[Shown]
    blocks: list[tuple[str, list[str], np.ndarray]]
    titles: list[str]
    borders: np.ndarray
    limit: float = 2.5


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
    names = [format(levels[k], ".15g" if isinstance(levels[k], float) else "") for k in kept]
    return Shown(name, values, names, category_colors(len(kept)))


def object_map(result: Clustering, most: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return some landmarks, the centres among them, and their places in two dimensions.

    They are shuffled, so that no batch is drawn over another.
    """
    rng = np.random.default_rng(seed)
    landmarks = rng.permutation(result.affinity._landmarks)
    is_center = np.isin(landmarks, result.affinity._first_copy[result.centers])
    rows = rng.permutation(landmarks[np.argsort(~is_center, kind="stable")[:most]])
    with single_blas():
        return rows, layout(result.embedding[rows], rng)


def layout(z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Map unit rows by their graph of nearest neighbours.

    As in LargeVis and UMAP, each object is drawn towards a few of its neighbours and pushed from a
    few random objects, in ever smaller steps. It starts from the two leading coordinates,
    and never sees the labels.
    """
    n = len(z)
    start = np.pad(z - z.mean(axis=0), ((0, 0), (0, 1)))[:, :2]
    if n < 4:  # too few to have neighbours
        return start
    start = rng.normal(_START_SPREAD * start / (start.std() or 1), 0.01)
    places = (start @ [1, 1j]).astype(np.complex64)
    rows = Rows.of(z)
    k = min(n // 4, _NEIGHBORS)
    nearest = most_similar(rows, rows, k, resolve_threads(None), in_pool=True)[0]
    graph = weighted_links(nearest, np.ones(nearest.shape), n)
    graph = graph + graph.T
    degrees = np.diff(graph.indptr)
    for progress in np.linspace(0, 1, _STEPS, endpoint=False).tolist():
        links = graph.indptr[:-1] + (rng.random((_PULLS, n)) * degrees).astype(np.intp)
        near = places[graph.indices[links]] - places
        far = places[rng.integers(n, size=(_PUSHES, n))] - places
        pull = near * (1 / (1 + np.abs(near)))
        squares = abs(far) ** 2
        push = far * (1 / ((_SOFTENING + squares) * (1 + squares)))
        # The push comes in slowly, so that groups can pass through each other to gather.
        strength = _REPULSION * min(2 * progress, 1) ** 2
        places += (1 - progress) * (pull.mean(axis=0) - strength * push.mean(axis=0))
    return np.column_stack([places.real, places.imag])


def heatmap_of(
    result: Clustering, scores: list[Scores], columns: list[Shown], n_markers: int, most: int
) -> Heatmap:
    """Order the objects by cluster, the surest first. Of too many, take an even sample."""
    table = result.to_frame().reset_index(drop=True)
    ordered = table[table.label >= 0].sort_values(["label", "probability"], ascending=[True, False])
    shown = ordered[ordered.groupby("label").cumcount() % ceil(len(ordered) / most) == 0]
    rows = shown.index.to_numpy()
    blocks = []
    for own in scores:
        if best := own.leading(n_markers):
            values = np.ma.masked_invalid(own.view.values(best, rows))
            standard = values.anom(axis=0) / values.std(axis=0).clip(1e-12)
            names = list(map(own.view.title, best))
            blocks.append((own.view.name, names, standard.filled(np.nan).round(1).T))
    titles = labelled(result).titles
    bars = [
        Shown("cluster", result.labels, titles, cluster_colors(len(titles))),
        Shown("probability", table.probability.to_numpy().round(2)),
        *columns,
    ]
    borders = np.searchsorted(shown.label, range(len(titles) + 1))
    return Heatmap([bar.at(rows) for bar in bars], blocks, titles, borders)


def tree_of(result: Clustering) -> dict[str, Any]:
    """Return SciPy's dendrogram, which has its leaves at 5, 15, 25 and so on; and its `scale`."""
    from scipy.cluster.hierarchy import dendrogram  # slow to import

    drawn = {"leaves": [0], "icoord": np.empty((0, 4)), "dcoord": np.empty((0, 4))}
    if result.n_clusters > 1:
        found = dendrogram(result.linkage, no_plot=True)
        drawn = {name: np.array(found[name]) for name in drawn}
    return drawn | {"scale": _LINK_HEIGHTS}


def sections_of(result: Clustering, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Divide some rows among the sections of a tissue, which are the result's batches."""
    batches = result.affinity._batches
    names = [(*own, "no batch") for own in batches.names]
    found = defaultdict(list)
    for row in rows:
        found[tuple(batches.codes[row])].append(row)
    return {", ".join(map(getitem, names, key)): np.array(found[key]) for key in sorted(found)}
