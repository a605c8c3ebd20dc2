"""The pairwise stress, on tiles of the pairs i < j that never leave the cache.

Objects come in blocks of TILE. In turn t, block I is paired with block (t - I) modulo the number
of blocks. No block appears twice in a turn, so each tile can update both its blocks with no lock,
and every sum is taken in the same order on any number of threads.

A tile holds k = -m_i E m_j and x, which is `source[i, j]` or, if `embedded`, -z_i . z_j for the
rows z of `source`. They are the conflict and the distance, up to constants.
"""

from cython.parallel cimport prange, threadid
from libc.string cimport memset

from srmvec._kernels.common cimport gemm, leaf

import numpy as np

cdef enum:
    SIDE = 128

TILE = SIDE


cdef struct Problem:
    const double* masses
    const double* meeting
    const double* source
    Py_ssize_t n, f, width
    bint embedded


cdef struct Tile:
    Py_ssize_t i, j, rows, columns, x_stride
    double* k
    const double* x


def moments(
    const double[:, ::1] masses, const double[:, ::1] meeting, const double[:, ::1] source,
    bint embedded, Py_ssize_t turn, const Py_ssize_t[::1] blocks, double k_centre, double x_centre,
    double[:, ::1] sums, int n_threads,
):
    """Add the sums of k, x, k k, k x and x x, all centred, to the row of `sums` for each block."""
    cdef Problem problem = Problem(&masses[0, 0], &meeting[0, 0], &source[0, 0],
                                   masses.shape[0], masses.shape[1], source.shape[1], embedded)
    cdef double[:, ::1] scratch = np.empty((n_threads, 2 * SIDE * SIDE))
    cdef Py_ssize_t task
    cdef Tile tile
    for task in prange(blocks.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic"):
        tile = make_tile(problem, turn, blocks[task], &scratch[threadid(), 0])
        add_moments(tile, k_centre, x_centre, &sums[blocks[task], 0])


def gradient(
    const double[:, ::1] masses, const double[:, ::1] meeting, const double[:, ::1] source,
    bint embedded, Py_ssize_t turn, const Py_ssize_t[::1] blocks, double slope, double intercept,
    double scale, double[:, ::1] out, int n_threads,
):
    """Add scale * (slope k + intercept - x) * meeting[j] to out[i], and likewise to out[j]."""
    cdef Problem problem = Problem(&masses[0, 0], &meeting[0, 0], &source[0, 0],
                                   masses.shape[0], masses.shape[1], source.shape[1], embedded)
    cdef double[:, ::1] scratch = np.empty((n_threads, 2 * SIDE * SIDE))
    cdef Py_ssize_t task, f = problem.f
    cdef Tile tile
    for task in prange(blocks.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic"):
        tile = make_tile(problem, turn, blocks[task], &scratch[threadid(), 0])
        make_residuals(tile, slope, intercept)
        gemm[double](False, False, tile.rows, f, tile.columns, scale, tile.k, SIDE,
                     &meeting[tile.j, 0], f, 1, &out[tile.i, 0], f)
        gemm[double](True, False, tile.columns, f, tile.rows, scale, tile.k, SIDE,
                     &meeting[tile.i, 0], f, 1, &out[tile.j, 0], f)


cdef Tile make_tile(Problem p, Py_ssize_t turn, Py_ssize_t block, double* scratch) noexcept nogil:
    cdef Py_ssize_t n_blocks = (p.n + SIDE - 1) // SIDE
    cdef Tile tile
    tile.i = block * SIDE
    tile.j = (turn + n_blocks - block) % n_blocks * SIDE
    tile.rows = min(<Py_ssize_t>SIDE, p.n - tile.i)
    tile.columns = min(<Py_ssize_t>SIDE, p.n - tile.j)
    tile.k = scratch
    gemm[double](False, True, tile.rows, tile.columns, p.f, -1, p.masses + tile.i * p.f, p.f,
                 p.meeting + tile.j * p.f, p.f, 0, tile.k, SIDE)
    if p.embedded:
        scratch += SIDE * SIDE
        gemm[double](False, True, tile.rows, tile.columns, p.width, -1, p.source + tile.i * p.width,
                     p.width, p.source + tile.j * p.width, p.width, 0, scratch, SIDE)
        tile.x, tile.x_stride = scratch, SIDE
    else:
        tile.x, tile.x_stride = p.source + tile.i * p.width + tile.j, p.width
    return tile


cdef leaf add_moments(Tile tile, double k_centre, double x_centre, double* out) noexcept nogil:
    # One total per column keeps the inner loop free of reductions, so that it vectorises.
    cdef double[5][SIDE] totals
    cdef Py_ssize_t i, j
    cdef double k, x
    memset(totals, 0, sizeof(totals))
    for i in range(tile.rows):
        for j in range(i + 1 if tile.i == tile.j else 0, tile.columns):
            k = tile.k[i * SIDE + j] - k_centre
            x = tile.x[i * tile.x_stride + j] - x_centre
            totals[0][j] += k
            totals[1][j] += x
            totals[2][j] += k * k
            totals[3][j] += k * x
            totals[4][j] += x * x
    for i in range(5):
        k = 0
        for j in range(tile.columns):
            k += totals[i][j]
        out[i] += k


cdef leaf make_residuals(Tile tile, double slope, double intercept) noexcept nogil:
    cdef Py_ssize_t i, j, first
    cdef double* k
    for i in range(tile.rows):
        k = tile.k + i * SIDE
        first = i + 1 if tile.i == tile.j else 0
        for j in range(first):
            k[j] = 0
        for j in range(first, tile.columns):
            k[j] = slope * k[j] + intercept - tile.x[i * tile.x_stride + j]
