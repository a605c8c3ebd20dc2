"""Read a data set from one file or several, and bring the files into one order of objects."""

import os
import re
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from .._input import (
    FREE_TEXT,
    GAPS,
    IDS,
    READ,
    Roles,
    as_text,
    join_keys,
    locate,
    missing_codes,
    naming,
    notes_on,
    respell,
    unsettled,
)
from .._utils import Message, Option, check_choice, check_type
from ._arrays import read_arrays
from ._cells import read_annotated, read_matrix_market, read_tenx_hdf5
from ._limits import Budget, plain_name
from ._tables import Contents, Request
from ._text import parquet_parts, read_parquet, read_text, read_workbook

_READERS = {
    **dict.fromkeys([".mat", ".npz", ".npy"], read_arrays),
    **dict.fromkeys([".h5ad", ".h5mu"], read_annotated),
    **dict.fromkeys([".csv", ".tsv", ".txt", ".tab", ".dat", ".gct"], read_text),
    ".xlsx": read_workbook,
    ".parquet": read_parquet,
    ".h5": read_tenx_hdf5,
    ".mtx": read_matrix_market,
}
_KINDS: dict[str, list[type]] = {
    "ids": [str],
    "labels": [str],
    "header": [bool],
    "column_groups": [Mapping],
    "use_rep": [str, Mapping],
}


class _ByFile(dict[str, Roles]):
    """Has an entry for each path as it was given, which the file's bare name finds too."""

    def __missing__(self, name: str) -> Roles:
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
    return read_files(**locals())


def read_files(paths: Any, features: Iterable[str] = (), **options: Any) -> Dataset:
    """Do what `read_views` does, knowing that the columns in `features` are features.

    The further option `aside` has the role of each column that is wanted as it is written.
    """
    paths = list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))
    if not paths:
        raise ValueError("there are no files to read")
    request = _as_request(features, **options)
    files = [file for path in paths for file in _read(path, request)]
    _check_found(request)
    roles = _ByFile({file.where: file.roles for file in files if file.roles})
    files = [file for file in files if file.shapes]
    if not any(file.views for file in files):
        raise ValueError(f"{', '.join(map(str, paths))}: no view found, at most labels or IDs")

    _name_views(files)
    if any(file.has_arrays for file in files):
        _orient_arrays(files, request.objects_in)
    else:
        _drop_blank_rows(files)
    ids = _align(files)
    views = {}
    for file in files:
        for name, view in file.views.items():
            view = views[name] = _without_codes(view, request.codes)
            if not file.has_arrays:
                view.attrs = {READ: notes_on(file.name, file.roles)}
                if ids is not None:
                    view.index = pd.Index(ids, object)
    aside = _merge_columns(files, request)
    labels = next((np.array(list(x)) for x in aside.pop("labels", {}).values()), None)
    texts = {
        name: pd.Series(cells, ids, name=name) for name, cells in aside.pop(FREE_TEXT, {}).items()
    }
    return Dataset(
        views, ids, labels, roles=roles, texts=texts, _aside=dict(ChainMap(*aside.values()))
    )


def read_tables(path: Path, **options: Any) -> list[Any]:
    """Return each sheet or `obs` as a DataFrame of text as it is written, with "" for a blank.

    The file must name its columns. The options are those of `read_views`.
    """
    request = _as_request((), header=True, objects_in="rows", as_written=True, **options)
    frames = [frame for file in _read(path, request) for frame in file.views.values()]
    if not all(hasattr(frame, "iloc") for frame in frames):
        raise ValueError(f"{path}: it must be a table with named columns")
    return [frame.apply(as_text).reset_index(drop=True) for frame in frames]


def _reader(path: Path) -> Any:
    if path.is_dir():
        is_parquet = not any(path.glob("*.mtx*")) and parquet_parts(path)
        return read_parquet if is_parquet else read_matrix_market
    reader = _READERS.get(plain_name(path).suffix.lower() or ".txt")
    is_compressed = plain_name(path).name != path.name
    if reader is None or (is_compressed and reader not in (read_text, read_matrix_market)):
        path.stat()  # a folder's name with a typo is a missing file, not a wrong kind of one
        raise ValueError(f"not a {', '.join(_READERS)} or compressed text file")
    return reader


