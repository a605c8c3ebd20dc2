"""Threads, forks, interrupts and too little memory."""

import os
import signal
import subprocess
import sys
import textwrap
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import srmvec
from srmvec._graph.graph import bytes_for_graph
from srmvec._input import check_views
from srmvec._kernels.build_info import OPENMP
from srmvec._params import Params
from srmvec._utils import single_blas

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and /proc")

PRELUDE = """
import numpy as np, srmvec
from scipy import sparse

rng = np.random.default_rng(0)
x = 4 * np.eye(3)[np.arange(150) % 3] + rng.normal(size=(150, 3))

def masses(n_threads=2):
    return srmvec.cluster(x, n_clusters=3, n_threads=n_threads).partition.masses

def cap_memory(spare):
    import resource
    in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    hard = resource.getrlimit(resource.RLIMIT_AS)[1]  # the shell's, which cannot be raised
    soft = in_use + spare if hard == resource.RLIM_INFINITY else min(in_use + spare, hard)
    resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
"""


def command(script):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]


def run(script, folder):
    """Return the lines that a script prints. The timeout only turns a hang into a failure."""
    done = subprocess.run(command(script), cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def planted(n):
    rng, member = np.random.default_rng(0), np.eye(3)[np.arange(n) % 3]
    dense = 4 * member + rng.normal(size=(n, 3))
    dense[::9] = np.nan
    return [dense, rng.poisson(0.05 + 0.3 * member.repeat(20, axis=1)) + np.eye(1, 60)]


@pytest.mark.parametrize("shared", [False, True], ids=["own affinity", "shared affinity"])
@pytest.mark.slow
def test_concurrent_fits(shared):
    views, counts = planted(150), [2, 3, 4, 3, 2, 4]
    source = srmvec.learn_affinity(views) if shared else views

    def work(source, count):
        result = srmvec.cluster(source, n_clusters=count, n_threads=2)
        return result.partition.masses.tobytes(), srmvec.predict(result, views).masses.tobytes()

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(work, [source] * 6, counts))
    alone = {count: work(views, count) for count in set(counts)}
    assert together == [alone[count] for count in counts]


@on_linux
@pytest.mark.slow
def test_fits_in_child_processes_after_threads_have_run(tmp_path):
    pytest.importorskip("joblib")
    script = """
        import joblib, multiprocessing
        expected = masses()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            found = pool.map(masses, [2, None])
        for backend in ("loky", "multiprocessing", "threading"):
            fit = joblib.delayed(srmvec.cluster)(x, n_clusters=3, n_threads=2)
            found += [r.partition.masses for r in joblib.Parallel(2, backend=backend)([fit, fit])]
        print(sum(np.array_equal(each, expected) for each in found))
    """
    assert run(script, tmp_path) == ["8"]


