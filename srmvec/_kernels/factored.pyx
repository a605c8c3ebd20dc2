"""The two passes over the objects that the factored stress makes."""

from cython.parallel cimport prange, threadid
from scipy.linalg.cython_blas cimport dsyrk

from srmvec._kernels.common cimport gemm, leaf
from srmvec._kernels.focal cimport Meets

import numpy as np

cdef enum:
    TILE = 128
    LANES = 4


def moments(
    const double[:, ::1] masses, const double[:, ::1] means, const double[:, ::1] z,
    Meets meets, double[:, :, ::1] sums, double[:, ::1] meeting, double[::1] own, int n_threads,
):
    """Add each block of rows' [C Z].T C to its layer of `sums`, with C the centred masses.

    `means` holds the mean mass function and its product with E. Of C.T C, only the lower triangle
    is written. `meeting` gets M E, and `own` each row's m E m less that of the mean.
    """
    cdef Py_ssize_t n = masses.shape[0], f = masses.shape[1], r = z.shape[1]
    cdef Py_ssize_t block, tile, first, last, i, rows, blocks = sums.shape[0]
    cdef double[:, ::1] scratch = np.empty((n_threads, TILE * f + meets.scratch_size))
    cdef double* centred
    for block in prange(blocks, nogil=True, num_threads=n_threads, schedule="dynamic"):
        centred = &scratch[threadid(), 0]
        first = n * block // blocks
        last = n * (block + 1) // blocks
        for tile in range((last - first + TILE - 1) // TILE):
            i = first + tile * TILE
            rows = min(<Py_ssize_t>TILE, last - i)
            centre(&masses[i, 0], &means[0, 0], centred, rows, f)
            meets.multiply(centred, &meeting[i, 0], rows, centred + TILE * f)
            uncentre(centred, &means[1, 0], &meeting[i, 0], &own[i], rows, f)
            add_gram(centred, rows, f, &sums[block, 0, 0])
            gemm[double](True, False, r, f, rows, 1, &z[i, 0], r, centred, f,
                         1, &sums[block, f, 0], f)


def gradient(
    const double[:, ::1] masses, const double[:, ::1] z, const double[:, ::1] weights,
    const double[::1] own, double[:, ::1] meeting, int n_threads,
):
    """Overwrite `meeting` with [M Z 1] weights - own * meeting."""
    cdef Py_ssize_t i, rows, n = masses.shape[0], f = masses.shape[1], r = z.shape[1]
    for i in prange(0, n, TILE, nogil=True, num_threads=n_threads, schedule="static"):
        rows = min(<Py_ssize_t>TILE, n - i)
        subtract_scaled(&weights[f + r, 0], &own[i], &meeting[i, 0], rows, f)
        gemm[double](False, False, rows, f, f, 1, &masses[i, 0], f, &weights[0, 0], f,
                     1, &meeting[i, 0], f)
        gemm[double](False, False, rows, f, r, 1, &z[i, 0], r, &weights[f, 0], f,
                     1, &meeting[i, 0], f)


cdef void add_gram(double* x, int rows, int f, double* out) noexcept nogil:
    cdef double one = 1
    dsyrk(b"U", b"N", &f, &rows, &one, x, &f, &one, out, &f)


cdef leaf centre(
    const double* x, const double* mean, double* out, Py_ssize_t rows, Py_ssize_t f
) noexcept nogil:
    cdef Py_ssize_t i, a
    for i in range(rows):
        for a in range(f):
            out[i * f + a] = x[i * f + a] - mean[a]


cdef leaf uncentre(
    const double* centred, const double* mean, double* meeting, double* own,
    Py_ssize_t rows, Py_ssize_t f,
) noexcept nogil:
    cdef Py_ssize_t i, a, stripe, lane, whole = f - f % LANES
    cdef double[LANES] total
    for i in range(rows):
        for a in range(f):
            meeting[a] += mean[a]
        for lane in range(LANES):
            total[lane] = 0
        for stripe in range(f // LANES):
            a = stripe * LANES
            for lane in range(LANES):
                total[lane] += centred[a + lane] * (meeting[a + lane] + mean[a + lane])
        own[i] = (total[0] + total[1]) + (total[2] + total[3])
        for a in range(whole, f):
            own[i] += centred[a] * (meeting[a] + mean[a])
        centred += f
        meeting += f


cdef leaf subtract_scaled(
    const double* constant, const double* scales, double* x, Py_ssize_t rows, Py_ssize_t f
) noexcept nogil:
    cdef Py_ssize_t i, a
    cdef double scale
    for i in range(rows):
        scale = scales[i]
        for a in range(f):
            x[i * f + a] = constant[a] - scale * x[i * f + a]
