import dataclasses
import datetime as dt
import functools
import io
import json
import os
import subprocess
import sys
import uuid
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse as sp
from scipy.spatial.distance import cdist

import srmvec
from srmvec._ensemble import Ensemble
from srmvec._params import Params
from srmvec.io import load, save

FIXTURE = Path(__file__).parents[1] / "data" / "version1.srmvec"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


def make_views(n=60, seed=0):
    rng, truth = np.random.default_rng(seed), np.arange(n) % 3
    dense = 6 * np.eye(3)[truth] + rng.normal(size=(n, 3))
    counts = rng.poisson(0.5, (n, 30)) * (np.arange(30) % 3 == truth[:, None])
    return dense, sp.csr_array(counts)


def awkward_views(n=60, seed=0):
    dense, counts = make_views(n, seed)
    dense[3] = np.nan
    signed = sp.hstack([-counts, dense[:, :1] > -9], format="csr")
    rows = [*range(n), 0]
    views = [pd.DataFrame(dense[rows], columns=list("xyz")), counts[rows], signed[rows]]
    return dict(zip("abcde", [*views, np.ones((n + 1, 2)), None], strict=True))


DENSE, COUNTS = make_views()
CASES = {
    "plain": ([DENSE, DENSE**2], {}),
    "sparse": ([COUNTS], {"n_clusters": 3}),
    "awkward": (awkward_views(), {"n_clusters": 3, "beta": 0.2, "focal_sets": [(0, 2)]}),
    "paper": ([DENSE, COUNTS], {"preset": "paper", "n_clusters": 3}),
    "unscaled": ([DENSE * 1e6, COUNTS], {"scaling": "none", "view_weights": [1, 3]}),
    "tiny units": ([DENSE * 1e-30], {"n_clusters": 3}),
    "landmarks": (list(make_views(150)), {"max_landmarks": 100, "centers": [0, 1, 2, 3, 4]}),
    "one object": ([DENSE[:1]], {}),
    "distances": (cdist(DENSE, DENSE), {"precomputed": "distances"}),
    "graph": (sp.csr_array(cdist(DENSE, DENSE) < 3), {"precomputed": "affinity"}),
}


@functools.cache
def fitted(case):
    views, options = CASES[case]
    return srmvec.cluster(views, **options)


def assert_same(a, b, where="result"):
    """Walk every field, so that one which the format leaves out is noticed."""
    if isinstance(a, Ensemble):
        assert_same(a.learned, b.learned, where)
    elif isinstance(a, Params):
        assert vars(a) == vars(b), where
    elif dataclasses.is_dataclass(a):
        for name in {field.name for field in dataclasses.fields(a)} - {"_measured"}:
            assert_same(getattr(a, name), getattr(b, name), f"{where}.{name}")
    elif isinstance(a, tuple):
        for place, pair in enumerate(zip(a, b, strict=True)):
            assert_same(*pair, f"{where}[{place}]")
    elif sp.issparse(a):
        assert_same(a.toarray(), b.toarray(), where)
    elif isinstance(a, np.ndarray):
        np.testing.assert_array_equal(a, b, where, strict=True)
    else:
        assert a == b, where


def public_content(result):
    chart, partition, affinity = result.chart, result.partition, result.affinity
    content = {
        "ids": result.ids,
        "centers": result.centers,
        "labels": result.labels,
        "view_names": affinity.view_names,
        "view_weights": result.view_weights,
        "scalings": affinity.scalings,
        "graph": affinity.graph.toarray(),
        "pos": chart.pos,
        "sep": chart.sep,
        "ranking": chart.ranking,
        "count_scores": list(chart.count_scores.items()),
        "masses": partition.masses,
        "focal_sets": partition.focal_sets,
        "stress": partition.stress,
        "rho": partition.rho,
    }
    return {name: np.asarray(value).tolist() for name, value in content.items()}


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {
            name: json.loads(archive.read(name))
            if name.endswith(".json")
            else np.load(io.BytesIO(archive.read(name)))
            for name in archive.namelist()
        }


