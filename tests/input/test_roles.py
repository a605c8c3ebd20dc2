"""A column or a row is judged by one set of rules, in a file and in a data frame."""

import anndata
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import io, sparse

from srmvec._input import as_labels, check_views, fitted_columns, locate, match_columns, respell
from srmvec.io import read_views

N = 60
RNG = np.random.default_rng(0)
IDS = [f"P{i:02}" for i in range(N)]
TABLE = pd.DataFrame(RNG.normal(size=(N, 3)).round(2), IDS, list("abc"))
WORDS = np.array(["gut", "lung", "skin"])[np.arange(N) % 3]
DAYS = pd.Timestamp("2021-01-01") + pd.to_timedelta(RNG.integers(0, 900, N), "D")
COUNTS = pd.DataFrame(RNG.poisson(30, (N, 24)), IDS).add_prefix("g")
AGREEMENT = np.array(["Strongly disagree", "disagree", "Neutral", "Agree", "Don't know"])


@pytest.fixture
def from_file(tmp_path):
    def check(frame, index=True, **options):
        frame.to_csv(tmp_path / "x.csv", index=index)
        data = read_views(tmp_path / "x.csv", **options)
        return check_views(data.views | data.texts)

    return check


def assert_same(first, second):
    assert_array_equal(first.matrices[0], second.matrices[0])
    assert_array_equal(first.columns[0], second.columns[0])
    assert_array_equal(first.ids, second.ids)
    assert (first.notes, list(first.texts)) == (second.notes, list(second.texts))


