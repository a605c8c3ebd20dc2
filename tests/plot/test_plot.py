import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.spatial.distance import cdist

import srmvec
from srmvec import plot

PICTURES = [plot.chart, plot.convergence, plot.embedding, plot.overlaps, plot.view_weights]
BAD_MATH = r"$\nope{$"


def blobs(size=30):
    rng = np.random.default_rng(0)
    return [6 * np.eye(3).repeat(size, axis=0) + rng.normal(size=(3 * size, 3)) for _ in range(2)]


@pytest.fixture(scope="module")
def result():
    return srmvec.cluster(blobs())


@pytest.fixture
def ax():
    return FigureCanvasAgg(Figure()).figure.add_subplot()


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def marked(ax, label):
    (points,) = (c for c in ax.collections if c.get_label().startswith(label))
    return np.asarray(points.get_offsets())


def on_chart(chart, rows):
    return sorted(zip(chart.sep[rows], chart.pos[rows], strict=True))


def marked_centers(ax):
    return sorted(map(tuple, marked(ax, "centres")))


def names(ax):
    ax.figure.canvas.draw()
    return {text.get_text(): text for text in ax.texts if text.get_visible()}


def bars(ax):
    labels = [label.get_text() for label in ax.get_yticklabels()]
    return dict(zip(labels, (bar.get_width() for bar in ax.patches), strict=True))


def partition_of(masses, focal):
    return srmvec.CredalPartition(np.array(masses, float), focal, 0.0, (1, 0), np.zeros(1), True)


@pytest.mark.parametrize("picture", PICTURES)
def test_a_picture_opens_one_figure_or_none_if_given_axes(picture, result, ax):
    assert picture(result, ax=ax) is ax
    assert not plt.get_fignums()
    assert [picture(result).figure.number] == plt.get_fignums()


@pytest.mark.parametrize("picture", [*PICTURES, plot.choose_centers])
def test_wrong_arguments_are_named_and_open_no_figure(picture, result):
    with pytest.raises(TypeError, match=r"result must be of type Clustering.*not ndarray"):
        picture(result.labels)
    with pytest.raises(TypeError, match="ax must be of type Axes, not Figure"):
        picture(result, ax=Figure())
    assert not plt.get_fignums()


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize(("n", "u"), [(2, 1), (3, 2), (5, 2), (40, 1), (40, 12)])
@pytest.mark.filterwarnings("error")
def test_small_and_odd_results_are_drawn(picture, n, u, ax):
    picture(srmvec.cluster([view[:n] for view in blobs()], n_clusters=u), ax=ax)
    ax.figure.canvas.draw()
    assert ax.get_title()
    assert np.isfinite(ax.viewLim.get_points()).all()


