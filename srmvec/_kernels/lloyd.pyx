"""The two halves of a round of k-means."""

from libc.math cimport INFINITY

from srmvec._kernels.common cimport dot, gemm, leaf

import numpy as np

cdef enum:
    RUN = 128  # rows that are scored at once
    CHUNK = 256  # prototypes likewise, so that the scores stay in the cache


def nearest_of_all(
    const float[:, ::1] z, const float[:, ::1] prototypes, Py_ssize_t[::1] labels
):
    """Find each row's first prototype of greatest inner product."""
    cdef Py_ssize_t n = z.shape[0], d = z.shape[1], count = prototypes.shape[0]
    cdef Py_ssize_t block, first, run, chunk, start, size, i
    cdef float[:, ::1] scores = np.zeros((CHUNK, RUN), dtype=np.float32)
    cdef float[RUN] top
    cdef int[RUN] best
    with nogil:
        for block in range((n + RUN - 1) // RUN):
            first = block * RUN
            run = min(<Py_ssize_t>RUN, n - first)
            for i in range(RUN):
                top[i], best[i] = -INFINITY, 0
            for chunk in range((count + CHUNK - 1) // CHUNK if d else 0):
                start = chunk * CHUNK
                size = min(<Py_ssize_t>CHUNK, count - start)
                gemm[float](False, True, size, run, d, 1, &prototypes[start, 0], d,
                            &z[first, 0], d, 0, &scores[0, 0], RUN)
                keep_greatest(&scores[0, 0], start, size, top, best)
            for i in range(run):
                labels[first + i] = best[i]


cdef leaf keep_greatest(
    const float* scores, int start, Py_ssize_t size, float* top, int* best
) noexcept nogil:
    """Each prototype has a row of scores, so that many objects are compared in one instruction."""
    cdef Py_ssize_t i
    cdef int c
    cdef float score, before
    for c in range(size):
        for i in range(RUN):
            score, before = scores[c * RUN + i], top[i]
            best[i] += (score > before) * (start + c - best[i])
            top[i] = score if score > before else before


def nearest_linked(
    const Py_ssize_t[::1] starts, const int[::1] columns, const float[:, ::1] z,
    const float[:, ::1] means, const Py_ssize_t[::1] labels, Py_ssize_t[::1] moved,
):
    """Find each node's mean of greatest inner product, among its own and its neighbours' clusters.

    It stays on a tie.
    """
    cdef Py_ssize_t[::1] seen_by = np.full(means.shape[0], -1, dtype=np.intp)
    cdef Py_ssize_t i, entry, other, width = z.shape[1]
    cdef float top = 0, value = 0
    cdef bint is_scored
    with nogil:
        for i in range(z.shape[0]):
            moved[i], seen_by[labels[i]], is_scored = labels[i], i, False
            for entry in range(starts[i], starts[i + 1]):
                other = labels[columns[entry]]
                if seen_by[other] != i:
                    if not is_scored:
                        top = dot(&z[i, 0], &means[labels[i], 0], width)
                    seen_by[other], is_scored = i, True
                    value = dot(&z[i, 0], &means[other, 0], width)
                    if value > top:
                        moved[i], top = other, value


def add_rows(const float[:, ::1] z, const Py_ssize_t[::1] labels, float[:, ::1] sums):
    """Add each row of z to the row of `sums` that its label names."""
    cdef Py_ssize_t i, width = z.shape[1]
    with nogil:
        for i in range(z.shape[0] if width else 0):
            add_row(&z[i, 0], width, &sums[labels[i], 0])


cdef leaf add_row(const float* row, Py_ssize_t width, float* into) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(width):
        into[c] += row[c]
