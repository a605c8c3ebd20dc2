"""Turn the flags of `srmvec cluster` into a Clustering, from views or from a saved result."""

import re
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from .._api import cluster, decision_chart, learn_affinity
from .._input import Views
from .._result import Affinity, Clustering, DecisionChart, provenance_of
from ..io._saved.archive import load
from .assignments import rows_named
from .flags import LEARNING, READING, flag, given


def check_flags(args: Namespace) -> None:
    """Refuse flags that contradict each other."""
    thresholds = given(args, "min_pos", "min_sep")
    if len(given(args, "n_clusters", "level", "centers")) + bool(thresholds) > 1:
        raise ValueError(
            "give only one of --n-clusters, --level, --centers, and --min-pos with --min-sep"
        )
    if args.min_cluster_size and (given(args, "n_clusters", "centers") or thresholds):
        raise ValueError("--min-cluster-size helps to find the number of clusters, which was given")
    if args.metadata and args.no_report and not (args.batch or args.survival):
        raise ValueError("--metadata is for the report, --batch or --survival: drop --no-report")
    if args.known and (args.centers or thresholds):
        raise ValueError("--known chooses the centres: drop --centers, --min-pos and --min-sep")


def load_saved(args: Namespace) -> Clustering:
    """Load the saved result, unless a flag would have no effect on it."""
    if len(args.files) > 1:
        raise ValueError("give a saved result by itself, or use srmvec predict for new objects")
    in_use = ["max_bytes", *["decimal", "encoding", "missing"] * bool(args.known or args.metadata)]
    if idle := [name for name in given(args, "batch", *LEARNING, *READING) if name not in in_use]:
        raise ValueError(f"{flag(idle[0])} cannot change a saved result: give the views' files")
    return load(args.files[0], **given(args, "max_bytes"))


def fit(
    args: Namespace, source: Clustering | Views, known: list[Any] | None, batch: Any
) -> Clustering:
    """Cluster as the flags ask. `known` has a label, or None, for each object."""
    options = given(args, "focal_sets") | {"n_threads": args.threads}
    if args.centers or given(args, "min_pos", "min_sep"):
        return _at_chosen_centers(args, source, batch, options)
    if isinstance(source, Views):
        options_of_views = given(args, "n_clusters", "min_cluster_size", *LEARNING)
        result = cluster(source, batch=batch, known=known, **options_of_views, **options)
    elif known:
        count = given(args, "n_clusters", "min_cluster_size")
        result = cluster(source.affinity, known=known, **count, **options)
    elif args.min_cluster_size:
        result = source.at(None, min_cluster_size=args.min_cluster_size, **options)
    elif args.n_clusters:
        result = source.at(args.n_clusters, **options)
    elif args.level or not args.focal_sets:
        result = source
    elif provenance_of(source).is_constrained:  # given centres would drop what is known
        result = replace(source.at(source.n_clusters, **options), chart=source.chart)
    else:
        result = _fit(source.affinity, source.centers, source.chart, options)
    if not args.level:
        return result
    if args.level > len(levels := result.levels):
        counts = ", ".join(map(str, levels))
        raise ValueError(f"--level {args.level}, but there are {len(levels)} level(s): {counts}")
    is_done = result is not source and levels[args.level - 1] == result.n_clusters
    return result if is_done else result.at(levels[args.level - 1], **options)


def _at_chosen_centers(
    args: Namespace, source: Clustering | Views, batch: Any, options: dict[str, Any]
) -> Clustering:
    rows = _center_rows(args.centers, source.ids)
    if isinstance(source, Views):
        affinity = learn_affinity(
            source, batch=batch, n_threads=args.threads, **given(args, *LEARNING)
        )
    else:
        affinity = source.affinity
    if rows is not None:
        return cluster(affinity, centers=rows, **options)
    if isinstance(source, Views):
        chart = decision_chart(affinity, n_threads=args.threads)
    else:
        chart = source.chart
    return _fit(affinity, _by_thresholds(chart, given(args, "min_pos", "min_sep")), chart, options)


def _fit(
    affinity: Affinity, rows: np.ndarray, chart: DecisionChart, options: dict[str, Any]
) -> Clustering:
    """Cluster around rows that were read off a chart, and keep that chart."""
    result = cluster(affinity, centers=rows, **options)
    if not np.array_equal(chart.centers, rows):
        # What is said of the count must be of the new count.
        chart = replace(result.chart, pos=chart.pos, sep=chart.sep, ranking=chart.ranking)
    return replace(result, chart=chart)


def _by_thresholds(chart: DecisionChart, thresholds: dict[str, Any]) -> np.ndarray:
    return chart.select(**{"min_pos": 0, "min_sep": 0, **thresholds})


def _center_rows(names: list[str] | None, ids: np.ndarray | None) -> list[int] | None:
    """Find the objects that are so named in the first column of the assignments."""
    if names is None:
        return None
    if ids is None:
        if wrong := [name for name in names if not re.fullmatch("[0-9]{1,18}", name)]:
            raise ValueError(
                f"these objects have no IDs, so --centers takes rows: not {wrong[0]!r}"
            )
        return [int(name) for name in names]
    rows = rows_named(names, ids)
    if (rows < 0).any():
        raise ValueError(
            f"--centers takes IDs, such as {str(ids[0])!r}, and no objects have the ID "
            f"{names[rows.argmin()]!r}"
        )
    return rows.tolist()
