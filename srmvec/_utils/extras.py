"""Import optional dependencies, with an error that names the extra."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra of srmvec provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {module}, which comes with srmvec's '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of srmvec'
        ) from error
