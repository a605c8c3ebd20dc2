"""Tables as the field's programs write them: which way they lie, and what in them is no data.

To add a program's table of proteins, add a row to `_PROTEIN_TABLES`. Each function says in `roles`
what it left out.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .columns import (
    NUMBERS,
    TEXT,
    Roles,
    are_numeric,
    as_dense,
    as_matrix,
    as_text,
    cells_of,
    is_whole,
    select,
)
from .libraries import TAGS
from .roles import ID, MAYBE_ID, Options, is_named, refuse_word, unsettled
from .spelling import parse_numbers

# These are matched against the words of a name, as the patterns in `roles` are.
FEATURE_NAMES = re.compile(
    r"((hugo|hgnc|ensembl|entrez|majority) )?(gene|transcript|probe( ?set)?|protein|otu|asv|feature"
    r"|taxon|taxa|clade|peak|mi ?rna|cpg)s?( ?(ids?|symbols?|names?))?|(hugo|hgnc) symbol|id ref"
    r"|composite element ref|(ensembl|entrez) id"
)
_ANNOTATION = re.compile(
    r"chr|chrom|chromosome|strand|(gene |effective )?length|description|taxonomy|symbol"
    r"|(locus|(ncbi )?tax) ?id|gc( content)?|base ?mean|log2? ?(fc|fold ?change)|p ?(adj|value)|fdr"
)
_POSITION = re.compile(r"start|end")  # which without a chromosome may be samples of a time course
_ASSAY = re.compile(r"(assay|analyte|variable|(bio)?marker|test|metabolite|item)( name| id)?")
_VALUE = re.compile(r"value|npx|result|count|abundance|intensity|expression|concentration")
# The IDs of Ensembl, of Illumina's and Affymetrix's probes, of miRBase, and of taxa.
_ACCESSION = re.compile(
    r"ENS[A-Z]*[GTP]\d{5}|cg\d{8}|ILMN_\d|\d\w*_at$|[a-z]{3}-(mi[Rr]|let)-|(OTU|Otu|ASV)_?\d|[dk]__"
)
_NO_FEATURE = re.compile(
    r"(?P<tallies>(X?__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|UNMAPPED|UNINTEGRATED|UNGROUPED)(\||$))"
    r"|(?P<contaminants>(CON_|REV_|Cont|contam|rev|DECOY)_(?=_?(sp\||tr\||[A-Z]\w{5}))|CON__|REV__)"
)
_SUMMARY = re.compile(
    r"(grand |sub|column |overall )?(total|sum|mean|average|avg|median"
    r"|st(andar)?d?\.? ?dev(iation)?)s?( ?[(±].*|[:.])?",
    re.IGNORECASE,
)
_BARCODE = re.compile(r"[ACGT]{12}")
_QUALTRICS = re.compile(
    r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration \(in seconds\)|Finished"
    r"|Recipient.*|External(Data)?Reference|Location.*|DistributionChannel|UserLanguage|Q_.*"
)
_SURVEY = {"StartDate", "EndDate", "ResponseId"}

# The columns by which a table is known, and patterns for those of its samples, the best first.
_PROTEIN_TABLES = [
    (  # MaxQuant with SILAC, whose sums over the channels are no samples
        {"Protein IDs", "Intensity H"},
        ["LFQ intensity [LMH] .+", "Reporter intensity corrected .+", "Intensity [LMH] .+"],
    ),
    ({"Protein IDs"}, ["LFQ intensity .+", "Reporter intensity corrected .+", "Intensity .+"]),
    ({"Protein", "Protein ID", "Entry Name"}, [".+ MaxLFQ Intensity", ".+ Intensity"]),  # FragPipe
    (  # DIA-NN
        {"Protein.Group", "Protein.Names"},
        [r"(?!(First\.)?Protein\.|Genes$|N\.|Proteotypic$|Precursor\.|\w+\.Sequence$).+"],
    ),
    ({"PG.ProteinGroups"}, [r".+\.PG\.Quantity"]),  # Spectronaut
]
_MARKS = ("Reverse", "Potential contaminant", "Contaminant", "Only identified by site")


def arrange(table: Any, options: Options, roles: Roles) -> Any:
    """Return a table with objects in rows. If its rows are new, their IDs are a nameless index."""
    if options.objects_in == "rows":
        return table
    title = table.index.name
    names = {title, *map(str, table.columns)}
    if names >= _SURVEY:
        return _qualtrics(table.reset_index() if title in _SURVEY else table, options, roles)
    for signature, patterns in _PROTEIN_TABLES:
        if signature <= names and "Run" not in names:  # as DIA-NN's long report has
            whole = table.reset_index() if title in signature else table
            for pattern in patterns:
                samples = [j for j, x in enumerate(whole) if j and re.fullmatch(pattern, str(x))]
                if samples:
                    return _proteins(whole, samples, options, roles)
            break
    if options.objects_in == "columns":
        return _annotated_features(table, options, roles)
    table = _pivot(table, roles) if len(names) < 50 else table
    _refuse_features_in_rows(table, options)
    return table


def _proteins(frame: Any, samples: list[int], options: Options, roles: Roles) -> Any:
    """Turn the columns of intensities, in which 0 means not measured, without the marked rows."""
    marks = frame.filter([name for name in _MARKS if name in frame and not options.ignores(name)])
    is_marked = (marks == "+").any(axis=1)
    roles |= dict.fromkeys(frame.iloc[:, 0][is_marked], "contaminants")
    options = replace(options, gaps=options.gaps | {"filtered"})  # as Spectronaut writes a gap
    turned = turn(frame[~is_marked], samples, options, roles)
    if (turned == 0).any(axis=None):
        roles["zeros"] = "missing"
    if options.objects_in is None:
        roles["the columns"] = "turned"
    return turned.mask(turned == 0)


def _qualtrics(frame: Any, options: Options, roles: Roles) -> Any:
    """Leave out the rows of questions and import IDs, and the tool's own columns."""
    own = [x for x in frame if _QUALTRICS.fullmatch(str(x)) and not options.names(x)]
    roles |= dict.fromkeys(own, "annotation")
    answers = frame[~frame["StartDate"].astype(str).str.match("Start|{")].drop(columns=own)
    for name in () if options.decimal else answers:  # those rows made pandas read them as text
        with suppress(ValueError, TypeError):
            answers[name] = answers[name].astype(float)
    return answers


