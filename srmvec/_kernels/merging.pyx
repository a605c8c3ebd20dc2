"""Merge clusters two at a time, given the sums of a similarity within and between them."""

from libc.math cimport INFINITY


def merge(
    double[:, ::1] sums, double[::1] volumes, bint by_density, Py_ssize_t[::1] partner,
    double[::1] least, Py_ssize_t[:, ::1] pairs, double[::1] costs,
):
    """Make the cheapest merge once for each row of `pairs`, which gets (kept, absorbed).

    The cost is minus s_ab / (v_a v_b) if `by_density`, and otherwise the fall in the sum of
    s_aa / v_a. An absorbed cluster's volume becomes 0. `partner` and `least` keep each cluster's
    best merge between calls: start them at -1 and minus infinity.
    """
    cdef Py_ssize_t step, a, b, c, m = volumes.shape[0]
    cdef double own
    with nogil:
        for step in range(pairs.shape[0]):
            # A stale cost is a lower bound, so it is only renewed when it comes to the top.
            while True:
                a = 0
                for c in range(m):
                    if least[c] < least[a]:
                        a = c
                if partner[a] >= 0:
                    break
                least[a] = INFINITY
                for c in range(m):
                    if c != a and volumes[c] > 0:
                        own = cost(sums, volumes, by_density, a, c)
                        if own < least[a]:
                            least[a], partner[a] = own, c
            b = partner[a]
            pairs[step, 0], pairs[step, 1], costs[step] = a, b, least[a]
            own = sums[a, a] + sums[b, b] + 2 * sums[a, b]
            for c in range(m):
                sums[a, c] += sums[b, c]
                sums[c, a] = sums[a, c]
                if partner[c] == a or partner[c] == b:
                    partner[c] = -1
            sums[a, a] = own
            volumes[a] += volumes[b]
            volumes[b] = 0
            least[a], partner[a], least[b] = -INFINITY, -1, INFINITY


cdef inline double cost(
    const double[:, ::1] sums, const double[::1] volumes, bint by_density, Py_ssize_t a,
    Py_ssize_t b,
) noexcept nogil:
    if by_density:
        return -sums[a, b] / (volumes[a] * volumes[b])
    return (sums[a, a] / volumes[a] + sums[b, b] / volumes[b]
            - (sums[a, a] + sums[b, b] + 2 * sums[a, b]) / (volumes[a] + volumes[b]))
