"""Tables as the field's programs write them: which way they lie, and what in them is no data.

A named format is a small function from a pandas DataFrame to one with objects in rows. To add one,
write that function and list it in `_FORMATS`. Each function says in `roles` what it left out.
"""

import re
from collections.abc import Callable, Iterable
from itertools import compress
from typing import Any

import numpy as np

from .._utils import Message, Option, require
from .columns import NUMBERS, TEXT, as_dense, blanked, cells_of, is_whole, take_apart
from .libraries import TAGS, is_columnar
from .roles import ID, MAYBE_ID, Options, is_named, notes_on, refuse_word
from .spelling import parse_numbers

# These are matched against the words of a name, as the patterns in `roles` are.
_FEATURE_NAMES = re.compile(
    r"((hugo|hgnc|ensembl|entrez|majority) )?(gene|transcript|probe( ?set)?|protein|otu|asv|feature"
    r"|taxon|clade|peak|mi ?rna)s?( ?(ids?|symbols?|names?))?|(hugo|hgnc) symbol|id ref"
    r"|composite element ref"
)
_ANNOTATION = re.compile(
    r"chr|chrom|chromosome|strand|(gene |effective )?length|description|taxonomy|symbol"
    r"|(locus|(ncbi )?tax) ?id"
)
_POSITION = re.compile(r"start|end")  # which without a chromosome may be samples of a time course
_ASSAY = re.compile(r"(assay|analyte|variable|(bio)?marker|test|metabolite|item)( name| id)?")
_VALUE = re.compile(r"value|npx|result|count|abundance|intensity|expression|concentration")
# The IDs of Ensembl, of Illumina's and Affymetrix's probes, of miRBase, and of taxa.
_ACCESSION = re.compile(
    r"ENS[A-Z]*[GTP]\d{5}|cg\d{8}|ILMN_\d|\d\w*_at$|[a-z]{3}-(mi[Rr]|let)-|(OTU|Otu|ASV)_?\d|[dk]__"
)
_NO_FEATURE = re.compile(
    r"(?P<tallies>(__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|UNMAPPED|UNINTEGRATED|UNGROUPED)(\||$))"
    r"|(?P<contaminants>(CON_|REV_|Cont|contam|rev|DECOY)_(?=_?(sp\||tr\||[A-Z]\w{5}))|CON__|REV__)"
)
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median):?", re.IGNORECASE)
_BARCODE = re.compile(r"[ACGT]{12}")
_QUALTRICS = re.compile(
    r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration \(in seconds\)|Finished"
    r"|Recipient.*|External(Data)?Reference|Location.*|DistributionChannel|UserLanguage|Q_.*"
)

Roles = dict[str, str]


def arrange(table: Any, options: Options, roles: Roles) -> Any:
    """Return a table with objects in rows. If its rows are new, their IDs are a nameless index."""
    names = list(map(str, table.column_names if hasattr(table, "column_names") else table.columns))
    index_name = getattr(getattr(table, "index", None), "name", None)
    if options.objects_in == "rows":
        return table
    for signature, read in _FORMATS:
        if signature <= {index_name, *names}:
            frame = _as_pandas(table, index_name in signature)
            arranged = read(_without_ignored(frame, options, roles), options, roles)
            if arranged is not None:
                return arranged
    if options.objects_in == "columns":
        return _annotated_features(_without_ignored(table, options, roles), options, roles)
    _refuse_features_in_rows(table, options)
    if len(names) < 50 and any(is_named(name, _VALUE) for name in names):
        return _pivot(table, names, roles)
    return table


def _maxquant(frame: Any, options: Options, roles: Roles) -> Any:
    channel = "[LMH] " if "Intensity H" in frame else ""  # SILAC's sums are no samples
    kinds = f"LFQ intensity {channel}", "Reporter intensity corrected ", f"Intensity {channel}"
    marks = frame.filter(regex="^(Reverse|(Potential c|C)ontaminant|Only identified by site)$")
    is_marked = (marks == "+").any(axis=1)
    turned = _intensities(frame[~is_marked], [f"{kind}.+" for kind in kinds], options, roles)
    if turned is not None:
        roles |= dict.fromkeys(frame.iloc[:, 0][is_marked], "contaminants")
    return turned


