"""What each command does. It writes its files, and returns the text to print."""

import os
import re
from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from .._api import cluster, predict, update
from .._describe import cluster_frame, compare, markers, p_words
from .._input import Views, check_views
from .._report import LIBRARIES, render
from .._result import Affinity, Clustering, provenance_of
from .._utils import require
from ..io._atomic import check_target, write_files
from ..io._read.dataset import Dataset, read_files
from ..io._saved.archive import load, result_writer
from .annotations import read_known
from .assignments import separator_for, write_assignments, write_clusters, write_markers
from .columns import batch_of, metadata_of, read_columns, roles_of_columns
from .demo import against_truth, wine_views
from .editing import edited
from .fitting import check_flags, fit, load_saved
from .flags import READING, given

Writers = dict[Path, Callable[[BinaryIO], object]]
_FILES = (
    "assignments.csv",
    "chart.png",
    "result.srmvec",
    "clusters.csv",
    "markers.csv",
    "report.html",
)
_OWN_FILE = re.compile(rb'\A\xef\xbb\xbf"cluster","view",|Made by srmvec ')


def _demo(args: Namespace) -> str:
    _prepare([args.output], [], "matplotlib", "sklearn")
    if args.output.suffix.lower() != ".png":
        raise ValueError(f"the chart is a PNG, so its name must end in .png, unlike {args.output}")
    page = args.output.with_suffix(".html")
    skipped = _without_libraries(page)
    _prepare({page} - skipped.keys(), [])
    views, cultivars = wine_views()
    result = cluster(views)
    writers: Writers = {
        args.output: partial(_write_chart, result),
        page: partial(_write_report, result, views, {"cultivar": cultivars}, None, None),
    }
    return f"{result.summary()}\n{against_truth(result, cultivars)}\n{_deliver(writers, skipped)}"


def _cluster(args: Namespace) -> str:
    check_flags(args)
    is_saved = any(path.suffix.lower() == ".srmvec" for path in args.files)
    folder = _folder(args, [] if is_saved else args.files, *given(args, "known").values())
    source: Clustering | Views
    if is_saved:
        source = load_saved(args)
        data, views, n = None, None, len(source.labels)
    else:
        data = read_files(args.files, aside=roles_of_columns(args), **given(args, *READING))
        source = views = _views_of(data, data.views)
        n = len(views.present)
    reading = given(args, "decimal", "encoding", "max_bytes", "missing")
    known = args.known and read_known(args.known, source.ids, n, **reading)
    columns = read_columns(args, data, source.ids, n)
    metadata = _metadata(args, columns, data)
    result = fit(args, source, known, batch_of(args, columns))
    if result is source and _is_among(args.output / "result.srmvec", args.files):
        folder = folder._replace(spared=folder.paths)
    return _write_folder(args, folder, result, data, views, metadata)


def _edit(args: Namespace) -> str:
    if not args.edits:
        raise ValueError("there is nothing to edit: give --rename, --merge or --subdivide")
    folder = _folder(args, [])
    result = load(args.result, **given(args, "max_bytes"))
    metadata = metadata_of(args, read_columns(args, None, result.ids, len(result.labels)))
    result = edited(result, args.edits, args.threads)
    return _write_folder(args, folder, result, None, None, metadata)


def _update(args: Namespace) -> str:
    folder = _folder(args, args.files)
    result = load(args.result, **given(args, "max_bytes"))
    data = read_files(
        args.files, _fitted_columns(result), aside=roles_of_columns(args), **given(args, *READING)
    )
    named = _as_fitted(data.views, args.views, result.affinity)
    views = _views_of(data, {name: view for name, view in named.items() if view is not None})
    columns = read_columns(args, data, views.ids, len(views.present))
    metadata = _metadata(args, columns, data)
    result = update(result, views, batch=batch_of(args, columns), n_threads=args.threads)
    return _write_folder(args, folder, result, data, views, metadata)


def _views_of(data: Dataset, views: dict[str, Any]) -> Views:
    """Give views their files' IDs and texts, which arrays do not carry."""
    texts = {name: column.to_numpy(object, na_value=None) for name, column in data.texts.items()}
    return replace(check_views(views), ids=data.ids, texts=texts)


def _metadata(args: Namespace, columns: Any, data: Dataset | None) -> dict[str, Any]:
    """Return what the report compares with the clusters, and the files' own labels with it."""
    metadata = metadata_of(args, columns)
    if data and data.labels is not None:
        labels = [x if x is None else str(x) for x in data.labels.tolist()]
        metadata.setdefault(args.labels or "labels", labels)
    return metadata


class _Folder(NamedTuple):
    """The files of a result, why some are not written, and which may never be removed."""

    paths: list[Path]
    skipped: dict[Path, str]
    spared: list[Path]


def _folder(args: Namespace, view_files: list[Path], *tables: Path) -> _Folder:
    """Decide what will be written, and refuse it now if it cannot be."""
    *_, listed, marked, page = paths = [args.output / name for name in _FILES]
    inputs = [*view_files, *tables, *given(args, "metadata").values()]
    skipped = {page: "--no-report"} if args.no_report else _without_libraries(page)
    if not view_files:
        skipped[marked] = "markers need the views' files"
    for path in (listed, marked):  # likely names for a view or for known labels
        if _is_among(path, inputs):
            skipped[path] = "it is one of the input files"
    _prepare([path for path in paths if path not in skipped], inputs, "matplotlib", "pandas")
    return _Folder(paths, skipped, inputs)


