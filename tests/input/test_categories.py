import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import srmvec
from srmvec._input import check_views, fitted_columns

NAN = np.nan
SITES = ["s", "n", None, "s", "n", "s"]
COLUMNS = {"x": [1, 2, 3, 4, 5, 6], "site": SITES, "ill": [True, False] * 3}
FITTED = ["x", "site=n", "site=s", "ill"]
EXPECTED = np.column_stack([range(1, 7), [0, 1, NAN, 0, 1, 0], [1, 0, NAN, 1, 0, 1], [1, 0] * 3])
ARROW = pa.table({**COLUMNS, "site": pa.array(SITES).dictionary_encode()})


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).assign(site=pd.Categorical(SITES, ["s", "unused", "n"])),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS, schema_overrides={"site": pl.Categorical}),
        pl.DataFrame(COLUMNS, schema_overrides={"site": pl.Enum(["s", "n"])}),
        pa.table(COLUMNS),
        pa.RecordBatch.from_pydict(COLUMNS),
        ARROW,
        ARROW.to_pandas(types_mapper=pd.ArrowDtype),
        pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_levels_become_indicators(table):
    with pytest.warns(UserWarning, match="has scattered NaN in 1 object"):
        checked = check_views([table, np.ones((6, 1))])
    assert_array_equal(checked.matrices[0], EXPECTED)
    assert checked.columns[0].tolist() == FITTED
    assert (checked.variables[0].tolist(), checked.variables[1]) == ([-1, 0, 0, -1], None)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_codes_that_hardly_repeat_are_refused(make):
    with pytest.raises(TypeError, match=r"'note' \(names or codes"):
        check_views(make({"x": [1, 2, 3, 4], "note": ["a b", "c", "d", "c"]}))


def test_categories_that_are_ids_are_refused():
    with pytest.raises(TypeError, match="hardly repeat"):
        check_views(pd.DataFrame({"id": pd.Categorical(range(200))}))


@pytest.mark.filterwarnings("ignore:.*scattered NaN")
@pytest.mark.parametrize("rows", [[0], [1], [2], [0, 1], [2, 3]])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_new_objects_may_lack_levels(make, rows):
    new = make({name: [COLUMNS[name][i] for i in rows] for name in reversed(COLUMNS)})
    assert_array_equal(
        fitted_columns(check_views(new, fitting=False), 0, np.array(FITTED), "v")[0], EXPECTED[rows]
    )


def test_coded_categories_may_come_back_as_numbers():
    new = check_views(pd.DataFrame({"a=b": [2.0, 1.0]}))
    matrix, _ = fitted_columns(new, 0, np.array(["a=b=1", "a=b=2"]), "v")
    assert_array_equal(matrix, [[0, 1], [1, 0]])


def test_a_level_that_was_not_fitted_is_none_of_the_others():
    new = check_views(pd.DataFrame({"x": [7], "site": ["w"], "ill": [True]}))
    with pytest.warns(UserWarning, match="not fitted.*site=w"):
        assert_array_equal(fitted_columns(new, 0, np.array(FITTED), "v")[0], [[7, 0, 0, 1]])


def test_new_objects_may_lack_a_column_beside_their_categories():
    new = check_views(pd.DataFrame({"site": ["s"], "ill": [True]}), fitting=False)
    with pytest.warns(UserWarning, match=r"lacks 1 of the 4 fitted columns, such as \['x'\]"):
        matrix, is_absent = fitted_columns(new, 0, np.array(FITTED), "v")
    assert (matrix.tolist(), is_absent.tolist()) == ([[0, 1, 1]], [True, False, False, False])


@pytest.fixture(scope="module")
def table():
    group = np.arange(90) % 3
    values = 6 * np.eye(3)[group] + np.random.default_rng(0).normal(size=(90, 3))
    return pd.DataFrame(values, columns=list("abc")).assign(site=np.array(list("nse"))[group])


def test_a_saved_result_places_one_new_row(table, tmp_path):
    result = srmvec.cluster(table, n_clusters=3)
    srmvec.io.save(result, tmp_path / "result.srmvec")
    loaded = srmvec.io.load(tmp_path / "result.srmvec")
    placed = [srmvec.predict(loaded, table.iloc[[i]]).labels[0] for i in range(3)]
    assert placed == result.labels[:3].tolist()


def test_an_object_without_any_view_is_wholly_unknown(table):
    table = table.rename(index="s{}".format)
    table.iloc[4] = NAN
    with pytest.warns(UserWarning, match=r"absent from every view.*row 4 \('s4'\)"):
        result = srmvec.cluster(table, n_clusters=3)
    with pytest.warns(UserWarning, match="absent from every view"):
        placed = srmvec.predict(result, table.iloc[[4, 0]])
    for partition, row in ((result.partition, 4), (placed, 0)):
        assert partition.masses[row, partition.focal_sets.all(axis=1)].tolist() == [1]