def _fragpipe(frame: Any, options: Options, roles: Roles) -> Any:
    return _intensities(frame, [".+ MaxLFQ Intensity", ".+ Intensity"], options, roles)


def _diann(frame: Any, options: Options, roles: Roles) -> Any:
    own = r"(First\.)?Protein\.|Genes$|N\.|Proteotypic$|Precursor\.|\w+\.Sequence$"
    is_long = "Run" in frame
    return None if is_long else _intensities(frame, [f"(?!{own}).+"], options, roles)


def _spectronaut(frame: Any, options: Options, roles: Roles) -> Any:
    return _intensities(frame, [r".+\.PG\.Quantity"], options, roles)


def _qualtrics(frame: Any, options: Options, roles: Roles) -> Any:
    """Leave out the rows of questions and import IDs, and the tool's own columns."""
    own = [x for x in frame if _QUALTRICS.fullmatch(str(x)) and not _is_wanted(x, options)]
    roles |= dict.fromkeys(own, "annotation")
    answers = frame[~frame["StartDate"].astype(str).str.match("Start|{")].drop(columns=own)
    if options.decimal is None:  # those rows made pandas read the answers as text
        for j in range(answers.shape[1]):
            numbers, are_words = parse_numbers(answers.iloc[:, j].astype(str).tolist(), ".")
            answers.isetitem(j, answers.iloc[:, j] if are_words.any() else numbers)
        answers = answers.set_index("ResponseId")
    return answers


_FORMATS: list[tuple[set[str], Callable[[Any, Options, Roles], Any]]] = [
    ({"Protein IDs"}, _maxquant),
    ({"Protein", "Protein ID", "Entry Name"}, _fragpipe),
    ({"Protein.Group", "Protein.Names"}, _diann),
    ({"PG.ProteinGroups"}, _spectronaut),
    ({"StartDate", "EndDate", "ResponseId"}, _qualtrics),
]


def _intensities(frame: Any, patterns: list[str], options: Options, roles: Roles) -> Any:
    """Turn the columns that fit the first pattern that any fits. There, 0 means not measured."""
    for pattern in patterns:
        if samples := [name for name in frame.columns[1:] if re.fullmatch(pattern, str(name))]:
            roles |= dict.fromkeys(frame.columns[1:].difference(samples, sort=False), "annotation")
            quantities = frame[samples]
            if (quantities == 0).any(axis=None):
                roles["zeros"] = "missing"
            if options.objects_in is None:
                roles["the columns"] = "turned"
            return turn(frame.iloc[:, 0], quantities.mask(quantities == 0), options)
    return None


def _annotated_features(frame: Any, options: Options, roles: Roles) -> Any:
    """Turn any other table of features, without the columns that describe them."""
    names = list(map(str, frame.columns))
    top = take_apart(frame.iloc[:200], options.gaps, options.decimal)
    first = top.column(0)
    is_axis = first.kind == NUMBERS and len(frame) > 8 and (np.diff(first.values) > 0).all()
    is_title = not names[0] or is_named(names[0], _FEATURE_NAMES, ID) or names[0] == options.ids
    has_names = bool(first.kind != NUMBERS or is_axis or is_title or options.header)
    patterns = [_FEATURE_NAMES, _ANNOTATION]
    if any(name.lower() in ("chr", "chrom", "chromosome") for name in names):
        patterns.append(_POSITION)
    candidates = [j for j in range(has_names, len(names)) if not is_named(names[j], *patterns)]

    columns = {j: top.column(j) for j in candidates}
    samples = [
        j for j in candidates if columns[j].kind != TEXT and (names[j] or columns[j].filled.size)
    ]
    samples = samples or candidates  # as in a table of genotypes
    # Samples are all counts, or none is. The few columns of the other sort describe the features.
    counts = [j for j in samples if columns[j].is_whole and columns[j].n_levels > 2]
    fractions = [
        j for j in samples if columns[j].kind == NUMBERS and _are_fractions(columns[j].filled)
    ]
    odd = min(counts, fractions, key=len)
    if len(frame) >= 20 and 5 * len(odd) <= max(len(counts), len(fractions)):
        samples = [j for j in samples if j not in odd]
    if not samples:
        raise ValueError(Message("no column holds numbers: check {}", Option("decimal")))
    left_out = sorted(set(range(has_names, len(names))).difference(samples))
    roles |= {names[j]: "annotation" for j in left_out if names[j]}

    longest = max(np.split(samples, np.flatnonzero(np.diff(samples) > 1) + 1), key=len)
    if len(samples) > len(longest) > len(samples) / 2:
        strays = [names[j] for j in samples if j not in longest]
        template = (
            "{} stand among annotations, apart from the samples: pass {} for one or the other"
        )
        raise ValueError(Message(template, strays[:20], Option("ignore")))
    options.found.update([names[0]] if has_names else [])
    return turn(frame.iloc[:, 0] if has_names else None, frame.iloc[:, samples], options)


