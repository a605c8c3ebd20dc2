"""Read a data set from one file or several, and bring the files into one order of objects."""

import codecs
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import sparse

from .._input import (
    FREE_TEXT,
    GAPS,
    IDS,
    LABELS,
    READ,
    LabelledSparse,
    is_named,
    join_keys,
    locate,
    missing_codes,
    naming,
    notes_on,
    parse_number,
    respell,
    scatter_rows,
)
from .._utils import Message, Option, require
from ._arrays import orient, read_arrays
from ._cells import read_annotated, read_matrix_market, read_obs, read_tenx_hdf5
from ._limits import Budget, plain_name
from ._tables import Contents, Request, as_text, sort_table
from ._text import parquet_parts, read_parquet, read_text, read_workbook

__all__ = [
    "GAPS",
    "LABELS",
    "Dataset",
    "is_named",
    "missing_codes",
    "parse_number",
    "read_files",
    "read_tables",
    "read_views",
]

# A reader of tables gives data frames, which `sort_table` makes sense of. The others give matrices.
_TABLE_READERS = dict.fromkeys([".csv", ".tsv", ".txt", ".tab", ".dat", ".gct"], read_text) | {
    ".xlsx": read_workbook,
    ".parquet": read_parquet,
}
_MATRIX_READERS = dict.fromkeys([".mat", ".npz", ".npy"], read_arrays) | {
    ".h5ad": read_annotated,
    ".h5mu": read_annotated,
    ".h5": read_tenx_hdf5,
    ".mtx": read_matrix_market,
}