def _write_folder(
    args: Namespace,
    folder: _Folder,
    result: Clustering,
    data: Dataset | None,
    views: Views | None,
    metadata: dict[str, Any],
) -> str:
    assigned, drawn, kept, listed, marked, page = folder.paths
    writers: Writers = {
        assigned: partial(write_assignments, result),
        drawn: partial(_write_chart, result),
        kept: result_writer(result),
        listed: lambda file: write_clusters(cluster_frame(result), file),
        marked: lambda file: write_markers(markers(result, views), file),
        page: partial(_write_report, result, views, metadata or None, args.survival, args.threads),
    }
    said = f"{result.summary()}\n{_survival(result, metadata, args.survival)}{_roles(data)}"
    return said + _deliver(writers, folder.skipped, folder.spared)


def _predict(args: Namespace) -> str:
    if args.metadata and not args.batch:
        raise ValueError("--metadata only holds the new objects' batches: name them with --batch")
    _prepare([args.output], [args.result, *args.files, *given(args, "metadata").values()], "pandas")
    separator = separator_for(args.output)
    result = load(args.result, **given(args, "max_bytes"))
    data = read_files(
        args.files, _fitted_columns(result), aside=roles_of_columns(args), **given(args, *READING)
    )
    views = _as_fitted(data.views, args.views, result.affinity)
    n = next(iter(data.views.values())).shape[0]
    batch = batch_of(args, read_columns(args, data, data.ids, n))
    partition = predict(result, views, batch=batch, n_threads=args.threads)
    partition = replace(partition, masses=(masses := partition.sparse_masses), ids=data.ids)
    _write({args.output: partial(write_assignments, partition, separator=separator)})
    return f"Placed {masses.shape[0]} object(s)\n{_roles(data)}Wrote {args.output}"


COMMANDS = {
    "demo": _demo,
    "cluster": _cluster,
    "edit": _edit,
    "update": _update,
    "predict": _predict,
}


def _survival(result: Clustering, metadata: dict[str, Any], names: tuple[str, str] | None) -> str:
    """Return a line with the test of survival, if it was asked for."""
    if names is None:
        return ""
    row = compare(result, {name: metadata[name] for name in names}, survival=names).iloc[0]
    if row["test"] is None:
        return "Survival: not tested, for want of events or of two clusters\n"
    return f"Survival: {row['test']}, {p_words(row['p_value'])}\n"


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
    named = [columns for columns in provenance_of(result).columns if columns is not None]
    names = {name for columns in named for name in columns.tolist()}
    return names | {name.partition("=")[0] for name in names}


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


def _prepare(outputs: Iterable[Path], inputs: list[Path], *modules: str) -> None:
    """Refuse, before any work is done, what could not be written after it."""
    for module in modules:
        require(module, "all")
    for path in outputs:
        check_target(path)
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise ValueError(f"{folder} is not a folder that can be written in: choose another -o")
        if _is_among(path, inputs):
            raise ValueError(f"{path} is one of the input files: choose another -o")


def _is_among(path: Path, inputs: Iterable[Path]) -> bool:
    return path.exists() and any(source.exists() and path.samefile(source) for source in inputs)


def _without_libraries(page: Path) -> dict[Path, str]:
    """Say why the report cannot be written, if a library that only it needs is missing."""
    try:
        for name in LIBRARIES:
            require(name, "report")
    except ImportError as error:
        return {page: str(error)}
    return {}


def _deliver(writers: Writers, skipped: dict[Path, str], spared: Iterable[Path] = ()) -> str:
    """Write the files that are not skipped, and remove older ones that are, unless `spared`."""
    written = {path: write for path, write in writers.items() if path not in skipped}
    _write(written)
    lines = []
    for path, why in skipped.items():
        is_stale = _is_ours(path) and not _is_among(path, spared)
        if is_stale:
            path.unlink()
        lines.append(f"Skipped {path}{', and removed that of an earlier run' * is_stale}: {why}")
    return "\n".join([*lines, f"Wrote {', '.join(map(str, written))}"])


def _is_ours(path: Path) -> bool:
    """Whether a file is the markers or the report of some run, and not the user's own."""
    return path.is_file() and _OWN_FILE.search(path.read_bytes()) is not None


def _write(writers: Writers) -> None:
    for path in writers:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_files(writers)


def _write_chart(result: Clustering, file: BinaryIO) -> None:
    from matplotlib.figure import Figure

    from ..plot import chart

    figure = Figure(layout="constrained")  # not pyplot's, which may look for a display
    chart(result, ax=figure.subplots())
    figure.savefig(file, format="png", dpi=150)


def _write_report(
    result: Clustering,
    views: Any,
    metadata: Any,
    survival: Any,
    n_threads: int | None,
    file: BinaryIO,
) -> None:
    file.write(render(result, views, metadata, survival, n_threads))
