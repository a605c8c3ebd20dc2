"""The options of a fit, each declared once.

The functions' signatures and checks, the estimator's parameters and the command line's flags all
follow from the fields of `Params`. A result stores its `Params`, so no later step can forget one.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial, wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ._utils import Message, Option, check_choice, check_real, check_whole

_Function = TypeVar("_Function", bound=Callable[..., Any])

STEPS = ("graph", "chart", "masses")
_SEEDS = 2**32
_HUGE = 1e6
_BY_CHART: Any = None  # a penalty that is chosen by its chart, before any step reads it


class Spec(NamedTuple):
    """What an option takes, and which of the `STEPS` reads it.

    `kind` is the type of its value on the command line, and `help` describes it there. None asks
    for the preset's value, unless the option `is_literal`: then it is checked like any other.
    """

    step: str
    kind: type
    help: str
    check: Callable[[str, Any], Any]
    choices: tuple[str, ...] = ()
    is_literal: bool = False


def _option(default: Any, *spec: Any, **more: Any) -> Any:
    return field(default=default, metadata={"spec": Spec(*spec, **more)})


def _choice(default: Any, step: str, help: str, choices: tuple[str, ...], **more: Any) -> Any:
    return _option(
        default, step, str, help, partial(check_choice, choices=choices), choices, **more
    )


def _real(low: float, high: float, *, closed: bool = True) -> Callable[[str, Any], float]:
    return partial(check_real, low=low, closed=closed, high=high)


def _whole_or_none(least: int) -> Callable[[str, Any], int | None]:
    return lambda name, value: None if value is None else check_whole(name, value, least)


def _seed(name: str, value: Any) -> int:
    """Draw a seed from None or from a generator, so that the result can record it."""
    if isinstance(value, np.random.RandomState):
        return int(value.randint(_SEEDS, dtype=np.int64))
    if value is None or isinstance(value, np.random.Generator):
        return int(np.random.default_rng(value).integers(_SEEDS))
    return check_whole(name, value, 0)


def _plain(name: str, value: Any) -> Any:
    """Copy a value, or a list or dict of values, into what JSON can hold. Its step checks it."""
    if isinstance(value, Mapping) or hasattr(value, "to_dict"):
        return {str(key): _plain(name, own) for key, own in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_plain(name, own) for own in value]
    return value


def _codes(name: str, value: Any) -> list[Any]:
    """List the missing-value codes. NaN becomes a word, since JSON cannot hold it."""
    codes = _plain(name, value)
    return [x if x == x else "nan" for x in (codes if isinstance(codes, list) else [codes])]


def _view_weights(name: str, value: Any) -> Any:
    if isinstance(value, str):
        return check_choice(name, value, ("agreement", "learned", "equal"))
    return _plain(name, value)


_POSITIVE = _whole_or_none(1)
_SAMPLE_SIZE = _whole_or_none(100)


@dataclass(frozen=True, eq=False)
class Params:
    """The checked options, with the preset's values filled in. `srmvec.cluster` describes each."""

    preset: str = _choice(
        "default", "graph", "'paper' follows the paper", ("default", "paper"), is_literal=True
    )
    precomputed: str | None = _choice(
        None, "graph", "the input is a square matrix of these", ("affinity", "distances")
    )
    scaling: Any = _option("auto", "graph", str, "how views are scaled", _plain, is_literal=True)
    missing: Any = _option(None, "graph", float, "numbers that stand for no value", _codes)
    view_weights: Any = _option("agreement", "graph", str, "how much views count", _view_weights)
    graph: str = _choice(
        "auto",
        "graph",
        "which objects each is rebuilt from",
        ("auto", "neighbors", "subspaces"),
        is_literal=True,
    )
    n_neighbors: int = _option(15, "graph", int, "how many objects each may draw on", _POSITIVE)
    alpha: float = _option(0.1, "graph", float, "the l1 penalty", _real(0, 0.999))
    beta: float = _option(0.0, "graph", float, "the weight of the dimension term", _real(0, _HUGE))
    ridge: float = _option(2.0, "graph", float, "the l2 penalty", _real(0, _HUGE))
    delta: float = _option(
        2.0, "graph", float, "the power of learned view weights", _real(1, 100, closed=False)
    )
    dimension_fraction: float = _option(
        1.0, "graph", float, "the share of dimensions that are compared", _real(0, 1, closed=False)
    )
    max_landmarks: int | None = _option(
        20_000, "graph", int, "the most objects clustered together", _SAMPLE_SIZE, is_literal=True
    )
    max_sample: int | None = _option(
        2_000, "graph", int, "the most objects that weigh the views", _SAMPLE_SIZE, is_literal=True
    )
    random_state: int = _option(0, "graph", int, "the seed", _seed, is_literal=True)

    n_clusters: int | None = _option(
        None, "chart", int, "the number of clusters; found by default", _POSITIVE, is_literal=True
    )
    resolution: float = _option(
        1.0,
        "chart",
        float,
        "above 1 for more clusters, and below it for fewer",
        _real(0, _HUGE, closed=False),
        is_literal=True,
    )
    min_cluster_size: int = _option(3, "chart", int, "the fewest objects in a cluster", _POSITIVE)
    support: str = _choice("best", "chart", "whose evidence makes Pos", ("graph", "all", "best"))

    focal_sets: Any = _option(
        None,
        "masses",
        str,
        "the sets of clusters that may hold mass",
        _plain,
        ("auto", "full", "pairs", "singletons"),
    )
    solver: str = _choice("projected", "masses", "how masses are fitted", ("projected", "softmax"))
    max_iter: int = _option(1000, "masses", int, "the solver's most iterations", _POSITIVE)
    tol: float = _option(1e-4, "masses", float, "the solver's tolerance", _real(0, 1))

    @classmethod
    def of(cls, **options: Any) -> "Params":
        """Check options, and take the others from the preset."""
        preset = check_choice("preset", options.get("preset", "default"), PRESETS)
        return PRESETS[preset].updated(**options)

    def updated(self, **options: Any) -> "Params":
        """Check options, and return a copy that has them."""
        if unknown := options.keys() - SPECS.keys():
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        checked = check_each(options)
        params = replace(self, **checked)
        asked = {name for name, value in checked.items() if value != DEFAULTS[name]}
        for names, when in params._idle():
            if idle := sorted(asked.intersection(names)):
                raise ValueError(
                    Message("{} has no effect {}: leave it out", Option(idle[0]), when)
                )
        return params

    @property
    def weighting(self) -> str:
        """Where the view weights come from: "agreement", "learned" or "given"."""
        return self.view_weights if self.view_weights in ("agreement", "learned") else "given"

    def changed(self, *steps: str) -> dict[str, Any]:
        """Return the options that differ from the preset's, of some `STEPS` or by default all."""
        usual = PRESETS[self.preset]
        values = {name: getattr(self, name) for name in options_of(*steps)}
        return {name: own for name, own in values.items() if own != getattr(usual, name)}

    def for_graph(self) -> "Params":
        """Return what an affinity remembers: the later steps' options are the preset's."""
        return replace(PRESETS[self.preset], **self.changed("graph"))

    def for_other_clusters(self) -> "Params":
        """Drop what holds only for the fitted clusters: their number, and any listed focal sets."""
        family = self.focal_sets if isinstance(self.focal_sets, str) else None
        return replace(self, n_clusters=None, focal_sets=family)

    def _idle(self) -> Iterator[tuple[Iterable[str], str]]:
        """Yield the options that the others leave without effect, and why."""
        if self.precomputed:
            in_use = {"preset", "precomputed", "max_landmarks", "max_sample", "random_state"}
            if self.precomputed == "distances":
                in_use.add("n_neighbors")
            yield set(options_of("graph")) - in_use, f"with precomputed={self.precomputed!r}"
        if self.weighting != "learned":
            yield ["delta"], 'unless view_weights="learned"'
        if self.beta == 0:
            yield ["dimension_fraction"], "while beta is 0"
        if self.n_clusters is not None:
            yield COUNTING, "when the number of clusters is given"


