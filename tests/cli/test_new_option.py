"""An option that is added to `Params` reaches every interface, with no other change."""

import subprocess
import sys

import pytest

PROGRAM = """
import importlib.util, sys
import anndata, numpy as np, srmvec

spec = importlib.util.find_spec("srmvec._params")
field = '    flavour: float = _option(1.0, "chart", float, "a new option", _real(0, 9))\\n'
source = spec.loader.get_source(spec.name)
source = source.replace("    n_clusters: int", field + "    n_clusters: int", 1)
sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
exec(source, vars(module))

from srmvec._cli import main

x = np.random.default_rng(0).normal(size=(40, 3))
np.save("x.npy", x)
assert main("cluster x.npy -o out --no-report --flavour 3".split()) == 0
results = [
    srmvec.io.load("out/result.srmvec"),
    srmvec.SRMVEC().set_params(flavour=3).fit(x).result_,
    srmvec.tl.result(srmvec.tl.cluster(anndata.AnnData(x), flavour=3, copy=True)),
    srmvec.distributed.cluster(x, flavour=3).result,
]
print([result.options["flavour"] for result in results])
"""


@pytest.mark.slow
def test_a_new_field_is_a_flag_a_parameter_and_an_option_of_tl_and_distributed(tmp_path):
    call = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.stdout.endswith("[3.0, 3.0, 3.0, 3.0]\n"), done.stderr
