"""What each command does. It writes its files, and returns the text to print."""

import os
import re
from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._api import cluster, decision_chart, learn_affinity, predict
from .._result import Affinity, Clustering, DecisionChart, fitted_state
from .._runtime import require
from ..io._atomic import check_target, write_files
from ..io._read.dataset import Dataset, read_files
from ..io._saved.archive import load, result_writer
from .assignments import as_cell, write_assignments
from .demo import against_truth, digit_views
from .flags import READING, flag


def _demo(args: Namespace) -> str:
    _prepare([args.output], [], "matplotlib", "sklearn")
    if args.output.suffix.lower() != ".png":
        raise ValueError(f"the chart is a PNG, so its name must end in .png, unlike {args.output}")
    views, digits = digit_views()
    result = cluster(views)
    _write({args.output: partial(_write_chart, result)})
    return f"{result.summary()}\n{against_truth(result, digits)}\nWrote {args.output}"


def _cluster(args: Namespace) -> str:
    thresholds = _given(args, "min_pos", "min_sep")
    if len(_given(args, "n_clusters", "centers")) + bool(thresholds) > 1:
        raise ValueError("give only one of --n-clusters, --centers, and --min-pos with --min-sep")
    paths = [args.output / name for name in ("assignments.csv", "chart.png", "result.srmvec")]
    is_saved = any(path.suffix.lower() == ".srmvec" for path in args.files)
    _prepare(paths, [] if is_saved else args.files, "matplotlib", "pandas")
    data = None if is_saved else read_files(args.files, **_given(args, *READING))
    result = _from_saved(args) if data is None else _from_views(args, data)
    writers = partial(write_assignments, result), partial(_write_chart, result)
    _write(dict(zip(paths, (*writers, result_writer(result)), strict=True)))
    return f"{result.summary()}\n{_roles(data)}Wrote {', '.join(map(str, paths))}"


def _predict(args: Namespace) -> str:
    _prepare([args.output], [args.result, *args.files], "pandas")
    result = load(args.result, **_given(args, "max_bytes"))
    data = read_files(args.files, _fitted_columns(result), **_given(args, *READING))
    views = _as_fitted(data.views, args.views, result.affinity)
    partition = replace(predict(result, views, n_threads=args.threads), ids=data.ids)
    _write({args.output: partial(write_assignments, partition)})
    return f"Placed {len(partition.masses)} object(s)\n{_roles(data)}Wrote {args.output}"


COMMANDS = {"demo": _demo, "cluster": _cluster, "predict": _predict}


def _roles(data: Dataset | None) -> str:
    """Return a line for each file, on what in it was not read as a plain feature."""
    lines = []
    for file, roles in data.roles.items() if data else ():
        named = {
            role: [x for x in roles if roles[x] == role] for role in dict.fromkeys(roles.values())
        }
        parts = [
            f"{', '.join(names[:20])}{f' and {len(names) - 20} more' * (len(names) > 20)} ({role})"
            for role, names in named.items()
        ]
        lines.append(f"In {file}: {'; '.join(parts)}\n")
    return "".join(lines)


def _fitted_columns(result: Clustering) -> set[str]:
    """Return the names of the fitted features, whose role a few new rows might not show."""
    views = fitted_state(result)[0].space.views
    names = {name for view in views if view.columns is not None for name in view.columns.tolist()}
    return names | {name.partition("=")[0] for name in names}


def _from_views(args: Namespace, data: Dataset) -> Clustering:
    rows = _center_rows(args.centers, data.ids)
    affinity = learn_affinity(data.views, n_threads=args.threads, **_given(args, "preset"))
    affinity = replace(affinity, ids=data.ids)  # arrays do not carry their file's IDs
    if thresholds := _given(args, "min_pos", "min_sep"):
        chart = decision_chart(affinity, n_threads=args.threads)
        return _fit(args, affinity, _by_thresholds(chart, thresholds), chart)
    return _fit(args, affinity, rows)


def _from_saved(args: Namespace) -> Clustering:
    if len(args.files) > 1:
        raise ValueError("give a saved result by itself, or use srmvec predict for new objects")
    if idle := [name for name in _given(args, "preset", *READING) if name != "max_bytes"]:
        raise ValueError(f"{flag(idle[0])} cannot change a saved result: give the views' files")
    saved = load(args.files[0], **_given(args, "max_bytes"))
    if thresholds := _given(args, "min_pos", "min_sep"):
        return _fit(args, saved.affinity, _by_thresholds(saved.chart, thresholds), saved.chart)
    if args.n_clusters or args.centers:
        return _fit(args, saved.affinity, _center_rows(args.centers, saved.ids))
    return _fit(args, saved.affinity, saved.centers, saved.chart) if args.focal_sets else saved


def _fit(
    args: Namespace, affinity: Affinity, rows: Any, chart: DecisionChart | None = None
) -> Clustering:
    """Cluster around `rows`. If they were read off a chart, the result keeps that chart."""
    options = _given(args, "n_clusters", "focal_sets")
    result = cluster(affinity, centers=rows, n_threads=args.threads, **options)
    if chart is None:
        return result
    if not np.array_equal(chart.centers, rows):
        chart = replace(chart, centers=result.centers, count_scores={}, clear_gap=None)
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
    texts, rows = np.array([str(name) for name in ids], dtype=object), []
    for name in names:
        found = np.flatnonzero(texts == name)
        if not found.size:
            found = np.flatnonzero([as_cell(text) == name for text in texts])
        if found.size != 1:
            raise ValueError(
                f"--centers takes IDs, such as {texts[0]!r}, and {found.size or 'no'} objects "
                f"have the ID {name!r}"
            )
        rows.append(int(found[0]))
    return rows


def _as_fitted(views: dict[str, Any], names: list[str] | None, fit: Affinity) -> dict[str, Any]:
    """Give the new views the names of the fitted ones."""
    if not fit.view_names:
        raise ValueError("a result from a precomputed matrix has no views to place objects by")
    fitted = list(fit.view_names)
    if names is None:
        names = fitted if len(views) == len(fitted) == 1 else list(views)
    if len(names) != len(views) or len(set(names) & set(fitted)) != len(views):
        raise ValueError(
            f"the files hold the views {list(views)}, and the result has {fitted}: pass --views "
            "with the result's name for each of the first, in order"
        )
    named = dict(zip(names, views.values(), strict=True))
    return {name: named.get(name) for name in fitted}


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _prepare(outputs: Iterable[Path], inputs: list[Path], *modules: str) -> None:
    """Refuse, before any work is done, what could not be written after it."""
    for module in modules:
        require(module, "all")
    for path in outputs:
        check_target(path)
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise ValueError(f"{folder} is not a folder that can be written in: choose another -o")
        if path.exists() and any(path.samefile(source) for source in inputs):
            raise ValueError(f"{path} is one of the input files: choose another -o")


def _write(writers: dict[Path, Callable[[BinaryIO], object]]) -> None:
    for path in writers:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_files(writers)


def _write_chart(result: Clustering, file: BinaryIO) -> None:
    from matplotlib.figure import Figure

    from ..plot import chart

    figure = Figure(layout="constrained")  # not pyplot's, which may look for a display
    chart(result, ax=figure.subplots())
    figure.savefig(file, format="png", dpi=150)
