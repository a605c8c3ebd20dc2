"""Whatever describes the objects is matched to them by one rule."""

import datetime
from decimal import Decimal

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import srmvec
from srmvec._describe import matched_frame
from srmvec._input import check_views, locate, match_columns

N = 36
TRUTH = np.arange(N) % 3
KINDS = np.array(["p", "q", "r"], object)[TRUTH]
X = 9 * np.eye(3)[TRUTH] + np.random.default_rng(0).normal(size=(N, 3))
INDEXES = {
    "default": pd.RangeIndex(N),
    "sorted": pd.Index(np.random.default_rng(1).permutation(N)),
    "numbers": pd.Index(1000 + 7 * np.arange(N)),
    "text": pd.Index([f"s{i}" for i in range(N)]),
    "days": pd.date_range("2020", periods=N),
    "levels": pd.MultiIndex.from_product([range(6), range(6)], names=["patient", "visit"]),
}
TABLES = {
    "pandas": lambda frame: frame,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=True),
    "xarray": lambda frame: xr.DataArray(frame, dims=["object", "feature"]),
    "anndata": anndata.AnnData,
}
CASES = [(index, table) for index in INDEXES for table in ("pandas", "arrow", "xarray")]
CASES += [(index, "anndata") for index in ("default", "sorted", "text")]
QUICK = [("default", "pandas"), ("levels", "arrow"), ("days", "xarray"), ("sorted", "anndata")]
CASES = [case if case in QUICK else pytest.param(*case, marks=pytest.mark.slow) for case in CASES]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("index", "table"), CASES)
@settings(max_examples=2)
@given(seed=st.integers(0, 99))
def test_shuffling_a_labelled_argument_changes_nothing(index, table, seed):
    order, make = np.random.default_rng(seed).permutation(N), TABLES[table]
    frame = pd.DataFrame(X, INDEXES[index], list("abc"))
    if table == "anndata":
        frame.index = frame.index.astype(str)
    kinds = pd.Series(KINDS, frame.index, name="kind")
    moved, moved_kinds = frame.iloc[order], kinds.iloc[order]
    if index == "levels":
        moved, moved_kinds = moved.swaplevel(), moved_kinds.swaplevel()

    assert_array_equal(check_views([make(frame), make(moved)]).matrices[1], X)
    result = srmvec.cluster(make(frame), known=moved_kinds[:20], n_clusters=3)
    assert_array_equal(result.cluster_names[result.labels], KINDS)
    pd.testing.assert_frame_equal(
        srmvec.markers(result, make(moved)), srmvec.markers(result, make(frame))
    )
    assert srmvec.compare(result, moved_kinds)["score"].item() == pytest.approx(1)
    assert_array_equal(matched_frame(result, {"kind": moved_kinds}, "color")["kind"], KINDS)
    assert_array_equal(srmvec.predict(result, make(moved)).labels, result.labels[order])
    if table == "anndata":
        copy = srmvec.tl.cluster(make(frame), known=moved_kinds, n_clusters=3, copy=True)
        assert_array_equal(copy.obs["srmvec"], KINDS)


IDS = np.array(list("abc"), object)


@pytest.mark.parametrize(
    "column",
    [
        ["x", None, "y"],
        np.array(["x", "", "y"]),
        {"c": "y", "a": "x"},
        pd.Series(["y", "z", "x"], list("cda")),
        pd.Series(["x", pd.NA, "y"], dtype="category"),
        pd.DataFrame({"k": ["y", "x"]}, list("ca")),
        {"k": pd.Series(["y", "x"], list("ca"))},
        pl.Series(["x", None, "y"]),
        pa.chunked_array([["x", None, "y"]]),
        pa.table({"k": ["x", None, "y"]}),
        xr.DataArray(["y", "x"], {"id": list("ca")}),
    ],
)
def test_a_column_in_any_form(column):
    (values,) = match_columns(column, IDS, 3, "batch").values()
    assert values.tolist() == ["x", None, "y"]


