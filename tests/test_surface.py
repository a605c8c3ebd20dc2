"""What was released goes on working. `released-surface.json` may only ever grow."""

import dataclasses
import inspect
import json
from pathlib import Path

import numpy as np
import pytest

import srmvec
from srmvec._cli.flags import make_parser

RELEASED = json.loads((Path(__file__).parent / "data/released-surface.json").read_text())


def arguments(function):
    """Describe each argument by how it can be passed, and by its default."""
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        where = f" at {position}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
        if each.name != "self" and not each.name.startswith("_"):
            yield f"{each.name}{where}" + (
                "" if each.default is each.empty else f"={each.default!r}"
            )


def surface():
    found = {}
    for module in (srmvec, srmvec.distributed, srmvec.io, srmvec.metrics, srmvec.plot, srmvec.tl):
        names = found[module.__name__] = [*module.__all__, *["SRMVEC"] * (module is srmvec)]
        for name in names:
            value, where = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isfunction(value) or name in (
                "SRMVEC",
                "CredalPartition",
                "DecisionChart",
                "Dataset",
            ):
                found[f"{where}()"] = list(arguments(value))
            if inspect.isclass(value):
                fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
                own = {*vars(value), *(field.name for field in fields)}
                found[where] = sorted(each for each in own if not each.startswith("_"))
                for method in found[where]:
                    if inspect.isfunction(vars(value).get(method)):
                        found[f"{where}.{method}()"] = list(arguments(vars(value)[method]))

    model = srmvec.SRMVEC(2).fit(np.random.default_rng(0).normal(size=(30, 2)))
    found["fitted estimator"] = sorted(name for name in vars(model) if name.endswith("_"))
    for name, source in (("result", model.result_), ("partition", model.result_.partition)):
        frame = source.to_frame()
        found[f"{name} frame"] = [f"index {frame.index.name}", *frame.columns]
    found["evclust keys"] = list(srmvec.io.to_evclust(model.result_))
    (commands,) = make_parser()._subparsers._group_actions
    for name, parser in {"": make_parser(), **commands.choices}.items():
        found[f"command {name}".strip()] = [
            f"{flag} {choice}".strip()
            for action in parser._actions
            for flag in action.option_strings or [action.dest]
            for choice in action.choices or [""]
        ]
    return found


@pytest.fixture(scope="module")
def today():
    return surface()


@pytest.mark.parametrize("where", RELEASED)
def test_nothing_released_is_lost(today, where):
    assert set(RELEASED[where]) <= set(today[where])


@pytest.mark.parametrize("where", [where for where in RELEASED if where.endswith("()")])
def test_new_arguments_have_defaults(today, where):
    assert [each for each in today[where] if each not in RELEASED[where] and "=" not in each] == []
