"""Gather what the page shows at each level, and fill in its template."""

import os
import warnings
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from .._describe import Scores, compare, matched_frame, sample_rows, score_views, tsne
from .._result import Clustering, facts_of
from .._runtime import check_type, require, resolve_threads
from . import figures, tables, words

LIBRARIES = ("jinja2", "plotly", "pandas", "sklearn")
# With those of `figures` and `tables`, these limits keep the page under 10 MB.
_MOST_LEVELS = 4
_MOST_MAPPED = 3000
_MOST_PROFILED = 3  # columns of metadata


def report(
    result: Clustering,
    path: str | os.PathLike[str],
    *,
    views: Any = None,
    metadata: Any = None,
    n_threads: int | None = None,
) -> None:
    """Write one HTML file that explains the result, and works offline. Needs the `report` extra.

    The objects are clustered again at up to three other `levels`, for the reader to switch to.

    Parameters
    ----------
    result : Clustering
    path : str or path
        The file to write. One that exists is replaced.
    views : optional
        As for `markers`. Without them, the report has no markers.
    metadata : optional
        As for `compare`.
    n_threads : int, optional
        As for `learn_affinity`.
    """
    from ..io._atomic import check_target, write_files  # `import srmvec` leaves the readers out

    check_type("result", result, Clustering)
    check_target(target := Path(path))
    if not target.absolute().parent.is_dir():
        raise FileNotFoundError(f"there is no folder {target.parent} to write the report in")
    page = render(result, views, metadata, n_threads)
    write_files({target: lambda file: file.write(page)})


def render(result: Clustering, views: Any, metadata: Any, n_threads: int | None) -> bytes:
    """Return the page in UTF-8."""
    jinja, *_ = [require(name, "report") for name in LIBRARIES]
    threads = resolve_threads(n_threads)
    frame = None if metadata is None else matched_frame(result, metadata, "metadata")
    levels = _levels(result, threads)
    scores = [None] * len(levels) if views is None else score_views(levels, views)
    rng = np.random.default_rng(facts_of(result).random_state)
    rows = sample_rows(result, _MOST_MAPPED, rng)
    rows = np.union1d(rows, np.concatenate([level.centers for level in levels]))
    points = tsne(result.embedding[rows], result.n_clusters, rng)

    environment = jinja.Environment(
        loader=jinja.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    page = environment.get_template("page.html").render(
        n_objects=len(result.labels),
        n_mapped=len(rows),
        views=tables.views(result),
        levels=[
            _section(level, result, rows, points, own, frame)
            for level, own in zip(levels, scores, strict=True)
        ],
        version=version("srmvec"),
        style=files(__package__).joinpath("page.css").read_text("utf-8"),
        script=files(__package__).joinpath("page.js").read_text("utf-8"),
        plotly=require("plotly.offline", "report").get_plotlyjs(),
    )
    return page.encode("utf-8", "replace")


def _levels(result: Clustering, n_threads: int) -> list[Clustering]:
    """Return the result, and its best other levels that can honour what is known."""
    levels = [result]
    for count in result.levels:
        if count == result.n_clusters or len(levels) == _MOST_LEVELS:
            continue
        try:
            with warnings.catch_warnings(action="ignore"):  # the page says what to be wary of
                levels.append(result.at(count, n_threads=n_threads, progress=False))
        except ValueError:
            if not facts_of(result).is_guided:
                raise
    return levels


def _section(
    level: Clustering,
    result: Clustering,
    rows: np.ndarray,
    points: np.ndarray,
    scores: list[Scores] | None,
    frame: Any,
) -> dict[str, Any]:
    objects, colors = tables.objects(level), figures.colors(level, rows, points)
    compared, profiles = None, []
    if frame is not None:
        frame = frame.set_axis(_distinct(frame.columns), axis=1)
        compared = compare(level, {name: column.array for name, column in frame.items()})
        for name in compared.dropna().index[:_MOST_PROFILED]:
            profiles.append(figures.profile(level, frame[name]))
    return {
        "count": level.n_clusters,
        "opening": words.opening(level, result, objects),
        "cautions": words.cautions(level, objects, compared),
        "chart": figures.chart(level, colors),
        "tree": figures.tree(level) if level.n_clusters > 1 else None,
        "map": figures.scatter(level, objects, rows, points, colors),
        "clusters": tables.clusters(level, objects, colors),
        "markers": None if scores is None else tables.markers(level, scores),
        "metadata": None if compared is None else tables.metadata(compared),
        "profiles": profiles,
        "n_doubtful": int((objects["size"] != 1).sum()),
        "doubtful": tables.doubtful(level, objects),
    }


def _distinct(columns: Any) -> list[str]:
    names = [str(name) for name in columns]
    return [name if names.count(name) == 1 else f"{name} ({j})" for j, name in enumerate(names)]
