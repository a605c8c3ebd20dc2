"""Inner products of each object with its neighbours, and among those."""

from cython.parallel cimport prange, threadid
from libc.string cimport memcpy

from srmvec._kernels.common cimport dot, gemm, multiply

import numpy as np

cdef enum:
    PADDING = 16  # keeps the threads' scratch on separate cache lines


def add_dense_products(
    const float[:, ::1] left, const float[::1] signs, const float[:, ::1] right,
    const Py_ssize_t[:, ::1] near, double[:, ::1] out, int n_threads,
):
    """Add (left[i] * signs) . right[near[i, b]] to out[i, b]."""
    cdef Py_ssize_t i, b, d = left.shape[1]
    cdef float[:, ::1] scratch = np.empty((n_threads, d + PADDING), dtype=np.float32)
    cdef float* signed_row
    for i in prange(near.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        signed_row = &scratch[threadid(), 0]
        multiply(&left[i, 0], &signs[0], d, signed_row)
        for b in range(near.shape[1]):
            out[i, b] += dot(signed_row, &right[near[i, b], 0], d)


def add_dense_grams(
    const float[:, ::1] left, const float[::1] signs, const float[:, ::1] right,
    const Py_ssize_t[:, ::1] near, double[:, :, ::1] out, int n_threads,
):
    """Add (left[near[i, a]] * signs) . right[near[i, b]] to out[i, a, b].

    The product must commute. The rows are gathered, so that BLAS does all the pairs in one call.
    """
    cdef Py_ssize_t i, a, b, k = near.shape[1], d = left.shape[1]
    cdef float[:, ::1] scratch = np.empty((n_threads, k * (2 * d + k) + PADDING), dtype=np.float32)
    cdef float* first
    cdef float* second
    cdef float* products
    for i in prange(near.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        first = &scratch[threadid(), 0]
        second, products = first + k * d, first + 2 * k * d
        for a in range(k):
            memcpy(second + a * d, &right[near[i, a], 0], d * sizeof(float))
            multiply(&left[near[i, a], 0], &signs[0], d, first + a * d)
        gemm[float](False, True, k, k, d, 1, first, d, second, d, 0, products, k)
        for a in range(k):
            for b in range(k):
                out[i, a, b] += products[min(a, b) * k + max(a, b)]


def add_sparse(
    const Py_ssize_t[::1] left_starts, const int[::1] left_columns, const float[::1] left_values,
    const Py_ssize_t[:, ::1] rows,
    const Py_ssize_t[::1] starts, const int[::1] columns, const float[::1] values,
    const Py_ssize_t[:, ::1] near,
    Py_ssize_t width, bint symmetric, double[:, :, ::1] out, int n_threads,
):
    """Add left[rows[i, a]] . right[near[i, b]] to out[i, a, b], for CSR matrices of `width`.

    With `symmetric`, `rows` is `near` and the product is known to commute, so half is computed.
    """
    cdef float[:, ::1] scratch = np.zeros((n_threads, width), dtype=np.float32)
    cdef Py_ssize_t i, a, b, row, entry
    cdef double product
    cdef float* spread
    for i in prange(out.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic",
                    chunksize=16):
        spread = &scratch[threadid(), 0]
        for a in range(out.shape[1]):
            row = rows[i, a]
            for entry in range(left_starts[row], left_starts[row + 1]):
                spread[left_columns[entry]] += left_values[entry]
            for b in range(a if symmetric else 0, out.shape[2]):
                product = 0
                for entry in range(starts[near[i, b]], starts[near[i, b] + 1]):
                    product = product + values[entry] * spread[columns[entry]]
                out[i, a, b] += product
                if symmetric and a != b:
                    out[i, b, a] += product
            for entry in range(left_starts[row], left_starts[row + 1]):
                spread[left_columns[entry]] = 0
