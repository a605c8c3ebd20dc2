"""Read a data set from one file or several."""

import codecs
import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..._utils import Message, Option, require
from .._limits import Budget
from .._npz import load_npy, load_npz
from .align import align, drop_blank_rows, is_labelled, merge_labels
from .annotated import read_annotated
from .cells import GAPS
from .columns import TEXT
from .excel import read_workbook
from .layout import orient, sort_variables
from .matlab import load_matlab
from .missing import mark_missing, missing_codes
from .parquet import parquet_parts, read_parquet
from .records import long_fields
from .roles import Contents, Request, naming
from .streams import measured, plain_name
from .tenx import read_matrix_market, read_tenx_hdf5
from .text import read_text

_LOADERS = {".mat": load_matlab, ".npz": load_npz, ".npy": load_npy}
_READERS = {
    ".xlsx": read_workbook,
    ".parquet": read_parquet,
    ".h5ad": read_annotated,
    ".h5mu": read_annotated,
    ".h5": read_tenx_hdf5,
    ".mtx": read_matrix_market,
}
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".gct")
_ROLE_WORDS = {"ids": "IDs", "ignore": "ignored"}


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
        How the views lie. By default, rows in tables, and whichever fits all shapes in arrays.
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
    listed = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    layout = {"objects_in": objects_in, "header": header, "decimal": decimal, "encoding": encoding}
    choices = {
        "ignore": ignore,
        "column_groups": column_groups,
        "use_rep": use_rep,
        "missing": missing,
    }
    return read_files(listed, ids=ids, labels=labels, max_bytes=max_bytes, **layout, **choices)


def read_files(paths: list[Path], features: Iterable[str] = (), /, **options: Any) -> Dataset:
    """Do what `read_views` does, knowing that the columns in `features` are features.

    The further option `aside` has the role of each column that is wanted as it is written.
    """
    if not paths:
        raise ValueError("there are no files to read")
    options = {"aside": {}, **(read_views.__kwdefaults__ or {}), **options}
    budget = Budget(options.pop("max_bytes"))
    request = _as_request(features, **options)
    files = [table for path in paths for table in _read(path, request, budget)]
    for file in files if request.missing_words or request.missing_numbers else ():
        mark_missing(file, request)
    request.check_found()
    drop_blank_rows(files)
    roles = _ByFile()
    for file in (file for file in files if file.roles):
        words = {name: _ROLE_WORDS.get(role, role) for name, role in file.roles.items()}
        roles.setdefault(file.where, {}).update(words)
    files = [file for file in files if file.views or file.labels or file.ids is not None]
    if not any(file.views for file in files):
        raise ValueError(f"{', '.join(map(str, paths))}: no view found, at most labels or IDs")

    _name_views(files)
    _orient_arrays(files, request.objects_in)
    joined = align(files)
    views = {name: view for file in files for name, view in file.views.items()}
    texts, aside = _take_aside(files, joined)
    return Dataset(views, joined, merge_labels(files), roles=roles, texts=texts, _aside=aside)


