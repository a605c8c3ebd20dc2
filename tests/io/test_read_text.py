import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from srmvec._input import check_views
from srmvec.io import read_views

NAN = np.nan
CLEAN = "id,a,b\n007,1.5,-2\nNA,3,4.25\nZoë,5,6\n"
VALUES = [[1.5, -2], [3, 4.25], [5, 6]]


@pytest.fixture
def read(tmp_path):
    def write_and_read(files, saved_as="utf-8", **options):
        files = {"x": files} if isinstance(files, str) else files
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_bytes(text.encode(saved_as))
        return read_views([tmp_path / f"{name}.csv" for name in files], **options)

    return write_and_read


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace(",", "\t"), {}),
        ("sep=;\n" + CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        (CLEAN.replace("\nNA", "\n\n  \n,,\nNA") + ",,\n\n", {}),
        (CLEAN.replace("ë", "e\u0308").replace("-", "\N{MINUS SIGN}"), {}),
        (CLEAN.replace("id", "Sample ID"), {}),
        ("Results\n" + CLEAN, {}),
        ("Results,,\nexported on Monday,,\n,,\n" + CLEAN, {}),
        ("Mice, by diet, age, and sex\n\n" + CLEAN, {}),
        ('# made by "a tool\n# with a, b, c\n' + CLEAN.replace("\nNA", "\n# 2nd day\nNA"), {}),
        ("# from a table\n#OTU " + CLEAN, {"objects_in": "rows"}),
        ("".join(f",{line}\n" for line in [",,", *CLEAN.splitlines()]), {}),
        ('"a" "b"\n"007" 1.5 -2\n"NA" 3 4.25\n"Zoë" 5 6\n', {}),
        ("  id    a     b\n 007  1.5    -2\n  NA    3  4.25\n Zoë    5     6\n", {}),
        ("index,id,a,b\n0,007,1.5,-2\n1,NA,3,4.25\n2,Zoë,5,6", {}),
        ("Title\n,007,NA,Zoë\na,1.5,3,5\n\nb,-2,4.25,6", {"objects_in": "columns"}),
        (CLEAN.replace("id", ""), {}),
        (CLEAN.replace("id,", ""), {}),
        (CLEAN.replace("id", "mouse"), {"ids": "mouse"}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
        (CLEAN, {"saved_as": "cp1252", "encoding": "cp1252"}),
        (CLEAN, {"saved_as": "utf-16", "encoding": "utf-16"}),
        (",a,b,id\n0,1.5,-2,007\n1,3,4.25,NA\n2,5,6,Zoë", {}),
        ('id,a,note,b\n007,1.5,"x;\ny",-2\nNA,3,,4.25\nZoë,5,z,6', {"ignore": "note"}),
        ("gene,007,NA,Zoë\na,1.5,3,5\nb,-2,4.25,6", {"objects_in": "columns", "ids": "gene"}),
    ],
)
def test_the_same_table_however_it_was_saved(read, text, options):
    data = read(text, **options)
    assert data.ids.tolist() == data.views["x"].index.tolist() == ["007", "NA", "Zoë"]
    assert data.views["x"].columns.tolist() == ["a", "b"]
    assert_array_equal(data.views["x"], VALUES)
    assert data.labels is None


@pytest.mark.parametrize("top", ["", "a,b\n", "# a,b\n"])
@pytest.mark.parametrize("end", ["\n", ",\n"])
def test_without_ids(read, top, end):
    data = read(top + end.join(["1.5,-2", "3,4.25", "5,6", ",", ""]))
    assert data.ids is None
    assert check_views(data.views).ids is None
    assert_array_equal(data.views["x"], VALUES)


@pytest.mark.parametrize("index", [False, True])
def test_a_frame_with_default_names(read, index):
    values = np.random.default_rng(0).normal(size=(300, 4))
    assert_array_equal(read(pd.DataFrame(values).to_csv(index=index)).views["x"], values)


