"""Scaled rows and their batches -> leading components with the batches removed.

`check_batches` numbers the user's batches. `axes_within` finds the components. `fit_effects` learns
how the batches differ along them, and `without_effects` then moves each object on its own.
`add_batches` extends the effects to new batches. `mixing` says how mixed batches are.

`codes` is an integer array with a row per object and a column per kind of batch, such as donor and
run. Each column numbers its batches from 0, and has -1 where the batch is missing. Whatever is
fitted takes the objects in random order, so that the first of them are a fair sample.
"""

from .components import axes_within
from .effects import Effects, add_batches, fit_effects, without_effects
from .given import Batches, check_batches, check_new_batches, warn_if_confounded
from .mixing import lone_batches, mixing
from .offsets import Round
from .sample import balanced_sample

__all__ = [
    "Batches",
    "Effects",
    "Round",
    "add_batches",
    "axes_within",
    "balanced_sample",
    "check_batches",
    "check_new_batches",
    "fit_effects",
    "lone_batches",
    "mixing",
    "warn_if_confounded",
    "without_effects",
]
