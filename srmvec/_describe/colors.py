"""The colours of clusters and of categories, which all pictures share."""

from colorsys import hls_to_rgb

_TABLEAU = "1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 7f7f7f bcbd22 17becf"
# Paul Tol's muted colours, so that a category is not taken for a cluster.
_TOL = "332288 ddcc77 44aa99 882255 88ccee 999933 cc6677 117733 aa4499"
_GOLDEN_TURN = 0.381966  # of the circle of hues, which keeps any run of them far apart
BLANK = "#d9d9d9"


def cluster_colors(count: int) -> list[str]:
    """Return a colour for each cluster. It depends on the cluster's number alone."""
    return _extended(_TABLEAU, count, saturation=0.7)


def category_colors(count: int) -> list[str]:
    """Return a colour for each category of a column."""
    return _extended(_TOL, count, saturation=0.45)


def _extended(first: str, count: int, saturation: float) -> list[str]:
    colors = first.split()[:count]
    for k in range(count - len(colors)):
        lightness = (0.72, 0.3, 0.55)[k % 3]
        rgb = hls_to_rgb(k * _GOLDEN_TURN % 1, lightness, saturation)
        colors.append(bytes(round(255 * part) for part in rgb).hex())
    return [f"#{color}" for color in colors]
