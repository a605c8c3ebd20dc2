"""Move single nodes between the communities of a graph, as Louvain's method does."""

from srmvec._kernels.common cimport leaf

cpdef enum:
    LANES = 8  # partitions that are measured at once

# GCC unrolls so short a loop, and then cannot vectorise it, unless it is told to, as only C can do.
cdef extern from *:
    """
    static SRMVEC_LEAF weigh_lanes(const int* columns, const float* weights, Py_ssize_t size,
                                   const int* labels, const int* here, float* out) {
        float sums[8] = {0};
        for (Py_ssize_t entry = 0; entry < size; entry++) {
            const int* there = labels + 8 * (Py_ssize_t)columns[entry];
            float weight = weights[entry];
    #if _OPENMP >= 201307
    #pragma omp simd
    #endif
            for (int lane = 0; lane < 8; lane++) {
                sums[lane] += here[lane] == there[lane] ? weight : 0;
            }
        }
        for (int lane = 0; lane < 8; lane++) out[lane] = sums[lane];
    }
    """
    leaf weigh_lanes(const int* columns, const float* weights, Py_ssize_t size,
                     const int* labels, const int* here, float* out) noexcept nogil


def move_nodes(
    const Py_ssize_t[::1] starts, const int[::1] columns, const float[::1] weights,
    const double[::1] volumes, double resolution, bint keep_count, Py_ssize_t[::1] labels,
    double[::1] totals, Py_ssize_t[::1] sizes, double[::1] pull, double[::1] leads,
):
    """Visit each node whose lead is negative, and return how many moved.

    A node joins the neighbouring community c of greatest w(i, c) - resolution * v_i * total_c, and
    stays on a tie. With `keep_count`, no community is emptied. `pull` is scratch, all zero.
    A node's lead is that of its community over the next. Each neighbour that moves uses some up.
    """
    cdef Py_ssize_t i, entry, own, best, other, moved = 0
    cdef double gain, most, second, cost
    with nogil:
        for i in range(labels.shape[0]):
            own = labels[i]
            if leads[i] >= 0 or keep_count and sizes[own] == 1:
                continue
            # Most nodes would stay even if all their other links led to one empty community.
            cost = resolution * volumes[i] * (totals[own] - volumes[i])
            leads[i] = inside_less_outside(starts, columns, weights, labels, i) - cost
            if leads[i] > 0:
                continue
            for entry in range(starts[i], starts[i + 1]):
                if columns[entry] != i:
                    pull[labels[columns[entry]]] += weights[entry]
            totals[own] -= volumes[i]
            best = own
            most = pull[own] - cost + 1e-9 * volumes[i]
            pull[own] = second = 0
            for entry in range(starts[i], starts[i + 1]):
                other = labels[columns[entry]]
                if pull[other] > 0:
                    gain = pull[other] - resolution * volumes[i] * totals[other]
                    second = max(second, min(gain, most))
                    if gain > most:
                        best, most = other, gain
                    pull[other] = 0
            leads[i] = most - second
            totals[best] += volumes[i]
            sizes[own] -= 1
            sizes[best] += 1
            labels[i] = best
            if best != own:
                moved += 1
                for entry in range(starts[i], starts[i + 1]):
                    leads[columns[entry]] -= 2 * weights[entry]
    return moved


cdef inline float inside_less_outside(
    const Py_ssize_t[::1] starts, const int[::1] columns, const float[::1] weights,
    Py_ssize_t[::1] labels, Py_ssize_t i
) noexcept nogil:
    """Return the weight of a node's links to its own community, less that of its other links."""
    cdef Py_ssize_t entry, own = labels[i]
    cdef float[4] signs = [-1, 1, 0, 0]  # a table, since a branch would be hard to predict
    cdef float total = 0
    for entry in range(starts[i], starts[i + 1]):
        total += weights[entry] * signs[(labels[columns[entry]] == own) + 2 * (columns[entry] == i)]
    return total


def inside_by_partition(
    const Py_ssize_t[::1] starts, const int[::1] columns, const float[::1] weights,
    const int[:, ::1] labels, double[::1] inside, double[:, ::1] volumes,
):
    """For each column of `labels`, add up the weight within communities, and their volumes."""
    cdef Py_ssize_t i, entry, lane
    cdef float[LANES] own
    cdef float volume
    with nogil:
        for i in range(labels.shape[0]):
            volume = 0
            for entry in range(starts[i], starts[i + 1]):
                volume += weights[entry]
            weigh_lanes(&columns[0] + starts[i], &weights[0] + starts[i], starts[i + 1] - starts[i],
                        &labels[0, 0], &labels[i, 0], own)
            for lane in range(LANES):
                inside[lane] += own[lane]
                volumes[lane, labels[i, lane]] += volume


def weight_inside(
    const Py_ssize_t[::1] starts, const int[::1] columns, const float[::1] weights,
    const Py_ssize_t[::1] labels, double[::1] inside,
):
    """Find the weight of each node's links to its own community."""
    cdef Py_ssize_t i, entry
    cdef double total
    with nogil:
        for i in range(labels.shape[0]):
            total = 0
            for entry in range(starts[i], starts[i + 1]):
                total += weights[entry] * (labels[columns[entry]] == labels[i])
            inside[i] = total
