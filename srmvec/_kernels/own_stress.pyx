"""Each object's own share of the stress, as a quadratic in its masses."""

from cython.parallel cimport prange, threadid
from libc.stdint cimport uint64_t

import numpy as np

cdef enum:
    PADDING = 16  # keeps the threads' scratch on separate cache lines


def own_quadratics(
    const Py_ssize_t[:, ::1] clusters, const double[:, ::1] shares, const Py_ssize_t[:, ::1] sets,
    const unsigned char[:, ::1] focal, const Py_ssize_t[::1] reference_starts,
    const Py_ssize_t[:, ::1] reference_clusters, const double[:, ::1] reference_shares,
    const Py_ssize_t[::1] mass_starts, const int[::1] mass_sets, const double[::1] masses,
    double[:, :, ::1] gram, double[:, ::1] pull, double[::1] constant, int n_threads,
):
    """Find gram, pull and constant such that m gram m - 2 pull . m + constant is this sum:

        sum over clusters k of i, of the mean over references j of k, of (a_ij - b_ij)^2

    Object i has the masses m on sets[i], and a_ij is 1 less its conflict with reference j.
    b_ij is min(2 p_i . p_j, 1), for shares p that are listed by cluster and padded with 0.
    The references are sorted by cluster, and their masses are the rows of a CSR matrix.
    """
    cdef Py_ssize_t i, width = sets.shape[1]
    cdef double[:, ::1] meeting = np.empty((n_threads, width + PADDING))
    cdef uint64_t[:, ::1] members = np.empty((n_threads, width + PADDING), dtype=np.uint64)
    for i in prange(sets.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic",
                    chunksize=32):
        constant[i] = quadratic(
            &clusters[i, 0], &shares[i, 0], clusters.shape[1], &sets[i, 0], width,
            &focal[0, 0], focal.shape[1], &reference_starts[0], &reference_clusters[0, 0],
            &reference_shares[0, 0], reference_shares.shape[1], &mass_starts[0], &mass_sets[0],
            &masses[0], &gram[i, 0, 0], &pull[i, 0], &meeting[threadid(), 0],
            &members[threadid(), 0],
        )


cdef double quadratic(
    const Py_ssize_t* clusters, const double* shares, Py_ssize_t depth, const Py_ssize_t* sets,
    Py_ssize_t width, const unsigned char* focal, Py_ssize_t u, const Py_ssize_t* reference_starts,
    const Py_ssize_t* reference_clusters, const double* reference_shares,
    Py_ssize_t reference_depth, const Py_ssize_t* mass_starts, const int* mass_sets,
    const double* masses, double* gram, double* pull, double* meeting, uint64_t* members,
) noexcept nogil:
    cdef Py_ssize_t a, b, c, j, entry, first, last
    cdef uint64_t theirs
    cdef double weight, wanted, part, constant = 0
    while shares[depth - 1] == 0:
        depth -= 1
    for a in range(width):
        members[a] = bits(focal + sets[a] * u, clusters, depth)
        pull[a] = 0
        for b in range(width):
            gram[a * width + b] = 0
    for c in range(depth):
        first = reference_starts[clusters[c]]
        last = reference_starts[clusters[c] + 1]
        for j in range(first, last):
            weight = 1.0 / (last - first)
            wanted = 0
            for a in range(depth):
                for b in range(j * reference_depth, (j + 1) * reference_depth):
                    if reference_clusters[b] == clusters[a]:
                        wanted += 2 * shares[a] * reference_shares[b]
            wanted = min(wanted, 1.0)
            for a in range(width):
                meeting[a] = 0
            for entry in range(mass_starts[j], mass_starts[j + 1]):
                theirs = bits(focal + mass_sets[entry] * u, clusters, depth)
                for a in range(width):
                    meeting[a] += masses[entry] * (members[a] & theirs != 0)
            constant += weight * wanted * wanted
            for a in range(width):
                part = weight * meeting[a]
                if part > 0:
                    pull[a] += part * wanted
                    for b in range(width):
                        gram[a * width + b] += part * meeting[b]
    return constant


cdef inline uint64_t bits(
    const unsigned char* focal_set, const Py_ssize_t* clusters, Py_ssize_t depth
) noexcept nogil:
    """Set bit c if the set holds clusters[c]."""
    cdef Py_ssize_t c
    cdef uint64_t found = 0
    for c in range(depth):
        found |= (<uint64_t>focal_set[clusters[c]]) << c
    return found
