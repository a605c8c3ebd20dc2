"""Coordinate descent on one small elastic net per object."""

from cython.parallel cimport prange, threadid
from libc.math cimport copysign, fabs, sqrt

from srmvec._kernels.common cimport leaf

import numpy as np

cdef enum:
    PADDING = 16  # keeps the threads' scratch on separate cache lines
    PATIENCE = 3  # sweeps between steps of Newton's method


def descend(
    const double[:, :, ::1] gram, const double[:, ::1] pull, const double[::1] lasso,
    const double[::1] ridge, bint is_signed, int sweeps, double tol, double[:, ::1] w,
    double[::1] change, int n_threads,
):
    """Lower w (gram + ridge I) w - 2 pull . w + 2 lasso |w| for each object, from the given w.

    The weights stay at 0 or more unless `is_signed`.
    An object stops once a sweep moves no weight by `tol`; its last such move goes to `change`.
    Sweeps crawl where the neighbours are nearly alike, so Newton's steps are taken between them.
    """
    cdef Py_ssize_t i, k = w.shape[1]
    cdef double[:, ::1] scratch = np.empty((n_threads, k * (k + 2) + PADDING))
    cdef Py_ssize_t[:, ::1] supports = np.empty((n_threads, k + PADDING), dtype=np.intp)
    for i in prange(w.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic",
                    chunksize=32):
        solve(&gram[i, 0, 0], &pull[i, 0], lasso[i], ridge[i], is_signed, sweeps, tol, &w[i, 0],
              &change[i], &scratch[threadid(), 0], &supports[threadid(), 0], k)


cdef double solve_one(
    const double* gram, const double* pull, double ridge, int sweeps, double tol, double* w,
    double* scratch, Py_ssize_t* support, Py_ssize_t k,
) noexcept nogil:
    """Do that for one w >= 0 with no l1 term, in k (k + 2) of scratch. Return its last move."""
    cdef double change
    solve(gram, pull, 0, ridge, False, sweeps, tol, w, &change, scratch, support, k)
    return change


cdef leaf solve(
    const double* gram, const double* pull, double lasso, double ridge, bint is_signed, int sweeps,
    double tol, double* w, double* change, double* slope, Py_ssize_t* support, Py_ssize_t k,
) noexcept nogil:
    cdef Py_ssize_t a, b, sweep
    cdef double own, force, move, largest = 0
    for a in range(k):
        slope[a] = pull[a]
    for a in range(k):
        for b in range(k if w[a] else 0):
            slope[b] -= gram[a * k + b] * w[a]
    for sweep in range(sweeps):
        if sweep % PATIENCE == PATIENCE - 1:
            while newton(gram, lasso, ridge, w, slope, slope + k, slope + 2 * k, support, k):
                pass
        largest = 0
        for a in range(k):
            own = gram[a * k + a] + ridge
            force = slope[a] + gram[a * k + a] * w[a]
            force = max(force - lasso, 0) + is_signed * min(force + lasso, 0)
            move = force / own - w[a] if own > 0 else 0
            if move != 0:
                w[a] += move
                largest = max(largest, fabs(move))
                for b in range(k):
                    slope[b] -= gram[a * k + b] * move
        if largest < tol:
            break
    change[0] = largest


cdef inline bint newton(
    const double* gram, double lasso, double ridge, double* w, double* slope, double* step,
    double* root, Py_ssize_t* support, Py_ssize_t k,
) noexcept nogil:
    """Move the weights in use towards their optimum, and say if one reached 0 on the way.

    `root` gets the Cholesky factor, with the reciprocals of its diagonal.
    """
    cdef Py_ssize_t a, b, c, size = 0, blocking = -1
    cdef double total, move, share = 1
    for a in range(k):
        support[size] = a
        size += w[a] != 0
    for a in range(size):
        for b in range(a + 1):
            total = gram[support[a] * k + support[b]]
            for c in range(b):
                total -= root[a * k + c] * root[b * k + c]
            if b < a:
                root[a * k + b] = total * root[b * k + b]
        if total + ridge <= 1e-6 * fabs(gram[support[a] * (k + 1)]):  # singular, to float32
            return False
        root[a * k + a] = 1 / sqrt(total + ridge)
        total = slope[support[a]] - ridge * w[support[a]] - copysign(lasso, w[support[a]])
        for c in range(a):
            total -= root[a * k + c] * step[c]
        step[a] = total * root[a * k + a]
    for a in range(size - 1, -1, -1):
        step[a] *= root[a * k + a]
        for c in range(a):
            step[c] -= root[a * k + c] * step[a]
        if (w[support[a]] + share * step[a]) * w[support[a]] < 0:
            blocking, share = a, -w[support[a]] / step[a]
    for a in range(size):
        c = support[a]
        move = share * step[a]
        if a == blocking or (w[c] + move) * w[c] < 0:
            move = -w[c]
        w[c] += move
        for b in range(k):
            slope[b] -= gram[c * k + b] * move
    return blocking >= 0