def _annotated_features(frame: Any, options: Options, roles: Roles) -> Any:
    """Turn any other table of features, without the columns that describe them."""
    top = frame.iloc[:200]
    first, *_ = columns = [options.read(top, j) for j in range(top.shape[1])]
    is_axis = first.kind == NUMBERS and len(frame) > 8 and (np.diff(first.values) > 0).all()
    is_title = first.name in ("", options.ids) or is_named(first.name, FEATURE_NAMES, ID)
    has_names = bool(first.kind != NUMBERS or is_axis or is_title or options.header)
    patterns = [FEATURE_NAMES, _ANNOTATION]
    if any(column.name.lower() in ("chr", "chrom", "chromosome") for column in columns):
        patterns.append(_POSITION)
    others = {
        j: column
        for j, column in enumerate(columns)
        if j >= has_names and not (options.ignores(column.name) or is_named(column.name, *patterns))
    }
    samples = [j for j, x in others.items() if x.kind != TEXT and (x.name or x.filled.size)]

    # Samples are all counts, or none is. The few columns of the other sort describe the features.
    numbers = {j: x.filled for j, x in others.items() if x.kind == NUMBERS and x.n_levels > 2}
    counts = [j for j, x in numbers.items() if is_whole(x)]
    fractions = [j for j, x in numbers.items() if 2 * np.count_nonzero(x % 1) > np.count_nonzero(x)]
    odd, usual = sorted([counts, fractions], key=len)
    if len(frame) >= 20 and 3 * len(odd) <= len(usual):
        samples = [j for j in samples if j not in odd]

    longest = max(np.split(samples, np.flatnonzero(np.diff(samples) > 1) + 1), key=len)
    if len(samples) > len(longest) > len(samples) / 2:
        strays = [columns[j].name for j in samples if j not in longest]
        problem = f"{strays[:20]} stand among annotations, apart from the samples"
        raise unsettled(problem, ignore=None)
    return turn(frame, samples or list(others), options, roles, has_names)  # genotypes are text


