"""What each column of a table is for. A file and a data frame are judged by the same rules."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn

import numpy as np

from .._utils import Message, Option, listed, warn
from .columns import (
    CATEGORIES,
    DATES,
    FLAWED,
    MOST_LEVELS,
    NUMBERS,
    TEXT,
    VECTORS,
    Column,
    Roles,
    are_numeric,
    level_name,
    read_column,
)
from .spelling import parse_numbers

IDS = "IDs"
FREE_TEXT = "free text"

# Matched against the words of a name, in lower case and joined by single spaces.
_PERSON = re.compile("subject|patient|participant|respondent|donor")  # never a quantity
_SUBJECT = (
    f"{_PERSON.pattern}|sample|person|customer|user|case|record|object|row|cell|specimen"
    "|animal|mouse|individual|volunteer|client|member|student|employee|account|household|accession"
)
ID = re.compile(rf"(.* )?(ids?|uu?id)|({_SUBJECT})id|barcodes?|row ?names?|obs names")
MAYBE_ID = re.compile(
    rf"(.* )?(index|idx|key|code|names?|no|nr|number)|{_SUBJECT}|mrn|seqn|([peisr]|pt)id"
    r"|(pat|u?subj)(id|no)"
)
LABELS = re.compile(
    r"((.* )?(true|class)?labels?|(ground ?)?truth|gt|gnd|y ?(true|train|test))[ \d]*"
)
MAYBE_LABELS = re.compile(
    r"(y|labels? .*|(.* )?(cluster|species|cell type)"
    r"|(true )?(class(es)?|target|group|category|type|outcome))( ids?)?[ \d]*"
)
COUNTER = re.compile(r"|unnamed 0( \d)?|x|1|n|no|nr|num|number|index|idx|level 0|obs|row( ?n\w+)?")
_HOMONYMS = re.compile(r"IDS|Ids|GT\d*|GND\d*|[Gg]nd\d*")  # also a gene, an enzyme and a voltage
_NAMELESS = re.compile(r"(Unnamed: 0(\.\d)?)?")

_YEAR = r"(19|20)\d\d"
_MONTH = r"(0[1-9]|1[0-2])"
_DAY = r"([0-2]\d|3[01])"
_DATE = re.compile(
    rf"{_YEAR}{_MONTH}({_DAY}(\d{{4}}|\d{{6}})?)?|[0-3]?\d{_DAY}{_YEAR}|\d\d{_MONTH}{_DAY}"
    rf"|{_YEAR}-{_MONTH}-{_DAY}.*|0|-1|-?9+"  # the last three stand for an unknown date
)
_EARLIEST = 190000  # of the numbers that may be dates
_FEWEST_DATES = 10  # fewer numbers may look like dates by chance
_FEWEST_TO_TELL_IDS = 20  # among fewer rows, a feature's whole numbers often all differ
_MOST_ID_COLUMNS = 4  # a table with more columns of varied whole numbers holds counts
# In a wider table of numbers, such as counts of words, "label" or "id" is one more feature unless
# it is near an end.
_MOST_NAMES_JUDGED = 100
_NEAR_AN_END = 10

_NOTES = dict.fromkeys(
    [
        *("labels", "other IDs", "row numbers", "annotation", "tallies", "contaminants"),
        *("higher taxa", "sample tags", "CRISPR guides"),
    ],
    "Left out of {view!r} as {role}: {names}.",
) | {
    "missing": "In {view!r}, {names} were read as missing values.",
    "ranks": "In {view!r}, ordered answers were read as ranks: {names}.",
    "respelled": "In {view!r}, spellings that differ by case or spaces were joined: {names}.",
    "turned": "In {view!r}, the samples were read from {names}.",
}


@dataclass(frozen=True)
class Options:
    """What the caller says about a table, as `read_views` takes it.

    `given` has the role of each column that an option names, and `found` collects the names that
    some table had. `features` are features whatever they look like. `gaps` are the words for a
    missing value, in lower case. Only a table from a file has a `decimal` mark.
    """

    ids: str | Literal[False] | None = None
    labels: str | Literal[False] | None = None
    objects_in: str | None = None
    header: bool | None = None
    decimal: str | None = None
    gaps: frozenset[str] = frozenset([""])
    given: Roles = field(default_factory=dict)
    features: frozenset[str] = frozenset()
    found: set[str] = field(default_factory=set)

    def role_of(self, *names: str) -> str:
        """Return the role that an option gives to one of `names`, or "" if none does."""
        for name in names:
            if name in self.given:
                self.found.add(name)
                return self.given[name]
        return ""

    def read(self, table: Any, j: int) -> Column:
        """Return a table's column as what it holds."""
        return read_column(table.iloc[:, j], self.gaps, self.decimal)

    def names(self, name: str) -> bool:
        """Whether any option names this column."""
        return name in self.given or name in self.features

    def ignores(self, name: str) -> bool:
        """Whether `ignore` names this column, file, sheet, modality or type of feature."""
        return self.given.get(name) == "ignored" and bool(self.role_of(name))

    def refuse(self, problem: str, in_memory: str, **choices: Any) -> NoReturn:
        """Stop, with a remedy that suits a data frame, or the options that settle it for a file."""
        if self.decimal is None:
            raise ValueError(f"{problem}: {in_memory}")
        raise unsettled(problem, **choices)


