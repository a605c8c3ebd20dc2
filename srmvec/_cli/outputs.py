"""Write a command's files. The tables are CSV that a spreadsheet shows as it is."""

import csv
import os
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .. import __version__
from .._describe import abundance, cluster_frame, compare, hazard_ratios, markers, p_words
from .._report import LIBRARIES, render
from .._result import Clustering
from .._utils import require
from ..io import load
from ..io._atomic import check_target, write_files
from ..io._saved.archive import result_writer
from .flags import Arguments, as_cell
from .inputs import Study, cluster_named, table_files

Writer = Callable[[BinaryIO], object]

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


class Outputs:
    """The files of one command. What cannot be written is refused now, before any work is done.

    `skipped` says why some will not be written, or has no words for one that nobody asked for. A
    picture or a page whose libraries are not installed is added to it.
    """

    def __init__(self, paths: Iterable[Path], inputs: list[Path], skipped: dict[Path, str]) -> None:
        require("pandas", "io")
        self.inputs = inputs
        self.skipped = skipped
        for path in paths:
            if path not in skipped and (why := _missing_library(path)):
                skipped[path] = why
            if path not in skipped:
                _check_writable(path, inputs)

    def write(self, writers: dict[Path, Writer], still_true: Collection[Path] = ()) -> str:
        """Write the files that are not skipped, and return what to say of them.

        An earlier run's copy of a skipped file is removed, unless it is `still_true`.
        """
        written = {path: write for path, write in writers.items() if path not in self.skipped}
        for path in written:
            path.parent.mkdir(parents=True, exist_ok=True)
        write_files(written)
        lines = []
        for path, why in self.skipped.items():
            fate = ""
            if self.holds_own(path) and path in still_true:
                fate = ", and kept that of an earlier run"
            elif self.holds_own(path):
                path.unlink()
                fate = ", and removed that of an earlier run"
            if fate or why:
                lines.append(f"Skipped {path}{fate}: {why or 'it was not asked for'}")
        return "\n".join([*lines, f"Wrote {', '.join(map(str, written))}"])

    def holds_own(self, path: Path) -> bool:
        """Say whether an earlier run wrote this file, and this one does not read it."""
        is_spare = path.is_file() and not _is_among(path, self.inputs)
        return is_spare and _OWN_FILE.search(path.read_bytes()) is not None


class Folder(Outputs):
    """The folder of a result."""

    def __init__(self, args: Arguments, view_files: list[Path]) -> None:
        self.args = args
        self.earlier: Clustering | None = None
        self.paths = {name: args.output / name for name in _FILES}
        inputs = [*view_files, *table_files(args)]
        skipped = {}
        if not args.condition:
            skipped["abundance.csv"] = ""
        if not args.survival:
            skipped["hazard_ratios.csv"] = ""
        if args.no_report:
            skipped["report.html"] = "--no-report"
        if not view_files:
            skipped["markers.csv"] = "markers need the views' files"
        for name in "clusters.csv", "markers.csv":  # likely names for a view or for known labels
            if _is_among(self.paths[name], inputs):
                skipped[name] = "it is one of the input files"
        super().__init__(
            self.paths.values(), inputs, {self.paths[name]: why for name, why in skipped.items()}
        )

    def load(self, path: Path) -> Clustering:
        """Load a result, and note whether it is the one that the folder's files describe."""
        result = load(path, **self.args.given("max_bytes"))
        if _is_among(path, [self.paths["result.srmvec"]]):
            self.earlier = result
        return result

    def write_result(self, result: Clustering, study: Study) -> str:
        """Write the files, and return the summary with what became of them."""
        args = self.args
        metadata = study.metadata
        design = args.given("sample", "condition", "adjust_for")
        described = result, study.views, metadata or None, args.survival, args.threads
        filters = args.given("min_fraction")
        writers: dict[str, Writer] = {
            "assignments.csv": partial(write_table, assignments(result)),
            "chart.png": partial(write_chart, result),
            "result.srmvec": result_writer(result),
            "clusters.csv": partial(write_table, cluster_frame(result).round(3)),
            "markers.csv": lambda file: write_table(markers(result, study.views, **filters), file),
            "report.html": lambda file: file.write(render(*described, **design)),
        }
        lines = [result.summary()]
        if args.condition:
            table = abundance(result, metadata, **design).reset_index()
            writers["abundance.csv"] = partial(write_table, table)
        if args.survival:
            lines.append(_survival(result, metadata, args))
            options = args.given("survival", "adjust_for")
            reference = args.reference and cluster_named(result, args.reference)
            try:
                with warnings.catch_warnings(action="ignore"):  # the table has a note on each
                    table = hazard_ratios(result, metadata, **options, reference=reference)
                writers["hazard_ratios.csv"] = partial(write_table, table.reset_index())
            except (ValueError, ImportError) as error:  # as with one cluster; the fit is still kept
                self.skipped[self.paths["hazard_ratios.csv"]] = str(error)
        still_true = self._still_true(result)
        for name in _NEED_MORE:
            path = self.paths[name]
            if path in still_true and path in self.skipped and self.holds_own(path):
                del self.skipped[path]
                writers[name] = partial(_write_renamed, path, result.cluster_names)
        by_path = {self.paths[name]: write for name, write in writers.items()}
        return "\n".join([*lines, *study.notes, self.write(by_path, still_true)])

    def _still_true(self, result: Clustering) -> list[Path]:
        """List the earlier files that describe this result too, once tables have its names."""
        earlier = self.earlier
        if earlier is None or not np.array_equal(earlier.labels, result.labels):
            return []
        names = zip(earlier.cluster_names, result.cluster_names, strict=True)
        keeps_names = all(old is None or old == new for old, new in names)
        if keeps_names and np.array_equal(earlier.partition.margin, result.partition.margin):
            return list(self.paths.values())
        return [self.paths[name] for name in _NEED_MORE]


def _survival(result: Clustering, metadata: dict[str, Any], args: Arguments) -> str:
    columns = {name: metadata[name] for name in (*args.survival, args.sample) if name}
    row = compare(result, columns, **args.given("survival", "sample")).iloc[0]
    if row["test"] is None:
        return "Survival: not tested, for want of events or of two clusters"
    return f"Survival: {row['test']}, {p_words(row['p_value'])}"


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    """Say whether a path leads to the same file as one of the others."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def _missing_library(path: Path) -> str | None:
    modules, extra = _NEEDS.get(path.suffix, ((), ""))
    try:
        for module in modules:
            require(module, extra)
    except ImportError as error:
        return str(error)
    return None


def _check_writable(path: Path, inputs: list[Path]) -> None:
    check_target(path)
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"{folder} is not a folder that can be written in: choose another -o")
    if _is_among(path, inputs):
        raise ValueError(f"{path} is one of the input files: choose another -o")


def separator_for(path: Path) -> str:
    """Return the separator that a file's name promises, or refuse the name of another format."""
    suffix = path.suffix.lower()
    if _OTHER_FORMATS.fullmatch(suffix):
        raise ValueError(f"assignments are plain text: end the name in .csv or .tsv, unlike {path}")
    return "\t" if suffix in (".tsv", ".tab") else ","


def assignments(source: Any) -> Any:
    """Return the table of a Clustering or a CredalPartition, with the IDs or the rows first."""
    frame = source.to_frame().round(6).reset_index(drop=True)
    if source.ids is None:
        frame.insert(0, "row", frame.index)
    else:
        frame.insert(0, "id", list(map(str, source.ids)))
    return frame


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
    table = require("pandas", "io").read_csv(
        path, dtype={"view": str, "feature": str}, **as_written
    )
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
