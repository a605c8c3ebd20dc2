"""The scaled views and their weights depend on the values alone: not on the seed, nor on order."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse as sp

import srmvec
from srmvec._features import build_features, check_batches, remove_batches
from srmvec._input import check_views
from srmvec._params import Params

TRUTH = np.arange(450) % 3


def draw():
    """Return more objects than any sample has, in views of several kinds."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(3, 300))[TRUTH]
    depth = rng.lognormal(0, 0.5, (450, 1))
    return [
        rng.normal(signal[:, :8]) * np.logspace(-2, 2, 8),
        rng.poisson(depth * np.exp(signal[:, :120] + rng.normal(size=120))),
        sp.csr_array(rng.poisson(0.03 * np.exp(signal))),
        rng.normal(3 + signal[:, :12]).round().clip(1, 5),
    ]


def built(views, batches=None, **options):
    return build_features(check_views(views), Params.of(max_sample=300, **options), 1, batches)


def by_row(features, order):
    rows = features.joined(order.positions)
    return np.hstack([rows.dense, rows.sparse.toarray()])


@pytest.fixture(scope="module")
def reference():
    return built(draw())


def test_the_seed_only_orders_the_objects(reference):
    features, order = built(draw(), random_state=7)
    assert not np.array_equal(order.rows, reference[1].rows)
    np.testing.assert_array_equal(features.weights, reference[0].weights)
    np.testing.assert_array_equal(by_row(features, order), by_row(*reference))
    np.testing.assert_array_equal(
        order.rows[features.shuffled()], reference[1].rows[reference[0].shuffled()]
    )


def test_columns_in_another_order_give_the_same_features(reference):
    rng = np.random.default_rng(1)
    features, order = built([view[:, rng.permutation(view.shape[1])] for view in draw()])
    np.testing.assert_array_equal(order.rows, reference[1].rows)
    np.testing.assert_allclose(by_row(features, order), by_row(*reference), atol=1e-6)


def test_rounding_moves_no_weight(reference):
    views = draw()
    views[0] = views[0].astype(np.float32)
    np.testing.assert_allclose(built(views)[0].weights, reference[0].weights, atol=1e-4)


def test_a_table_with_categories_gives_the_same_masses_in_any_order_of_columns():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(draw()[0][:150]).add_prefix("x")
    table["site"] = pd.Categorical((TRUTH[:150] + (rng.random(150) < 0.3)) % 3)
    first, second = (srmvec.cluster(own).partition.masses for own in (table, table.iloc[:, ::-1]))
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_the_seed_does_not_change_how_batches_are_removed():
    batches = check_batches(np.arange(450) % 2, None, 450)
    corrected = []
    for seed in range(2):
        features, order = built(draw()[:1], batches, random_state=seed)
        corrected.append(by_row(remove_batches(features, batches.among(order.rows), 1), order))
    np.testing.assert_allclose(*corrected, atol=1e-5)
