"""Coordinate descent on one small non-negative elastic net per object."""

from cython.parallel cimport prange, threadid
from libc.math cimport fabs

from srmvec._kernels.common cimport leaf

import numpy as np

cdef enum:
    PADDING = 16  # keeps the threads' scratch on separate cache lines


def descend(
    const double[:, :, ::1] gram, const double[:, ::1] pull, const double[::1] ridge,
    int sweeps, double tol, double[:, ::1] w, double[::1] change, int n_threads,
):
    """Lower w (gram + ridge I) w - 2 pull . w over w >= 0 for each object, from the given w.

    An object stops once a sweep moves no weight by `tol`; its last such move goes to `change`.
    """
    cdef Py_ssize_t i, k = w.shape[1]
    cdef double[:, ::1] scratch = np.empty((n_threads, k + PADDING))
    for i in prange(w.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic",
                    chunksize=32):
        solve(&gram[i, 0, 0], &pull[i, 0], ridge[i], sweeps, tol, &w[i, 0], &change[i],
              &scratch[threadid(), 0], k)


cdef leaf solve(
    const double* gram, const double* pull, double ridge, int sweeps, double tol, double* w,
    double* change, double* slope, Py_ssize_t k,
) noexcept nogil:
    cdef Py_ssize_t a, b
    cdef double own, move, largest = 0
    for a in range(k):
        slope[a] = pull[a]
    for a in range(k):
        for b in range(k):
            slope[b] -= gram[a * k + b] * w[a]
    for _ in range(sweeps):
        largest = 0
        for a in range(k):
            own = gram[a * k + a] + ridge
            move = max((slope[a] - ridge * w[a]) / own, -w[a]) if own > 0 else 0
            if move != 0:
                w[a] += move
                largest = max(largest, fabs(move))
                for b in range(k):
                    slope[b] -= gram[a * k + b] * move
        if largest < tol:
            break
    change[0] = largest
