"""Real workers, in their own processes, on loopback."""

import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster, wait
from scipy import sparse

import srmvec
from srmvec import distributed
from srmvec.metrics import ari

pytestmark = pytest.mark.slow

OPTIONS = {"max_landmarks": 400}


@pytest.fixture(scope="module")
def client():
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        # On a busy machine a worker is slow to restart, and Dask would give it up.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **where) as cluster,
        Client(cluster) as own,
    ):
        yield own


def chunked(views, rows):
    dense, counts = (da.from_array(view, chunks=(rows, -1)) for view in views.values())
    return {"dense": dense, "counts": counts.map_blocks(sparse.csr_array)}


def test_workers_agree_with_memory_and_with_threads(client, planted):
    before = client.cluster.scheduler.n_tasks
    labels = distributed.cluster(chunked(planted[0], 1000), **OPTIONS).labels.compute()
    assert client.cluster.scheduler.n_tasks > before
    assert ari(labels, srmvec.cluster(planted[0], **OPTIONS).labels) > 0.99
    masses = distributed.cluster(chunked(planted[0], 9000), **OPTIONS).masses.compute()
    with dask.config.set(scheduler="threads"):
        local = distributed.cluster(chunked(planted[0], 500), **OPTIONS)
        np.testing.assert_array_equal(local.masses.compute(), masses)
        np.testing.assert_array_equal(local.labels.compute(), labels)


@pytest.mark.resource
def test_the_caller_never_holds_the_rows(client):
    view = da.random.default_rng(0).standard_normal((100_000, 128), chunks=(5_000, -1))
    truth = view[:, :1] > 0
    view = view + 2 * truth
    tracemalloc.start()
    try:
        labels = distributed.cluster(view, **OPTIONS).labels.compute()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < view.nbytes / 2
    assert ari(labels, truth[:, 0].compute()) > 0.99


def test_killed_workers_lose_nothing(client, planted, tmp_path):
    views = chunked(planted[0], 4096)
    big = distributed.cluster(views, **OPTIONS)
    expected = big.masses.compute()

    # Both die while they hold the fit and all the results.
    held = big.masses.persist()
    wait(held)
    for pid in client.run(os.getpid).values():
        os.kill(pid, signal.SIGTERM)
    np.testing.assert_array_equal((held + 0).compute(), expected)

    # And one dies in the middle of the first pass.
    def die_once(chunk, block_id=None):
        if block_id[0] == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return chunk

    views["dense"] = views["dense"].map_blocks(die_once, meta=views["dense"]._meta)
    np.testing.assert_array_equal(distributed.cluster(views, **OPTIONS).masses.compute(), expected)
    assert (tmp_path / "died").exists()


def test_the_manuals_script_runs(tmp_path):
    page = (Path(__file__).parents[2] / "docs/distributed.md").read_text("utf-8")
    (tmp_path / "script.py").write_text(page.split("```python")[1].split("```")[0])
    call = [sys.executable, "script.py"]
    done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "500 objects in 2 cluster(s)" in done.stdout, done.stderr
