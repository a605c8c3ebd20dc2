"""Dempster's rule for simple masses on "object i is a centre": their complements multiply."""

from cython.parallel cimport prange, threadid
from libc.math cimport log

from srmvec._kernels.common cimport gemm, leaf

import numpy as np

cdef enum:
    WIDTH = 128  # objects in a tile
    RUN = 256  # supporters in a tile; so many factors of 0.5 or more cannot underflow
    LANES = 8


def combine_embedded(
    const float[:, ::1] z, Py_ssize_t first, Py_ssize_t last, const float[:, ::1] supporters,
    const Py_ssize_t[::1] supporter_rows, double strength, double[::1] log_complement,
    int n_threads,
):
    """Add the supporters' evidence to objects first to last, with similarity z_i . z_j."""
    cdef float[:, ::1] scratch = np.empty((n_threads, RUN * WIDTH), dtype=np.float32)
    cdef Py_ssize_t i, j, part, width, run, r = z.shape[1], count = supporters.shape[0]
    cdef float* tile
    for i in prange(first, last, WIDTH, nogil=True, num_threads=n_threads, schedule="dynamic"):
        tile = &scratch[threadid(), 0]
        width = min(<Py_ssize_t>WIDTH, last - i)
        for part in range((count + RUN - 1) // RUN):
            j = part * RUN
            run = min(<Py_ssize_t>RUN, count - j)
            gemm[float](False, True, run, width, r, 1, &supporters[j, 0], r, &z[i, 0], r,
                        0, tile, WIDTH)
            combine(tile, &supporter_rows[j], run, i, width, strength, &log_complement[i])


def edge_distances(
    const float[:, ::1] z, const Py_ssize_t[::1] tails, const Py_ssize_t[::1] heads,
    double[::1] out, int n_threads,
):
    """Set out to max(1 - z_i . z_j, 0) for each edge (i, j)."""
    cdef Py_ssize_t edge
    for edge in prange(out.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        out[edge] = max(1 - dot(&z[tails[edge], 0], &z[heads[edge], 0], z.shape[1]), 0.0)


cdef leaf combine(
    float* tile, const Py_ssize_t* supporter_rows, Py_ssize_t run, Py_ssize_t first,
    Py_ssize_t width, double strength, double* log_complement,
) noexcept nogil:
    # Doubts are doubles, since a float cannot tell 1 - strength from 1 among many objects.
    cdef double[WIDTH] product
    cdef Py_ssize_t a, b
    cdef float similarity, zero = 0, one = 1
    for b in range(width):
        product[b] = 1
    for a in range(run):
        if first <= supporter_rows[a] < first + width:
            tile[supporter_rows[a] - first] = 0  # no object supports itself
        for b in range(width):
            similarity = min(max(tile[b], zero), one)
            similarity *= similarity
            product[b] *= 1 - strength * (similarity * similarity)
        tile += WIDTH
    for b in range(width):
        log_complement[b] += log(product[b])


cdef inline double dot(const float* x, const float* y, Py_ssize_t r) noexcept nogil:
    cdef double[LANES] lanes
    cdef Py_ssize_t k, lane, whole = r - r % LANES
    cdef double total = 0
    for lane in range(LANES):
        lanes[lane] = 0
    for k in range(r // LANES):
        for lane in range(LANES):
            lanes[lane] += x[k * LANES + lane] * y[k * LANES + lane]
    for k in range(whole, r):
        total += x[k] * y[k]
    for lane in range(LANES):
        total += lanes[lane]
    return total
