"""Find the fitted columns, by their names alone, among the columns of new objects."""

from typing import Any

import numpy as np
from scipy import sparse

from .._utils import warn
from .frames import level_name
from .views import Matrix, Views


def fitted_columns(given: Views, s: int, fitted: list[str], view: str) -> Matrix:
    """Return the `fitted` columns of view `s`, with indicators for the levels that it lacks."""
    matrix: Any = given.matrices[s]
    names, variables = given.columns[s], given.variables[s]
    assert names is not None
    positions = {name: j for j, name in enumerate(names.tolist())}
    if len(positions) < len(names) or len(set(fitted)) < len(fitted):
        # Gene symbols repeat. Only their order can tell which of two is which.
        among_fitted = np.flatnonzero(np.isin(names, fitted))
        if names[among_fitted].tolist() == fitted:
            return matrix[:, among_fitted]
        if len(set(fitted)) < len(fitted) or len(set(names[among_fitted])) < len(among_fitted):
            raise ValueError(f"view {view!r} repeats column names: keep the fitted order")

    # Categories may come back as plain numbers, which is also how a column of NaN comes.
    plain = set(positions) - set(fitted)
    sources = plain | set(given.variable_names[s])
    owners = {name: _variable_of(name, sources) for name in fitted}
    if lacking := [name for name in fitted if name not in positions and owners[name] is None]:
        raise ValueError(f"view {view!r} lacks the fitted column(s) {lacking[:5]}")
    matched = matrix[:, [positions.get(name, 0) for name in fitted]]
    if not any(owners.values()):
        return matched

    matched = (matched.toarray() if sparse.issparse(matched) else matched).astype(float)
    for variable in sorted(filter(None, set(owners.values()))):
        if variable in plain:
            column = matrix[:, [positions[variable]]]
            values = (column.toarray() if sparse.issparse(column) else column).ravel()
            found = np.array([f"{variable}={level_name(value)}" for value in values])
        else:
            own = np.flatnonzero(variables == given.variable_names[s].index(variable))
            values, found = matrix[:, own[0]], names[own][matrix[:, own].argmax(axis=1)]
        missing = np.isnan(values)
        for j, name in enumerate(fitted):
            if owners[name] == variable and name not in positions:
                matched[:, j] = np.where(missing, np.nan, found == name)
        if unseen := sorted(set(found[~missing].tolist()) - set(fitted)):
            warn(
                f"view {view!r} has categories that were not fitted, and count as none of the "
                f"fitted ones: {', '.join(unseen[:5])}{', ...' if len(unseen) > 5 else ''}"
            )
    return matched


def absent_columns(given: Views, s: int, fitted: list[str]) -> np.ndarray:
    """Mark the `fitted` columns that view `s` neither has, nor has the categories of."""
    names = given.columns[s]
    assert names is not None
    own = set(names.tolist())
    sources = (own - set(fitted)) | set(given.variable_names[s])
    return np.array([name not in own and _variable_of(name, sources) is None for name in fitted])


def _variable_of(name: str, sources: set[str]) -> str | None:
    """Return the column that "column=level" belongs to; either part may itself hold "="."""
    while "=" in name:
        name = name.rpartition("=")[0]
        if name in sources:
            return name
    return None
