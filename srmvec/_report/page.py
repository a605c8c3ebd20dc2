"""Gather what the page shows at each level, and fill in its template."""

import os
import warnings
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from .._describe import describing_views, matched_frame, score_views, texts_of, without_own_columns
from .._result import Clustering, provenance_of
from .._utils import check_type, require, resolve_threads, single_blas
from . import figures, heatmap, maps, tables, words
from .level import Level, level_of

LIBRARIES = ("jinja2", "plotly", "pandas")
_MOST_LEVELS = 4
# Each other level is a fit of its own, so a large result has fewer of them.
_MOST_REFITTED = 10_000  # objects, over all the other levels; but there is always room for one


def report(
    result: Clustering,
    path: str | os.PathLike[str],
    *,
    views: Any = None,
    metadata: Any = None,
    survival: tuple[Any, Any] | None = None,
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
        As for `markers`. Without them, the report has no markers, text or heat map.
    metadata, survival : optional
        As for `compare`. Columns that srmvec itself wrote are left out.
    n_threads : int, optional
        As for `learn_affinity`.
    """
    from ..io._atomic import check_target, write_files  # `import srmvec` leaves the readers out

    check_type("result", result, Clustering)
    check_target(target := Path(path))
    if not target.absolute().parent.is_dir():
        raise FileNotFoundError(f"there is no folder {target.parent} to write the report in")
    page = render(result, views, metadata, survival, n_threads)
    write_files({target: lambda file: file.write(page)})


def render(
    result: Clustering, views: Any, metadata: Any, survival: Any, n_threads: int | None
) -> bytes:
    """Return the page in UTF-8."""
    jinja, *_ = [require(name, "report") for name in LIBRARIES]
    levels = _levels(result, views, metadata, survival, resolve_threads(n_threads))
    with single_blas():
        rows, shared_map = maps.shared_map(levels)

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
        map=shared_map,
        views=tables.views(result),
        levels=[_section(level, result, rows) for level in levels],
        version=version("srmvec"),
        style=files(__package__).joinpath("page.css").read_text("utf-8"),
        script=files(__package__).joinpath("page.js").read_text("utf-8"),
        plotly=require("plotly.offline", "report").get_plotlyjs(),
    )
    return page.encode("utf-8", "replace")


def _levels(
    result: Clustering, views: Any, metadata: Any, survival: Any, n_threads: int
) -> list[Level]:
    """Describe the result, and then its other levels."""
    if survival is not None and metadata is None:
        raise ValueError("survival names two columns of the metadata: pass metadata too")
    frame = None
    if metadata is not None:
        frame = without_own_columns(matched_frame(result, metadata, "metadata"))
    given = None if views is None else describing_views(views)
    texts = {} if given is None else texts_of(result, given)
    results = [result, *_other_levels(result, n_threads)]
    scores = [[] for _ in results] if given is None else score_views(results, given)
    return [
        level_of(each, own, texts, frame, survival)
        for each, own in zip(results, scores, strict=True)
    ]


def _other_levels(result: Clustering, n_threads: int) -> list[Clustering]:
    """Return the result's best other levels that can honour what is known."""
    room = np.clip(_MOST_REFITTED // len(result.labels), 1, _MOST_LEVELS - 1)
    levels: list[Clustering] = []
    for count in result.levels:
        if count == result.n_clusters or len(levels) == room:
            continue
        try:
            with warnings.catch_warnings(action="ignore"):  # the page says what is wrong
                levels.append(result.at(count, n_threads=n_threads, progress=False))
        except ValueError:
            if not provenance_of(result).is_constrained:
                raise
    return levels


def _section(level: Level, result: Clustering, rows: np.ndarray) -> dict[str, Any]:
    is_result = level.result is result
    return {
        "count": level.result.n_clusters,
        "finding": words.finding(level, result),
        "details": words.details(level),
        "cautions": words.cautions(level, is_result),
        "clusters": tables.clusters(level, is_result),
        "map": maps.level_map(level, rows),
        "heatmap": heatmap.heatmap(level),
        "survival": figures.survival(level),
        "at_risk": tables.numbers_at_risk(level),
        "survival_test": words.survival_sentence(level),
        "metadata": tables.metadata(level),
        "profiles": figures.profiles(level),
        "n_doubtful": int((level.objects["size"] != 1).sum()),
        "doubtful": tables.doubtful(level),
        "chart": figures.chart(level),
        "chart_note": words.chart_note(level),
        "tree": figures.tree(level) if level.result.n_clusters > 1 else None,
        "methods": words.methods(level, result),
    }
