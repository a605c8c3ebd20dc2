"""Check the labels and the constraints that a user gives."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import breadth_first_order, connected_components

from .._input import as_annotation, as_labels, key_at, locate, match_rows, near_match
from .._utils import Message, Option

_MOST_PAIRED = 300  # labels, all of whose pairs judge the views and the partitions


@dataclass(frozen=True, eq=False)
class Constraints:
    """Labelled `rows`, whose `classes` index `names`; and pairs of rows, of shape (k, 2)."""

    rows: np.ndarray
    classes: np.ndarray
    names: tuple[Any, ...]
    must: np.ndarray
    cannot: np.ndarray

    def __bool__(self) -> bool:
        return self.involved.size > 0

    @property
    def involved(self) -> np.ndarray:
        """The rows that have a label or are in a pair."""
        return np.union1d(self.rows, np.append(self.must, self.cannot))

    def moved(self, places: np.ndarray) -> "Constraints":
        """Renumber each row i as places[i], and drop what is known of those that get -1."""
        rows = places[self.rows]
        used, classes = np.unique(self.classes[rows >= 0], return_inverse=True)
        must = places[self.must]
        cannot = places[self.cannot]
        return Constraints(
            rows=rows[rows >= 0],
            classes=classes,
            names=tuple(self.names[k] for k in used),
            must=must[(must >= 0).all(axis=1)],
            cannot=cannot[(cannot >= 0).all(axis=1)],
        )

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the given pairs and those of some labelled rows, and which go together."""
        some = np.random.default_rng(0).permutation(np.argsort(self.rows))[:_MOST_PAIRED]
        labelled = some[np.column_stack(np.triu_indices(len(some), 1))]
        pairs = np.vstack([self.must, self.cannot, self.rows[labelled]])
        is_must = np.repeat([True, False], [len(self.must), len(self.cannot)])
        return pairs, np.append(is_must, np.equal(*self.classes[labelled].T))

    def groups(self, n: int) -> np.ndarray:
        """Give rows the same number if, and only if, they must go together."""
        return connected_components(self._ties(n), directed=False)[1][:n]

    def _ties(self, n: int) -> sp.csr_array:
        """Link the rows that must go together, and each labelled row to a node for its class."""
        links = np.vstack([self.must, np.column_stack([self.rows, n + self.classes])])
        return sp.csr_array((np.ones(len(links)), tuple(links.T)), (n + len(self.names),) * 2)


_NO_ROWS = np.empty(0, np.intp)
_NO_PAIRS = np.empty((0, 2), np.intp)
NO_CONSTRAINTS = Constraints(_NO_ROWS, _NO_ROWS, (), _NO_PAIRS, _NO_PAIRS)


def check_constraints(
    known: Any,
    must_link: Any,
    cannot_link: Any,
    n: int,
    ids: np.ndarray | None,
    *,
    indexed: bool = True,
) -> Constraints:
    """Find the objects, by ID or else by row, and refuse constraints that contradict each other.

    `indexed` says whether the views had an index, if only of row numbers.
    """
    if isinstance(known, Constraints):
        return known
    labels = {} if known is None else _labels_by_row(known, n, ids, indexed)
    names = sorted(
        set(labels.values()),
        key=lambda name: (0, name) if isinstance(name, Real) else (1, str(name)),
    )
    rows = sorted(labels)
    constraints = Constraints(
        rows=np.array(rows, dtype=np.intp),
        classes=np.array([names.index(labels[row]) for row in rows], dtype=np.intp),
        names=tuple(names),
        must=_linked_rows(must_link, "must_link", n, ids),
        cannot=_linked_rows(cannot_link, "cannot_link", n, ids),
    )
    if constraints:
        _refuse_contradictions(constraints, list(range(n)) if ids is None else ids.tolist())
    return constraints


def _labels_by_row(known: Any, n: int, ids: np.ndarray | None, indexed: bool) -> dict[int, Any]:
    ((_, column),), keys, length = as_annotation(known, "known")
    if keys is None and length != n:
        raise TypeError(
            "known must be a dict or a Series of labels by object, or a list with a label or "
            f"None for each of the {n} objects"
        )
    if isinstance(known, Mapping):  # it has no positions to fall back on
        rows = locate(list(known), ids, n)
    else:
        rows = match_rows(keys, length, ids, n, "known", strict=True, indexed=indexed)
    keys = range(n) if keys is None else keys
    labels: dict[int, Any] = {}
    for i, (row, name) in enumerate(zip(rows.tolist(), as_labels(column), strict=True)):
        if name is None:
            continue
        if not isinstance(name, Hashable):
            raise TypeError(f"a known label must be text or a number, not {name!r}")
        if row < 0:
            _refuse_stranger(key_at(keys, i), "known", n, ids)
        if labels.setdefault(row, name) != name:
            raise ValueError(f"{key_at(keys, i)!r} is labelled both {labels[row]!r} and {name!r}")
    return labels


def _linked_rows(given: Any, option: str, n: int, ids: np.ndarray | None) -> np.ndarray:
    if given is None:
        return _NO_PAIRS
    given = given.to_numpy() if hasattr(given, "to_numpy") else given
    keys: list[Any] = []
    for pair in given if isinstance(given, Iterable) else [given]:
        if isinstance(pair, str) or not isinstance(pair, Collection) or len(pair) != 2:
            raise TypeError(f"{option} must list pairs of objects, such as [(4, 9)], not {pair!r}")
        keys.extend(pair)
    rows = locate(keys, ids, n)
    if (rows < 0).any():
        _refuse_stranger(keys[rows.argmin()], option, n, ids)
    return rows.reshape(-1, 2)


def _refuse_stranger(key: Any, option: str, n: int, ids: np.ndarray | None) -> NoReturn:
    if ids is None:
        how = f"they are rows from 0 to {n - 1}"
    else:
        near = near_match([key], ids.tolist())
        how = f"they have IDs such as {near[1] if near else key_at(ids, 0)!r}"
    template = "{} names {!r}, which is none of the objects: {}"
    raise ValueError(Message(template, Option(option), key, how))


def _refuse_contradictions(constraints: Constraints, keys: list[Any]) -> None:
    """Name the objects and the labels that tie together a pair or two classes that must part."""
    n = len(keys)
    ties = constraints._ties(n)
    component = connected_components(ties, directed=False)[1]
    classes = n + np.argsort(component[n:], kind="stable")
    apart = np.vstack([constraints.cannot, np.column_stack([classes[:-1], classes[1:]])])
    for start, end in apart[np.equal(*component[apart].T)]:
        words = [*map(repr, keys), *(f"the label {name!r}" for name in constraints.names)]
        onward = breadth_first_order(ties, end, directed=False)[1]
        path = [start]
        while path[-1] != end:
            path.append(onward[path[-1]])
        chain = " with ".join(words[node] for node in path)
        if start >= n:
            raise ValueError(f"must_link joins objects of different labels: {chain}")
        why = "it is one object" if start == end else f"{chain} must go together"
        raise ValueError(f"cannot_link has {(keys[start], keys[end])}, but {why}")
