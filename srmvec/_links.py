"""Links between the objects, or their places in a tissue -> components smoothed over the links.

The smoothed components replace the views, and the later steps cluster them as they would any.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.spatial import KDTree

from ._features import (
    Batches,
    Features,
    Order,
    Smoothing,
    corrected_components,
    of_components,
    remove_batches,
)
from ._input import (
    Views,
    as_annotations,
    key_at,
    keys_of,
    locate,
    match_columns,
    match_rows,
    naming,
    respell,
)
from ._params import Params
from ._utils import (
    Message,
    Option,
    gram,
    in_threads,
    row_shares,
    shared_slices,
    weighted_links,
    with_entries,
)

_NEIGHBORS = 8  # in a tissue: the ring around a place of a square grid
_MOST_AXES = 3  # of a tissue
_GREATEST_SAY = 0.9  # with more, a tissue's regions would bleed far across their borders
_HOPS = 12  # along the links, the furthest that an object is heard


class Links(NamedTuple):
    """Symmetric weights among the user's rows, and the coordinates that they came from, if any."""

    weights: sp.csr_array
    coordinates: np.ndarray | None


def check_links(links: Any, spatial: Any, batch: Any, views: Views) -> Links | None:
    """Match `links` or `spatial` to the objects. A link counts both ways, and none to oneself."""
    if links is None and spatial is None:
        return None
    if links is not None and spatial is not None:
        template = "give {} or {}, not both: the coordinates only serve to make links"
        raise ValueError(Message(template, Option("links"), Option("spatial")))
    given = links if spatial is None else spatial
    if isinstance(given, list | tuple):
        given = np.array(given, dtype=object)
    coordinates = None
    if spatial is None:
        with naming("the links"):
            weights = _given_links(given, views)
    else:
        with naming("the spatial coordinates"):
            coordinates = _coordinates(given, views)
            weights = _tissue_links(coordinates, batch, views)
    weights = weights.maximum(weights.T)
    weights = weights - sp.diags_array(weights.diagonal(), dtype=weights.dtype)
    return Links(sp.csr_array(weights), coordinates)


def smooth_over_links(
    measured: Features,
    order: Order,
    batches: Batches | None,
    links: Links,
    params: Params,
    n_threads: int,
) -> tuple[Features, Order]:
    """Replace the views by their components, without batches, and smoothed over the links.

    If the links get no say, the features are those of a fit without them.
    """
    no_say = Smoothing(0.0, np.empty((0, 0)))
    if len(order.rows) == 1:
        return replace(measured, smoothing=no_say), order
    rows = _every_row(order, links, params.random_state)
    weights = links.weights[rows][:, rows].sorted_indices()
    every = measured.among(order.positions[rows], params.max_landmarks, n_threads)
    removal, x = corrected_components(every, batches and batches.among(rows), n_threads)

    shared, say = _shared_signal(x, weights)
    if not say:
        if batches:
            measured = remove_batches(measured, batches.among(order.rows), n_threads)
        return replace(measured, smoothing=no_say), order
    z = _smoothed(x, _reweighted(weights, shared), say, n_threads)

    # An object without links gets what its own components predict, as a new object will.
    is_linked = np.diff(weights.indptr) > 0
    design = np.column_stack([x, np.ones(len(z), np.float32)])
    known = design[is_linked]
    slopes = np.linalg.lstsq(gram(known, known), gram(known, z[is_linked]), rcond=1e-6)[0]
    z[~is_linked] = design[~is_linked] @ slopes

    positions = np.full(len(order.positions), -1)
    positions[rows] = np.arange(len(rows))
    features = replace(of_components(removal, z), smoothing=Smoothing(say, slopes))
    return features, Order(rows, positions)


def _every_row(order: Order, links: Links, seed: int) -> np.ndarray:
    """Shuffle the rows that have data. Identical ones are no copies, since their links differ."""
    places = links.coordinates
    if places is None:
        pattern = links.weights.astype(bool).astype(float)
        places = pattern @ (pattern @ pattern.sum(axis=1))[:, None]
    rising = np.lexsort((*places.T, order.positions))
    return np.random.default_rng(seed).permutation(rising[order.positions[rising] >= 0])


def _shared_signal(x: np.ndarray, links: sp.csr_array) -> tuple[np.ndarray, float]:
    """Return the objects along the directions in which linked ones are alike, and the links' say.

    The say is 0 if chance explains the likeness, or if the links also join plainly unlike objects.
    """
    degrees = links.sum(axis=1, dtype=float)
    if not (total := degrees.sum()):
        return x, 0.0
    shares = (degrees / total).astype(np.float32)
    x = x - shares @ x
    variances, axes = np.linalg.eigh(gram(x * shares[:, None], x))
    varies = variances > 1e-6 * variances.max(initial=0)
    x = x @ (axes[:, varies] / np.sqrt(variances[varies])).astype(np.float32)

    # Under random links the eigenvalues would fill Wigner's semicircle, from -chance to chance.
    correlations, directions = np.linalg.eigh(gram(x, links @ x) / total)
    error = np.linalg.norm(links.data) / total
    chance = 2 * np.sqrt(x.shape[1]) * error
    is_shared = correlations > chance + 2 * error
    if not is_shared.any() or -correlations[0] > max(chance, correlations[-1] / 2):
        return x, 0.0
    x = x @ directions[:, is_shared].astype(np.float32)
    # The same chance inflates an eigenvalue that stands out.
    found = correlations[is_shared]
    one_step = (found + np.sqrt(found**2 - chance**2)) / 2

    walk = row_shares(links)
    returns = shares @ walk.power(2)
    two_steps = (shares @ (walk @ x) ** 2 - returns @ x**2) / max(1 - returns.sum(), 1e-9)
    say = _say(*np.average([one_step, two_steps], axis=1, weights=one_step))
    return x * found, say


