"""Abundance, hazard ratios and second cohorts."""

import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import srmvec

USUAL = np.array([0.1, 0.35, 0.25, 0.15, 0.1, 0.05])
TRIPLED = np.append(0.3, USUAL[1:] * 7 / 9)
ARMS = {"sample": "donor", "condition": "arm"}
SURVIVAL = ("time", "died")


def study(rng, shares=(USUAL, USUAL), n_donors=5, n_cells=300, concentration=50):
    """Return labels, and each cell's donor and arm. Donors' shares vary about their arm's."""
    arms = np.repeat(range(len(shares)), n_donors)
    labels = [rng.choice(6, n_cells, p=rng.dirichlet(concentration * shares[k])) for k in arms]
    donor = np.repeat(range(len(arms)), n_cells)
    return np.concatenate(labels), pd.DataFrame(
        {"donor": donor, "arm": np.array([*"abc"])[arms[donor]]}
    )


@pytest.mark.slow
def test_abundance_holds_its_level_and_finds_a_threefold_change():
    rng = np.random.default_rng(0)
    null = [srmvec.abundance(*study(rng), **ARMS)["p_value"].min() for _ in range(200)]
    true = [
        srmvec.abundance(*study(rng, (USUAL, TRIPLED)), **ARMS)["p_value"][0] for _ in range(50)
    ]
    assert np.mean(np.array(null) < 0.05) <= 0.05
    assert np.mean(np.array(true) < 0.05) >= 0.7


def test_two_clusters_are_compared_by_a_t_test_of_the_samples():
    labels, cells = study(np.random.default_rng(0))
    table = srmvec.abundance(np.where(labels == 1, "T", "other"), cells, **ARMS)
    shares = (labels == 1).reshape(2, 5, -1).mean(axis=2)
    expected = [*shares.mean(axis=1), stats.ttest_ind(*np.arcsin(np.sqrt(shares))).pvalue]
    assert table.columns.tolist() == ["a", "b", "p_value"]
    assert table.loc["T"].tolist() == pytest.approx(expected)


def test_shares_come_from_the_probabilities():
    rng = np.random.default_rng(0)
    result = srmvec.cluster(
        2 * np.eye(3)[np.arange(120) % 3] + rng.normal(size=(120, 3)), n_clusters=3
    )
    donor = np.arange(120) // 30
    table = srmvec.abundance(result, {"donor": donor, "arm": donor > 1}, **ARMS)
    assert table[True].tolist() == pytest.approx(result.partition.pignistic[60:].mean(axis=0))


