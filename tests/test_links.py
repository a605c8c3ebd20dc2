"""Links between objects, and the regions of a tissue."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse as sp
from scipy.io import loadmat
from scipy.ndimage import gaussian_filter

import srmvec
from srmvec._input import check_views
from srmvec._links import _say, _smoothed, check_links
from srmvec.metrics import ari


def grid(side):
    return np.mgrid[:side, :side].reshape(2, -1).T.astype(float)


def noisy(truth, gap, seed=0):
    """Draw rows of unit noise around means that are `gap` apart."""
    means = gap / np.sqrt(2) * np.eye(20)
    return means[truth] + np.random.default_rng(seed).normal(size=(len(truth), 20))


def network(truth, inside, degree=8, seed=0):
    """Draw one-way links, of which the share `inside` stay in a class. Classes take turns."""
    rng = np.random.default_rng(seed)
    n = len(truth)
    count = truth.max() + 1
    first = rng.integers(n, size=n * degree // 2)
    shifts = rng.integers(1, count, len(first)) * (rng.random(len(first)) >= inside)
    second = count * rng.integers(n // count, size=len(first)) + (truth[first] + shifts) % count
    return sp.csr_array((np.ones(len(first)), (first, second)), (n, n))


def weights_of(views, links=None, spatial=None, batch=None):
    return check_links(links, spatial, batch, check_views(views)).weights.toarray()


XY = grid(30)
LAYERS = (XY[:, 0] // 10).astype(int)
CELLS = noisy(LAYERS, 2)
TOPICS = np.arange(600) % 3
PAPERS = noisy(TOPICS, 2.5)
CITATIONS = network(TOPICS, 0.85)


@pytest.fixture(scope="module")
def regions():
    return srmvec.cluster(CELLS, spatial=XY)


@pytest.fixture(scope="module")
def topics():
    return srmvec.cluster(PAPERS, links=CITATIONS)


def test_places_show_regions_that_the_cells_alone_do_not(regions):
    assert ari(LAYERS, regions.labels) > 0.85
    assert ari(LAYERS, srmvec.cluster(CELLS, n_clusters=3).labels) < 0.4
    assert regions.evidence == "distinct"
    assert f"{regions.affinity.link_say:.2f}" in regions.summary()


def test_borders_are_ambiguous(regions):
    to_border = np.abs(XY[:, :1] - [9.5, 19.5]).min(axis=1)
    is_sure = regions.partition.answers().sum(axis=1) == 1
    assert is_sure[to_border > 3].mean() > 0.9
    assert (~is_sure)[to_border < 1].mean() > 4 * (~is_sure)[to_border > 3].mean() + 0.05


def test_markers_are_those_of_the_regions(regions):
    best = srmvec.markers(regions, CELLS).groupby("cluster").head(1)
    assert sorted(map(int, best["feature"])) == [0, 1, 2]


def test_regions_of_one_kind_share_a_cluster_however_far_apart():
    truth = (XY[:, 0] // 5 % 2).astype(int)
    assert ari(truth, srmvec.cluster(noisy(truth, 3), spatial=XY).labels) > 0.85


def test_regions_may_differ_only_in_their_mix_of_identical_cells():
    mixes = np.array([[0.7, 0.9, 1], [0.1, 0.8, 1], [0.1, 0.2, 1]])
    types = (np.random.default_rng(0).random((len(XY), 1)) > mixes[LAYERS]).sum(axis=1)
    result = srmvec.cluster(np.eye(3)[types], spatial=XY, n_clusters=3)
    assert ari(LAYERS, result.labels) > 0.7 > 2 * ari(LAYERS, types)


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["line", "ring", "scattered"])
@pytest.mark.parametrize(("width", "gap", "count"), [(1, 8, None), (2, 6, None), (3, 3.5, 3)])
def test_thin_layers_survive(shape, width, gap, count):
    """A faint layer needs the count, as any small and faint cluster does."""
    rng = np.random.default_rng(1)
    xy = rng.uniform(0, 40, (1600, 2)) if shape == "scattered" else grid(40)
    depth = np.hypot(*(xy - 19.5).T) if shape == "ring" else xy[:, 0]
    truth = np.digitize(depth, [14, 14 + width])
    x = noisy(truth, gap) @ np.linalg.qr(rng.normal(size=(20, 20)))[0]
    labels = srmvec.cluster(x, spatial=xy, n_clusters=count).labels
    found = labels == np.bincount(labels[truth == 1]).argmax()
    assert (found & (truth == 1)).sum() / (found | (truth == 1)).sum() > 0.75


@pytest.mark.parametrize("seed", range(3))
def test_a_tissue_of_noise_is_one_cluster(seed):
    result = srmvec.cluster(noisy(LAYERS, 0, seed), spatial=XY)
    assert (result.affinity.link_say, result.n_clusters) == (0, 1)
    assert result.p_value > 0.01


def test_a_tissue_of_identical_cells_is_one_cluster():
    assert srmvec.cluster(np.ones((len(XY), 4)), spatial=XY).n_clusters == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["gradient", "blotches"])
def test_smoothing_is_not_taken_for_evidence(kind, seed):
    x = noisy(np.zeros(1600, int), 0, seed)
    if kind == "gradient":
        x[:, 0] += grid(40)[:, 0] / 15
    else:
        field = np.random.default_rng(seed + 9).normal(size=(40, 40, 20))
        x += 3 * gaussian_filter(field, (1, 1, 0), mode="wrap").reshape(x.shape)
    result = srmvec.cluster(x, spatial=grid(40))
    assert result.affinity.link_say > 0.5
    assert result.evidence in ("none", "weak")
    assert result.p_value > 0.001


def test_sections_that_overlap_are_linked_apart_and_share_their_regions():
    truth = np.append(LAYERS, LAYERS[::-1])
    section = np.repeat(["a", "b"], len(XY))
    x = noisy(truth, 3) + 2 * (section == "b")[:, None]
    xy = np.vstack([XY, XY])
    assert not weights_of(x, spatial=xy, batch=section)[: len(XY), len(XY) :].any()
    result = srmvec.cluster(x, spatial=xy, batch=section)
    assert ari(truth, result.labels) > 0.85
    before, after = result.affinity._mixing[0]
    assert before < 0.1 < 0.9 < after


def test_a_tissue_links_the_eight_around_a_place_or_all_of_a_tiny_section():
    weights = weights_of(CELLS, spatial=XY, batch=np.arange(len(XY)) < 3)
    assert np.array_equal(weights[465] > 0, np.abs(XY - XY[465]).max(axis=1) == 1)
    assert np.array_equal(weights[:3, :4], 1 - np.eye(3, 4) - [0, 0, 0, 1])


def test_landmarks_give_the_same_regions():
    assert ari(LAYERS, srmvec.cluster(CELLS, spatial=XY, max_landmarks=300).labels) > 0.85


def test_neither_threads_nor_the_order_of_rows_nor_units_change_a_tissue(regions):
    order = np.random.default_rng(0).permutation(len(XY))
    again = srmvec.cluster(CELLS[order], spatial=4 * XY[order] + 1024, n_threads=3)
    assert np.array_equal(again.labels, regions.labels[order])


def test_coordinates_are_matched_by_id():
    cells = pd.DataFrame(CELLS).rename(index="cell-{}".format)
    places = pd.DataFrame(XY, cells.index).sample(frac=1, random_state=0)
    assert np.array_equal(weights_of(cells, spatial=places), weights_of(CELLS, spatial=XY))
    with pytest.raises(ValueError, match=r"spatial coordinates: .* missing"):
        srmvec.cluster(cells, spatial=places[1:])


def test_rows_without_data_get_no_region():
    x = CELLS.copy()
    x[::50] = np.nan
    with pytest.warns(UserWarning, match="absent from every view"):
        result = srmvec.cluster(x, spatial=XY)
    has_data = ~np.isnan(x[:, 0])
    assert np.array_equal(result.partition.ignorance < 1, has_data)
    assert ari(LAYERS[has_data], result.labels[has_data]) > 0.85


def test_counts_labels_and_edits_work_on_regions(regions):
    assert regions.at(5).n_clusters == 5
    assert np.array_equal(regions.at(5).at(3).labels, regions.labels)
    assert regions.merge([0, 1]).n_clusters == 2
    assert regions.subdivide(0, n_clusters=2).n_clusters == 4
    named = srmvec.cluster(CELLS, spatial=XY, known={75: "top", 465: "middle", 825: "deep"})
    assert (named.to_frame()["name"] == np.array(["top", "middle", "deep"])[LAYERS]).mean() > 0.9


def test_a_tissue_is_updated_with_its_places_and_not_predicted(regions):
    x = np.vstack([CELLS, noisy(LAYERS, 2, seed=1)])
    grown = srmvec.update(regions, x, spatial=np.vstack([XY, XY + 100]))
    assert (grown.labels == np.tile(regions.labels, 2)).mean() > 0.9
    with pytest.raises(ValueError, match="give spatial"):
        srmvec.update(regions, x)
    with pytest.raises(ValueError, match="update"):
        srmvec.predict(regions, CELLS)


def test_saved_results_keep_their_links(regions, topics, tmp_path):
    for name, result in (("regions", regions), ("topics", topics)):
        srmvec.io.save(result, tmp_path / name)
        loaded = srmvec.io.load(tmp_path / name)
        assert loaded.summary() == result.summary()
        assert np.array_equal(loaded.at(4).labels, result.at(4).labels)
    assert np.array_equal(srmvec.io.load(tmp_path / "regions").affinity.spatial, XY)
    assert np.array_equal(*(srmvec.predict(own, PAPERS).masses for own in (loaded, topics)))


def test_links_mend_weak_features(topics):
    alone = srmvec.cluster(PAPERS, n_clusters=3)
    assert ari(TOPICS, topics.labels) > max(0.85, ari(TOPICS, alone.labels) + 0.2)


def test_objects_without_links_are_placed_by_their_own_values_as_new_ones_are(topics):
    is_linked = np.arange(len(TOPICS)) >= 90
    result = srmvec.cluster(PAPERS, links=CITATIONS * is_linked * is_linked[:, None])
    assert result.n_clusters == 3
    assert ari(TOPICS[~is_linked], result.labels[~is_linked]) > 0.4
    new = srmvec.predict(topics, noisy(TOPICS, 2.5, seed=1))
    assert (new.labels == topics.labels).mean() > 0.75


@pytest.mark.parametrize("inside", [0, 1 / 3, None], ids=["unlike", "random", "none"])
def test_links_that_join_no_like_objects_change_nothing(inside):
    x = noisy(TOPICS, 4)
    links = sp.csr_array(CITATIONS.shape) if inside is None else network(TOPICS, inside)
    result = srmvec.cluster(x, links=links)
    assert np.array_equal(result.partition.masses, srmvec.cluster(x).partition.masses)
    assert "no say" in result.summary()


@pytest.mark.parametrize(
    "name", ["network/Cornell", "corpus/classic/Texas", "corpus/classic/Wisconsin"]
)
def test_links_between_unlike_pages_get_no_say(data_dir, name):
    words, links = loadmat(data_dir / f"{name}.mat")["X"].ravel()
    assert srmvec.learn_affinity(words, links=links).link_say == 0


def test_heavy_links_count_for_more():
    misleading = network(TOPICS, 0, degree=30, seed=1)
    assert srmvec.learn_affinity(PAPERS, links=CITATIONS + misleading).link_say == 0
    assert srmvec.learn_affinity(PAPERS, links=100 * CITATIONS + misleading).link_say > 0.5


def test_the_say_rises_with_noise_and_falls_where_links_lose_the_signal():
    def say(signal, kept):
        return _say(signal * kept, signal * kept**2)

    assert say(0.5, 0.6) == pytest.approx(0.5 / (0.5 + 0.5 * 0.4))
    assert say(1, 0.6) == pytest.approx(0)
    assert say(0.8, 0.6) < say(0.5, 0.6) < say(0.5, 0.8) < say(0.1, 1) < 1


def test_smoothing_is_personalised_pagerank():
    links = weights_of(PAPERS, CITATIONS + sp.eye_array(600, k=1))
    walk = links / links.sum(axis=1, keepdims=True)
    expected = np.linalg.solve(np.eye(600) - 0.5 * walk, 0.5 * PAPERS)
    assert np.allclose(_smoothed(PAPERS, sp.csr_array(links), 0.5, 2), expected, atol=1e-3)


def test_every_form_of_links_gives_the_same_weights():
    ids = list("abcde")
    x = pd.DataFrame(PAPERS[:5], ids)
    matrix = np.zeros((5, 5))
    matrix[[0, 1, 3, 4], [1, 2, 1, 4]] = 4, 2, 1, 1
    expected = (matrix + matrix.T) / 4 * (1 - np.eye(5))
    triples = [("a", "b", 4), ("b", "c", 2), ("d", "b", 1), ("e", "e", 1)]
    shuffled = pd.DataFrame(matrix, ids, ids).loc[list("caebd"), list("edabc")]
    tables = triples, pd.DataFrame(triples), shuffled
    for links in (matrix, matrix.T * 1e60, sp.coo_matrix(matrix), *tables):
        assert np.array_equal(weights_of(x, links), expected)
    for links in (np.argwhere(matrix), sp.csr_array(matrix > 0)):
        assert np.array_equal(weights_of(PAPERS[:5], links), expected > 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"links": sp.eye_array(899)}, r"shape \(900, 900\).*\(899, 899\)"),
        ({"links": np.zeros((2, 50), int)}, "a row for each link"),
        ({"links": "links.csv"}, "a row for each link"),
        ({"links": [(0, 900)]}, "names 900, which is none of the objects"),
        ({"links": [("a", "b")]}, "names 'a', which is none of the objects"),
        ({"links": -sp.eye_array(900, k=1)}, "negative weights"),
        ({"links": [(0, 1, np.nan)]}, "links: 1 value.* missing"),
        ({"links": [(0, 1, "cites")]}, "links: .*cites"),
        ({"spatial": XY[1:]}, "899 rows"),
        ({"spatial": np.where(XY == 7, np.nan, XY)}, "coordinates: .* missing"),
        ({"spatial": 0 * XY}, "the same coordinates"),
        ({"spatial": XY * (LAYERS > 0)[:, None], "batch": LAYERS}, "all 300 objects of a section"),
        ({"spatial": CELLS}, "20 columns"),
        ({"spatial": XY, "links": [(0, 1)]}, "not both"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        srmvec.cluster(CELLS, **options)


def test_links_need_the_views(regions):
    with pytest.raises(ValueError, match="pass the views"):
        srmvec.cluster(regions.affinity, spatial=XY)
    with pytest.raises(ValueError, match="pass the views"):
        srmvec.cluster(CITATIONS, precomputed="affinity", links=CITATIONS)
