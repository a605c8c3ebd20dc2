"""Imports point up the list of steps, go through their doors, and form no cycle."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import srmvec

PACKAGE = Path(srmvec.__file__).parent
STEPS = [
    "_input",
    "_features",
    "_links",
    "_graph",
    "_validation",
    "_ensemble",
    "_masses",
    "_constraints",
    "_paper",
]
LAYERS = ["_process", "_kernels", "_utils", "_params", *STEPS]
LAYERS += ["_wording", "_edits", "_update", "_annotations", "_pipeline", "_result", "_api"]
SOURCES = {
    path.relative_to(PACKAGE).with_suffix("").parts: ast.parse(path.read_text(encoding="utf-8"))
    for path in PACKAGE.rglob("*.py")
}


def imports():
    """Yield each importing module and the module that it imports, as paths in the package."""
    for own, tree in SOURCES.items():
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)):
            here = ".".join(["srmvec", *own[:-1]])
            package, *base = resolve_name("." * node.level + (node.module or ""), here).split(".")
            for name in (each.name for each in node.names if package == "srmvec"):
                tried = (*base, name), (*base, name, "__init__"), tuple(base), (*base, "__init__")
                yield own, next((path for path in tried if path in SOURCES), tuple(base))


def test_imports_point_up_the_list():
    rank = {name: position for position, name in enumerate(LAYERS)}
    core = {(own[0], other[0]) for own, other in imports() if own[0] in rank}
    assert ("_pipeline", "_ensemble") in core
    upward = {pair for pair in core if rank.get(pair[1], len(rank)) > rank[pair[0]]}
    assert upward == set()


def test_no_modules_import_each_other():
    order = TopologicalSorter()
    for own, other in imports():
        if own != ("__init__",):  # it names everything, and imports on first use
            order.add(own, other)
    assert ("_result", "clustering") in order.static_order()


def test_steps_are_entered_by_their_doors():
    outside = [(own, other) for own, other in imports() if own[0] != other[0] and other[0] in STEPS]
    assert outside and [pair for pair in outside if pair[1][1:] not in [(), ("__init__",)]] == []


def test_only_the_api_and_saving_read_the_private_fields_of_results():
    private = {"_learned", "_ensemble", "_model"}
    readers = {
        own[:2] if own[0] == "io" else own[0]
        for own, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr in private
    }
    assert readers == {"_api", "_result", ("io", "_saved")}
