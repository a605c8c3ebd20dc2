"""Turn the flags of `srmvec edit` into edits of a result."""

from collections.abc import Sequence

from .._result import Clustering


def edited(
    result: Clustering, edits: Sequence[tuple[str, str]], n_threads: int | None
) -> Clustering:
    """Make each edit, given as its flag and its text, on the outcome of the one before."""
    for flag, text in edits:
        if flag == "--merge":
            result = result.merge([_cluster(result, name) for name in text.split(",")])
        elif flag == "--rename":
            cluster, equals, name = text.partition("=")
            if not equals:
                raise ValueError(f"--rename takes CLUSTER=NAME, as in 0='B cells': not {text!r}")
            result = result.rename({_cluster(result, cluster): name.strip() or None})
        else:
            cluster, equals, count = text.partition("=")
            if equals and not (count.isdecimal() and int(count) > 1):
                raise ValueError(f"--subdivide takes two or more parts, as in 3=2: not {text!r}")
            n_clusters = int(count) if equals else None
            k = _cluster(result, cluster)
            result = result.subdivide(k, n_clusters=n_clusters, n_threads=n_threads)
    return result


def _cluster(result: Clustering, text: str) -> int | str:
    """Read a cluster as the summary calls it: by its name, or else by its number."""
    text = text.strip()
    for k, name in enumerate(result.cluster_names):
        if name is not None and str(name) == text:
            return k
    return int(text) if text.isdecimal() else text
