"""Inner products of chosen rows: add left[rows[i, a]] . right[near[i, b]] to out[i, a, b].

With `symmetric`, `rows` is `near` and the product is known to commute, so half is computed.
"""

from cython.parallel cimport prange, threadid

from srmvec._kernels.common cimport leaf

import numpy as np

cdef enum:
    LANES = 16


def add_dense(
    const float[:, ::1] left, const Py_ssize_t[:, ::1] rows,
    const float[:, ::1] right, const Py_ssize_t[:, ::1] near,
    bint symmetric, double weight, double[:, :, ::1] out, int n_threads,
):
    cdef Py_ssize_t i, a, b
    cdef double product
    for i in prange(out.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        for a in range(out.shape[1]):
            for b in range(a if symmetric else 0, out.shape[2]):
                product = 0
                dot(&left[rows[i, a], 0], &right[near[i, b], 0], left.shape[1], &product)
                out[i, a, b] += weight * product
                if symmetric and a != b:
                    out[i, b, a] += weight * product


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


cdef leaf dot(const float* x, const float* y, Py_ssize_t size, double* total) noexcept nogil:
    cdef float[LANES] lanes
    cdef Py_ssize_t run, lane, whole = size - size % LANES
    cdef double rest = 0
    for lane in range(LANES):
        lanes[lane] = 0
    for run in range(size // LANES):
        for lane in range(LANES):
            lanes[lane] += x[run * LANES + lane] * y[run * LANES + lane]
    for lane in range(whole, size):
        rest += x[lane] * y[lane]
    for lane in range(8):
        lanes[lane] += lanes[lane + 8]
    for lane in range(4):
        lanes[lane] += lanes[lane + 4]
    total[0] = rest + ((lanes[0] + lanes[2]) + (lanes[1] + lanes[3]))