@pytest.mark.slow
def test_pyplot_is_not_imported_when_axes_are_given():
    code = """
import sys, numpy, srmvec
from matplotlib.figure import Figure
x = numpy.random.default_rng(0).random((20, 2))
result, plot = srmvec.cluster(x, n_clusters=2), srmvec.plot
rows = numpy.arange(20)
study = {"donor": rows % 4, "arm": rows % 2, "time": rows, "event": rows >= 0}
for name in plot.__all__:
    options = {
        "chart_grid": {"alphas": [0.1], "betas": [0]},
        "markers": {"views": x},
        "heatmap": {"views": x},
        "spatial": {"xy": x},
        "abundance": {"metadata": study, "sample": "donor", "condition": "arm"},
        "hazard_ratios": {"metadata": study, "survival": ("time", "event")},
        "survival": {"time": x[:, 0], "event": x[:, 1] > 0.5},
    }.get(name, {})
    getattr(plot, name)(result, **options, ax=Figure().add_subplot())
print("matplotlib.pyplot" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "srmvec.plot")
    with pytest.raises(ImportError, match="'plot' extra"):
        __import__("srmvec.plot")


def test_chart_has_sep_across_and_names_the_centres(result, ax):
    chart = replace(result.chart, levels=(3, 7), clear_gap=True)
    plot.chart(chart, ax=ax)
    assert marked_centers(ax) == on_chart(chart, chart.centers)
    expected = {str(row): (chart.sep[row], chart.pos[row]) for row in chart.centers}
    assert {name: text.xy for name, text in names(ax).items()} == expected
    assert ax.get_title() == "3 centres\nLevels, best first: 3, 7"
    assert "no clear gap" in plot.chart(replace(chart, clear_gap=False)).get_title()


def test_chart_shows_chosen_centres_and_leaves_off_repeats(ax):
    views = [np.vstack([view, view[:1]]) for view in blobs()]
    chosen = srmvec.cluster(views, centers=[90, 31])
    plot.chart(chosen, ax=ax)
    assert len(ax.collections[0].get_offsets()) == 90
    first = 0 if 0 in chosen.chart.ranking else 90
    assert marked_centers(ax) == on_chart(chosen.chart, [first, 31])
    assert ax.get_title() == "2 centres, imposed\nLevels, best first: 3"


def test_a_centre_that_is_no_landmark_is_said_to_be_missing(ax):
    sampled = srmvec.cluster(blobs(40), n_clusters=2, max_landmarks=100)
    outside = np.setdiff1d(np.arange(120), sampled.chart.ranking)[0]
    chosen = srmvec.cluster(sampled.affinity, centers=[outside, *sampled.centers])
    assert plot.chart(chosen, ax=ax).get_title().startswith("3 centres (1 not on the chart)\n")
    assert len(marked(ax, "centres")) == 2
    drawn = plot.embedding(chosen)
    assert drawn.get_title().endswith("a sample of 100 of 120 objects\n1 centre not on the map")
    assert [text.get_text() for text in drawn.texts] == ["1", "2"]


def test_crowded_names_never_collide_and_zooming_shows_more(ax):
    sep, pos = np.random.default_rng(0).normal(0.7, 0.02, (2, 101))
    sep[100] = pos[100] = 0
    chart = srmvec.DecisionChart(pos, sep, np.arange(100), np.arange(101), {}, None, None)
    few = names(plot.chart(chart, ax=ax))
    ax.set(xlim=(0.64, 0.76), ylim=(0.64, 0.76))
    more = names(ax)
    assert 0 < len(few) < len(more)
    boxes = [Text.get_window_extent(text) for text in more.values()]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_dollar_signs_are_not_mathematics(ax):
    ids = [f"{BAD_MATH}{i}" for i in range(90)]
    views = {BAD_MATH + str(s): pd.DataFrame(view, ids) for s, view in enumerate(blobs())}
    named = srmvec.cluster(views, n_clusters=3)
    assert set(names(plot.chart(named, ax=ax))) == set(named.ids[named.centers])
    weights = plot.view_weights(named)
    weights.figure.canvas.draw()
    assert list(bars(weights)) == list(views)


@pytest.mark.slow
def test_grid_matches_fresh_charts(result):
    alphas, betas = [0.1, 0.8], [0, 0.1, 1]
    axes = plot.chart_grid(result, alphas=alphas, betas=betas, n_clusters=4)
    assert axes.shape == (2, 3)
    for (i, j), panel in np.ndenumerate(axes):
        affinity = srmvec.learn_affinity(blobs(), alpha=alphas[i], beta=betas[j])
        fresh = srmvec.decision_chart(affinity, n_clusters=4)
        np.testing.assert_allclose(marked_centers(panel), on_chart(fresh, fresh.centers), 1e-4)
        assert panel.get_title() == f"α = {alphas[i]}, β = {betas[j]}\n4 centres, imposed"


def test_grid_takes_a_flat_row_of_axes_and_finds_the_count(result):
    row = Figure().subplots(1, 2)
    axes = plot.chart_grid(result.affinity, alphas=[0.1], betas=[0, 0.1], ax=row)
    assert axes.tolist() == [list(row)]
    assert row[0].get_title().endswith("3 centres")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alphas": []}, "alphas must list"),
        ({"betas": 0.1}, "betas must list"),
        ({"alphas": [0.1, 2]}, "alpha must be in"),
        ({"ax": Figure().subplots(2, 2)}, r"shape \(1, 1\)"),
    ],
)
def test_grid_refuses_bad_options(result, options, message):
    with pytest.raises(ValueError, match=message):
        plot.chart_grid(result, **{"alphas": [0.1], "betas": [0], **options})
    assert not plt.get_fignums()


def test_convergence_shows_both_traces_and_a_failure(result, ax):
    stopped = replace(result, partition=replace(result.partition, converged=False))
    lines = plot.convergence(stopped, ax=ax).lines
    for line, trace in zip(lines, (result.affinity.trace, result.partition.trace), strict=True):
        np.testing.assert_allclose(line.get_ydata() * trace[0], trace)
    assert ["not converged" in line.get_label() for line in lines] == [False, True]


def test_a_precomputed_result_has_one_trace_and_no_views(result):
    bare = srmvec.cluster(result.affinity.graph, precomputed="affinity", n_clusters=3)
    assert len(plot.convergence(bare).lines) == 1
    assert len(marked(plot.embedding(bare), "centres")) == 3
    with pytest.raises(ValueError, match="no views"):
        plot.view_weights(bare)


def test_view_weights_keep_their_names(ax):
    affinity = srmvec.learn_affinity(dict(zip("ba", blobs(), strict=True)), view_weights=[1, 3])
    assert bars(plot.view_weights(affinity, ax=ax)) == pytest.approx({"b": 0.25, "a": 0.75})


def test_embedding_puts_each_kind_of_object_by_its_own_centre(result, ax):
    masses = np.eye(len(result.partition.focal_sets))[1 + result.labels]
    doubted = np.setdiff1d(np.flatnonzero(result.labels == 2), result.centers)
    masses[doubted[:5]] *= 0.2
    masses[doubted[:3], -1] = masses[doubted[3:5], 0] = 0.8
    plot.embedding(replace(result, partition=replace(result.partition, masses=masses)), ax=ax)
    for kind, counts in {"sure": [30, 30, 25], "ambiguous": [0, 0, 3], "out": [0, 0, 2]}.items():
        nearest = cdist(marked(ax, kind), marked(ax, "centres")).argmin(axis=1)
        assert np.bincount(nearest).tolist() == counts
    assert ax.get_title().endswith(": 90 objects")


def test_embedding_samples_by_its_seed_and_says_so(result):
    first, same, other = (plot.embedding(result, max_objects=20, random_state=s) for s in (0, 0, 1))
    assert "a sample of 20 of 90 objects" in first.get_title()
    assert sum(len(marked(first, kind)) for kind in ("sure", "ambiguous", "outliers")) == 20
    assert np.array_equal(marked(first, "centres"), marked(same, "centres"))
    assert not np.array_equal(marked(first, "centres"), marked(other, "centres"))
    with pytest.raises(ValueError, match="max_objects must be at least 3"):
        plot.embedding(result, max_objects=2)


@pytest.mark.parametrize("kind", ["full", "pairs", "singletons", [(0, 1, 3), (1, 2)]])
def test_overlaps_follow_their_definition(kind, ax):
    focal = srmvec.focal_sets(4, kind)
    masses = np.random.default_rng(0).dirichlet(np.full(len(focal), 0.3), 20)
    plausible = masses[:, :-1] @ focal[:-1]
    expected = {
        f"{a} and {b}": plausible[:, [a, b]].min(1).sum() / plausible[:, [a, b]].max(1).sum()
        for a, b in combinations(range(4), 2)
    }
    drawn = bars(plot.overlaps(partition_of(masses, focal), ax=ax))
    assert drawn == pytest.approx(expected)
    assert list(drawn) == sorted(expected, key=expected.get, reverse=True)


def test_ignorance_is_overlap_only_between_two_clusters():
    two, three = (srmvec.focal_sets(u, "singletons") for u in (2, 3))
    assert bars(plot.overlaps(partition_of(np.eye(4), two))) == pytest.approx({"0 and 1": 1 / 3})
    assert plot.overlaps(partition_of(np.eye(5), three)).get_title() == "No clusters overlap"


def test_overlaps_say_when_pairs_are_left_out(ax):
    focal = srmvec.focal_sets(10, "pairs")
    assert len(bars(plot.overlaps(partition_of(np.eye(len(focal)), focal), ax=ax))) == 15
    assert "15 of 45 pairs" in ax.get_title()


def test_counts_draws_each_score_and_marks_the_count_in_use(result, ax):
    imposed = result.at(7)
    scores, in_use = plot.counts(imposed, ax=ax).lines
    assert dict(scores.get_xydata().tolist()) == imposed.chart.all_scores
    assert list(in_use.get_xdata()) == [7, 7]
    assert ax.get_title() == "7 clusters, imposed\nLevels, best first: 3"


@pytest.mark.parametrize("u", [1, 3, 45])
def test_tree_has_a_bracket_for_each_merge(result, ax, u):
    other = result.at(u)
    plot.tree(other, ax=ax)
    assert sorted(max(line.get_xdata()) for line in ax.lines) == other.linkage[:, 2].tolist()
    assert sum(len(marks.get_offsets()) for marks in ax.collections) == u


def test_tree_calls_clusters_by_their_known_names(result, ax):
    plot.tree(result.at(3, known={0: "$B$ cell"}), ax=ax).figure.canvas.draw()
    assert sum(text.get_text().startswith("$B$ cell  (30; ") for text in ax.get_yticklabels()) == 1


def test_a_tissue_has_a_panel_for_each_section():
    rng = np.random.default_rng(0)
    views = [view + rng.normal(0, 2, view.shape) for view in blobs()]
    section = np.array(["front", BAD_MATH])[np.arange(90) % 2]
    fitted = srmvec.cluster(views, batch=section, n_clusters=3)
    xy = rng.random((90, 2))
    xy[0] = np.nan
    panels = plot.spatial(fitted, xy)
    panels[0].figure.canvas.draw()
    sizes = fitted.partition.answers().sum(axis=1)
    assert {panel.get_title() for panel in panels} == set(section) and (sizes > 1).any()
    for panel in panels:
        own = (section == panel.get_title()) & (np.arange(90) > 0)
        for kind, chosen in (("sure", sizes == 1), ("ambiguous", sizes > 1)):
            assert sorted(marked(panel, kind)[:, 0]) == sorted(xy[own & chosen, 0])
    with pytest.raises(ValueError, match="each of the 2 section"):
        plot.spatial(fitted, xy, ax=Figure().subplots())


def test_the_heat_map_ignores_where_images_start(result):
    with plt.rc_context({"image.origin": "lower"}):
        assert {image.origin for image in plot.heatmap(result, blobs()).images} == {"upper"}
