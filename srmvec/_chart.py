"""The Sep-Pos chart, from which the number of clusters and their centres are read."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ._affinity import Affinity, as_affinity
from ._count import count_clusters, rivals
from ._embedding import basis_for, embed
from ._peaks import separation
from ._settings import check_real, check_whole, override
from ._threads import resolve_threads, single_blas
from ._trials import focus, group, highest_peaks, log_doubt, merit

_MERIT_KEPT = 0.97  # by a focused chart, for it to be shown

_by_merit = attrgetter("merit")


class _Trial(NamedTuple):
    merit: float
    z: np.ndarray
    doubt: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class DecisionChart:
    """Each object's claim to be a centre. Centres lie in the top right corner.

    Attributes
    ----------
    pos : ndarray of shape (n,)
        The combined evidence that the object is a centre, from 0 to 1.
    sep : ndarray of shape (n,)
        Its distance to the nearest object of higher Pos; for the highest, its largest distance.
    centers : ndarray of shape (u,)
        The suggested centres, as rows.
    ranking : ndarray
        The rows on the chart, by falling Pos x Sep. Repeats of an object, objects with no data
        and objects that are not landmarks are left off, and have Pos and Sep of 0.
    count_scores : dict of int to float
        The score of each count that was tried, best first. Empty if the count was given.
        One cluster has no score: it is chosen if the data pass for Gaussian, or all scores are low.
    clear_gap : bool or None
        Whether the count leads the runners-up by a tenth of their score; None if it was given.
    ids : ndarray of shape (n,), or None
        The objects' names, if they have any.
    """

    pos: np.ndarray
    sep: np.ndarray
    centers: np.ndarray
    ranking: np.ndarray
    count_scores: dict[int, float]
    clear_gap: bool | None
    ids: np.ndarray | None

    def __repr__(self) -> str:
        doubt = ", no clear gap" if self.clear_gap is False else ""
        return f"DecisionChart({len(self.pos)} objects, {len(self.centers)} centres{doubt})"

    @property
    def runners_up(self) -> dict[int, float]:
        """The three best other counts and their scores, skipping near misses of a better one."""
        return dict(list(rivals(self.count_scores, len(self.centers)).items())[:3])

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
                f"no object reaches min_pos={min_pos} and min_sep={min_sep}: on this chart Pos "
                f"runs from {pos.min():.3g} to {pos.max():.3g}, and Sep from {sep.min():.3g} to "
                f"{sep.max():.3g}"
            )
        return self.ranking[chosen]


def decision_chart(
    affinity: Any,
    *,
    n_clusters: int | None = None,
    support: str | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> DecisionChart:
    """Chart each object's claim to be a centre, and suggest the centres.

    Parameters
    ----------
    affinity : Affinity, sparse matrix or square array
        From `learn_affinity`; or a sparse affinity graph; or a dense matrix of distances.
    n_clusters : int, optional
        The number of centres to suggest, which also sets the chart's scale. Found if not given.
    support : {"graph", "all", "best"}, optional
        Whose evidence makes Pos: the objects that draw on this one (the paper's preset), all
        objects, or whichever gives the better partition (the default preset).
    n_threads, progress
        As for `learn_affinity`.

    Returns
    -------
    DecisionChart
    """
    affinity, threads = as_affinity(affinity), resolve_threads(n_threads)
    support = override(affinity._settings, support=support).support
    with single_blas():
        scores: dict[int, float] = {}
        if n_clusters is None:
            u, scores, clear = count_clusters(affinity, threads, progress)
        else:
            u, clear = check_count(n_clusters, affinity._links.shape[1]), None
        z, doubt = _best_scale(affinity, u, support, threads)
        order = np.argsort(doubt, kind="stable")
        rows = affinity._firsts[order]
        pos, sep = np.zeros((2, len(affinity._slots)))
        pos[rows], sep[rows] = 0.0 - np.expm1(doubt[order]), separation(z[order], threads)[0]
    ranking = rows[np.argsort(-(pos * sep)[rows], kind="stable")]
    return DecisionChart(pos, sep, ranking[:u].copy(), ranking, scores, clear, affinity.ids)


def check_count(n_clusters: Any, available: int) -> int:
    """Return `n_clusters` if there are enough objects on the chart to be its centres."""
    if check_whole("n_clusters", n_clusters, 1) > available:
        raise ValueError(
            f"n_clusters={n_clusters}, but at most {available} distinct object(s) can be centres: "
            "identical rows count once, and only max_landmarks are charted"
        )
    return int(n_clusters)


def _best_scale(
    affinity: Affinity, u: int, support: str, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the z and the evidence whose centres give the partition of most merit."""
    refine, basis = affinity._settings.departs, basis_for(affinity, u, n_threads)
    reaches, forms = basis.reaches(u), [support]
    if support == "best":  # all objects together would outvote a small cluster that is plain to see
        forms = ["graph"] if basis.has_wide_gap(u) else ["all", "graph"]

    def best_on(z: np.ndarray, charted: np.ndarray) -> _Trial:
        """Read centres off `charted`, and judge them on z, as the partition will use them."""
        trials = []
        for form in forms:
            doubt = log_doubt(affinity, charted, u, form, n_threads)
            labels = group(z, highest_peaks(charted, doubt, u, n_threads), refine)
            trials.append(_Trial(merit(affinity._edges, labels), charted, doubt, labels))
        return max(trials, key=_by_merit)

    scales = (embed(basis, u, reach).z for reach in reaches)
    best = max((best_on(z, z) for z in scales), key=_by_merit)
    if refine and u > 1:
        focused = best_on(best.z, focus(best.z, best.labels))
        if focused.merit >= _MERIT_KEPT * best.merit:
            best = focused
    return best.z, best.doubt
