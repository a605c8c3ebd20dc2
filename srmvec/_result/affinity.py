"""The result of `learn_affinity`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._ensemble import Ensemble
from .._features import Batches, View, mixing_of
from .._graph import Learned
from .._utils import single_blas


class Frozen:
    """A result whose arrays cannot be changed in place, also after it was copied."""

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: read_only(value) for name, value in state.items()})


def read_only(value: Any) -> Any:
    """Return a view of an array that cannot be written to, or any other value as it is."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


@dataclass(frozen=True, eq=False, repr=False)
class Affinity(Frozen):
    """How much each object draws on each other to reconstruct itself. Made by `learn_affinity`.

    Attributes
    ----------
    ids : ndarray of shape (n,), or None
        The objects' names, if the views had any.
    spatial : ndarray of shape (n, 2) or (n, 3), or None
        Their places in a tissue, if those were given.
    """

    _ensemble: Ensemble
    ids: np.ndarray | None
    _notes: tuple[str, ...] = ()  # what was done to the input by default
    spatial: np.ndarray | None = None

    def __repr__(self) -> str:
        pairs = zip(self.view_names, self.view_weights, strict=True)
        views = ", ".join(f"{name}={weight:.2f}" for name, weight in pairs) or "precomputed"
        return f"Affinity({len(self._learned.order.positions)} objects, {views})"

    @property
    def graph(self) -> sp.csr_array:
        """W, sparse and of shape (n, n): row i has the sizes of the weights that rebuild object i.

        Identical objects share a row, and only the first of them has a column.
        """
        order = self._learned.order
        n, kept = len(order.positions), order.positions >= 0
        links = self._learned.graph.links[order.positions[kept]].tocoo()
        where = np.flatnonzero(kept)[links.row], order.rows[links.col]
        return sp.csr_array((links.data, where), (n, n))

    @property
    def view_weights(self) -> np.ndarray:
        """Each view's weight, shape (p,); they sum to 1. Empty for a precomputed matrix."""
        return read_only(self._learned.view_weights)

    @property
    def trace(self) -> np.ndarray:
        """The objective per object after each round of the solver."""
        return read_only(self._learned.trace)

    @property
    def converged(self) -> bool:
        """Whether the solver met its tolerance."""
        return self._learned.converged

    @property
    def kind(self) -> str:
        """Whom objects draw on: "neighbors", "subspaces", or "all" in the paper's preset."""
        return self._learned.graph.kind

    @property
    def view_names(self) -> tuple[str, ...]:
        """The views' names: the user's, or "view0", "view1" and so on."""
        return tuple(view.name for view in self._given_views)

    @property
    def scalings(self) -> tuple[str, ...]:
        """Each view's scaling: a value of the option `scaling`, or "unused"."""
        return tuple(view.scaler.kind for view in self._given_views)

    @property
    def link_say(self) -> float:
        """The share of an object's links, beside its own values: 0 if they were not used."""
        return self._learned.features.link_say

    @property
    def approximations(self) -> tuple[str, ...]:
        """Which of "landmarks" (see `max_landmarks`) and "sample" (`max_sample`) are in use."""
        n, m = self._learned.graph.links.shape
        in_use = {"landmarks": m < n, "sample": (self._learned.params.max_sample or n) < n}
        return tuple(name for name, used in in_use.items() if used)

    @property
    def _learned(self) -> Learned:
        return self._ensemble.learned

    @property
    def _given_views(self) -> list[View]:
        return sorted(self._learned.features.measured.views, key=lambda view: view.position)

    @property
    def _first_copy(self) -> np.ndarray:
        """The first row that is identical to each, and stands for it; -1 for a row with no data."""
        return np.append(self._learned.order.rows, -1)[self._learned.order.positions]

    @property
    def _landmarks(self) -> np.ndarray:
        """The rows that were clustered together, in random order."""
        return self._learned.order.rows[: self._learned.features.n_landmarks]

    @property
    def _batches(self) -> Batches:
        """The batches and covariates of the user's rows, if any. A row without data has none."""
        removal = self._learned.features.removal
        positions = self._learned.order.positions
        if removal is None:
            nothing = np.empty((len(positions), 0), np.intp)
            return Batches((), (), nothing, (), nothing)
        batches = removal.batches.of(positions)
        batches.codes[positions < 0] = -1
        return batches

    def _points(self) -> np.ndarray:
        """Return the landmarks' coordinates in which the evidence is tested."""
        if (points := self._ensemble.points()) is None:
            raise ValueError("a precomputed matrix has no coordinates to test")
        return points.x

    @cached_property
    def _mixing(self) -> dict[int, tuple[float, float]]:
        """The mixing before and after, by the number of each column that was removed."""
        features = self._learned.features
        effects = features.removal.effects if features.removal else ()
        with single_blas():
            return {own.column: mixing_of(features, own.column) for own in effects}