SPECS: dict[str, Spec] = {each.name: each.metadata["spec"] for each in fields(Params)}
DEFAULTS = {name: getattr(Params, name) if own.is_literal else None for name, own in SPECS.items()}
COUNTING = ("min_cluster_size", "resolution")  # these only help to find the number of clusters
PRESETS = {
    "default": Params(),
    "paper": Params(
        preset="paper",
        alpha=_BY_CHART,
        beta=_BY_CHART,
        ridge=1.5,
        view_weights="learned",
        solver="softmax",
    ),
}


def check_each(options: dict[str, Any]) -> dict[str, Any]:
    """Check each option alone, and drop those that ask for the preset's value."""
    return {
        name: SPECS[name].check(name, value)
        for name, value in options.items()
        if value is not None or SPECS[name].is_literal
    }


def options_of(*steps: str) -> list[str]:
    """List the options of some `STEPS`, or by default of all."""
    return [name for name, spec in SPECS.items() if spec.step in (steps or STEPS)]


def takes_options(*steps: str, but: tuple[str, ...] = ()) -> Callable[[_Function], _Function]:
    """Make a function's ``**options`` those of some steps, or of all, and refuse any other."""

    def declare(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        own += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=DEFAULTS[name])
            for name in options_of(*steps)
            if name not in (*signature.parameters, *but)
        ]
        signature = signature.replace(parameters=own)

        @wraps(function)
        def checked(*arguments: Any, **options: Any) -> Any:
            if unknown := sorted(options.keys() - signature.parameters.keys()):
                name = function.__name__
                raise TypeError(f"{name}() got an unexpected keyword argument {unknown[0]!r}")
            return function(*arguments, **options)

        vars(checked)["__signature__"] = signature
        return cast(_Function, checked)

    return declare