def test_several_conditions_and_a_numeric_one():
    shares = USUAL, (USUAL + TRIPLED) / 2, TRIPLED
    labels, cells = study(np.random.default_rng(0), shares, concentration=200)
    table = srmvec.abundance(labels, cells, **ARMS)
    assert table.loc[0].tolist() == pytest.approx([0.1, 0.2, 0.3, 0], abs=0.03)
    table = srmvec.abundance(labels, cells.assign(arm=cells["donor"] // 5 * 10), **ARMS)
    assert table.loc[0].tolist() == pytest.approx([0.2, 0.01, 0], rel=0.15, abs=1e-4)


def test_pairing_finds_what_the_donors_differences_hide():
    own = np.array([20, 50, 80, 110, 140])
    counts = np.concatenate([own, own + np.array([18, 22, 20, 19, 23])])
    labels = (np.arange(200) < counts[:, None]).ravel()
    visit = np.repeat(range(10), 200)
    cells = {"visit": visit, "donor": visit % 5, "arm": visit // 5}
    assert srmvec.abundance(labels, cells, sample="visit", condition="arm")["p_value"].min() > 0.3
    expected = stats.ttest_rel(*np.arcsin(np.sqrt(counts / 200)).reshape(2, 5)).pvalue
    for sample in ("visit", "donor"):
        table = srmvec.abundance(labels, cells, sample=sample, condition="arm", adjust_for="donor")
        assert table["p_value"].tolist() == pytest.approx([expected] * 2)


@pytest.mark.parametrize(
    ("arm", "options", "message"),
    [
        ([0, 0, 0, 1], {}, "the condition 1 has only one sample"),
        ([0, 0, 0, 0], {}, "nothing to compare"),
        ([None] * 4, {}, "no object has a value"),
        ([0, 0, 1, 1], {"condition": "cell"}, "'cell' varies within a sample.*adjust for it"),
        ([0, 0, 1, 1], {"adjust_for": "cell"}, "'cell' varies within a sample"),
        ([0, 0, 1, 1], {"adjust_for": "site"}, "cannot be told apart"),
        ([0, 0, 1, 1], {"sample": "arm"}, "each condition has one sample"),
        ([0, 0, 1, 1], {"sample": "mouse"}, "sample names 'mouse'"),
    ],
)
def test_a_flawed_design_is_refused(arm, options, message):
    cell = np.arange(40)
    cells = {"donor": cell // 10, "arm": np.repeat(arm, 10), "site": cell // 20, "cell": cell}
    with pytest.raises(ValueError, match=message):
        srmvec.abundance(cell % 3, cells, **ARMS | options)


def test_compare_tests_a_donors_column_among_donors():
    rng = np.random.default_rng(0)
    labels, cells = study(rng, concentration=5)
    cells["size"] = rng.normal(size=len(labels)) + labels
    expected = srmvec.abundance(labels, cells, **ARMS)["p_value"].min()
    renamed = cells.rename(columns={"donor": "who"})
    for table in (srmvec.compare(labels, cells), srmvec.compare(labels, renamed, sample="who")):
        assert table.loc["arm", "p_value"] == pytest.approx(expected) and expected > 0.05
        assert table["test"].str.contains("among 10 samples").sum() == 1
    assert srmvec.compare(labels, cells, sample=False).loc["arm", "p_value"] < 1e-6
    two = cells["donor"].isin([0, 5]).to_numpy()
    assert np.isnan(srmvec.compare(labels[two], cells[two].to_dict("list")).loc["arm", "p_value"])


def test_batches_are_samples_but_not_of_themselves(blobs):
    run = np.arange(90) // 15
    result = srmvec.cluster(blobs.views, batch=run, n_clusters=3)
    table = srmvec.compare(result, {"arm": run // 3, "run": run.astype(str)})
    assert table["test"].str.contains("among 6 samples").to_dict() == {"arm": True, "run": False}


def test_the_cells_of_a_donor_share_one_survival():
    rng = np.random.default_rng(0)
    labels, cells = study(rng, (USUAL, TRIPLED), n_donors=10, n_cells=100)
    for rate, is_found in ((np.ones(20), False), (np.repeat([1, 30], 10), True)):
        cells["time"] = rng.exponential(1 / rate)[cells["donor"]]
        row = srmvec.compare(labels, cells.assign(died=1), survival=SURVIVAL).iloc[0]
        assert "among 20 samples" in row["test"] and (row["p_value"] < 0.05) == is_found
    with pytest.raises(ValueError, match="no replicates"):
        srmvec.hazard_ratios(labels, cells.assign(died=1), survival=SURVIVAL)


def test_the_picture_of_abundance_has_a_dot_for_each_sample():
    labels, cells = study(np.random.default_rng(0))
    cells["arm"] = cells["arm"].replace("a", "_$\\bad$")
    ax = srmvec.plot.abundance(labels, cells, **ARMS, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    table = srmvec.abundance(labels, cells, **ARMS)
    dots, means = (np.array(own.get_offsets()) for own in ax.collections)
    of_b = dots[dots[:, 1] > dots[:, 1].round(), 0]
    assert of_b.reshape(5, 6).mean(axis=0) == pytest.approx(table["b"])
    assert means[6:, 0] == pytest.approx(table["b"])
    assert means[6:, 1].tolist() == [k + 0.25 for k in range(6)]


@pytest.fixture
def patients():
    """The second cluster is only older, and the third has three times the hazard."""
    rng = np.random.default_rng(0)
    labels = np.arange(450) % 3
    age = rng.normal(50 + 15 * (labels == 1), 10)
    stage = rng.choice(["I", "II", "III"], 450)
    death = rng.exponential(np.exp(-0.06 * (age - 50) - (stage == "III")) / (1 + 2 * (labels == 2)))
    end = rng.uniform(0, 2, 450)
    columns = {"time": np.minimum(death, end).round(2), "died": death < end}
    return labels, pd.DataFrame(columns | {"age": age, "stage": stage})


@pytest.mark.filterwarnings("error")
def test_adjusted_hazard_ratios_are_those_of_the_full_model(patients):
    from statsmodels.duration.hazard_regression import PHReg

    labels, clinical = patients
    assert srmvec.hazard_ratios(labels, clinical, survival=SURVIVAL).loc[1, "low"] > 1.3
    clinical.loc[0, "age"] = np.nan
    options = {"survival": SURVIVAL, "adjust_for": ["age", "stage"]}
    table = srmvec.hazard_ratios(labels, clinical, **options)
    known = clinical.assign(k=labels).dropna()
    fit = PHReg.from_formula("time ~ C(k) + age + stage", known, status="died", ties="efron").fit()
    own = [fit.model.exog_names.index(f"C(k)[T.{k}]") for k in (1, 2)]
    expected = np.column_stack([np.exp(fit.params), np.exp(fit.conf_int()), fit.pvalues])[own]
    assert table[["hazard_ratio", "low", "high", "p_value"]][1:].to_numpy() == pytest.approx(
        expected
    )
    assert table.loc[1, "low"] < 1 < table.loc[1, "high"]
    assert table["note"].tolist() == ["reference", "", ""]
    other = srmvec.hazard_ratios(labels, clinical, reference=2, **options)
    assert other.loc[0, "hazard_ratio"] == pytest.approx(1 / table.loc[2, "hazard_ratio"])

    ax = srmvec.plot.hazard_ratios(labels, clinical, **options, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    intervals = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert intervals == pytest.approx(table[["low", "high"]].to_numpy())


def test_too_few_events_are_noted(patients):
    labels, clinical = patients
    labels[np.flatnonzero(~clinical["died"])[:8]] = 3
    labels[np.flatnonzero(clinical["died"])[:2]] = 4
    with pytest.warns(UserWarning, match=r"3 \(too few events"):
        table = srmvec.hazard_ratios(labels, clinical, survival=SURVIVAL)
    assert table["hazard_ratio"].isna().tolist() == [False, False, False, True, False]
    assert table["note"].str.contains("too few").tolist() == [False] * 3 + [True] * 2
    with pytest.raises(ValueError, match="has no events"):
        srmvec.hazard_ratios(labels, clinical, survival=SURVIVAL, reference=3)
    with pytest.raises(ValueError, match="cannot be told apart"):
        srmvec.hazard_ratios(
            labels, clinical.assign(x=labels == 1), survival=SURVIVAL, adjust_for="x"
        )


def test_curves_that_cross_are_noted():
    labels = np.arange(300) % 3
    time = np.random.default_rng(0).weibull(np.where(labels == 2, 4, 1))
    with pytest.warns(UserWarning, match="not proportional"):
        table = srmvec.hazard_ratios(labels, {"time": time, "died": 1}, survival=SURVIVAL)
    assert table["note"].tolist() == ["reference", "", "hazards are not proportional"]


def cohort(seed, kinds=(0, 1, 2)):
    rng = np.random.default_rng(seed)
    means = 5 * np.eye(12)[np.resize(kinds, 90)]
    return {name: pd.DataFrame(rng.normal(means)).add_prefix(name) for name in "ab"}


@pytest.fixture(scope="module")
def first():
    return srmvec.cluster(cohort(0), centers=[0, 1, 2])


def found_in(result, views, **options):
    return (srmvec.validate(result, views, **options)["p_value"] < 0.05).tolist()


def test_a_second_cohort_confirms_the_clusters_that_it_has(first, monkeypatch):
    monkeypatch.setattr("srmvec._describe.cohort._NULL_CLOUDS", (99, 99))
    views = cohort(1, (0, 2))
    table = srmvec.validate(first, views)
    assert table["n_objects"].tolist() == [45, 0, 45]
    assert table["in_group_proportion"].tolist() == pytest.approx([1, np.nan, 1], nan_ok=True)
    assert (table["p_value"] < 0.05).tolist() == [True, False, True]
    placed = srmvec.predict(first, views)
    assert srmvec.validate(placed, views).equals(table)
    with pytest.raises(ValueError, match="not of these views"):
        srmvec.validate(placed, {name: view[:50] for name, view in views.items()})


@pytest.mark.slow
def test_a_kind_that_was_never_seen_confirms_nothing(first):
    assert found_in(first, cohort(1, (0, 0, 2, 2, 7))) == [True, False, True]


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["normal", "uniform", "one kind"])
def test_one_cloud_confirms_no_cluster(first, shape):
    x = np.hstack(list(cohort(0).values()))
    noise = np.random.default_rng(1).uniform(size=(150, 24))
    noise = stats.norm.ppf(noise) if shape == "normal" else np.sqrt(12) * (noise - 0.5)
    cloud = x.mean(axis=0) + noise @ np.linalg.cholesky(np.cov(x.T)).T
    assert not any(found_in(first, cohort(1, [1]) if shape == "one kind" else np.hsplit(cloud, 2)))


@pytest.mark.slow
@pytest.mark.parametrize("batch", [None, np.arange(90) // 45])
def test_the_cohort_may_be_a_new_batch_that_lacks_a_view_and_some_columns(batch):
    result = srmvec.cluster(cohort(10), batch=batch, centers=[0, 1, 2])
    shifted = cohort(1)["a"] + np.random.default_rng(2).normal(0, 3, 12)
    assert all(found_in(result, {"a": shifted.iloc[:, :10]}))


def test_events_that_all_end_the_follow_up_are_tested():
    labels, died = np.arange(200) % 2, np.arange(200) % 5 > 0
    table = srmvec.compare(labels, {"t": 1 + died, "died": died}, survival=("t", "died"))
    assert table.loc["survival", "p_value"] > 0.9


def test_the_survival_of_cells_is_tested_among_their_donors_everywhere():
    rng, donor = np.random.default_rng(0), np.arange(400) % 8
    kind = rng.random(400) < np.linspace(0.2, 0.8, 8)[donor]
    result = srmvec.cluster(8 * kind[:, None] + rng.normal(size=(400, 5)), batch={"run": donor})
    clinical = pd.DataFrame({"days": rng.exponential(100, 8)[donor], "died": 1})
    model = {"survival": ("days", "died"), "adjust_for": clinical.columns[:0]}
    p_value = srmvec.compare(result, clinical, survival=("days", "died")).iloc[0]["p_value"]
    ax = srmvec.plot.survival(result, clinical["days"], clinical["died"], ax=Figure().subplots())
    assert ax.get_title().endswith(f"among 8 samples of 'run', p = {p_value:.2g}")
    with pytest.raises(ValueError, match="no replicates"):
        srmvec.hazard_ratios(result, clinical, **model)
    with warnings.catch_warnings(action="ignore"):
        table = srmvec.hazard_ratios(result, clinical, **model, sample=False)
    assert table["n_events"].sum() == 400