def test_several_columns_keep_their_own_keys():
    columns = {"donor": pd.Series([3, 2, 1], list("cba")), "run": [7, 8, 9]}
    matched = match_columns(columns, IDS, 3, "batch")
    assert {k: v.tolist() for k, v in matched.items()} == {"donor": [1, 2, 3], "run": [7, 8, 9]}
    assert match_columns(np.eye(3, 2), IDS, 3, "batch")[1].tolist() == [0, 1, 0]
    assert locate(["c", "new"], IDS, 3).tolist() == [2, -1]


@pytest.mark.parametrize(
    ("column", "ids", "message"),
    [
        ([1, 2], IDS, "2 rows"),
        (pd.Series([1, 2, 3, 4]), None, "4 rows"),
        (pd.Series([1, 2], list("aa")), IDS, "'a' twice"),
        (pd.Series([1, 2], list("xy")), IDS, "none of.*'x'.*'a'"),
        ({"x": 1, "y": 2, "z": 3}, None, "'x', which is no row"),
    ],
)
def test_what_cannot_be_matched_is_refused(column, ids, message):
    with pytest.raises(ValueError, match=message):
        match_columns(column, ids, 3, "batch")


def test_default_row_numbers_are_not_confused_with_ids_from_one():
    matched = match_columns(pd.Series(list("xyz")), np.array([1, 2, 3]), 3, "batch")
    assert matched["batch"].tolist() == list("xyz")


def test_row_numbers_in_another_order_need_views_that_have_them_too():
    shuffled = pd.Series(list("zxy"), [2, 0, 1])
    assert match_columns(shuffled, None, 3, "batch")["batch"].tolist() == list("xyz")
    with pytest.raises(ValueError, match=r"to_numpy.*sort_index"):
        match_columns(shuffled, None, 3, "batch", indexed=False)
    by_row = match_columns(shuffled.to_dict(), None, 3, "batch", indexed=False)
    assert by_row["batch"].tolist() == list("xyz")


@pytest.mark.parametrize(
    ("own", "other"),
    [("7A", "X7A"), ("P-1", "P.1"), ("007", "7"), ("P1", "P1-1"), ("T-01A-21", "T-01")],
)
def test_ids_that_nearly_match_are_named(own, other):
    first = pd.DataFrame(X[:3], ["a", "b", own])
    second = first.rename({own: other})
    with pytest.raises(ValueError, match=f"'{other}'.*'{own}'"):
        check_views([first, second])
    with pytest.raises(ValueError, match=f"'{other}'.*'{own}'"):
        match_columns(second, first.index.to_numpy(), 3, "metadata")


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_the_estimator_goes_by_position(output):
    table = pd.DataFrame(X, INDEXES["sorted"], list("abc"))
    steps = make_pipeline(StandardScaler().set_output(transform=output), srmvec.SRMVEC(3))
    steps.fit(table, srmvec__known=pd.Series(KINDS, table.index))
    result = steps[-1].result_
    assert_array_equal(result.cluster_names[result.labels], KINDS)
    model = srmvec.SRMVEC(3).fit(table.to_numpy())
    assert_array_equal(model.predict([X[0], X[1]]), model.labels_[:2])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_of_vectors_is_a_view(make):
    checked = check_views(make({"age": X[:, 0], "text": [None, *X[1:].tolist()]}))
    assert checked.names == ("view0", "text")
    assert_array_equal(checked.matrices[1], [[np.nan] * 3, *X[1:]])
    assert check_views({"docs": make({"text": X.tolist()})}).names == ("docs",)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_column_of_numeric_ids_is_named(make):
    with pytest.raises(ValueError, match="view 'view0': column 'record' could be IDs"):
        check_views(make({"a": X[:, 0], "record": INDEXES["numbers"].to_numpy()}))


def test_dates_and_decimals_are_numbers():
    days = [datetime.date(2020, 1 + kind, 1 + i // 3) for i, kind in enumerate(TRUTH)]
    columns = {"day": [None, *days[1:]], "price": [None, *(Decimal(f"{x:.2f}") for x in X[1:, 0])]}
    table = srmvec.compare(srmvec.cluster(X, n_clusters=3), pl.DataFrame(columns))
    assert table["kind"].tolist() == ["numeric"] * 2
    assert table["score"].min() > 0.6
