"""The paper's benchmarks call private steps, so a rename can break them unseen."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

pytestmark = pytest.mark.slow


def run(script, folder, *flags):
    rng, truth = np.random.default_rng(0), np.arange(90) % 3
    views = {name: 8 * np.eye(6)[truth] + rng.normal(size=(90, 6)) for name in "ab"}
    savemat(folder / "planted_3.mat", {**views, "y": truth})
    script = Path(__file__).parents[1] / "benchmarks" / script
    call = [sys.executable, "-X", "utf8", script, folder, *flags]
    done = subprocess.run(call, capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_experiment_runs(tmp_path):
    printed = run("paper_experiments.py", tmp_path)
    assert printed.count("### ") == 4
    assert "| paper preset | 1.000 / 1.000 |" in printed


def test_the_table_comes_in_csv_and_latex(tmp_path):
    run("paper_table.py", tmp_path, "--seeds", "2", "--out", tmp_path / "table")
    row = pd.read_csv(tmp_path / "table.csv", index_col=0).loc["planted_3"]
    assert (row["ACC_mean"], row["ARI_sd"], row["count_mean"]) == (1, 0, 3)
    assert row["CRI_mean"] > 0.9 and row["seconds_mean"] > 0
    assert r"planted\_3 & 3 & $1.000 \pm 0.000$" in (tmp_path / "table.tex").read_text()
