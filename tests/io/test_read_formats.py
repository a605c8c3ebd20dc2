import gzip
import sys

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import io, sparse

from srmvec._input import check_views
from srmvec.io import read_views

X = np.random.default_rng(0).poisson(2, size=(12, 4)) / 2
IDS = [f"c{i}" for i in range(12)]
KINDS = ["B", "T"] * 6
TABLE = pd.DataFrame(X, IDS, list("abcd"))
FEATURES = pd.DataFrame({"id": list("ABCD"), "name": list("abcd"), "kind": ["RNA"] * 3 + ["ADT"]})

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def dense(view):
    return view.toarray() if sparse.issparse(view) else np.asarray(view)


def write_anndata(path, table=TABLE):
    cells = anndata.AnnData(sparse.csr_matrix(table), table[[]], table.T[[]])
    cells.write_h5ad(path, compression="gzip")


def write_mudata(path, table=TABLE):
    pytest.importorskip("mudata").MuData({"x": anndata.AnnData(table)}).write(path)


def write_tenx(path, table=TABLE, kinds=None):
    counts = sparse.csc_array(table.T)
    with h5py.File(path, "w") as file:
        group = file.create_group("GRCh38" if kinds is None else "matrix")
        for name in ("data", "indices", "indptr", "shape"):
            group[name] = getattr(counts, name)
        group["barcodes"] = table.index.to_numpy("S")
        group["gene_names" if kinds is None else "features/name"] = table.columns.to_numpy("S")
        if kinds is not None:
            group["features/feature_type"] = kinds.to_numpy("S")


def write_matrix(path, table=TABLE, features=FEATURES[["id", "name"]]):
    prefix, _, suffix = path.name.partition("matrix.mtx")
    with (gzip.open if suffix else open)(path, "wb") as file:
        io.mmwrite(file, sparse.coo_array(table.T))
    for name, part in (("barcodes", table.index.to_frame()), ("features", features)):
        part.to_csv(
            path.with_name(f"{prefix}{name}.tsv{suffix}"), sep="\t", header=False, index=False
        )


WRITERS = {
    **{f"x.csv{suffix}": TABLE.to_csv for suffix in (".gz", ".bz2", ".xz", ".zip")},
    "x.xlsx": TABLE.to_excel,
    "x.parquet": TABLE.to_parquet,
    "x.h5ad": write_anndata,
    "x.h5mu": write_mudata,
    "x.h5": write_tenx,
    "x_matrix.mtx": write_matrix,
    "x_matrix.mtx.gz": write_matrix,
}
ALL_WRITERS = WRITERS | {"x.npy": lambda path: np.save(path, X)}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_keeps_values_ids_and_names(tmp_path, name):
    WRITERS[name](tmp_path / name)
    checked = check_views(read_views(tmp_path / name).views)
    assert (checked.names, checked.ids.tolist()) == (("x",), IDS)
    assert checked.columns[0].tolist() == list("abcd")
    assert_array_equal(dense(checked.matrices[0]), X)


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_is_joined_on_its_ids(tmp_path, name):
    WRITERS[name](tmp_path / name)
    TABLE[::-1].rename({"c11": "new"}).to_csv(tmp_path / "first.csv")
    checked = check_views(read_views([tmp_path / "first.csv", tmp_path / name]).views)
    assert checked.ids.tolist() == ["new", *IDS[10::-1], "c11"]
    assert checked.present[:, 1].tolist() == [False] + [True] * 12
    assert_array_equal(dense(checked.matrices[1])[1:], X[[*range(10, -1, -1), 11]])


@pytest.mark.parametrize("name", ALL_WRITERS)
def test_damaged_and_oversized_files(tmp_path, name):
    ALL_WRITERS[name](path := tmp_path / name)
    with pytest.raises(ValueError, match="over the limit of max_bytes=100"):
        read_views(path, max_bytes=100)
    whole = path.read_bytes()
    for broken in (whole[:9], whole[: len(whole) // 2], whole[:-30], bytes(len(whole))):
        path.write_bytes(broken)
        with pytest.raises(ValueError, match=rf"^[^\n]*{name}: damaged[^\n]*$"):
            read_views(path)


@pytest.mark.parametrize("name", ["x.csv.gz", "x.csv.zip", "x.parquet", "x.h5ad", "x.xlsx"])
def test_the_limit_is_on_the_decompressed_size(tmp_path, name):
    path, zeros = tmp_path / name, pd.DataFrame(np.zeros((50_000, 4)), columns=list("abcd"))
    if name == "x.h5ad":
        cells = anndata.AnnData(zeros.to_numpy().reshape(500, -1))
        cells.write_h5ad(path, compression="gzip")
    elif name == "x.xlsx":
        book = openpyxl.Workbook()
        book.active["A1"] = book.active["XFD900"] = 1
        book.save(path)
    else:
        (zeros.to_parquet if name == "x.parquet" else zeros.to_csv)(path, index=False)
    assert path.stat().st_size < 200_000
    with pytest.raises(ValueError, match="max_bytes=500000"):
        read_views(path, max_bytes=500_000)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("x.xlsx", "openpyxl", "excel"),
        ("x.parquet", "pyarrow", "parquet"),
        ("x.h5ad", "anndata.io", "anndata"),
        ("x.h5", "h5py", "io"),
    ],
)
def test_a_missing_library_names_its_extra(tmp_path, monkeypatch, name, module, extra):
    WRITERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"'{extra}' extra"):
        read_views(tmp_path / name)