def turn(
    table: Any, samples: Iterable[int], options: Options, roles: Roles, has_names: bool = True
) -> Any:
    """Return a row for each of the columns `samples`. The first column may name the features.

    A row of words, such as the samples' classes, stays text.
    """
    import pandas as pd

    decimal = options.decimal or "."
    titles = list(map(str, table.columns))
    samples = [j for j in samples if not options.ignores(titles[j])]
    options.found.update(titles[:has_names])
    for title in filter(None, np.delete(titles, [0, *samples]).tolist()):
        roles[title] = "ignored" if options.ignores(title) else "annotation"
    names = [
        name or f"{table.index.name or 'row'} {i}"
        for name, i in zip(as_text(table.iloc[:, 0]), table.index, strict=True)
    ]

    parsed = select(table, samples)
    n_words = np.zeros(len(table))
    for k in np.flatnonzero(~are_numeric(parsed)):
        values, are_words = parse_numbers(cells_of(parsed.iloc[:, k], options.gaps), decimal)
        parsed.isetitem(k, values)
        n_words += are_words
    numbers = as_dense(as_matrix(parsed))
    refuse_totals(numbers[:, :5], names)
    features = names if has_names else None
    turned = pd.DataFrame(numbers.T, [titles[j] for j in samples], features, copy=False)
    is_given = turned.columns.isin(options.given)
    for i in np.flatnonzero(n_words + is_given):
        cells = table.iloc[i, samples]
        if not is_given[i] and n_words[i] <= turned.iloc[:, i].count():
            title = cells.index[parse_numbers(cells, decimal)[1].argmax()]
            refuse_word(table[title].to_numpy()[i:], title, names[i], table.index[i:], decimal)
        turned.isetitem(i, cells.to_numpy(object))
    return turned


def _pivot(table: Any, roles: Roles) -> Any:
    """Give each sample one row, if the table has a row for each sample and assay."""
    names = [name for name in table if isinstance(name, str)]
    assays = [name for name in names if is_named(name, _ASSAY, FEATURE_NAMES)]
    samples = [name for name in names if is_named(name, ID, MAYBE_ID) and name not in assays]
    value = next((name for name in names if is_named(name, _VALUE)), None)
    if not (assays and samples and value):
        return table
    sample = next((name for name in samples if not table[name].is_unique), None)
    assay = max(assays, key=lambda name: table[name].nunique())
    if sample is None or 2 * table[sample].nunique() > len(table) or table[assay].dtype.kind == "f":
        return table
    if table.duplicated([sample, assay]).any():
        if not is_named(sample, ID):
            return table
        raise ValueError(
            f"it is a long table in which a {sample!r} has several values of one {assay!r}: keep "
            "one of each, or pivot it to one row for each object"
        )
    roles |= {name: "annotation" for name in names if name not in (sample, assay, value)}
    roles[f"{sample!r}, in a long table of {assay!r} and {value!r}"] = "turned"
    wide = table.pivot(index=sample, columns=assay, values=value)
    return wide.loc[table[sample].unique(), table[assay].unique()].rename_axis(index=None)


def _refuse_features_in_rows(table: Any, options: Options) -> None:
    """Stop if the index or the first columns show that each row is a feature.

    A data frame takes no option, so only a title counts in it: its owner can take that off.
    """
    top = table.iloc[:200, :2]
    for title, head in (top.index.name, top.index), *top.items():
        cells = sorted(set(map(str, head)))
        are_names = 2 * len(cells) > len(top) and parse_numbers(cells, ".")[1].any()
        accessions = list(filter(_ACCESSION.match, cells))
        is_titled = is_named(str(title), FEATURE_NAMES) and (are_names or is_named(str(title), ID))
        if is_titled or (options.decimal and 2 * len(accessions) > len(top)):
            options.refuse(
                f"{title if is_titled else accessions[0]!r} says that rows are features",
                "with it as the index, pass the table's .T to cluster the samples, or its "
                ".rename_axis(None) to cluster the rows",
                objects_in=["columns", "rows"],
            )