def _say(one_step: float, two_steps: float) -> float:
    """Return the share that an object's links should have in it, beside its own values.

    Let the values be noise, and a signal of which each step along the links keeps a share. Then
    the correlations one and two steps apart give both. The links are worth as much as there is
    noise to remove, and the own values as much as a step loses of the signal.
    """
    kept = min(max(two_steps / one_step, one_step), 1)
    signal = min(one_step / kept, 1)
    noise = 1 - signal
    return float(min(noise / max(noise + signal * (1 - kept), 1e-9), _GREATEST_SAY))


def _reweighted(links: sp.csr_array, shared: np.ndarray) -> sp.csr_array:
    """Weaken each link by how much its ends differ, so that a thin layer keeps to itself.

    A link to a hub is weakened too: it is shared with many, and would make them all alike.
    """
    first, second = links.tocoo().coords
    squares = np.concatenate(
        [
            np.square(shared[first[part]] - shared[second[part]]).sum(axis=1)
            for part in shared_slices(links.nnz)
        ]
    )
    likeness = np.exp(-squares / max(squares.mean(), 1e-9)) + 1e-9
    weights = links.data / links.sum(axis=1)[second] * likeness
    return with_entries(links, weights)


def _smoothed(x: np.ndarray, links: sp.csr_array, say: float, n_threads: int) -> np.ndarray:
    """Average each object with those that its links reach, by personalised PageRank."""
    walk = row_shares(links) * say

    def smooth(columns: np.ndarray) -> np.ndarray:
        own = (1 - say) * columns
        for _ in range(_HOPS):
            columns = own + walk @ columns
        return columns

    blocks = np.array_split(x, min(n_threads, x.shape[1]), axis=1)
    return np.hstack(list(in_threads(smooth, blocks, n_threads)))


def _given_links(given: Any, views: Views) -> sp.csr_array:
    """Read a square matrix, or a table of pairs with weights in any third column."""
    n = len(views.present)
    shape: tuple[int, ...] = getattr(given, "shape", ())
    if shape == (n, n):
        keys: Any = None
        if hasattr(given, "loc"):  # a DataFrame is matched by ID
            if set(given.columns) == set(given.index):
                given = given.loc[:, given.index]
            keys = keys_of(given.index)
        objects = match_rows(keys, n, views.ids, n, "the table", strict=True, indexed=views.indexed)
        entries = sp.coo_array(given if sp.issparse(given) else np.asarray(given, float))
        ends = objects[np.array(entries.coords)]
        weights = entries.data
    elif len(shape) == 2 and shape[1] in (2, 3) and not sp.issparse(given):
        first, second, *third = (own for _, own in as_annotations(given, n, "the table")[0].columns)
        keys = [*first, *second]
        objects = locate(keys, views.ids, n)
        ends = objects.reshape(2, -1)
        weights = third[0] if third else np.ones(len(first))
    else:
        raise ValueError(
            f"give a matrix of shape {n, n}, or a table with a row for each link: two objects and "
            f"perhaps a weight. This {type(given).__name__} has the shape {shape}"
        )
    if (objects < 0).any():
        raise ValueError(
            f"one names {key_at(keys, int(objects.argmin()))!r}, which is none of the objects: the "
            f"first of those is {0 if views.ids is None else key_at(views.ids, 0)!r}"
        )
    weights = _finite(weights)
    if (weights < 0).any():
        raise ValueError(f"negative weights, such as {weights.min():g}, draw no objects together")
    weights = weights / (weights.max(initial=0) or 1)
    return sp.csr_array((weights.astype(np.float32), ends), (n, n))


def _coordinates(spatial: Any, views: Views) -> np.ndarray:
    """Return each object's place."""
    columns = match_columns(spatial, views.ids, len(views.present), "the table", views.indexed)
    if not 0 < len(columns) <= _MOST_AXES:
        raise ValueError(f"there are {len(columns)} columns: give only those such as x and y")
    return _finite(np.column_stack(list(columns.values())))


def _finite(values: Any) -> np.ndarray:
    numbers = np.asarray(values, dtype=float)
    if count := np.count_nonzero(~np.isfinite(numbers)):
        raise ValueError(f"{count} value(s) are missing or infinite: give them, or drop their rows")
    return numbers


def _tissue_links(coordinates: np.ndarray, batch: Any, views: Views) -> sp.csr_array:
    """Link each object to itself, and to the nearest that agree with it in all of `batch`."""
    n = len(coordinates)
    given = {} if batch is None else match_columns(batch, views.ids, n, "batch", views.indexed)
    columns = list(map(respell, given.values()))
    sections = defaultdict(list)
    # Sorted by place, so that the ties on a grid do not follow the order of the rows.
    for row in np.lexsort(coordinates.T):
        sections[tuple(column[row] for column in columns)].append(row)
    near = np.empty((n, _NEIGHBORS + 1), np.intp)
    for members in map(np.array, sections.values()):
        places = coordinates[members]
        if len(places) > 1 and not np.ptp(places, axis=0).any():
            raise ValueError(f"all {len(places)} objects of a section have the same coordinates")
        ranks = np.minimum(np.arange(_NEIGHBORS + 1) + 1, len(places))
        near[members] = members[KDTree(places).query(places, ranks)[1]]
    links = weighted_links(near, np.ones(near.shape, np.float32), n)
    links.sum_duplicates()
    return links.sign()