def _read(path: Path, request: Request) -> Iterable[Contents]:
    has_variables = path.suffix.lower() in (".mat", ".npz")  # which `ignore` names instead
    is_ignored = not has_variables and request.ignores(plain_name(path).stem)
    with naming(str(path)):
        return [] if is_ignored else list(_reader(path)(path, request))


def _as_request(features: Iterable[str], aside: Roles | None = None, **given: Any) -> Request:
    options = (read_views.__kwdefaults__ or {}) | given
    for name, kinds in _KINDS.items():
        if options[name] is not None and options[name] is not False:
            check_type(name, options[name], *kinds)
    check_choice("objects_in", options["objects_in"] or "rows", ["rows", "columns"])
    check_choice("decimal", options["decimal"], [".", ","])
    groups = {str(view): _as_names(x) for view, x in (options.pop("column_groups") or {}).items()}
    if not all(groups.values()):
        raise ValueError(Message("a view in {} has no columns", Option("column_groups")))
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


def _check_found(request: Request) -> None:
    """Refuse an option that named nothing in any file."""
    sought = {
        "ids": request.ids,
        "labels": request.labels,
        "ignore": [name for name, role in request.given.items() if role == "ignored"],
        "column_groups": chain(*request.column_groups.values()),
        "use_rep": request.use_rep,
    }
    for option, names in sought.items():
        for name in sorted(set(_as_names(names or ())) - request.found):
            template = "{!r} in {} is no column, variable, file or part of one"
            raise ValueError(Message(template, name, Option(option)))


def _drop_blank_rows(files: list[Contents]) -> None:
    """Drop the empty rows that spreadsheets leave in and below tables without IDs.

    An empty row stays where another file has an object, which then lacks this view.
    """
    tables = [file for file in files if file.filled is not None]
    rows = [np.flatnonzero(file.filled) for file in tables]
    rows += [np.arange(n) for file in files if file not in tables for (n,) in file.shapes.values()]
    shared = np.unique(np.concatenate(rows))
    is_shared = all((shared < len(file.filled)).all() for file in tables)
    for file in tables:
        if not file.filled.all():
            file.take(shared if is_shared else np.flatnonzero(file.filled))


def _name_views(files: list[Contents]) -> None:
    """Where several files hold views, name the views after their files."""
    stems = {
        file.path: file.name if file.part is None else plain_name(file.path).stem
        for file in files
        if file.views
    }
    n_views = Counter(file.path for file in files for _ in file.views)
    names = Counter(name for file in files for name in file.views)
    taken = set()
    for file in files:
        named = {}
        for name, view in file.views.items():
            prefix = stems[file.path]
            if list(stems.values()).count(prefix) > 1:
                prefix = file.path.as_posix()
            if file.is_grouped:  # the user chose these names
                name = name if names[name] == 1 else f"{file.part or prefix}.{name}"
            elif len(stems) > 1:
                name = prefix if n_views[file.path] == 1 else f"{prefix}.{name}"
            if name in taken:
                raise ValueError(f"{file.where}: given twice, or two views are called {name!r}")
            taken.add(name)
            named[name] = view
        file.views = named


def _orient_arrays(files: list[Contents], objects_in: str | None) -> None:
    """Put the objects of arrays in rows: they are the one number that fits everything."""
    with_arrays = [file for file in files if file.has_arrays]
    arrays = [view for file in with_arrays for view in file.views.values()]
    # Labels that have IDs are matched by those, and may be fewer.
    shapes = _shapes(file for file in files if file.views or file.ids is None)
    possible = set.intersection(*map(set, shapes.values()))
    n = max(possible, default=0)
    in_rows = {view.shape[0] == n for view in arrays if view.shape != (n, n)}
    if objects_in is None:
        are_npy = all(file.path.suffix.lower() == ".npy" for file in with_arrays)
        if are_npy and len({shape[0] for shape in shapes.values()}) == 1:
            return  # as is NumPy's custom
        # A square view lies as the others do, and either way if it is symmetric.
        is_open = len(in_rows) != 1 and any(x.shape == (n, n) and (x != x.T).sum() for x in arrays)
        if not n or len(possible - {1}) > 1 or is_open:
            problem = f"the shapes do not show whether the objects are in rows ({_listed(shapes)})"
            raise unsettled(problem, objects_in=["rows", "columns"], ignore=None)
    for file in with_arrays:
        for name, view in file.views.items():
            is_turned = view.shape[0] != n or in_rows == {False}
            if objects_in == "columns" if objects_in else is_turned:
                file.views[name] = view.T.tocsr() if sparse.issparse(view) else view.T


