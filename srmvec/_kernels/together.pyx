"""How often weighted partitions put two objects together: t_ij, which is 1 - d_ij.

Column i of `labels` holds the cluster of object i in each partition.
"""

from cython.parallel cimport prange

from srmvec._kernels.common cimport leaf

cdef enum:
    RUN = 512  # objects that are compared with one at a time
    LANES = 8


def combine_drawn(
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


def nearest_drawn(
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
    const int* labels, Py_ssize_t n, const float* weights, Py_ssize_t n_draws,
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
        compare(labels, n, weights, n_draws, i, start, size, together)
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
    const int* labels, Py_ssize_t n, const float* weights, Py_ssize_t n_draws, Py_ssize_t stop,
    Py_ssize_t i, float* best, Py_ssize_t* parent,
) noexcept nogil:
    cdef float[RUN] together
    cdef Py_ssize_t part, start, size, j
    cdef float top
    cdef int better
    for part in range((stop + RUN - 1) // RUN):
        start = part * RUN
        size = min(<Py_ssize_t>RUN, stop - start)
        compare(labels, n, weights, n_draws, i, start, size, together)
        top = best[0]
        better = 0
        for j in range(size):  # this loop vectorises, and the next is seldom needed
            better += together[j] > top
        for j in range(size if better else 0):
            if together[j] > best[0]:
                best[0] = together[j]
                parent[0] = start + j


cdef inline void compare(
    const int* labels, Py_ssize_t n, const float* weights, Py_ssize_t n_draws, Py_ssize_t i,
    Py_ssize_t start, Py_ssize_t size, float* together,
) noexcept nogil:
    """Set together[j] to t for objects i and start + j, and the rest of the run to 0."""
    cdef Py_ssize_t draw, j
    cdef const int* others
    cdef int own
    cdef float weight, zero = 0
    for j in range(RUN):
        together[j] = 0
    for draw in range(n_draws):
        own = labels[draw * n + i]
        others = labels + draw * n + start
        weight = weights[draw]
        for j in range(size):
            together[j] += weight if others[j] == own else zero
