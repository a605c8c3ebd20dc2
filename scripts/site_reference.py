"""A Griffe extension that mends two things which its reading of the source gets wrong."""

from typing import Any

import griffe


class Corrections(griffe.Extension):
    """Make the reference show what Python itself would."""

    def on_package(self, *, pkg: griffe.Module, **kwargs: Any) -> None:
        """Point `srmvec.markers` at the function, and not at its module of the same name."""
        pkg.set_member("markers", griffe.Alias("markers", pkg["_describe.markers.markers"]))

    def on_function(self, *, func: griffe.Function, **kwargs: Any) -> None:
        """Correct a function's parameters."""
        _separate_parameters(func)

    def on_class(self, *, cls: griffe.Class, **kwargs: Any) -> None:
        """Correct a constructor's parameters."""
        _separate_parameters(cls)


def _separate_parameters(owner: griffe.Function | griffe.Class) -> None:
    """Give parameters that share a line their own types and defaults, and not the first one's."""
    for section in owner.docstring.parsed if owner.docstring else ():
        if section.kind is not griffe.DocstringSectionKind.parameters:
            continue
        for entry in section.value:
            if entry.name not in owner.parameters:  # it follows from Params
                continue
            own = owner.parameters[entry.name]
            entry.value = own.default
            if any(entry.annotation is other.annotation for other in owner.parameters):
                entry.annotation = own.annotation
