"""Compiled hot loops: arrays in, arrays out, no policy."""

import os
from importlib import import_module
from importlib.util import find_spec

if find_spec(f"{__name__}.build_info") is None:
    raise ImportError(
        f"srmvec's compiled kernels are not in {__path__[0]}: Python has found the source tree, "
        "which hides any installed srmvec. Run from another directory, or make the tree "
        "importable with: pip install --no-build-isolation --editable ."
    )


def _start_openmp() -> None:
    """Have idle threads sleep. If they spin, they take the cores that others are waiting for.

    OpenMP has no call for this, and reads the environment once. A user's own choice stands.
    """
    is_ours = "OMP_WAIT_POLICY" not in os.environ
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        import_module(f"{__name__}.build_info").start_openmp()
    finally:
        if is_ours:
            del os.environ["OMP_WAIT_POLICY"]


_start_openmp()
