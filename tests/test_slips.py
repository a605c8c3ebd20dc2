"""Likely slips get an error that says what to do instead."""

import numpy as np
import pandas as pd
import pytest

import srmvec


@pytest.fixture(scope="module")
def result():
    points = 5 * np.eye(2).repeat(20, axis=0) + np.random.default_rng(0).normal(size=(40, 2))
    return srmvec.cluster(pd.DataFrame(points, [f"id{row}" for row in range(40)]), n_clusters=2)


def test_a_container_is_passed_for_its_content(result, tmp_path):
    with pytest.raises(TypeError, match=r"pass its \.affinity"):
        srmvec.cluster(result)
    (tmp_path / "view.csv").write_text("id,x,y\na,1.5,2\nb,3.5,4\n")
    with pytest.raises(TypeError, match=r"pass its \.views"):
        srmvec.cluster(srmvec.io.read_views(tmp_path / "view.csv"))


def test_a_misspelt_option(result):
    with pytest.raises(TypeError, match="unexpected keyword argument 'n_cluster'"):
        srmvec.cluster(result.affinity, n_cluster=2)


def test_ids_are_given_for_rows(result):
    with pytest.raises(TypeError, match="get_indexer"):
        srmvec.cluster(result.affinity, centers=["id0", "id39"])


def test_series_in_another_order_are_not_matched_by_position(result):
    labels = result.to_frame()["label"]
    assert len(result.view_support(labels == 0)) == 20
    with pytest.raises(ValueError, match="another order"):
        result.view_support(labels[::-1] == 0)
    with pytest.raises(ValueError, match="different indexes"):
        srmvec.metrics.nmi(labels[::-1], labels)


def test_completion_lists_the_edges():
    assert {"cluster", "io", "plot", "SRMVEC"} <= set(dir(srmvec))
