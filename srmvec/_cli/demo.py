"""The demonstration: the wines of Forina and others, which come with scikit-learn."""

from typing import Any

import numpy as np

from .. import metrics
from .._result import Clustering
from .._utils import require

_KINDS = {
    "basics": ["alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "proline"],
    "phenols": ["total_phenols", "flavanoids", "nonflavanoid_phenols", "proanthocyanins"],
    "optics": ["color_intensity", "hue", "od280/od315_of_diluted_wines"],
}
_MOST_DOUBTFUL = 5


def wine_views() -> tuple[dict[str, Any], np.ndarray]:
    """Return a view for each kind of measurement of 178 shuffled wines, and their cultivars."""
    require("pandas", "all")
    wines = require("sklearn.datasets", "all").load_wine(as_frame=True).frame
    wines = wines.rename(index="wine-{:03}".format).sample(frac=1, random_state=0)
    views = {kind: wines[columns] for kind, columns in _KINDS.items()}
    return views, np.array(list("ABC"))[wines["target"]]


def against_truth(result: Clustering, cultivars: np.ndarray) -> str:
    """Score the result, count its mistakes, and list the wines that are most in doubt."""
    labels = result.labels
    is_wrong = cultivars[result.centers][labels] != cultivars
    is_sure = result.partition.answers().sum(axis=1) == 1
    lines = [
        "Against the three cultivars, which the clustering never saw: "
        f"ARI {metrics.ari(cultivars, labels):.3f}, NMI {metrics.nmi(cultivars, labels):.3f}",
        f"Of another cultivar than their centre: {is_wrong[is_sure].sum()} of {is_sure.sum()} "
        f"sure wines, and {is_wrong[~is_sure].sum()} of {(~is_sure).sum()} others",
        "Most doubtful wines:",
    ]
    table = result.to_frame().assign(cultivar=cultivars)
    for wine in table.nsmallest(_MOST_DOUBTFUL, "probability").itertuples():
        lines.append(f"  {wine.Index}, of cultivar {wine.cultivar}: in cluster {wine.answer}")
    return "\n".join(lines)
