"""Inner products of chosen rows: add left[rows[i, a]] . right[near[i, b]] to out[i, a, b].

With `symmetric`, `rows` is `near` and the product is known to commute, so half is computed.
"""

from cython.parallel cimport prange, threadid

from srmvec._kernels.common cimport leaf

import numpy as np

cdef enum:
    PADDING = 16  # keeps the threads' scratch on separate cache lines

# A compiler may only vectorise a sum of floats if it is told so, which Cython cannot do.
cdef extern from *:
    """
    static SRMVEC_LEAF four_dots(const float* x, const float* p, const float* q, const float* r,
                                 const float* s, Py_ssize_t size, double* totals) {
        float xp = 0, xq = 0, xr = 0, xs = 0;
    #if _OPENMP >= 201307
    #pragma omp simd reduction(+ : xp, xq, xr, xs)
    #endif
        for (Py_ssize_t at = 0; at < size; at++) {
            xp += x[at] * p[at], xq += x[at] * q[at], xr += x[at] * r[at], xs += x[at] * s[at];
        }
        totals[0] = xp, totals[1] = xq, totals[2] = xr, totals[3] = xs;
    }
    """
    leaf four_dots(const float* x, const float* p, const float* q, const float* r,
                   const float* s, Py_ssize_t size, double* totals) noexcept nogil


def add_dense(
    const float[:, ::1] left, const Py_ssize_t[:, ::1] rows,
    const float[:, ::1] right, const Py_ssize_t[:, ::1] near,
    bint symmetric, double weight, double[:, :, ::1] out, int n_threads,
):
    cdef Py_ssize_t i, a, b, c, last = out.shape[2] - 1
    cdef double[:, ::1] scratch = np.empty((n_threads, PADDING))
    cdef double* products
    for i in prange(out.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        products = &scratch[threadid(), 0]
        for a in range(out.shape[1]):
            for b in range(a if symmetric else 0, last + 1, 4):
                four_dots(&left[rows[i, a], 0], &right[near[i, b], 0],
                          &right[near[i, min(b + 1, last)], 0],
                          &right[near[i, min(b + 2, last)], 0],
                          &right[near[i, min(b + 3, last)], 0], left.shape[1], products)
                for c in range(b, min(b + 4, last + 1)):
                    out[i, a, c] += weight * products[c - b]
                    if symmetric and a != c:
                        out[i, c, a] += weight * products[c - b]


def add_sparse(
    const Py_ssize_t[::1] left_starts, const int[::1] left_columns, const float[::1] left_values,
    const Py_ssize_t[:, ::1] rows,
    const Py_ssize_t[::1] starts, const int[::1] columns, const float[::1] values,
    const Py_ssize_t[:, ::1] near,
    const Py_ssize_t[::1] metric_starts, const int[::1] metric_columns,
    const float[::1] metric_values,
    bint symmetric, double weight, double[:, :, ::1] out, int n_threads,
):
    """Do the same for CSR rows, with the CSR matrix `metric` between left and right."""
    cdef float[:, ::1] scratch = np.zeros((n_threads, metric_starts.shape[0]), dtype=np.float32)
    cdef Py_ssize_t i, a, b, row, entry, column, link
    cdef double product
    cdef float* spread
    for i in prange(out.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic",
                    chunksize=16):
        spread = &scratch[threadid(), 0]
        for a in range(out.shape[1]):
            row = rows[i, a]
            for entry in range(left_starts[row], left_starts[row + 1]):
                column = left_columns[entry]
                for link in range(metric_starts[column], metric_starts[column + 1]):
                    spread[metric_columns[link]] += left_values[entry] * metric_values[link]
            for b in range(a if symmetric else 0, out.shape[2]):
                product = 0
                for entry in range(starts[near[i, b]], starts[near[i, b] + 1]):
                    product = product + values[entry] * spread[columns[entry]]
                out[i, a, b] += weight * product
                if symmetric and a != b:
                    out[i, b, a] += weight * product
            for entry in range(left_starts[row], left_starts[row + 1]):
                column = left_columns[entry]
                for link in range(metric_starts[column], metric_starts[column + 1]):
                    spread[metric_columns[link]] = 0