def _are_fractions(values: np.ndarray) -> bool:
    return bool(2 * np.count_nonzero(values % 1) > np.count_nonzero(values))


def turn(features: Any, samples: Any, options: Options) -> Any:
    """Return a column for each row of `samples`, under its name in `features`.

    A row of words, such as the samples' classes, stays text.
    """
    pandas = require("pandas", "io")
    decimal = options.decimal or "."
    numbers = np.empty(samples.shape[::-1], "f4" if (samples.dtypes == "f4").all() else float)
    are_words = np.zeros(numbers.shape, bool)
    for j, (_, column) in enumerate(samples.items()):
        if column.dtype.kind in "biuf":
            numbers[j] = column.to_numpy(float, na_value=np.nan)
        else:
            cells = blanked(cells_of(column), options.gaps)
            numbers[j], are_words[j] = parse_numbers(cells, decimal)
    titles = [None] * len(samples) if features is None else cells_of(features)
    names = ["" if title is None else str(title).strip() for title in titles]
    if "" in names:
        unit = samples.index.name or "row"
        names = [name or f"{unit} {i}" for name, i in zip(names, samples.index, strict=True)]

    are_named = [name in options.given for name in names] if options.given else False
    is_text = are_named | (are_words.sum(axis=0) > np.isfinite(numbers).sum(axis=0))
    for j, i in np.argwhere(are_words & ~is_text)[:1]:
        rest = samples.iloc[i:, j]
        refuse_word(rest.to_numpy(), str(rest.name), names[i], rest.index, decimal)
    refuse_totals(numbers[:5].T, names)
    turned = pandas.DataFrame(numbers, list(map(str, samples.columns)), copy=False)
    for i in np.flatnonzero(is_text).tolist():
        turned.isetitem(i, samples.iloc[i].to_numpy(object))
    return turned if features is None else turned.set_axis(pandas.Index(names, object), axis=1)


def _pivot(table: Any, names: list[str], roles: Roles) -> Any:
    """Give each sample one row, if the table has a row for each sample and assay."""
    assays = [name for name in names if is_named(name, _ASSAY, _FEATURE_NAMES)]
    samples = [name for name in names if is_named(name, ID, MAYBE_ID) and name not in assays]
    if not (assays and samples):
        return table
    frame = _as_pandas(table, False).set_axis(names, axis=1)
    sample = next((name for name in samples if not frame[name].is_unique), None)
    assay = max(assays, key=lambda name: frame[name].nunique())
    value = next(name for name in names if is_named(name, _VALUE))
    if sample is None or 2 * frame[sample].nunique() > len(frame) or frame[assay].dtype.kind == "f":
        return table
    if frame.duplicated([sample, assay]).any():
        if not is_named(sample, ID):
            return table
        raise ValueError(
            f"it is a long table in which a {sample!r} has several values of one {assay!r}: keep "
            "one of each, or pivot it to one row for each object"
        )
    roles |= {name: "annotation" for name in names if name not in (sample, assay, value)}
    roles[f"{sample!r}, in a long table of {assay!r} and {value!r}"] = "turned"
    wide = frame.pivot(index=sample, columns=assay, values=value)
    return wide.loc[frame[sample].unique(), frame[assay].unique()].rename_axis(index=None)


