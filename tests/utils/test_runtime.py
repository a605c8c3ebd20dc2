"""Threads, memory limits, progress bars and the build report."""

import math
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from srmvec import _kernels
from srmvec._utils import memory as _memory
from srmvec._utils import messages as _messages
from srmvec._utils import show_config
from srmvec._utils import threads as _threads
from srmvec._utils.memory import require_memory
from srmvec._utils.threads import resolve_threads, single_blas


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS has no thread control")
        yield


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    monkeypatch.setattr(_memory, "_MOUNT", tmp_path)
    monkeypatch.setattr(_memory, "_MEMBERSHIP", tmp_path / "membership")

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return write


@pytest.mark.parametrize("bad", [0, -2, 1.5, "2", True])
def test_bad_thread_counts_are_refused(bad):
    with pytest.raises((TypeError, ValueError), match="n_threads"):
        resolve_threads(bad)


def test_environment_sets_only_the_default(monkeypatch):
    monkeypatch.setattr(_threads, "OPENMP", 201511)
    monkeypatch.setenv("OMP_NUM_THREADS", "1,4")
    assert [resolve_threads(n) for n in (None, -1, 3, 10**6)] == [1, 1, 3, 64]
    monkeypatch.setattr(_threads, "OPENMP", 0)
    assert resolve_threads(3) == 1


@pytest.mark.skipif(not _threads.OPENMP, reason="this build has no OpenMP")
@pytest.mark.parametrize("limit", [1, 3])
def test_a_limit_from_threadpoolctl_sets_the_default(limit, cgroup, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    with threadpool_limits(limit):
        assert (resolve_threads(None), resolve_threads(2)) == (limit, 2)


def test_version_2_limits_are_inherited(cgroup):
    assert _memory.cpu_quota() == _memory.memory_quota() == math.inf
    cgroup({"membership": "0::/job/step", "job/step/cpu.max": "max 100000"})
    cgroup({"job/cpu.max": "50000 100000", "job/step/memory.max": "max", "memory.max": "4096"})
    assert (_memory.cpu_quota(), _memory.memory_quota(), resolve_threads(None)) == (0.5, 4096, 1)


def test_version_1_limits(cgroup):
    cgroup({"membership": "4:memory:/job\n1:cpu,cpuacct:/job"})
    cgroup({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"})
    cgroup({"cpu/job/cpu.cfs_quota_us": "250", "cpu/job/cpu.cfs_period_us": "100"})
    cgroup({"memory/job/memory.limit_in_bytes": "2048"})
    assert (_memory.cpu_quota(), _memory.memory_quota()) == (2.5, 2048)


@pytest.mark.parametrize(
    ("size", "text"), [(3 * 2**59, "about 1.5 EiB"), (2**2000, "over")], ids=["large", "vast"]
)
def test_refusal_gives_the_estimate_and_the_remedy(size, text):
    require_memory(1000, "the table", "use less")
    with pytest.raises(MemoryError, match=f"the table needs {text}.*: use less"):
        require_memory(size, "the table", "use less")


@pytest.mark.skipif(sys.platform == "win32", reason="no resource limits")
def test_address_space_limit_is_respected(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (2**20, 2**30))
    with pytest.raises(MemoryError, match=r"may use 1\.0 MiB"):
        require_memory(2**21, "the table", "use less")


@pytest.mark.parametrize("n_threads", [1, 2, 8])
def test_unlike_calls_come_back_in_order_and_the_first_is_made_here(n_threads):
    calls = [lambda k=k: (k, threading.get_ident()) for k in range(5)]
    numbers, threads = zip(*_threads.two_at_a_time(calls, n_threads), strict=True)
    assert numbers == (0, 1, 2, 3, 4)
    assert threads[0] == threading.get_ident()
    assert len(set(threads)) <= min(n_threads, 2)


def test_two_unlike_calls_run_at_once_and_an_error_in_either_is_raised():
    meeting = threading.Barrier(2, timeout=60)
    assert sorted(_threads.two_at_a_time([meeting.wait] * 2, 2)) == [0, 1]
    for calls in ([int, lambda: 1 / 0], [lambda: 1 / 0, int]):
        with pytest.raises(ZeroDivisionError):
            _threads.two_at_a_time(calls, 2)


@pytest.mark.parametrize(("count", "pieces"), [(1, 1), (1999, 1), (2000, 2), (7001, 6)])
def test_shared_slices_cover_the_rows_in_pairs(count, pieces):
    slices = _threads.shared_slices(count)
    assert len(slices) == pieces
    assert [row for part in slices for row in range(count)[part]] == list(range(count))


def test_last_holder_lifts_the_blas_limit(two_blas_threads):
    first, second = single_blas(), single_blas()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert blas_threads() == {1}
    second.__exit__(None, None, None)
    assert blas_threads() == {2}


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_is_serial_and_drops_other_threads_limits(two_blas_threads):
    meeting = threading.Barrier(2)

    def hold():
        with single_blas():
            meeting.wait()
            meeting.wait()

    holder = threading.Thread(target=hold)
    holder.start()
    meeting.wait()
    child = os.fork()
    if child == 0:
        os._exit(0 if (resolve_threads(3), blas_threads()) == (1, {2}) else 1)
    meeting.wait()
    holder.join()
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("enabled", "delay", "shown"),
    [(True, 0, True), (True, 1e6, False), (False, 0, False), (None, 0, False)],
)
def test_progress_bar(enabled, delay, shown, capsys, monkeypatch):
    monkeypatch.setattr(_messages, "_DELAY_SECONDS", delay)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    assert list(_messages.progress_bar(range(3), "counting", enabled)) == [0, 1, 2]
    assert ("counting" in capsys.readouterr().err) == shown


def test_show_config(capsys):
    show_config()
    report = capsys.readouterr().out
    assert f"Threads: {resolve_threads(None)}" in report
    assert "OpenMP: " in report
    assert "BLAS: " in report


def test_unbuilt_source_tree_explains_itself(tmp_path):
    (tmp_path / "unbuilt").mkdir()
    (tmp_path / "unbuilt" / "__init__.py").write_text(Path(_kernels.__file__).read_text())
    command = [sys.executable, "-c", "import unbuilt"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "Python has found the source tree" in run.stderr
