"""A `Correction` as named arrays of numbers, for saving."""

from collections.abc import Iterator, Mapping
from itertools import count, takewhile

import numpy as np

from .correction import Correction, Effects
from .offsets import Round


def correction_to_arrays(correction: Correction) -> dict[str, np.ndarray]:
    """Name each array by its place, as in "effects0_round2_offsets"."""
    arrays = {"axes": correction.axes, "center": correction.center}
    for e, effects in enumerate(correction.effects):
        own = effects._asdict()
        for r, fitted in enumerate(own.pop("rounds")):
            own |= {f"round{r}_{name}": value for name, value in fitted._asdict().items()}
        arrays |= {f"effects{e}_{name}": np.asarray(value) for name, value in own.items()}
    return arrays


def correction_from_arrays(arrays: Mapping[str, np.ndarray]) -> Correction:
    """Undo `correction_to_arrays`."""
    effects = tuple(map(_effects, _numbered(arrays, "effects")))
    return Correction(arrays["axes"], arrays["center"], effects)


def _effects(arrays: Mapping[str, np.ndarray]) -> Effects:
    return Effects(
        int(arrays["column"]),
        arrays["shifts"],
        tuple(map(_round, _numbered(arrays, "round"))),
        arrays["reference"],
        arrays["reference_batch"],
    )


def _round(arrays: Mapping[str, np.ndarray]) -> Round:
    return Round(arrays["centers"], float(arrays["softness"]), arrays["means"], arrays["offsets"])


def _numbered(arrays: Mapping[str, np.ndarray], word: str) -> Iterator[dict[str, np.ndarray]]:
    """Yield the arrays under "word0_", "word1_" and so on, until there are none."""
    return takewhile(bool, (_under(arrays, f"{word}{number}_") for number in count()))


def _under(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
