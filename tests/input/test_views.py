import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from srmvec._input import check_views

A = np.arange(12.0).reshape(4, 3)
B = np.arange(8).reshape(4, 2)
IDS = list("abcd")
NAN = np.nan


def frame(values, ids=IDS, **options):
    return pd.DataFrame(values, index=list(ids), **options)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def cell(*matrices):
    array = np.empty(len(matrices), dtype=object)
    for s, matrix in enumerate(matrices):
        array[s] = matrix
    return array


@pytest.mark.parametrize("views", [[A, B], (A, B), cell(A, B), [A.tolist(), B.tolist()]])
def test_sequences_of_views(views):
    checked = check_views(views)
    assert (checked.names, checked.named, checked.ids) == (("view0", "view1"), False, None)
    assert checked.columns == (None, None)
    assert_array_equal(checked.matrices[1], B)
    assert_array_equal(checked.present, np.ones((4, 2), dtype=bool))


@pytest.mark.parametrize(
    "view", [A, A.tolist(), A.astype(object), sparse.coo_matrix(A), pd.DataFrame(A)]
)
def test_one_bare_view(view):
    checked = check_views(view)
    assert (checked.names, checked.ids) == (("view0",), None)
    assert_array_equal(dense(checked.matrices[0]), A)


def test_none_keeps_its_slot():
    checked = check_views({"x": None, 7: A})
    assert (checked.names, checked.named) == (("x", "7"), True)
    assert checked.matrices[0].shape == (4, 0)
    assert checked.present.tolist() == [[False, True]] * 4


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "u1", "i8", "?"])
def test_dense_views_are_not_copied(dtype, tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(A.astype(dtype)))
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    for view in (mapped, mapped[::2]):
        (matrix,) = check_views(view).matrices
        assert type(matrix) is np.ndarray
        assert np.shares_memory(matrix, view)
        assert_array_equal(matrix, view)


def test_a_frame_of_one_dtype_is_not_copied():
    table = frame(A)
    assert np.shares_memory(check_views([table, frame(B)]).matrices[0], table.to_numpy())
    table.insert(0, "id", IDS)
    assert np.shares_memory(check_views(table).matrices[0], table[0].to_numpy())


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
@pytest.mark.parametrize("family", ["array", "matrix"])
def test_sparse_formats(kind, family):
    view = getattr(sparse, f"{kind}_{family}")(B)
    (matrix,) = check_views(view).matrices
    assert (type(matrix), matrix.dtype, matrix.nnz) == (sparse.csr_array, np.float64, 7)
    assert_array_equal(matrix.toarray(), B)
    assert view.dtype == B.dtype


@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
def test_duplicates_do_not_wrap_and_the_input_is_untouched(index_dtype):
    data = np.array([200, 0, 100, 1], dtype=np.uint8)
    indices = np.array([2, 1, 2, 0], dtype=index_dtype)
    csr = sparse.csr_array((data, indices, np.array([0, 4, 4], dtype=index_dtype)), shape=(2, 3))
    coo = sparse.coo_array((data, ([0] * 4, indices)), shape=(2, 3))
    checked = check_views([csr, coo])
    for matrix in checked.matrices:
        assert (matrix.indices.tolist(), matrix.data.tolist()) == ([0, 2], [1, 300])
    assert (csr.indices.tolist(), csr.data.tolist()) == ([2, 1, 2, 0], [200, 0, 100, 1])
    assert checked.present.all()


@pytest.mark.parametrize(
    ("view", "part", "value"),
    [
        (sparse.csr_array(A), "indices", 3),
        (sparse.csc_array(A), "indices", -1),
        (sparse.csr_array(A), "indptr", 99),
        (sparse.csr_array((4, 3)), "indptr", 99),
        (sparse.coo_array(A), "row", 4),
    ],
)
def test_broken_sparse_structure_is_refused(view, part, value):
    getattr(view, part)[1] = value
    with pytest.raises(ValueError, match="'view0': it is not a valid sparse matrix"):
        check_views(view)


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array, np.ma.masked_invalid])
def test_missing_rows_and_scattered_nan(convert):
    values = np.array([[1, NAN], [NAN, NAN], [NAN, 2], [0, 0]])
    with pytest.warns(
        UserWarning, match="'x' has scattered NaN in 2 object.*columns that it has"
    ) as caught:
        checked = check_views({"x": convert(values), "y": B})
    assert len(caught) == 1
    assert checked.present[:, 0].tolist() == [True, False, True, True]
    if convert is sparse.csr_array:
        values[1] = 0
    assert_array_equal(dense(checked.matrices[0]), values)