class _ByFile(dict[str, dict[str, str]]):
    """Has an entry for each path as it was given, which the file's bare name finds too."""

    def __missing__(self, name: str) -> dict[str, str]:
        found = [path for path in self if Path(path).name == name]
        if len(found) != 1:
            raise KeyError(name)
        return self[found[0]]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Views of the same n objects, as read from files.

    Attributes
    ----------
    views : dict of str to (n, d_s) array, sparse array or DataFrame
        The views by name, with objects in rows. Tables give DataFrames, indexed by `ids`
        if there are any, with a row of NaN for an object that the file lacks.
    ids : (n,) array of str, or None
        The objects' IDs, if the files have any.
    labels : (n,) array, or None
        The known classes, if the files have any. An object without one has None.
    roles : dict of str to dict of str to str
        For each file, what became of each column, variable or line that is not a plain feature.
        Look a file up by its path, or by its name if no other file has that.
    texts : dict of str to Series
        The columns of free text. To have them describe the clusters, pass ``views | texts`` to
        `srmvec.markers` or `srmvec.report`.
    """

    views: dict[str, Any]
    ids: np.ndarray | None
    labels: np.ndarray | None
    roles: dict[str, dict[str, str]] = field(default_factory=dict, kw_only=True)
    texts: dict[str, Any] = field(default_factory=dict, kw_only=True)
    _aside: dict[str, np.ndarray] = field(default_factory=dict, kw_only=True)

    def __repr__(self) -> str:
        views = ", ".join(f"{name!r}: {view.shape}" for name, view in self.views.items())
        extras = "".join(f", {x}" for x in ("ids", "labels") if getattr(self, x) is not None)
        return f"Dataset({{{views}}}{extras})"


def read_views(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    ids: str | Literal[False] | None = None,
    labels: str | Literal[False] | None = None,
    ignore: str | Iterable[str] = (),
    objects_in: Literal["rows", "columns"] | None = None,
    header: bool | None = None,
    decimal: Literal[".", ","] = ".",
    encoding: str = "utf-8-sig",
    max_bytes: int = 4 * 2**30,
    column_groups: Mapping[str, str | Iterable[str]] | None = None,
    use_rep: str | Mapping[str, str] | None = None,
    missing: str | float | Iterable[str | float] = (),
) -> Dataset:
    """Read views, with their IDs and labels, from tables, arrays or single-cell files.

    What the options leave open is worked out from names and shapes. Where that is ambiguous,
    a ValueError names the option that settles it.

    Parameters
    ----------
    paths : path or list of paths
        Text (.csv, .tsv, .txt, .gct, also compressed), .xlsx, .parquet, .mat, .npz, .npy, .mtx,
        .h5ad, .h5mu, or the .h5 files and folders of 10x Genomics. Files are joined on their IDs,
        or else by position.
    ids : str or False, optional
        The column or variable that holds the IDs, or False if none does. The columns of a file
        without a header are called "1", "2", ...
    labels : str or False, optional
        The column, variable, sheet or file (without its suffix) that holds the labels. False says
        that none does, so that whatever looks like labels is read as features.
    ignore : str or list of str, optional
        Columns, variables, sheets, modalities or files to leave out. With objects in columns,
        it may name rows and columns alike.
    objects_in : {"rows", "columns"}, optional
        How the views lie. By default, rows in tables unless their format says otherwise, and
        whichever fits all shapes in arrays.
    header : bool, optional
        Whether text files begin with a row of column names.
    decimal : {".", ","}, default "."
        The decimal mark of text files.
    encoding : str, default "utf-8-sig"
        The encoding of text files. The default reads UTF-8 with or without a byte-order mark.
    max_bytes : int, default 4 GiB
        The most that all files together may hold once decompressed.
    column_groups : dict of str to str or list of str, optional
        Splits a table into views: each view's name, and its columns as names, patterns such as
        "gene_*", or ranges such as "height:weight". The table's other features are left out.
    use_rep : str, or dict of str to str, optional
        The layer or `obsm` entry, or "raw", to read from .h5ad and .h5mu files in place of X:
        one name for every modality that has it, or a name for each modality.
    missing : str, number or list of them, optional
        Further codes for a missing value, such as "n.d." or -999. A word is missing anywhere but
        in IDs, and a number only among features.

    Returns
    -------
    Dataset
        Its `views` can be passed to `srmvec.cluster` as they are.
    """
    return read_files(
        [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)],
        ids=ids,
        labels=labels,
        ignore=ignore,
        objects_in=objects_in,
        header=header,
        decimal=decimal,
        encoding=encoding,
        max_bytes=max_bytes,
        column_groups=column_groups,
        use_rep=use_rep,
        missing=missing,
    )


def read_files(paths: list[Path], features: Iterable[str] = (), /, **options: Any) -> Dataset:
    """Do what `read_views` does, knowing that the columns in `features` are features.

    The further option `aside` has the role of each column that is wanted as it is written.
    """
    if not paths:
        raise ValueError("there are no files to read")
    request = _as_request(features, **options)
    files = [file for path in paths for file in _read(path, request)]
    _check_found(request)
    roles = _ByFile()
    for file in (file for file in files if file.roles):
        roles.setdefault(file.where, {}).update(file.roles)
    files = [file for file in files if file.views or file.columns or file.ids is not None]
    if not any(file.views for file in files):
        raise ValueError(f"{', '.join(map(str, paths))}: no view found, at most labels or IDs")

    _drop_blank_rows(files)
    _name_views(files)
    _orient_arrays(files, request.objects_in)
    ids = _align(files)
    views = {}
    for file in files:
        for name, view in file.views.items():
            views[name] = _without_codes(view, request.codes, file.where)
            if _is_labelled(view):
                views[name].attrs = {READ: notes_on(file.name, file.roles)}
    labels, texts, aside = _merge_columns(files, ids, request)
    return Dataset(views, ids, labels, roles=roles, texts=texts, _aside=aside)


def read_tables(path: Path, **options: Any) -> list[Any]:
    """Return each sheet or `obs` as a DataFrame of text as it is written, with "" for a blank.

    The file must name its columns. The options are those of `read_views`.
    """
    request = replace(_as_request((), **options), header=True, objects_in="rows", as_written=True)
    if (kind := _kind_of(path)) in (".h5ad", ".h5mu"):
        frames = [obs.reset_index(names="") for obs in read_obs(path, request.budget)]
    elif kind in _TABLE_READERS:
        frames = [frame for _, frame in _TABLE_READERS[kind](path, request) if frame is not None]
    else:
        raise ValueError(f"{path}: it must be a table with named columns")
    return [frame.apply(as_text).reset_index(drop=True) for frame in frames]


def _kind_of(path: Path) -> str:
    """Return the suffix that chooses the reader."""
    if path.is_dir():
        return ".parquet" if not any(path.glob("*.mtx*")) and parquet_parts(path) else ".mtx"
    plain = plain_name(path)
    kind = plain.suffix.lower() or (".txt" if plain.name != path.name else "")
    if plain.name == path.name or kind == ".mtx" or _TABLE_READERS.get(kind) is read_text:
        return kind
    return ""


def _read(path: Path, request: Request) -> Iterator[Contents]:
    kind = _kind_of(path)
    if kind not in (".mat", ".npz") and request.ignores(plain_name(path).stem):
        return  # in those two, it names a variable
    if kind in _MATRIX_READERS:
        yield from _MATRIX_READERS[kind](path, request)
    elif kind in _TABLE_READERS:
        for table, frame in _TABLE_READERS[kind](path, request):
            with naming(table.where, table.advice):
                yield table if frame is None else sort_table(frame, table, request)
    else:
        path.stat()  # a folder's name with a typo is a missing file, not a wrong kind of one
        known = ", ".join([*_MATRIX_READERS, *_TABLE_READERS])
        raise ValueError(f"{path}: not a {known} or compressed text file")


def _as_request(
    features: Iterable[str], aside: Mapping[str, str] | None = None, **given: Any
) -> Request:
    options = (read_views.__kwdefaults__ or {}) | given
    _check_options(options)
    groups = {str(view): _as_names(x) for view, x in (options.pop("column_groups") or {}).items()}
    if empty := [view for view, group in groups.items() if not group]:
        raise ValueError(Message("{!r} in {} has no columns", empty[0], Option("column_groups")))
    words, codes = missing_codes(options.pop("missing"), options["decimal"])
    roles = {**(aside or {}), **dict.fromkeys(_as_names(options.pop("ignore")), "ignored")}
    roles |= {options["labels"]: "labels", options["ids"]: IDS}
    return Request(
        given={name: role for name, role in roles.items() if isinstance(name, str)},
        features=frozenset(features).union(*groups.values()),
        gaps=GAPS | words,
        words=words,
        codes=codes,
        column_groups=groups,
        budget=Budget(options.pop("max_bytes")),
        **options,
    )


def _as_names(given: Any) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


def _check_options(options: dict[str, Any]) -> None:
    for name, kind, wanted in [
        ("ids", str, "a name, or False"),
        ("labels", str, "a name, or False"),
        ("header", bool, "True or False"),
        ("column_groups", Mapping, "a dict of views' columns"),
        ("use_rep", str | Mapping, "a name, or a dict of names"),
    ]:
        if not (isinstance(options[name], kind | None) or (kind is str and options[name] is False)):
            raise TypeError(Message("{} must be {}", Option(name, options[name]), wanted))
    for name, choices in [("objects_in", (None, "rows", "columns")), ("decimal", (".", ","))]:
        if options[name] not in choices:
            raise ValueError(
                Message("{} must be {!r} or {!r}", Option(name, options[name]), *choices[-2:])
            )
    try:
        codecs.lookup(options["encoding"])
    except LookupError:
        encoding = Option("encoding", options["encoding"])
        raise ValueError(Message("{} is not a known encoding", encoding)) from None


def _check_found(request: Request) -> None:
    """Refuse an option that named nothing in any file."""
    for name, role in request.given.items():
        option = {IDS: "ids", "labels": "labels", "ignored": "ignore"}.get(role)
        if option and name not in request.found:
            raise ValueError(Message("{} names no column, variable or file", Option(option, name)))
    for patterns in request.column_groups.values():
        for pattern in set(patterns) - request.found:
            template = "{!r} in {} matches no column of features"
            raise ValueError(Message(template, pattern, Option("column_groups")))
    for name in set(_as_names(request.use_rep or ())) - request.found:
        template = "{!r} in {} is no modality, layer or obsm of an .h5ad or .h5mu file"
        raise ValueError(Message(template, name, Option("use_rep")))


def _is_labelled(view: Any) -> bool:
    """Whether a view came from a table, so that it lies the right way and can be reordered."""
    return hasattr(view, "iloc") or isinstance(view, LabelledSparse)


def _drop_blank_rows(files: list[Contents]) -> None:
    """Drop the empty rows that spreadsheets leave in and below tables without IDs.

    An empty row stays where another file has an object, which then lacks this view.
    """
    tables = [file for file in files if file.blank is not None]
    blanks = [np.asarray(file.blank) for file in tables]
    others = [file for file in files if file.blank is None]
    if not tables or not all(_is_labelled(x) for file in others for x in file.views.values()):
        return
    ends = [np.flatnonzero(~blank).max(initial=-1) + 1 for blank in blanks]
    n = max([*ends, *(length for file in others for length in _lengths([file]).values())])
    is_shared = min(map(len, blanks)) >= n
    is_kept = ~np.all([blank[:n] for blank in blanks], axis=0) | bool(others) if is_shared else None
    for file, blank in zip(tables, blanks, strict=True):
        rows = np.flatnonzero(~blank if is_kept is None else is_kept)
        if len(rows) < len(blank):
            file.views = {k: v.iloc[rows].reset_index(drop=True) for k, v in file.views.items()}
            file.columns = {name: cells[rows] for name, cells in file.columns.items()}


def _name_views(files: list[Contents]) -> None:
    """Where several files hold views, name the views after their files."""
    with_views = [file for file in files if file.views]
    places = [file.where for file in with_views]
    if twice := [place for place in places if places.count(place) > 1]:
        raise ValueError(f"{twice[0]}: given twice")
    stems = {file.path: plain_name(file.path).stem for file in with_views}
    stems |= {file.path: file.name for file in with_views if file.part is None}
    n_views = Counter(file.path for file in with_views for _ in file.views)
    names = Counter(name for file in with_views for name in file.views)
    taken: set[str] = set()
    for file in with_views:
        stem = stems[file.path]
        named = {}
        prefix = stem if list(stems.values()).count(stem) == 1 else file.path.as_posix()
        for name, view in file.views.items():
            if file.is_grouped:  # the user chose these names
                name = name if names[name] == 1 else f"{file.part or prefix}.{name}"
            elif len(stems) > 1:
                name = prefix if n_views[file.path] == 1 else f"{prefix}.{name}"
            if name in taken:
                raise ValueError(f"{file.where}: two views would be called {name!r}: rename one")
            taken.add(name)
            named[name] = view
        file.views = named


def _orient_arrays(files: list[Contents], objects_in: str | None) -> None:
    with_arrays = [file for file in files if not all(map(_is_labelled, file.views.values()))]
    arrays = {name: view for file in with_arrays for name, view in file.views.items()}
    # Labels that have IDs are matched by those, and may be fewer.
    counts = _lengths([file for file in files if file.views or file.ids is None], arrays)
    in_rows = {view.shape[0] for view in arrays.values()} | set(counts.values())
    suffixes = {file.path.suffix.lower() for file in with_arrays}
    if objects_in is None and suffixes == {".npy"} and len(in_rows) == 1:
        objects_in = "rows"  # as is NumPy's custom
    arrays = orient(arrays, counts, objects_in)
    for file in with_arrays:
        file.views = {name: arrays[name] for name in file.views}


def _lengths(files: list[Contents], skipped: Iterable[str] = ()) -> dict[str, int]:
    return {
        f"{name!r} in {file.where}": part.shape[0]
        for file in files
        for name, part in {IDS: file.ids, **file.columns, **file.views}.items()
        if part is not None and name not in skipped
    }


def _check_lengths(files: list[Contents]) -> None:
    if len(set((lengths := _lengths(files)).values())) > 1:
        listed = ", ".join(f"{where} has {n}" for where, n in lengths.items())
        template = (
            "the numbers of objects differ ({}): check {} and {}, or give every file IDs ({})"
        )
        raise ValueError(Message(template, listed, *map(Option, ["objects_in", "header", "ids"])))


def _align(files: list[Contents]) -> np.ndarray | None:
    """Put the views and columns of all files in one order, in place, and return its IDs."""
    for file in files:
        _check_lengths([file])
    with_ids = [file for file in files if file.ids is not None]
    if all(file.has_row_numbers for file in with_ids):  # R counts from 1, and pandas from 0
        _check_lengths(files)
        for file in with_ids:
            file.ids = with_ids[0].ids
    if not with_ids:
        return None
    keys = {file.where: np.asarray(file.ids).astype(str).astype(object) for file in with_ids}
    leading = [file for file in with_ids if file.views] or with_ids
    advice = Message(" ({} and {} say where the IDs are)", Option("ids"), Option("objects_in"))
    with naming("the files cannot be joined", advice):
        ids, places = join_keys({file.where: keys[file.where] for file in leading})
        for file in (file for file in with_ids if file not in leading):
            join_keys({"the views": ids, file.where: keys[file.where]})  # for its checks
            places[file.where] = locate(keys[file.where], ids, len(ids))

    by_position = [
        file
        for file in files
        if file.ids is None or not all(map(_is_labelled, file.views.values()))
    ]
    if by_position and leading[0].where in places:
        template = (
            "{}: its rows can only be matched by position, but the files' IDs differ in order or "
            "content: give every view an ID column ({})"
        )
        raise ValueError(Message(template, by_position[0].where, Option("ids")))
    _check_lengths(by_position + leading if by_position else [])
    for file in files:
        rows: Any = places.get(file.where)
        for name, view in file.views.items():
            file.views[name] = _reindexed(view, rows, ids) if _is_labelled(view) else view
        for name, cells in file.columns.items() if rows is not None else ():
            file.columns[name] = scatter_rows(
                cells.astype(object)[rows >= 0], rows[rows >= 0], len(ids)
            )
    return ids


def _reindexed(view: Any, rows: np.ndarray | None, ids: np.ndarray) -> Any:
    index = require("pandas", "io").Index(ids, dtype=object)
    if not isinstance(view, LabelledSparse):
        view.index = index if rows is None else index[rows]
        return view if view.index.equals(index) else view.reindex(index)
    if rows is not None:
        columns = view.columns
        view = LabelledSparse(scatter_rows(view, rows, len(ids)))
        view.columns = columns
        view.absent = np.bincount(rows, minlength=len(ids)) == 0
    view.index = index
    return view


def _without_codes(view: Any, codes: tuple[float, ...], where: str) -> Any:
    """Put NaN for the numbers that stand for a missing value."""
    if not codes:
        return view
    if sparse.issparse(view):
        if 0 in codes:
            template = "{}: it is sparse, so {} would make most of it unknown"
            raise ValueError(Message(template, where, Option("missing", 0)))
        view.data = _without_codes(view.data, codes, where)
        return view
    if hasattr(view, "iloc"):  # a code may be stored in single precision, or be a category
        return view.mask(view.isin([*codes, *np.array(codes, "f4"), *(f"{x:g}" for x in codes)]))
    return np.where(np.isin(view, np.array(codes, np.result_type(view, np.float32))), np.nan, view)


def _merge_columns(
    files: list[Contents], ids: np.ndarray | None, request: Request
) -> tuple[np.ndarray | None, dict[str, Any], dict[str, np.ndarray]]:
    """Return the labels, the free text, and the other columns that were set aside.

    Files may each give a part of one column, but must not contradict each other.
    """
    merged: dict[tuple[str, str], tuple[str, np.ndarray]] = {}
    for file in files:
        for name, cells in file.columns.items():
            role = file.roles.get(name, "labels").replace(IDS, FREE_TEXT)
            gaps = request.words if role == "labels" else request.gaps
            cells = np.array([None if str(x).lower() in gaps else x for x in cells], object)
            cells = _as_labels(cells) if role == "labels" else cells
            key = role, "" if role == "labels" else name
            first, earlier = merged.setdefault(key, (name, cells))
            is_known = np.not_equal(earlier, np.array(None))
            if not (earlier != cells)[is_known & np.not_equal(cells, np.array(None))].any():
                merged[key] = first, np.where(is_known, earlier, cells)
            elif role == FREE_TEXT:
                merged[role, f"{file.name}.{name}"] = name, cells
            else:
                remedy = Message("pass {} or {}", Option("labels", first), Option("labels", name))
                if name == first:
                    remedy = Message("correct them, or pass {}", Option("ignore", name))
                template = "the {} {!r} in {} and {!r} before it differ: {}"
                raise ValueError(Message(template, role, name, file.where, first, remedy))
    labels = merged.pop(("labels", ""), None)
    aside = {name: cells for (role, name), (_, cells) in merged.items() if role != FREE_TEXT}
    texts = {
        name: require("pandas", "io").Series(cells, ids, name=name)
        for (role, name), (_, cells) in merged.items()
        if role == FREE_TEXT
    }
    return None if labels is None else np.array(labels[1].tolist()), texts, aside


def _as_labels(cells: np.ndarray) -> np.ndarray:
    """Return labels in one spelling, and as integers if all are written as such."""
    labels = respell(cells)
    whole = r"(0|-?[1-9]\d*)(\.0+)?|-?\d\.\d+e\+\d+"  # the second as savetxt writes them
    written = {str(label) for label in labels if label is not None}
    if all(re.fullmatch(whole, label) and float(label).is_integer() for label in written):
        labels = [None if label is None else int(float(label)) for label in labels]
    return np.array(labels, dtype=object)
