"""Find each object's greatest similarity to one that comes before it."""

from cython.parallel cimport prange, threadid

from srmvec._kernels.common cimport gemm, leaf

import numpy as np

cdef enum:
    WIDTH = 128  # objects in a tile
    RUN = 256  # candidates in a tile


def nearest_embedded(
    const float[:, ::1] z, Py_ssize_t first, Py_ssize_t last, float[::1] best, int n_threads
):
    """For i from first to last, raise best[i] to the greatest min(z_i . z_j, 1) with j < i."""
    cdef float[:, ::1] scratch = np.empty((n_threads, RUN * WIDTH), dtype=np.float32)
    cdef Py_ssize_t r = z.shape[1], tiles = (last - first + WIDTH - 1) // WIDTH
    cdef Py_ssize_t task, part, i, j, width, run, count
    cdef float* tile
    for task in prange(tiles, nogil=True, num_threads=n_threads, schedule="dynamic"):
        tile = &scratch[threadid(), 0]
        # The longest tasks go first, so that the threads finish together.
        i = first + (tiles - 1 - task) * WIDTH
        width = min(<Py_ssize_t>WIDTH, last - i)
        count = i + width - 1
        for part in range((count + RUN - 1) // RUN):
            j = part * RUN
            run = min(<Py_ssize_t>RUN, count - j)
            gemm[float](False, True, run, width, r, 1, &z[j, 0], r, &z[i, 0], r, 0, tile, WIDTH)
            improve(tile, j - i, run, width, &best[i])


cdef leaf improve(
    const float* tile, Py_ssize_t lead, Py_ssize_t run, Py_ssize_t width, float* best
) noexcept nogil:
    """Row a of the tile is the candidate that stands at place lead + a among its objects."""
    cdef Py_ssize_t a, b
    cdef float one = 1
    for a in range(run):
        for b in range(max(lead + a + 1, 0), width):
            best[b] = max(best[b], min(tile[b], one))
        tile += WIDTH
