"""The presets, and the checks on the options that override them."""

from dataclasses import dataclass, fields, replace
from typing import Any

from ._utils import check_choice, check_real, check_whole


@dataclass(frozen=True)
class Departures:
    """The steps that the paper lacks, and that no option names. Each can be measured alone."""

    local_ridge: bool = True  # the ridge grows with an object's distance to its neighbours
    long_link_discount: bool = True  # links that cross a gap are weakened
    regression: bool = True  # z gains its regression on the views
    consensus: bool = True  # d comes from weighted partitions of W, not from diffusion on it
    outliers: bool = True  # objects far from every cluster move mass to the empty set
    auto_focal_sets: bool = True


@dataclass(frozen=True)
class Params:
    """Every choice that shapes a result. Those named as options are described there."""

    alpha: float = 0.1
    beta: float = 0.0
    ridge: float = 2.0
    delta: float = 2.0
    dimension_fraction: float = 1.0
    n_neighbors: int = 15
    weighting: str = "agreement"  # or "learned", or "given"
    min_cluster_size: int = 3
    support: str = "best"
    solver: str = "projected"
    max_iter: int = 1000
    tol: float = 1e-4
    max_landmarks: int | None = 20_000
    max_sample: int | None = 2_000
    random_state: int = 0
    preset: str = "default"
    departures: Departures = Departures()


PRESETS = {
    "default": Params(),
    "paper": Params(
        beta=0.1,
        ridge=1.5,
        weighting="learned",
        support="graph",
        solver="softmax",
        preset="paper",
        departures=Departures(*[False] * len(fields(Departures))),
    ),
}
AFFINITY_OPTIONS: dict[str, Any] = {  # those of `learn_affinity`, with their defaults
    "preset": "default",
    "precomputed": None,
    "scaling": "auto",
    "view_weights": None,
    "alpha": None,
    "beta": None,
    "ridge": None,
    "delta": None,
    "dimension_fraction": None,
    "n_neighbors": None,
    "max_landmarks": Params.max_landmarks,
    "max_sample": Params.max_sample,
    "random_state": Params.random_state,
}
_CHOICES = {"support": ("graph", "all", "best"), "solver": ("projected", "softmax")}
_LEAST_WHOLE = {
    "n_neighbors": 1,
    "min_cluster_size": 1,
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


def from_preset(preset: str) -> Params:
    """Return a preset's settings."""
    return PRESETS[check_choice("preset", preset, PRESETS)]


def override(params: Params, **options: Any) -> Params:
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
    return replace(params, **checked)


def affinity_settings(
    preset: str, precomputed: str | None, scaling: Any, view_weights: Any, **options: Any
) -> Params:
    """Check the options of `learn_affinity`, and refuse those that would have no effect."""
    params = override(from_preset(preset), **options)
    if precomputed is not None:
        kind = check_choice("precomputed", precomputed, ("affinity", "distances"))
        idle = {name: options[name] for name in _RANGES if name in options}
        idle["view_weights"] = view_weights
        idle["scaling"] = None if isinstance(scaling, str) and scaling == "auto" else scaling
        idle["n_neighbors"] = options["n_neighbors"] if kind == "affinity" else None
        _refuse_idle(idle, f"with precomputed={kind!r}")
        return params
    if isinstance(view_weights, str):
        check_choice("view_weights", view_weights, ("agreement", "learned", "equal"))
    if view_weights is not None:
        is_rule = isinstance(view_weights, str) and view_weights != "equal"
        params = replace(params, weighting=view_weights if is_rule else "given")
    if params.weighting != "learned":
        _refuse_idle({"delta": options["delta"]}, 'unless view_weights="learned"')
    if not params.beta:
        _refuse_idle({"dimension_fraction": options["dimension_fraction"]}, "while beta is 0")
    return params


def _refuse_idle(options: dict[str, Any], when: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"{name} has no effect {when}: leave it out")