def test_a_workbook_has_a_view_for_each_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        TABLE[["a", "b"]].to_excel(book, sheet_name="size", startrow=2, startcol=1)
        book.sheets["size"]["A1"] = "Sizes in mm"
        TABLE[["c", "d"]][::-1].to_excel(book, sheet_name="shape", index_label="id")
        pd.Series(KINDS, IDS, name="kind").to_excel(book, sheet_name="kinds")
        pd.Series(["Made in 2020", "12 mice"]).to_excel(book, sheet_name="notes", index=False)
        book.book.create_sheet("empty")
    with pytest.raises(ValueError, match="ignore='notes'"):
        read_views(path)
    data = read_views(path, ignore="notes")
    assert (list(data.views), data.labels.tolist()) == (["size", "shape"], KINDS)
    assert_array_equal(np.hstack(list(data.views.values())), X)


@pytest.mark.parametrize("dtype", [pl.List(pl.Float32), pl.Array(pl.Float64, 4)])
def test_a_column_of_vectors_is_a_view(tmp_path, dtype):
    if dtype == pl.Array:
        pytest.importorskip("pyarrow", "26")  # older ones cannot read a null list of fixed size
    columns = {"id": IDS, "text": [None, *X[1:].tolist()], "age": X[:, 0], "site": KINDS}
    pl.DataFrame(columns, schema_overrides={"text": dtype}).write_parquet(tmp_path / "x.parquet")
    data = read_views(tmp_path / "x.parquet")
    assert (list(data.views), data.ids.tolist()) == (["x", "text"], IDS)
    assert_array_equal(data.views["text"], np.r_[np.full((1, 4), np.nan), X[1:]])
    assert data.views["x"].to_dict("list") == {"age": X[:, 0].tolist(), "site": KINDS}


def test_vectors_of_different_lengths_are_refused(tmp_path):
    pd.DataFrame({"v": [[1, 2], [3]]}).to_parquet(tmp_path / "x.parquet")
    with pytest.raises(ValueError, match=r"differ in length.*ignore='v'"):
        read_views(tmp_path / "x.parquet")


def test_index_levels_are_matched_by_name_across_files(tmp_path):
    table = TABLE.set_axis(pd.MultiIndex.from_product([range(4), range(3)], names=["who", "visit"]))
    table.to_parquet(tmp_path / "x.parquet")
    table.swaplevel()[::-1].to_parquet(tmp_path / "y.parquet")
    assert_array_equal(read_views([tmp_path / "x.parquet", tmp_path / "y.parquet"]).views["y"], X)


def test_parquet_bytes_drafts_and_ordered_categories(tmp_path):
    size = pd.Categorical(list("SLM") * 4, list("SML"), ordered=True)
    (tmp_path / "_temporary").mkdir()
    for folder in tmp_path, tmp_path / "_temporary":
        table = TABLE.assign(id=[name.encode() for name in IDS], k=size)
        table.to_parquet(folder / "part.parquet", index=False)
    checked = check_views(read_views(tmp_path).views)
    assert (checked.ids.tolist(), checked.matrices[0][:3, -1].tolist()) == (IDS, [1, 3, 2])


def test_a_parquet_table_with_objects_in_columns(tmp_path):
    TABLE.T.to_parquet(tmp_path / "x.parquet")
    view = read_views(tmp_path / "x.parquet", objects_in="columns").views["x"]
    assert (view.index.tolist(), view.columns.tolist()) == (IDS, list("abcd"))
    assert_array_equal(view, X)


def test_a_layer_or_an_obsm_may_be_chosen(tmp_path):
    cells = anndata.AnnData(TABLE, layers={"counts": 2 * X}, obsm={"X_pca": X[:, :2]})
    cells.obs["kind"], cells.raw = KINDS, anndata.AnnData(3 * TABLE)
    cells.write_h5ad(path := tmp_path / "x.h5ad")
    for name, expected in (("counts", 2 * X), ("X_pca", X[:, :2]), ("raw", 3 * X), (None, X)):
        data = read_views(path, use_rep=name, labels="kind")
        assert_array_equal(data.views["x"], expected)
        assert data.labels.tolist() == KINDS
    with pytest.raises(ValueError, match=r"no X_umap.*use_rep=.*'X_pca', 'counts'"):
        read_views(path, use_rep="X_umap")


