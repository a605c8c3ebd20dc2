"""The table of scalings. The first row whose test a view passes says how it is scaled."""

from collections.abc import Callable
from typing import NamedTuple

from . import columns, signs
from .counts import fit_counts
from .sample import RawView
from .scaler import Scaler


class Rule(NamedTuple):
    """A value of `scaling=`, when it is chosen, how it is fitted, and what the user is told."""

    kind: str
    test: Callable[[RawView], bool]
    fit: Callable[[str, RawView], Scaler]
    reason: str


# fmt: off
RULES = (
    Rule("mixed", signs.is_table_of_categories, columns.fit_mixed,
         "categories, or answers of yes and no, beside the numbers"),
    Rule("depth", signs.is_counts_with_depth, fit_counts,
         "counts, raw or normalised, in which some objects were read more deeply"),
    Rule("counts", signs.is_sparse_counts, fit_counts,
         "mostly zeros and never negative, as counts of words or peaks are"),
    Rule("logratio", signs.is_relative_amounts, columns.fit_logratio,
         "amounts of which only the proportions matter"),
    Rule("levelled", signs.has_uneven_level, columns.fit_levelled,
         "profiles that differ in loading or background"),
    Rule("arcsinh", signs.is_compensated, columns.fit_arcsinh,
         "intensities with long tails, and noise around zero"),
    Rule("log", signs.has_skewed_columns, columns.fit_log,
         "amounts with long tails"),
    Rule("cosine", signs.has_one_unit_and_many_directions, columns.fit_own_spread,
         "columns in one unit, which vary in many directions"),
    Rule("spread", signs.has_one_unit, columns.fit_own_spread,
         "columns in one unit, which vary in a few directions"),
    Rule("selected", signs.has_telling_columns, columns.fit_selected,
         "some columns show groups far more plainly than the rest"),
    Rule("standard", lambda view: True, columns.fit_standard,
         "columns that may be in unlike units"),
)
# fmt: on
_FITS = {rule.kind: rule.fit for rule in RULES} | {"none": columns.fit_none}


def rule_for(view: RawView, kind: str) -> Rule:
    """Return the first rule that suits the view or, unless `kind` is "auto", one of that kind."""
    if kind == "auto":
        return next(rule for rule in RULES if rule.test(view))
    return Rule(kind, lambda view: True, _FITS[kind], "as given")
