"""The paper's experiments replace private steps, so a rename can break them unseen."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.io import savemat

SCRIPT = Path(__file__).parents[1] / "benchmarks/paper_experiments.py"


def test_every_experiment_runs(tmp_path):
    rng, truth = np.random.default_rng(0), np.arange(90) % 3
    views = {name: 8 * np.eye(6)[truth] + rng.normal(size=(90, 6)) for name in "ab"}
    savemat(tmp_path / "planted.mat", {**views, "y": truth})
    call = [sys.executable, "-X", "utf8", SCRIPT, tmp_path]
    done = subprocess.run(call, capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("### ") == 4
    assert "| paper preset | 1.000 / 1.000 |" in done.stdout
