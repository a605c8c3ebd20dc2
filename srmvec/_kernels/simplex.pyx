"""One accelerated gradient step, projected row by row onto the simplex."""

from cython.parallel cimport prange, threadid
from libc.math cimport fabs
from libc.string cimport memcpy

from srmvec._kernels.common cimport leaf

import numpy as np

cdef enum:
    PADDING = 16  # keeps the threads' scratch on separate cache lines


def projected_step(
    const double[:, ::1] masses, const double[:, ::1] gradient,
    const double[:, ::1] old_masses, const double[:, ::1] old_gradient,
    const double[:, ::1] start, const unsigned char[::1] pinned,
    double momentum, double step, double pull,
    double[:, ::1] out, double[::1] change, double[::1] drift, int n_threads,
):
    """Project w + momentum (w - old w), where w = m - step (gradient + pull (m - start)).

    Each row's largest move goes to `change`, and its squared distance from `start` to `drift`,
    unless those are None. `out` may be `old_masses`, or None to measure the step and not take it.
    """
    cdef Py_ssize_t i, f = masses.shape[1]
    cdef double[:, ::1] scratch = np.empty((n_threads, 2 * f + PADDING))
    cdef bint keep = out is not None, is_measured = change is not None
    cdef double* row
    for i in prange(masses.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        row = &scratch[threadid(), 0]
        if pinned[i]:
            memcpy(row, &start[i, 0], f * sizeof(double))
        else:
            descend(&masses[i, 0], &gradient[i, 0], &old_masses[i, 0], &old_gradient[i, 0],
                    &start[i, 0], momentum, step, pull, row, f)
            project(row, &masses[i, 0], row + f, f)
        if is_measured:
            measure(row, &masses[i, 0], &start[i, 0], &change[i], &drift[i], f)
        if keep:
            memcpy(&out[i, 0], row, f * sizeof(double))


cdef leaf descend(
    const double* m, const double* g, const double* old_m, const double* old_g,
    const double* start, double momentum, double step, double pull, double* out, Py_ssize_t f,
) noexcept nogil:
    cdef Py_ssize_t a
    cdef double ahead, slope
    for a in range(f):
        ahead = m[a] + momentum * (m[a] - old_m[a])
        slope = g[a] + momentum * (g[a] - old_g[a]) + pull * (ahead - start[a])
        out[a] = ahead - step * slope


cdef leaf project(double* x, const double* masses, double* kept, Py_ssize_t f) noexcept nogil:
    """Michelot's method: raise a threshold until no more entries fall under it.

    Any entries give a threshold that is not too high, and those with mass give a close one.
    """
    cdef Py_ssize_t a, count = 0, before = 0
    cdef double total = 0, top = x[0], threshold = -1
    for a in range(f):
        top = max(top, x[a])
        kept[count] = x[a]
        count += masses[a] > 0
    for a in range(count):
        total += kept[a] - top
    if count:
        threshold = max(threshold, (total - 1) / count)
    for a in range(f):
        x[a] -= top  # so that the result sums to 1 however large the step was
    count = keep_above(x, f, threshold, kept)
    while count != before:
        total = 0
        for a in range(count):
            total += kept[a]
        threshold = (total - 1) / count
        before = count
        count = keep_above(kept, count, threshold, kept)
    for a in range(f):
        x[a] = max(x[a] - threshold, 0.0)


cdef inline Py_ssize_t keep_above(
    const double* x, Py_ssize_t size, double threshold, double* kept
) noexcept nogil:
    cdef Py_ssize_t a, count = 0
    cdef double value
    for a in range(size):  # with no branch to mispredict
        value = x[a]
        kept[count] = value
        count += value > threshold
    return count


cdef inline void measure(
    const double* x, const double* masses, const double* start, double* change, double* drift,
    Py_ssize_t f,
) noexcept nogil:
    cdef Py_ssize_t a
    cdef double largest = 0, total = 0
    for a in range(f):
        largest = max(largest, fabs(x[a] - masses[a]))
        total += (x[a] - start[a]) * (x[a] - start[a])
    change[0], drift[0] = largest, total
