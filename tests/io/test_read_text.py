import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from srmvec._views.input import check_views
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
    with pytest.warns(UserWarning, match="'09' and '9' are read as two"):
        read({"x": "id,u\n09,.5\n10,.6\n", "y": "id,w\n9,.7\n10,.8\n"})


@pytest.mark.parametrize(
    ("text", "option", "value", "other", "shapes"),
    [
        ("mouse,a,b\n3,.1,.2\n1,.3,.4\n2,.5,.6", "ids", "mouse", False, [(3, 2), (3, 3)]),
        ("a,patient,b\n.1,17,.2\n.3,4,.4", "ids", "patient", False, [(2, 2), (2, 3)]),
        (",mouse,a\n0,08,.1\n1,17,.3", "ids", "mouse", False, [(2, 1), (2, 2)]),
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
        ("Results\n" + CLEAN, {}, "remove titles"),
        ("Results,,\n" + CLEAN, {}, "line 1 stands above the column names"),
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
        ("a,b,diet\n.1,.2,sun\n.3,.4,sun\n", {}, "labels='diet'"),
        (CLEAN.replace("NA", ""), {}, "line 3 has no ID"),
        (CLEAN.replace("NA", "007"), {}, "repeated IDs.*'007'"),
        ("id,plate_id,a\n1,2,3\n", {}, "ids='id' and ignore='plate_id'"),
        (CLEAN, {"saved_as": "cp1252"}, "encoding="),
        (CLEAN, {"saved_as": "utf-16"}, "encoding="),
        (CLEAN, {"max_bytes": 10}, "max_bytes=10"),
        (CLEAN, {"labels": "kind"}, "labels='kind' names no"),
        (CLEAN, {"objects_in": "row"}, "objects_in='row'"),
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


def test_nutrimouse(data_dir):
    paths = sorted((data_dir / "nutrimouse").glob("*.csv"))
    with pytest.raises(ValueError, match="labels='diet' or labels='genotype'"):
        read_views(paths)
    data = read_views(paths, labels="diet")
    assert (list(data.views), data.ids) == (["gene", "lipid"], None)
    assert data.labels.tolist() == pd.read_csv(paths[0])["diet"].tolist()
    pd.testing.assert_frame_equal(data.views["gene"], pd.read_csv(paths[1]))
    assert set(read_views(paths[1:]).labels) == {"wt", "ppar"}