def other_features(names: Iterable[Any], kinds: Any = (), values: Any = None) -> dict[int, str]:
    """Return the role of each feature that is not clustered, by position.

    `kinds` are 10x Genomics' types of feature. `values` gives a column by its position, and shows
    whether a taxon is the sum of those below it, as in MetaPhlAn's tables.
    """
    texts = list(map(str, names))
    roles = {j: TAGS[kind] for j, kind in enumerate(kinds) if kind in TAGS}
    taxa = {text: j for j, text in enumerate(texts) if "__" in text}
    children = defaultdict(list)
    for text, j in taxa.items():
        children[re.sub(r"[|;]?[^|;]*$", "", text)].append(j)
    for text, j in taxa.items():
        is_exceeded = values and any((values(j) < 0.999 * values(k)).any() for k in children[text])
        if children[text] and not is_exceeded:
            roles[j] = "higher taxa"
    roles |= {j: str(x.lastgroup) for j, x in enumerate(map(_NO_FEATURE.match, texts)) if x}
    return roles if len(roles) < len(texts) else {}


def refuse_totals(values: Any, names: Any) -> None:
    """Refuse a summary among the last rows: by its name, or as the sum of the rows above it."""
    for name in () if names is None else names[-8:]:
        if _SUMMARY.fullmatch(str(name).strip()):
            raise ValueError(f"the row {name!r} is a summary of the others: remove it and its like")
    if not isinstance(values, np.ndarray) or len(values) < 6:
        return
    above = values[:-1, :1000]
    last = values[-1, :1000]
    with np.errstate(all="ignore"):
        sums = above.sum(axis=0, dtype=float, where=~np.isnan(above))
        agree = np.isclose(last, sums, rtol=1e-6, atol=0) | np.isnan(last)
    if agree.all() and (np.count_nonzero(above[:, np.isfinite(last)], axis=0) > 3).any():
        raise ValueError("the last row is the total of the others: remove it")


def _count_empty_droplets(counts: Any) -> int:
    """Count the barcodes without a cell, if they are most of the rows, as before any filtering.

    As in Cell Ranger's first step, a cell has at least a tenth of the counts of the fullest.
    """
    totals = np.sort(np.nan_to_num(counts.sum(axis=1)))
    if totals[0] < 0 or np.median(totals) >= 200:
        return 0
    full = totals[np.searchsorted(np.cumsum(totals), 0.75 * totals.sum())]
    n_empty = np.sum(totals < full / 10)
    return n_empty if 2 * n_empty > len(totals) else 0


def refuse_raw_values(values: Any, ids: Any) -> None:
    """Refuse a matrix of unfiltered droplets, or of bits that are packed into bytes."""
    has_barcodes = isinstance(ids, np.ndarray) and _BARCODE.search(str(ids[0]))
    if has_barcodes and is_whole(as_dense(values[:20])) and (n := _count_empty_droplets(values)):
        raise ValueError(
            f"{n} of its {len(ids)} barcodes are empty droplets, with hardly any counts: "
            "pass the filtered matrix, or filter the cells first"
        )
    if isinstance(values, np.ndarray) and _are_packed(values[:: 1 + len(values) // 1000, :128]):
        raise ValueError(
            "it holds bits, packed eight to a byte: pass np.unpackbits(x.astype('uint8'), axis=1), "
            "or x / 255 if the bytes are quantities"
        )


def _are_packed(sample: np.ndarray) -> bool:
    """Whether the lowest bits go together as the highest do. In a quantity they are noise."""
    n, width = sample.shape
    if n < 30 or width < 4 or not 200 < np.ptp(sample.astype(float)) < 256 or not is_whole(sample):
        return False
    octets = (sample.astype(int) % 256).astype(np.uint8)
    if np.bincount(octets.ravel()).max() > octets.size / 10:  # a background sets all bits at once
        return False
    bits = np.unpackbits(octets[:, :, None], axis=2).astype(float)
    bits = (bits - bits.mean(axis=0)) / np.maximum(bits.std(axis=0), 1e-9)
    excess = []
    for plane in bits[:, :, :2].reshape(n, -1), bits[:, :, -2:].reshape(n, -1):
        squares = (plane.T @ plane / n)[np.triu_indices(2 * width, 1)] ** 2
        excess.append(n * squares.mean() - 1)  # by chance, each square is 1 / n
    return bool(excess[1] > max(excess[0] / 3, 5 / width))