def write_members(members, path, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, value in members.items():
            with archive.open(name, "w") as member:
                if name.endswith(".json"):
                    member.write(json.dumps(value).encode())
                else:
                    np.save(member, value)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.srmvec"


@pytest.mark.parametrize("case", CASES)
def test_a_loaded_result_is_and_does_the_same(case, path):
    result, (views, options) = fitted(case), CASES[case]
    save(result, path)
    loaded = load(path)
    assert_same(result, loaded)
    assert loaded.summary() == result.summary()
    np.testing.assert_array_equal(loaded._measured["stability"], result.stability)
    np.testing.assert_array_equal(loaded._measured["linkage"], result.linkage)
    np.testing.assert_array_equal(loaded.valleys, result.valleys)
    np.testing.assert_array_equal(loaded.p_value, result.p_value)
    u = min(2, len(result.labels))
    first, second = (srmvec.cluster(r.affinity, n_clusters=u) for r in (result, loaded))
    np.testing.assert_allclose(first.partition.masses, second.partition.masses, atol=1e-6)
    if "precomputed" not in options:
        first, second = (srmvec.predict(r, views) for r in (result, loaded))
        np.testing.assert_allclose(first.masses, second.masses, atol=1e-6)
        np.testing.assert_array_equal(result.view_support(), loaded.view_support())


def test_version_1_gains_levels_a_tree_and_stability(path):
    result = load(FIXTURE)
    assert result.levels[0] == 3 and result.linkage.shape == (2, 4) and result.stability.min() > 0.8
    save(result, path)
    assert public_content(load(path)) == public_content(result)


def test_version_2_keeps_what_was_known():
    result = load(FIXTURE.with_stem("version2"))
    assert result.cluster_names.tolist() == ["first", None, None]
    assert result.affinity.scalings == ("log", "depth")
    assert result.at(4).cluster_names[0] == "first"


def test_version_4_keeps_batches_and_edits():
    fixture = FIXTURE.with_stem("version4")
    expected, result = json.loads(fixture.with_suffix(".json").read_text()), load(fixture)
    assert public_content(result) == expected["content"]
    assert result.cluster_names.tolist() == ["first", "second", None]
    assert len(result.edits) == 2 and result.evidence == "distinct"
    new = {name: np.array(view) for name, view in expected["new_views"].items()}
    placed = srmvec.predict(result, new, batch=["a"] * 4 + ["b"] * 4)
    assert placed.labels.tolist() == expected["new_labels"]


def test_version_5_keeps_options_and_covariates():
    fixture = FIXTURE.with_stem("version5")
    expected, result = json.loads(fixture.with_suffix(".json").read_text()), load(fixture)
    assert public_content(result) == expected["content"]
    assert result.options == expected["options"]
    assert result.cluster_names.tolist() == ["first", "second", None] and len(result.edits) == 2
    new = {name: np.array(view) for name, view in expected["new_views"].items()}
    placed = srmvec.predict(result, new, batch=["a"] * 8, covariates={"stress": np.zeros(8)})
    assert placed.labels.tolist() == expected["new_labels"]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_version_still_opens(version):
    fixture = FIXTURE.with_stem(f"version{version}")
    expected, result = json.loads(fixture.with_suffix(".json").read_text()), load(fixture)
    assert public_content(result) == expected["content"]
    new = {name: np.array(view) for name, view in expected["new_views"].items()}
    assert srmvec.predict(result, new).labels.tolist() == expected["new_labels"]
    again = srmvec.cluster(result.affinity, centers=result.centers)
    assert again.labels.tolist() == expected["content"]["labels"]
    assert np.isfinite(result.valleys).all() and result.p_value < 0.05


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["007", "é\0", "", "\ud800", "a\nb"]),
        pd.Index([5, -1, 2**62, 0, 9]),
        pd.Index([0.1, np.inf, 2.0, -3.5, 1e-300]),
        pd.date_range("2020-03-27", periods=5, freq="86400000000001ns"),
        pd.date_range("2020-03-27", periods=5, freq="86400000000001ns", tz="Europe/Paris"),
        pd.to_timedelta([1, 2, 3, 4, 5], unit="s"),
        pd.MultiIndex.from_arrays(
            [list("aabbc"), [1, 2, 1, 2, 1], pd.date_range("2020", periods=5)]
        ),
        pd.Index([1, "1", 1.5, (1, ("a", np.inf)), b"1"]),
        pd.Index([dt.date(2020, 1, 1), dt.datetime(2020, 1, 2, 3), True, 10**30, "x"]),
    ],
)
def test_ids_keep_their_values_and_types(index, path):
    result = srmvec.cluster(pd.DataFrame(DENSE[:5], index=index), n_clusters=2)
    save(result, path)
    loaded = load(path)
    assert loaded.ids.dtype == result.ids.dtype
    assert list(map(repr, loaded.ids)) == list(map(repr, result.ids))
    assert loaded.to_frame().equals(result.to_frame())