def test_masked_integers_become_nan():
    checked = check_views([np.ma.masked_less(B, 2), A])
    assert_array_equal(checked.matrices[0], [[NAN, NAN], [2, 3], [4, 5], [6, 7]])


def test_nonfinite_values_are_found_past_the_first_block():
    tall = np.ones((600_000, 2), dtype=np.float32)
    tall[-1] = NAN
    assert np.flatnonzero(~check_views([tall, np.ones((600_000, 1))]).present[:, 0]) == [599_999]
    tall[-2, 1] = np.inf
    with pytest.raises(ValueError, match="row 599998, column 1"):
        check_views(tall)


def test_nullable_object_and_mixed_columns():
    table = pd.DataFrame(
        {
            "i": pd.array([1, None], dtype="Int64"),
            "b": pd.array([None, True], dtype="boolean"),
            "o": [Decimal("0.5"), pd.NA],
            "s": pd.arrays.SparseArray([NAN, 2.0]),
            "f": [False, True],
        }
    )
    with pytest.warns(UserWarning, match="scattered NaN in 2 object"):
        checked = check_views(table)
    assert_array_equal(checked.matrices[0], [[1, NAN, 0.5, NAN, 0], [NAN, 1, NAN, 2, 1]])
    assert checked.columns[0].tolist() == list("ibosf")


@given(st.permutations("abcdef"), st.permutations("abcdef"), st.integers(4, 6), st.booleans())
def test_join_follows_the_ids(first, second, size, as_sparse):
    first, second = first[:4], second[:size]
    other = frame([[ord(key), 0] for key in second], second)
    if as_sparse:
        other = other.astype(pd.SparseDtype(int, 0))
    checked = check_views([pd.Series([ord(key) for key in first], index=first), other])
    ids = first + [key for key in second if key not in first]
    assert checked.ids.tolist() == ids
    assert checked.present.tolist() == [[key in first, key in second] for key in ids]
    assert sparse.issparse(checked.matrices[1]) == as_sparse
    for matrix, own in zip(checked.matrices, (first, second), strict=True):
        gap = 0 if sparse.issparse(matrix) else NAN
        assert_array_equal(dense(matrix)[:, 0], [ord(key) if key in own else gap for key in ids])


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(4),
        pd.MultiIndex.from_product([["p", "q"], [1, 2]]),
        pd.CategoricalIndex(IDS),
        pd.date_range("2020-01-01", periods=4, tz="UTC"),
    ],
)
def test_kinds_of_index(index):
    table = pd.DataFrame(A, index=index)
    checked = check_views([table, table.iloc[[3, 0, 1]]])
    assert checked.ids.tolist() == index.tolist()
    assert_array_equal(checked.matrices[1], np.where([[1], [1], [0], [1]], A, NAN))


def test_views_may_be_linked_through_a_third():
    checked = check_views([frame(A[:2], "ab"), frame(A[2:], "cd"), frame(B)])
    assert checked.present.sum(axis=0).tolist() == [2, 2, 4]


def test_row_numbers_matched_with_other_ids_are_pointed_out():
    with pytest.raises(ValueError, match="'view0' carries only row numbers"):
        check_views([pd.DataFrame(A), frame(B, [1, 2, 3, 4])])


def test_a_plain_view_takes_the_one_order_there_is():
    assert check_views([A, frame(B), frame(A)]).ids.tolist() == IDS