@pytest.mark.filterwarnings("ignore:.*scattered NaN")
@pytest.mark.parametrize(
    ("name", "column", "added", "note"),
    [
        ("tissue_type", WORDS, 3, None),
        ("species", WORDS, 0, "as labels"),
        ("Cell Type", WORDS, 0, "as labels"),
        ("label", np.arange(N) % 3, 0, "as labels"),
        ("patient_id", 1000 + 7 * np.arange(N), 0, "as other IDs"),
        ("site", ["Oslo", "oslo. ", "Ｏｓｌｏ", "Bern"] * 15, 2, "spellings"),
        ("gene", ["AA", "Aa", "aa"] * 20, 3, None),
        ("q", AGREEMENT[np.arange(N) % 5], 1, "ranks"),
        ("q", ["1 - Disagree", "2 - Neutral", "3 - Mostly agree"] * 20, 1, "ranks"),
        ("q", ["Not at all", "A little", "Extremely"] * 20, 1, "ranks"),
        ("ill", np.arange(N) % 2 == 0, 1, None),
        ("note", [f"seen on day {i}" for i in range(N)], 0, None),
        ("__no_feature", RNG.poisson(9, N), 0, "as tallies"),
        ("CON__P02768", RNG.random(N).round(2), 0, "as contaminants"),
    ],
)
def test_a_file_and_its_frame_give_the_same_views(from_file, name, column, added, note):
    frame = TABLE.assign(**{name: column})
    checked = check_views({"x": frame})
    assert_same(checked, from_file(frame))
    assert checked.matrices[0].shape == (N, 3 + added)
    assert [note in each and name in each for each in checked.notes] == [True] * bool(note)


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("respondent", RNG.permutation(9000)[:N], "could be IDs"),
        ("k", np.r_[1001:1031, 5001:5031], "could be IDs"),
        ("PATNO", RNG.permutation(9000)[:N], "could be IDs"),
        ("patient", np.repeat(1000 + 7 * np.arange(N // 2), 2), "could be IDs"),
        ("plate_id", np.arange(N) % 4, "could be IDs"),
        ("target", np.arange(N) % 3, "could be labels"),
        *(
            ("k", DAYS.strftime(form).astype(int), "holds dates")
            for form in ("%Y%m%d", "%Y%m", "%y%m%d", "%d%m%Y", "%m%d%Y", "%Y%m%d%H%M")
        ),
        ("k", DAYS.strftime("%Y%m%d").astype(float).where(WORDS != "gut"), "holds dates"),
        ("k", DAYS.strftime("%Y%m%d").astype(int).where(WORDS != "gut", 0), "holds dates"),
        ("k", DAYS, "holds dates"),
    ],
)
def test_a_doubtful_column_is_refused_everywhere(from_file, name, column, message):
    frame = TABLE.assign(**{name: column})
    for check in (check_views, from_file):
        with pytest.raises(ValueError, match=f"'{name}' {message}"):
            check(frame)
    assert from_file(frame, ignore=name).matrices[0].shape == (N, 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "frame",
    [
        TABLE.assign(x=RNG.integers(9, size=N), y=RNG.integers(9, size=N)),
        TABLE.assign(year=RNG.integers(1990, 2020, N), age_group=np.arange(N) % 4),
        TABLE.assign(time=np.arange(N, dtype=float)),
        COUNTS * 10_000 + RNG.integers(10_000, size=COUNTS.shape),
        pd.DataFrame(RNG.poisson(0.3, (N, 200))).add_prefix("w").rename(columns={"w50": "label"}),
    ],
)
def test_ordinary_numbers_are_left_alone(frame):
    checked = check_views(frame)
    assert_array_equal(checked.matrices[0], frame)
    assert checked.notes == ()


def test_labels_may_be_clustered_on_purpose(from_file):
    frame = TABLE.assign(species=WORDS)
    assert from_file(frame, labels=False).matrices[0].shape == (N, 6)
    assert check_views([TABLE, frame["species"]]).matrices[1].shape == (N, 3)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_column_of_names_gives_the_ids(make):
    columns = TABLE.reset_index(names="mouse").to_dict("list")
    checked = check_views([make(columns), make({k: v[::-1] for k, v in columns.items()})])
    assert checked.ids.tolist() == IDS
    assert_array_equal(checked.matrices[1], TABLE)
    matched = match_columns(make({"kind": WORDS[::-1], "who": IDS[::-1]}), checked.ids, N, "batch")
    assert {name: list(cells) for name, cells in matched.items()} == {"kind": list(WORDS)}


def test_words_for_missing_values():
    frame = TABLE.astype(object).assign(site=["n", "s", "?"] * 20)
    frame.iloc[0, 0] = "N.D."
    with pytest.warns(UserWarning, match="scattered NaN in 21 object"):
        assert check_views(frame, missing=["n.d.", "?", 99]).matrices[0].shape == (N, 5)


@pytest.mark.parametrize(
    ("fitted", "ranks"),
    [
        (pd.Categorical(["S", "L", "M"] * 20, list("SML"), ordered=True), [1, 3, 2]),
        (pd.Categorical([5, 20, 10] * 20, ordered=True), [5, 20, 10]),
        (["Often", "never", "Always"] * 20, [4, 1, 5]),
    ],
)
def test_new_objects_get_the_fitted_ranks(fitted, ranks):
    checked = check_views(TABLE.assign(k=fitted))
    assert checked.matrices[0][:3, 3].tolist() == ranks
    new = check_views(TABLE[:1].assign(K=str(fitted[1]).swapcase()), fitting=False)
    assert fitted_columns(new, 0, checked.columns[0], "v")[0][0, 3] == ranks[1]


def test_one_spelling():
    assert respell(["B cell", "b  cell", "B cell", " ", None]) == ["B cell"] * 3 + [None] * 2
    assert respell(["a", "A", "B"], like=["a", "A", "b"]) == ["a", "A", "b"]
    assert as_labels([-1, "-1", 2, "e\u0301", "\xe9"]) == [None, None, 2, "\xe9", "\xe9"]
    ids = np.array(["Ab", "cd", "CD", "ef"], object)
    assert locate(["AB ", "CD", "Ef", "ef"], ids, 4).tolist() == [0, 2, -1, 3]


def test_ids_are_joined_whatever_their_case_unless_a_table_keeps_them_apart():
    checked = check_views([TABLE, TABLE.rename(index=lambda name: f"{name.lower()} ")[::-1]])
    assert checked.ids.tolist() == IDS
    assert_array_equal(checked.matrices[1], TABLE)
    visits = TABLE[:5].set_axis(["P1", "P1-2", "P3", "P2", "P2-2"])
    assert len(check_views([visits[:4], visits.drop("P2")]).ids) == 5


def test_repeated_barcodes_are_matched_only_in_their_own_order():
    cells = TABLE.set_axis(IDS[:30] * 2)
    ids = check_views(cells, describing=True).ids
    assert_array_equal(match_columns(cells["a"], ids, N, "color")["a"], TABLE["a"])
    with pytest.raises(ValueError, match="IDs repeat"):
        match_columns(cells["a"][::-1], ids, N, "color")


def test_only_the_deepest_taxa_are_kept(from_file):
    leaves = COUNTS.iloc[:, :3].set_axis(["k__A|p__X", "k__A|p__Y", "k__B|p__Z"], axis=1)
    stacked = leaves.assign(k__A=leaves.iloc[:, :2].sum(axis=1), k__B=leaves.iloc[:, 2])
    by_taxon = from_file(stacked.T.rename_axis("clade_name"), objects_in="columns")
    for checked in check_views(stacked), check_views(anndata.AnnData(stacked)), by_taxon:
        assert_array_equal(checked.matrices[0], leaves)
    unassigned = leaves.assign(k__A=RNG.poisson(30, N))  # which is no sum of the others
    assert check_views(unassigned).matrices[0].shape == (N, 4)


@pytest.mark.parametrize("assay", ["Assay", "gene_id"])
def test_a_long_table_is_pivoted(from_file, assay):
    long = TABLE.rename_axis("SampleID").reset_index()
    long = long.melt("SampleID", var_name=assay, value_name="NPX").assign(Panel="heart")
    for checked in check_views(long), check_views(pl.from_pandas(long)), from_file(long, False):
        assert checked.ids.tolist() == IDS
        assert_array_equal(checked.matrices[0], TABLE)
    with pytest.raises(ValueError, match="long table"):
        check_views(pd.concat([long, long], ignore_index=True))


@pytest.mark.parametrize(
    "names", [["Total"], ["Mean", "SD"], ["Avg", "n"], ["Std. Dev.", "n"], ["all"]]
)
def test_summary_rows_are_refused(from_file, names):
    frame = pd.concat([COUNTS, pd.DataFrame([COUNTS.sum()] * len(names), names)])
    for check in (check_views, from_file):
        with pytest.raises(ValueError, match="of the others"):
            check(frame)


@pytest.mark.parametrize(("title", "form"), [("gene_id", "ENSG{:011}"), ("Gene", "Abc{}")])
def test_genes_in_the_rows_of_a_frame_are_refused(title, form):
    genes = TABLE.set_axis(pd.Index(map(form.format, range(N)), name=title))
    for table in genes, genes.reset_index(), pl.from_pandas(genes.reset_index()):
        with pytest.raises(ValueError, match=r"rows are features.*\.T"):
            check_views(table)
    assert len(check_views(genes.rename_axis(None)).ids) == N


@pytest.mark.parametrize(
    ("about", "pattern"),
    [
        ({"Protein IDs": None, "Peptides": 3, "Intensity": 7}, "LFQ intensity {}"),
        ({"Protein IDs": None, "Intensity H": 7, "Intensity P00": 7}, "Intensity H {}"),
        (
            {"Protein": None, "Protein ID": "Q", "Entry Name": "E", "P00 Intensity": 1},
            "{} MaxLFQ Intensity",
        ),
        ({"Protein.Group": None, "Protein.Names": "E", "N.Sequences": 4}, "{}.raw"),
        ({"PG.ProteinGroups": None, "PG.Qvalue": 0.01}, "[1] {}.PG.Quantity"),
    ],
)
def test_a_table_of_proteins_declares_its_samples(from_file, about, pattern):
    intensities = COUNTS.where(COUNTS > 24, 0)
    table = pd.DataFrame(
        {name: value or list(COUNTS) for name, value in about.items()}, COUNTS.columns
    )
    table = table.join(intensities.T.rename(columns=pattern.format)).reset_index(drop=True)
    with pytest.warns(UserWarning, match="scattered NaN"):
        checked = check_views({"x": table})
        assert_same(checked, from_file(table, False))
    assert checked.ids.tolist() == list(map(pattern.format, IDS))
    assert_array_equal(checked.matrices[0], COUNTS.where(COUNTS > 24))


def test_a_survey_export_keeps_only_the_answers(from_file, tmp_path):
    table = TABLE.reset_index(names="ResponseId").assign(StartDate=DAYS, EndDate=DAYS, Progress=100)
    above = pd.DataFrame([["Start Date"] * 7, ['{"ImportId":"x"}'] * 7], columns=table.columns)
    in_file = from_file(pd.concat([above, table]), False)
    assert_same(check_views({"x": pd.read_csv(tmp_path / "x.csv")}), in_file)
    assert_array_equal(in_file.matrices[0], TABLE)


@pytest.mark.parametrize("dtype", ["u1", "i1", "f8"])
def test_packed_bits_are_told_from_quantities(dtype):
    rng = np.random.default_rng(0)
    x = 0.5 * rng.normal(size=(4, 128))[np.arange(200) % 4] + rng.normal(size=(200, 128))
    with pytest.raises(ValueError, match="unpackbits"):
        check_views(np.packbits(x > 0, axis=1).astype(dtype))
    for levels in ((128 + 40 * x).clip(0, 255), (200 * x).clip(0, 255), 255 * (x > 0)):
        assert check_views(levels.astype("u1").astype(dtype)).present.all()


def test_empty_droplets_are_refused_in_a_file_and_in_memory(tmp_path):
    counts = np.r_[COUNTS, RNG.poisson(0.2, (300, 24))]
    barcodes = ["".join(each) + "-1" for each in RNG.choice(list("ACGT"), (len(counts), 16))]
    io.mmwrite(tmp_path / "matrix.mtx", sparse.coo_array(counts.T))
    (tmp_path / "barcodes.tsv").write_text("\n".join(barcodes))
    (tmp_path / "genes.tsv").write_text("\n".join(COUNTS))
    for views in read_views(tmp_path).views, pd.DataFrame(counts, barcodes):
        with pytest.raises(ValueError, match="300 of its 360 barcodes are empty droplets"):
            check_views(views)


def test_guides_are_left_out_of_a_fit_but_not_of_new_cells():
    cells = anndata.AnnData(COUNTS)
    cells.var["feature_types"] = ["Gene Expression"] * 22 + ["CRISPR Guide Capture"] * 2
    assert check_views(cells).notes == ("Left out of 'view0' as CRISPR guides: g22 and g23.",)
    assert check_views(cells, fitting=False).matrices[0].shape == (N, 24)


def test_sparse_columns_stay_sparse_beside_a_dense_one():
    frame = COUNTS.astype(pd.SparseDtype(int, 0)).assign(age=TABLE["a"])
    assert_array_equal(check_views(frame).matrices[0].toarray(), COUNTS.assign(age=TABLE["a"]))


def test_the_row_numbers_of_dask_partitions_are_no_ids():
    part = dd.from_pandas(TABLE.reset_index(drop=True), npartitions=1)
    assert check_views(dd.concat([part, part])).ids is None


def test_what_cannot_be_loaded_is_refused_at_once():
    with pytest.raises(MemoryError, match=r"srmvec\.distributed"):
        check_views(da.zeros((10**8, 10**6), chunks=(10**7, -1)))


@pytest.mark.parametrize("library", [pd, pl])
def test_row_numbers_that_were_saved_are_no_feature(library, tmp_path):
    TABLE.reset_index(drop=True).to_csv(tmp_path / "x.csv")
    assert_array_equal(check_views(library.read_csv(tmp_path / "x.csv")).matrices[0], TABLE)
