"""Check the labels and the constraints that a user gives."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import breadth_first_order, connected_components

from .._input import as_annotation, key_at, locate, match_rows, near_match, plain_values
from .._utils import Message, Option


@dataclass(frozen=True, eq=False)
class Constraints:
    """Labelled `rows`, whose `classes` index `names`; and pairs of rows, of shape (k, 2)."""

    rows: np.ndarray
    classes: np.ndarray
    names: tuple[Any, ...]
    must: np.ndarray
    cannot: np.ndarray

    def __bool__(self) -> bool:
        return bool(self.rows.size or self.must.size or self.cannot.size)

    def cluster_names(self, u: int) -> np.ndarray | None:
        """Name the first of u clusters after the classes, if there are any."""
        names = [*self.names, *[None] * (u - len(self.names))]
        return np.fromiter(names, object, u) if self.names else None

    def among(self, kept: np.ndarray) -> "Constraints":
        """Return what is known of the rows that `kept` marks, numbered among themselves."""
        number, own = np.cumsum(kept) - 1, kept[self.rows]
        used, classes = np.unique(self.classes[own], return_inverse=True)
        must, cannot = (
            number[pairs[kept[pairs].all(axis=1)]] for pairs in (self.must, self.cannot)
        )
        return Constraints(
            number[self.rows[own]], classes, tuple(self.names[k] for k in used), must, cannot
        )

    def pairs(self, most: int = 300) -> tuple[np.ndarray, np.ndarray]:
        """Return pairs of rows, the constraints and those of some labels, and which go together."""
        some = np.random.default_rng(0).permutation(len(self.rows))[:most]
        first, second = (some[index] for index in np.triu_indices(len(some), 1))
        pairs = np.vstack(
            [self.must, self.cannot, np.column_stack([self.rows[first], self.rows[second]])]
        )
        given = np.arange(len(self.must) + len(self.cannot)) < len(self.must)
        return pairs, np.append(given, self.classes[first] == self.classes[second])

    def groups(self, n: int) -> np.ndarray:
        """Give rows the same number if, and only if, they must go together."""
        return connected_components(self._ties(n), directed=False)[1][:n]

    def _ties(self, n: int) -> sp.csr_array:
        """Link the rows that must go together, and each labelled row to a node for its class."""
        links = np.vstack([self.must, np.column_stack([self.rows, n + self.classes])])
        return sp.csr_array((np.ones(len(links)), tuple(links.T)), (n + len(self.names),) * 2)


_NO_ROWS, _NO_PAIRS = np.empty(0, np.intp), np.empty((0, 2), np.intp)
NO_CONSTRAINTS = Constraints(_NO_ROWS, _NO_ROWS, (), _NO_PAIRS, _NO_PAIRS)


def check_constraints(
    known: Any, must_link: Any, cannot_link: Any, n: int, ids: np.ndarray | None
) -> Constraints:
    """Find the objects, by ID or else by row, and refuse knowledge that contradicts itself."""
    if isinstance(known, Constraints):
        return known
    if known is None and must_link is None and cannot_link is None:
        return NO_CONSTRAINTS
    labels = {} if known is None else _labels_by_row(known, n, ids)
    names = sorted(
        set(labels.values()),
        key=lambda name: (isinstance(name, str), name if isinstance(name, Real) else str(name)),
    )
    labelled = np.array(sorted(labels), dtype=np.intp)
    classes = np.array([names.index(labels[row]) for row in labelled.tolist()], dtype=np.intp)
    must = _linked_rows(must_link, "must_link", n, ids)
    cannot = _linked_rows(cannot_link, "cannot_link", n, ids)
    constraints = Constraints(labelled, classes, tuple(names), must, cannot)
    _refuse_contradictions(constraints, list(range(n) if ids is None else ids))
    return constraints


def _labels_by_row(known: Any, n: int, ids: np.ndarray | None) -> dict[int, Any]:
    ((_, column),), keys, length = as_annotation(known, "known")
    if keys is None and length != n:
        raise TypeError(
            "known must be a dict or a Series of labels by object, or a list with a label or "
            f"None for each of the {n} objects"
        )
    if keys is None:
        keys = range(n)
        rows = np.arange(n)
    elif isinstance(known, Mapping):  # it has no positions to fall back on
        rows = locate(keys, ids, n)
    else:
        rows = match_rows(keys, length, ids, n, "known", strict=True)
    labels: dict[int, Any] = {}
    for i, (row, name) in enumerate(zip(rows.tolist(), plain_values(column), strict=True)):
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
    keys = [key for pair in _pairs(given, option) for key in pair]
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


def _pairs(given: Any, option: str) -> list[Any]:
    given = given.to_numpy() if hasattr(given, "to_numpy") else () if given is None else given
    pairs = list(given) if isinstance(given, Iterable) else [given]
    for pair in pairs:
        if isinstance(pair, str) or not isinstance(pair, Collection) or len(pair) != 2:
            raise TypeError(f"{option} must list pairs of objects, such as [(4, 9)], not {pair!r}")
    return pairs


def _refuse_contradictions(constraints: Constraints, keys: list[Any]) -> None:
    n, ties = len(keys), constraints._ties(len(keys))
    component = connected_components(ties, directed=False)[1]

    def chain(start: int, end: int) -> str:
        before, path = breadth_first_order(ties, start, directed=False)[1], [end]
        while path[-1] != start:
            path.append(before[path[-1]])
        named = (
            repr(keys[i]) if i < n else f"the label {constraints.names[i - n]!r}"
            for i in path[::-1]
        )
        return " with ".join(named)

    for first, second in constraints.cannot.tolist():
        if component[first] == component[second]:
            why = (
                f"{chain(first, second)} must go together"
                if first != second
                else "it is one object"
            )
            raise ValueError(f"cannot_link has {(keys[first], keys[second])}, but {why}")
    seen: dict[int, int] = {}
    for node in range(n, len(component)):
        if (other := seen.setdefault(component[node], node)) != node:
            raise ValueError(f"must_link joins objects of different labels: {chain(other, node)}")