def test_what_cannot_be_saved_is_refused_before_anything_is_written(path):
    frame = pd.DataFrame(DENSE[:5], index=[uuid.UUID(int=i) for i in range(5)])
    with pytest.raises(TypeError, match=r"UUID.*astype\(str\)"):
        save(srmvec.cluster(frame), path)
    with pytest.raises(TypeError, match="not CredalPartition"):
        save(fitted("plain").partition, path)
    with pytest.raises(ValueError, match=r"would not load: .*(centers|99)"):
        save(dataclasses.replace(fitted("plain"), centers=np.array([0, 1, 99])), path)
    with pytest.raises(ValueError, match="is a folder"):
        save(fitted("plain"), path.parent)
    with pytest.raises(FileNotFoundError, match=r"absent.result"):
        save(fitted("plain"), path.parent / "absent" / "result")
    assert not list(path.parent.iterdir())


@pytest.mark.slow
def test_a_save_that_is_killed_midway_leaves_the_old_file(path):
    script = """if True:
        import sys, srmvec.io
        from numpy.lib import format as npy
        result, write = srmvec.io.load(sys.argv[1]), npy.write_array
        def write_and_wait(file, array, **options):
            write(file, array, **options)
            if array.ndim == 2:
                print("midway", flush=True)
                sys.stdin.read()
        npy.write_array = write_and_wait
        srmvec.io.save(result, sys.argv[2])
    """
    save(fitted("plain"), path)
    before, pipes = path.read_bytes(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", script, FIXTURE, path]
    with subprocess.Popen(command, cwd=path.parent, text=True, **pipes) as child:
        said = child.stdout.readline()
        child.kill()
    assert said == "midway\n"
    assert path.read_bytes() == before


@posix_only
def test_saving_respects_the_umask_and_keeps_permissions_and_links(path):
    link, plain = path.with_name("link"), path.with_name("plain")
    plain.touch()
    save(fitted("plain"), path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    save(fitted("sparse"), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert load(path).affinity.scalings == ("counts",)


def test_a_newer_version_asks_for_an_upgrade(path):
    with pytest.raises(ValueError, match=r"version 6 .* upgrade srmvec"):
        load(write_members({"srmvec.json": {"version": 6}}, path))


def test_the_decompressed_size_is_limited(path):
    members = members_of(FIXTURE) | {"affinity/trace.npy": np.zeros(10**6)}
    write_members(members, path, zipfile.ZIP_DEFLATED)
    assert path.stat().st_size < 10**6
    with pytest.raises(ValueError, match="max_bytes=1000000"):
        load(path, max_bytes=10**6)
    assert len(load(path).affinity.trace) == 10**6


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("centers", lambda a: a + 36),
        ("centers", lambda a: a * 0),
        ("centers", lambda a: a.astype(object)),
        ("affinity/slots", lambda a: a - 2),
        ("affinity/firsts", lambda a: a[::-1]),
        ("affinity/links/indices", lambda a: a + 1),
        ("affinity/links/indptr", lambda a: a[::-1]),
        ("affinity/links/indptr", lambda a: a.clip(max=a[-1] - 1)),
        ("views/0/present", lambda a: (2 * a.view(np.uint8)).view(bool)),
        ("affinity/links/data", lambda a: -a),
        ("views/0/dense", lambda a: a[:, 1:]),
        ("views/0/dense", lambda a: a * np.nan),
        ("views/1/sparse/indices", lambda a: a - 1),
        ("views/1/metric/indices", lambda a: a + 1),
        ("partition/masses", lambda a: a / 2),
        ("partition/focal_sets", lambda a: a[::-1]),
        ("extents/0/gram", lambda a: a[1:]),
    ],
)
def test_an_altered_array_is_named(name, change, path):
    members = members_of(FIXTURE)
    members[f"{name}.npy"] = change(members[f"{name}.npy"])
    with pytest.raises(ValueError, match=f"damaged.*{name}"):
        load(write_members(members, path))


@pytest.mark.parametrize("tree", [[[0, 1], [2, 2.5]], [[0, 3], [1, 2]], [[0, 1], [1, 3]]])
def test_an_altered_tree_is_refused(tree, path):
    members = members_of(FIXTURE.with_stem("version5"))
    members["linkage.npy"][:, :2] = tree
    with pytest.raises(ValueError, match="not a tree"):
        load(write_members(members, path))


def test_no_array_can_be_lost_unnoticed(path):
    places = np.random.default_rng(0).random((60, 2))
    views = pd.DataFrame(DENSE, np.arange(60) + 100, list("xyz"))
    save(srmvec.cluster(views, batch=np.arange(60) // 30, spatial=places), path)
    members = members_of(path)
    for name in members:
        write_members({other: members[other] for other in members.keys() - {name}}, path)
        with pytest.raises(ValueError, match="damaged"):
            load(path)


@pytest.mark.slow
def test_damaged_bytes_are_refused_or_change_nothing(path):
    whole, result, rng = FIXTURE.read_bytes(), load(FIXTURE), np.random.default_rng(0)
    for length in [0, len(whole) - 1, *rng.integers(len(whole), size=30)]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged"):
            load(path)
    for place in rng.integers(len(whole), size=150):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            loaded = load(path)
        except ValueError as error:
            assert str(error).startswith(str(path))
        else:
            assert_same(result, loaded)


def alter_array(array, rng):
    array, how = array.copy(), rng.integers(8)
    if how == 0:
        return array.astype(rng.choice(["S3", "U2", "f2", "f4", ">f8", "i1", "u8", "?", "c8"]))
    if how == 1:
        return np.atleast_1d(array)[..., : rng.choice([0, 1, -1])]
    if how == 2:
        return [array.T, array[None], np.flip(array), np.zeros_like(array)][rng.integers(4)]
    if array.size:
        values = [0, 1, -1, 2, 35, 60, 2**31 - 1, 1e-300, 1e15, 1e300, np.nan, np.inf]
        array.flat[rng.integers(array.size)] = np.array(rng.choice(values)).astype(array.dtype)
    return array


def alter_json(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        value = value.copy()
        key = rng.choice(list(value)) if isinstance(value, dict) else rng.integers(len(value))
        value[key] = alter_json(value[key], rng)
        return value
    values = [None, True, False, 0, 1, -1, 0.5, 10**30, np.nan, "", "none", "paper", [], [[]], {}]
    return values[rng.integers(len(values))]


def use_an_altered_file(members, views, rng, path):
    """Return whether the file loaded, having checked that it then works."""
    name = "srmvec.json" if rng.random() < 0.2 else rng.choice(list(members))
    with warnings.catch_warnings(action="ignore"):
        alter = alter_json if name == "srmvec.json" else alter_array
        try:
            altered = alter(members[name], rng)
        except ValueError:  # text that is not a number
            return False
        try:
            result = load(write_members(members | {name: altered}, path))
        except ValueError as error:
            assert str(error).startswith(str(path)), name
            return False
        assert len(result.to_frame()) == int(result.summary().split()[0]), name
        partitions = [srmvec.cluster(result.affinity, centers=result.centers).partition]
        if result.affinity.view_names:
            assert len(result.view_support()) == len(result.labels), name
            try:
                partitions.append(srmvec.predict(result, views))
            except ValueError as error:  # the views or their columns were renamed
                assert "view" in str(error), name
        for partition in partitions:
            totals = partition.masses.sum(axis=1)  # NaN if a valid but absurd value overflows
            np.testing.assert_allclose(totals[~np.isnan(totals)], 1, atol=1e-3, err_msg=name)
    return True


@pytest.mark.slow
@pytest.mark.parametrize("case", ["awkward", "paper", "landmarks", "graph"])
def test_an_altered_file_is_refused_or_works(case, path):
    save(fitted(case), path)
    members, rng = members_of(path), np.random.default_rng(0)
    loaded = [use_an_altered_file(members, CASES[case][0], rng, path) for _ in range(30)]
    assert 0 < sum(loaded) < len(loaded)
