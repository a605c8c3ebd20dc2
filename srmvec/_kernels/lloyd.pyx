"""The two halves of a round of k-means, around the product that BLAS does."""

from srmvec._kernels.common cimport dot

import numpy as np


def best_two(
    const float[:, ::1] scores, Py_ssize_t[::1] labels, float[::1] first, float[::1] second
):
    """Find each row's greatest score, the first column that has it, and its second greatest."""
    cdef Py_ssize_t i, c, best
    cdef float top, rival, value
    with nogil:
        for i in range(scores.shape[0]):
            best, top, rival = 0, scores[i, 0], -1e30
            for c in range(1, scores.shape[1]):
                value = scores[i, c]
                if value > rival:
                    if value > top:
                        best, top, rival = c, value, top
                    else:
                        rival = value
            labels[i], first[i], second[i] = best, top, rival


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
    cdef Py_ssize_t i, c, width = z.shape[1]
    cdef float* into
    cdef const float* row
    with nogil:
        for i in range(z.shape[0] if width else 0):
            into, row = &sums[labels[i], 0], &z[i, 0]
            for c in range(width):
                into[c] += row[c]
