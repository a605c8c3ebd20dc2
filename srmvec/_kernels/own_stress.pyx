"""Minimise each object's own share of the stress, which is a quadratic in its masses."""

from cython.parallel cimport prange, threadid
from libc.math cimport sqrt
from libc.stdint cimport uint64_t

from srmvec._kernels.common cimport gemm, leaf
from srmvec._kernels.elastic_net cimport solve_one

import numpy as np

cdef enum:
    PADDING = 16  # keeps the threads' scratch on separate cache lines

cdef struct Fixed:  # the focal sets and the references
    const unsigned char* focal
    Py_ssize_t u
    const Py_ssize_t* starts
    const Py_ssize_t* clusters
    const double* memberships
    Py_ssize_t depth
    const Py_ssize_t* mass_starts
    const int* mass_sets
    const double* masses


def minimise_own(
    const Py_ssize_t[:, ::1] clusters, const double[:, ::1] memberships,
    const Py_ssize_t[::1] starts, const int[::1] sets, double[::1] values,
    const unsigned char[:, ::1] focal, const Py_ssize_t[::1] reference_starts,
    const Py_ssize_t[:, ::1] reference_clusters, const double[:, ::1] reference_memberships,
    const Py_ssize_t[::1] mass_starts, const int[::1] mass_sets, const double[::1] masses,
    double penalty, double ridge, int sweeps, double tol, double[::1] stress, int n_threads,
):
    """Find this sum for each object's masses m, and then replace them with those that minimise it:

        sum over clusters k of i, of the mean over references j of k, of (a_ij - b_ij)^2

    The masses are the rows of the CSR matrix (starts, sets, values), and a_ij is 1 less the
    conflict with reference j. b_ij is min(2 p_i . p_j, 1), for memberships p that are listed by
    cluster and padded with 0. The references are sorted by cluster, and their masses are CSR too.
    What is minimised, over m >= 0, also has penalty (sum m - 1)^2 + ridge |m|^2.
    """
    cdef Fixed fixed = Fixed(
        &focal[0, 0], focal.shape[1], &reference_starts[0], &reference_clusters[0, 0],
        &reference_memberships[0, 0], reference_memberships.shape[1], &mass_starts[0],
        &mass_sets[0], &masses[0],
    )
    cdef Py_ssize_t most = np.diff(starts).max() + 1
    cdef Py_ssize_t tallest = clusters.shape[1] * np.diff(reference_starts).max()
    cdef double[:, ::1] terms = np.empty((n_threads, tallest * most + PADDING))
    cdef double[:, ::1] scratch = np.empty((n_threads, most * (2 * most + 2) + PADDING))
    cdef uint64_t[:, ::1] members = np.empty((n_threads, most + PADDING), dtype=np.uint64)
    cdef Py_ssize_t[:, ::1] supports = np.empty((n_threads, most + PADDING), dtype=np.intp)
    cdef Py_ssize_t i, a, width, height
    cdef double* own
    cdef double* gram
    for i in prange(stress.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic",
                    chunksize=16):
        own, gram = &terms[threadid(), 0], &scratch[threadid(), 0]
        width = starts[i + 1] - starts[i]
        height = list_terms(&clusters[i, 0], &memberships[i, 0], clusters.shape[1],
                            &sets[starts[i]], width, &fixed, own, &members[threadid(), 0])
        stress[i] = squared_residuals(own, height, &values[starts[i]], width)
        # The normal equations: the Gram matrix of the a_ij, and below it their products with b_ij.
        gemm[double](True, False, width + 1, width, height, 1, own, width + 1, own, width + 1,
                     0, gram, width)
        for a in range((width + 1) * width):
            gram[a] += penalty
        solve_one(gram, gram + width * width, ridge, sweeps, tol, &values[starts[i]],
                  gram + (width + 1) * width, &supports[threadid(), 0], width)


cdef Py_ssize_t list_terms(
    const Py_ssize_t* clusters, const double* memberships, Py_ssize_t depth, const int* sets,
    Py_ssize_t width, const Fixed* fixed, double* terms, uint64_t* members,
) noexcept nogil:
    """Write a row for each reference j, and return their number.

    The row has what a mass on each set adds to a_ij, and then b_ij, times the root of j's weight.
    """
    cdef Py_ssize_t a, c, j, entry, first, last, height = 0
    cdef double root
    cdef double* row
    while memberships[depth - 1] == 0:
        depth -= 1
    for a in range(width):
        members[a] = bits(fixed.focal + sets[a] * fixed.u, clusters, depth)
    for c in range(depth):
        first, last = fixed.starts[clusters[c]], fixed.starts[clusters[c] + 1]
        for j in range(first, last):
            root = sqrt(1.0 / (last - first))
            row = terms + height * (width + 1)
            for a in range(width):
                row[a] = 0
            for entry in range(fixed.mass_starts[j], fixed.mass_starts[j + 1]):
                add_where_met(row, members, width, root * fixed.masses[entry],
                              bits(fixed.focal + fixed.mass_sets[entry] * fixed.u, clusters, depth))
            row[width] = root * min(2 * overlap(clusters, memberships, depth, fixed, j), 1.0)
            height += 1
    return height


cdef leaf add_where_met(
    double* row, const uint64_t* members, Py_ssize_t width, double mass, uint64_t theirs
) noexcept nogil:
    cdef Py_ssize_t a
    cdef double zero = 0
    for a in range(width if theirs else 0):
        row[a] += mass if members[a] & theirs else zero


cdef inline double overlap(
    const Py_ssize_t* clusters, const double* memberships, Py_ssize_t depth, const Fixed* fixed,
    Py_ssize_t j,
) noexcept nogil:
    """Return p_i . p_j."""
    cdef Py_ssize_t a, b
    cdef double total = 0
    for b in range(j * fixed.depth, (j + 1) * fixed.depth):
        if fixed.memberships[b] == 0:
            break
        for a in range(depth):
            total += (fixed.clusters[b] == clusters[a]) * memberships[a] * fixed.memberships[b]
    return total


cdef inline double squared_residuals(
    const double* terms, Py_ssize_t height, const double* masses, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t j, a
    cdef double residual, total = 0
    for j in range(height):
        residual = -terms[j * (width + 1) + width]
        for a in range(width):
            residual += terms[j * (width + 1) + a] * masses[a]
        total += residual * residual
    return total


cdef inline uint64_t bits(
    const unsigned char* focal_set, const Py_ssize_t* clusters, Py_ssize_t depth
) noexcept nogil:
    """Set bit c if the set holds clusters[c]."""
    cdef Py_ssize_t c
    cdef uint64_t found = 0
    for c in range(depth):
        found |= (<uint64_t>focal_set[clusters[c]]) << c
    return found
