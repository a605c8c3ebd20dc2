"""Read a data set from one file or several."""

import codecs
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..._runtime import Message, Option
from .._limits import Budget
from .._npz import load_npz
from .align import align, drop_trailing_blanks, is_frame, merge_labels
from .delimited import read_delimited
from .layout import orient, sort_variables
from .matlab import load_matlab
from .roles import Contents, Roles

_LOADERS = {".mat": load_matlab, ".npz": load_npz}
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Views of the same n objects, as read from files.

    Attributes
    ----------
    views : dict of str to (n, d_s) array, sparse array or DataFrame
        The views by name, with objects in rows. Text files give DataFrames, indexed by `ids`
        if there are any, with a row of NaN for an object that the file lacks.
    ids : (n,) array of str, or None
        The objects' IDs, if the files have any.
    labels : (n,) array, or None
        The known classes, if the files have any. An object without one has None.
    """

    views: dict[str, Any]
    ids: np.ndarray | None
    labels: np.ndarray | None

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
) -> Dataset:
    """Read views, with their IDs and labels, from MATLAB, .npz, CSV or TSV files.

    What the options leave open is worked out from names and shapes. Where that is ambiguous,
    a ValueError names the option that settles it.

    Parameters
    ----------
    paths : path or list of paths
        A .mat (version 5 to 7.3) or .npz file holds any number of views, and a .csv, .tsv or
        .txt file holds one. Text files are joined on their ID columns, or else by position.
    ids : str or False, optional
        The column or variable that holds the IDs, or False if none does. The columns of a file
        without a header are called "1", "2", ...
    labels : str or False, optional
        The column, variable or text file (without its suffix) that holds the labels. False says
        that none does, so that whatever looks like labels is read as features.
    ignore : str or list of str, optional
        Columns, variables or text files to leave out.
    objects_in : {"rows", "columns"}, optional
        How the views lie. By default, rows in text files, and whichever fits all shapes in others.
    header : bool, optional
        Whether text files begin with a row of column names.
    decimal : {".", ","}, default "."
        The decimal mark of text files.
    encoding : str, default "utf-8-sig"
        The encoding of text files. The default reads UTF-8 with or without a byte-order mark.
    max_bytes : int, default 4 GiB
        The most that all files together may hold once decompressed.

    Returns
    -------
    Dataset
        Its `views` can be passed to `srmvec.cluster` as they are.
    """
    listed = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not listed:
        raise ValueError("there are no files to read")
    _check_options(ids, labels, objects_in, header, decimal, encoding)
    roles = Roles(ids, labels, (ignore,) if isinstance(ignore, str) else tuple(ignore))
    budget = Budget(max_bytes)

    files, tables = [], []
    for path in listed:
        suffix = path.suffix.lower()
        if suffix in _TEXT_SUFFIXES and path.stem in roles.ignore:
            roles.found.add(path.stem)
            continue
        if suffix in _LOADERS:
            files.append(sort_variables(_LOADERS[suffix](path, budget), path, roles, budget))
        elif suffix in _TEXT_SUFFIXES:
            budget.spend(path.stat().st_size, path)
            turn = objects_in == "columns"
            table = read_delimited(
                path, roles, header=header, decimal=decimal, encoding=encoding, turn=turn
            )
            files.append(table)
            tables.append(table)
        else:
            raise ValueError(f"{path}: not a {', '.join(_LOADERS)}, .csv, .tsv or .txt file")
    roles.check_found()
    if len(tables) == len(files):
        drop_trailing_blanks(tables)
    files = [file for file in files if file.views or file.labels or file.ids is not None]
    if not any(file.views for file in files):
        raise ValueError(f"{', '.join(map(str, listed))}: no view found, at most labels or IDs")

    _name_views(files)
    _orient_arrays(files, objects_in)
    joined = align(files)
    views = {name: view for file in files for name, view in file.views.items()}
    return Dataset(views, joined, merge_labels(files))


def _check_options(
    ids: object, labels: object, objects_in: object, header: object, decimal: object, encoding: str
) -> None:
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
    if len(with_views) == 1:
        return
    stems = [file.path.stem for file in with_views]
    for file, stem in zip(with_views, stems, strict=True):
        prefix = stem if stems.count(stem) == 1 else file.path.as_posix()
        if [other.path for other in with_views].count(file.path) > 1:
            raise ValueError(f"{file.path}: given twice")
        file.views = {
            prefix if len(file.views) == 1 else f"{prefix}.{name}": view
            for name, view in file.views.items()
        }


def _orient_arrays(files: list[Contents], objects_in: str | None) -> None:
    arrays: dict[str, Any] = {}
    counts: dict[str, int] = {}
    for file in files:
        arrays |= {name: view for name, view in file.views.items() if not is_frame(view)}
        if file.views or file.ids is None:  # else the labels are matched by ID, and may be fewer
            parts = {"ids": file.ids, **file.labels, **file.views}
            counts |= {
                f"{name!r} in {file.path}": len(part)
                for name, part in parts.items()
                if part is not None and name not in arrays
            }
    arrays = orient(arrays, counts, objects_in)
    for file in files:
        file.views = {name: arrays.get(name, view) for name, view in file.views.items()}
