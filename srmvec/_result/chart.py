"""The result of `decision_chart`."""

from dataclasses import dataclass

import numpy as np

from .._ensemble import Chart, check_count, distinct_counts
from .._utils import Message, Option, check_real
from .affinity import Affinity, Frozen


@dataclass(frozen=True, eq=False, repr=False)
class DecisionChart(Frozen):
    """Each object's claim to be a centre. Centres lie in the top right corner.

    Attributes
    ----------
    pos : ndarray of shape (n,)
        The combined evidence that the object is a centre, from 0 to 1.
    sep : ndarray of shape (n,)
        Its distance to the nearest object of higher Pos; 1 for the highest (in the
        paper's preset, its largest distance).
    centers : ndarray of shape (u,)
        The suggested centres, as rows: the peaks in the top right corner. For another count, a
        cluster has its highest peak, or its most typical member if it holds none.
    ranking : ndarray
        The rows on the chart, by falling Pos x Sep. Repeats of an object, objects with no data
        and objects that are not landmarks are left off, and have Pos and Sep of 0.
    all_scores : dict of int to float
        The score of each count that was tried, best first. One cluster has no score.
    clear_gap : bool or None
        Whether the peaks stand well apart from all other objects, and the evidence for the
        clusters is not weak; None if the count was given, or comes of an edit.
    ids : ndarray of shape (n,), or None
        The objects' names, if they have any.
    levels : tuple of int
        The counts that the data support, best first, whatever count was given.
    imposed : bool
        Whether the count was given, and is not within a tenth of a level.
    """

    pos: np.ndarray
    sep: np.ndarray
    centers: np.ndarray
    ranking: np.ndarray
    all_scores: dict[int, float]
    clear_gap: bool | None
    ids: np.ndarray | None
    levels: tuple[int, ...] = ()
    imposed: bool = False

    @classmethod
    def _of(
        cls, affinity: Affinity, chart: Chart, centers: np.ndarray, is_told: bool
    ) -> "DecisionChart":
        rows = affinity._landmarks
        pos, sep = np.zeros((2, len(affinity._learned.order.positions)))
        pos[rows] = chart.pos
        sep[rows] = chart.sep
        u = len(centers)
        counts = chart.counts
        levels = counts.levels
        return cls(
            pos=pos,
            sep=sep,
            centers=centers,
            ranking=rows[chart.ranking],
            all_scores=dict(counts.scores),
            clear_gap=None if is_told else counts.has_gap and u == levels[0],
            ids=affinity.ids,
            levels=levels if is_told else tuple(dict.fromkeys((u, *levels))),
            imposed=is_told and not counts.supports(u),
        )

    @property
    def _caveat(self) -> str:
        return ", imposed" if self.imposed else ", no clear gap" if self.clear_gap is False else ""

    def __repr__(self) -> str:
        return f"DecisionChart({len(self.pos)} objects, {len(self.centers)} centres{self._caveat})"

    @property
    def count_scores(self) -> dict[int, float]:
        """As `all_scores`, but empty if the count was given."""
        return {} if self.clear_gap is None else self.all_scores

    @property
    def runners_up(self) -> dict[int, float]:
        """The three best other counts and their scores, skipping near misses of a better one."""
        others = distinct_counts([len(self.centers), *self.count_scores])[1:4]
        return {count: self.count_scores[count] for count in others}

    def select(
        self,
        *,
        n_clusters: int | None = None,
        min_pos: float | None = None,
        min_sep: float | None = None,
    ) -> np.ndarray:
        """Choose centres by their number or by thresholds; with neither, as suggested.

        Parameters
        ----------
        n_clusters : int, optional
            Take this many objects of greatest Pos x Sep.
        min_pos, min_sep : float, optional
            Take every object that reaches both.

        Returns
        -------
        ndarray
            Rows, by falling Pos x Sep.
        """
        if min_pos is None and min_sep is None:
            if n_clusters is None:
                return self.centers.copy()
            return self.ranking[: check_count(n_clusters, len(self.ranking))].copy()
        if n_clusters is not None:
            raise ValueError("give n_clusters or the thresholds min_pos and min_sep, not both")
        pos, sep = self.pos[self.ranking], self.sep[self.ranking]
        chosen = pos >= (0 if min_pos is None else check_real("min_pos", min_pos))
        chosen &= sep >= (0 if min_sep is None else check_real("min_sep", min_sep))
        if not chosen.any():
            raise ValueError(
                Message(
                    "no object reaches {} and {}: on this chart Pos "
                    "runs from {:.3g} to {:.3g}, and Sep from {:.3g} to {:.3g}",
                    Option("min_pos", min_pos or 0),
                    Option("min_sep", min_sep or 0),
                    *(f(x) for x in (pos, sep) for f in (min, max)),
                )
            )
        return self.ranking[chosen]
