"""Write a command's files. The tables are CSV that a spreadsheet shows as it is."""

import csv
import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from .. import __version__
from .._describe import abundance, cluster_frame, compare, cox_table, markers
from .._report import LIBRARIES, write_report
from .._report import Study as Analyses
from .._result import Clustering
from .._utils import require
from .._wording import p_words
from ..io._atomic import check_target, write_files
from ..io._saved.archive import result_writer
from .flags import Arguments, as_cell
from .inputs import Study, cluster_named, object_names

_OTHER_FORMATS = re.compile(
    r"\.(xls[xmb]?|ods|parquet|feather|arrow|h5|hdf5|h5ad|h5mu|zarr|loom|mtx|gct|mat|np[yz]|pkl|rds"
    r"|srmvec|jsonl?|xml|html?|png|pdf|gz|bz2|xz|zip|zst)"
)
# What tells our tables, charts and reports from a user's own files of the same names.
_OWN_FILE = re.compile(rb'\A\xef\xbb\xbf"cluster",|Made by srmvec ')
_NEED_MORE = ("markers.csv", "abundance.csv", "hazard_ratios.csv")  # than a saved result holds
_FILES = (
    "assignments.csv",
    "chart.png",
    "result.srmvec",
    "clusters.csv",
    *_NEED_MORE,
    "report.html",
)
# Excel needs the byte-order mark to read UTF-8.
_CSV = {"index": False, "quoting": csv.QUOTE_NONNUMERIC, "encoding": "utf-8-sig"}
_NEEDS = {".png": (["matplotlib"], "plot"), ".html": (LIBRARIES, "report")}


def check_outputs(args: Arguments) -> None:
    """Refuse, before any work is done, to write where that cannot succeed."""
    if args.survival:
        require("statsmodels", "report")
    has_folder = args.command not in ("demo", "predict")
    paths = [args.output / name for name in _FILES] if has_folder else [args.output]
    if _is_among(paths[0], args.inputs):
        raise ValueError(f"{paths[0]} is one of the input files: choose another -o")
    for path in paths:
        if not _is_among(path, args.inputs):
            check_target(path)
    folder = next(parent for parent in paths[0].absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"{folder} is not a folder that can be written in: choose another -o")


def write_outputs(args: Arguments, writers: dict[Path, Any]) -> str:
    """Write files, and return what to say of them.

    Text in place of a writer says why a file is skipped, and is empty if nobody asked for it. An
    earlier run's copy of such a file is removed.
    """
    skipped = {
        path: why for path, write in writers.items() if (why := _obstacle(args, path, write))
    }
    written = {path: write for path, write in writers.items() if write and path not in skipped}
    next(iter(writers)).parent.mkdir(parents=True, exist_ok=True)
    write_files(written)
    lines = [f"Skipped {path}: {why}" for path, why in skipped.items()]
    for path in writers:
        if path not in written and _is_own(args, path):
            path.unlink()
            lines.append(f"Removed {path}, which was of an earlier run")
    return "\n".join([*lines, f"Wrote {', '.join(map(str, written))}"])


def write_folder(args: Arguments, result: Clustering, study: Study) -> str:
    """Write a result's files, and return its summary with what became of them."""
    views, metadata, _, notes, saved = study
    reference = args.reference and cluster_named(result, args.reference)
    analyses = Analyses(args.survival, args.sample, args.condition, args.adjust_for, reference)
    clusters = cluster_frame(result)
    clusters.insert(4, "stability", result.stability.round(3))
    writers: dict[str, Any] = dict.fromkeys(_FILES, "") | {
        "assignments.csv": partial(write_table, assignments(result)),
        "chart.png": partial(write_chart, result),
        "result.srmvec": result_writer(result),
        "clusters.csv": partial(write_table, clusters),
        "markers.csv": "markers need the views' files",
        "report.html": partial(
            write_report, result, views, metadata or None, analyses, args.threads
        ),
    }
    if args.report is False:
        writers["report.html"] = "--no-report"

    is_in_place = not views and _is_among(args.result, [args.output / "result.srmvec"])
    if is_in_place and np.array_equal(saved.labels, result.labels):
        # The folder's tables still hold.
        for name in _NEED_MORE:
            if _is_own(args, args.output / name):
                writers[name] = partial(_write_renamed, args.output / name, result.cluster_names)

    lines = [result.summary()]
    if views:
        table = markers(result, views, **args.given("min_fraction"))
        writers["markers.csv"] = partial(write_table, table)
    if args.condition:
        table = abundance(result, metadata, **args.given("sample", "condition", "adjust_for"))
        writers["abundance.csv"] = partial(write_table, table.reset_index())
    if args.survival:
        columns = {name: metadata[name] for name in (*args.survival, args.sample) if name}
        row = compare(result, columns, **args.given("survival", "sample")).iloc[0]
        finding = row.test and f"{row.test}, {p_words(row.p_value)}"
        lines.append(f"Survival: {finding or 'not tested, for want of events or of two clusters'}")
        try:
            table = cox_table(
                result, metadata, args.survival, args.adjust_for, reference, args.sample
            )
            writers["hazard_ratios.csv"] = partial(write_table, table.reset_index())
        except ValueError as error:  # the fit is still kept
            writers["hazard_ratios.csv"] = str(error)
    by_path = {args.output / name: write for name, write in writers.items()}
    return "\n".join([*lines, *notes, write_outputs(args, by_path)])


