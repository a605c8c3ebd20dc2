import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import io, sparse

from srmvec._input import check_views
from srmvec.io import read_views

A = np.arange(15.0).reshape(5, 3) / 2
B = np.arange(10.0).reshape(5, 2) / 4
SQUARE = np.arange(25.0).reshape(5, 5)
Y = np.array([0, 0, 1, 2, 1])
IDS = ["007", "b", "cc", "d", "é"]


def cell(*items):
    array = np.empty((1, len(items)), dtype=object)
    for j, item in enumerate(items):
        array[0, j] = item
    return array


def put_hdf5(group, name, value):
    if isinstance(value, dict) or sparse.issparse(value):
        node = group.create_group(name)
        if sparse.issparse(value):
            node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            value = {"data": value.data, "ir": value.indices, "jc": value.indptr}
        for key, item in value.items():
            put_hdf5(node, key, item)
    elif isinstance(value, str):
        node = put_hdf5(group, name, np.frombuffer(value.encode("utf-16-le"), "<u2"))
        node.attrs["MATLAB_class"] = np.bytes_("char")
    elif np.asarray(value).dtype == object:
        store = group.file.require_group("#refs#")
        references = [[put_hdf5(store, str(len(store)), item).ref] for item in value.flat]
        node = group.create_dataset(name, data=references, dtype=h5py.ref_dtype)
    else:
        node = group.create_dataset(name, data=np.atleast_2d(value).T, compression="gzip")
    return node


def save(folder, kind, variables):
    path = folder / ("data.npz" if kind == "npz" else "data.mat")
    if kind == "npz":
        np.savez_compressed(path, **variables)
    elif kind == "v7.3":
        with h5py.File(path, "w", userblock_size=512) as file:
            for name, value in variables.items():
                put_hdf5(file, name, value)
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    else:
        io.savemat(path, variables, do_compression=kind == "v7")
    return path


def assert_views(data, expected):
    assert len(data.views) == len(expected)
    for view, values in zip(data.views.values(), expected, strict=True):
        assert_array_equal(view.toarray() if sparse.issparse(view) else view, values)


@pytest.mark.parametrize("kind", ["v5", "v7", "v7.3"])
@pytest.mark.parametrize(
    "variables",
    [
        {"X": cell(A, B), "y": Y},
        {"X": cell(A.T, sparse.csc_array(B.T)), "truelabel": cell(Y, Y)},
        {"X": cell(A, B.T), "gnd": np.c_[Y, Y], "k": 3, "about": "five objects"},
        {"data": {"X": cell(A, B), "gt": np.eye(3)[Y]}},
    ],
)
def test_matlab_layouts(tmp_path, kind, variables):
    data = read_views(save(tmp_path, kind, variables))
    assert_views(data, [A, B])
    assert_array_equal(data.labels, Y)
    assert data.ids is None


@pytest.mark.parametrize("kind", ["v7", "v7.3", "npz"])
def test_named_variables_with_text_ids_and_labels(tmp_path, kind):
    text = (lambda *items: np.array(items)) if kind == "npz" else cell
    variables = {"a": A.T, "b": SQUARE.T, "ids": text(*IDS), "labels": text(*"ppqrq")}
    data = read_views(str(save(tmp_path, kind, variables)))
    assert_views(data, [A, SQUARE])
    assert (list(data.views), data.ids.tolist()) == (["a", "b"], IDS)
    assert data.labels.tolist() == list("ppqrq")


