"""Tables with features in rows, as featureCounts, MaxQuant, QIIME and GEO write them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from ..._utils import Message, Option, warn
from .cells import MISSING, Sample, is_number, parse_number
from .roles import ID, Contents, Request, is_named

# These are matched against the words of a name, as the patterns in `roles` are.
_FEATURE_NAMES = re.compile(
    r"((hugo|hgnc|ensembl|entrez|majority) )?(gene|transcript|probe( ?set)?|protein|otu|asv|feature"
    r"|taxon|clade|peak|mi ?rna|symbol)s?( ?(ids?|symbols?|names?))?|id ref|composite element ref"
)
# The IDs of Ensembl, of Illumina's and Affymetrix's probes, of miRBase, and of taxa.
_ACCESSION = re.compile(
    r"ENS[A-Z]*[GTP]\d{5}|cg\d{8}|ILMN_\d|\d\w*_at$|[a-z]{3}-(mi[Rr]|let)-|(OTU|Otu|ASV)_?\d|[dk]__"
)
_CHROMOSOME = re.compile(r"chr|chrom|chromosome")
_POSITION = re.compile(r"start|end")  # which without a chromosome may be samples of a time course
_ANNOTATIONS = re.compile(r"strand|(gene )?length|description|taxonomy|locus id")
_MAXQUANT = ("LFQ intensity ", "Reporter intensity corrected ", "Intensity ")  # the best first


def names_features(name: str) -> bool:
    """Whether a column's name, such as "gene_id", says that each row is a feature."""
    return is_named(name, _FEATURE_NAMES)


def orientation_hint(columns: list[Sample]) -> Message | None:
    """Say so if one of the first columns shows, by its name or its IDs, that rows are features."""
    for column in columns[:2]:
        are_names = column.is_words and 2 * len(set(column.cells)) > len(column.cells)
        accessions = [cell for cell in column.cells if _ACCESSION.match(cell)]
        if names_features(column.name) and (are_names or is_named(column.name, ID)):
            clue = column.name
        elif are_names and 2 * len(accessions) > len(column.cells):
            clue = accessions[0]
        else:
            continue
        template = "{!r} says that rows are features: pass {} to cluster the samples, or {}"
        options = Option("objects_in", "columns"), Option("objects_in", "rows")
        return Message(template, clue, *options)
    return None


def sample_columns(
    top: Sequence[str], body: Sequence[Sequence[str]], table: Contents, request: Request
) -> list[int]:
    """Return the positions of the samples. The other columns, but the first, describe features."""
    prefixes = [x for x in _MAXQUANT if any(name.startswith(x) for name in top)]
    prefix = prefixes[0] if prefixes and "protein id" in top[0].lower() else ""
    # Rows of words, such as the samples' classes, say nothing of which columns hold numbers.
    numeric = [row for row in body if _is_mostly_numbers(row[1:], request.decimal)]
    patterns = [_FEATURE_NAMES, _ANNOTATIONS, _CHROMOSOME]
    if any(is_named(name, _CHROMOSOME) for name in top):
        patterns.append(_POSITION)
    samples, wordy = [], []
    for j, name in enumerate(top[1:], 1):
        if name in request.ignore and request.given_to(name):
            table.roles[name] = "ignore"
        elif not name.startswith(prefix) or any(is_named(name, x) for x in patterns):
            table.roles[name] = "annotation"
        elif _has_only_text((row[j] for row in numeric), request):
            table.roles[name] = "annotation"
            wordy.append(name)
        else:
            samples.append(j)
    if not samples:
        raise ValueError(Message("no column holds numbers: check {}", Option("decimal")))
    if wordy:
        template = "{}: columns of text describe the features, and are left out as by {}: {}"
        warn(Message(template, table.where, Option("ignore"), ", ".join(wordy[:20])))
    if not prefix:
        _warn_of_strays(top, samples, table)
    return samples


def _warn_of_strays(top: Sequence[str], samples: list[int], table: Contents) -> None:
    """Name columns of numbers that annotations cut off from the longest run of samples."""
    runs = np.split(samples, np.flatnonzero(np.diff(samples) > 1) + 1)
    longest = max(runs, key=len)
    strays = [top[j] for j in samples if not longest[0] <= j <= longest[-1]]
    if strays and "annotation" in table.roles.values():
        template = "{}: {} stand among annotations, but are read as samples: see {}"
        warn(Message(template, table.where, strays[:20], Option("ignore")))


def _is_mostly_numbers(cells: Sequence[str], decimal: str) -> bool:
    some = cells[:: 1 + len(cells) // 50]
    return 2 * sum(parse_number(cell, decimal) is not None for cell in some) >= len(some)


def _has_only_text(cells: Iterable[str], request: Request) -> bool:
    blanks = request.missing_words.union(MISSING, ["true", "false"])
    are_text = (not is_number(cell) for cell in cells if cell.lower() not in blanks)
    return next(are_text, False) and all(are_text)