def _shapes(files: Iterable[Contents]) -> dict[str, tuple[int, ...]]:
    return {name: shape for file in files for name, shape in file.shapes.items()}


def _listed(shapes: dict[str, tuple[int, ...]]) -> str:
    return ", ".join(f"{name} has {' x '.join(map(str, shape))}" for name, shape in shapes.items())


def _check_lengths(files: list[Contents]) -> None:
    shapes = _shapes(files)
    if len({shape[0] for shape in shapes.values()}) > 1:
        problem = f"the numbers of objects differ ({_listed(shapes)})"
        raise unsettled(problem, objects_in=None, header=None, ids=None)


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
    # A file of labels adds no objects, if the views have IDs.
    followers = [file for file in with_ids if not file.views and any(x.views for x in with_ids)]
    leaders = [file for file in files if file not in followers]
    template = " ({} and {} say where the IDs are, and {} leaves out a file or a sheet)"
    advice = Message(template, *map(Option, ["ids", "objects_in", "ignore"]))
    with naming("the files cannot be joined", advice):
        ids, rows = join_keys({file.where: file.ids for file in leaders})
        if rows and any(file.has_arrays for file in files):
            raise ValueError("arrays can only be matched by position, but the files' IDs differ")
        for file in followers:
            join_keys({"the views": ids, file.where: file.ids})  # for its checks
            rows[file.where] = locate(ids, file.ids, len(file.ids))
    _check_lengths([file for file in leaders if file.where not in rows])
    for file in files:
        if file.where in rows:
            file.take(rows[file.where])
    return ids


def _without_codes(view: Any, codes: tuple[float, ...]) -> Any:
    """Put NaN for the numbers that stand for a missing value."""
    if not codes:
        return view
    if sparse.issparse(view):
        if 0 in codes:
            template = "a matrix is sparse, so {} would make most of it unknown"
            raise ValueError(Message(template, Option("missing", 0)))
        view.data = _without_codes(view.data, codes)
        return view
    if hasattr(view, "iloc"):  # a code may be stored in single precision, or be a category
        return view.mask(view.isin([*codes, *np.array(codes, "f4"), *(f"{x:g}" for x in codes)]))
    return np.where(np.isin(view, np.array(codes, np.result_type(view, np.float32))), np.nan, view)


def _merge_columns(files: list[Contents], request: Request) -> dict[str, dict[str, np.ndarray]]:
    """Return the columns that were set aside, by role and name, with None for a blank.

    Files may each give a part of one column, but must not contradict each other. All the columns
    of labels count as one.
    """
    merged: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for file in files:
        for (role, name), cells in file.columns.items():
            gaps = request.words if role == "labels" else request.gaps
            cells = np.array([None if str(x).lower() in gaps else x for x in cells], object)
            first = name
            if role == "labels":
                cells = _as_labels(cells)
                first = next(iter(merged[role]), name)
            earlier = merged[role].get(first, cells)
            if all(a == b or None in (a, b) for a, b in zip(earlier, cells, strict=True)):
                merged[role][first] = np.where(earlier == np.array(None), cells, earlier)
            elif role == FREE_TEXT:
                merged[role][f"{file.name}.{name}"] = cells
            else:
                problem = f"the {role} {name!r} in {file.where} and {first!r} before it differ"
                raise unsettled(problem, labels=[first, name] if name != first else [], ignore=name)
    return merged


def _as_labels(cells: np.ndarray) -> np.ndarray:
    """Return labels in one spelling, and as integers if all are written as such."""
    labels = respell(cells)
    whole = r"(0|-?[1-9]\d*)(\.0+)?|-?\d\.\d+e\+\d+"  # the second as savetxt writes them
    written = {str(label) for label in labels if label is not None}
    if all(re.fullmatch(whole, label) and float(label).is_integer() for label in written):
        labels = [None if label is None else int(float(label)) for label in labels]
    return np.array(labels, dtype=object)
