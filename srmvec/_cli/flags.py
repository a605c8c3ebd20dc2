"""The command line's commands and flags. The flags of the method follow from `Params`."""

import argparse
import re
import shlex
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from .._params import SPECS, options_of
from .._utils import Option, Row

TABLE_FLAGS = ("decimal", "encoding", "max_bytes", "missing")
VIEW_FLAGS = ("ids", "labels", "ignore", "objects_in", "header", "column_groups", "use_rep")
# Quotes do not stop a spreadsheet from running these. Leading apostrophes count as part of the
# pattern, so that two IDs never come out alike.
_FORMULA = re.compile(r"['\s]*[-+=@＝＋－＠]|'*[\t\r\n]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_FLAG_NAMES = {"random_state": "seed"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"srmvec: error: {' '.join(message.split())} (see {self.prog} --help)\n")


class Arguments(argparse.Namespace):
    """What was typed. A flag is None if it was not given, or if the command has no such flag."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # argparse's own
            raise AttributeError(name)
        return None

    @property
    def inputs(self) -> list[Path]:
        """The files that must not be overwritten. Only a result may replace a result."""
        files = self.given("metadata", "known", "links").values()
        result = [self.result] if self.command == "predict" else []
        return [*files, *(self.files or ()), *result]

    def given(self, *names: str) -> dict[str, Any]:
        """Return the values of those of the named flags that were given."""
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def flag(option: str) -> str:
    """Spell an option's name as its flag."""
    return "--" + _FLAG_NAMES.get(option, option).replace("_", "-")


def as_typed(part: Option | Row) -> str:
    """Spell what a message names as it is typed here, so ``ids=False`` reads ``--no-ids``."""
    if isinstance(part, Row):
        return str(part.number if part.ids is None else part.ids[part.number])
    if part.value is False or part.value == ():
        return flag(f"no_{part.name}")
    if part.value is None or part.value is True:
        return flag(part.name)
    return f"{flag(part.name)} {shlex.quote(str(part.value))}"


def as_cell(name: Any) -> str:
    """Return a name as text, with an apostrophe in front if it would be taken for a formula."""
    text = str(name)
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def method_options(*steps: str) -> list[str]:
    """List the options of some steps that are flags as they are. The readers share `missing`."""
    return [name for name in options_of(*steps) if name not in ("precomputed", "missing")]


class _ByName(argparse.Action):
    """Gather repeated NAME=VALUE into a dict, reading each value with the function `const`.

    Where the usage has the name in brackets, one bare value may stand for all the names.
    """

    def __call__(self, parser: Any, args: Any, text: Any, flag: Any = None) -> None:
        name, equals, value = text.partition("=")
        earlier = getattr(args, self.dest) or {}
        if not (equals or earlier) and "[" in str(self.metavar):
            setattr(args, self.dest, text)
        elif not (name and value) or isinstance(earlier, str) or name in earlier:
            raise argparse.ArgumentError(self, f"takes {self.metavar}, once for each: not {text!r}")
        else:
            setattr(args, self.dest, earlier | {name: self.const(value)})


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _two_names(text: str) -> tuple[str, ...]:
    names = _names(text)
    if not len(names) == len(set(names) - {""}) == 2:
        raise argparse.ArgumentTypeError(f"takes two columns, as in os_days,os_event: not {text!r}")
    return tuple(names)


# How a value is read follows from what stands for it in the help. Any other is one piece of text.
_READ_AS: dict[str, dict[str, Any]] = {
    "N": {"type": int},
    "X": {"type": float},
    "FILE": {"type": Path},
    "RESULT": {"type": Path},
    "PATH": {"type": Path, "nargs": "+"},
    "DIR": {"type": Path, "required": True},
    "CSV": {"type": Path, "required": True},
    "PNG": {"type": Path, "default": "srmvec-demo.png"},
    "ID": {"nargs": "+", "action": "extend"},
    "VIEW": {"nargs": "+"},
    "PART": {"action": "append"},
    "CODE": {"action": "append"},
    "MARK": {"choices": (".", ",")},
    "{rows,columns}": {"choices": ("rows", "columns")},
    "COLUMN,...": {"type": _names, "action": "extend"},
    "TIME,EVENT": {"type": _two_names},
    "VIEW=COLUMNS": {"action": _ByName, "const": _names},
    "[VIEW=]VALUE": {"action": _ByName, "const": _number_or_text},
    "[MODALITY=]NAME": {"action": _ByName, "const": str},
    # One list keeps the order of the edits.
    "CLUSTER=NAME": {"dest": "edits", "action": "append", "type": lambda x: ("rename", x)},
    "A,B,...": {"dest": "edits", "action": "append", "type": lambda x: ("merge", x)},
    "CLUSTER[=N]": {"dest": "edits", "action": "append", "type": lambda x: ("subdivide", x)},
}

# A flag is its name, what stands for its value, and its help. A switch has the value that it sets.
_RESULT = ("result", "RESULT", "a .srmvec file")
_FOLDER = ("--output", "DIR", "the folder for the tables, the report, the chart and the result")
_PLACES = [
    ("--spatial", "COLUMN,...", "columns of coordinates in a tissue"),
    ("--links", "FILE", "a table with two IDs in each row, and perhaps a weight"),
]
_RENAMED = ("--views", "VIEW", "the fitted views that the files hold, in order")
_THREADS = ("--threads", "N", "by default, all cores")
_TABLES = [
    ("--metadata", "FILE", "a table of IDs and other columns, which flags may name"),
    ("--missing", "CODE", "a code for a missing value"),
    ("--no-missing", [], "take every number as real"),
    ("--decimal", "MARK", "'.' (the default) or ','"),
    ("--encoding", "NAME", "of text files; UTF-8 by default"),
    ("--max-bytes", "N", "the most to decompress; 4 GiB by default"),
]
_VIEWS = [
    *_TABLES,
    ("--batch", "COLUMN,...", "columns of batches to remove"),
    ("--covariates", "COLUMN,...", "columns of numbers whose effect to remove"),
    ("--ids", "NAME", "the column or variable of IDs"),
    ("--no-ids", False, "there is none"),
    ("--labels", "NAME", "the column or variable of known classes"),
    ("--no-labels", False, "there is none"),
    ("--ignore", "PART", "leave out a column, sheet, view or file"),
    ("--objects-in", "{rows,columns}", "how the views lie"),
    ("--header", True, "the columns have names"),
    ("--no-header", False, "they have none"),
    ("--column-groups", "VIEW=COLUMNS", "make a view, as in size=x,y or rna='gene_*' or lab=a:z"),
    ("--use-rep", "[MODALITY=]NAME", "the layer or obsm entry of an .h5ad or .h5mu, in place of X"),
]
_ANALYSES = [
    ("--survival", "TIME,EVENT", "the columns of follow-up times and of events, to test and draw"),
    ("--reference", "CLUSTER", "the cluster that hazards are compared with"),
    ("--sample", "COLUMN", "the column of donors or samples: the units of tests"),
    ("--condition", "COLUMN", "the column of conditions, to compare abundance in"),
    ("--adjust-for", "COLUMN,...", "columns to hold constant in abundance and in hazard ratios"),
    ("--min-fraction", "X", "of the objects that must have a marker"),
    ("--no-report", False, "do not write report.html"),
]
_CENTERS = [
    ("--level", "N", "take the Nth of the summary's levels, from 1"),
    ("--centers", "ID", "which to take: IDs, or rows counted from 0 if the objects have no IDs"),
    ("--min-pos", "X", "take those of at least this Pos on the chart"),
    ("--min-sep", "X", "take those of at least this Sep on the chart"),
    ("--known", "FILE", "a table of IDs and labels, which may be blank"),
]
_EDITS = [
    ("--rename", "CLUSTER=NAME", "name a cluster"),
    ("--merge", "A,B,...", "make one cluster of several; later numbers close the gap"),
    ("--subdivide", "CLUSTER[=N]", "divide a cluster into N parts, or as many as are found"),
]
_READING = "reading files (an error says which flag is needed)"

# Each command's purpose, and its flags under their headings.
_COMMANDS: dict[str, Any] = {
    "demo": (
        "cluster three views of the wines that come with scikit-learn",
        {"arguments": [("--output", "PNG", "the chart (%(default)s); the report goes beside it")]},
    ),
    "cluster": (
        "cluster the objects in files, or a saved result again",
        {
            "arguments": [
                ("files", "PATH", "views in any format that srmvec reads; or one .srmvec file"),
                _FOLDER,
                *_PLACES,
                _THREADS,
            ],
            _READING: _VIEWS,
            "describing the clusters": _ANALYSES,
            "choosing the centres": _CENTERS,
        },
    ),
    "edit": (
        "name, merge and divide the clusters of a saved result",
        {
            "arguments": [_RESULT, _FOLDER, _THREADS],
            "edits (made in the order given; a cluster is a name or a number)": _EDITS,
            _READING: _TABLES,
            "describing the clusters": _ANALYSES,
        },
    ),
    "update": (
        "add new objects to a saved result, and keep its clusters",
        {
            "arguments": [
                _RESULT,
                ("files", "PATH", "the views, with the old objects and the new ones"),
                _FOLDER,
                _RENAMED,
                *_PLACES,
                _THREADS,
            ],
            _READING: _VIEWS,
            "describing the clusters": _ANALYSES,
        },
    ),
    "predict": (
        "place new objects among the clusters of a saved result",
        {
            "arguments": [
                _RESULT,
                ("files", "PATH", "the new objects' views; some may be left out"),
                ("--output", "CSV", "the assignments' file"),
                _RENAMED,
                _THREADS,
            ],
            _READING: _VIEWS,
        },
    ),
}


def make_parser() -> argparse.ArgumentParser:
    """Describe the commands."""
    # An abbreviation would stop working as soon as a flag that begins alike was added.
    parser = _Parser(
        "srmvec", description="Evidential clustering of multi-view data.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"srmvec {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, groups) in _COMMANDS.items():
        command = commands.add_parser(
            name, help=purpose, description=f"{purpose.capitalize()}.", allow_abbrev=False
        )
        for heading, flags in groups.items():
            group = command.add_argument_group(heading)
            for each in flags:
                _add(group, *each)

    method = commands.choices["cluster"].add_argument_group("the method")
    for name in method_options():
        spec = SPECS[name]
        # Text without fixed choices may differ from view to view.
        value = {int: "N", float: "X", str: "[VIEW=]VALUE"}[spec.kind]
        how = {"choices": spec.choices} if spec.choices else _READ_AS[value] | {"metavar": value}
        method.add_argument(flag(name), dest=name, help=spec.help, **how)
    return parser


def _add(group: Any, name: str, value: Any, purpose: str) -> None:
    names = ["-o", name] if name == "--output" else [name]
    if isinstance(value, str):
        group.add_argument(*names, metavar=value, help=purpose, **_READ_AS.get(value, {}))
    else:
        dest = name[2:].removeprefix("no-")
        group.add_argument(name, action="store_const", const=value, dest=dest, help=purpose)
