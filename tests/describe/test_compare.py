import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import stats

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


def test_p_values_are_scipys_adjusted_for_the_columns(blobs):
    rng, labels = np.random.default_rng(0), blobs.result.labels
    age = rng.normal(size=90) + 0.5 * labels
    sex = rng.choice(["f", "m"], 90)
    table = srmvec.compare(blobs.result, {"age": age, "sex": sex, "site": "here"})
    raw = [
        stats.kruskal(*(age[labels == k] for k in range(3))).pvalue,
        stats.chi2_contingency(pd.crosstab(labels, sex)).pvalue,
    ]
    assert table["p_value"][:2].tolist() == pytest.approx(stats.false_discovery_control(raw))
    assert table["test"].tolist() == ["Kruskal-Wallis", "chi-squared", None]


def test_a_rare_category_is_tested_by_permutation(blobs):
    row = srmvec.compare(blobs.result, {"mutant": np.isin(np.arange(90), [0, 3, 6]) * 1}).iloc[0]
    assert row["test"] == "chi-squared by permutation"
    assert row["p_value"] == pytest.approx(29 / 89 * 28 / 88, abs=0.03)


def test_survival_with_many_events_is_the_log_rank_test(blobs):
    two = blobs.result.at(2, known=None)
    rng, first = np.random.default_rng(0), two.labels == 0
    time, event = rng.exponential(1 + first).round(1), rng.random(90) < 0.9
    table = srmvec.compare(two, {"t": time, "e": event}, survival=("t", "e"))
    samples = (stats.CensoredData.right_censored(time[x], ~event[x]) for x in (first, ~first))
    assert (table.index.tolist(), table["test"].tolist()) == (["survival"], ["log-rank"])
    assert table["p_value"].iloc[0] == pytest.approx(stats.logrank(*samples).pvalue)


def test_one_early_event_in_a_tiny_cluster_proves_little():
    # The chi-squared tail gives 1e-12 here, though one shuffle in 50 is as extreme.
    order = np.arange(100)
    table = srmvec.compare(order % 99 == 0, {"t": order + 1, "e": order == 0}, survival=("t", "e"))
    assert table["test"].item() == "log-rank by permutation"
    assert 0.01 < table["p_value"].item() < 0.04


@pytest.mark.parametrize(
    ("event", "names", "message"),
    [
        ([1, 2] * 45, ("t", "e"), "'e' must hold 1 or True .* not 2"),
        (["stable"] * 90, ("t", "e"), "not 'stable'"),
        ([None] * 90, ("t", "e"), "no object has both"),
        ([1] * 90, ("t", "x"), "names 'x'"),
        ([1] * 90, "te", "two columns"),
    ],
)
def test_flawed_survival_is_refused(blobs, event, names, message):
    with pytest.raises((TypeError, ValueError), match=message):
        srmvec.compare(blobs.result, {"t": np.arange(90), "e": event}, survival=names)


def test_survival_curves_have_their_numbers_at_risk(blobs):
    time = pd.Series(np.arange(90) // 3 + 1, blobs.ids)
    ax = srmvec.plot.survival(blobs.result, time[::-1], time != 1, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert ax.lines[0].get_ydata()[:4] == pytest.approx([1, 1, 28 / 29, 27 / 29])
    assert [x.get_text() for x in ax.texts[:5]] == ["At risk", "X", "30", "26", "21"]


def test_blanks_and_spellings_make_no_categories():
    labels = np.arange(120) % 3
    sex = np.where(labels == 0, " ", np.array(["f", "m"] * 60, object))
    sex[labels == 1] = [f" {each.upper()}" for each in sex[labels == 1]]
    row = srmvec.compare(np.append(labels, -1), {"sex": [*sex, "f"]}).loc["sex"]
    assert (row["n_objects"], row["score"], row["p_value"]) == (80, 0, 1)


@pytest.mark.parametrize("n_others", [3, 12, 60])
def test_a_column_of_mostly_zeros_holds_its_level_beside_tiny_clusters(n_others):
    rng = np.random.default_rng(0)
    labels = np.repeat(range(5), [200, 90, 4, 3, 3])
    column = np.append(rng.lognormal(size=n_others), np.zeros(300 - n_others))
    table = srmvec.compare(labels, {j: rng.permutation(column) for j in range(20)})
    assert table["p_value"].min() > 0.05
    assert srmvec.compare(labels, {"x": column[::-1]})["p_value"].item() < 0.001


def test_numbers_that_only_name_plates_are_tested_as_names():
    labels = np.arange(120) % 2
    plates = np.array([[1, 4], [2, 3]])[labels, np.arange(120) // 60]
    row = srmvec.compare(labels, {"plate": plates}).iloc[0]
    assert row["test"] == "chi-squared" and row["p_value"] < 1e-20


def test_the_log_rank_test_of_many_clusters_with_ties_is_statsmodels():
    from statsmodels.duration.survfunc import survdiff

    rng = np.random.default_rng(0)
    labels = rng.integers(6, size=300)
    time = rng.exponential(1 + labels / 5).round(1)
    event = rng.random(300) < 0.7
    table = srmvec.compare(labels, {"t": time, "e": event}, survival=("t", "e"))
    assert table["p_value"].item() == pytest.approx(survdiff(time, event * 1, labels)[1])


def test_objects_that_all_die_at_once_do_not_differ():
    table = srmvec.compare(np.arange(90) % 3, {"t": np.ones(90), "e": 1}, survival=("t", "e"))
    assert table["p_value"].item() == 1


def test_tiny_clusters_do_not_hide_a_difference_in_survival():
    rng = np.random.default_rng(0)
    labels = np.append(np.arange(200) % 2, [2, 3, 4, 4])
    time = rng.exponential(np.where(labels == 1, 0.4, 1))
    table = srmvec.compare(labels, {"t": time, "e": time < 2}, survival=("t", "e"))
    assert table["test"].item() == "log-rank by permutation" and table["p_value"].item() < 1e-4


@pytest.mark.parametrize(
    "words",
    [
        ("0:DiseaseFree", "1:Recurred/Progressed", "[Not Available]"),
        ("alive ", "DEAD", "Unknown"),
        ("No", "Yes", ""),
        ("no event", "event", "NA"),
    ],
)
def test_a_status_may_be_words(blobs, words):
    status = np.arange(90) // 3 % 3
    time = np.arange(90) + 20 * blobs.truth
    found, expected = (
        srmvec.compare(blobs.truth, {"t": time, "e": np.array(own)[status]}, survival=("t", "e"))
        for own in (words, (0, 1, np.nan))
    )
    assert found.equals(expected) and found["n_objects"].item() == 60
