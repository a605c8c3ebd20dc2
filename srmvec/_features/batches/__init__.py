"""Scaled rows and their batches -> leading components with the batches removed.

`fit_correction` gives a small `Correction`, with which `correct` moves each object on its own.
`add_batches` extends it to batches that it has not seen. `mixing` says how mixed batches are.

`batches` is an integer array with a row per object and a column per kind of batch, such as donor
and run. Each column numbers its batches from 0, and has -1 where the batch is missing.
"""

from .arrays import correction_from_arrays, correction_to_arrays
from .correction import Correction, add_batches, correct, fit_correction
from .mixing import mixing

__all__ = [
    "Correction",
    "add_batches",
    "correct",
    "correction_from_arrays",
    "correction_to_arrays",
    "fit_correction",
    "mixing",
]
