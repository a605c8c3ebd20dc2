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
    metadata = {MARKUP: [f"{MARKUP}{k}" for k in truth], "age": rng.normal(size=120)}
    srmvec.report(result, path, views=views, metadata=metadata)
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
    yield chromium
    assert chromium.get_log("browser") == []  # which any request would fill, since none is allowed


def shown(browser, selector):
    return browser.find_elements("css selector", f"main:not([hidden]) {selector}")


def test_text_stays_text(browser):
    assert browser.find_elements("css selector", "#x") == []
    for part in (".opening", ".cautions", ".views", ".clusters", ".markers", ".metadata"):
        assert MARKUP in shown(browser, part)[0].text
    for part in (".chart", ".tree", ".map", ".profile"):
        assert MARKUP in shown(browser, part)[0].get_attribute("textContent")


def test_the_level_can_be_switched(browser):
    assert "120 objects fall into 3 clusters" in shown(browser, ".opening")[0].text
    other = browser.find_element("css selector", "option:not([selected])")
    other.click()
    count = int(other.get_attribute("value"))
    assert len(shown(browser, ".clusters tbody tr")) == count != 3
    assert len(shown(browser, ".map .point")) == 120 + count


def test_hovering_names_an_object(browser):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.support.wait import WebDriverWait

    point = shown(browser, ".map .point")[0]
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", point)
    ActionChains(browser).move_to_element(point).perform()
    (label,) = WebDriverWait(browser, 20).until(lambda _: shown(browser, ".hovertext"))
    assert label.get_attribute("textContent").startswith(MARKUP)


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


def test_a_hundred_thousand_objects_fit_in_ten_megabytes(tmp_path):
    rng, n = np.random.default_rng(0), 100_000
    ids = [f"{i:064}" for i in range(n)]
    view = pd.DataFrame(3 * np.eye(3)[np.arange(n) % 3] + rng.normal(size=(n, 3)), ids)
    srmvec.report(srmvec.cluster(view, n_clusters=3, max_landmarks=200), tmp_path / "r.html")
    assert "2,000 most doubtful of" in (tmp_path / "r.html").read_text("utf-8")
    assert (tmp_path / "r.html").stat().st_size < 10**7
