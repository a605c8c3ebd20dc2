"""Merge clusters two at a time, given the sums of a similarity within and between them."""

from libc.math cimport INFINITY

from srmvec._kernels.common cimport leaf

import numpy as np

cdef enum:
    RUN = 32  # values that are tested against the least so far at once


def merge(
    double[:, ::1] sums, double[::1] volumes, bint by_density, Py_ssize_t[::1] partner,
    double[::1] least, Py_ssize_t[:, ::1] pairs, double[::1] costs,
):
    """Make the cheapest merge once for each row of `pairs`, which gets (kept, absorbed).

    The cost is minus s_ab / (v_a v_b) if `by_density`, and otherwise the fall in the sum of
    s_aa / v_a. An absorbed cluster's volume becomes 0. `partner` and `least` keep each cluster's
    best merge between calls: start them at -1 and minus infinity.
    """
    cdef Py_ssize_t step, b, c, a = 0, m = volumes.shape[0]
    cdef double[::1] inside = np.diagonal(sums).copy()  # to walk the diagonal would miss the cache
    cdef double[::1] offers = np.empty(m)
    with nogil:
        for step in range(pairs.shape[0]):
            # A stale cost is a lower bound, so it is only renewed when it comes to the top.
            find_least(&least[0], m, &a)
            while partner[a] < 0:
                find_costs(&sums[a, 0], &inside[0], &volumes[0], by_density, a, m, &offers[0])
                find_least(&offers[0], m, &partner[a])
                least[a] = offers[partner[a]]
                find_least(&least[0], m, &a)
            b = partner[a]
            pairs[step, 0], pairs[step, 1], costs[step] = a, b, least[a]
            inside[a] = inside[a] + inside[b] + 2 * sums[a, b]
            volumes[a] += volumes[b]
            volumes[b] = 0
            for c in range(m):
                sums[a, c] += sums[b, c]
            for c in range(m):
                if volumes[c] > 0:
                    sums[c, a] = sums[a, c]
                if partner[c] == a or partner[c] == b:
                    partner[c] = -1
            sums[a, a] = inside[a]
            least[a], partner[a], least[b] = -INFINITY, -1, INFINITY


cdef leaf find_costs(
    const double* between, const double* inside, const double* volumes, bint by_density,
    Py_ssize_t a, Py_ssize_t m, double* costs,
) noexcept nogil:
    """Find what it costs to merge `a` with each other cluster; infinity for one that is gone."""
    cdef Py_ssize_t c
    cdef double own = inside[a], volume = volumes[a], never = INFINITY
    if by_density:
        for c in range(m):
            costs[c] = -between[c] / (volume * volumes[c])
    else:
        for c in range(m):
            costs[c] = (own / volume + inside[c] / volumes[c]
                        - (own + inside[c] + 2 * between[c]) / (volume + volumes[c]))
    for c in range(m):
        costs[c] = costs[c] if volumes[c] > 0 else never
    costs[a] = never


cdef leaf find_least(const double* values, Py_ssize_t m, Py_ssize_t* found) noexcept nogil:
    """Find the first place of the least value."""
    cdef Py_ssize_t c, hits, first = 0
    cdef double least = values[0]
    found[0] = 0
    while first < m:
        hits = first + RUN > m
        if not hits:
            for c in range(RUN):  # this loop vectorises, and the next is seldom needed
                hits += values[first + c] < least
        for c in range(first, min(first + RUN, m) if hits else first):
            if values[c] < least:
                found[0], least = c, values[c]
        first += RUN