@on_linux
@pytest.mark.slow
def test_interrupt_stops_the_search_and_leaves_the_package_usable(tmp_path):
    script = """
        import signal
        from srmvec._utils import neighbors as _neighbors
        from srmvec._utils import threads as _threads
        signal.signal(signal.SIGINT, signal.default_int_handler)
        expected, search, searched = masses(), _neighbors.top_k, []

        def announce(*arguments):
            searched.append(len(arguments[8]))  # tiles
            if len(searched) == 1:
                print("searching", flush=True)
            search(*arguments)

        _neighbors.top_k = announce
        try:
            srmvec.learn_affinity(rng.random((200_000, 8)), max_landmarks=None, n_threads=2)
        except KeyboardInterrupt:
            early = sum(searched) < (200_000 / 256) ** 2 / 4
            print(early, not _threads._holders, (masses() == expected).all())
    """
    with subprocess.Popen(
        command(script), cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as child:
        assert child.stdout.readline() == "searching\n"
        child.send_signal(signal.SIGINT)
        assert child.stdout.read() == "True True True\n"


@on_linux
@pytest.mark.slow
@pytest.mark.resource
def test_work_past_the_limits_is_refused_before_any_search(tmp_path):
    script = """
        from srmvec._utils import neighbors as _neighbors
        tall = rng.normal(size=(20_000, 2))
        wide = sparse.csr_array((np.ones(9), (range(9), range(9))), (9, 3 * 10**9))
        _neighbors.top_k = None
        cap_memory(2**30)
        for views, options in [
            ([tall, -tall], {"n_neighbors": 10**9}),
            ([tall, -tall], {"n_neighbors": 5000}),
            (tall, {"n_clusters": 24, "focal_sets": "full"}),
            (tall, {"centers": range(2000), "focal_sets": "full"}),
            (tall, {"n_clusters": 1000, "focal_sets": "pairs"}),
            (tall, {"n_clusters": 1000, "preset": "paper"}),
            (tall, {"n_clusters": 15_000}),
            (tall, {"n_clusters": 10**30, "focal_sets": "full"}),
            (wide, {}),
            (wide[:, : 10**9], {}),
        ]:
            try:
                srmvec.cluster(views, **options)
            except (MemoryError, ValueError) as error:
                print(type(error).__name__, error)
    """
    causes = ["neighbours"] * 2 + ["SRMsim"] * 2 + ["singletons"] * 2
    causes += ["fewer clusters", "at most 20000", "columns", "columns"]
    for line, cause in zip(run(script, tmp_path), causes, strict=True):
        assert cause in line
        assert line.startswith("ValueError") or ("MemoryError" in line and " needs " in line)


@on_linux
@pytest.mark.slow
@pytest.mark.resource
def test_a_failed_allocation_is_a_memory_error(tmp_path):
    script = """
        from srmvec._utils import memory as _memory
        expected = masses()
        _memory.memory_limit = lambda: float("inf")  # so that the allocations are really tried
        cap_memory(2**28)
        for views, options in [
            (rng.normal(size=(12_000, 2)), {"n_neighbors": 10_000}),
            (x, {"n_clusters": 19, "focal_sets": "full", "solver": "softmax"}),
        ]:
            try:
                srmvec.cluster(views, n_threads=2, **options)
            except MemoryError:
                print((masses() == expected).all())
    """
    assert run(script, tmp_path) == ["True", "True"]


def peak_bytes(views, **options):
    tracemalloc.start()
    try:
        srmvec.cluster(views, n_threads=1, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.resource
@pytest.mark.parametrize(("preset", "n"), [("default", 8000), ("paper", 12_000)])
def test_no_square_array_is_held(preset, n):
    x = 5 * np.eye(3)[np.arange(n) % 3] + np.random.default_rng(0).normal(size=(n, 3))
    assert peak_bytes(x, n_clusters=3, preset=preset) < n * n  # not even one of bytes


@pytest.mark.slow
@pytest.mark.resource
@pytest.mark.parametrize(
    ("n", "widths", "kind"),
    [
        (1200, [6000], float),
        (1200, [3000] * 3, np.float32),
        (200, [40_000], float),
        (1200, [20_000], "counts"),
    ],
)
def test_wide_views_take_no_more_than_the_estimate(n, widths, kind):
    rng = np.random.default_rng(0)
    views = [rng.normal(size=(3, d))[np.arange(n) % 3] + rng.normal(size=(n, d)) for d in widths]
    if kind == "counts":
        views = [sparse.csr_array(rng.poisson(np.exp(view) / 50)) for view in views]
    else:
        views = [view.astype(kind) for view in views]
    estimate = bytes_for_graph(check_views(views), Params())
    assert estimate / 3 < peak_bytes(views) < estimate


@pytest.mark.slow
@pytest.mark.resource
def test_empty_columns_cost_little():
    words = sparse.csr_array(planted(150)[1])
    words.resize(150, 2**20)
    assert peak_bytes(words, n_clusters=3, beta=0.1) < 64 * 2**20


@on_linux
@pytest.mark.slow
@pytest.mark.resource
def test_memory_does_not_grow_over_many_fits(tmp_path):
    script = """
        import gc, resource, sys

        def footprint(fits):
            for _ in range(fits):
                srmvec.cluster(x[:12], n_clusters=2, support="graph", tol=1, n_threads=1)
            gc.collect()
            pages = int(open("/proc/self/statm").read().split()[1])
            return np.array([sys.getallocatedblocks(), pages * resource.getpagesize()])

        before = footprint(350)  # until the libraries' caches are full
        print(*footprint(300) - before, sep="\\n")
    """
    blocks, resident = map(int, run(script, tmp_path))
    assert blocks < 300  # under one Python object a fit
    assert resident < 2**20


@on_linux
@pytest.mark.parametrize(("asked", "spins"), [(None, False), ("ACTIVE", True)])
@pytest.mark.slow
def test_idle_threads_sleep_unless_the_user_has_them_spin(asked, spins):
    if not OPENMP:
        pytest.skip("built without OpenMP")
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment |= {"OMP_DISPLAY_ENV": "VERBOSE"} | ({"OMP_WAIT_POLICY": asked} if asked else {})
    script = "import os, srmvec._kernels; print(os.environ.get('OMP_WAIT_POLICY'))"
    done = subprocess.run(
        [sys.executable, "-P", "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == [str(asked)]
    if "GOMP_SPINCOUNT" not in done.stderr:
        pytest.skip("only GNU OpenMP says how long it spins")
    assert ("GOMP_SPINCOUNT = '0'" not in done.stderr) == spins


@on_linux
@pytest.mark.parametrize("module", ["numpy", "scipy.linalg", "srmvec._api"])
@pytest.mark.slow
def test_ctrl_c_while_the_command_line_loads(module, tmp_path):
    script = f"""
        import os, runpy, signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def interrupt(event, arguments):
            if event == "import" and arguments[0] == "{module}":
                os.kill(os.getpid(), signal.SIGINT)

        sys.addaudithook(interrupt)
        sys.argv = ["srmvec", "demo"]
        runpy.run_module("srmvec", run_name="__main__")
    """
    call = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")


def test_blas_is_restored_when_fits_end_in_another_order_than_they_began():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as two:
        before, first, second = counts(), single_blas(), single_blas()
        one.submit(first.__enter__).result()
        two.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert counts() <= {1}
        two.submit(second.__exit__, None, None, None).result()
        assert counts() == before