def _take_aside(
    files: list[Contents], ids: np.ndarray | None
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Take the free text, and the other columns that are no classes, out of the files' labels."""
    columns: dict[str, np.ndarray] = {}
    roles: dict[str, str] = {}
    for file in files:
        for name, role in file.aside.items():
            cells = np.array([None if c.lower() in GAPS else c for c in file.labels.pop(name)], "O")
            earlier = columns.get(name, cells)
            is_filled = earlier.astype(bool)
            if (earlier != cells)[is_filled & cells.astype(bool)].any():
                if role != TEXT:
                    raise ValueError(f"{file.where}: {name!r} differs from that of another file")
                columns[f"{file.name}.{name}"] = cells
                roles[f"{file.name}.{name}"] = role
            else:
                columns[name] = np.where(is_filled, earlier, cells)
                roles[name] = role
    texts = {
        name: require("pandas", "io").Series(columns.pop(name), ids, name=name)
        for name, role in roles.items()
        if role == TEXT
    }
    return texts, columns


def _read(path: Path, request: Request, budget: Budget) -> Iterator[Contents]:
    plain, suffix = plain_name(path), path.suffix.lower()
    kind, table = plain.suffix.lower(), Contents(path, plain.stem)
    is_text = kind in _TEXT_SUFFIXES or (not kind and plain.name != path.name)
    if plain.stem in request.ignore and suffix not in (".mat", ".npz"):
        request.found.add(plain.stem)  # in those two, it names a variable
    elif path.is_dir() and not any(path.glob("*.mtx*")) and parquet_parts(path):
        yield from read_parquet(path, request, budget)
    elif path.is_dir() or kind == ".mtx":
        yield from read_matrix_market(path, request, budget)
    elif is_text:
        source = measured(path, budget)
        with naming(table), long_fields():
            read_text(lambda: io.TextIOWrapper(source(), request.encoding), table, request)
        yield table
    elif suffix in _LOADERS:
        yield sort_variables(_LOADERS[suffix](path, budget), path, request, budget)
    elif suffix in _READERS:
        yield from _READERS[suffix](path, request, budget)
    else:
        path.stat()  # a folder's name with a typo is a missing file, not a wrong kind of one
        known = ", ".join([*_LOADERS, *_READERS, *_TEXT_SUFFIXES])
        raise ValueError(f"{path}: not a {known} or compressed text file")


def _as_request(
    features: Iterable[str],
    ignore: Any,
    column_groups: Any,
    missing: Any,
    aside: Mapping[str, str],
    **options: Any,
) -> Request:
    _check_options(**options)
    if not isinstance(column_groups, Mapping | None):
        raise TypeError(Message("{} must be a dict of views' columns", Option("column_groups")))
    groups = {str(view): _as_names(group) for view, group in (column_groups or {}).items()}
    if empty := [view for view, group in groups.items() if not group]:
        raise ValueError(Message("{!r} in {} has no columns", empty[0], Option("column_groups")))
    known = frozenset(features).union(*groups.values())
    words, numbers = missing_codes(missing, options["decimal"])
    options |= {"missing_words": words, "missing_numbers": numbers, "aside": aside}
    return Request(ignore=_as_names(ignore), column_groups=groups, features=known, **options)


def _as_names(given: Any) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


def _check_options(
    ids: object,
    labels: object,
    objects_in: object,
    header: object,
    decimal: object,
    encoding: str,
    use_rep: object,
) -> None:
    if not isinstance(use_rep, str | Mapping | None):
        raise TypeError(Message("{} must be a name, or a dict of names", Option("use_rep")))
    for option, value in (("ids", ids), ("labels", labels)):
        if not (value is None or value is False or isinstance(value, str)):
            raise TypeError(f"{option}={value!r} must be a name, or False")
    if not (header is None or isinstance(header, bool)):
        raise TypeError(Message("{} must be True or False", Option("header", header)))
    if objects_in not in (None, "rows", "columns"):
        raise ValueError(
            Message("{} must be 'rows' or 'columns'", Option("objects_in", objects_in))
        )
    if decimal not in (".", ","):
        raise ValueError(Message("{} must be '.' or ','", Option("decimal", decimal)))
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise ValueError(
            Message("{} is not a known encoding", Option("encoding", encoding))
        ) from None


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
        stem, named = stems[file.path], {}
        prefix = stem if list(stems.values()).count(stem) == 1 else file.path.as_posix()
        for name, view in file.views.items():
            if file.groups:  # the user chose these names
                name = name if names[name] == 1 else f"{file.part or prefix}.{name}"
            elif len(stems) > 1:
                name = prefix if n_views[file.path] == 1 else f"{prefix}.{name}"
            if name in taken:
                raise ValueError(f"{file.where}: two views would be called {name!r}: rename one")
            taken.add(name)
            named[name] = view
        file.views = named


def _orient_arrays(files: list[Contents], objects_in: str | None) -> None:
    arrays: dict[str, Any] = {}
    counts: dict[str, int] = {}
    for file in files:
        arrays |= {name: view for name, view in file.views.items() if not is_labelled(view)}
        if file.views or file.ids is None:  # else the labels are matched by ID, and may be fewer
            parts = {"ids": file.ids, **file.labels, **file.views}
            counts |= {
                f"{name!r} in {file.where}": part.shape[0]
                for name, part in parts.items()
                if part is not None and name not in arrays
            }
    in_rows = {view.shape[0] for view in arrays.values()} | set(counts.values())
    suffixes = {file.path.suffix.lower() for file in files if file.views.keys() & arrays.keys()}
    if objects_in is None and suffixes == {".npy"} and len(in_rows) == 1:
        objects_in = "rows"  # as is NumPy's custom
    arrays = orient(arrays, counts, objects_in)
    for file in files:
        file.views = {name: arrays.get(name, view) for name, view in file.views.items()}
