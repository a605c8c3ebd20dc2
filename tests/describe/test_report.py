import html
import os
import shutil

import numpy as np
import pandas as pd
import pytest

import srmvec

MARKUP = "</script><b id=x>&amp;<!--"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """A report on four groups that touch, cut into three, with markup in every name."""
    truth, rng = np.arange(120) % 4, np.random.default_rng(0)
    values = 3 * np.eye(4)[truth] + rng.normal(size=(120, 4))
    ids = [f"{MARKUP}{i}" for i in range(120)]
    views = {MARKUP: pd.DataFrame(values, ids, [f"{MARKUP}{j}" for j in "abcd"])}
    result = srmvec.cluster(views, known={ids[0]: MARKUP}, n_clusters=3)
    path = tmp_path_factory.mktemp("report") / "report.html"
    views["text"] = pd.Series([f"{MARKUP} about topic{k} {i}" for i, k in enumerate(truth)], ids)
    metadata = {
        MARKUP: [f"{MARKUP}{k}" for k in truth],
        f"{MARKUP} plate": truth,
        "age": np.where(truth == 3, np.nan, rng.normal(size=120)),
        "days": rng.exponential(1 + 9 * (truth == 0)),
        "died": rng.random(120) < 0.8,
        "donor": np.arange(120) // 20,
        "arm": [f"{MARKUP}{i // 60}" for i in range(120)],
    }
    study = {"survival": ("days", "died"), "sample": "donor", "condition": "arm"}
    srmvec.report(result, path, views=views, metadata=metadata, **study)
    return path


@pytest.fixture(scope="module")
def chromium():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("there is no Chromium: install Debian's chromium and chromium-driver")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in ("--headless", "--window-size=1200,900", "--disable-background-networking"):
        options.add_argument(flag)
    if os.geteuid() == 0:  # as in a container, where Chromium's sandbox refuses to start
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture
def browser(chromium, page):
    chromium.get(page.as_uri())
    colored_by(chromium, "cluster")
    yield chromium
    assert chromium.get_log("browser") == []  # which any request would fill, since none is allowed


def shown(browser, selector):
    return browser.find_elements("css selector", f"main:not([hidden]) {selector}")


def colored_by(browser, key):
    """Wait for the map, and return the colours of its points."""
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, 60).until(lambda _: shown(browser, f".map[data-coloring='{key}']"))
    script = "return [...arguments[0].querySelectorAll('.point')].map((x) => x.style.fill)"
    return browser.execute_script(script, shown(browser, ".map")[0])


@pytest.mark.slow
def test_text_stays_text(browser):
    assert browser.find_elements("css selector", "#x") == []
    for part in (
        ".opening",
        ".cautions",
        ".views",
        ".clusters",
        ".metadata",
        ".methods",
        ".risk",
        ".shares",
        ".ratios",
    ):
        assert MARKUP in shown(browser, part)[0].text
    for part in (".chart", ".tree", ".map", ".profile", ".heatmap", ".abundance", ".hazards"):
        assert MARKUP in shown(browser, part)[0].get_attribute("textContent")


@pytest.mark.slow
def test_the_level_can_be_switched(browser):
    assert "120 objects fall into 3 clusters" in shown(browser, ".opening")[0].text
    other = browser.find_element("css selector", "option:not([selected])")
    other.click()
    count = int(other.get_attribute("value"))
    assert len(shown(browser, ".clusters tbody tr")) == count != 3
    assert len(set(colored_by(browser, "cluster"))) == count


@pytest.mark.slow
def test_the_map_can_be_coloured_by_metadata_markers_and_probability(browser):
    for key, n_colors in (("column-0", 4), ("column-2", 20), ("probability", 5)):
        shown(browser, f".mapping option[value={key}]")[0].click()
        colors = colored_by(browser, key)
        assert len(colors) == 120 and len(set(colors)) >= n_colors
        assert (MARKUP in shown(browser, ".mapping .key")[0].text) == (key == "column-0")
        assert colors.count("rgb(217, 217, 217)") == 30 * (key == "column-2")  # the blanks
    word = shown(browser, "button.word")[0]
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", word)
    word.click()
    assert colored_by(browser, word.get_attribute("value")).count("rgb(178, 24, 43)") == 30
    assert browser.find_elements("css selector", "#x") == []


@pytest.mark.slow
def test_a_cluster_has_one_colour_and_can_be_found_by_its_words(browser):
    script = """return [[".name .dot", "backgroundColor"], [".survival .js-line", "stroke"]]
        .map(([own, style]) => [...document.querySelectorAll(`main:not([hidden]) ${own}`)]
        .map((x) => x.style[style]))"""
    dots, curves = browser.execute_script(script)
    assert dots == curves and set(dots) == set(colored_by(browser, "cluster"))
    shown(browser, "input")[0].send_keys(shown(browser, "button.word")[0].text)
    is_found = [row.is_displayed() for row in shown(browser, ".clusters tbody tr")]
    assert is_found[0] and not all(is_found)


@pytest.mark.slow
def test_the_page_fits_a_phone(chromium, page):
    screen = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    chromium.get(page.as_uri())
    colored_by(chromium, "cluster")
    width = chromium.execute_script("return document.documentElement.scrollWidth")
    chromium.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert width == 375