@pytest.mark.parametrize("top", ["", "a,b\n", "Title\n,a,b\n", "# id,a,b\n"])
def test_ids_may_begin_as_notes_do(read, top):
    data = read(top + "#1,1.5,-2\n#2,3,4.25\n#3,5,6\n")
    assert data.ids.tolist() == ["#1", "#2", "#3"]
    assert_array_equal(data.views["x"], VALUES)


def test_a_title_above_one_column(read):
    assert read("Title\n,w\nm1,1.5\nm2,3\n").views["x"]["w"].tolist() == [1.5, 3]


def test_text_in_a_first_row_of_data_is_not_a_header(read):
    data = read("m1,1.5,-2,no\nm2,3,4.25,yes\nm3,5,6,no", labels="4")
    assert (data.ids.tolist(), data.labels.tolist()) == (["m1", "m2", "m3"], ["no", "yes", "no"])
    assert_array_equal(data.views["x"], VALUES)


def test_missing_cells_and_rows_keep_their_place(read):
    data = read({"x": "a,b\n1.5,NA\n,\n,n/a\n,\n,\n", "y": 'c\n""\n2.5\n3.5\n4.5\n'})
    assert_array_equal(data.views["x"], [[1.5, NAN]] + [[NAN, NAN]] * 3)
    assert_array_equal(data.views["y"], [[NAN], [2.5], [3.5], [4.5]])


def test_files_are_joined_on_their_ids(read):
    data = read(
        {
            "diet": "mouse,food\nc,fish\nz,sun\nb,sun\n",
            "x": "mouse,u,v\nb,1,2\na,3,4\n",
            "y": "w,id\n5.5,c\n6.5,b\n",
        }
    )
    assert data.ids.tolist() == list("bac")
    assert data.labels.tolist() == ["sun", None, "fish"]
    assert_array_equal(data.views["x"], [[1, 2], [3, 4], [NAN, NAN]])
    assert_array_equal(data.views["y"], [[6.5], [NAN], [5.5]])
    assert check_views(data.views).ids.tolist() == list("bac")
    assert repr(data) == "Dataset({'x': (3, 2), 'y': (3, 1)}, ids, labels)"


def test_label_columns_are_merged(read):
    data = read({"x": "id,u,Label\na,.5,1\nb,.6,2\n", "y": "id,label,w\nc,1,.7\nb,2.0,.8\n"})
    assert_array_equal(data.labels, np.array([1, 2, 1]), strict=True)
    assert [view.columns.tolist() for view in data.views.values()] == [["u"], ["w"]]


def test_ids_that_a_spreadsheet_has_rewritten_are_pointed_out(read):
    with pytest.raises(ValueError, match="'9', which nearly matches the object '09'"):
        read({"x": "id,u\n09,.5\n10,.6\n", "y": "id,w\n9,.7\n10,.8\n"})


