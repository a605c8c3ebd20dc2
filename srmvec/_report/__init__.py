"""A result as one HTML page that works offline. Its script draws the figures from plain data."""

import os
import warnings
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from .._describe import (
    STABLE,
    describing_views,
    labelled,
    matched_frame,
    p_words,
    score_views,
    texts_of,
)
from .._result import Clustering, provenance_of
from .._utils import check_type, require, resolve_threads
from . import words
from .level import Level, Study, shared_map

__all__ = ["LIBRARIES", "render", "report"]

LIBRARIES = ("jinja2", "plotly", "pandas")
_MOST_LEVELS = 4
# Each other level is a fit of its own, so a large result has fewer of them.
_MOST_REFITTED = 10_000  # objects, over all the other levels; but there is always room for one
_OWN_COLUMNS = {
    "label",
    "decision",
    "mass",
    "ignorance",
    "margin",
    "answer",
    "is_center",
    "probability",
    "second",
    "second_probability",
    "novelty",
}


def report(
    result: Clustering,
    path: str | os.PathLike[str],
    *,
    views: Any = None,
    metadata: Any = None,
    survival: tuple[Any, Any] | None = None,
    sample: Any = None,
    condition: Any = None,
    adjust_for: Any = (),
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
    metadata, survival, sample : optional
        As for `compare`. Columns that srmvec itself wrote are left out. With `survival`, the report
        has the curves and the `hazard_ratios`.
    condition : name, optional
        With `sample`, the report has the `abundance` of the clusters in each condition.
    adjust_for : name or list of names, optional
        The columns that the hazard ratios and the abundance are adjusted for.
    n_threads : int, optional
        As for `learn_affinity`.
    """
    from ..io._atomic import check_target, write_files  # `import srmvec` leaves the readers out

    check_type("result", result, Clustering)
    check_target(target := Path(path))
    if not target.absolute().parent.is_dir():
        raise FileNotFoundError(f"there is no folder {target.parent} to write the report in")
    page = render(result, views, metadata, survival, n_threads, sample, condition, adjust_for)
    write_files({target: lambda file: file.write(page)})


def render(
    result: Clustering,
    views: Any,
    metadata: Any,
    survival: Any,
    n_threads: int | None,
    sample: Any = None,
    condition: Any = None,
    adjust_for: Any = (),
) -> bytes:
    """Return the page in UTF-8."""
    jinja, *_ = [require(name, "report") for name in LIBRARIES]
    objects = labelled(result)
    frame = None
    if metadata is not None:
        frame = _without_own_columns(matched_frame(objects, metadata, "metadata"))
    study = Study.checked(frame, survival, sample, condition, adjust_for)
    given = None if views is None else describing_views(views)
    texts = {} if given is None else texts_of(objects, given)
    results = [result, *_other_levels(result, resolve_threads(n_threads))]
    scores: list[Any] = [[]] * len(results)
    if given is not None:
        scores = score_views([labelled(each) for each in results], given)
    levels = [
        Level(each, result, own, texts, study) for each, own in zip(results, scores, strict=True)
    ]
    rows, points = shared_map(levels)

    environment = jinja.Environment(
        loader=jinja.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {
        "plain": _plain,
        "brief": words.brief,
        "listed": words.listed,
        "p_words": p_words,
    }
    page = environment.get_template("page.html").render(
        result=result,
        reasons=provenance_of(result).reasons,
        levels=levels,
        mapped=rows,
        points=points,
        words=words,
        stable=STABLE,
        version=version("srmvec"),
        style=files(__package__).joinpath("page.css").read_text("utf-8"),
        script=files(__package__).joinpath("page.js").read_text("utf-8"),
        plotly=require("plotly.offline", "report").get_plotlyjs(),
    )
    return page.encode("utf-8", "replace")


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


def _without_own_columns(frame: Any) -> Any:
    """Drop what `tl.cluster` or `to_frame` wrote, which goes with the clusters by construction."""
    names = [str(name) for name in frame.columns]
    keys = [name for name in names if {f"{name}_ignorance", f"{name}_margin"} <= set(names)]
    own = {"srmvec", *keys}
    own |= {f"{key}_{column}" for key in own for column in _OWN_COLUMNS}
    if {"decision", "ignorance", "margin"} <= set(names):
        own |= _OWN_COLUMNS
    return frame.loc[:, [name not in own for name in names]]


def _plain(value: Any) -> Any:
    """Turn records and arrays into what JSON holds, with five figures to a number."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return float(f"{value:.5g}") if np.isfinite(value) else None
    value = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(value, dict):
        return {key: _plain(own) for key, own in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