def test_known_subtypes_and_own_columns_raise_no_warning(blobs, tmp_path):
    own = blobs.result.to_frame().add_prefix("run_").rename(columns={"run_label": "run"})
    own = own.drop(columns="run_name").assign(subtype=blobs.truth)
    srmvec.report(blobs.result, tmp_path / "r.html", metadata=own)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert 'class="cautions"' not in page and "<td>subtype" in page and "<td>run" not in page
    assert f"srmvec {srmvec.__version__}, which" in page and "random seed 0" in page


@pytest.mark.slow
def test_hovering_names_an_object(browser):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.support.wait import WebDriverWait

    point = shown(browser, ".map .point")[0]
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", point)
    ActionChains(browser).move_to_element(point).perform()
    (label,) = WebDriverWait(browser, 20).until(lambda _: shown(browser, ".hovertext"))
    assert label.get_attribute("textContent").startswith(MARKUP)


@pytest.mark.slow
def test_the_ambiguous_objects_can_be_searched(browser):
    rows = shown(browser, ".doubtful tbody tr")
    name = max((row.find_element("css selector", "td").text for row in rows), key=len)
    shown(browser, "input")[-1].send_keys(name[-6:])
    assert len(rows) > 1
    assert [row.text.startswith(name) for row in rows if row.is_displayed()] == [True]


def test_one_cluster_and_a_precomputed_matrix(tmp_path):
    points = np.random.default_rng(0).normal(size=(30, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    result = srmvec.cluster(distances, precomputed="distances", n_clusters=1)
    srmvec.report(result, tmp_path / "r.html", views=points, metadata={"x": points[:, 0]})
    assert "30 objects form one cluster" in (tmp_path / "r.html").read_text("utf-8")
    with pytest.raises(FileNotFoundError, match="no folder"):
        srmvec.report(result, tmp_path / "absent/r.html")


@pytest.mark.slow
def test_a_hundred_thousand_objects_fit_in_ten_megabytes(tmp_path):
    rng, n = np.random.default_rng(0), 100_000
    ids = [f"{i:064}" for i in range(n)]
    view = pd.DataFrame(3 * np.eye(3)[np.arange(n) % 3] + rng.normal(size=(n, 3)), ids)
    srmvec.report(srmvec.cluster(view, n_clusters=3, max_landmarks=200), tmp_path / "r.html")
    assert "2,000 most doubtful of" in (tmp_path / "r.html").read_text("utf-8")
    assert (tmp_path / "r.html").stat().st_size < 10**7


@pytest.mark.slow
def test_the_methods_name_the_options_and_the_analyses(tmp_path):
    rng = np.random.default_rng(0)
    x = 6 * np.eye(3).repeat(30, axis=0) + rng.normal(size=(90, 3))
    result = srmvec.cluster(x, alpha=0.2, scaling="standard", min_cluster_size=25)
    donor = np.arange(90) % 6
    metadata = {"donor": donor, "arm": donor % 2, "age": donor**2, "t": x[:, 0] ** 2, "e": True}
    study = {"survival": ("t", "e"), "sample": "donor", "condition": "arm", "adjust_for": "age"}
    srmvec.report(result, tmp_path / "page.html", metadata=metadata, **study)
    page = html.unescape((tmp_path / "page.html").read_text("utf-8"))
    assert "We also set scaling='standard', alpha=0.2 and min_cluster_size=25." in page
    assert "Efron's method for ties, adjusted for “age”" in page
    assert "regressed on “arm”, adjusted for “age”" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"survival": ("t", "e")}, "pass metadata too"),
        ({"metadata": {"arm": range(90)}, "condition": "arm"}, "condition needs sample"),
        ({"metadata": {"age": range(90)}, "adjust_for": "age"}, "has no effect"),
        ({"metadata": {"t": range(90), "e": 1}, "survival": ("t", "e"), "adjust_for": "x"}, "'x'"),
    ],
)
def test_an_analysis_needs_its_columns(blobs, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        srmvec.report(blobs.result, tmp_path / "r.html", **options)


def test_objects_without_data_and_columns_without_names(blobs, tmp_path):
    x = blobs.views["a"].to_numpy().copy()
    x[:4] = np.nan
    srmvec.report(srmvec.cluster(x), tmp_path / "r.html", views=x, metadata=np.eye(3)[blobs.truth])
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "4 object(s) have no data" in page and "<td>row 0<" not in page


@pytest.mark.slow
def test_a_tissue_has_a_panel_for_each_section(chromium, tmp_path):
    rng = np.random.default_rng(0)
    xy = rng.random((300, 2))
    x = 2 * (xy[:, :1] > 0.5) + rng.normal(size=(300, 5))
    section = np.array(["front", MARKUP])[np.arange(300) % 2]
    result = srmvec.cluster(x, spatial=xy, batch=section, n_clusters=2)
    srmvec.report(result, tmp_path / "r.html")
    chromium.get((tmp_path / "r.html").as_uri())
    colored_by(chromium, "cluster")
    assert {panel.text for panel in shown(chromium, ".tissue")} == set(section)
    assert len(shown(chromium, ".tissue .point")) == 300
    n_ambiguous = (result.partition.answers().sum(axis=1) > 1).sum()
    assert len(shown(chromium, ".tissue .point[style*='opacity: 0.45']")) == n_ambiguous > 0


def test_a_merge_raises_no_warning(blobs, tmp_path):
    srmvec.report(blobs.result.merge(["X", "Y"]), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "after editing" in page and "data do not support" not in page
