"""How often weighted partitions put two objects together: t_ij, which is 1 - d_ij.

Column i of `labels` holds the cluster of object i in each partition.
"""

from cython.parallel cimport prange

from srmvec._kernels.common cimport leaf

import numpy as np

cdef enum:
    RUN = 512  # objects that are compared with one at a time
    LANES = 8


def sum_followers(
    const int[:, ::1] labels, const float[::1] weights, const float[::1] copies,
    Py_ssize_t first, Py_ssize_t last, double[::1] followers, int n_threads,
):
    """Set followers[i] to the sum over j of copies[j] t_ij^4, for i from first to last.

    These are weights of evidence, which Dempster's rule adds up.
    """
    cdef Py_ssize_t i, n = labels.shape[1]
    for i in prange(first, last, nogil=True, num_threads=n_threads, schedule="static"):
        add_followers(&labels[0, 0], n, &weights[0], weights.shape[0], &copies[0], i,
                      &followers[i])


def nearest_earlier(
    const int[:, ::1] labels, const float[::1] weights, Py_ssize_t n_candidates,
    Py_ssize_t first, Py_ssize_t last, float[::1] best, Py_ssize_t[::1] parent, int n_threads,
):
    """For i from first to last, raise best[i] to the greatest t_ij with j < min(i, n_candidates).

    Where it rises, the first such j goes to parent[i].
    """
    cdef Py_ssize_t i, n = labels.shape[1]
    for i in prange(first, last, nogil=True, num_threads=n_threads, schedule="dynamic",
                    chunksize=16):
        find_nearest(&labels[0, 0], n, &weights[0], weights.shape[0], min(i, n_candidates), i,
                     &best[i], &parent[i])


cdef leaf add_followers(
    const int* labels, Py_ssize_t n, const float* weights, Py_ssize_t n_labels,
    const float* copies, Py_ssize_t i, double* total,
) noexcept nogil:
    cdef float[RUN] together
    cdef double[LANES] lanes
    cdef Py_ssize_t part, start, size, j, lane
    cdef float square
    for lane in range(LANES):
        lanes[lane] = 0
    for part in range((n + RUN - 1) // RUN):
        start = part * RUN
        size = min(<Py_ssize_t>RUN, n - start)
        compare(labels, n, weights, n_labels, i, start, size, together)
        for j in range(size):
            square = together[j] * together[j]
            together[j] = copies[start + j] * square * square
        for j in range(RUN // LANES):
            for lane in range(LANES):
                lanes[lane] += together[j * LANES + lane]
    total[0] = 0
    for lane in range(LANES):
        total[0] += lanes[lane]


cdef leaf find_nearest(
    const int* labels, Py_ssize_t n, const float* weights, Py_ssize_t n_labels, Py_ssize_t stop,
    Py_ssize_t i, float* best, Py_ssize_t* parent,
) noexcept nogil:
    cdef float[RUN] together
    cdef Py_ssize_t part, start, size, j
    cdef float top
    cdef int better
    for part in range((stop + RUN - 1) // RUN):
        start = part * RUN
        size = min(<Py_ssize_t>RUN, stop - start)
        compare(labels, n, weights, n_labels, i, start, size, together)
        top = best[0]
        better = 0
        for j in range(size):  # this loop vectorises, and the next is seldom needed
            better += together[j] > top
        for j in range(size if better else 0):
            if together[j] > best[0]:
                best[0] = together[j]
                parent[0] = start + j


cdef inline void compare(
    const int* labels, Py_ssize_t n, const float* weights, Py_ssize_t n_labels, Py_ssize_t i,
    Py_ssize_t start, Py_ssize_t size, float* together,
) noexcept nogil:
    """Set together[j] to t for objects i and start + j, and the rest of the run to 0."""
    cdef Py_ssize_t p, j
    cdef const int* others
    cdef int own
    cdef float weight, zero = 0
    for j in range(RUN):
        together[j] = 0
    for p in range(n_labels):
        own = labels[p * n + i]
        others = labels + p * n + start
        weight = weights[p]
        for j in range(size):
            together[j] += weight if others[j] == own else zero


def count_pairs(const int[:, ::1] labels, Py_ssize_t n_clusters, double[:, ::1] pairs):
    """Set pairs[p, q] to the number of pairs of objects that partitions p and q both join."""
    cdef Py_ssize_t p, q, i, cluster, start, total, n = labels.shape[1]
    cdef Py_ssize_t[::1] ends = np.empty(n_clusters + 1, dtype=np.intp)
    cdef int[::1] members = np.empty(n, dtype=np.intc)
    cdef int[::1] seen = np.zeros(n_clusters, dtype=np.intc)
    with nogil:
        for p in range(labels.shape[0]):
            # With the objects sorted by p's clusters, one row of the contingency table is enough.
            ends[:] = 0
            for i in range(n):
                ends[labels[p, i] + 1] += 1
            for cluster in range(n_clusters):
                ends[cluster + 1] += ends[cluster]
            for i in range(n):
                members[ends[labels[p, i]]] = i
                ends[labels[p, i]] += 1
            for q in range(p, labels.shape[0]):
                start = total = 0
                for cluster in range(n_clusters):
                    for i in range(start, ends[cluster]):
                        total += seen[labels[q, members[i]]]
                        seen[labels[q, members[i]]] += 1
                    for i in range(start, ends[cluster]):
                        seen[labels[q, members[i]]] = 0
                    start = ends[cluster]
                pairs[p, q] = pairs[q, p] = total