def _is_among(path: Path, others: list[Path]) -> bool:
    """Say whether a path leads to the same file as one of the others."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def _obstacle(args: Arguments, path: Path, write: Any) -> str:
    """Say why a file is skipped, or else nothing."""
    if isinstance(write, str):
        return write
    if _is_among(path, args.inputs):  # markers.csv is a likely name for a view
        return "it is one of the input files"
    modules, extra = _NEEDS.get(path.suffix, ((), ""))
    try:
        for module in modules:
            require(module, extra)
    except ImportError as error:
        return str(error)
    return ""


def _is_own(args: Arguments, path: Path) -> bool:
    """Say whether an earlier run wrote this file, and this one does not read it."""
    is_spare = path.is_file() and not _is_among(path, args.inputs)
    return is_spare and bool(_OWN_FILE.search(path.read_bytes()))


def separator_for(path: Path) -> str:
    """Return the separator that a file's name promises, or refuse the name of another format."""
    suffix = path.suffix.lower()
    if _OTHER_FORMATS.fullmatch(suffix):
        raise ValueError(f"assignments are plain text: end the name in .csv or .tsv, unlike {path}")
    return "\t" if suffix in (".tsv", ".tab") else ","


def assignments(source: Any) -> Any:
    """Return the table of a Clustering or a CredalPartition, with the IDs or the rows first."""
    frame = source.to_frame().round(6)
    if source.ids is None:
        return frame.reset_index(names="row")
    return frame.set_axis(object_names(source)).reset_index()


def write_table(table: Any, file: BinaryIO, separator: str = ",") -> None:
    """Write a DataFrame without its index, and keep its text from being run as formulas."""
    frame = table.rename(columns=as_cell)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        spell = _as_set if name in ("decision", "no_valley_to") else as_cell
        frame[name] = frame[name].astype(object).map(spell, na_action="ignore")
    frame.to_csv(file, sep=separator, **_CSV)


def _write_renamed(path: Path, names: np.ndarray, file: BinaryIO) -> None:
    """Copy an earlier table of the same clusters, with the names that they have now."""
    as_written = {"keep_default_na": False, "na_values": [""], "float_precision": "round_trip"}
    table = pd.read_csv(path, dtype={"view": str, "feature": str}, **as_written)
    cells = [None if name is None else as_cell(name) for name in names]
    table.assign(name=[cells[k] for k in table["cluster"]]).to_csv(file, **_CSV)


def _as_set(clusters: Sequence[int]) -> str:
    # Without braces, "1, 2" is a number or a date in some locales, and "(1,)" is an amount owed.
    return f"{{{', '.join(map(str, clusters))}}}"


def write_chart(result: Clustering, file: BinaryIO) -> None:
    """Draw the Sep-Pos chart as a PNG."""
    from matplotlib.figure import Figure

    from ..plot import chart

    figure = Figure(layout="constrained")  # not pyplot's, which may look for a display
    chart(result, ax=figure.subplots())
    made_by = {"Comment": f"Made by srmvec {__version__}"}
    figure.savefig(file, format="png", dpi=150, metadata=made_by)
