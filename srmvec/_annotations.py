"""Match what the user says of the objects, besides their views, to their rows."""

from typing import Any, NamedTuple

import numpy as np

from ._constraints import NO_CONSTRAINTS, Constraints, check_constraints
from ._ensemble import check_count
from ._features import Batches, check_batches
from ._graph import Learned
from ._input import Views
from ._links import Links, check_links
from ._masses import check_centers
from ._paper import require_room
from ._params import COUNTING, Params, options_of
from ._update import Earlier
from ._utils import Message, Option

OF_GRAPH = ("batch", "covariates", "links", "spatial")  # these arguments shape the graph
CONSTRAINTS = ("known", "must_link", "cannot_link")
ARGUMENTS = (*OF_GRAPH, *CONSTRAINTS, "centers")


class Annotations(NamedTuple):
    """The objects' batches, links, constraints and centres, and the clusters an update keeps."""

    batches: Batches | None = None
    constraints: Constraints = NO_CONSTRAINTS
    centers: np.ndarray | None = None
    earlier: Earlier | None = None
    links: Links | None = None

    @property
    def coordinates(self) -> np.ndarray | None:
        """The objects' places in a tissue, if they were given."""
        return self.links.coordinates if self.links else None


def for_views(views: Views, arguments: dict[str, Any]) -> tuple[Params, Annotations]:
    """Check the arguments of a whole fit, so that none is refused after the work is done."""
    n = len(views.present)
    params = Params.of(**_options(arguments))
    n_landmarks = min(n, params.max_landmarks or n)
    constraints = _added(NO_CONSTRAINTS, arguments, n, views.ids, views.indexed)
    given = _matched(arguments, params, np.arange(n), n_landmarks, views.ids, constraints)
    batch, covariates, links, spatial = map(arguments.get, OF_GRAPH)
    batches = check_batches(batch, views.ids, n, covariates, views.indexed)
    return params, given._replace(batches=batches, links=check_links(links, spatial, batch, views))


def for_graph(
    learned: Learned,
    ids: np.ndarray | None,
    arguments: dict[str, Any],
    params: Params,
    constraints: Constraints = NO_CONSTRAINTS,
) -> tuple[Params, Annotations]:
    """Check the arguments of the steps after the graph, and add them to those of an earlier fit."""
    too_late = [name for name in options_of("graph") if name in arguments]
    too_late += [name for name in OF_GRAPH if arguments.get(name) is not None]
    if too_late:
        names = ", ".join(too_late)
        raise ValueError(f"{names} cannot change an affinity that is learned: pass the views")
    params = params.updated(**_options(arguments))
    constraints = _added(constraints, arguments, len(learned.order.positions), ids)
    n_landmarks = learned.features.n_landmarks
    return params, _matched(
        arguments, params, learned.order.positions, n_landmarks, ids, constraints
    )


def check_distinct(
    learned: Learned, ids: np.ndarray | None, params: Params, given: Annotations
) -> None:
    """Check the count and the centres again, now that it is known which rows are identical."""
    if params.n_clusters:
        check_count(params.n_clusters, learned.features.n_landmarks)
    if given.centers is not None:
        check_centers(given.centers, learned.order.positions, ids)


def _options(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in ARGUMENTS}


def _matched(
    arguments: dict[str, Any],
    params: Params,
    positions: np.ndarray,
    n_landmarks: int,
    ids: np.ndarray | None,
    constraints: Constraints,
) -> Annotations:
    """Check the count and the centres. Rows of equal `positions` are identical."""
    n = len(positions)
    count = params.n_clusters and check_count(params.n_clusters, n_landmarks)
    if (centers := arguments.get("centers")) is not None:
        if count:
            raise ValueError("give n_clusters or centers, not both")
        if constraints:
            raise ValueError("give centers, or what is known, not both: a centre can be labelled")
        if idle := [name for name in params.changed() if name in COUNTING and name in arguments]:
            template = "{} has no effect when the centres are given: leave it out"
            raise ValueError(Message(template, Option(idle[0])))
        centers = check_centers(centers, positions, ids)
        count = len(centers)
    if count or isinstance(params.focal_sets, str):
        require_room(n, n_landmarks, count or 1, params)
    return Annotations(constraints=constraints, centers=centers)


def _added(
    earlier: Constraints, arguments: dict[str, Any], n: int, ids: Any, indexed: bool = True
) -> Constraints:
    """Add new constraints to earlier ones. None drops the earlier ones of its kind."""
    known, must_link, cannot_link = map(arguments.get, CONSTRAINTS)
    new = check_constraints(known, must_link, cannot_link, n, ids, indexed=indexed)
    if not earlier:
        return new
    if arguments.keys().isdisjoint(CONSTRAINTS):
        return earlier

    def both(name: str) -> list[Constraints]:
        return [new] if name in arguments and arguments[name] is None else [earlier, new]

    labels = {
        row: own.names[k]
        for own in both("known")
        for row, k in zip(own.rows.tolist(), own.classes, strict=True)
    }
    must = np.vstack([own.must for own in both("must_link")])
    cannot = np.vstack([own.cannot for own in both("cannot_link")])
    return check_constraints(labels, must, cannot, n, None)
