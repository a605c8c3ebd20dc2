"""Decide which variables of a file are views, labels and IDs, and which way the views lie."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ..._input import canonical_csr
from ..._utils import Message, Option
from .._limits import Budget
from .roles import ID, LABELS, MAYBE_LABELS, Contents, Request, is_named, is_whole


def sort_variables(
    variables: dict[str, Any], path: Path, request: Request, budget: Budget
) -> Contents:
    """Give each variable of a MATLAB or .npz file its role, or stop where that is in doubt."""
    contents = Contents(path, path.stem)
    given = {name: request.given_to(name, *_containers(name)) for name in variables}
    variables = {name: value for name, value in variables.items() if given[name] != "ignore"}
    lengths = {n for value in variables.values() if _is_matrix(value) for n in value.shape}
    for name, value in variables.items():
        where = f"{path}: variable {name!r}"
        if value is None or value.ndim > 2 or value.dtype.kind not in "biufUS":
            raise ValueError(
                Message(
                    "{} is not a real matrix, a list of text or a MATLAB cell of those (objects"
                    " and pickles are not read): save it as one, or pass {}",
                    where,
                    Option("ignore", name),
                )
            )
        if sparse.issparse(value):
            budget.spend(8 * max(value.shape), path)  # the row pointers, either way up
            value = canonical_csr(value, where)
        if 0 in value.shape or (max(value.shape, default=1) == 1 and not given[name]):
            continue
        role = given[name] or _role(name, value, lengths, request, where)
        if role != "view":
            contents.roles[name] = role or "skipped"
        if role == "labels":
            contents.labels[name] = _labelling(value, where, name)
        elif role == "ids":
            if contents.ids is not None or _is_matrix(value):
                raise ValueError(
                    Message(
                        "{} is not the one list of IDs: choose it with {}", where, Option("ids")
                    )
                )
            contents.ids = _vector(value)
        elif role == "view":
            contents.views[name] = value if value.ndim == 2 else value.reshape(-1, 1)
    return contents


def _containers(name: str) -> list[str]:
    return [name[: match.start()] for match in re.finditer(r"[.{]", name)]


def _is_matrix(value: Any) -> bool:
    return value is not None and value.ndim == 2 and min(value.shape) > 1


def _vector(value: Any) -> np.ndarray:
    vector = (value.toarray() if sparse.issparse(value) else value).ravel()
    if vector.dtype.kind in "US":
        return np.char.strip(np.char.decode(vector) if vector.dtype.kind == "S" else vector)
    return vector.astype(np.int64) if is_whole(vector) and np.isfinite(vector).all() else vector


def _role(name: str, value: Any, lengths: set[int], request: Request, where: str) -> str | None:
    """Return "view", "labels" or "ids", or None for what can be none of them."""
    is_text = value.dtype.kind in "US"
    fits = not lengths or max(value.shape) in lengths
    if request.labels is not False:
        own_name = name.rpartition(".")[2]
        could_be = (fits and not _is_matrix(value)) or (
            not is_text and is_whole(value.data if sparse.issparse(value) else value)
        )
        if is_named(own_name, LABELS) or (could_be and is_named(own_name, MAYBE_LABELS)):
            return "labels" if request.labels is None else None
    if _is_matrix(value):
        return None if is_text else "view"
    if request.ids is not False and is_named(name, ID):
        return "ids" if request.ids is None and fits else None
    if is_text or not fits:
        return None
    if request.labels is None and is_whole(_vector(value)):
        raise ValueError(
            Message(
                "{} could be labels, IDs or a view of one column: pass {}, {}, {}, or {} to"
                " read it as a view",
                where,
                Option("labels", name),
                Option("ids", name),
                Option("ignore", name),
                Option("labels", False),
            )
        )
    return "view"


def _labelling(value: Any, where: str, name: str) -> np.ndarray:
    """Reduce a vector, copies of one vector, or a one-hot matrix to a vector of labels."""
    if not _is_matrix(value):
        return _vector(value)
    matrix = value if value.shape[0] >= value.shape[1] else value.T
    if not sparse.issparse(matrix) and (matrix == matrix[:, :1]).all():
        return _vector(matrix[:, 0])
    if matrix.dtype.kind not in "US" and ((matrix == 1).sum(axis=1) == 1).all():
        return _vector((matrix == 1).argmax(axis=1))
    raise ValueError(
        Message(
            "{} has shape {} and gives no single label to each object: pass {}, or {} "
            "to read it as a view",
            where,
            value.shape,
            Option("ignore", name),
            Option("labels", False),
        )
    )


def orient(views: dict[str, Any], counts: dict[str, int], objects_in: str | None) -> dict[str, Any]:
    """Put the objects in rows, given the `counts` of objects in labels, IDs and text files."""
    if objects_in is not None:
        return {name: view if objects_in == "rows" else _turn(view) for name, view in views.items()}
    if not views:
        return {}
    shapes = [f"{name!r} is {view.shape[0]} x {view.shape[1]}" for name, view in views.items()]
    listed = ", ".join(shapes + [f"{name} has {count}" for name, count in counts.items()])
    sizes = [set(view.shape) for view in views.values()] + [{n} for n in counts.values()]
    possible = set.intersection(*sizes)
    if not possible:
        raise ValueError(
            Message(
                "no number of objects fits everything ({}): leave out what is not a view of"
                " them with {}",
                listed,
                Option("ignore"),
            )
        )
    n = max(possible)
    in_rows = {view.shape[0] == n for view in views.values() if view.shape != (n, n)}
    # A square view lies as the others do, and either way if it is symmetric.
    undecided = len(in_rows) != 1 and any(
        view.shape == (n, n) and (view != view.T).sum() for view in views.values()
    )
    if len(possible - {1}) > 1 or undecided:
        raise ValueError(
            Message(
                "the objects could be in rows or in columns ({}): pass {} or {}",
                listed,
                Option("objects_in", "rows"),
                Option("objects_in", "columns"),
            )
        )
    return {
        name: _turn(view) if view.shape[0] != n or in_rows == {False} else view
        for name, view in views.items()
    }


def _turn(view: Any) -> Any:
    return view.T.tocsr() if sparse.issparse(view) else view.T
