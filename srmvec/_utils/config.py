"""Report how srmvec was built and what it runs on."""

import platform
from importlib.metadata import version

from threadpoolctl import threadpool_info

from .._kernels.build_info import AVX2_DISPATCH, OPENMP
from .threads import resolve_threads


def show_config() -> None:
    """Print the versions, the OpenMP support, the default thread count and the BLAS in use."""
    print(f"srmvec: {version('srmvec')}")
    print(f"Python: {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(f"NumPy: {version('numpy')}")
    print(f"SciPy: {version('scipy')}")
    print(f"OpenMP: {f'yes ({OPENMP})' if OPENMP else 'no, this is a serial build'}")
    print(f"AVX2 dispatch: {'yes' if AVX2_DISPATCH else 'no'}")
    print(f"Threads: {resolve_threads(None)}")
    libraries = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    for blas in libraries:
        print(f"BLAS: {blas['internal_api']} {blas['version']} ({blas['filepath']})")
    if not libraries:
        print("BLAS: none that threadpoolctl can control")