@pytest.mark.parametrize("kind", ["v7", "npz"])
@pytest.mark.parametrize(
    ("variables", "options", "expected"),
    [
        ({"a": A}, {"objects_in": "rows"}, [A]),
        ({"a": A, "b": A}, {"objects_in": "columns"}, [A.T, A.T]),
        ({"a": SQUARE, "y": Y}, {"objects_in": "rows"}, [SQUARE]),
        ({"a": A, "kind": Y}, {"labels": "kind"}, [A]),
        ({"a": A, "age": Y}, {"labels": False}, [A, Y[:, None]]),
        ({"a": A, "Y": 4 * B}, {"labels": False}, [A, 4 * B]),
        ({"a": A, "y": Y, "gt": Y[::-1]}, {"labels": "y"}, [A]),
        ({"a": A, "y": Y, "cube": np.ones((2, 2, 2))}, {"ignore": "cube"}, [A]),
        ({"a": A, "y": Y, "z": A * 1j}, {"ignore": "z"}, [A]),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(
    tmp_path, kind, variables, options, expected
):
    path = save(tmp_path, kind, variables)
    ((option, value),) = options.items()
    with pytest.raises(ValueError, match=f"{option}={value!r}"):
        read_views(path)
    assert_views(read_views(path, **options), expected)


def test_an_axis_is_no_view(tmp_path):
    spectra = np.random.default_rng(0).random((30, 12))
    path = save(tmp_path, "npz", {"spectra": spectra, "nm": np.linspace(400.5, 900, 12)})
    assert_views(read_views(path, objects_in="rows"), [spectra])


def test_an_array_of_structs(tmp_path):
    views = np.array([[("left", A), ("right", B)]], dtype=[("name", object), ("X", object)])
    data = read_views(save(tmp_path, "v5", {"view": views, "y": Y}))
    assert_views(data, [A, B])
    assert list(data.views) == ["view.X{1}", "view.X{2}"]


def test_npy_files_have_objects_in_rows_unless_only_columns_fit(tmp_path):
    for name, array in {"a": A, "turned": B.T, "labels": Y}.items():
        np.save(tmp_path / f"{name}.npy", array)
    assert_views(read_views(tmp_path / "turned.npy"), [B.T])
    data = read_views(sorted(tmp_path.iterdir()))
    assert_views(data, [A, B])
    assert_array_equal(data.labels, Y)


def test_a_matrix_of_measurements_called_y_is_a_view(tmp_path):
    data = read_views(save(tmp_path, "npz", {"X": A, "Y": B}))
    assert_views(data, [A, B])
    assert data.labels is None


def test_labels_of_another_length_are_refused(tmp_path):
    path = save(tmp_path, "v7", {"X": cell(A, B), "y": Y[:4]})
    with pytest.raises(ValueError, match=r"'y' in .* has 4"):
        read_views(path)
    with pytest.raises(ValueError, match="numbers of objects differ"):
        read_views(path, objects_in="rows")


def test_files_of_several_kinds(tmp_path):
    sparse.save_npz(tmp_path / "words.npz", sparse.csr_array(B.T))
    (tmp_path / "size.TSV").write_text("id\tmm\n" + "".join(f"m{i}\t{i}.5\n" for i in range(5)))
    paths = [save(tmp_path, "v7", {"X": A}), tmp_path / "words.npz", tmp_path / "size.TSV"]
    data = read_views(paths)
    assert list(data.views) == ["data", "words", "size"]
    assert_views(data, [A, B, np.arange(5)[:, None] + 0.5])
    assert check_views(data.views).ids.tolist() == data.ids.tolist() == [f"m{i}" for i in range(5)]


def test_pickles_are_not_loaded(tmp_path):
    path = save(tmp_path, "npz", {"a": A, "y": Y, "X": cell(A, B)})
    with pytest.raises(ValueError, match=r"pickles are not read.*ignore='X'"):
        read_views(path)


@pytest.mark.parametrize("kind", ["v7", "v7.3", "npz"])
def test_the_limit_is_on_the_decompressed_size(tmp_path, kind):
    path = save(tmp_path, kind, {"X": np.zeros((1000, 200))})
    assert path.stat().st_size < 100_000
    with pytest.raises(ValueError, match="max_bytes=1500000"):
        read_views(path, objects_in="rows", max_bytes=1_500_000)
    assert read_views(path, objects_in="rows", max_bytes=1_700_000).views["X"].shape == (1000, 200)


@pytest.mark.parametrize("kind", ["v5", "v7", "v7.3", "npz"])
def test_truncated_files(tmp_path, kind):
    path = save(tmp_path, kind, {"a": A, "b": B})
    whole = path.read_bytes()
    for size in (0, 10, 130, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"^[^\n]*damaged[^\n]*$"):
            read_views(path)


def test_an_altered_type_code_does_not_reach_scipy(tmp_path):
    path = save(tmp_path, "v5", {"a": A, "b": B})
    doubles = np.array([9, A.nbytes], dtype="u4").tobytes()
    path.write_bytes(path.read_bytes().replace(doubles, b"\xc8" + doubles[1:]))
    with pytest.raises(ValueError, match="parts do not fit"):
        read_views(path)


def test_wrong_paths(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_views(tmp_path / "absent.mat")
    (tmp_path / "notes.pdf").touch()
    with pytest.raises(ValueError, match=r"not a \.mat"):
        read_views(tmp_path / "notes.pdf")
    with pytest.raises(ValueError, match="given twice"):
        read_views([save(tmp_path, "npz", {"a": A})] * 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "n", "widths", "n_classes"),
    [
        ("UCI", 2000, [240, 76, 6], 10),
        ("Yale", 165, [1024], 15),
        ("Cora", 2708, [2708, 1433, 2706, 2706], 7),
        ("large/Hdigit", 10000, [784, 256], 10),
        ("large/Reuters-18758", 18758, [10, 10], 6),
        ("layouts/hdf5", 165, [9, 512, 50], 15),
        ("layouts/named-variables", 169, [3560, 3631, 3068], 6),
        ("layouts/transposed-sparse", 544, [3183, 3203], 5),
        ("layouts/two-label-columns", 200, [2, 2], 2),
    ],
)
def test_published_files(data_dir, name, n, widths, n_classes):
    data = read_views(data_dir / f"{name}.mat")
    assert [view.shape for view in check_views(data.views).matrices] == [(n, d) for d in widths]
    assert (data.labels.shape, len(set(data.labels))) == ((n,), n_classes)


def test_the_ids_of_genes_do_not_turn_a_matrix(tmp_path):
    np.savez(tmp_path / "x.npz", X=A, gene_ids=["g1", "g2", "g3"])
    with pytest.raises(ValueError, match="objects_in"):
        read_views(tmp_path / "x.npz")
    assert_array_equal(read_views(tmp_path / "x.npz", objects_in="rows").views["X"], A)