@pytest.mark.filterwarnings("ignore::FutureWarning:mudata")
def test_anndata_and_mudata(tmp_path):
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    rna = anndata.AnnData(sparse.csr_matrix(A), obs=frame(None), var=frame(None, "xyz"))
    protein = anndata.AnnData(frame(B[:3], "dba", columns=["p", "q"], dtype=float))
    both = mudata.MuData({"protein": protein, "rna": rna})
    checked = check_views(both)
    assert (checked.names, checked.named) == (("protein", "rna"), True)
    assert checked.ids.tolist() == both.obs_names.tolist() == list("dbac")
    assert checked.present[:, 0].tolist() == [True, True, True, False]
    assert checked.columns[1].tolist() == list("xyz")
    assert_array_equal(checked.matrices[1].toarray(), A[[3, 1, 0, 2]])

    rna.write_h5ad(tmp_path / "rna.h5ad")
    backed = anndata.read_h5ad(tmp_path / "rna.h5ad", backed="r")
    assert_array_equal(check_views(backed).matrices[0].toarray(), A)
    backed.file.close()
    with pytest.raises(ValueError, match="without X"):
        check_views(anndata.AnnData(obs=frame(None)))


INFINITE = np.where(A == 7, -np.inf, A)


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ([], "no views"),
        ({"x": None}, "no views"),
        (None, "no views"),
        ({1: A, "1": A}, "names must differ"),
        ([A[:0]], r"'view0': it has shape \(0, 3\)"),
        ([A, frame(None)], r"'view1': it has shape \(4, 0\)"),
        (A[:, 0], r"shape \(4,\).*reshape"),
        (np.ones((2, 4, 3)), r"shape \(2, 4, 3\)"),
        ([[1, 2], [3]], "rows differ in length"),
        ([B, INFINITE], "'view1': it has an infinite value in row 2, column 1"),
        (sparse.csc_array(INFINITE), "infinite value in row 2, column 1"),
        (frame(INFINITE, columns=list("xyz")), r"row 2 \('c'\), column 1 \('y'\)"),
        ([A, B[:2, :1]], "'view0' is 4 x 3, 'view1' is 2 x 1.*row of NaN"),
        ([A, B.T], "'view1' is 2 x 4.*transpose"),
        ([A.T, B], "'view0' is 3 x 4.*transpose"),
        ([frame(A), B[:2]], "number of rows"),
        ([frame(A), frame(A, "dcba"), B], "'view2' has no IDs"),
        ([pd.DataFrame(A), pd.DataFrame(B[:2])], "set an index"),
        ([pd.DataFrame(A), pd.DataFrame(B.T)], "'view1' is 2 x 4.*transpose"),
        ([frame(A, "abca")], "repeated IDs.*'a'"),
        ([frame(A, ["a", None, "c", "d"]), B], "no ID in row 1"),
        ([frame(A), frame(B, "wxyz")], "no IDs in common.*'a' and 'w'"),
        ([frame(A), frame(B), frame(A, "wxyz"), frame(B, "wxyz")], "'view2' have no IDs in common"),
        ([frame(A, [1, 2, 3, 4]), frame(B, "1234")], "in one type"),
        ([frame(A), frame(B).T], "'view1' is 2 x 4.*transpose"),
        (frame(A).assign(day=pd.Timestamp(0)), "'day' holds dates"),
        ([A * NAN, B * NAN], "no object has any data"),
    ],
)
def test_bad_values(views, message):
    with pytest.raises(ValueError, match=message):
        check_views(views)


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ("views.mat", "read_views"),
        (A * 1j, "complex"),
        (sparse.csr_array(A * 1j), "complex"),
        (A.astype(str), "text"),
        (A.astype(str).astype(object), "type str"),
        (frame(A).assign(name=list("1234")), "'name'.*set_index"),
        (frame(A).assign(dose=["1.5", "2"] * 2), r"'dose' \(numbers held as text"),
    ],
)
def test_bad_types(views, message):
    with pytest.raises(TypeError, match=message):
        check_views(views)


@pytest.mark.slow
def test_arrays_need_no_pandas(tmp_path):
    code = (
        "import sys; from srmvec._input import check_views; check_views([[1, 2]]);"
        "assert not {'pandas', 'anndata', 'mudata'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0
