import errno
import pickle
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import srmvec
from srmvec._cli import main
from srmvec._cli.flags import as_cell, as_typed, flag, make_parser
from srmvec._params import SPECS
from srmvec._utils.messages import Message, Option, spelled
from srmvec.io import load

TRUTH = np.arange(60) % 3
IDS = ["=1+1", "007", "é;@x", *(str(159 - i) for i in range(57))]


def table(seed):
    values = 7 * np.eye(3)[TRUTH] + np.random.default_rng(seed).normal(size=(60, 3))
    return pd.DataFrame(values, pd.Index(IDS, name="id"), list("xyz"))


def assignments(path="out/assignments.csv"):
    return pd.read_csv(path, dtype={"id": str})


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line beside a.csv and b.csv, and return its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    table(0).to_csv("a.csv")
    table(1)[::-1].to_csv("b.csv")

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture(autouse=True)
def quick_pictures(request, monkeypatch):
    """Drawing takes most of a command's time, so only the slow tests do it."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(
            "srmvec._cli.outputs.write_report", lambda *given: given[-1].write(b"Made by srmvec ")
        )
        monkeypatch.setattr("srmvec._cli.outputs.write_chart", lambda *_: None)


@pytest.fixture(scope="module")
def fitted():
    return srmvec.cluster({"a": table(0), "b": table(1)}, n_clusters=3)


@pytest.fixture
def saved(run, fitted):
    srmvec.io.save(fitted, "old.srmvec")
    return load("old.srmvec")


@pytest.mark.filterwarnings("ignore::DeprecationWarning:matplotlib")  # 3.8, on a newer pyparsing
@pytest.mark.slow
def test_the_demo_scores_itself_and_saves_its_chart(run):
    status, out, err = run("demo")
    assert (status, err) == (0, "")
    assert float(re.search(r"NMI ([\d.]+)", out)[1]) > 0.75
    assert "phenols" in out
    assert len(re.findall(r"\nwine-\d+ +[ABC] +\d.* or ", out)) == 5
    assert "178 objects" in Path("srmvec-demo.html").read_text("utf-8")
    assert Path("srmvec-demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_module_runs_as_a_program(tmp_path):
    command = [sys.executable, "-m", "srmvec", "--version"]
    assert (
        subprocess.check_output(command, cwd=tmp_path, text=True).split()[1] == srmvec.__version__
    )


@pytest.mark.slow
def test_cluster_writes_six_files_that_agree(run):
    status, out, err = run("cluster a.csv b.csv -o out --threads 1")
    result, written = load("out/result.srmvec"), assignments()
    assert (status, err) == (0, "")
    assert out.startswith(result.summary())
    assert len(list(Path("out").iterdir())) == 6
    assert Path("out/chart.png").read_bytes().startswith(b"\x89PNG")
    assert written["id"].tolist() == ["'=1+1", *IDS[1:]]
    assert written["label"].tolist() == result.labels.tolist()
    assert srmvec.metrics.accuracy(TRUTH, written["label"]) == 1
    assert written["decision"][result.centers].tolist() == ["{0}", "{1}", "{2}"]
    assert written["mass"].tolist() == pytest.approx(result.partition.masses.max(axis=1), abs=1e-6)


def test_a_saved_result_takes_other_centres_in_place_without_learning(run, saved, monkeypatch):
    monkeypatch.setattr("srmvec._pipeline.learn", None)
    assert run("cluster old.srmvec -o out")[0] == 0
    assert np.array_equal(load("out/result.srmvec").partition.masses, saved.partition.masses)
    assert run("""cluster out/result.srmvec -o out --centers "'=1+1" 007 158""")[0] == 0
    assert load("out/result.srmvec").centers.tolist() == [0, 1, 4]
    assert run("cluster out/result.srmvec -o out --focal-sets singletons")[0] == 0
    result = load("out/result.srmvec")
    assert (result.centers.tolist(), len(result.partition.focal_sets)) == ([0, 1, 4], 5)
    assert run("cluster out/result.srmvec -o out --n-clusters 2")[0] == 0
    assert set(assignments()["label"]) == {0, 1}


def test_thresholds_keep_the_chart_that_they_were_read_from(run, saved):
    least = float(np.sort(saved.chart.sep)[-5])
    assert run(f"cluster old.srmvec -o out --min-sep {least}")[0] == 0
    result = load("out/result.srmvec")
    assert set(result.centers) == set(np.flatnonzero(saved.chart.sep >= least))
    assert np.array_equal(result.chart.sep, saved.chart.sep)


def test_without_ids_centres_are_rows(run):
    table(0).to_csv("c.csv", index=False, sep=";", decimal=",")
    assert run("cluster c.csv -o out --decimal , --preset paper --centers 5 0 1")[0] == 0
    written = assignments()
    assert written["row"].tolist() == list(range(60))
    assert written["label"][[5, 0, 1]].tolist() == [0, 1, 2]
    assert "rows: no object is 'x'" in run("cluster out/result.srmvec -o out --centers x")[2]


def test_a_table_is_split_and_its_other_columns_are_reported(run):
    whole = table(0).assign(site=np.array(["n", "s", "e"])[TRUTH], label=TRUTH, year=2020)
    whole.to_csv("all.csv")
    groups = "--column-groups plane=x:y --column-groups rest=z,s*"
    status, out, _ = run(f"cluster all.csv -o out --n-clusters 3 {groups}")
    assert status == 0
    assert "In all.csv: id (IDs); site (categories); label (labels); year (in no group)\n" in out
    result = load("out/result.srmvec")
    assert result.affinity.view_names == ("plane", "rest")
    whole[1:2].to_csv("one.csv")
    assert run(f"predict out/result.srmvec one.csv -o new.csv {groups}")[0] == 0
    assert assignments("new.csv")["label"].tolist() == [result.labels[1]]


def test_ids_beside_arrays_are_kept(run):
    np.savez("both.npz", a=table(0), b=table(1), ids=IDS)
    assert run("cluster both.npz -o out --centers 007 159")[0] == 0
    assert run("predict out/result.srmvec both.npz -o new.csv")[0] == 0
    assert assignments()["id"].tolist()[1:] == assignments("new.csv")["id"].tolist()[1:] == IDS[1:]


@pytest.mark.parametrize("views", ["a.csv b.csv", "a.csv", "new.csv --views b"])
def test_predict_places_objects_by_any_of_the_views(run, saved, views):
    table(2).to_csv("new.csv")
    assert run(f"predict old.srmvec {views} -o placed/new.csv")[0] == 0
    assert assignments("placed/new.csv")["label"].tolist() == saved.labels.tolist()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: COMMAND"),
        ("demo -o a.csv", "must end in .png"),
        ("cluster a.csv -o out --n-clust 3", "unrecognized arguments"),
        ("cluster a.csv -o out --n-clusters 0", "at least 1"),
        ("cluster a.csv -o out --n-clusters 61", "--n-clusters 61, but"),
        ("cluster a.csv -o out --n-clusters 3 --min-pos 0", "only one of"),
        ("cluster a.csv -o out --threads 0", "at least 1"),
        ("cluster a.csv -o out --max-bytes -1", "max"),
        ("cluster old.srmvec -o out --level 0", "the levels are"),
        ("cluster a.csv -o out --centers 7", "no object is '7'"),
        ("cluster a.csv -o out --centers 007 007", "centre 007 is repeated"),
        ("cluster a.csv -o out --max-bytes 10", "limit of --max-bytes 10"),
        ("cluster a.csv -o out --ids name", "'name' in --ids is no"),
        ("cluster a.csv -o out --encoding none", "--encoding none is not"),
        ("cluster a.csv -o out --column-groups x", "takes VIEW=COLUMNS"),
        ("cluster a.csv -o out --use-rep rna=X_pca", "'rna' in --use-rep is no"),
        ("cluster a.csv -o out --survival x", "takes two columns"),
        ("cluster a.csv -o out --survival x,y", "'y' must hold 1 or True"),
        ("cluster a.csv -o out --condition x", "--condition needs --sample"),
        ("cluster a.csv -o out --sample x --condition x", "one sample"),
        ("cluster a.csv -o out --adjust-for x", "needs --condition or --survival"),
        ("cluster a.csv -o out --batch donor", "--batch names 'donor'"),
        ("cluster old.srmvec -o out --batch x", "--batch cannot change"),
        ("cluster absent.csv -o out", "absent.csv: No such file"),
        ("cluster a.csv -o b.csv", "b.csv is not a folder"),
        ("cluster assignments.csv -o .", "one of the input files"),
        ("cluster old.srmvec -o out --min-pos 2", "reaches --min-pos 2.0 and --min-sep 0:"),
        ("cluster old.srmvec -o out --preset paper", "--preset cannot change"),
        ("cluster old.srmvec a.csv -o out", "by itself"),
        ("predict old.srmvec a.csv -o ./a.csv", "one of the input files"),
        ("predict old.srmvec a.csv -o old.srmvec", "one of the input files"),
        ("predict old.srmvec a.csv -o .", "is a folder"),
        ("predict old.srmvec assignments.csv -o new.csv", "pass --views"),
        ("predict old.srmvec a.csv b.csv -o new.csv --views a a", "pass --views"),
        ("predict old.srmvec a.csv -o new.xlsx", "unlike new.xlsx"),
        ("predict a.csv b.csv -o new.csv", "not a saved result"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(run, saved, line, message):
    table(2).to_csv("assignments.csv")
    before = files()
    status, out, err = run(line)
    assert status in (1, 2)
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith("srmvec: error: ")
    assert message in err
    assert files() == before
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("fault", "status", "said"),
    [
        (KeyboardInterrupt(), 130, ""),
        (OSError(errno.ENOSPC, "Full"), 1, f"srmvec: error: {Path('out/chart.png')}: Full\n"),
    ],
)
def test_a_fault_while_writing_leaves_the_old_output(run, saved, monkeypatch, fault, status, said):
    def fail(_, file):
        file.write(b"half")
        raise fault

    run("cluster old.srmvec -o out")
    before = files()
    monkeypatch.setattr("srmvec._cli.outputs.write_chart", fail)
    assert run("cluster old.srmvec -o out --n-clusters 2") == (status, "", said)
    assert files() == before


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_line(run, saved):
    gappy = table(0)
    gappy.iloc[5, 1] = np.nan
    gappy.to_csv("a.csv")
    status, _, err = run("predict old.srmvec a.csv -o new.csv")
    assert (status, err.count("\n")) == (0, 1)
    assert err.startswith("srmvec: warning: view 'a' has scattered NaN in 1 object")


def test_options_are_spelled_as_flags_and_the_users_text_is_left_alone():
    options = [
        ("ids", "my id"),
        ("ids", False),
        ("header", True),
        ("decimal", ","),
        ("objects_in",),
    ]
    cause = ValueError(Message("pass {}, {}, {} or {} ({})", *(Option(*each) for each in options)))
    error = ValueError(Message("{}: {}", "my {0} ids=3.csv", cause))
    start = "my {0} ids=3.csv: pass "
    assert str(error) == start + "ids='my id', ids=False, header=True or decimal=',' (objects_in=)"
    flags = "--ids 'my id', --no-ids, --header or --decimal , (--objects-in)"
    assert spelled(error, as_typed) == start + flags
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_only_what_looks_like_a_formula_gains_an_apostrophe():
    for name in ["=A1", "+1", "-a", "-1+1", "@x", " =1", "\tx", "'=A1"]:
        assert as_cell(name) == f"'{name}"
    for name in ["a=b", "-1", "-1.5", "007", "'tis", ""]:
        assert as_cell(name) == name


def test_known_labels_name_the_clusters_and_stay_text(run):
    np.savez("both.npz", **{"=a": table(0), "b": table(1)}, ids=IDS)
    Path("known.csv").write_text("type,id\n=B,007\n,159\n@T,=1+1\nNA,158\n")
    assert run("cluster both.npz -o out --known known.csv --n-clusters 3 --no-report")[0] == 0
    written, markers = assignments(), pd.read_csv("out/markers.csv")
    assert written["name"].fillna("").tolist() == ["'@T", "'=B", ""] * 20
    assert {"'@T", "'=B"} <= set(written["answer"]) & set(markers["name"])
    assert set(markers["view"]) == {"'=a", "b"} and not Path("out/report.html").exists()
    run("cluster out/result.srmvec -o out --focal-sets singletons --no-report")
    assert assignments()["name"].equals(written["name"])
    pd.testing.assert_frame_equal(pd.read_csv("out/markers.csv"), markers)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.slow
def test_metadata_reach_the_report(run, saved, suffix):
    frame = table(0)[["x"]].assign(run=np.array(["1A", "2 B", "2024-01-01"])[TRUTH])[:0:-1]
    getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(f"meta.{suffix}")
    assert run(f"cluster old.srmvec -o out --metadata meta.{suffix}")[0] == 0
    page = Path("out/report.html").read_text("utf-8")
    assert "go with “run”" in page and "<td>x<td>numeric<td>59" in page


def test_the_flags_of_the_method_reach_it(run):
    flags = "--scaling a=cosine --view-weights a=3 --view-weights b=1 --seed 7 --no-report"
    assert run(f"cluster a.csv b.csv -o out {flags}")[0] == 0
    options = {"scaling": {"a": "cosine"}, "view_weights": [3, 1], "random_state": 7}
    expected = srmvec.cluster({"a": table(0), "b": table(1)}, **options)
    result = load("out/result.srmvec")
    assert result.partition.masses == pytest.approx(expected.partition.masses, abs=1e-4)
    assert run(f"cluster a.csv b.csv -o out {flags} --level {len(result.levels)}")[0] == 0
    assert load("out/result.srmvec").n_clusters == result.levels[-1]


def test_thresholds_say_whether_their_own_count_is_imposed(run, saved):
    for source, count in (("old.srmvec", 9), ("out/result.srmvec", 3)):
        least = float(np.sort(saved.chart.sep)[-count])
        assert run(f"cluster {source} -o out --min-sep {least} --no-report")[0] == 0
        assert load("out/result.srmvec").chart.imposed == (count == 9)


def test_what_cannot_be_written_is_skipped_with_a_notice(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    before = Path("a.csv").rename("markers.csv").read_bytes()
    status, out, _ = run("cluster markers.csv b.csv -o .")
    assert status == 0 and "Skipped report.html: this needs plotly" in out
    assert Path("markers.csv").read_bytes() == before and Path("assignments.csv").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("007,B\n159,T\n", "first row must name the columns"),
        ("id,type\n007,B\nlost,T\n", "such as 'lost'"),
        ("id,type\n007,B\n007,T\n", "has the ID '007' twice"),
        ("id,type,age\n007,B,3\n", "one column of labels"),
        ("id,type\nx,B\n", "no column holds the objects' IDs"),
    ],
)
def test_a_flawed_file_of_labels_is_refused(run, text, message):
    Path("known.csv").write_text(text)
    assert message in run("cluster a.csv -o out --known known.csv")[2]


def test_no_file_of_an_older_run_is_left_to_contradict(run):
    run("cluster a.csv -o out --n-clusters 3")
    run("cluster out/result.srmvec -o out --no-report")
    kept = {path.stem for path in Path("out").iterdir()}
    assert kept == {"assignments", "chart", "clusters", "markers", "result"}
    _, out, _ = run("cluster out/result.srmvec -o out --n-clusters 2 --no-report")
    assert "markers.csv, which was of an earlier run" in out
    left = {path.stem for path in Path("out").iterdir()}
    assert left == {"assignments", "chart", "clusters", "result"}
    Path("out/report.html").write_text("<p>my own")
    run("cluster a.csv -o out --no-report")
    assert Path("out/report.html").read_text() == "<p>my own"


def test_an_edit_keeps_the_files_that_still_hold(run):
    run("cluster a.csv -o out --n-clusters 3")
    before = pd.read_csv("out/markers.csv")
    run("edit out/result.srmvec -o out --rename 0==B --no-report")
    after = pd.read_csv("out/markers.csv")
    pd.testing.assert_frame_equal(after.drop(columns="name"), before, check_exact=True)
    assert after["name"].eq("'=B").equals(after["cluster"] == 0)
    assert not Path("out/report.html").exists()
    run("edit out/result.srmvec -o out --rename 0=T --no-report")
    assert set(pd.read_csv("out/markers.csv")["name"].dropna()) == {"T"}
    run("edit out/result.srmvec -o out --merge 1,2 --no-report")
    assert not Path("out/markers.csv").exists()


@pytest.mark.slow
def test_files_are_clustered_without_matplotlib(run, monkeypatch):
    run("cluster a.csv -o out --n-clusters 2 --no-report")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, out, _ = run("cluster a.csv -o out --no-report")
    assert status == 0 and "chart.png: this needs matplo" in out
    assert not Path("out/chart.png").exists()
    assert srmvec.metrics.accuracy(TRUTH, assignments()["label"]) == 1


@pytest.mark.parametrize("name", sorted(SPECS.keys() - {"precomputed"}))
def test_every_option_has_a_flag(name):
    parser = make_parser()
    value = SPECS[name].choices[0] if SPECS[name].choices else "1"
    args = parser.parse_args(["cluster", "a.csv", "-o", "out", flag(name), value])
    assert getattr(args, name) is not None


def test_predictions_are_in_the_format_of_their_name(run, saved):
    Path("a.csv").write_text(table(0).to_csv() + "new,-999,?,7\n")
    assert run("predict old.srmvec a.csv -o new.tsv --missing -999 --missing ?")[0] == 0
    assert pd.read_csv("new.tsv", sep="\t")["label"].tolist()[:60] == saved.labels.tolist()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
@pytest.mark.slow
def test_sigterm_leaves_no_drafts(run, saved):
    program = (
        "import signal, srmvec._cli.outputs as outputs;"
        "outputs.write_chart = lambda *_: signal.raise_signal(signal.SIGTERM);"
        "from srmvec._cli import start; start()"
    )
    done = subprocess.run([sys.executable, "-c", program, "cluster", "old.srmvec", "-o", "out"])
    assert (done.returncode, list(Path("out").iterdir())) == (143, [])


def test_each_cluster_has_a_row_with_its_stability(run):
    assert run("cluster a.csv -o out --n-clusters 4 --no-report")[0] == 0
    result = load("out/result.srmvec")
    written = pd.read_csv("out/clusters.csv", dtype={"center": str})
    assert written["stability"].tolist() == pytest.approx(result.stability, abs=1e-3)
    assert written["size"].tolist() == np.bincount(result.labels).tolist()
    assert written["center"].tolist() == [as_cell(name) for name in result.ids[result.centers]]
    assert (written["no_valley_to"] != "{}").sum() >= 2


@pytest.mark.slow
def test_survival_and_batches_in_the_views_table_are_no_features(run):
    donors = np.where(np.arange(60) < 30, "01", "1")
    whole = (table(0) + 3 * (donors == "1")[:, None]).assign(donor=donors)
    whole.assign(days=1 + 100 * TRUTH + np.arange(60), died=1).to_csv("c.csv")
    status, out, err = run("cluster c.csv -o out --n-clusters 3 --batch donor --survival days,died")
    assert (status, err) == (0, "")
    assert "donor (batch); days and died (survival)" in out and "Survival: log-rank" in out
    page = Path("out/report.html").read_text("utf-8")
    assert "Survival differs" in page and "donor were removed as batches" in page
    assert set(pd.read_csv("out/markers.csv")["feature"]) == set("xyz")

    whole[::-1].to_csv("own.csv")
    whole[["donor"]].to_csv("meta.csv")
    whole[::-1].drop(columns="donor").to_csv("bare.csv")
    for source in ("own.csv", "bare.csv --metadata meta.csv"):
        assert run(f"predict out/result.srmvec {source} -o new.csv --batch donor")[0] == 0
        assert assignments("new.csv")["label"].tolist()[::-1] == assignments()["label"].tolist()


@pytest.mark.slow
def test_abundance_and_hazard_ratios_are_those_of_the_functions(run):
    rng = np.random.default_rng(0)
    study = {"donor": np.arange(60) // 5, "arm": np.where(np.arange(60) < 30, "=ill", "well")}
    study |= {"days": rng.exponential(1 + TRUTH), "died": "Dead", "age": 50 + study["donor"] % 4}
    table(0).assign(**study).to_csv("c.csv")
    flags = "--sample donor --condition arm --survival days,died --adjust-for age --reference 1"
    status, out, _ = run(f"cluster c.csv -o out {flags} --min-fraction 0.5")
    assert status == 0 and "donor (sample); arm (condition)" in out
    result = load("out/result.srmvec")
    expected = {
        "abundance": srmvec.abundance(
            result, study, sample="donor", condition="arm", adjust_for="age"
        ),
        "hazard_ratios": srmvec.hazard_ratios(
            result, study, survival=("days", "died"), adjust_for="age", reference=1
        ),
    }
    page = Path("out/report.html").read_text("utf-8")
    assert re.search(r"</span>(\d)<td>.*<td>reference", page)[1] == "1"
    run("edit out/result.srmvec -o out --rename 2=B --no-report")
    for name, wanted in expected.items():
        written = pd.read_csv(f"out/{name}.csv")
        assert written["p_value"].tolist() == pytest.approx(wanted["p_value"].tolist(), nan_ok=True)
        assert written["name"][2] == "B"
    assert "'=ill" in pd.read_csv("out/abundance.csv")
    assert "log2_fold_change" in pd.read_csv("out/markers.csv")

    status, out, _ = run(
        "cluster c.csv -o out --n-clusters 1 --survival days,died --adjust-for age"
    )
    assert status == 0 and "hazard_ratios.csv, which was of" in out
    assert "no hazard ratios: " in Path("out/report.html").read_text("utf-8")
    assert not Path("out/abundance.csv").exists()


def test_covariates_and_codes_are_removed_in_the_fit_and_in_predict(run):
    stress = np.random.default_rng(1).random(60)
    whole = (table(0).join(table(1), rsuffix="2") + 40 * stress[:, None]).assign(stress=stress)
    whole.iloc[5, 1] = 777
    whole.to_csv("c.csv")
    assert run("cluster c.csv -o out --covariates stress --missing 777 --no-report")[0] == 0
    assert srmvec.metrics.accuracy(TRUTH, assignments()["label"]) == 1
    assert load("out/result.srmvec").options["missing"] == [777]
    assert run("predict out/result.srmvec c.csv -o new.csv --covariates stress")[0] == 0
    assert assignments("new.csv")["label"].equals(assignments()["label"])
    run("cluster a.csv -o out --no-missing --no-report")
    assert load("out/result.srmvec").options["missing"] == []


def test_places_and_links_come_from_columns_or_files(run):
    places = pd.DataFrame({"east": 9 * TRUTH + np.arange(60) / 30, "north": np.arange(60) % 7}, IDS)
    table(0).join(places).to_csv("c.csv")
    places[::-1].to_csv("places.csv")
    for source in "c.csv --spatial east,north", "a.csv --metadata places.csv --spatial east,north":
        assert run(f"cluster {source} -o out --no-report")[0] == 0
        np.testing.assert_allclose(load("out/result.srmvec").affinity.spatial, places)
    assert run(f"update out/result.srmvec {source} -o more --no-report")[0] == 0

    links = pd.DataFrame({"from": IDS[:-3], "to": IDS[3:], "weight": np.linspace(1, 2, 57)})
    links.to_csv("links.csv", index=False)
    assert run("cluster a.csv -o out --links links.csv --no-report")[0] == 0
    expected = srmvec.cluster(table(0), links=links).affinity.link_say
    assert 0 < load("out/result.srmvec").affinity.link_say == pytest.approx(expected)
    links.to_csv("links.csv", index=False, header=False)
    assert "first row must name" in run("cluster a.csv -o out --links links.csv")[2]


def test_batches_come_from_obs(run):
    import anndata

    obs = pd.DataFrame({"donor": ["p", "q"] * 30, "lane": np.arange(60) // 30}, IDS)
    anndata.AnnData(table(0).to_numpy(), obs).write_h5ad("c.h5ad")
    assert run("cluster c.h5ad -o out --batch donor,lane --no-report")[0] == 0
    assert "donor" in load("out/result.srmvec").summary()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.slow
def test_free_text_describes_the_clusters(run, suffix):
    texts = [f"please {('pay', 'fly', 'eat')[k]} at {i}" for i, k in enumerate(TRUTH)]
    getattr(table(0).assign(said=texts), f"to_{suffix}")(f"c.{suffix}")
    status, out, _ = run(f"cluster c.{suffix} b.csv -o out --n-clusters 3")
    assert status == 0 and "said (free text)" in out
    words = pd.read_csv("out/markers.csv").query("view == 'said'")
    assert sorted(words["feature"]) == ["eat", "fly", "pay"]
    center = load("out/result.srmvec").centers[0]
    assert f"<b>{texts[center]}</b>" in Path("out/report.html").read_text("utf-8")
    assert run(f"predict out/result.srmvec c.{suffix} -o new.csv")[0] == 0


def test_a_saved_result_is_edited_and_then_updated(run):
    run("cluster a.csv -o out --no-report")
    first = assignments()["label"]
    edits = "--rename 2='B cells' --merge 0,1 --subdivide 0=2 --merge 0,2"
    status, out, err = run(f"edit out/result.srmvec -o out --no-report {edits}")
    assert (status, err) == (0, "") and "Edit 4: Merged clusters 0 and 2" in out
    assert (assignments()["name"] == "B cells").equals(first == 2)

    new = pd.DataFrame(np.random.default_rng(0).normal(-7, size=(20, 3)), columns=list("xyz"))
    pd.concat([new.rename("n{}".format), table(0)]).rename_axis("id").to_csv("all.csv")
    status, out, err = run("update out/result.srmvec all.csv -o more --no-report")
    assert (status, err) == (0, "") and "appeared: 2 (20 objects)" in out
    labels = assignments("more/assignments.csv")["label"].tolist()
    assert labels == [2] * 20 + assignments()["label"].tolist()

    before = files()
    for slip in ("", "--merge 0,9", "--rename 0", "--rename 0=a --subdivide a=x"):
        status, _, err = run(f"edit out/result.srmvec -o out {slip}")
        assert status == 1 and err.count("\n") == 1 and files() == before
