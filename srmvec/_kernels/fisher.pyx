"""Project objects on Fisher's line between two clusters, which they had no part in choosing."""

from libc.math cimport sqrt
from scipy.linalg.cython_blas cimport ssyrk
from scipy.linalg.cython_lapack cimport dposv

from srmvec._kernels.common cimport dot

import numpy as np


def held_out_places(
    const float[:, ::1] x, const Py_ssize_t[::1] sides, const Py_ssize_t[::1] folds,
    Py_ssize_t fold, double ridge, double[::1] places,
):
    """Set the places of the rows of one fold, along the unit direction that the other folds give.

    That is (S + (1 / n + ridge) trace(S) I)^-1 (mean_1 - mean_0), where S is the scatter of those n
    rows about their own side's mean. A row whose side is neither 0 nor 1 is only projected.
    """
    cdef int n = 0, d = x.shape[1], one = 1, failed
    cdef float[:, ::1] residuals = np.empty((x.shape[0], d), dtype=np.float32)
    cdef float[:, ::1] products = np.empty((d, d), dtype=np.float32)
    cdef double[:, ::1] scatter = np.empty((d, d))
    cdef double[:, ::1] means = np.zeros((2, d))
    cdef double[::1] line = np.empty(d)
    cdef float[::1] unit_line = np.empty(d, dtype=np.float32)
    cdef Py_ssize_t[2] sizes = [0, 0]
    cdef Py_ssize_t i, a, b
    cdef float unit = 1, zero = 0
    cdef double trace = 0, length = 0
    with nogil:
        for i in range(x.shape[0]):
            if sides[i] >= 0 and folds[i] != fold:
                sizes[sides[i]] += 1
                for a in range(d):
                    means[sides[i], a] += x[i, a]
        for a in range(d):
            means[0, a] /= sizes[0]
            means[1, a] /= sizes[1]
            line[a] = means[1, a] - means[0, a]

        for i in range(x.shape[0]):
            if sides[i] >= 0 and folds[i] != fold:
                for a in range(d):
                    residuals[n, a] = <float>(x[i, a] - means[sides[i], a])
                n += 1
        # BLAS is column-major, so its lower triangle is the upper one here.
        ssyrk(b"L", b"N", &d, &n, &unit, &residuals[0, 0], &d, &zero, &products[0, 0], &d)
        for a in range(d):
            trace += products[a, a]
            for b in range(a, d):
                scatter[a, b] = products[a, b]
        for a in range(d):
            scatter[a, a] += trace * (1.0 / n + ridge) + 1e-20
        dposv(b"L", &d, &one, &scatter[0, 0], &d, &line[0], &d, &failed)

        for a in range(d):
            length += line[a] * line[a]
        for a in range(d):
            unit_line[a] = <float>(line[a] / max(sqrt(length), 1e-300))
        for i in range(x.shape[0]):
            if folds[i] == fold:
                places[i] = dot(&x[i, 0], &unit_line[0], d)
