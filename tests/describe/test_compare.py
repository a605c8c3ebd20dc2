import numpy as np
import pandas as pd
import polars as pl
import pytest

import srmvec


def test_a_batch_stands_out_and_chance_does_not(blobs):
    rng, truth = np.random.default_rng(0), blobs.truth
    columns = {
        "noise": rng.normal(size=90),
        "plate": rng.permutation(90 * [*"abcdefghijklmnopqrst"])[:90],
        "batch": np.where(truth == 0, "old", "new"),
        "date": pd.to_datetime(10 * truth + rng.random(90), unit="D"),
        "note": blobs.ids,
        "site": "here",
    }
    frame = pd.DataFrame(columns, blobs.ids)
    frame.loc["s0", "batch"] = None
    table = srmvec.compare(blobs.result, frame[::-1])
    assert table.loc["batch", ["score", "n_objects"]].tolist() == pytest.approx([1, 89])
    assert table.loc["batch", "of_clusters"] == pytest.approx(0.5, abs=0.02)
    assert table.loc["date", "score"] > 0.85 and table.loc[["noise", "plate"], "score"].max() < 0.15
    assert table["kind"][-2:].tolist() == ["identifier", "constant"]


def test_tables_without_ids_are_matched_by_position(blobs):
    for table in ({"t": blobs.truth}, pl.DataFrame({"t": blobs.truth}), pd.Series(blobs.truth)):
        assert srmvec.compare(blobs.result, table)["score"].tolist() == pytest.approx([1])
    with pytest.raises(ValueError, match="'s0' twice"):
        srmvec.compare(blobs.result, pd.Series([1, 2], ["s0", "s0"]))