@pytest.mark.parametrize(
    ("text", "option", "value", "other", "shapes"),
    [
        ("mouse,a,b\n3,.1,.2\n1,.3,.4\n2,.5,.6", "ids", "mouse", False, [(3, 2), (3, 3)]),
        ("a,patient,b\n.1,17,.2\n.3,4,.4", "ids", "patient", False, [(2, 2), (2, 3)]),
        (",mouse,a\n0,08,.1\n1,07,.3\n2,09,.2", "ids", "mouse", False, [(3, 1), (3, 2)]),
        ("a,b,class\n.1,.2,1\n.3,.4,1", "labels", "class", False, [(2, 2), (2, 3)]),
        ("400,410,420\n.1,.2,.3\n.6,.5,.4", "header", True, False, [(2, 3), (3, 3)]),
        ("2019,2020,2021\n5,1,3\n6,9,4", "header", True, False, [(2, 3), (3, 3)]),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(read, text, option, value, other, shapes):
    with pytest.raises(ValueError, match=f"{option}={value!r}.*{option}={other!r}"):
        read(text)
    assert [read(text, **{option: v}).views["x"].shape for v in (value, other)] == shapes


def test_a_file_of_one_column_of_codes(read):
    files = {"x": CLEAN, "diet": "code\n1\n1\n2\n"}
    with pytest.raises(ValueError, match="labels='diet'"):
        read(files)
    assert read(files, labels="diet").labels.tolist() == [1, 1, 2]
    assert list(read(files, labels=False).views) == ["x", "diet"]
    assert list(read(files, ignore="diet").views) == ["x"]


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ("", {}, "empty"),
        ("a,b\n", {}, "no data"),
        ("diet\nsun\nsun\n", {}, "no view"),
        (CLEAN[:-3], {}, "line 4 has 2 field"),
        (CLEAN + 'm,"1,2', {}, "line 5 has broken quoting"),
        (CLEAN + "#4,1.5\n", {}, "line 5 has 2 field"),
        (CLEAN + "Source: the lab\n", {}, "line 5 has 1 field.*remove notes"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", {}, "line 1 has 2 field.*decimal=','"),
        ("a;b\n1.234;2\n", {"decimal": ","}, "'1.234' under 'a'"),
        (CLEAN.replace("4.25", "4\0.25"), {}, "damaged"),
        (CLEAN, {"column_groups": {"v": "c*"}}, r"'c\*' in column_groups= is no"),
        (CLEAN, {"use_rep": "X_pca"}, "'X_pca' in use_rep= is no"),
        ("a,b\nmg,mm\n1,2\n3,4\n", {}, "line 2: 'mg' under 'a'"),
        (CLEAN + "Total,9.5,8.25\n", {}, "summary"),
        ("a,b\n" + "1,2\n" * 5 + "5,10\n", {}, "total of the others"),
        (CLEAN.replace("1.5", "#DIV/0!"), {}, "line 2: '#DIV/0!' under 'a'"),
        (CLEAN.replace("1.5", "1_5"), {}, "'1_5' under 'a'"),
        ("a,b\nabout 1,2\n3,4\n", {}, "'about 1' under 'a'"),
        ("a,b\n1 kg,2\n3 kg,4\n", {}, "'1 kg' under 'a'"),
        ("a;b\n1,5;2\n3,5;4\n", {}, "decimal=','"),
        ("a\n1,5\n3,5\n", {}, "decimal=','"),
        ("a;b\n1.234,5;2\n", {"decimal": ","}, "not a number"),
        ("a,b,diet\n.1,.2,sun\n.3,.4,fish\n", {}, "labels='diet'"),
        (CLEAN.replace("NA", ""), {}, "line 3 has no ID"),
        (CLEAN.replace("NA", "007"), {}, "repeated IDs.*'007'"),
        ("id,plate_id,a\n1,2,3\n2,2,4\n", {}, "ignore='plate_id'"),
        (CLEAN, {"saved_as": "cp1252"}, "encoding="),
        (CLEAN, {"saved_as": "utf-16"}, "encoding="),
        (CLEAN, {"max_bytes": 10}, "max_bytes=10"),
        (CLEAN, {"labels": "kind"}, "'kind' in labels= is no column"),
        (CLEAN, {"objects_in": "row"}, "objects_in must be.*not 'row'"),
        (CLEAN, {"encoding": "utf-9"}, "encoding='utf-9'"),
        ({"x": CLEAN, "y": "id,c\nq,.5\n"}, {}, "no IDs in common"),
        ({"x": CLEAN, "y": "c\n.5\n"}, {}, "numbers of objects differ"),
        ({"x": ",a\n0,.5\n", "y": ",c\n0,.5\n1,.6\n"}, {}, "numbers of objects differ"),
        ({"x": CLEAN, "y": "id,c\nNA,.5\n", "z": "c\n.1\n.2\n.3"}, {}, "only be matched by pos"),
        ({"x": "id,a,label\nm,.5,1\n", "y": "id,c,label\nm,.5,2\n"}, {}, "labels .* differ"),
    ],
)
def test_refusals_are_one_line(read, files, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(files, **options)
    assert "\n" not in str(caught.value)


X = np.random.default_rng(0).normal(size=(30, 3)).round(3)
COUNTS = np.random.default_rng(0).poisson(3, size=(30, 3))
TABLE = pd.DataFrame(X, [f"s{i}" for i in range(30)], list("abc"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize(
    ("names", "values"),
    [
        (["IDS", "MYC", "EGFR"], X),
        (["MYC", "IDS", "EGFR"], COUNTS),
        (["ALT", "GT", "GND"], X),
        (["a", "GT", "c"], np.c_[X[:, 0], np.arange(30) * 7 % 29 + 20, X[:, 2]]),
    ],
)
def test_a_name_alone_drops_no_feature(read, names, values, index):
    view = read(pd.DataFrame(values, TABLE.index, names).to_csv(index=index)).views["x"]
    assert view.columns.tolist() == names
    assert_array_equal(view, values)


def test_codes_under_a_doubtful_name_are_labels_with_a_note(read):
    data = read(TABLE.assign(GT=COUNTS[:, 0]).to_csv())
    assert_array_equal(data.labels, COUNTS[:, 0])
    assert check_views(data.views).notes == ("Left out of 'x' as labels: GT.",)


@pytest.mark.parametrize("names", [[7157, 1956, 672], [0.5, 0.1, 0.3]])
def test_numbers_beside_an_empty_corner_are_names(read, names):
    assert_array_equal(read(TABLE.set_axis(names, axis=1).to_csv()).views["x"], X)


@pytest.mark.parametrize(
    ("table", "index", "options"),
    [
        (TABLE.set_axis([0.5, 0.1, 0.3], axis=1).rename_axis("Vole"), True, {"header": True}),
        (TABLE.set_axis([101.07, 250.3, 88.2], axis=1), False, {"header": True}),
        (TABLE.assign(run=range(1, 31)), True, {"ignore": "run"}),
        (TABLE.assign(run=range(1, 31)), False, {"ids": "run"}),
        (TABLE.assign(**{"Patient No": range(900, 0, -30)}), True, {"ignore": "Patient No"}),
        (TABLE.assign(plate_id=[1, 2] * 15), True, {"ignore": "plate_id"}),
    ],
)
def test_what_may_not_be_a_measurement_is_asked_about(read, table, index, options):
    ((option, value),) = options.items()
    with pytest.raises(ValueError, match=f"{option}={value!r}"):
        read(table.to_csv(index=index))
    assert_array_equal(read(table.to_csv(index=index), **options).views["x"], X)


@pytest.mark.parametrize(
    "text", [",x\ns1,b\ns0,a\n", '"x"\n"s1" "b"\n"s0" "a"\n', ",0\ns1,b\ns0,a\n"]
)
def test_labels_under_an_empty_corner(read, text):
    assert read({"x": TABLE[:2].to_csv(), "kind": text}).labels.tolist() == ["a", "b"]


@pytest.mark.parametrize("words", [["type 1", "type 2", "type 1"], ["B cell", "T cell", "B cell"]])
def test_one_column_of_labels_is_not_split_at_spaces(read, words):
    assert read({"x": CLEAN, "labels": "\n".join(["label", *words])}).labels.tolist() == words


def test_booleans_and_categories_are_features(read):
    table = TABLE.assign(
        site=["n", "s", None] * 10, ill=["TRUE", "false", None] * 10, old=X[:, 0] > 0
    )
    data = read(table.to_csv())
    assert data.views["x"].columns.tolist() == table.columns.tolist()
    assert data.views["x"]["site"].cat.codes.tolist() == [0, 1, -1] * 10
    assert_array_equal(data.views["x"][["ill", "old"]], np.c_[[1, 0, NAN] * 10, X[:, 0] > 0])
    assert list(data.roles.values()) == [{"column 1": "IDs", "site": "categories"}]


def test_stray_words_are_not_taken_for_categories(read):
    with pytest.raises(ValueError, match="ignore='remarks'"):
        read(TABLE.assign(remarks=["checked", "late", "redone", *[""] * 27]).to_csv())
    checked = check_views(read(TABLE.assign(site=["north", "south", "North"] * 10).to_csv()).views)
    assert (len(checked.columns[0]), "site" in checked.notes[0]) == (5, True)


def test_empty_rows_do_not_hide_a_column_of_names(read):
    text = TABLE.to_csv(index_label="mouse").replace("\ns2", "\n,,,\ns2")
    assert read(text).ids.tolist() == TABLE.index.tolist()


def test_names_may_stand_last(read):
    assert read(TABLE.assign(patient=TABLE.index).to_csv(index=False)).ids[0] == "s0"


def test_empty_rows_between_objects_are_skipped(read):
    files = {"x": "a,b\n1.5,-2\n,\n3,4.25\n5,6\n", "y": "c,d\n.1,.2\nNA,NA\n.5,.6\n"}
    data = read(files)
    assert_array_equal(data.views["x"], VALUES)
    assert_array_equal(data.views["y"], [[0.1, 0.2], [NAN, NAN], [0.5, 0.6]])
    assert_array_equal(read(files["x"]).views["x"], VALUES)
    assert_array_equal(read('c\n.5\n""\n.7\n').views["x"], [[0.5], [NAN], [0.7]])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fmt": "%9.3f"},
        {"header": "a b c"},
        {"header": "a note\nof two lines or so", "footer": "end"},
        {"delimiter": ",", "header": "400,410,420"},
    ],
)
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_what_savetxt_writes(tmp_path, options, suffix):
    np.savetxt(tmp_path / f"x.txt{suffix}", X, **options)
    assert_array_equal(read_views(tmp_path / f"x.txt{suffix}").views["x"], X)


def test_column_groups(read):
    table = TABLE.assign(g1=X[:, 0], g2=X[:, 1], note=[f"{i} x" for i in range(30)], GT=[1, 2] * 15)
    data = read(table.to_csv(), column_groups={"first": "a:c", "genes": ["g*", "GT"]})
    columns = {name: view.columns.tolist() for name, view in data.views.items()}
    assert columns == {"first": list("abc"), "genes": ["g1", "g2", "GT"]}
    assert_array_equal(data.views["genes"], table[["g1", "g2", "GT"]])
    assert next(iter(data.roles.values()))["note"] == "in no group"


@pytest.mark.parametrize("objects_in", ["rows", "columns"])
def test_a_large_table_keeps_the_precision_that_it_needs(read, monkeypatch, objects_in):
    monkeypatch.setattr("srmvec.io._text._SMALL", 8)
    monkeypatch.setattr("srmvec.io._text._CHUNK_CELLS", 40)
    table = pd.DataFrame(np.c_[COUNTS, np.r_[COUNTS[1:, 0], 0.1]], TABLE.index, list("abcd"))
    table.insert(2, "label", list("pq") * 15)
    data = read((table if objects_in == "rows" else table.T).to_csv(), objects_in=objects_in)
    pd.testing.assert_frame_equal(
        data.views["x"], table.drop(columns="label"), check_index_type=False, check_exact=True
    )
    assert data.labels.tolist() == list("pq") * 15
    assert set(read(table[list("abc")].to_csv()).views["x"].dtypes) == {np.dtype("f4")}


def test_nutrimouse(data_dir):
    paths = sorted((data_dir / "nutrimouse").glob("*.csv"))
    with pytest.raises(ValueError, match="labels='diet' or labels='genotype'"):
        read_views(paths)
    data = read_views(paths, labels="diet")
    assert (list(data.views), data.ids) == (["gene", "lipid"], None)
    assert data.labels.tolist() == pd.read_csv(paths[0])["diet"].tolist()
    pd.testing.assert_frame_equal(data.views["gene"], pd.read_csv(paths[1]))
    assert set(read_views(paths[1:]).labels) == {"wt", "ppar"}


@pytest.mark.parametrize("sep", ",;\t")
def test_an_id_that_begins_with_a_hash_is_no_note(tmp_path, sep):
    path = tmp_path / "wells.csv"
    rows = [f"A{i}{sep}{i % 7 - 2.5}{sep}{i % 5 + 0.25}\n" for i in range(30)]
    path.write_text("".join("#" + row for row in rows))
    assert read_views(path).ids.tolist() == [f"#A{i}" for i in range(30)]
    path.write_text("#" + "".join(rows))
    with pytest.raises(ValueError, match="column names or an object"):
        read_views(path)
    assert len(read_views(path, header=False).ids) == 30
