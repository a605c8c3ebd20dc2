"""Parts of the method that can be switched off one at a time, to see what each earns."""

from importlib import import_module

import numpy as np
from scipy import sparse as sp

from srmvec._ensemble import PARTITIONERS, TERMS
from srmvec._masses.stress import OwnStress

_PARTITIONERS = {partitioner.__name__: partitioner for partitioner in PARTITIONERS}
_TERMS = {term[0].__name__: term for term in TERMS}


def weights() -> None:
    """Give each of an object's candidates the same weight in W."""

    def uniform(near: np.ndarray, w: np.ndarray, m: int) -> sp.csr_array:
        return links(near, np.ones_like(w), m)

    module = import_module("srmvec._graph.reconstruction")
    links = module.weighted_links
    module.weighted_links = uniform


def stress() -> None:
    """Leave the masses where they start: each object is sure of its likeliest cluster."""
    OwnStress.minimise = lambda self, references, masses, n_threads: (0.0, masses)


def corrections() -> None:
    """Let the tests of evidence change no cluster."""
    import_module("srmvec._ensemble.decide").plain_clusters = lambda points, labels, *others: labels


_STEPS = {step.__name__: step for step in (weights, stress, corrections)}
NAMES = [*_STEPS, *_PARTITIONERS, *_TERMS]


def switch_off(names: list[str]) -> None:
    """Remove some parts, for the rest of this process."""
    for name in names:
        if name in _STEPS:
            _STEPS[name]()
        elif name in _PARTITIONERS:
            PARTITIONERS.remove(_PARTITIONERS[name])
        elif name in _TERMS:
            TERMS.remove(_TERMS[name])
