"""Inner products of each object with its neighbours, and among those."""

from cython.parallel cimport prange, threadid
from libc.string cimport memset

from srmvec._kernels.common cimport leaf, multiply

import numpy as np

cdef enum:
    PADDING = 16  # keeps the threads' scratch on separate cache lines
    LANES = 8

cdef extern from *:
    """
    #ifdef __GNUC__
    typedef float srmvec_lanes __attribute__((vector_size(32), aligned(4), may_alias));
    #define SRMVEC_ADD(sum, x, y) sum += *(const srmvec_lanes*)(x) * *(const srmvec_lanes*)(y)
    #else
    typedef struct { float at[8]; } srmvec_lanes;
    #define SRMVEC_ADD(sum, x, y) for (int l = 0; l < 8; l++) sum.at[l] += (x)[l] * (y)[l]
    #endif
    """
    # Eight running sums in one register. Left to itself, the compiler keeps them in memory.
    ctypedef struct lanes "srmvec_lanes":
        pass
    void add_lanes "SRMVEC_ADD" (lanes sum, const float* x, const float* y) noexcept nogil


def add_dense(
    const float[:, ::1] left, const float[::1] signs, const Py_ssize_t[:, ::1] rows,
    const float[:, ::1] right, const Py_ssize_t[:, ::1] near, bint symmetric,
    double[:, :, ::1] out, int n_threads,
):
    """Add (left[rows[i, a]] * signs) . right[near[i, b]] to out[i, a, b].

    With `symmetric`, `rows` is `near` and the product is known to commute, so half is computed,
    and copied to the other half.
    """
    cdef Py_ssize_t i, a, b, first, k = near.shape[1], d = left.shape[1]
    cdef float[:, ::1] scratch = np.empty((n_threads, d + PADDING), dtype=np.float32)
    cdef float* row
    for i in prange(out.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        row = &scratch[threadid(), 0]
        for a in range(out.shape[1] if k else 0):
            first = a if symmetric else 0
            add_products(&left[rows[i, a], 0], &signs[0], row, &right[0, 0], d, &near[i, first],
                         k - first, &out[i, a, first])
            for b in range(first):
                out[i, a, b] = out[i, b, a]


cdef leaf add_products(
    const float* left, const float* signs, float* row, const float* right, Py_ssize_t d,
    const Py_ssize_t* near, Py_ssize_t count, double* out,
) noexcept nogil:
    """Take four rows at a time. For so few, BLAS would spend most of its time in packing them."""
    cdef Py_ssize_t b, c, step, group
    cdef const float* others[4]
    cdef lanes zero, p, q, r, s
    cdef lanes sums[4]
    cdef float product
    memset(&zero, 0, sizeof(lanes))
    multiply(left, signs, d, row)
    for group in range((count + 3) // 4):
        for b in range(4):
            others[b] = right + near[min(4 * group + b, count - 1)] * d
        p = q = r = s = zero
        for step in range(d // LANES):
            c = step * LANES
            add_lanes(p, row + c, others[0] + c)
            add_lanes(q, row + c, others[1] + c)
            add_lanes(r, row + c, others[2] + c)
            add_lanes(s, row + c, others[3] + c)
        sums[0], sums[1], sums[2], sums[3] = p, q, r, s
        for b in range(min(count - 4 * group, 4)):
            product = total(<float*>&sums[b])
            for c in range(d - d % LANES, d):
                product += row[c] * others[b][c]
            out[4 * group + b] += product


cdef inline float total(const float* x) noexcept nogil:
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))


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
