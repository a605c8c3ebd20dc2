import dataclasses
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import srmvec
from srmvec._masses.focal import focal_sets
from srmvec._result import CredalPartition


def partition_of(masses, u):
    masses = np.array(masses, dtype=float)
    return CredalPartition(masses, focal_sets(u, "full"), 0.01, (1.0, 0.0), np.zeros(1), True)


def test_derived_values_match_python_sets():
    u = 4
    partition = partition_of(np.random.default_rng(0).dirichlet([0.15] * 16, size=1100), u)
    sets = [frozenset(np.flatnonzero(row)) for row in partition.focal_sets]

    def derive(row):
        m = dict(zip(sets, row, strict=True))
        bel = [sum(m[a] for a in sets if a and a <= {k}) for k in range(u)]
        pl = [sum(m[a] for a in sets if k in a) for k in range(u)]
        shared = [sum(m[a] / len(a) for a in sets if k in a) for k in range(u)]
        best = max(m, key=m.get)
        return {
            "belief": bel,
            "plausibility": pl,
            "plausibility_probability": [p / sum(pl) for p in pl],
            "pignistic": [p / (1 - m[frozenset()]) for p in shared],
            "labels": shared.index(max(shared)),
            "best_sets": [k in best for k in range(u)],
            "nondominated": [not any(b > p for b in bel) for p in pl],
            "lower_approximation": [best == {k} for k in range(u)],
            "upper_approximation": [k in best for k in range(u)],
            "outliers": not best,
            "ignorance": m[frozenset(range(u))],
            "nonspecificity": sum(m[a] * math.log(len(a) or u, u) for a in sets),
            "margin": (sorted(pl)[-1] - sorted(pl)[-2]) / sum(pl),
        }

    rows = [derive(row) for row in partition.masses]
    for name in rows[0]:
        expected, found = np.array([row[name] for row in rows]), getattr(partition, name)
        assert found.dtype.kind == expected.dtype.kind, name
        assert_allclose(found, expected, atol=1e-10, err_msg=name)


def test_pure_outlier_and_pure_ignorance():
    partition = partition_of([[1, 0, 0, 0], [0, 0, 0, 1]], 2)
    assert_allclose(partition.pignistic, 0.5)
    assert_allclose(partition.plausibility_probability, 0.5)
    assert partition.outliers.tolist() == [True, False]
    assert partition.labels.tolist() == [-1, -1]
    assert partition.nonspecificity.tolist() == [1, 1]
    assert partition.margin.tolist() == [0, 0]
    assert partition.nondominated.all()


def test_one_cluster():
    partition = partition_of([[0, 1], [0.7, 0.3]], 1)
    assert partition.labels.tolist() == [0, 0]
    assert partition.ignorance.tolist() == partition.nonspecificity.tolist() == [0, 0]
    assert partition.margin.tolist() == [1, 1]


def test_frozen_with_a_short_repr():
    partition = partition_of([[0, 1, 0, 0]] * 3, 2)
    assert repr(partition).startswith("CredalPartition(3 objects, 2 clusters, 4 focal sets")
    with pytest.raises(dataclasses.FrozenInstanceError):
        partition.stress = 0


def test_only_the_papers_preset_labels_by_plausibility(blobs):
    masses = np.zeros((1, 8))
    masses[0, [1, 6]] = 0.4, 0.6  # on {0} and on {1, 2}
    for preset, label in ("default", 0), ("paper", 1):
        result = srmvec.cluster(blobs([30] * 3)[0], n_clusters=3, preset=preset)
        for own in result, result.rename({0: "a"}):
            assert dataclasses.replace(own.partition, masses=masses).labels.tolist() == [label]


def test_the_second_cluster_is_never_the_likelier():
    frame = srmvec.cluster(np.random.default_rng(5).normal(size=(200, 3)), n_clusters=7).to_frame()
    assert (frame["second_probability"] <= frame["probability"]).all()


def test_arrays_cannot_be_changed_in_place():
    masses = np.array([[0.5, 0.5]])
    names = {"ids": ["x"], "cluster_names": ["a", "b"]}
    partition = CredalPartition.from_masses(masses, [(0,), (1,)], **names)
    masses[:] = partition.sparse_masses.data[:] = partition.labels[:] = 7
    for own in partition, pickle.loads(pickle.dumps(partition)):
        for name in "masses", "focal_sets", "trace", "ids", "cluster_names":
            with pytest.raises(ValueError, match="read-only"):
                getattr(own, name)[:] = 0
        assert own.masses.tolist() == [[0, 0.5, 0.5, 0]] and own.labels.tolist() == [0]


def test_nothing_but_reading_them_makes_the_masses_dense(blobs, tmp_path, monkeypatch):
    monkeypatch.setattr("srmvec._result.partition.require_memory", None)
    views, _ = blobs([40] * 4)
    edited = srmvec.cluster(views).rename({0: "a"}).merge([1, 2]).subdivide(1, n_clusters=2)
    srmvec.io.save(edited, tmp_path / "result")
    loaded = srmvec.io.load(tmp_path / "result")
    assert len(loaded.to_frame()) == len(srmvec.predict(loaded, views).to_frame()) == 160
    assert srmvec.update(loaded, views).summary()
    with pytest.raises(TypeError):
        loaded.partition.masses  # noqa: B018
