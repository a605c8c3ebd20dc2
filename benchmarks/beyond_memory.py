"""Cluster Zarr arrays of 96 columns on two Dask workers of 2 GiB each, and print a table.

The time runs from the call to having every label and margin written back to Zarr.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import dask
import numpy as np
import zarr
from dask.distributed import Client
from suite.measure import machine, peak_gib, print_table, timed

import srmvec
from srmvec.metrics import ari

_CHUNK = 100_000
_CLUSTERS = 10


def write_views(path: Path, n: int) -> np.ndarray:
    """Write the data of `datasets.synthetic` a chunk at a time, and return the labels."""
    rng, group = np.random.default_rng(0), zarr.open_group(path, mode="w")
    truth = rng.integers(_CLUSTERS, size=n, dtype=np.uint8)
    for name in "abc":
        centres = 0.7 * rng.standard_normal((_CLUSTERS, 32), np.float32)
        view = group.create_array(
            name, shape=(n, 32), dtype="f4", chunks=(_CHUNK, 32), compressors=None
        )
        for first in range(0, n, _CHUNK):
            own = centres[truth[first : first + _CHUNK]]
            view[first : first + _CHUNK] = own + rng.standard_normal(own.shape, np.float32)
    return truth


def fit_and_write(folder: Path) -> int:
    """Cluster the views in a folder, write the results beside them, and return the count."""
    big = srmvec.distributed.cluster(folder / "views", progress=False)
    parts = {"labels": big.labels, "margin": big.margin}
    dask.compute(*(x.to_zarr(folder / name, compute=False) for name, x in parts.items()))
    return big.result.n_clusters


def rows(sizes: list[int]) -> Iterator[list[str]]:
    """Measure each size on new workers."""
    times = []
    for n in sizes:
        where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with (
            tempfile.TemporaryDirectory() as name,
            Client(n_workers=2, threads_per_worker=1, memory_limit="2GiB", **where) as client,
        ):
            truth, workers = write_views(Path(name, "views"), n), client.nthreads().keys()
            seconds, count = timed(partial(fit_and_write, Path(name)))
            assert client.nthreads().keys() == workers, "a worker was restarted"
            peaks = max(client.run(peak_gib).values()), peak_gib()
            labels = zarr.open(Path(name, "labels"), mode="r")
            score = ari(truth[-_CHUNK:], labels[-_CHUNK:])
        times.append(seconds)
        figures = f"{seconds:.0f}", f"{seconds / times[0]:.1f}×", str(count), f"{score:.3f}"
        yield [f"{n:,}", *figures, *(f"{peak:.2f}" for peak in peaks)]


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10**6, 10**7], help="objects")
    header = ["objects", "s", "over the first", "clusters", "ARI of the last 100,000"]
    peaks = ["a worker's peak GiB", "the caller's"]
    print_table([*header, *peaks], rows(parser.parse_args().sizes))
    print(machine())


if __name__ == "__main__":
    main()
