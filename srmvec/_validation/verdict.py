"""What the valleys between the clusters say of the partition as a whole."""

import numpy as np

from .._utils import parted_groups, valley_p_values
from .points import Points


def valleys_between(points: Points | None, labels: np.ndarray) -> np.ndarray:
    """Return the adjusted p-value of a valley between each two clusters; NaN without points."""
    if points is None:
        return np.full((labels.max() + 1,) * 2, np.nan)
    return valley_p_values(points.x, labels)


def unparted_groups(valleys: np.ndarray) -> np.ndarray:
    """Give two clusters the same number unless a valley can be shown between them."""
    return parted_groups(np.nan_to_num(valleys, nan=1))


def evidence_of(valleys: np.ndarray) -> str:
    """Say whether valleys part all of the clusters, some or none, or could not be sought."""
    n_groups = unparted_groups(valleys).max() + 1
    if len(valleys) == 1:
        return "none"
    if np.isnan(valleys).all():
        return "untested"
    if n_groups == 1:
        return "weak"
    return "distinct" if n_groups == len(valleys) else "partial"