def test_each_modality_is_a_view(tmp_path):
    rna = anndata.AnnData(TABLE[["a", "b", "c"]], obsm={"X_pca": X[:, :2]})
    both = pytest.importorskip("mudata").MuData(
        {"rna": rna, "adt": anndata.AnnData(TABLE[["d"]][1:])}
    )
    both.obs["truth"] = KINDS
    both.write(path := tmp_path / "x.h5mu")
    for choice in ("X_pca", {"rna": "X_pca"}):
        data = read_views(path, use_rep=choice)
        assert (list(data.views), data.labels.tolist()) == (["rna", "adt"], KINDS)
        assert_array_equal(data.views["rna"], X[:, :2])
        assert_array_equal(data.views["adt"]["d"], [np.nan, *X[1:, 3]])
    assert list(read_views(path, ignore="rna").views) == ["adt"]


def test_each_kind_of_10x_feature_is_a_view(tmp_path):
    write_tenx(tmp_path / "x.h5", kinds=FEATURES["kind"])
    write_matrix(tmp_path / "matrix.mtx.gz", features=FEATURES)
    for path in (tmp_path / "x.h5", tmp_path):
        views = read_views(path).views
        assert list(views) == ["RNA", "ADT"]
        assert_array_equal(sparse.hstack(list(views.values())).toarray(), X)
        assert list(read_views(path, ignore="RNA").views) == ["ADT"]


def test_a_lone_matrix_market_file_needs_its_orientation(tmp_path):
    io.mmwrite(tmp_path / "x.mtx", sparse.coo_array(X.T))
    with pytest.raises(ValueError, match="objects_in='columns'"):
        read_views(tmp_path / "x.mtx")
    assert_array_equal(dense(read_views(tmp_path / "x.mtx", objects_in="columns").views["x"]), X)


@pytest.mark.slow
def test_files_as_their_authors_keep_them(data_dir):
    cells = read_views(data_dir / "files/cite-seq.h5mu")
    assert repr(cells) == "Dataset({'rna': (1372, 33538), 'prot': (1372, 10)}, ids, labels)"
    tumours = read_views(sorted(data_dir.glob("files/breast-tcga/train_*.csv")))
    assert [view.shape for view in tumours.views.values()] == [(150, 184), (150, 200), (150, 142)]
    assert set(tumours.labels) == {"Basal", "Her2", "LumA"}
    penguins = read_views(data_dir / "files/penguins.csv")
    assert list(penguins.roles.values()) == [
        {"species": "labels", "island": "categories", "sex": "categories"}
    ]


def test_sample_tags_and_peaks_in_10x_folders(tmp_path):
    kinds = ["RNA"] * 3 + ["Multiplexing Capture"]
    write_matrix(tmp_path / "matrix.mtx", features=FEATURES.assign(kind=kinds))
    assert list(read_views(tmp_path).views) == ["RNA"]
    (tmp_path / "features.tsv").unlink()
    (tmp_path / "peaks.bed").write_text("".join(f"chr1\t{j}\t{j + 9}\n" for j in range(4)))
    (tmp_path / "matrix.mtx").rename(tmp_path / "spliced.mtx")
    data = read_views(tmp_path / "spliced.mtx")
    assert (data.ids.tolist(), data.views["spliced"].columns[0]) == (IDS, "chr1:0-9")


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_raw_and_a_joint_embedding_of_a_mudata(tmp_path, store):
    rna = anndata.AnnData(store(X), TABLE[[]])
    rna.raw = anndata.AnnData(store(3 * X), TABLE[[]])
    both = pytest.importorskip("mudata").MuData({"rna": rna})
    both.obsm["X_joint"] = X[:, :2]
    both.write(path := tmp_path / "x.h5mu")
    assert_array_equal(dense(read_views(path, use_rep="raw").views["rna"]), 3 * X)
    assert_array_equal(read_views(path, use_rep="X_joint").views["x"].loc[IDS], X[:, :2])


def test_x_does_not_count_against_the_limit_unless_it_is_read(tmp_path):
    cells = anndata.AnnData(np.zeros((12, 2000)), obsm={"X_pca": X})
    cells.write_h5ad(path := tmp_path / "x.h5ad")
    assert_array_equal(read_views(path, use_rep="X_pca", max_bytes=99_000).views["x"], X)
    with pytest.raises(ValueError, match="max_bytes"):
        read_views(path, max_bytes=99_000)
