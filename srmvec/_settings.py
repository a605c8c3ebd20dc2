"""The presets, and the checks on the options that override them."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any


class ConvergenceWarning(UserWarning):
    """An optimisation stopped at its limit of iterations, short of its tolerance."""


@dataclass(frozen=True)
class Settings:
    """Every choice that shapes a result. Those named as options are described there."""

    alpha: float = 0.1
    beta: float = 0.0
    ridge: float = 2.0
    delta: float = 2.0
    dimension_fraction: float = 1.0
    n_neighbors: int = 15
    weighting: str = "agreement"  # or "learned", or "given"
    support: str = "best"
    solver: str = "projected"
    max_iter: int = 1000
    tol: float = 1e-4
    max_landmarks: int | None = 20_000
    max_sample: int | None = 2_000
    random_state: int = 0
    preset: str = "default"

    @property
    def departs(self) -> bool:
        """Whether the steps that the paper lacks, and that no option names, are taken."""
        return self.preset == "default"


_PRESETS = {
    "default": Settings(),
    "paper": Settings(
        beta=0.1, ridge=1.5, weighting="learned", support="graph", solver="softmax", preset="paper"
    ),
}
_CHOICES = {"support": ("graph", "all", "best"), "solver": ("projected", "softmax")}
_LEAST_WHOLE = {
    "n_neighbors": 1,
    "max_iter": 1,
    "max_landmarks": 100,
    "max_sample": 100,
    "random_state": 0,
}
_RANGES = {  # the lowest value, whether it is itself allowed, and the highest
    "alpha": (0, True, 0.999),
    "beta": (0, True, 1e6),
    "ridge": (0, True, 1e6),
    "delta": (1, False, 100),
    "dimension_fraction": (0, False, 1),
    "tol": (0, True, 1),
}


def from_preset(preset: str) -> Settings:
    """Return a preset's settings."""
    return _PRESETS[check_choice("preset", preset, _PRESETS)]


def override(settings: Settings, **options: Any) -> Settings:
    """Check the options and apply them. None keeps a setting, except that it lifts a limit."""
    checked: dict[str, Any] = {}
    for name, value in options.items():
        if value is None:
            if name in ("max_landmarks", "max_sample"):
                checked[name] = None
        elif name in _CHOICES:
            checked[name] = check_choice(name, value, _CHOICES[name])
        elif name in _LEAST_WHOLE:
            checked[name] = check_whole(name, value, _LEAST_WHOLE[name])
        else:
            checked[name] = check_real(name, value, *_RANGES[name])
    return replace(settings, **checked)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return str(value)


def check_whole(name: str, value: Any, least: int) -> int:
    """Return `value` if it is an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def check_real(
    name: str, value: Any, low: float = -math.inf, closed: bool = True, high: float = math.inf
) -> float:
    """Return `value` if it is a number from `low`, which counts if `closed`, to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not (low < number <= high or (closed and number == low)):
        raise ValueError(f"{name} must be in {'[' if closed else '('}{low}, {high}], not {value}")
    return number
