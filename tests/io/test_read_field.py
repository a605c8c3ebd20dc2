"""Tables as the field's programs write them, and the types that files state."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from srmvec.io import read_views

RNG = np.random.default_rng(0)
X = RNG.poisson(40, size=(24, 50))
SAMPLES = [f"S{i}" for i in range(24)]
GENES = [f"G{j}" for j in range(50)]
BY_GENE = pd.DataFrame(X.T, GENES, SAMPLES)
TABLE = pd.DataFrame(RNG.normal(size=(24, 3)).round(2), SAMPLES, list("abc"))


def by_gene(corner, before=(), after=(), table=BY_GENE):
    parts = [pd.DataFrame(dict(before), GENES), table, pd.DataFrame(dict(after), GENES)]
    return pd.concat(parts, axis=1).rename_axis(corner).to_csv(sep="\t")


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, name="x.txt", **options):
        (tmp_path / name).write_text(text)
        return read_views(tmp_path / name, **options)

    return write_and_read


PLACES = {"Chr": "1;1", "Start": range(50), "End": range(9, 59), "Strand": "+", "Length": 9}
WIDE = "\t1" * 24
FILES = {
    "featureCounts": '# Program:featureCounts; Command:"featureCounts" "-a"\n'
    + by_gene("Geneid", PLACES),
    "cBioPortal": by_gene("Hugo_Symbol", {"Entrez_Gene_Id": range(100, 150)}),
    "QIIME": "# Constructed from biom file\n" + by_gene("#OTU ID", after={"taxonomy": "k__B; p__"}),
    "GEO": f"!Sample_count{WIDE}\n" * 300 + by_gene("ID_REF") + f"!end\n!total{WIDE}\n",
    "long fields": by_gene("Geneid", {**PLACES, "Chr": ["1;" * 70_000, *"1" * 49]}),
    "many notes": '# a\t"b\n' + "# c\n" * 300 + by_gene("gene") + f"#{WIDE * 2}\n",
    "empty rows": by_gene("gene").replace("\nG7\t", "\n" + "\t" * 24 + "\nG7\t"),
    "notes": f"#1{WIDE}\n" + by_gene("gene") + f"#made by\tme\n# sums{WIDE}\n",
}


@pytest.mark.parametrize("program", FILES)
def test_samples_in_columns(read, program):
    with np.testing.assert_no_warnings():
        data = read(FILES[program], objects_in="columns")
    assert (data.ids.tolist(), data.views["x"].columns.tolist()) == (SAMPLES, GENES)
    assert_array_equal(data.views["x"], X)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("program", FILES)
def test_features_in_rows_are_pointed_out(read, program):
    with pytest.raises((ValueError, UserWarning), match="objects_in='columns'"):
        read(FILES[program])


@pytest.mark.filterwarnings("error")
def test_features_may_be_clustered_on_purpose(read):
    assert read(by_gene("gene_id"), objects_in="rows").ids.tolist() == GENES


@pytest.mark.parametrize("form", ["ENSMUSG{:011}", "cg{:08}", "20{}_s_at", "hsa-miR-{}", "ASV{}"])
def test_accessions_say_that_rows_are_features(read, form):
    table = BY_GENE.set_axis([form.format(j) for j in range(50)])
    with pytest.raises(ValueError, match=f"'{form.format(0)}' says.*objects_in='columns'"):
        read(table.to_csv())


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("index", [False, True])
def test_samples_and_features_need_no_names(read, header, index):
    data = read(BY_GENE.to_csv(header=header, index=index), objects_in="columns")
    assert_array_equal(data.views["x"], X)
    assert (data.ids is not None, data.views["x"].columns[0]) == (header, "G0" if index else 0)


def test_a_row_of_totals_is_no_feature(read):
    table = pd.concat([BY_GENE, BY_GENE.sum().to_frame("all").T])
    with pytest.raises(ValueError, match="total of the others"):
        read(table.to_csv(), objects_in="columns")


def test_samples_may_have_numbers_for_names(read):
    names = [f"101.{i}" for i in range(24)]
    data = read(by_gene("#OTU ID", table=BY_GENE.set_axis(names, axis=1)), objects_in="columns")
    assert data.ids.tolist() == names
    assert_array_equal(data.views["x"], X)


def test_the_types_of_qiime_metadata_are_a_note(read):
    text = TABLE.to_csv(sep="\t", index_label="sample-id")
    data = read(text.replace("\n", "\n#q2:types" + "\tnumeric" * 3 + "\n", 1))
    assert_array_equal(data.views["x"], TABLE)


def test_roles_are_found_by_path_or_by_name(read, tmp_path):
    roles = read(TABLE.to_csv(index_label="id")).roles
    assert roles["x.txt"] == roles[str(tmp_path / "x.txt")] == {"id": "IDs"}
    with pytest.raises(KeyError):
        roles["y.txt"]


def test_maxquant_has_its_samples_among_other_numbers(read):
    before = {"Peptides": 3, "Intensity": 9, "Intensity S0": 5}
    text = by_gene("Protein IDs", before, {"id": 1}, BY_GENE.add_prefix("LFQ intensity "))
    assert_array_equal(read(text, objects_in="columns").views["x"], X)


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_gct(read, version):
    text = "#1.2\t\n50\t24\t\n" + by_gene("Name", {"Description": "na"})
    if version == "1.3":
        header, body = by_gene("id", {"probe_rank": range(50)}).split("\n", 1)
        text = f"#1.3\n50\t24\t1\t1\n{header}\ndose\tna{WIDE}\n{body}"
    data = read(text, "x.gct")
    assert data.ids.tolist() == SAMPLES
    assert_array_equal(data.views["x"], X)


@pytest.mark.parametrize("ends", [("\t", "\t"), ("", "\t")])
def test_the_rows_of_a_gct_file_may_end_in_a_tab(read, ends):
    header, *rows = by_gene("Name", {"Description": "na"}).splitlines()
    text = f"#1.2\n50\t24\n{header}{ends[0]}\n" + "".join(f"{row}{ends[1]}\n" for row in rows)
    assert_array_equal(read(text, "x.gct").views["x"], X)
    assert_array_equal(read(text, "x.gct", objects_in="rows").views["x"], X.T)


def test_a_gct_file_is_believed(read):
    text = by_gene("Name", {"Description": "na"}, table=BY_GENE.rename(columns={"S0": "Length"}))
    assert read(f"#1.2\n50\t24\n{text}", "x.gct").ids[0] == "Length"
    with pytest.raises(ValueError, match="declares 51 features"):
        read(f"#1.2\n51 24\n{text}", "x.gct")


def test_fractions_beside_counts_describe_the_features(read):
    data = read(by_gene("gene", after={"gc": RNG.random(50)}), objects_in="columns")
    assert (data.ids.tolist(), data.roles["x.txt"]) == (SAMPLES, {"gc": "annotation"})


def test_fractions_beside_a_few_samples_describe_the_features(read):
    text = by_gene("gene", after={"k": np.linspace(0.1, 0.9, 50)}, table=BY_GENE.iloc[:, :4])
    assert read(text, objects_in="columns").ids.tolist() == SAMPLES[:4]


def test_what_spectronaut_filtered_is_missing(read):
    table = BY_GENE.add_suffix(".PG.Quantity").astype(object)
    table.iloc[3, 2] = "Filtered"
    view = read(by_gene("PG.ProteinGroups", table=table)).views["x"]
    assert (view.shape, np.argwhere(view.isna()).tolist()) == (X.shape, [[2, 3]])


def test_unknown_annotations_are_named(read):
    text = by_gene("gene", {"score": range(50), "remark": "fine"})
    with pytest.raises(ValueError, match=r"\['score'\] stand among annotations.*ignore="):
        read(text, objects_in="columns")
    assert read(text, objects_in="columns", ignore="score").roles["x.txt"]["remark"] == "annotation"
    assert_array_equal(read(text, objects_in="columns", ignore=["score", "remark"]).views["x"], X)


def test_a_flawed_cell_is_located_in_the_file(read):
    table = BY_GENE.astype(object)
    table.loc["G3", "S5"] = "n.d."
    with pytest.raises(ValueError, match=r"line 5: 'n.d.' under 'S5'.*missing='n.d.'"):
        read(by_gene("gene", table=table), objects_in="columns")
    unnamed = read(by_gene("gene").replace("G7\t", "\t"), objects_in="columns")
    assert unnamed.views["x"].columns[7] == "line 9"


@pytest.mark.parametrize(
    "levels", [["A549", "4T1", "293T"], ["<18", "18-25", "26+"], ["0 mg", "5 mg", "10 mg"]]
)
def test_text_may_begin_with_a_digit(read, levels):
    assert read(TABLE.assign(k=levels * 8).to_csv()).views["x"]["k"].tolist() == levels * 8


@pytest.mark.parametrize("cells", [[f"{i // 2}kg" for i in range(24)], ["0", "1", "?"] * 8])
def test_flawed_numbers_are_not_categories(read, cells):
    with pytest.raises(ValueError, match="under 'k' is not a number"):
        read(TABLE.assign(k=cells).to_csv())


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("place", [1, 3])
def test_numeric_ids_are_named_wherever_they_stand(read, place, index):
    table = TABLE.copy()
    table.insert(place, "mrn", 5000 + 13 * RNG.permutation(24))
    with pytest.raises(ValueError, match="'mrn' could be IDs"):
        read(table.to_csv(index=index))


@pytest.mark.parametrize("suffix", ["csv", "excel"])
def test_further_missing_codes(tmp_path, suffix):
    table = TABLE.assign(site=["n", "s", "?"] * 8, label=["u", "?"] * 12).astype(object)
    table.iloc[0, :3] = "?", -999, "N.D."
    table = table.rename({"S0": "-999"})
    path = tmp_path / f"x.{suffix.replace('excel', 'xlsx')}"
    getattr(table, f"to_{suffix}")(path, index_label="id")
    data = read_views(path, missing=["?", "n.d.", "-999.0"])
    assert_array_equal(data.views["x"].iloc[:, :3], [[np.nan] * 3, *TABLE.to_numpy()[1:]])
    assert data.views["x"]["site"].cat.categories.tolist() == ["n", "s"]
    assert (data.ids[0], data.labels[:2].tolist()) == ("-999", ["u", None])


@pytest.mark.parametrize("code", ["-9,5", "-9.5", -9.5])
def test_a_missing_code_beside_decimal_commas(read, code):
    text = TABLE.assign(k=[-9.5, 1.5] * 12).to_csv(sep=";", decimal=",")
    assert_array_equal(read(text, decimal=",", missing=code).views["x"]["k"], [np.nan, 1.5] * 12)


def test_missing_codes_in_arrays(tmp_path):
    np.save(tmp_path / "x.npy", X)
    assert_array_equal(np.isnan(read_views(tmp_path / "x.npy", missing=40).views["x"]), X == 40)
    sparse.save_npz(tmp_path / "x.npz", sparse.csr_array(X))
    with pytest.raises(ValueError, match="sparse, so missing=0"):
        read_views(tmp_path / "x.npz", missing=0, objects_in="rows")


@pytest.mark.parametrize(
    "column", [pd.Categorical([1, 2, 10] * 8), ["1", "2", "10"] * 8, ["NA", "EU", "AS"] * 8]
)
def test_parquet_keeps_its_types(tmp_path, column):
    TABLE.assign(site=column).to_parquet(tmp_path / "x.parquet")
    site = read_views(tmp_path / "x.parquet").views["x"]["site"]
    assert site.tolist() == [str(level) for level in column]


def test_parquet_integers_with_nulls(tmp_path):
    TABLE.assign(k=pd.array([1, None, 2] * 8, "Int64")).to_parquet(tmp_path / "x.parquet")
    view = read_views(tmp_path / "x.parquet", missing=2).views["x"]
    assert_array_equal(view["k"].astype(float), [1, np.nan, np.nan] * 8)


def test_a_parquet_folder_keeps_its_order_and_its_partitions(tmp_path):
    (folder := tmp_path / "x.parquet").mkdir()
    for k in range(12):
        TABLE[2 * k : 2 * k + 2].to_parquet(folder / f"part.{k}.parquet", index=False)
    assert_array_equal(read_views(folder).views["x"], TABLE)
    TABLE.assign(site=["n", "s"] * 12).to_parquet(tmp_path / "y", partition_cols=["site"])
    assert read_views(tmp_path / "y").views["y"].loc[SAMPLES, "site"].tolist() == ["n", "s"] * 12


def test_a_sheet_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "label", "a", "b"])
    for i in range(1, 5):
        book.active.append([i, "pq"[i > 2], i / 3, f"=C{i + 1}*2"])
        book.active.cell(i + 1, 1).number_format = "000"
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "x.xlsx")
    with pytest.raises(ValueError, match="formula in D2"):
        read_views(tmp_path / "x.xlsx")
    data = read_views(tmp_path / "x.xlsx", ignore="b")
    assert (data.ids[0], data.labels.tolist()) == ("001", list("ppqq"))


@pytest.mark.parametrize("name", ["x.xlsx", "x.parquet"])
def test_days_are_ids_without_a_time(tmp_path, name):
    table = TABLE.set_axis(pd.date_range("2020", periods=24, name="day"))
    (table.to_excel if name == "x.xlsx" else table.to_parquet)(tmp_path / name)
    assert read_views(tmp_path / name).ids[0] == "2020-01-01"
