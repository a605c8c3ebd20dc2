"""Check an install that has no extras: it clusters, and what needs an extra names it."""

import sys

import numpy as np

import srmvec

srmvec.show_config()

rng = np.random.default_rng(0)
truth = np.repeat(np.arange(3), 50)
views = [10 * np.eye(3, width)[truth] + rng.normal(size=(150, width)) for width in (4, 6)]
result = srmvec.cluster(views)
if not np.array_equal(truth[result.centers][result.labels], truth):
    sys.exit(f"three distant groups were not recovered: {result}")

try:
    print(srmvec.plot)
except ImportError as error:
    if "'plot' extra" not in str(error):
        raise
else:
    sys.exit("the core alone should not have brought matplotlib")
