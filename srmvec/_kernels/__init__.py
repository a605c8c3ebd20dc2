"""Compiled hot loops: arrays in, arrays out, no policy."""

from importlib.util import find_spec

if find_spec(f"{__name__}.build_info") is None:
    raise ImportError(
        f"srmvec's compiled kernels are not in {__path__[0]}: Python has found the source tree, "
        "which hides any installed srmvec. Run from another directory, or make the tree "
        "importable with: pip install --no-build-isolation --editable ."
    )
