"""A column of labels, which can be described in place of a result."""

from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._input import as_annotation, is_instance, plain_values
from .._result import Clustering


class LabelColumn(NamedTuple):
    """The user's labels, under the names that a `Clustering` has for them.

    `labels` number the `cluster_names`, and are 0 where a label is blank and not `is_labelled`.
    """

    labels: np.ndarray
    cluster_names: np.ndarray
    is_labelled: np.ndarray
    ids: np.ndarray | None

    @property
    def n_clusters(self) -> int:
        """The number of different labels."""
        return len(self.cluster_names)


Labelled: TypeAlias = Clustering | LabelColumn


def check_labelled(given: Any) -> Labelled:
    """Return a result as it is, or number a column's labels in the order of its categories."""
    if isinstance(given, Clustering):
        return given
    if not (isinstance(given, list | tuple) or len(getattr(given, "shape", ())) == 1):
        raise TypeError(
            "result must be a Clustering, or a column of labels such as adata.obs['srmvec'], not "
            f"{type(given).__name__}"
        )
    ((_, column),), keys, _ = as_annotation(given, "result")
    values = list(plain_values(column))
    if not all(isinstance(value, str | Real | None) for value in values):
        raise TypeError("a column of labels must hold text or numbers, one for each object")
    used = set(values) - {None}
    if not used:
        raise ValueError("every label in the column is blank")
    if is_instance(given, "pandas", "Series") and given.dtype == "category":
        names = [name for name in given.cat.categories.tolist() if name in used]
    else:
        names = sorted(used, key=lambda name: (isinstance(name, str), name))
    number_of = {name: k for k, name in enumerate(names)}
    labels = np.array([number_of.get(value, -1) for value in values])
    has_ids = isinstance(keys, np.ndarray) and len(set(keys.tolist())) == len(keys)
    ids = np.asarray(keys) if has_ids else None
    return LabelColumn(np.maximum(labels, 0), np.array(names, object), labels >= 0, ids)