def unsettled(problem: str, **choices: Any) -> ValueError:
    """Return an error that names the options which settle it, each with one value or several."""
    options = [
        Option(name, value)
        for name, given in choices.items()
        for value in (given if isinstance(given, list) else [given])
    ]
    return ValueError(Message("{}: pass " + " or ".join(["{}"] * len(options)), problem, *options))


def is_named(name: str, *patterns: re.Pattern[str]) -> bool:
    """Whether `name` fits one of the patterns, whatever its case and punctuation."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return any(pattern.fullmatch(" ".join(words)) for pattern in patterns)


def notes_on(view: str, roles: Roles) -> tuple[str, ...]:
    """Return a sentence for each kind of thing that was done to a view by default."""
    return tuple(
        template.format(view=view, role=role, names=listed(names))
        for role, template in _NOTES.items()
        if (names := [name for name in roles if roles[name] == role])
    )


def _suspects(table: Any, names: list[str], options: Options) -> list[int]:
    """Return the positions of the columns that may be something other than measurements."""
    is_suspect = ~are_numeric(table)
    places = np.flatnonzero(~is_suspect)
    ends = np.r_[places[:_NEAR_AN_END], places[-_NEAR_AN_END:]]
    for j in ends if len(places) > _MOST_NAMES_JUDGED else places:
        is_suspect[j] = is_named(names[j], ID, MAYBE_ID, LABELS, MAYBE_LABELS, COUNTER)
    if options.objects_in != "columns":
        top = np.sort(table.iloc[:200].iloc[:, places].to_numpy(float, na_value=np.nan), axis=0)
        are_whole = ((top == np.round(top)) | np.isnan(top)).all(axis=0)
        are_varied = are_whole & (2 * (top[1:] > top[:-1]).sum(axis=0) >= len(top))
        is_suspect[places[are_varied]] |= are_varied.sum() <= _MOST_ID_COLUMNS
        for k in np.flatnonzero(are_whole & (top > _EARLIEST).any(axis=0)):
            is_suspect[places[k]] |= _look_like_dates(top[:, k])
    return np.flatnonzero(is_suspect).tolist()


def sort_columns(
    table: Any, options: Options, has_ids: bool
) -> tuple[dict[int, Column], dict[int, str]]:
    """Return the columns that need a closer look, and the role of each that is no feature.

    Both are by position. `has_ids` says whether the table has its IDs in an index.
    """
    names = list(map(str, table.columns))
    columns = {j: options.read(table, j) for j in _suspects(table, names, options)}
    roles = {j: options.role_of(name) for j, name in enumerate(names) if name in options.given}
    free = {}
    for j, column in columns.items():
        if not column.name and not column.filled.size:
            roles[j] = "empty"
        elif column.kind == VECTORS:
            roles.setdefault(j, VECTORS)
        elif not options.names(column.name):
            free[j] = column
    first = next((j for j in range(len(names)) if roles.get(j) != "empty"), 0)
    if not has_ids and IDS not in roles.values() and options.ids is not False:
        roles |= dict.fromkeys(_find_ids(free, first, bool(options.decimal)), IDS)
    has_ids = has_ids or IDS in roles.values()

    for j in free.keys() - roles.keys():
        column = free[j]
        if (j == first and _NAMELESS.fullmatch(column.name) and options.decimal) or (
            _is_counter(column)
            and options.ids is not False
            and (has_ids or _NAMELESS.fullmatch(column.name))
        ):
            roles[j] = "row numbers"
        elif has_ids and options.ids is None and column.is_distinct and _is_named_as_ids(column):
            roles[j] = "other IDs"
        elif options.labels is not False and _holds_labels(column):
            roles[j] = "labels" if options.labels is None else "other labels"
        elif _holds_free_text(column):
            roles[j] = FREE_TEXT
    return columns, dict(sorted(roles.items()))


def _is_counter(column: Column) -> bool:
    return is_named(column.name, COUNTER) and column.is_counting


def _holds_free_text(column: Column) -> bool:
    if len(column.values) == 1:  # one new object cannot show what repeats
        return column.is_prose(least_words=3)
    return (column.hardly_repeats or column.n_levels > MOST_LEVELS) and column.is_prose()


def _find_ids(columns: dict[int, Column], first: int, is_file: bool) -> list[int]:
    """Return the position of the IDs, if there are any: the column with the strongest clue.

    A data frame's rows are known by their numbers, which a column of numbers must not displace.
    """
    clues = {}
    for j, column in columns.items():
        is_nameless = is_file and j == first and bool(_NAMELESS.fullmatch(column.name))
        first += j == first and _is_counter(column)
        is_called_so = _is_named_as_ids(column)
        are_words = column.kind == TEXT or (is_file and column.kind in (CATEGORIES, DATES))
        are_names = are_words and column.is_distinct and (is_file or not column.is_prose())
        clues[j] = (
            is_called_so and are_names,
            j == first and (is_nameless or (are_names and not is_named(column.name, LABELS))),
            is_called_so and is_file and column.is_distinct,
            is_called_so and is_file,
            is_nameless,
        )
    return [j for j in sorted(clues, key=clues.__getitem__, reverse=True) if any(clues[j])][:1]


def _is_named_as_ids(column: Column) -> bool:
    if column.kind == TEXT and is_named(column.name, MAYBE_ID):
        return column.is_distinct and column.n_levels > 1 and not column.is_prose()
    if not is_named(column.name, ID) or is_named(column.name, MAYBE_LABELS):
        return False
    if column.kind != NUMBERS or not column.filled.size:
        return True
    if _HOMONYMS.fullmatch(column.name):
        return column.is_counting
    return column.is_whole or (column.is_distinct and not column.name.isupper())


def _holds_labels(column: Column) -> bool:
    if column.kind != NUMBERS:
        is_prose = column.hardly_repeats and column.is_prose(least_words=3)
        return is_named(column.name, LABELS, MAYBE_LABELS) and not is_prose
    is_varied = not column.is_whole or (column.hardly_repeats and column.n_levels > 10)
    return is_named(column.name, LABELS) and not (
        is_varied and _HOMONYMS.fullmatch(column.name.upper())
    )


def check_features(table: Any, columns: dict[int, Column], options: Options) -> None:
    """Refuse those of `columns` that cannot be features, or that may as well be IDs or labels."""
    for j, column in columns.items():
        name = column.name
        if name in options.features:
            continue
        if not name and options.decimal:
            raise ValueError(f"column {j + 1} has no name: name it, or remove rows above the names")
        if column.kind == DATES or _are_dates(column):
            remedy = "drop it, or convert it to days since some date"
            options.refuse(f"column {name!r} holds dates", remedy, ignore=name)
        if column.kind != NUMBERS:
            _check_categories(column, options, table.index)
        if not column.is_whole or options.objects_in == "columns":
            continue
        is_integer = options.decimal or column.dtype.kind != "f"  # a file's text has no types
        if options.ids is None and (is_integer or is_named(name, ID)):
            is_first = j == 0 or (
                j == 1 and table.columns[0] == "" and options.read(table, 0).is_counting
            )
            _check_for_ids(column, options, is_first)
        is_coordinate = name.lower() == "y" and {"x", "X"} & set(table.columns)
        are_codes = not (column.is_distinct or column.n_levels > MOST_LEVELS or is_coordinate)
        if options.labels is None and are_codes and is_named(name, MAYBE_LABELS):
            remedy = "drop it, or rename it if it is a feature"
            problem = f"column {name!r} could be labels or a feature"
            options.refuse(problem, remedy, labels=[name, False])


def _check_categories(column: Column, options: Options, index: Any) -> None:
    doubts = column.n_levels > MOST_LEVELS, column.hardly_repeats
    if (column.kind == CATEGORIES and not all(doubts)) or (column.kind == TEXT and not any(doubts)):
        return
    if options.decimal and column.kind in (TEXT, FLAWED):
        refuse_word(column.values, column.name, column.name, index, options.decimal)
    kind = "names or codes that hardly repeat" if column.kind in (TEXT, CATEGORIES) else column.kind
    problem = f"column {column.name!r} ({kind}) holds neither real numbers nor a few categories"
    if options.decimal:
        raise unsettled(problem, ignore=column.name)
    raise TypeError(f"{problem}: drop it, convert it, or make it the index (set_index)")


def _are_dates(column: Column) -> bool:
    return (
        (column.is_whole or column.kind == TEXT)
        and column.n_levels >= _FEWEST_DATES
        and not column.is_counting
        and _look_like_dates(column.filled[:200])
    )


def _look_like_dates(values: np.ndarray) -> bool:
    return all(map(_DATE.fullmatch, filter(None, map(level_name, values))))


def _check_for_ids(column: Column, options: Options, is_first: bool) -> None:
    name = column.name
    n = len(column.values)
    # Measurements that lie so close together would often be equal too.
    n_serial = 1 + (np.diff(np.sort(column.filled)) == 1).sum()
    are_ids = n_serial >= _FEWEST_TO_TELL_IDS or is_named(name, MAYBE_ID)
    if is_first and options.decimal:
        are_ids = are_ids or n >= _FEWEST_TO_TELL_IDS or n_serial == n > 2
    are_people = column.n_levels >= _FEWEST_TO_TELL_IDS and is_named(name, _PERSON)
    if _is_named_as_ids(column) or are_people or (column.is_distinct and n > 1 and are_ids):
        options.refuse(
            f"column {name!r} could be IDs or a feature",
            "drop it or make it the index; if it is a measurement, rename it and make it floats",
            ids=[name, False],
            ignore=name,
        )
    if column.is_distinct and n >= _FEWEST_TO_TELL_IDS:
        warn(
            f"column {name!r} looks like IDs, but is used as a feature: leave it out if it is none"
        )


def refuse_word(cells: np.ndarray, title: str, feature: str, index: Any, decimal: str) -> NoReturn:
    """Say where the first word is among cells that should be numbers, and what can be done."""
    row = parse_numbers(cells, decimal)[1].argmax()
    shown = str(cells[row]).strip()[:40]
    problem = f"{index.name or 'row'} {index[row]}: {shown!r} under {title!r} is not a number"
    if decimal == "." and re.fullmatch(r"[-+\d\s.]*,[-+\d.,eE]+", shown):
        raise unsettled(f"{problem} (thousands must not be separated)", decimal=",")
    raise unsettled(problem, missing=shown, labels=feature, ids=feature, ignore=feature)