def _refuse_features_in_rows(table: Any, options: Options) -> None:
    """Stop if the first column, or a data frame's index, shows that each row is a feature."""
    if is_columnar(table):
        return
    heads = [table.index] if options.decimal is None else [x for _, x in table.iloc[:, :2].items()]
    for head in heads:
        cells = {str(cell) for cell in head[:200]}
        are_names = 2 * len(cells) > len(head[:200]) and head.dtype.kind == "O"
        accessions = sorted(filter(_ACCESSION.match, cells))
        is_titled = is_named(str(head.name), _FEATURE_NAMES)
        is_titled &= (are_names and not _are_numerals(cells)) or is_named(str(head.name), ID)
        are_accessions = are_names and 2 * len(accessions) > len(cells)
        if (is_titled or are_accessions) if options.decimal else (is_titled and are_accessions):
            options.refuse(
                f"{head.name if is_titled else accessions[0]!r} says that rows are features",
                "pass its .T to cluster the samples, or its .rename_axis(None) to cluster the rows",
                Option("objects_in", "columns"),
                Option("objects_in", "rows"),
            )


def _are_numerals(cells: Iterable[str]) -> bool:
    return not parse_numbers(list(cells), ".")[1].any()


def _as_pandas(table: Any, with_index: bool) -> Any:
    if is_columnar(table):
        import narwhals as nw

        return require("pandas", "io").DataFrame(nw.from_native(table).to_dict(as_series=False))
    return table.reset_index() if with_index else table


def _is_wanted(name: str, options: Options) -> bool:
    return name in options.given or name in options.features


def _without_ignored(frame: Any, options: Options, roles: Roles) -> Any:
    ignored = [
        x for x in frame.columns[1:] if options.given.get(x) == "ignored" and options.role_of(x)
    ]
    roles |= dict.fromkeys(ignored, "ignored")
    return frame.drop(columns=ignored) if ignored else frame


def other_features(names: Iterable[Any], kinds: Any = None, values: Any = None) -> dict[int, str]:
    """Return the role of each feature that is not clustered, by position.

    `kinds` are 10x Genomics' types of feature. `values` gives a column by its position, and shows
    whether a taxon is the sum of those below it, as in MetaPhlAn's tables.
    """
    texts = list(map(str, names))
    marked = {text: j for j, text in enumerate(texts) if "_" in text or text.startswith("UN")}
    matches = filter(None, map(_NO_FEATURE.match, marked))
    roles = {marked[match.string]: str(match.lastgroup) for match in matches}
    if kinds is not None:
        roles |= {j: TAGS[kind] for j, kind in enumerate(kinds) if kind in TAGS}
    taxa = {text: j for text, j in marked.items() if "__" in text}
    parents: dict[int, bool] = {}
    for text, j in taxa.items():
        if (parent := taxa.get(re.sub(r"[|;][^|;]*$", "", text), j)) != j:
            holds = values is None or not (values(parent) < 0.999 * values(j)).any()
            parents[parent] = holds and parents.get(parent, True)
    roles |= dict.fromkeys(compress(parents, parents.values()), "higher taxa")
    return roles if len(roles) < len(texts) else {}


def kept_features(
    names: Any, kinds: Any = None, view: str = "the view"
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Mark the features that are clustered, and say in sentences which are not."""
    roles = other_features(names, kinds)
    kept = np.ones(len(names), bool)
    kept[list(roles)] = False
    return kept, notes_on(view, {str(names[j]): role for j, role in roles.items()})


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


def empty_droplets(counts: Any) -> np.ndarray:
    """Mark the barcodes without a cell, if they are most of the rows, as before any filtering.

    As in Cell Ranger's first step, a cell has at least a tenth of the counts of the fullest.
    """
    totals = np.nan_to_num(counts.sum(axis=1))
    ordered = np.sort(totals)
    full = ordered[np.searchsorted(np.cumsum(ordered), 0.75 * ordered.sum()) % len(ordered)]
    are_empty = totals < full / 10
    return are_empty & (are_empty.mean() > 0.5 and np.median(totals) < 200 and ordered[0] >= 0)


def refuse_raw_values(values: Any, ids: Any) -> None:
    """Refuse a matrix of unfiltered droplets, or of bits that are packed into bytes."""
    has_barcodes = isinstance(ids, np.ndarray) and _BARCODE.search(str(ids[0]))
    if has_barcodes and is_whole(as_dense(values[:20])) and (empty := empty_droplets(values)).any():
        raise ValueError(
            f"{empty.sum()} of its {len(ids)} barcodes are empty droplets, with hardly any counts: "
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
