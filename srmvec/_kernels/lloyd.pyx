"""The two halves of a round of k-means, around the product that BLAS does."""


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
